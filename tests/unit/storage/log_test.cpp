#include <ranges>

#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

record::BatchProducerState make_idempotent_state(std::int32_t sequence, ProducerEpoch epoch = 0) {
  return {ProducerId(7), epoch, sequence};
}
record::BatchProducerState make_transactional_state(std::int64_t id, std::int32_t sequence, ProducerEpoch epoch = 0) {
  return {ProducerId(id), epoch, sequence, true};
}

TEST_CASE("an append is one write, and a group commit is one sync") {
  LogFixture fixture;
  fixture.append_batches(1);
  fixture.sync_log();
  const auto mutations_before = fixture.disk.get_mutations();
  fixture.append_batches(100);
  CHECK(fixture.disk.get_mutations() == mutations_before + 100);
  CHECK(fixture.log->get_synced_offset() == Offset(1));
  const auto task = fixture.log->create_sync_task();
  fixture.append_batches(1);
  require_value(LogFixture::run_task(task));
  CHECK(fixture.disk.get_mutations() == mutations_before + 103);  // One mutation writes the sync mark.
  CHECK(fixture.log->get_synced_offset() == Offset(101));
}

TEST_CASE("with sync disabled, log creation, segment rolls and maintenance issue no sync") {
  LogFixture fixture({.segment_bytes = 1000, .sync = false});
  fixture.append_batches(100);
  fixture.run_log_maintenance();
  CHECK(fixture.disk.get_syncs() == 1);  // The fixture's constructor syncs once.
  CHECK(fixture.list_files(".log").size() == 20);
  CHECK(fixture.log->get_synced_offset() == Offset(100));
}

