// Runs a seeded workload with a fault at each step, and compares the log with a model of the records it must retain.
#include <cstdlib>
#include <map>

#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

class Workload {
 public:
  Workload(std::uint64_t seed, std::uint64_t disk_seed, std::uint64_t write_ahead_log_bytes)
      : fixture(make_config(seed), disk_seed), random_(seed) {
    fixture.context.cleaner_memory_bytes = seed % 3 == 0 ? 100 : 10'000;
    fixture.write_ahead_log_bytes = write_ahead_log_bytes;
    require_value(fixture.reopen_log());
  }

  // Stops early if the disk or the log has failed.
  void run_steps(int step_count) {
    for (; step_count > 0 && !fixture.disk.has_power_failed() && !fixture.log->has_failed(); --step_count)
      run_random_operation();
  }

  void restart_log(bool is_power_failure) {
    sync_task_ = {};
    maintenance_task_ = {};
    write_ahead_task_ = {};
    write_ahead_position_.reset();
    fixture.log.reset();
    is_power_failure ? fixture.disk.simulate_power_failure() : fixture.disk.kill_process();
    auto open_result = fixture.reopen_log(fixture.config.sync ? stored_watermark_ : Offset());
    if (get_error_code(open_result) == ErrorCode::not_found) {
      require_value(fixture.disk.remove(LogFixture::log_directory));
      fixture.log =
          require_value(Log::create(fixture.context, LogFixture::log_directory, LogFixture::topic, fixture.config));
    } else {
      require_value(open_result);
    }
    if (reset_offset_.is_valid() && fixture.log->get_size_bytes() == 0) history_.clear();
    reset_offset_ = {};
    REQUIRE(fixture.log->get_log_end_offset() >= (fixture.config.sync || !is_power_failure ? durable_end_ : Offset(0)));
    if (fixture.config.sync) REQUIRE(fixture.log->get_synced_offset() == fixture.log->get_log_end_offset());
    truncate_history(fixture.log->get_log_end_offset());
    check_recovered_log();
  }

  void check_recovered_log() {
    const Log& log = *fixture.log;
    REQUIRE(log.get_log_start_offset() >= (history_.empty() ? Offset(0) : durable_start_));
    REQUIRE(log.get_log_end_offset() <=
            std::max(history_.empty() ? Offset() : history_.rbegin()->first + 1, log.get_log_start_offset()));
    std::map<Offset, std::string> expected_records;
    std::map<std::int64_t, std::vector<Offset>> open_transactions;
    for (const auto& [offset, event] : history_) {
      if (offset >= log.get_log_start_offset()) REQUIRE(log.get_epoch_at(offset) <= event.epoch);
      if (event.kind == Event::data) {
        expected_records[offset] = event.record;
        if (event.producer > 0) open_transactions[event.producer].push_back(offset);
        continue;
      }
      if (event.kind == Event::abort)
        std::ranges::for_each(open_transactions[event.producer],
                              [&](Offset aborted_offset) { expected_records.erase(aborted_offset); });
      open_transactions.erase(event.producer);
    }
    Offset stable_offset = log.get_log_end_offset();
    for (const auto& [producer, offsets] : open_transactions) stable_offset = std::min(stable_offset, offsets[0]);
    if (log.get_log_start_offset() > Offset(0) && !fixture.config.sync)
      return;  // A transaction's start offset can be lost.
    REQUIRE(log.get_last_stable_offset(log.get_log_end_offset()) ==
            std::max(stable_offset, log.get_log_start_offset()));
    std::erase_if(expected_records, [&](const auto& entry) {
      return entry.first >= stable_offset || entry.first < log.get_log_start_offset();
    });

    const auto records = fixture.read_committed_records();
    for (const auto& [offset, record] : records)
      REQUIRE((expected_records.contains(offset) && expected_records[offset] == record));
    if (!fixture.config.compact) REQUIRE(records.size() == expected_records.size());
    REQUIRE(compute_latest_values(records) == compute_latest_values(expected_records));
  }

  LogFixture fixture;

 private:
  struct Event {
    enum Kind { data, commit, abort } kind;
    std::int64_t producer;
    LeaderEpoch epoch;
    std::string record;
  };
  struct PendingTask {
    std::unique_ptr<MaintenanceTask> task;
    bool has_run = false;
  };

