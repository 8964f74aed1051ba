#include "coordinator/share/share_partition.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "coordinator/share/dead_letter_builder.h"
#include "sim/clock.h"

namespace mq::coordinator {
namespace {

using protocol::AcknowledgeType;
using protocol::AcquireMode;

// A share partition over a log whose batches have `batch_size` records each.
struct SharePartitionFixture {
  std::vector<protocol::AcquiredRecords> fetch_records(LockOwner owner, std::int64_t max_records,
                                                       AcquireMode mode = AcquireMode::record_limit) {
    state.set_config(config);
    Acquisition acquisition{owner, now, max_records, max_records, mode};
    const Offset fetch_offset = state.find_fetch_offset();
    for (std::int64_t base = fetch_offset.value / batch_size * batch_size;
         fetch_offset.is_valid() && base < log_end && !acquisition.is_complete; base += batch_size)
      state.acquire_batch(acquisition, Offset(base), Offset(base + batch_size - 1));
    return acquisition.records;
  }
  // Returns the acquired ranges in the form "FIRST-LAST/DELIVERY_COUNT".
  std::string fetch_ranges(LockOwner owner, std::int64_t max_records, AcquireMode mode = AcquireMode::record_limit) {
    std::string text;
    for (const auto& [first_offset, last_offset, delivery_count] : fetch_records(owner, max_records, mode))
      text += fmt::format("{}{}-{}/{}", text.empty() ? "" : " ", first_offset, last_offset, delivery_count);
    return text;
  }
  ErrorCode acknowledge_range(LockOwner owner, std::int64_t first_offset, std::int64_t last_offset,
                              std::vector<AcknowledgeType> types = {AcknowledgeType::accept}) {
    state.set_config(config);
    const protocol::AcknowledgementBatch batches[] = {{Offset(first_offset), Offset(last_offset), std::move(types)}};
    return get_error_code(SharePartition::validate_acknowledgements(batches, true).and_then([&] {
      return state.acknowledge_records(owner, batches, now);
    }));
  }
  void fail_over() { state = SharePartition(config, state.make_snapshot()); }
  std::int64_t get_start_offset() { return state.make_snapshot().start_offset.value; }

