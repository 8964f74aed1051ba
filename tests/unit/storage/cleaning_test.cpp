#include "storage/offset_map.h"
#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

constexpr LogConfig compaction_config{.segment_bytes = 1000,
                                      .segment_time = 1min,
                                      .is_delete_enabled = false,
                                      .compact = true,
                                      .delete_retention = 1h,
                                      .min_cleanable_ratio = 0};

std::string format_committed_records(const LogFixture& fixture) {
  std::string text;
  for (const auto& [offset, record] : fixture.read_committed_records()) text += fmt::format("{}:{} ", offset, record);
  return text;
}

TEST_CASE("a wall-clock step does not change the age of records or producers") {
  for (const Millis clock_step : {Millis(1000 * 24h), Millis(-1000 * 24h)}) {
    LogFixture fixture({.segment_bytes = 1000, .retention_time = 1h});
    const auto append_idempotent_batch = [&] {
      return require_value(fixture.append_batch(make_batch("k", "v", {ProducerId(7), 0, 0})));
    };
    append_idempotent_batch();
    fixture.append_batches(5);
    fixture.run_log_maintenance(40min);
    fixture.clock.step_wall_time(clock_step);
    fixture.append_batches(1);
    fixture.run_log_maintenance();
    CHECK(fixture.log->get_log_start_offset() == Offset(0));
    CHECK(append_idempotent_batch().is_duplicate);
    fixture.run_log_maintenance(40min);
    CHECK(fixture.log->get_log_start_offset() == Offset(6));
    fixture.run_log_maintenance(40min);
    CHECK(fixture.log->get_log_start_offset() == Offset(7));
  }
}

TEST_CASE("segments with a modification time in the future are compacted") {
  LogFixture fixture(compaction_config);
  fixture.append_batches(7);
  fixture.sync_log();
  fixture.clock.step_wall_time(-24h);
  require_value(fixture.reopen_log());
  fixture.run_log_maintenance();
  CHECK(fixture.read_committed_records().front().first == Offset(4));
}

TEST_CASE("a crash after retention on a full disk keeps the retained records") {
  LogFixture fixture({.segment_bytes = 1000, .retention_bytes = 1000});
  fixture.append_batches(20);
  fixture.sync_log();
  fixture.disk.set_capacity(0);
  CHECK(get_error_code(LogFixture::run_task(fixture.log->create_maintenance_task(
            fixture.log->get_log_end_offset(), MaintenanceScope::compaction))) == ErrorCode::disk_full);
  const auto retained_records = fixture.read_committed_records();
  REQUIRE(retained_records.front().first > Offset(0));
  fixture.disk.simulate_power_failure(sim::DataLoss::all);
  require_value(fixture.reopen_log());
  CHECK(fixture.read_committed_records() == retained_records);
  CHECK(fixture.list_files(suffix::torn).empty());
}

TEST_CASE("a restart after a cancelled retention task serves no segment that the recovery hint lacks") {
  LogFixture fixture({.segment_bytes = 1000, .retention_bytes = 2000});
  require_value(fixture.append_batch(make_batch("k", "aborted", {ProducerId(1), 0, 0, true})));
  require_value(fixture.end_transaction(1, 0, false));
  fixture.append_batches(30);
  fixture.sync_log();
  const Offset end_offset = fixture.log->get_log_end_offset() - 1;
  REQUIRE(fixture.log->create_maintenance_task(end_offset, MaintenanceScope::retention));
  require_value(fixture.log->truncate_to(end_offset));
  require_value(LogFixture::run_task(fixture.log->create_maintenance_task(end_offset, MaintenanceScope::checkpoints)));
  const auto expected_records = fixture.read_committed_records();
  fixture.log.reset();
  fixture.disk.kill_process();
  require_value(fixture.reopen_log());
  CHECK(fixture.read_committed_records() == expected_records);
}