  static LogConfig make_config(std::uint64_t seed) {
    return {.segment_bytes = 1500,
            .segment_time = 10min,
            .index_interval_bytes = 200,
            .sync = seed % 5 != 4,
            .is_delete_enabled = seed % 2 == 0,
            .compact = seed % 2 == 1,
            .retention_bytes = 4000,
            .delete_retention = 5min,
            .min_cleanable_ratio = 0.1,
            .producer_expiry = 30min};
  }

  static std::map<char, std::string> compute_latest_values(const auto& records) {
    std::map<char, std::string> values;
    for (const auto& [offset, record] : records) values[record[0]] = record;
    std::erase_if(values, [](const auto& entry) { return entry.second.size() == 1; });
    return values;
  }

  void truncate_history(Offset end_offset) {
    history_.erase(history_.lower_bound(end_offset), history_.end());
    durable_end_ = std::min(durable_end_, end_offset);
    high_watermark_ = std::min(high_watermark_, end_offset);
    fixture.epoch = fixture.epoch + 1;
  }

  void run_random_operation() {
    const std::uint64_t operation_selector = random_.next_below(100);
    if (operation_selector < 35) {
      append_random_batch();
    } else if (operation_selector < 50) {
      advance_sync();
    } else if (operation_selector < 56 && fixture.write_ahead_log) {
      advance_task(write_ahead_task_, [&] { return fixture.write_ahead_log->create_maintenance_task(); });
    } else if (operation_selector < 88) {
      advance_task(maintenance_task_,
                   [&] { return fixture.log->create_maintenance_task(high_watermark_, MaintenanceScope::compaction); });
    } else if (operation_selector < 92) {
      fixture.log->on_high_watermark(high_watermark_ = std::max(high_watermark_, fixture.log->get_synced_offset()));
      if (random_.next_bool(0.5)) stored_watermark_ = high_watermark_;
    } else if (operation_selector < 97) {
      fixture.clock.advance_time(random_.next_bool(0.3) ? 6min : 2s);
    } else {
      truncate_or_reset();
    }
    if (!reset_offset_.is_valid() && !is_truncating_)
      durable_end_ = std::max(durable_end_, fixture.log->get_synced_offset());
    durable_start_ = reset_offset_.is_valid() ? Offset(0) : fixture.log->get_durable_start_offset();
    is_truncating_ = false;
  }

  void advance_sync() {
    if (!write_ahead_position_ && !sync_task_.task) write_ahead_position_ = fixture.log->begin_write_ahead();
    if (!write_ahead_position_) return advance_task(sync_task_, [&] { return fixture.log->create_sync_task(); });
    if (random_.next_bool(0.2)) return;
    if (fixture.write_ahead_log->sync_entries()) fixture.log->finish_write_ahead(*write_ahead_position_);
    write_ahead_position_.reset();
  }

  void advance_task(PendingTask& pending_task, auto create_task) {
    if (!pending_task.task) pending_task = {create_task()};
    if (pending_task.task && !pending_task.has_run && random_.next_bool(0.8)) {
      pending_task.task->run_disk_work();
      pending_task.has_run = true;
    }
    if (pending_task.has_run && random_.next_bool(0.8))
      std::ignore = std::exchange(pending_task, {}).task->apply_result();
  }

  // An append that reports an error may still be present after a crash, so the model keeps it until the offset is
  // reused.
  void append_random_batch() {
    const auto producer = static_cast<std::int64_t>(random_.next_below(3));
    const auto producer_state = fixture.log->find_producer(ProducerId(producer));
    Event& event = history_[fixture.log->get_log_end_offset()] = {Event::data, producer, fixture.epoch};
    Result<LogAppendInfo> append_result;
    if (producer_state && producer_state->transaction_start.is_valid() && random_.next_bool(0.6)) {
      event.kind = random_.next_bool(0.5) ? Event::commit : Event::abort;
      append_result = fixture.end_transaction(producer, 0, event.kind == Event::commit);
    } else {
      const std::string key(1, 'a' + random_.next_below(8));
      const std::string value = std::to_string(random_.next_value()) + std::string(random_.next_below(300), '.');
      const bool is_tombstone = random_.next_bool(0.2);
      event.record = is_tombstone ? key : key + '=' + value;
      append_result = fixture.append_batch(
          make_batch(key, is_tombstone ? record::NullableBytes() : value,
                     {ProducerId(producer), 0, producer_state ? producer_state->last_sequence + 1 : 0, producer > 0}));
    }
    if (!append_result && !fixture.log->has_failed()) history_.erase(fixture.log->get_log_end_offset());
  }

