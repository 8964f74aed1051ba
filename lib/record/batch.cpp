#include "record/batch.h"

#include <isa-l/crc.h>

#include "record/builder.h"
#include "record/java_compatibility.h"
#include "record/rejected_records.h"

namespace mq::record {
namespace {

void set_attributes(char* batch, std::int16_t mask, int bits) {
  const auto attributes = load_big_endian<std::int16_t>(batch + field::attributes);
  store_big_endian(batch + field::attributes, static_cast<std::int16_t>((attributes & ~mask) | bits));
}

// A thread-local scratch buffer, which is reused between calls unless it has grown beyond 16 MiB.
class Scratch {
 public:
  Scratch() { buffer.clear(); }
  ~Scratch() {
    if (buffer.capacity() > std::size_t{16} << 20) buffer = {};
  }
  static thread_local Buffer buffer;
};
thread_local Buffer Scratch::buffer;

// Returns the error for an invalid header. `bytes` must include the magic byte.
std::unexpected<Error> make_header_error(std::string_view bytes) {
  const Batch header = Batch::wrap_unchecked(bytes);
  if (header.get_magic() == 0 || header.get_magic() == 1) {
    return make_error(ErrorCode::unsupported_for_message_format,
                      "message format {} is from before Kafka 0.11; only format 2 is supported", header.get_magic());
  }
  if (bytes.size() >= batch_header_size && header.get_magic() == 2 && header.get_compression() > Compression::zstd) {
    return make_error(ErrorCode::unsupported_compression_type, "the batch has unknown compression codec {}",
                      static_cast<int>(header.get_compression()));
  }
  return make_error(ErrorCode::corrupt_message, "malformed batch header: magic {}, {} bytes available",
                    header.get_magic(), bytes.size());
}

Result<> validate_produced_header(Batch batch, std::size_t received_size, const ProduceConstraints& constraints) {
  if (batch.size() != received_size)
    return make_error(ErrorCode::invalid_record,
                      "a produce request must have exactly one batch per partition: the first batch has {} of {} bytes",
                      batch.size(), received_size);
  if (received_size > constraints.max_batch_size) {
    return make_error(ErrorCode::message_too_large, "the batch of {} bytes is over the limit of {} (max.message.bytes)",
                      received_size, constraints.max_batch_size);
  }
  if (!batch.is_crc_valid())
    return make_error(ErrorCode::corrupt_message, "the batch does not match its CRC {}", batch.get_crc());
  if (batch.is_control()) return make_error(ErrorCode::invalid_record, "clients may not write control batches");
  if (batch.get_record_count() - 1 != batch.get_last_offset_delta()) {
    return make_error(ErrorCode::invalid_record, "the batch has {} records, but its last offset delta is {}",
                      batch.get_record_count(), batch.get_last_offset_delta());
  }
  if (batch.get_producer_id().is_valid() ? batch.get_base_sequence() < 0 || batch.get_producer_epoch() < 0
                                         : batch.is_transactional()) {
    return make_error(ErrorCode::invalid_record, "the batch has producer id {} with epoch {} and sequence {}",
                      batch.get_producer_id(), batch.get_producer_epoch(), batch.get_base_sequence());
  }
  if (batch.has_log_append_time())
    return make_error(ErrorCode::invalid_timestamp, "clients may not set log append time");
  return {};
}

// `records` are the decompressed bytes of a batch. Malformed records are left to the caller.
Result<> check_record_sizes(std::string_view records, std::size_t max_size) {
  const char* cursor = records.data();
  const char* const end = cursor + records.size();
  for (std::int64_t size = 0; take_varint(cursor, end, size) && size >= 0 && size <= end - cursor; cursor += size) {
    if (std::cmp_less_equal(size, max_size)) continue;
    return make_error(ErrorCode::invalid_record,
                      "a record of {} bytes is over the limit of {} (max.decompressed.message.bytes)", size, max_size);
  }
  return {};
}

// Returns the largest record timestamp in `batch`.
Result<Timestamp> validate_produced_records(Batch batch, const ProduceConstraints& constraints,
                                            const OnRejectedRecord& on_rejected) {
  const Scratch scratch;
  RecordReader reader = MQ_TRY(RecordReader::open(batch, Scratch::buffer));
  MQ_TRY(check_java_compatibility(batch.get_compression(), batch.get_body(), Scratch::buffer.view()));
  if (batch.get_compression() != Compression::none && Scratch::buffer.size() > constraints.max_decompressed_record_size)
    MQ_TRY(check_record_sizes(Scratch::buffer.view(), constraints.max_decompressed_record_size));
  const bool requires_keys = constraints.requires_keys;
  const Timestamp earliest_timestamp =
      constraints.log_append_time ? ProduceConstraints{}.earliest_timestamp : constraints.earliest_timestamp;
  const Timestamp latest_timestamp =
      constraints.log_append_time ? ProduceConstraints{}.latest_timestamp : constraints.latest_timestamp;
  Timestamp max_timestamp = -1;
  std::optional<Error> first_error;
  Offset expected_offset = batch.get_base_offset();
  for (Record record; reader.read_next_record(record); ++expected_offset.value) {
    if (record.offset != expected_offset) [[unlikely]]
      return make_error(ErrorCode::invalid_record, "record offsets are not consecutive: expected {}, found {}",
                        expected_offset, record.offset);
    const bool lacks_key = requires_keys && !record.key;
    const bool is_timestamp_invalid =
        (record.timestamp < earliest_timestamp || record.timestamp > latest_timestamp) && record.timestamp != -1;
    if (lacks_key || is_timestamp_invalid) [[unlikely]] {
      const auto record_error =
          lacks_key ? make_error(ErrorCode::invalid_record, "a compacted topic cannot accept a record without a key")
                    : make_error(ErrorCode::invalid_timestamp,
                                 "timestamp {} is outside the range that the topic accepts, {} to {}",
                                 Timestamp{record.timestamp}, earliest_timestamp, latest_timestamp);
      // As in Kafka, a single invalid timestamp determines the error code of the whole batch.
      if (!first_error || !lacks_key) first_error = record_error.error();
      const auto index = static_cast<std::int32_t>(expected_offset.value - batch.get_base_offset().value);
      if (!on_rejected || !on_rejected(index, record_error.error())) break;
    }
    max_timestamp = std::max(max_timestamp, record.timestamp);
  }
  if (first_error) return make_error(*first_error);
  if (auto result = reader.check_end_of_input(); !result)
    return make_error({ErrorCode::invalid_record, result.error().message});
  return max_timestamp;
}

}  // namespace

std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous_crc) {
  constexpr std::size_t max_chunk_size = std::size_t{1} << 30;  // ISA-L takes the length as an int.
  std::uint32_t state = ~previous_crc;
  for (std::size_t position = 0; position < bytes.size(); position += max_chunk_size) {
    auto* chunk = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data() + position));
    state = crc32_iscsi(chunk, static_cast<int>(std::min(max_chunk_size, bytes.size() - position)), state);
  }
  return ~state;
}

