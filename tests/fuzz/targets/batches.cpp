// Fuzzes batches in each codec. A batch that a broker accepts must be readable, and keep its records when rewritten.
#include "fuzz/batches.h"

#include "fuzz/target.h"

namespace mq::fuzz {
namespace {

using record::Batch;
using record::Compression;

// Flags in the first byte of an input. The bits from `first_codec` upward select the codec for recompression.
enum Option : std::uint8_t { rewrite_crc = 1, keys_required = 2, log_append_time = 4, first_codec = 8 };

Result<std::string> format_records(Batch batch) {
  std::string text;
  Buffer scratch;
  const auto append_field = [&](record::NullableBytes bytes) {
    text += bytes ? fmt::format("{}:{}", bytes->size(), *bytes) : "-";
  };
  MQ_TRY(for_each_record(batch, scratch, [&](const record::Record& record) {
    text += fmt::format("{} {} ", record.offset, record.timestamp);
    append_field(record.key);
    append_field(record.value);
    for (const record::Header& header : record.headers) append_field(header.name), append_field(header.value);
  }));
  return text;
}

void check_rewrites(Batch batch, Compression codec) {
  const std::string records = require_value(format_records(batch));
  const Buffer recompressed_batch = require_value(recompress_batch(batch, codec));
  MQ_CHECK(require_value(Batch::parse(recompressed_batch.view())).is_crc_valid());
  MQ_CHECK(require_value(format_records(Batch::wrap_unchecked(recompressed_batch.view()))) == records);

  record::BatchBuilder builder;
  Buffer scratch;
  builder.begin_rewrite(batch, 5000);
  require_value(
      for_each_record(batch, scratch, [&](const record::Record& record) { builder.append_retained(record); }));
  MQ_CHECK(require_value(format_records(builder.finish_rewrite())) == records);
}

}  // namespace

std::vector<std::string> get_seeds() {
  std::vector<std::string> batches{std::string(record::build_marker({ProducerId(1), 0, true, 0}, 1000).view())};
  for (int codec = 0; codec < 5; ++codec) {
    batches.push_back(make_sample_batch(static_cast<Compression>(codec)));
    batches.push_back(make_sample_batch(static_cast<Compression>(codec), {ProducerId(1), 0, 7, true}));
  }
  // Adds a snappy batch with Java's framing.
  Buffer framed_batch;
  const std::string unframed_batch = make_sample_batch(Compression::snappy);
  framed_batch.append(unframed_batch.substr(0, record::batch_header_size));
  framed_batch.append({"\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16});
  framed_batch.append_big_endian<std::int32_t>(unframed_batch.size() - record::batch_header_size);
  framed_batch.append(unframed_batch.substr(record::batch_header_size));
  record::write_length_and_crc(framed_batch.span());
  batches.emplace_back(framed_batch.view());

  for (int batch_index = 0; std::string& batch : batches)
    batch.insert(0, 1, static_cast<char>(rewrite_crc + 6 * batch_index++));
  return batches;
}

void run_target(std::string_view input) {
  if (input.empty()) return;
  const auto options = static_cast<std::uint8_t>(input[0]);
  std::vector<char> bytes(input.begin() + 1, input.end());
  if ((options & rewrite_crc) != 0 && bytes.size() >= record::batch_header_size) record::write_length_and_crc(bytes);

  record::BatchReader batches({bytes.data(), bytes.size()});
  while (const auto batch = batches.read_next_batch()) {
    std::ignore = format_records(*batch);
    std::ignore = parse_marker(*batch);
  }
  std::ignore = batches.check_end_of_input();

  record::ProduceConstraints constraints{.requires_keys = (options & keys_required) != 0};
  if ((options & log_append_time) != 0) constraints.log_append_time = 2000;
  if (const auto batch = record::validate_produced_batch(bytes, constraints)) {
    MQ_CHECK(batch->is_crc_valid());
    check_rewrites(*batch, static_cast<Compression>(options / first_codec % 5));
  }
}

}  // namespace mq::fuzz
