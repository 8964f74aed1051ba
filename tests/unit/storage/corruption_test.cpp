// Corrupt bytes and missing files are detected, and never give a wrong result.
#include "base/timestamp.h"
#include "env/nonblocking_read_scope.h"
#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

constexpr std::uint64_t small_batch_size = 171;  // The size of a batch from append_batches().

// Writes several segments with index entries, leader epochs, aborts, a log start offset and timestamps that are out of
// order.
void write_mixed_batches(LogFixture& fixture) {
  for (int round = 0; round < 4; ++round) {
    fixture.epoch = LeaderEpoch(300 * round);
    require_value(fixture.append_batch(make_batch("k", "plain", {}, 3, 1000 + 100 * round)));
    require_value(
        fixture.append_batch(make_batch("k", "aborted", {ProducerId(1), 0, round, true}, 1, 1050 + 100 * round)));
    require_value(fixture.append_batch(make_batch("k", "idempotent", {ProducerId(2), 0, 2 * round}, 2, 900)));
    require_value(fixture.end_transaction(1, 0, false));
  }
  fixture.log->increment_log_start_offset(Offset(1));
  fixture.sync_log();
}

constexpr LogConfig mixed_config{.segment_bytes = 700, .index_interval_bytes = 50};

// Returns the result of each query, or nullopt where it fails.
std::vector<std::optional<std::string>> run_queries(Log& log) {
  std::vector<std::optional<std::string>> results;
  const auto add_result = [&](const auto& result, auto format) {
    results.push_back(result ? std::optional(format(*result)) : std::nullopt);
  };
  const auto format_time = [](const std::optional<TimedOffset>& timed_offset) {
    return timed_offset ? fmt::format("{} {} {}", timed_offset->offset, timed_offset->timestamp, timed_offset->epoch)
                        : "none";
  };
  results.emplace_back(fmt::format("{} {} {} {}", log.get_topic_id().to_string(), log.get_log_start_offset(),
                                   log.get_log_end_offset(), log.find_producer(ProducerId(2))->last_sequence));
  // Iterates in descending order, so that a read starts inside a batch before that batch has been verified.
  for (Offset offset(27); offset > Offset(0); offset = offset - 1) {
    results.emplace_back(std::to_string(log.get_epoch_at(offset).value));
    add_result(log.read(offset, log.get_log_end_offset(), 1, true), LogFixture::read_slice);
  }
  for (Timestamp timestamp = 1001; timestamp < 1400; timestamp += 25)
    add_result(log.find_offset_by_timestamp(timestamp), format_time);
  add_result(log.find_max_timestamp(), format_time);
  add_result(log.collect_aborted_transactions(Offset(1), log.get_log_end_offset()),
             [](const std::vector<AbortedTransaction>& aborted_transactions) {
               std::string bytes;
               for (const AbortedTransaction& abort : aborted_transactions) abort.append_to(bytes, {});
               return bytes;
             });
  return results;
}

// Runs a scrub pass, and returns the number of bytes read.
std::uint64_t run_scrub_pass(Log& log, std::uint64_t max_bytes = 1000) {
  std::uint64_t total_bytes = 0;
  while (const auto task = log.create_scrub_task(max_bytes)) {
    std::ignore = LogFixture::run_task(task);
    CHECK(task->get_bytes_read() < max_bytes + small_batch_size);
    total_bytes += task->get_bytes_read();
  }
  return total_bytes;
}