Result<Batch> Batch::parse(std::string_view bytes) {
  BatchReader batches(bytes);
  if (const auto batch = batches.read_next_batch()) return *batch;
  MQ_TRY(batches.check_end_of_input());
  return make_error(ErrorCode::corrupt_message, "the batch is truncated after {} bytes", bytes.size());
}

Result<> BatchReader::check_end_of_input() const {
  if (remaining_bytes_.size() <= field::magic) return {};
  const Batch header = Batch::wrap_unchecked(remaining_bytes_);
  if (remaining_bytes_.size() < batch_header_size ? header.get_magic() == 2 : header.is_header_valid()) return {};
  return make_header_error(remaining_bytes_);
}

std::unexpected<Error> RecordReader::make_malformed_error(Offset base_offset, std::int32_t remaining_count) {
  if (remaining_count == 0)
    return make_error(ErrorCode::corrupt_message, "the batch at offset {} has bytes after its records", base_offset);
  return make_error(ErrorCode::corrupt_message,
                    "the last {} records of the batch at offset {} are missing or malformed", remaining_count,
                    base_offset);
}

void write_length_and_crc(std::span<char> batch) {
  store_big_endian(batch.data() + field::length, static_cast<std::int32_t>(batch.size() - batch_prefix_size));
  store_big_endian(batch.data() + field::crc, Batch::wrap_unchecked({batch.data(), batch.size()}).compute_crc());
}

void set_producer_state(std::span<char> batch, const BatchProducerState& producer) {
  store_big_endian(batch.data() + field::producer_id, producer.id.value);
  store_big_endian(batch.data() + field::producer_epoch, producer.epoch);
  store_big_endian(batch.data() + field::base_sequence, producer.base_sequence);
  set_attributes(batch.data(), attribute::is_transactional,
                 producer.is_transactional ? attribute::is_transactional : 0);
  write_length_and_crc(batch);
}

Result<Batch> validate_produced_batch(std::span<char> bytes, const ProduceConstraints& constraints,
                                      const OnRejectedRecord& on_rejected) {
  auto batch = Batch::parse({bytes.data(), bytes.size()});
  if (!batch) {
    // Clients retry corrupt_message, which cannot succeed for a malformed batch.
    const bool is_of_later_format = bytes.size() > field::magic && bytes[field::magic] > 2;
    if (!is_of_later_format && get_error_code(batch) != ErrorCode::unsupported_compression_type) {
      batch.error().code = ErrorCode::invalid_record;
    }
    return batch;
  }
  MQ_TRY(validate_produced_header(*batch, bytes.size(), constraints));
  const Timestamp max_timestamp =
      constraints.log_append_time.value_or(MQ_TRY(validate_produced_records(*batch, constraints, on_rejected)));
  // A client-supplied delete horizon would let compaction remove the batch's tombstones immediately.
  if (constraints.log_append_time || max_timestamp != batch->get_max_timestamp() || batch->get_delete_horizon()) {
    store_big_endian(bytes.data() + field::max_timestamp, max_timestamp);
    set_attributes(bytes.data(), attribute::delete_horizon,
                   constraints.log_append_time ? attribute::log_append_time : 0);
    write_length_and_crc(bytes);
  }
  return batch;
}

