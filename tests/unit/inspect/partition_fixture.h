#pragma once
#include <map>

#include "inspect/dump.h"
#include "inspect/verify.h"
#include "unit/storage/log_fixture.h"

namespace mq::inspect {

// A partition with several segments, epochs, codecs and transactions, and helpers that run the offline tools on it.
struct PartitionFixture : storage::LogFixture {
  explicit PartitionFixture(std::uint64_t seed = 1, int batch_count = 120)
      : LogFixture({.segment_bytes = 3000, .index_interval_bytes = 300}, seed) {
    sim::Random random(seed);
    for (int i = 0; i < batch_count; ++i) add_batch(random);
    for (const std::int64_t producer : {1, 2}) require_value(end_transaction(producer, 0, true));
    append_batches(1);
    require_value(log->close());
  }

  void add_batch(sim::Random& random) {
    if (random.next_bool(0.03)) epoch = epoch + 1;
    const ProducerId producer(random.next_bool(0.5) ? -1 : 1 + random.next_below(2));
    const auto producer_entry = log->find_producer(producer);
    if (producer_entry && producer_entry->transaction_start.is_valid() && random.next_bool(0.4)) {
      require_value(end_transaction(producer.value, 0, random.next_bool(0.5)));
      return;
    }
    record::BatchBuilder builder;
    const Offset base_offset = log->get_log_end_offset();
    for (auto remaining_count = 1 + random.next_below(4); remaining_count > 0; --remaining_count) {
      builder.append_record("k", "value " + std::to_string(random.next_value()),
                            1000 + 10 * base_offset.value + random.next_below(60));
    }
    const record::BatchProducerState producer_state{producer, 0, producer_entry ? producer_entry->last_sequence + 1 : 0,
                                                    true};
    require_value(
        append_batch(builder.finish_batch(record::Compression(random.next_below(5)),
                                          producer.is_valid() ? producer_state : record::BatchProducerState{})));
  }

  Partition open_partition(const env::Path& partition_directory = log_directory) {
    return require_value(Partition::open(disk, {partition_directory}));
  }
  VerificationResult verify_partition(const env::Path& partition_directory = log_directory) {
    return require_value(Verifier{disk}.verify_partitions(std::vector<Target>{{partition_directory}}))[0];
  }

  // Returns the dumped records in the format of read_committed_records().
  std::map<Offset, std::string> dump_records(const env::Path& partition_directory = log_directory,
                                             bool includes_uncommitted = false) {
    std::map<Offset, std::string> records;
    require_value(dump.for_each_data_record(
        open_partition(partition_directory), includes_uncommitted,
        [&](record::RecordReader& reader, Offset start_offset, Offset end_offset) {
          for (record::Record record; reader.read_next_record(record);) {
            if (record.offset < start_offset || record.offset >= end_offset) continue;
            CHECK(records.emplace(record.offset, fmt::format("{}={}", *record.key, *record.value)).second);
          }
          return Result<>{};
        }));
    return records;
  }
  std::string take_output() {
    require_value(printer.flush_output());
    return std::exchange(output, {});
  }
  [[nodiscard]] Severity get_max_severity() const { return VerificationResult{findings}.get_severity(); }

  std::string output;
  std::vector<Finding> findings;
  RowPrinter printer{[this](std::string_view text) {
                       output += text;
                       return Result<>{};
                     },
                     false};
  LogDumper dump{disk, printer, [this](const Finding& finding) { findings.push_back(finding); }};
};

}  // namespace mq::inspect
