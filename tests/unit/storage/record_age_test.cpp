// Tests the age of records under clock skew and on followers.
#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

constexpr Millis one_day = 24h;

// Retention is seven days.
struct ClockFixture : LogFixture {
  explicit ClockFixture(LogConfig log_config = {}) : LogFixture(log_config) {
    context.clock_skew = &skew;
    require_value(reopen_log());
  }

  void restart_log(Millis clock_step, std::optional<Millis> offset) {
    require_value(log->close());
    clock.step_wall_time(clock_step);
    skew.set_offset(offset);
    require_value(reopen_log());
  }

  void check_expiry_after(Millis remaining_retention) {
    run_log_maintenance(remaining_retention - 1h);
    CHECK(log->get_log_start_offset() == Offset(0));
    run_log_maintenance(2h);
    CHECK(log->get_log_start_offset() == log->get_log_end_offset());
  }

  env::ClockSkew skew;
};

TEST_CASE("records and producers do not expire while the clock is not trusted") {
  for (const std::optional<Millis> offset : {std::optional<Millis>(), std::optional(one_day)}) {
    ClockFixture fixture;
    require_value(fixture.append_batch(make_batch("k", "v", {ProducerId(1), 0, 0})));
    fixture.skew.set_offset(offset);
    fixture.run_log_maintenance(30 * one_day);
    CHECK(fixture.log->get_log_start_offset() == Offset(0));
    CHECK(fixture.log->find_producer(ProducerId(1)));
    fixture.skew.set_offset(0ms);
    fixture.run_log_maintenance();
    CHECK(fixture.log->get_log_start_offset() == Offset(1));
    CHECK(!fixture.log->find_producer(ProducerId(1)));
  }
}

TEST_CASE("a record that is appended between a backward step and the next clock comparison gets its full retention") {
  ClockFixture fixture;
  const Timestamp majority_time = fixture.clock.get_wall_time();
  fixture.restart_log(400 * one_day, 400 * one_day);
  fixture.skew.set_corrected_origin(majority_time - fixture.clock.now().time_since_epoch() / 1ms);
  fixture.clock.step_wall_time(-400 * one_day);
  fixture.append_batches(1);
  fixture.restart_log(0ms, 0ms);
  fixture.check_expiry_after(7 * one_day);
}

TEST_CASE("record ages are unchanged by a restart with a skewed clock and a later correction") {
  for (const Millis clock_error : {3 * one_day, -3 * one_day, 400 * one_day, -400 * one_day}) {
    for (const bool is_offset_measured : {false, true}) {
      INFO(clock_error.count(), " ms, measured: ", is_offset_measured);
      ClockFixture fixture;
      fixture.append_batches(1);
      fixture.run_log_maintenance(2 * one_day);
      fixture.restart_log(clock_error, std::nullopt);
      fixture.run_log_maintenance(10s);
      if (is_offset_measured) fixture.skew.set_offset(clock_error);
      fixture.run_log_maintenance(10s);
      fixture.clock.step_wall_time(-clock_error);
      fixture.run_log_maintenance(10s);
      fixture.skew.set_offset(0ms);
      fixture.check_expiry_after(5 * one_day);
    }
  }
}

TEST_CASE("a single broker keeps record ages when its skewed clock is corrected after a restart") {
  for (const Millis clock_error : {3 * one_day, -3 * one_day}) {
    ClockFixture fixture;
    fixture.append_batches(1);
    fixture.restart_log(clock_error, 0ms);
    fixture.run_log_maintenance();
    fixture.clock.step_wall_time(-clock_error);
    fixture.check_expiry_after(7 * one_day);
  }
}

