#include <doctest/doctest.h>

#include <vector>

#include "record/builder.h"
#include "record/rejected_records.h"

namespace mq::record {
namespace {

constexpr Compression all_codecs[] = {Compression::none, Compression::gzip, Compression::snappy, Compression::lz4,
                                      Compression::zstd};

Buffer make_batch_with_timestamps(std::initializer_list<Timestamp> timestamps, Compression codec = Compression::none) {
  BatchBuilder builder;
  for (const Timestamp timestamp : timestamps) builder.append_record("key", "value", timestamp);
  return builder.finish_batch(codec);
}

std::vector<Record> read_records(Batch batch, Buffer& scratch) {
  std::vector<Record> records;
  REQUIRE(for_each_record(batch, scratch, [&](const Record& record) { records.push_back(record); }));
  return records;
}

template <class T>
ErrorCode validate_with_field(std::size_t field_position, T value) {
  Buffer batch = make_batch_with_timestamps({1, 2});
  store_big_endian(batch.data() + field_position, value);
  write_length_and_crc(batch.span());
  return get_error_code(validate_produced_batch(batch.span(), {}));
}

TEST_CASE("the CRC is CRC-32C, and can be computed incrementally") {
  CHECK(crc32c("123456789") == 0xe3069283);
  CHECK(crc32c("6789", crc32c("12345")) == 0xe3069283);
}

TEST_CASE("varints of every width round-trip, with the computed size") {
  for (int bit_count = 0; bit_count < 63; ++bit_count) {
    const std::int64_t power_of_two = std::int64_t{1} << bit_count;
    for (const std::int64_t value : {power_of_two, power_of_two - 1, -power_of_two, -power_of_two - 1}) {
      char bytes[max_varint_size];
      const char* end = put_varint(bytes, value);
      CHECK(static_cast<std::size_t>(end - bytes) == get_varint_size(value));
      const char* cursor = bytes;
      std::int64_t decoded_value = 0;
      CHECK((take_varint(cursor, end, decoded_value) && decoded_value == value));
      cursor = bytes;
      CHECK(!take_varint(cursor, end - 1, decoded_value));
    }
  }
}

TEST_CASE("records round-trip under every codec, with null distinct from empty") {
  const std::string large_value(300'000, 'x');
  const std::vector<Header> headers{{"a", "1"}, {"n", std::nullopt}, {"e", ""}, {"a", "2"}};
  for (const Compression codec : all_codecs) {
    BatchBuilder builder;
    builder.append_record(std::nullopt, "", 200);
    builder.append_record("", std::nullopt, 100, headers);
    builder.append_record("k", large_value, 300);
    Buffer bytes = builder.finish_batch(codec, {ProducerId(7), 3, 0x7fffffff, true});
    const Batch batch = validate_produced_batch(bytes.span(), {}).value();
    CHECK(batch.get_compression() == codec);
    CHECK(batch.get_max_timestamp() == 300);
    CHECK(batch.get_last_sequence() == 1);
    CHECK(batch.is_transactional());

    const Buffer recompressed_batch = recompress_batch(batch, Compression::lz4).value();
    Buffer scratch;
    const auto records = read_records(Batch::parse(recompressed_batch.view()).value(), scratch);
    REQUIRE(records.size() == 3);
    CHECK((!records[0].key && records[0].value == "" && records[1].key == "" && !records[1].value));
    CHECK((records[2].value == large_value && records[2].offset == Offset(2) && records[1].timestamp == 100));
    std::vector<Header> decoded_headers;
    for (const Header& header : records[1].headers) decoded_headers.push_back(header);
    CHECK(decoded_headers == headers);
  }
}

TEST_CASE("Java's snappy framing is read") {
  Buffer framed_data;
  framed_data.append({"\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16});
  for (const std::string_view part : {"hello ", "world"}) {
    Buffer block;
    compress_records(Compression::snappy, part, block);
    framed_data.append_big_endian<std::int32_t>(block.size());
    framed_data.append(block.view());
  }
  Buffer decompressed_data;
  REQUIRE(decompress_records(Compression::snappy, framed_data.view(), decompressed_data));
  CHECK(decompressed_data.view() == "hello world");
}

TEST_CASE("decompression is bounded, and a truncated stream is rejected") {
  for (const Compression codec : std::span(all_codecs).subspan(1)) {
    Buffer compressed_data;
    Buffer decompressed_data;
    compress_records(codec, std::string(1 << 20, 'x'), compressed_data);
    CHECK(get_error_code(decompress_records(codec, compressed_data.view(), decompressed_data, (1 << 20) - 1)) ==
          ErrorCode::message_too_large);
    CHECK(decompress_records(codec, compressed_data.view(), decompressed_data, 1 << 20));
    CHECK(get_error_code(decompress_records(codec, compressed_data.view().substr(0, compressed_data.size() - 5),
                                            decompressed_data)) == ErrorCode::corrupt_message);
  }
}

TEST_CASE("a produced batch gets its largest timestamp from its records, or from the broker") {
  Buffer bytes = make_batch_with_timestamps({100, 300, 200}, Compression::zstd);
  store_big_endian<Timestamp>(bytes.data() + field::max_timestamp, -1);
  write_length_and_crc(bytes.span());
  Batch batch = validate_produced_batch(bytes.span(), {}).value();
  CHECK((batch.get_max_timestamp() == 300 && batch.is_crc_valid()));
  batch = validate_produced_batch(bytes.span(), {.log_append_time = 5000, .latest_timestamp = 0}).value();
  Buffer scratch;
  CHECK((read_records(batch, scratch)[0].timestamp == 5000 && batch.is_crc_valid()));
}

TEST_CASE("invalid batches are rejected with Kafka's codes") {
  CHECK(validate_with_field(field::magic, std::int8_t{1}) == ErrorCode::invalid_record);
  CHECK(validate_with_field(field::count, 3) == ErrorCode::invalid_record);
  CHECK(validate_with_field(field::attributes, attribute::control) == ErrorCode::invalid_record);
  CHECK(validate_with_field(field::attributes, attribute::is_transactional) == ErrorCode::invalid_record);
  CHECK(validate_with_field(field::attributes, std::int16_t{5}) == ErrorCode::unsupported_compression_type);
  CHECK(validate_with_field(field::attributes, std::int16_t{4}) == ErrorCode::corrupt_message);
  CHECK(validate_with_field(field::producer_id, std::int64_t{1}) == ErrorCode::invalid_record);
  CHECK(validate_with_field(batch_header_size, std::int8_t{2}) == ErrorCode::invalid_record);
  CHECK(validate_with_field(batch_header_size + 3, std::int8_t{2}) == ErrorCode::invalid_record);

  Buffer bytes = make_batch_with_timestamps({10});
  CHECK(get_error_code(validate_produced_batch(bytes.span(), {.max_batch_size = 61})) == ErrorCode::message_too_large);
  CHECK(get_error_code(validate_produced_batch(bytes.span(), {.earliest_timestamp = 11})) ==
        ErrorCode::invalid_timestamp);
  CHECK(get_error_code(validate_produced_batch(bytes.span().first(70), {})) == ErrorCode::invalid_record);
  bytes.data()[70] ^= 1;
  CHECK(get_error_code(validate_produced_batch(bytes.span(), {})) == ErrorCode::corrupt_message);
  bytes.append(make_batch_with_timestamps({10}).view());
  CHECK(get_error_code(validate_produced_batch(bytes.span(), {})) == ErrorCode::invalid_record);

  BatchBuilder builder;
  builder.append_record(std::nullopt, "v", 1);
  bytes = builder.finish_batch();
  CHECK(get_error_code(validate_produced_batch(bytes.span(), {.requires_keys = true})) == ErrorCode::invalid_record);
}

TEST_CASE("the records that violate the produce constraints are reported until the callback returns false") {
  BatchBuilder builder;
  builder.append_record("key", "fine", 10);
  builder.append_record(std::nullopt, "no key", 10);
  builder.append_record("key", "too late", 99);
  builder.append_record("key", "fine", 10);
  builder.append_record(std::nullopt, "no key", 10);
  Buffer bytes = builder.finish_batch(Compression::gzip);

  std::vector<std::int32_t> reported_indexes;
  const auto validate_with_limit = [&](std::size_t max_error_count) {
    reported_indexes.clear();
    return get_error_code(validate_produced_batch(bytes.span(), {.requires_keys = true, .latest_timestamp = 50},
                                                  [&](std::int32_t index, const Error&) {
                                                    reported_indexes.push_back(index);
                                                    return reported_indexes.size() < max_error_count;
                                                  }));
  };
  CHECK(validate_with_limit(10) == ErrorCode::invalid_timestamp);
  CHECK(reported_indexes == std::vector{1, 2, 4});
  CHECK(validate_with_limit(1) == ErrorCode::invalid_record);
  CHECK(reported_indexes == std::vector{1});
}

TEST_CASE("a partial batch at the end of a buffer is not an error, and invalid bytes are") {
  Buffer bytes = make_batch_with_timestamps({1});
  bytes.append(make_batch_with_timestamps({2}).view().substr(0, 65));
  BatchReader batches(bytes.view());
  CHECK((batches.read_next_batch() && !batches.read_next_batch() && batches.check_end_of_input() &&
         batches.get_remaining().size() == 65));
  CHECK(!BatchReader(std::string(100, 'x')).check_end_of_input());
}

TEST_CASE("markers round-trip") {
  for (const bool commit : {false, true}) {
    const Marker marker{ProducerId(9), 2, commit, 5};
    const Buffer bytes = build_marker(marker, 1000);
    CHECK(bytes.size() == 78);
    CHECK(Batch::parse(bytes.view())->is_crc_valid());
    CHECK(parse_marker(*Batch::parse(bytes.view())) == marker);
  }
  CHECK(!parse_marker(Batch::wrap_unchecked(make_batch_with_timestamps({1}).view())));
}

TEST_CASE("a rewritten batch keeps its offsets and its record timestamps") {
  Buffer bytes = make_batch_with_timestamps({100, 200, 300}, Compression::gzip);
  set_position(bytes.span(), Offset(40), LeaderEpoch(3));
  const Batch original_batch = Batch::wrap_unchecked(bytes.view());
  Buffer scratch;
  BatchBuilder builder;
  builder.begin_rewrite(original_batch, 9000);
  builder.append_retained(read_records(original_batch, scratch)[1]);
  const Batch rewritten_batch = builder.finish_rewrite();
  CHECK((rewritten_batch.is_crc_valid() && rewritten_batch.get_last_offset() == Offset(42) &&
         rewritten_batch.get_delete_horizon() == 9000));
  const auto records = read_records(rewritten_batch, scratch);
  CHECK((records.size() == 1 && records[0].offset == Offset(41) && records[0].timestamp == 200));
}

}  // namespace
}  // namespace mq::record