TEST_CASE("no corrupt byte in any file of a partition gives a wrong result") {
  enum class LogState { stopped, killed, running };
  for (const LogState log_state : {LogState::stopped, LogState::killed, LogState::running}) {
    LogFixture fixture(mixed_config);
    write_mixed_batches(fixture);
    const auto expected_results = run_queries(*fixture.log);
    if (log_state != LogState::killed) require_value(fixture.log->close());
    const auto backup = fixture.disk.create_backup(LogFixture::log_directory);
    for (const env::Path& path : fixture.list_files("")) {
      fixture.disk.restore_backup(backup);
      const std::size_t file_size = fixture.read_file(path).size();
      for (std::uint64_t position = 0; position < file_size; ++position) {
        INFO(path, " at byte ", position, " at moment ", static_cast<int>(log_state));
        fixture.log.reset();
        fixture.disk.restore_backup(backup);
        if (log_state == LogState::running) require_value(fixture.reopen_log());
        // Flips one bit, because an inverted byte is usually out of range and therefore easier to detect.
        const char corrupt_byte = static_cast<char>(fixture.read_file(path)[position] ^ (1 << position % 3));
        require_value(fixture.open_file(path)->write(position, {&corrupt_byte, 1}));
        const auto open_result = log_state == LogState::running ? Result<>{} : fixture.reopen_log();
        const bool may_fail = path.ends_with(".log") || path.ends_with(PersistentLogState::file) ||
                              (log_state == LogState::running && path.ends_with(".txnindex"));
        if (!open_result) {
          REQUIRE((may_fail && open_result.error().code == ErrorCode::corrupt_data));
          continue;
        }
        const auto results = run_queries(*fixture.log);
        for (std::size_t index = 0; index < results.size(); ++index) {
          CAPTURE(index);
          REQUIRE((results[index] ? results[index] == expected_results[index]
                                  : fixture.log->get_fault() == LogFault::corrupt));
        }
        REQUIRE((may_fail || !fixture.log->has_failed()));
        if (path.ends_with(".log")) REQUIRE(fixture.log->describe_fault().contains(path));
      }
    }
  }
}

TEST_CASE("the scrub detects every corrupt byte of a segment") {
  LogFixture fixture(mixed_config);
  write_mixed_batches(fixture);
  require_value(fixture.log->close());
  const auto backup = fixture.disk.create_backup(LogFixture::log_directory);
  for (const env::Path& path : fixture.list_files(".log")) {
    for (std::uint64_t position = 0;; ++position) {
      INFO(path, " at byte ", position);
      fixture.disk.restore_backup(backup);
      require_value(fixture.reopen_log());
      if (!fixture.disk.flip_byte(path, position)) break;
      run_scrub_pass(*fixture.log);
      REQUIRE(fixture.log->get_fault() == LogFault::corrupt);
    }
  }
}

TEST_CASE("the scrub reads each byte once in a pass, keeps no file open, and repeats") {
  LogFixture fixture({.segment_bytes = 20 * small_batch_size});
  CHECK(fixture.log->create_scrub_task(1000) == nullptr);
  fixture.append_batches(100);
  require_value(fixture.log->close());
  require_value(fixture.reopen_log());
  CHECK(run_scrub_pass(*fixture.log) == 100 * small_batch_size);
  CHECK(fixture.cache.size() == 0);
  fixture.disk.flip_byte(LogFixture::get_segment_path(40, ".log"), 500);
  CHECK(run_scrub_pass(*fixture.log) == 0);
  fixture.clock.advance_time(5min);
  run_scrub_pass(*fixture.log);
  CHECK(fixture.log->get_fault() == LogFault::corrupt);
}

TEST_CASE("the scrub treats only repeated read errors as corruption") {
  LogFixture fixture;
  fixture.append_batches(10);
  fixture.disk.set_error_rate(1);
  for (int attempt = 0; attempt < 3; ++attempt) {
    CHECK(!fixture.log->has_failed());
    CHECK(!LogFixture::run_task(fixture.log->create_scrub_task(1000)));
    fixture.clock.advance_time(1s);
  }
  CHECK(fixture.log->get_fault() == LogFault::corrupt);
}

