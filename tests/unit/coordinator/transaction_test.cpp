#include <algorithm>

#include <doctest/doctest.h>

#include "coordinator/transaction/transaction_coordinator.h"
#include "sim/clock.h"

namespace mq::coordinator {
namespace {

constexpr codec::Version version_without_epoch_bump = 4;
constexpr codec::Version version_with_epoch_bump = 5;

struct TransactionFixture {
  TransactionFixture() { fail_over(); }

  void fail_over() {
    if (coordinator) std::ranges::move(coordinator->take_changes(), std::back_inserter(log));
    coordinator.emplace(env::CorrectedClock(clock, skew), TransactionConfig{}, leader_epoch = leader_epoch + 1,
                        next_connection);
    for (const Buffer& batch : log) REQUIRE(coordinator->replay_batch(record::Batch::wrap_unchecked(batch.view())));
    coordinator->finish_loading();
    coordinator->add_spare_producer_id(next_producer_id = next_producer_id + 1);
  }

  protocol::WriteTxnMarkersRequest::Marker write_markers() {
    const auto decisions = coordinator->take_decisions();
    REQUIRE(decisions.size() == 1);
    coordinator->complete_transaction("x");
    return decisions[0].marker;
  }

  protocol::InitProducerIdResponse init_producer_id(const Producer& current_producer = {}) {
    return coordinator->init_producer_id({"x", 10'000, current_producer.id, current_producer.epoch}, connection);
  }
  Producer start_producer() {
    const auto response = init_producer_id();
    REQUIRE(response.error == ErrorCode::none);
    return {"x", response.producer, response.epoch};
  }
  ErrorCode add_partition(Producer producer) {
    producer.connection = connection;
    return coordinator->add_partitions(producer, {{"t", 0}});
  }
  protocol::EndTxnResponse end_transaction(const Producer& producer, bool commit, codec::Version version) {
    return coordinator->end_transaction({"x", producer.id, producer.epoch, commit}, version, connection);
  }
  void advance_time(Duration duration) {
    clock.advance_time(duration);
    if (coordinator->get_next_tick_time() <= clock.now()) coordinator->handle_tick();
  }
  [[nodiscard]] std::string get_state() const { return coordinator->describe_transaction("x").state; }

  sim::ManualClock clock;
  env::ClockSkew skew;
  ConnectionNumber connection = 1;  // The connection on which requests arrive.
  ConnectionNumber next_connection = 1;
  LeaderEpoch leader_epoch;
  ProducerId next_producer_id{99};
  std::vector<Buffer> log;
  std::optional<TransactionCoordinator> coordinator;
};

TEST_CASE_FIXTURE(TransactionFixture, "a repeated EndTxn succeeds without a second marker") {
  for (const codec::Version version : {version_without_epoch_bump, version_with_epoch_bump}) {
    const Producer producer = start_producer();
    add_partition(producer);
    CHECK(end_transaction(producer, true, version).epoch == producer.epoch + (version == version_with_epoch_bump));
    CHECK(end_transaction(producer, true, version).error == ErrorCode::none);
    CHECK(write_markers().commit);
    fail_over();
    CHECK(end_transaction(producer, true, version).error == ErrorCode::none);
    CHECK(end_transaction(producer, false, version).error != ErrorCode::none);
    CHECK(coordinator->take_decisions().empty());
    CHECK(get_state() == "CompleteCommit");
  }
}

TEST_CASE_FIXTURE(TransactionFixture, "a delayed commit does not end the next transaction") {
  const Producer first_producer = start_producer();
  add_partition(first_producer);
  const Producer second_producer{"x", first_producer.id,
                                 end_transaction(first_producer, true, version_with_epoch_bump).epoch};
  CHECK(add_partition(second_producer) == ErrorCode::concurrent_transactions);
  write_markers();
  CHECK(add_partition(second_producer) == ErrorCode::none);
  CHECK(end_transaction(first_producer, true, version_with_epoch_bump).error == ErrorCode::producer_fenced);
  CHECK(get_state() == "Ongoing");
}

TEST_CASE_FIXTURE(TransactionFixture, "a new coordinator writes the markers of a prepared commit") {
  const Producer producer = start_producer();
  add_partition(producer);
  end_transaction(producer, true, version_without_epoch_bump);
  fail_over();
  const auto marker = write_markers();
  CHECK(marker.commit);
  CHECK(marker.coordinator_epoch == 1);
  CHECK(marker.topics.at(0).name == "t");
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "InitProducerId aborts the open transaction and permanently fences the old producer") {
  const Producer old_producer = start_producer();
  add_partition(old_producer);
  CHECK(init_producer_id().error == ErrorCode::concurrent_transactions);
  const auto marker = write_markers();
  CHECK_FALSE(marker.commit);
  CHECK(marker.epoch > old_producer.epoch);
  CHECK(init_producer_id(old_producer).error == ErrorCode::producer_fenced);
  CHECK(start_producer().id == old_producer.id);
  CHECK(add_partition(old_producer) == ErrorCode::producer_fenced);
  for (const auto version : {version_without_epoch_bump, version_with_epoch_bump})
    CHECK(end_transaction(old_producer, true, version).error == ErrorCode::producer_fenced);
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "the transaction timeout starts when the first partition is added, and survives a failover") {
  const Producer producer = start_producer();
  advance_time(60s);
  add_partition(producer);
  advance_time(6s);
  CHECK(coordinator->add_partitions(producer, {{"t", 1}}) == ErrorCode::none);
  fail_over();
  advance_time(3s);
  CHECK(get_state() == "Ongoing");
  advance_time(1s);
  CHECK_FALSE(write_markers().commit);
  CHECK(end_transaction(producer, true, version_with_epoch_bump).error == ErrorCode::producer_fenced);
  CHECK(init_producer_id(producer).epoch == producer.epoch + 1);
}

TEST_CASE_FIXTURE(TransactionFixture, "a retried InitProducerId gets the current epoch") {
  const Producer producer = start_producer();
  CHECK(init_producer_id(producer).epoch == 1);
  fail_over();
  CHECK(init_producer_id(producer).epoch == 1);
}

TEST_CASE_FIXTURE(TransactionFixture, "a write is verified only while its partition is in an open transaction") {
  const Producer producer = start_producer();
  CHECK(coordinator->verify_partitions(producer, {{"t", 0}}) == ErrorCode::invalid_txn_state);
  add_partition(producer);
  CHECK(coordinator->verify_partitions(producer, {{"t", 0}}) == ErrorCode::none);
  CHECK(coordinator->verify_partitions(producer, {{"t", 1}}) == ErrorCode::invalid_txn_state);
  end_transaction(producer, false, version_without_epoch_bump);
  CHECK(coordinator->verify_partitions(producer, {{"t", 0}}) == ErrorCode::invalid_txn_state);
}

TEST_CASE_FIXTURE(TransactionFixture, "a producer whose epoch is exhausted gets a new producer id") {
  CoordinatorRecordBuffer record_buffer(clock);
  record_buffer.put_record(TransactionKey{"x"}, {ProducerId(5), 32766, 10'000, {}, {}, clock.get_wall_time()});
  log = record_buffer.take_batches();
  fail_over();
  const Producer old_producer{"x", ProducerId(5), 32766};
  const ProducerId new_producer_id = next_producer_id;
  SUBCASE("at the end of a transaction") {
    add_partition(old_producer);
    CHECK(end_transaction(old_producer, true, version_with_epoch_bump).producer == new_producer_id);
    fail_over();
    CHECK(add_partition({"x", new_producer_id, 0}) == ErrorCode::concurrent_transactions);
    CHECK(write_markers().epoch == 32767);
    CHECK(end_transaction(old_producer, true, version_with_epoch_bump).producer == new_producer_id);
  }
  SUBCASE("at InitProducerId after a transaction timeout") {
    add_partition(old_producer);
    advance_time(10s);
    CHECK(write_markers().epoch == 32767);
    for (int attempt = 0; attempt < 2; ++attempt) CHECK(init_producer_id(old_producer).producer == new_producer_id);
  }
  SUBCASE("at the first InitProducerId") { CHECK(start_producer().id == new_producer_id); }
  CHECK(add_partition({"x", new_producer_id, 0}) == ErrorCode::none);
}

TEST_CASE_FIXTURE(TransactionFixture, "an idle transactional id expires") {
  const Producer producer = start_producer();
  advance_time(7 * 24h);
  fail_over();
  CHECK(add_partition(producer) == ErrorCode::invalid_producer_id_mapping);
}

TEST_CASE_FIXTURE(TransactionFixture, "transactions are listed by state, age and pattern") {
  add_partition(start_producer());
  advance_time(5s);
  CHECK(coordinator->list_transactions({.states = {"Ongoing"}, .min_duration_ms = 4000, .pattern = "x|y"})
            .transactions.size() == 1);
  CHECK(coordinator->list_transactions({.min_duration_ms = 6000}).transactions.empty());
  CHECK(coordinator->list_transactions({.states = {"Open"}}).unknown_states == std::vector<std::string>{"Open"});
  CHECK(coordinator->list_transactions({.pattern = "("}).error == ErrorCode::invalid_regular_expression);
  CHECK(coordinator->init_producer_id({"y", 16 * 60'000}, connection).error == ErrorCode::invalid_transaction_timeout);
}

TEST_CASE_FIXTURE(TransactionFixture, "a delayed EndTxn from an older connection does not end the next transaction") {
  const Producer producer = start_producer();
  add_partition(producer);
  connection = 2;
  REQUIRE(end_transaction(producer, true, version_without_epoch_bump).error == ErrorCode::none);
  write_markers();
  connection = 1;
  CHECK(add_partition(producer) == ConnectionFence::error);
  CHECK(get_state() == "CompleteCommit");
  connection = 2;
  REQUIRE(add_partition(producer) == ErrorCode::none);
  SUBCASE("on the same coordinator") {}
  SUBCASE("after the coordinator has reloaded its log") {
    next_connection = 3;
    fail_over();
  }
  connection = 1;
  CHECK(end_transaction(producer, true, version_without_epoch_bump).error == ConnectionFence::error);
  CHECK(end_transaction(producer, false, version_without_epoch_bump).error == ConnectionFence::error);
  CHECK(get_state() == "Ongoing");
  connection = 3;
  CHECK(end_transaction(producer, false, version_without_epoch_bump).error == ErrorCode::none);
  CHECK_FALSE(write_markers().commit);
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "a delayed InitProducerId from an older connection does not fence its own producer") {
  connection = 2;
  const Producer producer = start_producer();
  add_partition(producer);
  connection = 1;
  CHECK(init_producer_id().error == ConnectionFence::error);
  CHECK(end_transaction(producer, true, version_without_epoch_bump).error == ErrorCode::none);
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "a fenced producer on a newer connection does not fence its successor's connection") {
  const Producer fenced_producer = start_producer();
  const Producer producer = start_producer();
  add_partition(producer);
  connection = 2;
  CHECK(end_transaction(fenced_producer, true, version_without_epoch_bump).error == ErrorCode::producer_fenced);
  connection = 1;
  CHECK(end_transaction(producer, true, version_without_epoch_bump).error == ErrorCode::none);
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "a coordinator whose clock is ahead neither times out nor expires a transaction early") {
  const Producer producer = start_producer();
  SUBCASE("in the Ongoing state") { add_partition(producer); }
  SUBCASE("in the Empty state") {}
  const std::string expected_state = get_state();
  clock.step_wall_time(8 * 24h);
  skew.set_offset(std::nullopt);
  fail_over();
  advance_time(1s);
  skew.set_offset(8 * 24h);
  advance_time(8s);
  CHECK(get_state() == expected_state);
  // The timeout still runs on the monotonic clock.
  advance_time(2s);
  CHECK(get_state() == (expected_state == "Ongoing" ? "PrepareAbort" : "Empty"));
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "time elapsed before a failover counts toward the timeout once the clock skew is known") {
  add_partition(start_producer());
  advance_time(9s);
  skew.set_offset(std::nullopt);
  fail_over();
  advance_time(2s);
  CHECK(get_state() == "Ongoing");
  skew.set_offset(0ms);
  advance_time(200ms);
  CHECK(get_state() == "PrepareAbort");
}

TEST_CASE_FIXTURE(TransactionFixture,
                  "a transaction begun on a coordinator whose clock is behind does not time out early") {
  clock.step_wall_time(-8 * 24h);
  skew.set_offset(-8 * 24h);
  add_partition(start_producer());
  clock.step_wall_time(8 * 24h);
  skew.set_offset(0ms);
  fail_over();
  advance_time(9s);
  CHECK(get_state() == "Ongoing");
}

}  // namespace
}  // namespace mq::coordinator