Result<Batch> validate_produced_batch(std::span<char> bytes, const ProduceConstraints& constraints) {
  return validate_produced_batch(bytes, constraints, {});
}

Result<Buffer> recompress_batch(Batch batch, Compression codec, std::optional<int> level) {
  const Scratch scratch;
  MQ_TRY(decompress_records(batch.get_compression(), batch.get_body(), Scratch::buffer));
  Buffer recompressed_batch;
  recompressed_batch.append(batch.get_bytes().substr(0, batch_header_size));
  compress_records(codec, Scratch::buffer.view(), recompressed_batch, level);
  set_attributes(recompressed_batch.data(), attribute::codec, static_cast<int>(codec));
  write_length_and_crc(recompressed_batch.span());
  return recompressed_batch;
}

void compress_in_place(Buffer& batch, Compression codec) {
  if (codec == Compression::none) return;
  const Scratch scratch;
  compress_records(codec, batch.view().substr(batch_header_size), Scratch::buffer);
  batch.resize(batch_header_size);
  batch.append(Scratch::buffer.view());
  set_attributes(batch.data(), attribute::codec, static_cast<int>(codec));
}

Buffer build_marker(const Marker& marker, Timestamp now) {
  const char key[] = {0, 0, 0, static_cast<char>(marker.commit)};
  char value[6] = {};
  store_big_endian(value + 2, marker.coordinator_epoch);
  BatchBuilder builder;
  builder.append_record(std::string_view(key, sizeof key), std::string_view(value, sizeof value), now);
  Buffer batch = builder.finish_batch();
  set_attributes(batch.data(), 0, attribute::control);
  set_producer_state(batch.span(), {.id = marker.producer, .epoch = marker.epoch, .is_transactional = true});
  return batch;
}

std::optional<Marker> parse_marker(Batch batch) {
  if (!batch.is_control()) return std::nullopt;
  Buffer scratch;
  auto reader = RecordReader::open(batch, scratch);
  Record record;
  if (!reader || !reader->read_next_record(record) || record.key.value_or("").size() < 4 ||
      record.value.value_or("").size() < 6) {
    return std::nullopt;
  }
  const auto type = load_big_endian<std::uint16_t>(record.key->data() + 2);
  if (type > 1) return std::nullopt;
  return Marker{batch.get_producer_id(), batch.get_producer_epoch(), type == 1,
                load_big_endian<std::int32_t>(record.value->data() + 2)};
}

void BatchBuilder::begin_batch(Timestamp base_timestamp) {
  bytes_.resize(batch_header_size);
  std::ranges::fill(bytes_.span(), 0);
  bytes_.data()[field::magic] = 2;
  set_position(bytes_.span(), Offset(0), LeaderEpoch());
  base_timestamp_ = base_timestamp;
  max_timestamp_ = -1;
}

void BatchBuilder::end_batch(Compression codec) {
  store_big_endian(bytes_.data() + field::base_timestamp, base_timestamp_);
  store_big_endian(bytes_.data() + field::max_timestamp, max_timestamp_);
  store_big_endian(bytes_.data() + field::count, std::exchange(record_count_, 0));
  compress_in_place(bytes_, codec);
}

Buffer BatchBuilder::finish_batch(Compression codec, const BatchProducerState& producer) {
  MQ_CHECK(!empty());
  store_big_endian(bytes_.data() + field::last_offset_delta, record_count_ - 1);
  end_batch(codec);
  set_producer_state(bytes_.span(), producer);
  return std::move(bytes_);
}

void BatchBuilder::begin_rewrite(Batch original_batch, std::optional<Timestamp> delete_horizon) {
  reset(std::move(bytes_));
  bytes_.append(original_batch.get_bytes().substr(0, batch_header_size));
  set_attributes(bytes_.data(), attribute::delete_horizon, delete_horizon ? attribute::delete_horizon : 0);
  base_timestamp_ = delete_horizon.value_or(original_batch.get_base_timestamp());
  max_timestamp_ = -1;
}

Batch BatchBuilder::finish_rewrite() {
  const Batch original_batch = Batch::wrap_unchecked(bytes_.view());
  const Compression codec = empty() ? Compression::none : original_batch.get_compression();
  if (empty()) max_timestamp_ = original_batch.get_max_timestamp();
  set_attributes(bytes_.data(), attribute::codec, 0);
  end_batch(codec);
  write_length_and_crc(bytes_.span());
  return Batch::wrap_unchecked(bytes_.view());
}

}  // namespace mq::record