TEST_CASE("records appended while the clock is behind do not expire early after the clock is corrected") {
  for (const bool is_offset_measured : {false, true}) {
    CAPTURE(is_offset_measured);
    ClockFixture fixture({.segment_bytes = 500});
    fixture.restart_log(-8 * one_day, is_offset_measured ? std::optional(-8 * one_day) : std::nullopt);
    fixture.append_batches(5);
    fixture.sync_log();
    SUBCASE("by a step") {
      fixture.clock.step_wall_time(8 * one_day);
      fixture.skew.set_offset(0ms);
    }
    SUBCASE("across a restart") {
      fixture.skew.set_offset(-8 * one_day);
      fixture.restart_log(8 * one_day, 0ms);
    }
    SUBCASE("across a crash") {
      fixture.skew.set_offset(-8 * one_day);
      fixture.run_log_maintenance(10s);
      fixture.disk.kill_process();
      fixture.clock.step_wall_time(8 * one_day);
      fixture.skew.set_offset(0ms);
      require_value(fixture.reopen_log());
    }
    fixture.check_expiry_after(7 * one_day);
  }
}

TEST_CASE("clock skew does not shorten tombstone retention") {
  ClockFixture fixture({.segment_bytes = 100, .is_delete_enabled = false, .compact = true});
  const auto has_tombstone = [&] { return fixture.read_committed_records().front().second == "deleted"; };
  require_value(fixture.append_batch(make_batch("deleted", {})));
  fixture.append_batches(2);
  SUBCASE("a forward step") {
    fixture.run_log_maintenance();
    fixture.clock.step_wall_time(8 * one_day);
  }
  SUBCASE("a restart with a clock that is ahead") {
    fixture.run_log_maintenance();
    fixture.restart_log(8 * one_day, std::nullopt);
    fixture.run_log_maintenance();
    fixture.skew.set_offset(8 * one_day);
    fixture.run_log_maintenance();
    fixture.restart_log(-8 * one_day, 0ms);
  }
  SUBCASE("a compaction while the clock is behind") {
    fixture.restart_log(-8 * one_day, -8 * one_day);
    fixture.run_log_maintenance();
    fixture.restart_log(8 * one_day, 0ms);
  }
  fixture.run_log_maintenance();
  fixture.run_log_maintenance(23h);
  CHECK(has_tombstone());
  fixture.run_log_maintenance(2h);
  CHECK(!has_tombstone());
}

void copy_remaining_batches(LogFixture& leader, LogFixture& follower) {
  while (follower.log->get_log_end_offset() < leader.log->get_log_end_offset()) {
    const Slice slice = require_value(
        leader.log->read(follower.log->get_log_end_offset(), leader.log->get_log_end_offset(), 400, true));
    require_value(follower.log->append_as_follower(LogFixture::read_slice(slice), leader.epoch, slice.age));
  }
}

TEST_CASE("replicated segments expire at the same time as the leader's segments") {
  LogFixture leader({.segment_time = one_day});
  leader.append_batches(10);
  leader.run_log_maintenance(2 * one_day);
  leader.append_batches(10);
  leader.run_log_maintenance(3 * one_day);
  LogFixture follower;
  copy_remaining_batches(leader, follower);
  CHECK(follower.list_files(".log").size() == 2);
  SUBCASE("without a restart") {}
  SUBCASE("after a restart") {
    require_value(follower.log->close());
    require_value(follower.reopen_log());
  }
  for (const auto& [elapsed_time, expected_start_offset] : {std::pair(47h, 0), {2h, 10}, {46h, 10}, {2h, 20}}) {
    leader.run_log_maintenance(elapsed_time);
    follower.run_log_maintenance(elapsed_time);
    CHECK(leader.log->get_log_start_offset() == Offset(expected_start_offset));
    CHECK(follower.log->get_log_start_offset() == Offset(expected_start_offset));
  }
}

TEST_CASE("a leader with unknown clock skew reports a record age of zero to followers") {
  ClockFixture leader;
  leader.append_batches(1);
  leader.restart_log(8 * one_day, std::nullopt);
  CHECK(require_value(leader.log->read(Offset(0), Offset(1), 1000, true)).age == 0ms);
}

}  // namespace
}  // namespace mq::storage
