#include "protocol/messages/transactions.h"
#include "sim/cluster/abandoned_connection.h"
#include "sim/cluster/coordinator_client.h"
#include "sim/scenarios/cluster_fixture.h"

namespace mq::sim {
namespace {

using namespace protocol;

constexpr Version verifying_produce_version = 11;
constexpr Version end_txn_version_without_bump = 4;

// Each internal topic has one partition.
struct CoordinatorFixture : ClusterFixture {
  explicit CoordinatorFixture(int size = 1)
      : ClusterFixture(size, {{"offsets.topic.num.partitions", "1"}, {"transaction.state.log.num.partitions", "1"}}) {
    watch_coordinators(cluster, checker, CoordinatorKind::group);
    watch_coordinators(cluster, checker, CoordinatorKind::transaction);
  }

  template <class Request>
  auto send_request(CoordinatorClient& coordinator, const Request& request,
                    Version version = Request::api.get_client_version()) {
    return cluster.await_operation(coordinator.call_with_retries(request, version));
  }

  void init_producer() {
    const auto response = send_request(transactions, InitProducerIdRequest{"x"});
    producer = {response.producer, response.epoch, 0, true};
  }
  void add_partition() {
    REQUIRE(find_first_error(send_request(transactions,
                                          AddPartitionsToTxnRequest{"x", producer.id, producer.epoch, {{"t", {0}}}})) ==
            ErrorCode::none);
  }
  ErrorCode write_records(std::string_view value, int record_count = 1, Version version = 12) {
    ProduceRequest request = make_produce_request(test_partition, make_batch(record_count, producer, value));
    request.transactional_id = "x";
    const ErrorCode error = find_first_error(call_node(get_partition_state().leader, request, version));
    if (error == ErrorCode::none) producer.base_sequence += record_count;
    return error;
  }
  [[nodiscard]] EndTxnRequest make_end_txn_request(bool commit) const {
    return {"x", producer.id, producer.epoch, commit};
  }
  void end_transaction(bool commit) {
    const auto response = send_request(transactions, make_end_txn_request(commit));
    REQUIRE(response.error == ErrorCode::none);
    producer = {response.producer, response.epoch, 0, true};
  }

  // Waits for pending markers, then returns the committed values and markers as text.
  std::string format_committed_log() {
    cluster.scheduler.run_for(1s);
    std::string text;
    for (const auto& [offset, entry] : checker.get_committed_entries(test_partition)) {
      text += (!entry.is_control ? *entry.value : entry.key->back() == 1 ? "commit" : "abort") + ' ';
    }
    return text;
  }
  FetchResponse::Partition fetch_committed_offset() {
    FetchRequest request{.max_wait_ms = 0, .isolation = Isolation::read_committed};
    get_or_add_partitions(request.topics, "t").push_back({.offset = Offset(0)});
    return call_node(get_partition_state().leader, request, 12).topics.at(0).partitions.at(0);
  }
  Offset get_committed_offset() {
    return send_request(group, make_offset_fetch_request("g", test_partition), single_group_fetch_version)
        .single_group.topics.at(0)
        .partitions.at(0)
        .offset;
  }

  NodeId get_leader(std::string_view topic) { return cluster.find_partition({std::string(topic), 0})->leader; }
  void isolate_node(NodeId node) {
    for (const NodeId other_node : cluster.get_node_ids()) {
      if (other_node != node) cluster.partition_nodes(node, other_node);
    }
  }

