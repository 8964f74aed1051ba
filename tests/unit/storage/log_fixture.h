#pragma once
#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "base/log.h"
#include "record/builder.h"
#include "sim/disk.h"
#include "storage/log.h"
#include "storage/write_ahead_log.h"
#include "storage/write_ahead_replay.h"
#include "support/require_value.h"

namespace mq::storage {

inline Buffer make_batch(record::NullableBytes key, record::NullableBytes value,
                         const record::BatchProducerState& producer = {}, int record_count = 1,
                         Timestamp first_timestamp = 1000) {
  record::BatchBuilder builder;
  for (int i = 0; i < record_count; ++i) builder.append_record(key, value, first_timestamp + i);
  return builder.finish_batch(record::Compression::none, producer);
}

// A log on a simulated disk.
struct LogFixture {
  static constexpr Uuid topic{1, 2};
  static inline const env::Path log_directory = "/data/orders-0";
  static inline const env::Path write_ahead_directory = get_write_ahead_directory("/data");

  explicit LogFixture(LogConfig initial_config = {}, std::uint64_t seed = 1)
      : disk(clock, seed), config(initial_config) {
    log::set_level(log::Level::off);
    require_value(disk.make_directory("/data"));
    require_value(disk.sync_directory("/"));
    log = require_value(Log::create(context, log_directory, topic, config));
  }

  Result<LogAppendInfo> append_batch(Buffer batch, int transaction_version = 0) {
    return log->append_as_leader(batch.span(), epoch, transaction_version);
  }
  // Appends `batch_count` batches, each of one record with a value of `value_size` bytes.
  void append_batches(int batch_count, std::size_t value_size = 100) {
    for (int i = 0; i < batch_count; ++i)
      require_value(append_batch(make_batch("k", std::string(value_size, 'v'), {}, 1, 1000 + i)));
  }
  Result<LogAppendInfo> end_transaction(std::int64_t producer, ProducerEpoch producer_epoch, bool commit,
                                        int version = 0) {
    return append_batch(record::build_marker({ProducerId(producer), producer_epoch, commit, 0}, 1000), version);
  }

  static Result<> run_task(const std::unique_ptr<MaintenanceTask>& task) {
    if (!task) return {};
    task->start_writeback();
    task->run_disk_work();
    return task->apply_result();
  }
  void sync_log() const {
    if (const auto position = log->begin_write_ahead(); position && write_ahead_log->sync_entries())
      return log->finish_write_ahead(*position);
    require_value(run_task(log->create_sync_task()));
  }
  // Commits all records, advances the clock by `elapsed_time`, and runs the maintenance tasks that are due.
  void run_log_maintenance(Duration elapsed_time = 1s) {
    sync_log();
    clock.advance_time(elapsed_time);
    log->on_high_watermark(log->get_log_end_offset());
    while (const auto task = log->create_maintenance_task(log->get_log_end_offset(), MaintenanceScope::compaction))
      require_value(run_task(task));
  }

  Result<> reopen_log(Offset known_synced_offset = {}) {
    log.reset();
    if (write_ahead_log_bytes > 0) {
      write_ahead_log = std::make_unique<WriteAheadLog>(disk, clock, write_ahead_directory, write_ahead_log_bytes);
      context.write_ahead_log = write_ahead_log.get();
      MQ_TRY(replay_write_ahead_log(disk, clock, "/data"));
    }
    log = MQ_TRY(Log::open(context, log_directory, config, known_synced_offset));
    return {};
  }

  static std::string read_slice(const Slice& slice) {
    std::string bytes(slice.bytes.size, '\0');
    if (!bytes.empty()) require_value(slice.bytes.file->read(slice.bytes.position, bytes));
    return bytes;
  }
  [[nodiscard]] std::string read_all_records(Offset start_offset = {}) const {
    std::string bytes;
    for (start_offset = std::max(start_offset, log->get_log_start_offset());
         start_offset < log->get_log_end_offset();) {
      const Slice slice = require_value(log->read(start_offset, log->get_log_end_offset(), 3000, true));
      REQUIRE(slice.end > start_offset);
      bytes += read_slice(slice);
      start_offset = slice.end;
    }
    return bytes;
  }

  // Returns "key=value" or "key" for each record that a read_committed consumer receives, in offset order.
  [[nodiscard]] std::vector<std::pair<Offset, std::string>> read_committed_records() const {
    const Offset stable_offset = log->get_last_stable_offset(log->get_log_end_offset());
    const auto aborted_transactions =
        require_value(log->collect_aborted_transactions(log->get_log_start_offset(), stable_offset));
    const std::string bytes = read_all_records();
    std::vector<std::pair<Offset, std::string>> records;
    Buffer scratch;
    for (record::BatchReader batches(bytes); const auto batch = batches.read_next_batch();) {
      REQUIRE(batch->is_crc_valid());
      const bool is_aborted = std::ranges::any_of(aborted_transactions, [&](const AbortedTransaction& abort) {
        return abort.producer == batch->get_producer_id() && abort.first_offset <= batch->get_last_offset() &&
               batch->get_last_offset() <= abort.marker_offset;
      });
      if (is_aborted || batch->is_control() || batch->get_base_offset() >= stable_offset) continue;
      require_value(record::for_each_record(*batch, scratch, [&](const record::Record& record) {
        records.emplace_back(record.offset, std::string(record.key.value_or("")) +
                                                (record.value ? '=' + std::string(*record.value) : ""));
      }));
    }
    return records;
  }

  static env::Path get_segment_path(std::int64_t base_offset, std::string_view suffix) {
    return log_directory + '/' + SegmentFileName{Offset(base_offset), suffix}.to_string();
  }
  std::vector<env::Path> list_files(std::string_view suffix) {
    std::vector<env::Path> paths;
    for (const auto& entry : require_value(disk.list_directory(log_directory))) {
      if (entry.name.ends_with(suffix)) paths.push_back(log_directory + '/' + entry.name);
    }
    return paths;
  }
  std::shared_ptr<env::File> open_file(const env::Path& file_path) {
    return require_value(disk.open(file_path, env::OpenMode::write));
  }
  std::string read_file(const env::Path& file_path) { return require_value(disk.read_file(file_path)); }

  sim::ManualClock clock;
  sim::Disk disk;
  FileCache cache{disk, 6};
  std::uint64_t write_ahead_log_bytes = 0;  // Takes effect in reopen_log().
  std::unique_ptr<WriteAheadLog> write_ahead_log;
  Context context{disk, clock, cache};
  LogConfig config;
  LeaderEpoch epoch{0};
  std::unique_ptr<Log> log;
};

}  // namespace mq::storage