TEST_CASE("truncation, retention and compaction during a scrub task cause no fault") {
  LogFixture fixture({.segment_bytes = 10 * small_batch_size});
  fixture.append_batches(50);
  require_value(LogFixture::run_task(fixture.log->create_scrub_task(1)));
  const auto task = fixture.log->create_scrub_task(1000);
  SUBCASE("truncation") {
    require_value(fixture.log->truncate_to(Offset(2)));
    fixture.append_batches(20, 33);
  }
  SUBCASE("retention") { fixture.log->increment_log_start_offset(Offset(25)); }
  SUBCASE("compaction") { fixture.log->set_config({.compact = true}); }
  fixture.run_log_maintenance();
  require_value(LogFixture::run_task(task));
  CHECK(run_scrub_pass(*fixture.log) > 0);
  CHECK(fixture.log->describe_fault() == "");
}

TEST_CASE("bytes that this process wrote are verified again after an eviction or a timeout") {
  LogFixture fixture;
  fixture.append_batches(10);
  SUBCASE("eviction") { fixture.disk.flip_byte(LogFixture::get_segment_path(0, ".log"), 500); }
  SUBCASE("timeout") {
    require_value(fixture.open_file(LogFixture::get_segment_path(0, ".log"))->write(500, "!"));
    fixture.clock.advance_time(30s);
  }
  CHECK(get_error_code(fixture.log->read(Offset(0), Offset(10), 1 << 20, true)) == ErrorCode::corrupt_data);
  CHECK(fixture.log->get_fault() == LogFault::corrupt);
  CHECK(!fixture.append_batch(make_batch("k", "v")));
}