  CoordinatorClient group{client, CoordinatorKind::group, "g"};
  CoordinatorClient transactions{client, CoordinatorKind::transaction, "x"};
  record::BatchProducerState producer;
};

JoinGroupRequest make_join_request(std::string metadata = "") {
  return {"g", 30'000, 30'000, "", std::nullopt, "consumer", {{"range", {std::move(metadata)}}}};
}

TEST_CASE_FIXTURE(CoordinatorFixture,
                  "JoinGroup version 1 is served, and short member metadata is forwarded unmodified") {
  const std::string truncated_metadata("\0\3\0", 3);
  const auto join_response = send_request(group, make_join_request(truncated_metadata), 1);
  CHECK(join_response.members.at(0).metadata.bytes == truncated_metadata);
  CHECK(send_request(group, SyncGroupRequest{"g", join_response.generation, join_response.member}, 0).error ==
        ErrorCode::none);
  CHECK(call_node(NodeId(1), DescribeGroupsRequest{{"g"}}).groups.at(0).members.at(0).metadata.bytes ==
        truncated_metadata);
}

TEST_CASE_FIXTURE(CoordinatorFixture, "an offset with null metadata reads back with empty metadata, in every version") {
  for (Version version = 0; version <= OffsetCommitRequest::api.get_client_version(); ++version) {
    CHECK(find_first_error(send_request(group, make_offset_commit_request("g", test_partition, version), version)) ==
          ErrorCode::none);
    const auto fetch_response = send_request(group, make_offset_fetch_request("g", test_partition),
                                             std::min(version, single_group_fetch_version));
    CHECK(fetch_response.single_group.topics.at(0).partitions.at(0).offset == Offset(version));
    CHECK(fetch_response.single_group.topics.at(0).partitions.at(0).metadata == "");
  }
}

TEST_CASE_FIXTURE(CoordinatorFixture, "a commit that a full disk rejects has no effect") {
  send_request(group, make_offset_commit_request("g", test_partition, 1));
  cluster.get_disk(NodeId(1)).set_capacity(0);
  CHECK(is_retriable(find_first_error(call_node(NodeId(1), make_offset_commit_request("g", test_partition, 2)))));
  CHECK(get_committed_offset() == Offset(1));
  cluster.get_disk(NodeId(1)).set_capacity(Disk::unlimited);
  send_request(group, make_offset_commit_request("g", test_partition, 3));
  CHECK(get_committed_offset() == Offset(3));
}

TEST_CASE("an isolated coordinator acknowledges no commit") {
  CoordinatorFixture fixture(3);
  fixture.send_request(fixture.group, make_offset_commit_request("g", fixture.test_partition, 1));
  const NodeId old_leader = fixture.get_leader(metadata::offsets_topic);
  fixture.isolate_node(old_leader);
  const auto request = make_offset_commit_request("g", fixture.test_partition, 2);
  CHECK_FALSE(fixture.cluster.await_operation(fixture.group.try_call(request)));
  fixture.cluster.kill_node(old_leader);
  CHECK(fixture.get_committed_offset() == Offset(1));
}

TEST_CASE("a pending join gets NOT_COORDINATOR when its coordinator resigns") {
  CoordinatorFixture fixture(3);
  fixture.send_request(fixture.group, make_join_request(), 1);
  const NodeId old_leader = fixture.get_leader(metadata::offsets_topic);
  fixture.cluster.scheduler.schedule_after(100ms, [&] { fixture.cluster.stop_gracefully(old_leader); });
  CHECK(fixture.call_node(old_leader, make_join_request(), 1).error == ErrorCode::not_coordinator);
}

TEST_CASE_FIXTURE(CoordinatorFixture, "a read_committed fetch stops at the first open transaction") {
  produce_batch(make_batch(5));
  init_producer();
  write_records("open");
  produce_batch(make_batch(1));
  const auto partition_response = fetch_committed_offset();
  CHECK(partition_response.last_stable_offset == Offset(5));
  CHECK(parse_entries(partition_response.records.get_memory().view()).size() == 5);
}

TEST_CASE_FIXTURE(CoordinatorFixture, "a repeated EndTxn succeeds and writes no second marker") {
  for (const Version version : {end_txn_version_without_bump, EndTxnRequest::api.versions.max_version}) {
    init_producer();
    write_records("a");
    for (int attempt = 0; attempt < 3; ++attempt) {
      CHECK(send_request(transactions, make_end_txn_request(true), version).error == ErrorCode::none);
      cluster.scheduler.run_for(100ms * attempt);
    }
  }
  CHECK(format_committed_log() == "a commit a commit ");
}

TEST_CASE_FIXTURE(CoordinatorFixture,
                  "InitProducerId aborts the open transaction and fences the previous producer epoch") {
  init_producer();
  write_records("a");
  const record::BatchProducerState fenced_producer = producer;
  init_producer();
  write_records("b");
  end_transaction(true);
  producer = fenced_producer;
  CHECK(write_records("late") == ErrorCode::invalid_producer_epoch);
  CHECK(send_request(transactions, make_end_txn_request(true)).error == ErrorCode::producer_fenced);
  CHECK(send_request(transactions, make_end_txn_request(true), 1).error == ErrorCode::invalid_producer_epoch);
  CHECK(format_committed_log() == "a abort b commit ");
  const auto aborted_transactions = fetch_committed_offset().aborted_transactions.value();
  REQUIRE(aborted_transactions.size() == 1);
  CHECK(aborted_transactions[0].first_offset == Offset(0));
}

TEST_CASE_FIXTURE(CoordinatorFixture, "a delayed commit does not partially commit the next transaction") {
  init_producer();
  write_records("first");
  const EndTxnRequest delayed_request = make_end_txn_request(true);
  end_transaction(true);
  write_records("second");
  CHECK(send_request(transactions, delayed_request).error != ErrorCode::none);
  write_records("second");
  end_transaction(false);
  CHECK(format_committed_log() == "first commit second second abort ");
}

TEST_CASE_FIXTURE(CoordinatorFixture,
                  "without epoch bumps, a write outside a transaction is rejected and leaves no hanging transaction") {
  init_producer();
  CHECK(write_records("early", 1, verifying_produce_version) == ErrorCode::transaction_abortable);
  add_partition();
  CHECK(write_records("a", 1, verifying_produce_version) == ErrorCode::none);
  send_request(transactions, make_end_txn_request(false), end_txn_version_without_bump);
  CHECK(format_committed_log() == "a abort ");
  CHECK(write_records("late", 1, verifying_produce_version) == ErrorCode::transaction_abortable);
  const TxnOffsetCommitRequest offsets{"x", "g", producer.id, producer.epoch, -1, "", {}, {{"t", {{0, Offset(9)}}}}};
  CHECK(find_first_error(send_request(group, offsets, 3)) == ErrorCode::invalid_txn_state);
  CHECK(find_first_error(send_request(group, offsets, 4)) == ErrorCode::transaction_abortable);
}

TEST_CASE_FIXTURE(CoordinatorFixture,
                  "a verified write is rejected if a transaction marker is appended after the verification") {
  init_producer();
  add_partition();
  const Offset verification_offset = get_log_offsets(NodeId(1)).log_end;
  send_request(transactions, make_end_txn_request(false), end_txn_version_without_bump);
  CHECK(format_committed_log() == "abort ");
  std::string late_batch = make_batch(1, producer);
  CHECK(get_error_code(cluster.find_replica(NodeId(1), test_partition)
                           ->append_batch(late_batch, {.min_rejected_marker_offset = verification_offset})) ==
        ErrorCode::invalid_txn_state);
}

TEST_CASE("no marker is written until the commit decision is replicated") {
  CoordinatorFixture fixture(3);
  const NodeId old_leader = fixture.get_leader(metadata::transactions_topic);
  fixture.init_producer();
  fixture.write_records("a");
  // With one follower paused the decision cannot be replicated, although a marker could still be appended.
  const auto is_unrelated_node = [&](NodeId node) {
    return node != old_leader && node != fixture.get_partition_state().leader;
  };
  const std::vector<NodeId> nodes = fixture.cluster.get_node_ids();
  const NodeId paused_node = *std::ranges::find_if(nodes, is_unrelated_node);
  fixture.cluster.pause_node(paused_node);
  const EndTxnRequest request = fixture.make_end_txn_request(true);
  CHECK_FALSE(fixture.cluster.await_operation(fixture.transactions.try_call(request)));
  CHECK(fixture.get_log_offsets(fixture.get_partition_state().leader).log_end == Offset(1));
  fixture.cluster.kill_node(old_leader);
  fixture.cluster.resume_node(paused_node);
  fixture.wait_until([&] { return fixture.checker.get_committed_entries(fixture.test_partition).size() == 2; });
  CHECK(fixture.format_committed_log() == "a commit ");
}

TEST_CASE_FIXTURE(CoordinatorFixture, "a transaction ends although one of its topics is deleted") {
  REQUIRE(call_node(NodeId(1), CreateTopicsRequest{.topics = {{"gone", 1}}}).topics.at(0).error == ErrorCode::none);
  init_producer();
  write_records("a");
  send_request(transactions, AddPartitionsToTxnRequest{"x", producer.id, producer.epoch, {{"gone", {0}}}});
  call_node(NodeId(1), DeleteTopicsRequest{.topics = {{"gone"}}});
  REQUIRE_FALSE(cluster.find_partition({"gone", 0}));
  end_transaction(true);
  CHECK(write_records("b") == ErrorCode::none);
  CHECK(format_committed_log() == "a commit b ");
}

TEST_CASE("without epoch bumps, delayed duplicate requests do not affect the next transaction") {
  for (const bool moves_coordinator : {false, true}) {
    CAPTURE(moves_coordinator);
    CoordinatorFixture fixture(3);
    constexpr Version version = 3;
    const auto send_delayed_duplicate = [&]<class Request>(std::string_view topic, const Request& request) {
      spawn(send_on_abandoned_connection(fixture.client, fixture.get_leader(topic),
                                         encode_request(request, version, 0, "sim"), 5s));
      fixture.cluster.scheduler.run_for(50ms);
    };
    const auto make_commit_request = [&](std::int64_t offset) {
      TxnOffsetCommitRequest request{"x", "g", fixture.producer.id, fixture.producer.epoch};
      get_or_add_partitions(request.topics, "t").push_back({0, Offset(offset)});
      return request;
    };
    const auto begin_transaction = [&](std::string_view value, std::int64_t offset) {
      fixture.add_partition();
      REQUIRE(fixture.write_records(value, 1, verifying_produce_version) == ErrorCode::none);
      const AddOffsetsToTxnRequest add_offsets_request{"x", fixture.producer.id, fixture.producer.epoch, "g"};
      REQUIRE(fixture.send_request(fixture.transactions, add_offsets_request, version).error == ErrorCode::none);
      REQUIRE(find_first_error(fixture.send_request(fixture.group, make_commit_request(offset), version)) ==
              ErrorCode::none);
    };
    const auto move_coordinator = [&](NodeId node) {
      const Uuid topic = fixture.cluster.get_node(node)->get_image()->find_topic(metadata::transactions_topic)->id;
      metadata::NodeIds replicas = fixture.cluster.get_node_ids();
      std::ranges::rotate(replicas, std::ranges::find(replicas, node));
      controller::Commands commands{
          {controller::ReassignPartition{{topic, 0}, replicas}, controller::ElectLeader{{topic, 0}}}};
      broker::BrokerServer& broker = *fixture.cluster.get_node(node);
      fixture.cluster.await_operation(
          broker.get_controller().submit_commands(broker.get_environment().control_loop, std::move(commands), 5s));
      REQUIRE(fixture.get_leader(metadata::transactions_topic) == node);
    };

    fixture.init_producer();
    const NodeId first_coordinator = fixture.get_leader(metadata::transactions_topic);
    send_delayed_duplicate(metadata::offsets_topic, make_commit_request(1));
    send_delayed_duplicate(metadata::transactions_topic, fixture.make_end_txn_request(true));
    Client& reconnected_client = fixture.cluster.add_client();
    fixture.transactions.set_client(reconnected_client);
    fixture.group.set_client(reconnected_client);
    begin_transaction("first", 1);
    if (moves_coordinator) move_coordinator(NodeId(first_coordinator.value % 3 + 1));
    REQUIRE(fixture.send_request(fixture.transactions, fixture.make_end_txn_request(true), version).error ==
            ErrorCode::none);
    begin_transaction("second", 2);
    if (moves_coordinator) move_coordinator(first_coordinator);

    fixture.cluster.scheduler.run_for(6s);
    CHECK(fixture.format_committed_log() == "first commit second ");
    REQUIRE(fixture.send_request(fixture.transactions, fixture.make_end_txn_request(true), version).error ==
            ErrorCode::none);
    CHECK(fixture.format_committed_log() == "first commit second commit ");
    CHECK(fixture.get_committed_offset() == Offset(2));
  }
}

TEST_CASE_FIXTURE(CoordinatorFixture, "EndTxn on an older connection succeeds after the producer reconnects") {
  init_producer();
  add_partition();
  Client& second_client = cluster.add_client();
  REQUIRE(cluster
              .await_operation(
                  second_client.exchange_request(NodeId(1), make_end_txn_request(true), end_txn_version_without_bump))
              ->error == ErrorCode::none);
  add_partition();
  REQUIRE(write_records("a", 1, verifying_produce_version) == ErrorCode::none);
  CHECK(send_request(transactions, make_end_txn_request(false), end_txn_version_without_bump).error == ErrorCode::none);
  CHECK(format_committed_log() == "commit a abort ");
}

}  // namespace
}  // namespace mq::sim