  void truncate_or_reset() {
    Log& log = *fixture.log;
    if (random_.next_bool(0.15)) {
      reset_offset_ = log.get_log_end_offset() + random_.next_below(3);
      durable_end_ = Offset(0);
      if (log.truncate_fully_and_start_at(reset_offset_)) {
        history_.clear();
        truncate_history(high_watermark_ = log.get_log_end_offset());
      }
      if (!log.has_failed()) reset_offset_ = {};
      return;
    }
    const Offset min_offset = std::max(high_watermark_, log.get_log_start_offset());
    const Offset end_offset =
        std::max({min_offset, stored_watermark_, log.get_log_end_offset() - random_.next_below(12)});
    durable_end_ = std::min(durable_end_, end_offset);
    is_truncating_ = true;
    if (log.truncate_to(end_offset)) truncate_history(log.get_log_end_offset());
  }

  sim::Random random_;
  std::map<Offset, Event> history_;
  Offset durable_end_{0};  // Records below this offset must not be lost.
  Offset high_watermark_{0};
  Offset stored_watermark_;
  Offset durable_start_{0};
  Offset reset_offset_;
  bool is_truncating_ = false;
  PendingTask sync_task_, maintenance_task_, write_ahead_task_;
  std::optional<WriteAheadPosition> write_ahead_position_;
};

// Runs the test case without a write-ahead log, and with one whose files have one block and four blocks.
std::uint64_t select_write_ahead_log_bytes() {
  std::uint64_t blocks_per_file = 0;
  SUBCASE("no write-ahead log") {}
  SUBCASE("one block in each file") { blocks_per_file = 1; }
  SUBCASE("four blocks in each file") { blocks_per_file = 4; }
  return blocks_per_file * write_ahead_alignment * WriteAheadFiles::max_file_count;
}

// MQ_SEEDS=N multiplies the number of runs.
std::uint64_t get_run_count(std::uint64_t default_count) {
  const char* seed_multiplier = std::getenv("MQ_SEEDS");
  return default_count * (seed_multiplier == nullptr ? 1 : std::strtoull(seed_multiplier, nullptr, 10));
}

TEST_CASE("power may fail at any write or sync") {
  const std::uint64_t write_ahead_log_bytes = select_write_ahead_log_bytes();
  for (std::uint64_t seed = 0; seed < get_run_count(3); ++seed) {
    for (std::uint64_t mutation_count = 0;; ++mutation_count) {
      CAPTURE(seed);
      CAPTURE(mutation_count);
      Workload workload(seed, mutation_count, write_ahead_log_bytes);
      workload.fixture.disk.fail_power_after(mutation_count);
      workload.run_steps(200);
      const bool has_power_failure = workload.fixture.disk.has_power_failed();
      workload.restart_log(true);
      if (!has_power_failure) break;
    }
  }
}

TEST_CASE("a log survives a sequence of random faults") {
  const std::uint64_t write_ahead_log_bytes = select_write_ahead_log_bytes();
  for (std::uint64_t seed = 0; seed < get_run_count(40); ++seed) {
    CAPTURE(seed);
    Workload workload(seed, seed, write_ahead_log_bytes);
    sim::Disk& disk = workload.fixture.disk;
    sim::Random random(seed);
    for (int round = 0; round < 12; ++round) {
      CAPTURE(round);
      const std::uint64_t fault_kind = random.next_below(4);
      if (fault_kind == 0) disk.fail_power_after(random.next_below(150));
      if (fault_kind == 1) disk.fail_once_after(random.next_below(150));
      if (fault_kind == 2) disk.set_capacity(disk.get_used() + random.next_below(3000));
      workload.run_steps(150);
      if (fault_kind == 3) workload.check_recovered_log();
      if (fault_kind == 3 && random.next_bool(0.3)) require_value(workload.fixture.log->close());
      disk.fail_once_after(sim::Disk::unlimited);
      disk.set_capacity(sim::Disk::unlimited);
      if (random.next_bool(0.3)) {
        // Injects a second crash during recovery.
        workload.fixture.log.reset();
        disk.kill_process();
        disk.fail_power_after(random.next_below(20));
        std::ignore = workload.fixture.reopen_log();
      }
      workload.restart_log(random.next_bool(0.5));
    }
  }
}

}  // namespace
}  // namespace mq::storage