TEST_CASE("a large read defers its verification, and does not repeat it") {
  LogFixture fixture;
  fixture.append_batches(1000);
  require_value(fixture.log->close());
  require_value(fixture.reopen_log());
  std::vector<env::DeferredRead> deferred_reads;
  const auto read_without_blocking = [&] {
    deferred_reads.clear();
    const env::NonblockingReadScope scope(deferred_reads, 0);
    return get_error_code(fixture.log->read(Offset(0), Offset(1000), 1 << 20, true));
  };
  REQUIRE(read_without_blocking() == ErrorCode::would_block);
  env::prefetch_range(deferred_reads);
  fixture.disk.set_error_rate(1);
  CHECK(read_without_blocking() == ErrorCode::none);
  fixture.disk.set_error_rate(0);

  fixture.disk.flip_byte(LogFixture::get_segment_path(0, ".log"), 100'000);
  REQUIRE(read_without_blocking() == ErrorCode::would_block);
  env::prefetch_range(deferred_reads);
  CHECK(read_without_blocking() == ErrorCode::corrupt_data);
}

TEST_CASE("compaction and producer state replay stop at a corrupt batch") {
  LogFixture fixture({.segment_bytes = 1000, .compact = true});
  for (int sequence = 0; sequence < 40; ++sequence)
    require_value(fixture.append_batch(make_batch("k", "v", {ProducerId(1), 0, sequence})));
  fixture.sync_log();
  fixture.disk.flip_byte(LogFixture::get_segment_path(0, ".log"), record::field::producer_id + 7);
  const std::string corrupt_segment = fixture.read_file(LogFixture::get_segment_path(0, ".log"));
  SUBCASE("compaction") {
    while (const auto task = fixture.log->create_maintenance_task(Offset(40), MaintenanceScope::compaction))
      std::ignore = LogFixture::run_task(task);
  }
  SUBCASE("replay") { CHECK(!fixture.log->truncate_to(Offset(5))); }
  CHECK(fixture.log->get_fault() == LogFault::corrupt);
  CHECK(fixture.read_file(LogFixture::get_segment_path(0, ".log")) == corrupt_segment);
}

// Writes four batches, of which the first holds whole sectors of zeros and is corrupt.
void write_corrupt_batch_of_zeros(LogFixture& fixture, bool should_sync) {
  require_value(fixture.append_batch(make_batch("k", std::string(2000, '\0'))));
  fixture.append_batches(3);
  if (should_sync) fixture.sync_log();
  fixture.disk.flip_byte(LogFixture::get_segment_path(0, ".log"), 1500);
}

TEST_CASE("a corrupt batch with a sector of zeros is not truncated as torn") {
  SUBCASE("after a sync") {
    LogFixture fixture;
    write_corrupt_batch_of_zeros(fixture, true);
    fixture.disk.simulate_power_failure(sim::DataLoss::none);
    CHECK(get_error_code(fixture.reopen_log()) == ErrorCode::corrupt_data);
  }
  SUBCASE("without syncs, if the machine has not restarted") {
    LogFixture fixture({.sync = false});
    fixture.append_batches(1);
    fixture.run_log_maintenance();
    write_corrupt_batch_of_zeros(fixture, false);
    fixture.disk.kill_process();
    CHECK(get_error_code(fixture.reopen_log()) == ErrorCode::corrupt_data);
  }
}

TEST_CASE("recovery reports discarded records that may have been acknowledged") {
  LogFixture fixture;
  SUBCASE("valid batches follow a possibly torn one") {
    write_corrupt_batch_of_zeros(fixture, false);
    fixture.disk.simulate_power_failure(sim::DataLoss::none);
  }
  SUBCASE("the segment ends before the sync mark") {
    fixture.append_batches(4);
    fixture.sync_log();
    require_value(fixture.open_file(LogFixture::get_segment_path(0, ".log"))->truncate(100));
  }
  require_value(fixture.reopen_log());
  CHECK(fixture.log->get_log_end_offset() == Offset(0));
  CHECK(fixture.log->get_discarded_end_offset() == Offset(4));
  fixture.append_batches(2);
  require_value(fixture.open_file(LogFixture::get_segment_path(0, ".log"))->truncate(small_batch_size + 100));
  require_value(fixture.reopen_log());
  CHECK(!fixture.log->get_discarded_end_offset().is_valid());
}

TEST_CASE("nothing is acknowledged after the directory or the active segment is removed") {
  for (const env::Path& path : {LogFixture::log_directory, LogFixture::get_segment_path(0, ".log")}) {
    CAPTURE(path);
    LogFixture fixture;
    fixture.append_batches(1);
    fixture.sync_log();
    SUBCASE("before an append to the open file") {
      require_value(fixture.disk.remove(path));
      fixture.clock.advance_time(1ms);
      CHECK(!fixture.append_batch(make_batch("k", "v")));
    }
    SUBCASE("before an append that reopens the file") {
      fixture.run_log_maintenance(10s);
      require_value(fixture.disk.remove(path));
      CHECK(!fixture.append_batch(make_batch("k", "v")));
    }
    SUBCASE("between an append and its sync") {
      fixture.append_batches(1);
      require_value(fixture.disk.remove(path));
      CHECK(!LogFixture::run_task(fixture.log->create_sync_task()));
    }
    SUBCASE("while the log is idle") {
      fixture.run_log_maintenance();
      require_value(fixture.disk.remove(path));
      fixture.run_log_maintenance(5s);
    }
    CHECK(fixture.log->get_fault() == LogFault::missing);
    CHECK(fixture.log->describe_fault().contains(LogFixture::get_segment_path(0, ".log")));
    CHECK(fixture.log->get_synced_offset() == Offset(1));
    CHECK(!fixture.disk.read_file(LogFixture::get_segment_path(0, ".log")));
  }
}

TEST_CASE("a closed segment that is removed or replaced by a shorter file is reported as missing") {
  LogFixture fixture({.segment_bytes = 10 * small_batch_size});
  fixture.append_batches(30);
  fixture.run_log_maintenance();
  SUBCASE("removed") { require_value(fixture.disk.remove(LogFixture::get_segment_path(10, ".log"))); }
  SUBCASE("replaced") { require_value(fixture.disk.replace_file(LogFixture::get_segment_path(10, ".log"), "")); }
  CHECK(!fixture.log->read(Offset(10), Offset(30), 1 << 20, true));
  CHECK(fixture.log->get_fault() == LogFault::missing);
}

}  // namespace
}  // namespace mq::storage
