// Fuzzes message formats 0 and 1, read as a fetch response and as a segment. Each converted batch must be readable.
#include "support/legacy_messages.h"

#include "fuzz/batches.h"
#include "fuzz/target.h"
#include "inspect/partition_batch_reader.h"
#include "sim/disk.h"

namespace mq::fuzz {
namespace {

void check_batch(record::Batch batch) {
  Buffer scratch;
  MQ_CHECK(batch.is_header_valid() && batch.is_crc_valid());
  require_value(for_each_record(batch, scratch, [](const record::Record&) {}));
}

void rewrite_crcs(std::span<char> bytes) {
  while (const auto header = record::parse_legacy_header({bytes.data(), bytes.size()})) {
    if (header->size > bytes.size()) return;
    record::write_legacy_crc(bytes.first(header->size));
    bytes = bytes.subspan(header->size);
  }
}

void read_segment(std::string_view bytes) {
  sim::ManualClock clock;
  sim::Disk disk{clock};
  require_value(disk.make_directory("/t-0"));
  require_value(disk.replace_file("/t-0/00000000000000000000.log", bytes));
  const auto partition = require_value(inspect::Partition::open(disk, {"/t-0"}));
  inspect::PartitionBatchReader batch_reader(disk, partition, [](const inspect::InvalidByteRange&) {});
  for (Offset previous_end_offset(0); const auto batch = require_value(batch_reader.read_next_batch());
       previous_end_offset = batch->get_end_offset()) {
    MQ_CHECK(batch->get_base_offset() >= previous_end_offset);
    if (batch_reader.get_legacy_header()) check_batch(*batch);
  }
}

}  // namespace

std::vector<std::string> get_seeds() {
  std::vector<std::string> inputs;
  for (const int magic : {0, 1}) {
    const std::string inner_messages =
        record::encode_legacy_message(magic, {Offset(3), 1000, "key", "value value value"}) +
        record::encode_legacy_message(magic, {Offset(5), 900, "key", std::nullopt});
    inputs.push_back(inner_messages + make_sample_batch(record::Compression::none));
    for (const int attributes : {1, 2, 3, 1 | record::attribute::log_append_time}) {
      inputs.push_back(
          record::encode_legacy_wrapper(magic, {Offset(5), 1000, std::nullopt, inner_messages}, attributes) +
          record::encode_legacy_message(magic, {Offset(6), 1100, std::nullopt, ""}));
    }
  }
  return inputs;
}

void run_target(std::string_view input) {
  std::vector<char> bytes(input.begin(), input.end());
  if (input.size() % 4 != 0) rewrite_crcs(bytes);
  read_segment({bytes.data(), bytes.size()});
  const auto converted_batches =
      record::LegacyConverter(record::CrcCheck::disabled).convert_fetched_records({bytes.data(), bytes.size()});
  if (!converted_batches) return;
  record::BatchReader batches(converted_batches->view());
  while (const auto batch = batches.read_next_batch()) check_batch(*batch);
  MQ_CHECK(batches.get_remaining().empty());
}

}  // namespace mq::fuzz