TEST_CASE("retention uses the append time, empties an idle log, and keeps the log end offset and producer state") {
  LogFixture fixture({.segment_bytes = 1000, .retention_time = 1h});
  require_value(fixture.append_batch(make_batch("k", "from 1970", {ProducerId(7), 0, 0}, 1, 5)));
  fixture.append_batches(5);
  fixture.run_log_maintenance(40min);
  CHECK(fixture.log->get_log_start_offset() == Offset(0));
  fixture.append_batches(1);
  fixture.run_log_maintenance(40min);
  CHECK(fixture.log->get_log_start_offset() == Offset(6));
  fixture.run_log_maintenance(40min);
  fixture.disk.simulate_power_failure(sim::DataLoss::all);
  require_value(fixture.reopen_log());
  CHECK((fixture.log->get_log_start_offset() == Offset(7) && fixture.log->get_log_end_offset() == Offset(7)));
  CHECK(fixture.list_files("index") ==
        std::vector{LogFixture::get_segment_path(7, ".index"), LogFixture::get_segment_path(7, ".timeindex")});
  CHECK(require_value(fixture.append_batch(make_batch("k", "v", {ProducerId(7), 0, 0}))).is_duplicate);
  fixture.run_log_maintenance(24h);
  CHECK(fixture.log->get_producers().empty());
}

TEST_CASE("retention by size stays below the high watermark, and works on a full disk") {
  LogFixture fixture({.segment_bytes = 1000, .retention_bytes = 2000});
  fixture.append_batches(50);
  fixture.sync_log();
  fixture.disk.set_capacity(fixture.disk.get_used());
  require_value(LogFixture::run_task(fixture.log->create_maintenance_task(Offset(12), MaintenanceScope::compaction)));
  CHECK(fixture.log->get_log_start_offset() == Offset(10));
  CHECK(fixture.list_files(".log").size() == 8);
  fixture.run_log_maintenance();
  CHECK(fixture.log->get_size_bytes() == 15 * 171);
}

TEST_CASE("an incremented log start offset is durable after a sync, and frees whole segments under any policy") {
  LogFixture fixture({.segment_bytes = 1000, .sync = false, .is_delete_enabled = false});
  fixture.append_batches(20);
  fixture.log->increment_log_start_offset(Offset(12));
  CHECK(fixture.log->get_durable_start_offset() == Offset(0));
  fixture.run_log_maintenance();
  CHECK(fixture.log->get_durable_start_offset() == Offset(12));
  CHECK(fixture.list_files(".log").size() == 2);
  fixture.disk.simulate_power_failure(sim::DataLoss::all);
  require_value(fixture.reopen_log());
  CHECK((fixture.log->get_log_start_offset() == Offset(12) && fixture.log->get_log_end_offset() == Offset(12)));
}

TEST_CASE("compaction keeps the latest value, and a tombstone for delete.retention.ms") {
  LogFixture fixture(compaction_config);
  for (int i = 0; i < 60; ++i)
    require_value(fixture.append_batch(make_batch(std::to_string(i % 3), std::to_string(i))));
  require_value(fixture.append_batch(make_batch("1", std::nullopt)));
  fixture.run_log_maintenance(2min);
  CHECK(format_committed_records(fixture) == "57:0=57 59:2=59 60:1 ");
  fixture.run_log_maintenance(59min);
  CHECK(fixture.log->get_purged_offset() == Offset(0));
  fixture.disk.simulate_power_failure(sim::DataLoss::all);
  require_value(fixture.reopen_log());
  fixture.run_log_maintenance(2min);
  CHECK(format_committed_records(fixture) == "57:0=57 59:2=59 ");
  CHECK(fixture.list_files(".log").size() == 2);
  fixture.disk.simulate_power_failure(sim::DataLoss::all);
  require_value(fixture.reopen_log());
  CHECK((fixture.log->get_purged_offset() == Offset(61) && fixture.log->get_log_start_offset() == Offset(0)));
  CHECK(fixture.log->create_maintenance_task(Offset(61), MaintenanceScope::compaction) == nullptr);
}

TEST_CASE("compaction with a small offset map completes in several passes") {
  LogFixture fixture(compaction_config);
  fixture.context.cleaner_memory_bytes = 200;
  require_value(fixture.reopen_log());
  record::BatchBuilder builder;
  for (int i = 0; i < 200; ++i) {
    builder.append_record(std::to_string(i % 40), "v", i);
    if (i % 25 == 24) require_value(fixture.append_batch(builder.finish_batch(record::Compression::zstd)));
  }
  fixture.run_log_maintenance(2min);
  const auto records = fixture.read_committed_records();
  CHECK((records.size() == 40 && records[0].first == Offset(160)));
}