TEST_CASE("every read gives whole batches within its limits, from memory or by the index") {
  LogFixture fixture({.segment_bytes = 200'000, .index_interval_bytes = 100});
  sim::Random random(5);
  std::vector<std::pair<LogAppendInfo, std::size_t>> batches;
  for (int i = 0; i < 1500; ++i) {
    Buffer batch = make_batch("k", std::string(random.next_below(60), 'v'), {}, 1 + random.next_below(4));
    const std::size_t size = batch.size();
    batches.emplace_back(require_value(fixture.append_batch(std::move(batch))), size);
    if (i == 700) fixture.run_log_maintenance();
  }
  for (int i = 0; i < 600; ++i) {
    if (i == 300) require_value(fixture.reopen_log());
    const Offset start_offset(random.next_below(fixture.log->get_log_end_offset().value));
    const Offset max_offset = start_offset + random.next_below(40);
    const std::size_t max_bytes = random.next_below(1500);
    const bool min_one_batch = random.next_bool(0.5);
    const Slice slice = require_value(fixture.log->read(start_offset, max_offset, max_bytes, min_one_batch));
    auto batch = std::ranges::find_if(batches, [&](const auto& entry) { return entry.first.end > start_offset; });
    if (slice.bytes.size > 0) {
      CHECK(record::Batch::parse(LogFixture::read_slice(slice))->get_base_offset() == batch->first.base);
    }
    std::size_t size = 0;
    Offset expected_end_offset = start_offset;
    for (; batch != batches.end() && batch->first.end <= max_offset; ++batch) {
      if (size + batch->second > max_bytes && (size > 0 || !min_one_batch)) break;
      if (size > 0 &&
          fixture.disk.open(LogFixture::get_segment_path(batch->first.base.value, ".log"), env::OpenMode::read))
        break;
      size += batch->second;
      expected_end_offset = batch->first.end;
    }
    CHECK(slice.bytes.size == size);
    CHECK(slice.end == expected_end_offset);
  }
}

TEST_CASE("offsets are found by timestamp") {
  LogFixture fixture({.segment_bytes = 400, .index_interval_bytes = 1});
  record::BatchBuilder builder;
  for (const Timestamp timestamp : {100, 200, 300}) builder.append_record("k", "v", timestamp);
  require_value(fixture.append_batch(builder.finish_batch()));
  const auto find_offset_at = [&](Timestamp timestamp) {
    return require_value(fixture.log->find_offset_by_timestamp(timestamp)).value_or(TimedOffset{}).offset;
  };
  CHECK(find_offset_at(150) == Offset(1));
  CHECK(find_offset_at(300) == Offset(2));
  CHECK(find_offset_at(301) == Offset());
  for (const Timestamp timestamp : {50, 900, 400, 400, 60, 70, 80, 500, 90, 90}) {
    require_value(fixture.append_batch(make_batch("k", "v", {}, 1, timestamp)));
  }
  require_value(fixture.log->close());
  require_value(fixture.reopen_log());
  CHECK(find_offset_at(301) == Offset(4));
  CHECK(require_value(fixture.log->find_max_timestamp())->offset == Offset(4));
  fixture.log->increment_log_start_offset(Offset(5));
  CHECK(find_offset_at(401) == Offset(10));
  CHECK(require_value(fixture.log->find_max_timestamp())->timestamp == 500);
}

TEST_CASE("a retry of any of the last five batches returns its original offset, after a kill, crash or close") {
  for (int shutdown_mode = 0; shutdown_mode < 4; ++shutdown_mode) {
    LogFixture fixture({.segment_bytes = 300});
    for (int i = 0; i < 8; ++i)
      require_value(fixture.append_batch(make_batch("k", "v", make_idempotent_state(2 * i), 2)));
    fixture.run_log_maintenance();
    if (shutdown_mode == 1) fixture.disk.kill_process();
    if (shutdown_mode == 2) fixture.disk.simulate_power_failure(sim::DataLoss::all);
    if (shutdown_mode == 3) require_value(fixture.log->close());
    if (shutdown_mode > 0) require_value(fixture.reopen_log());
    for (int i = 3; i < 8; ++i) {
      const LogAppendInfo duplicate_info =
          require_value(fixture.append_batch(make_batch("k", "v", make_idempotent_state(2 * i), 2)));
      CHECK((duplicate_info.is_duplicate && duplicate_info.base == Offset(2 * i) &&
             duplicate_info.end == Offset(2 * i + 2)));
    }
    CHECK(get_error_code(fixture.append_batch(make_batch("k", "v", make_idempotent_state(4), 2))) ==
          ErrorCode::out_of_order_sequence_number);
    CHECK(fixture.log->get_log_end_offset() == Offset(16));
  }
}

TEST_CASE("sequence numbers start at any value, wrap around, and restart at 0 in a higher producer epoch") {
  LogFixture fixture;
  require_value(fixture.append_batch(make_batch("k", "v", make_idempotent_state(0x7ffffffe, 1), 3)));
  CHECK(get_error_code(fixture.append_batch(make_batch("k", "v", make_idempotent_state(2, 1)))) ==
        ErrorCode::out_of_order_sequence_number);
  require_value(fixture.append_batch(make_batch("k", "v", make_idempotent_state(1, 1))));
  CHECK(get_error_code(fixture.append_batch(make_batch("k", "v", make_idempotent_state(2, 0)))) ==
        ErrorCode::invalid_producer_epoch);
  CHECK(get_error_code(fixture.append_batch(make_batch("k", "v", make_idempotent_state(2, 2)))) ==
        ErrorCode::out_of_order_sequence_number);
  require_value(fixture.append_batch(make_batch("k", "v", make_idempotent_state(0, 2))));
  CHECK(get_error_code(fixture.append_batch(make_batch("k", "v", make_transactional_state(8, 5)), 2)) ==
        ErrorCode::out_of_order_sequence_number);
}

TEST_CASE("an append would block if it has to roll the active segment") {
  LogFixture fixture({.segment_bytes = 1000, .segment_time = 1min});
  fixture.append_batches(1);
  const std::uint64_t free_bytes = 1000 - fixture.log->get_size_bytes();
  CHECK_FALSE(fixture.log->would_append_block(free_bytes));
  CHECK(fixture.log->would_append_block(free_bytes + 1));
  fixture.clock.advance_time(2min);
  CHECK(fixture.log->would_append_block(1));
}

TEST_CASE("aborted transactions are found through rolls, truncation and retention") {
  LogFixture fixture({.segment_bytes = 200});
  std::vector<Offset> first_offsets;
  const auto abort_transaction = [&](std::int64_t producer) {
    first_offsets.push_back(
        require_value(fixture.append_batch(make_batch("k", "v", {ProducerId(producer), 0, 0, true}))).base);
    fixture.append_batches(3);
    require_value(fixture.end_transaction(producer, 0, false));
    fixture.append_batches(3);
  };
  const auto list_first_offsets = [&](Offset start_offset) {
    return std::vector(std::from_range, require_value(fixture.log->collect_aborted_transactions(
                                            start_offset, fixture.log->get_log_end_offset())) |
                                            std::views::transform(&AbortedTransaction::first_offset));
  };
  for (const int producer : {1, 2, 3}) {
    abort_transaction(producer);
    CHECK(list_first_offsets(Offset(0)) == first_offsets);
    CHECK(list_first_offsets(first_offsets.back() + 4) == std::vector{first_offsets.back()});
    CHECK(list_first_offsets(first_offsets.back() + 5).empty());
  }
  require_value(fixture.log->truncate_to(first_offsets.back()));
  first_offsets.pop_back();
  abort_transaction(4);
  CHECK(list_first_offsets(Offset(0)) == first_offsets);

  fixture.log->increment_log_start_offset(first_offsets[1]);
  fixture.run_log_maintenance();
  first_offsets.erase(first_offsets.begin());
  CHECK(list_first_offsets(first_offsets[0]) == first_offsets);
}

TEST_CASE("a transaction blocks the last stable offset until its marker is replicated") {
  LogFixture fixture({.segment_bytes = 200});
  fixture.append_batches(5, 1);
  require_value(fixture.append_batch(make_batch("k", "a", make_transactional_state(1, 0))));
  require_value(fixture.append_batch(make_batch("k", "b", make_transactional_state(2, 0))));
  CHECK(get_error_code(fixture.append_batch(make_batch("k", "c", {ProducerId(1), 0, 1}))) ==
        ErrorCode::invalid_txn_state);
  CHECK(get_error_code(fixture.end_transaction(2, 0, false, 2)) == ErrorCode::invalid_producer_epoch);
  require_value(fixture.end_transaction(2, 1, false, 2));
  require_value(fixture.end_transaction(2, 1, false, 2));
  require_value(fixture.end_transaction(1, 0, false));
  CHECK(fixture.log->get_last_stable_offset(Offset(9)) == Offset(5));
  CHECK(fixture.log->get_last_stable_offset(Offset(10)) == Offset(10));
  const std::vector<AbortedTransaction> expected_aborts{{ProducerId(2), Offset(6), Offset(7), Offset(5)},
                                                        {ProducerId(1), Offset(5), Offset(9), Offset(10)}};
  for (int round = 0; round < 2; ++round) {
    CHECK(require_value(fixture.log->collect_aborted_transactions(Offset(0), Offset(7))) == expected_aborts);
    CHECK(require_value(fixture.log->collect_aborted_transactions(Offset(0), Offset(6))) ==
          std::vector{expected_aborts[1]});
    CHECK(require_value(fixture.log->collect_aborted_transactions(Offset(10), Offset(11))).empty());
    require_value(fixture.log->close());
    require_value(fixture.reopen_log());
  }
  CHECK(get_error_code(fixture.append_batch(record::build_marker({ProducerId(1), 0, true, -1}, 0))) ==
        ErrorCode::transaction_coordinator_fenced);
}

TEST_CASE("a leader epoch ends at the start offset of the next epoch, and truncation removes epochs") {
  LogFixture fixture;
  CHECK(fixture.log->find_epoch_end(LeaderEpoch(3)) == EpochEnd{});
  for (const int epoch : {2, 5}) {
    fixture.log->begin_epoch(fixture.epoch = LeaderEpoch(epoch));
    fixture.append_batches(10);
  }
  fixture.log->begin_epoch(LeaderEpoch(7));
  CHECK(fixture.log->get_last_epoch() == LeaderEpoch(5));
  CHECK(fixture.log->find_epoch_end(LeaderEpoch(1)) == EpochEnd{LeaderEpoch(1), Offset(0)});
  CHECK(fixture.log->find_epoch_end(LeaderEpoch(4)) == EpochEnd{LeaderEpoch(2), Offset(10)});
  CHECK(fixture.log->find_epoch_end(LeaderEpoch(7)) == EpochEnd{LeaderEpoch(7), Offset(20)});
  fixture.run_log_maintenance();
  CHECK(fixture.read_file(LogFixture::log_directory + "/leader-epoch-checkpoint") == "0\n3\n2 0\n5 10\n7 20\n");
  require_value(fixture.log->truncate_to(Offset(20)));
  CHECK(fixture.log->find_epoch_end(LeaderEpoch(7)) == EpochEnd{LeaderEpoch(5), Offset(20)});
  require_value(fixture.log->truncate_to(Offset(10)));
  CHECK(fixture.log->find_epoch_end(LeaderEpoch(7)) == EpochEnd{LeaderEpoch(2), Offset(10)});
}

TEST_CASE("truncation drops the producers' lost batches, reopens transactions, and invalidates a sync in progress") {
  LogFixture fixture({.segment_bytes = 300});
  for (int i = 0; i < 9; ++i) require_value(fixture.append_batch(make_batch("k", "v", make_transactional_state(1, i))));
  fixture.run_log_maintenance();
  require_value(fixture.end_transaction(1, 0, false));
  const auto task = fixture.log->create_sync_task();
  task->run_disk_work();
  require_value(fixture.log->truncate_to(Offset(6)));
  CHECK(require_value(fixture.log->collect_aborted_transactions(Offset(0), Offset(20))).empty());
  CHECK(fixture.log->get_last_stable_offset(Offset(6)) == Offset(0));
  CHECK(require_value(fixture.append_batch(make_batch("k", "v", make_transactional_state(1, 1)))).is_duplicate);
  for (int i = 6; i < 12; ++i)
    CHECK(!require_value(fixture.append_batch(make_batch("k", "v", make_transactional_state(1, i)))).is_duplicate);
  require_value(task->apply_result());
  CHECK(fixture.log->get_synced_offset() == Offset(6));
}

TEST_CASE("a follower appends batches unmodified, even if its start offset is inside a batch") {
  LogFixture leader;
  for (int i = 0; i < 20; ++i) {
    leader.epoch = LeaderEpoch(i / 5);
    require_value(leader.append_batch(make_batch("k", "v", make_idempotent_state(3 * i), 3)));
  }
  LogFixture follower({.segment_bytes = 500});
  require_value(follower.log->truncate_fully_and_start_at(Offset(4)));
  const std::string bytes = leader.read_all_records(Offset(4));
  require_value(follower.log->append_as_follower(bytes, LeaderEpoch(2)));
  CHECK(follower.log->get_log_end_offset() == Offset(45));
  CHECK(get_error_code(follower.log->append_as_follower(bytes, LeaderEpoch(3))) == ErrorCode::corrupt_message);
  std::string remaining_bytes = leader.read_all_records(Offset(45));
  remaining_bytes[70] ^= 1;
  CHECK(get_error_code(follower.log->append_as_follower(remaining_bytes, LeaderEpoch(3))) ==
        ErrorCode::corrupt_message);
  require_value(follower.log->append_as_follower(leader.read_all_records(Offset(45)), LeaderEpoch(3)));
  follower.sync_log();
  follower.disk.simulate_power_failure();
  require_value(follower.reopen_log());
  CHECK(follower.log->get_log_start_offset() == Offset(4));
  CHECK(follower.read_all_records() == bytes);
  CHECK(follower.log->find_producer(ProducerId(7))->last_sequence == 59);
  CHECK(follower.log->get_epoch_at(Offset(30)) == LeaderEpoch(2));
}

TEST_CASE("a full disk rejects a write, leaves no partial batch, and still allows reads and a restart") {
  LogFixture fixture;
  fixture.append_batches(50);
  fixture.sync_log();
  const std::string contents_before = fixture.read_all_records();
  fixture.disk.set_capacity(fixture.disk.get_used() + 50);
  CHECK(get_error_code(fixture.append_batch(make_batch("k", std::string(100, 'v')))) == ErrorCode::disk_full);
  CHECK(!fixture.log->has_failed());
  CHECK(fixture.read_file(LogFixture::get_segment_path(0, ".log")) == contents_before);
  fixture.disk.set_capacity(fixture.disk.get_used());
  fixture.disk.kill_process();
  require_value(fixture.reopen_log());
  CHECK(fixture.read_all_records() == contents_before);
  fixture.disk.set_capacity(sim::Disk::unlimited);
  fixture.append_batches(1);
}

TEST_CASE("a failed sync takes the log offline, and a restart does not assume that the affected bytes are durable") {
  LogFixture fixture;
  fixture.append_batches(1);
  fixture.sync_log();
  fixture.append_batches(50);
  fixture.disk.fail_once_after(0);
  CHECK(!LogFixture::run_task(fixture.log->create_sync_task()));
  CHECK((fixture.log->has_failed() && fixture.log->get_synced_offset() == Offset(1) && !fixture.log->needs_sync()));
  CHECK(get_error_code(fixture.append_batch(make_batch("k", "v"))) == ErrorCode::kafka_storage_error);
  require_value(fixture.reopen_log());
  fixture.disk.simulate_power_failure(sim::DataLoss::all);
  require_value(fixture.reopen_log(Offset(51)));
}

TEST_CASE("an idle log holds no file open") {
  LogFixture fixture;
  fixture.append_batches(100);
  fixture.run_log_maintenance();
  fixture.run_log_maintenance(10s);
  CHECK(fixture.cache.size() == 0);
}

TEST_CASE("the tasks of an abandoned log do not modify a new directory of the same name") {
  LogFixture fixture;
  fixture.append_batches(100);
  const auto task = fixture.log->create_maintenance_task(Offset(0), MaintenanceScope::checkpoints);
  fixture.log->abandon_directory();
  require_value(fixture.disk.remove(LogFixture::log_directory));
  fixture.log = require_value(Log::create(fixture.context, LogFixture::log_directory, {3, 4}, {}));
  const auto mutations_before = fixture.disk.get_mutations();
  require_value(LogFixture::run_task(task));
  CHECK(fixture.disk.get_mutations() == mutations_before);
}

}  // namespace
TEST_CASE("a log skips billions of offsets, and is then copied, recovered, compacted and deleted") {
  const Offset gap_end(10'000'000'000);
  LogFixture leader;
  require_value(leader.append_batch(make_batch("a", "1", {}, 1, 1000)));
  require_value(leader.log->skip_to(gap_end, leader.epoch = LeaderEpoch(3)));
  require_value(leader.log->skip_to(Offset(5), leader.epoch));
  CHECK(require_value(leader.append_batch(make_batch("a", "2", {}, 1, 2000))).base == gap_end);
  LogFixture follower;
  require_value(follower.log->append_as_follower(leader.read_all_records(), leader.epoch));
  for (LogFixture* fixture : {&leader, &follower}) {
    fixture->sync_log();
    fixture->disk.simulate_power_failure(sim::DataLoss::all);
    require_value(fixture->reopen_log());
    CHECK(fixture->read_committed_records() ==
          std::vector<std::pair<Offset, std::string>>{{Offset(0), "a=1"}, {gap_end, "a=2"}});
    CHECK(fixture->log->get_epoch_at(Offset(1)) == LeaderEpoch(3));
    CHECK(require_value(fixture->log->find_offset_by_timestamp(1500))->offset == gap_end);
    fixture->log->set_config({.segment_time = 1s, .compact = true});
    fixture->run_log_maintenance(2s);
    CHECK(fixture->read_committed_records() == std::vector<std::pair<Offset, std::string>>{{gap_end, "a=2"}});
    fixture->run_log_maintenance(200h);
    CHECK(fixture->log->get_log_start_offset() == gap_end + 1);
  }
}

}  // namespace mq::storage