  SharePartitionConfig config;
  SharePartition state{config, {.start_offset = Offset(0)}};
  std::int64_t batch_size = 10;
  std::int64_t log_end = 100;
  Instant now;
};

TEST_CASE_FIXTURE(SharePartitionFixture, "members acquire disjoint records, by whole batches or by count") {
  CHECK(fetch_ranges(1, 15, AcquireMode::batch_optimized) == "0-19/1");
  CHECK(fetch_ranges(2, 15) == "20-34/1");
  CHECK(fetch_ranges(3, 1, AcquireMode::batch_optimized) == "35-39/1");
}

TEST_CASE_FIXTURE(SharePartitionFixture, "the start offset advances over finished records only") {
  fetch_records(1, 10);
  CHECK(acknowledge_range(1, 5, 9) == ErrorCode::none);
  CHECK(get_start_offset() == 0);
  using enum AcknowledgeType;
  CHECK(acknowledge_range(1, 0, 4, {accept, reject, gap, release, accept}) == ErrorCode::none);
  CHECK(get_start_offset() == 3);
  CHECK(count_finished_offsets(state.make_snapshot()) == 6);
  CHECK(fetch_ranges(2, 3) == "3-3/2 10-11/1");
}

TEST_CASE_FIXTURE(SharePartitionFixture, "an invalid acknowledgement changes nothing") {
  CHECK(acknowledge_range(1, 0, 0) == ErrorCode::invalid_record_state);
  fetch_records(1, 5);
  fetch_records(2, 5);
  CHECK(acknowledge_range(1, 0, 5) == ErrorCode::invalid_record_state);
  CHECK(acknowledge_range(2, 5, 10) == ErrorCode::invalid_request);
  CHECK(acknowledge_range(1, 3, 2) == ErrorCode::invalid_request);
  CHECK(acknowledge_range(1, 0, 2, {}) == ErrorCode::invalid_request);
  CHECK(acknowledge_range(1, 0, 2, {AcknowledgeType::accept, AcknowledgeType::accept}) == ErrorCode::invalid_request);
  CHECK(acknowledge_range(1, 0, 2, {AcknowledgeType{5}}) == ErrorCode::invalid_request);
  CHECK_FALSE(state.has_unstored_changes());
  CHECK(acknowledge_range(1, 0, 4) == ErrorCode::none);
}

TEST_CASE_FIXTURE(SharePartitionFixture, "a lock expires unless it is renewed") {
  fetch_records(1, 10);
  now += 20s;
  CHECK(acknowledge_range(1, 0, 4, {AcknowledgeType::renew}) == ErrorCode::none);
  now = state.get_next_expiry();
  CHECK(acknowledge_range(1, 5, 9) == ErrorCode::invalid_record_state);
  state.expire_locks(now);
  CHECK(fetch_ranges(2, 5) == "5-9/2");
  config.allows_renewal = false;
  CHECK(acknowledge_range(1, 0, 4, {AcknowledgeType::renew}) == ErrorCode::invalid_record_state);
  CHECK(acknowledge_range(1, 0, 4) == ErrorCode::none);
}

TEST_CASE_FIXTURE(SharePartitionFixture, "late deliveries shrink, and the last one has a single record") {
  log_end = 10;
  for (const char* expected_ranges : {"0-9/1", "0-9/2", "0-9/3", "0-4/4", "0-0/5", "1-1/5"}) {
    CHECK(fetch_ranges(1, 100) == expected_ranges);
    state.release_locks(1);
  }
  CHECK(get_start_offset() == 2);
}

TEST_CASE_FIXTURE(SharePartitionFixture, "the limit on locks stops new records, but not redeliveries") {
  config.max_record_locks = 25;
  CHECK(fetch_ranges(1, 100) == "0-24/1");
  CHECK(fetch_ranges(2, 100).empty());
  CHECK(acknowledge_range(1, 3, 3, {AcknowledgeType::release}) == ErrorCode::none);
  CHECK(fetch_ranges(2, 100) == "3-3/2");
  CHECK(acknowledge_range(1, 20, 24) == ErrorCode::none);
  CHECK(fetch_ranges(2, 100) == "25-29/1");
}

TEST_CASE_FIXTURE(SharePartitionFixture, "only locks at the limit block their owner") {
  config.max_record_locks = 25;
  CHECK(fetch_ranges(1, 10) == "0-9/1");
  CHECK(!state.find_blocking_lock_time(1));
  now += 1s;
  CHECK(fetch_ranges(1, 100) == "10-24/1");
  CHECK(state.find_blocking_lock_time(1) == now);
  CHECK(!state.find_blocking_lock_time(2));
}

TEST_CASE_FIXTURE(SharePartitionFixture, "one unfinished record does not make the state grow") {
  log_end = 10'000;
  fetch_records(1, 1);
  for (std::int64_t offset = 1; offset < log_end; ++offset) {
    fetch_records(2, 1);
    REQUIRE(
        acknowledge_range(2, offset, offset, {offset % 2 == 0 ? AcknowledgeType::accept : AcknowledgeType::reject}) ==
        ErrorCode::none);
  }
  CHECK(state.make_snapshot().batches.size() == 1);
}

TEST_CASE_FIXTURE(SharePartitionFixture, "a huge batch is acquired in parts") {
  batch_size = log_end = 1'000'000;
  CHECK(fetch_records(1, 1, AcquireMode::batch_optimized).at(0).last_offset + 1 ==
        Offset(config.max_record_locks + SharePartition::max_batch_excess));
}

TEST_CASE_FIXTURE(SharePartitionFixture, "skipping deleted records keeps the locks on them") {
  fetch_records(1, 5);
  fetch_records(2, 5);
  state.release_locks(1);
  state.skip_offsets(Offset(0), Offset(49));
  CHECK(get_start_offset() == 5);
  CHECK(acknowledge_range(2, 5, 9) == ErrorCode::none);
  CHECK(fetch_ranges(1, 5) == "50-54/1");
}

TEST_CASE_FIXTURE(SharePartitionFixture, "a failover keeps acknowledgements and counts, and drops locks") {
  fetch_records(1, 10);
  CHECK(acknowledge_range(1, 2, 3) == ErrorCode::none);
  CHECK(acknowledge_range(1, 6, 6, {AcknowledgeType::release}) == ErrorCode::none);
  fail_over();
  CHECK(acknowledge_range(1, 0, 1) == ErrorCode::invalid_record_state);
  CHECK(fetch_ranges(2, 8) == "0-1/1 4-5/1 6-6/2 7-9/1");
}

TEST_CASE_FIXTURE(SharePartitionFixture, "dead letters are not delivered, and survive a failover") {
  config.has_dead_letter_topic = true;
  config.delivery_count_limit = 2;
  fetch_records(1, 2);
  CHECK(acknowledge_range(1, 0, 1, {AcknowledgeType::reject, AcknowledgeType::release}) == ErrorCode::none);
  CHECK(fetch_ranges(1, 1) == "1-1/2");
  state.release_locks(1);
  fail_over();
  const std::vector<DeadLetterRange> dead_letters = state.get_dead_letters();
  REQUIRE(dead_letters.size() == 2);
  CHECK((dead_letters[0].is_rejected && !dead_letters[1].is_rejected));
  CHECK(fetch_ranges(1, 1) == "2-2/1");
  CHECK(get_start_offset() == 0);
  state.archive_dead_letters(Offset(0), Offset(1));
  CHECK(get_start_offset() == 2);
}

TEST_CASE("random operations agree with a model that has a state for each record") {
  struct RecordModel {
    LockOwner owner = 0;
    std::int16_t delivery_count = 0;
    bool is_finished = false;
  };
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    sim::Random random(seed);
    SharePartitionFixture fixture{.config = {.max_record_locks = 30}, .batch_size = 7, .log_end = 140};
    std::vector<RecordModel> records(fixture.log_end);
    const auto release_record = [](RecordModel& record) {
      record = {0, record.delivery_count, record.delivery_count == 5};
    };
    for (int step = 0; fixture.get_start_offset() < fixture.log_end; ++step) {
      REQUIRE(step < 5000);
      const LockOwner owner = 1 + random.next_below(3);
      const auto mode = static_cast<AcquireMode>(random.next_below(2));
      for (const auto& range : fixture.fetch_records(owner, 1 + random.next_below(12), mode)) {
        for (std::int64_t offset = range.first_offset.value; offset <= range.last_offset.value; ++offset) {
          RecordModel& record = records[offset];
          REQUIRE((!record.is_finished && std::exchange(record.owner, owner) == 0 &&
                   ++record.delivery_count == range.delivery_count));
        }
      }
      const bool fails_over = random.next_bool(0.05);
      for (std::int64_t offset = 0; offset < fixture.log_end; ++offset) {
        RecordModel& record = records[offset];
        if (record.owner == owner && random.next_bool(0.5)) {
          const bool is_accepted = random.next_bool(0.5);
          REQUIRE(fixture.acknowledge_range(owner, offset, offset,
                                            {is_accepted ? AcknowledgeType::accept : AcknowledgeType::release}) ==
                  ErrorCode::none);
          release_record(record);
          record.is_finished |= is_accepted;
        }
        if (fails_over && std::exchange(record.owner, 0) != 0) --record.delivery_count;
      }
      if (fails_over) fixture.fail_over();
    }
    CHECK(std::ranges::all_of(records, &RecordModel::is_finished));
  }
}

TEST_CASE("dead letters have their position in headers, and fit into the maximum batch size") {
  record::BatchBuilder source_builder;
  const record::Header headers[] = {{"trace", "7"}, {"__dlq.errors.group", "earlier"}};
  for (const std::string& value : {std::string("skipped"), std::string("copied"), std::string(2000, 'x')})
    source_builder.append_record("key", value, 1, headers);
  const Buffer source = source_builder.finish_batch();
  const auto build_letters = [&](DeadLetterRange range) {
    DeadLetterBuilder builder({"g", {"t", 3}, 1, 1000}, {&range, 1});
    REQUIRE(builder.copy_records(record::Batch::wrap_unchecked(source.view())));
    const Buffer batch = builder.finish_batch();
    std::string text = fmt::format("up to {}:", builder.get_next_offset());
    Buffer scratch;
    REQUIRE(record::for_each_record(record::Batch::wrap_unchecked(batch.view()), scratch,
                                    [&](const record::Record& letter) {
                                      text += fmt::format(" {}", letter.value.value_or("null"));
                                      for (const record::Header& header : letter.headers)
                                        text += fmt::format(",{}", *header.value);
                                    }));
    return text;
  };
  CHECK(build_letters({Offset(1), Offset(2), 1, true}) == "up to 2: copied,7,t,3,1,g,1,Offset rejected by client.");
  CHECK(build_letters({Offset(2), Offset(2), 5, false}) ==
        "up to 3: null,t,3,2,g,5,Offset delivery count exceeded the threshold.");
}

}  // namespace
}  // namespace mq::coordinator