TEST_CASE("aborted and open transactions supersede no record, and a marker is retained longer than its records") {
  LogFixture fixture(compaction_config);
  require_value(fixture.append_batch(make_batch("a", "kept", {ProducerId(1), 0, 0, true})));
  require_value(fixture.end_transaction(1, 0, true));
  require_value(fixture.append_batch(make_batch("a", "aborted", {ProducerId(2), 0, 0, true})));
  require_value(fixture.end_transaction(2, 0, false));
  require_value(fixture.append_batch(make_batch("b", "plain")));
  fixture.run_log_maintenance(2min);
  require_value(fixture.append_batch(make_batch("b", "open", {ProducerId(3), 0, 0, true})));
  fixture.run_log_maintenance(2min);
  CHECK(format_committed_records(fixture) == "0:a=kept 4:b=plain ");
  CHECK(!fixture.read_all_records().contains("aborted"));

  LogFixture new_follower;
  require_value(new_follower.log->append_as_follower(fixture.read_all_records(), LeaderEpoch(0)));
  CHECK(new_follower.log->find_producer(ProducerId(2))->last_sequence == 0);
  CHECK(format_committed_records(new_follower) == format_committed_records(fixture));

  require_value(fixture.end_transaction(3, 0, true));
  fixture.run_log_maintenance(25h);
  fixture.run_log_maintenance(2h);
  CHECK(format_committed_records(fixture) == "0:a=kept 5:b=open ");
  CHECK(require_value(fixture.log->collect_aborted_transactions(Offset(0), Offset(7))).empty());
  CHECK(fixture.log->get_purged_offset() == Offset(4));
}

TEST_CASE("compaction respects the minimum and maximum compaction lag and the minimum dirty ratio") {
  LogConfig config = compaction_config;
  config.min_compaction_lag = 10min;
  config.max_compaction_lag = 1h;
  config.min_cleanable_ratio = 0.9;
  LogFixture fixture(config);
  fixture.append_batches(2);
  fixture.run_log_maintenance(2min);
  CHECK(fixture.read_committed_records().size() == 2);
  fixture.run_log_maintenance(9min);
  CHECK(fixture.read_committed_records().size() == 1);
  fixture.append_batches(1);
  fixture.run_log_maintenance(20min);
  CHECK(fixture.read_committed_records().size() == 2);
  fixture.run_log_maintenance(1h);
  CHECK(fixture.read_committed_records().size() == 1);
}

TEST_CASE("a log that grows during every maintenance task is compacted in a bounded number of tasks") {
  LogFixture fixture(compaction_config);
  fixture.append_batches(20);
  int task_count = 0;
  for (fixture.sync_log(); const auto task = fixture.log->create_maintenance_task(fixture.log->get_log_end_offset(),
                                                                                  MaintenanceScope::compaction);
       fixture.sync_log()) {
    REQUIRE(++task_count < 20);
    fixture.append_batches(10);
    require_value(LogFixture::run_task(task));
  }
  CHECK(fixture.read_committed_records().front().first > Offset(0));
}

TEST_CASE("compaction stops at a corrupt batch and does not modify it") {
  LogFixture fixture(compaction_config);
  fixture.append_batches(20);
  require_value(fixture.open_file(LogFixture::get_segment_path(0, ".log"))->write(100, "!"));
  fixture.sync_log();
  Result<> result;
  while (const auto task =
             result ? fixture.log->create_maintenance_task(Offset(20), MaintenanceScope::compaction) : nullptr)
    result = LogFixture::run_task(task);
  CHECK(get_error_code(result) == ErrorCode::corrupt_data);
  CHECK(fixture.log->get_size_bytes() == 20 * 171);
}

TEST_CASE("keys are hashed with SipHash") {
  // The expected hash is from `openssl mac -macopt c-rounds:1 -macopt d-rounds:3 -macopt
  // hexkey:000102030405060708090a0b0c0d0e0f SIPHASH`.
  const Uuid hash =
      compute_keyed_hash({.high_bits = 0x0f0e0d0c0b0a0908, .low_bits = 0x0706050403020100}, "eleven keys");
  CHECK(fmt::format("{:016X}{:016X}", std::byteswap(hash.low_bits), std::byteswap(hash.high_bits)) ==
        "25FD83F2AAA11452D0E054E5BE442EFE");
}

}  // namespace
}  // namespace mq::storage
