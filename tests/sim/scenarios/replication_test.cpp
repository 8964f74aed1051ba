#include "protocol/messages/cluster.h"
#include "sim/scenarios/cluster_fixture.h"
#include "storage/write_ahead_replay.h"

using namespace mq;
using namespace mq::sim;

TEST_CASE("after a failover, every replica converges to the log end offset of the new leader") {
  // fixture.replicas[1] is elected in both cases.
  for (const auto& [lagging_index, expected_end_offset] : {std::pair{2, 13}, {1, 10}}) {
    ClusterFixture fixture(3);
    const NodeId leader = fixture.replicas[0];
    REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(10)).error == ErrorCode::none);
    fixture.wait_until_converged();
    fixture.cluster.partition_nodes(leader, fixture.replicas[lagging_index]);
    REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(3), 1).error == ErrorCode::none);
    fixture.wait_until(
        [&] { return fixture.get_log_offsets(fixture.replicas[3 - lagging_index]).log_end == Offset(13); });
    fixture.cluster.partition_nodes(leader, fixture.replicas[3 - lagging_index]);
    REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(2), 1).error == ErrorCode::none);

    CHECK(fixture.get_log_offsets(leader).log_end == Offset(15));
    CHECK(fixture.get_log_offsets(fixture.replicas[lagging_index]).log_end == Offset(10));
    CHECK(fixture.get_log_offsets(leader).high_watermark == Offset(10));
    CHECK(fixture.count_readable_records() == 10);

    fixture.cluster.simulate_power_failure(leader);
    fixture.wait_until([&] { return fixture.get_partition_state().leader == fixture.replicas[1]; });
    fixture.cluster.network.clear_partitions();
    fixture.cluster.start_node(leader);
    fixture.wait_until_converged();
    for (const NodeId node : fixture.replicas)
      CHECK(fixture.get_log_offsets(node).log_end == Offset(expected_end_offset));
    CHECK(fixture.count_readable_records() == expected_end_offset);
  }
}

TEST_CASE("an acknowledged record survives an immediate power failure") {
  for (const auto& [node_count, acks] : {std::pair{1, 1}, {1, -1}, {3, -1}}) {
    ClusterFixture fixture(node_count);
    const auto request = make_produce_request(fixture.test_partition, ClusterFixture::make_batch(4), acks);
    bool is_acknowledged = false;
    spawn(fixture.client.exchange_request(fixture.get_partition_state().leader, request), [&](const auto& response) {
      is_acknowledged = response->topics[0].partitions[0].error == ErrorCode::none;
      for (const NodeId id : fixture.cluster.get_node_ids()) fixture.cluster.simulate_power_failure(id, DataLoss::all);
    });
    fixture.wait_until([&] { return is_acknowledged; });
    for (const NodeId id : fixture.cluster.get_node_ids()) fixture.cluster.start_node(id);
    fixture.wait_until(
        [&] { return std::ranges::all_of(fixture.replicas, [&](NodeId id) { return fixture.cluster.is_ready(id); }); });
    for (const NodeId node : fixture.replicas) CHECK(fixture.get_log_offsets(node).log_end == Offset(4));
  }
}

TEST_CASE("a retry of any of the last five batches returns its original offset, after a failover and a crash") {
  ClusterFixture fixture(3);
  const auto make_sequenced_batch = [](int i) { return ClusterFixture::make_batch(2, {ProducerId(7), 0, 2 * i}); };
  for (int i = 0; i < 6; ++i) REQUIRE(fixture.produce_batch(make_sequenced_batch(i)).base_offset == Offset(2 * i));
  const auto check_resends = [&] {
    fixture.wait_until_converged();
    for (int i = 1; i < 6; ++i) CHECK(fixture.produce_batch(make_sequenced_batch(i)).base_offset == Offset(2 * i));
    CHECK(fixture.produce_batch(make_sequenced_batch(7)).error == ErrorCode::out_of_order_sequence_number);
    CHECK(fixture.count_readable_records() == 12);
  };
  check_resends();
  fixture.cluster.kill_node(fixture.replicas[0]);
  fixture.wait_until([&] { return fixture.get_partition_state().leader == fixture.replicas[1]; });
  fixture.cluster.start_node(fixture.replicas[0]);
  check_resends();
  for (const NodeId id : fixture.replicas) fixture.cluster.simulate_power_failure(id);
  for (const NodeId id : fixture.replicas) fixture.cluster.start_node(id);
  fixture.wait_until(
      [&] { return std::ranges::all_of(fixture.replicas, [&](NodeId id) { return fixture.cluster.is_ready(id); }); });
  check_resends();
}

TEST_CASE("a replica whose log is reset past a batch still deduplicates its retry") {
  ClusterFixture fixture(3);
  const NodeId late_replica = fixture.replicas[1];
  fixture.cluster.kill_node(late_replica);
  fixture.wait_until([&] { return fixture.get_partition_state().isr.size() == 2; });
  const std::string batch = ClusterFixture::make_batch(2, {ProducerId(7), 0, 0});
  REQUIRE(fixture.produce_batch(batch).error == ErrorCode::none);
  protocol::DeleteRecordsRequest delete_request;
  protocol::get_or_add_partitions(delete_request.topics, "t").push_back({0, Offset(2)});
  REQUIRE(fixture.call_node(fixture.replicas[0], delete_request).topics[0].partitions[0].low_watermark == Offset(2));
  for (int restart_count = 0; restart_count < 2; ++restart_count) {
    fixture.cluster.simulate_power_failure(late_replica);
    fixture.cluster.start_node(late_replica);
    fixture.wait_until([&] { return fixture.cluster.is_ready(late_replica); });
    fixture.wait_until_converged();
  }
  fixture.cluster.kill_node(fixture.replicas[0]);
  fixture.wait_until([&] {
    return fixture.get_partition_state().leader == late_replica &&
           fixture.get_log_offsets(late_replica).epoch == fixture.get_partition_state().leader_epoch;
  });
  CHECK(fixture.produce_batch(batch).base_offset == Offset(0));
}

TEST_CASE("a batch is not appended before the rejected batch that precedes it in sequence") {
  ClusterFixture fixture(3);
  const NodeId next_leader = fixture.replicas[1];
  const auto produce_sequence = [&](std::int32_t sequence) {
    return fixture
        .call_node(next_leader, make_produce_request(fixture.test_partition,
                                                     ClusterFixture::make_batch(1, {ProducerId(7), 0, sequence})))
        .topics[0]
        .partitions[0];
  };
  const auto rejected_response = produce_sequence(0);
  CHECK(rejected_response.error == ErrorCode::not_leader_or_follower);
  CHECK(rejected_response.base_offset == Offset(-1));
  CHECK(rejected_response.current_leader->id == fixture.replicas[0]);
  fixture.cluster.stop_gracefully(fixture.replicas[0]);
  fixture.wait_until([&] { return !fixture.cluster.get_node(fixture.replicas[0]); });
  CHECK(produce_sequence(1).error == ErrorCode::not_enough_replicas);
  CHECK(produce_sequence(0).base_offset == Offset(0));
  CHECK(produce_sequence(1).base_offset == Offset(1));
}

TEST_CASE("batches that follow a retriable failure get a retriable error, not an out-of-order error") {
  ClusterFixture fixture(1);
  const auto produce_sequence = [&](std::int32_t sequence) {
    return fixture.produce_batch(ClusterFixture::make_batch(1, {ProducerId(7), 0, sequence}));
  };
  REQUIRE(produce_sequence(0).error == ErrorCode::none);
  fixture.cluster.get_disk(NodeId(1)).set_capacity(0);
  REQUIRE(produce_sequence(1).error == ErrorCode::kafka_storage_error);
  fixture.cluster.get_disk(NodeId(1)).set_capacity(Disk::unlimited);
  CHECK(produce_sequence(2).error == ErrorCode::not_enough_replicas);
  CHECK(produce_sequence(0).base_offset == Offset(0));
  CHECK(produce_sequence(3).error == ErrorCode::not_enough_replicas);
  CHECK(produce_sequence(1).base_offset == Offset(1));
  CHECK(produce_sequence(2).base_offset == Offset(2));
  CHECK(produce_sequence(4).error == ErrorCode::out_of_order_sequence_number);
}

TEST_CASE("an isolated leader returns NOT_LEADER_OR_FOLLOWER instead of OFFSET_OUT_OF_RANGE") {
  for (const bool should_pause : {false, true}) {
    for (const NodeId first_leader : {NodeId(1), NodeId(2), NodeId(3)}) {
      ClusterFixture fixture(3);
      const TopicPartition moved_partition{"moved", 0};
      metadata::NodeIds replicas = fixture.cluster.get_node_ids();
      std::ranges::rotate(replicas, std::ranges::find(replicas, first_leader));
      fixture.call_node(first_leader, protocol::CreateTopicsRequest{.topics = {{"moved", -1, -1, {{0, replicas}}}}});
      const auto fetch_error_code = [&](NodeId node, std::int64_t offset) {
        protocol::FetchRequest request{.max_wait_ms = 0};
        protocol::get_or_add_partitions(request.topics, "moved")
            .push_back({.offset = Offset(offset), .max_bytes = 1000});
        return fixture.call_node(node, request, 12).topics.at(0).partitions.at(0).error;
      };
      CHECK(fetch_error_code(first_leader, 5) == ErrorCode::offset_out_of_range);

      for (const NodeId other_node : {replicas[1], replicas[2]})
        fixture.cluster.partition_nodes(first_leader, other_node);
      if (should_pause) fixture.cluster.pause_node(first_leader);
      fixture.wait_until([&] { return fixture.cluster.find_partition(moved_partition)->leader == replicas[1]; });
      fixture.cluster.resume_node(first_leader);
      CHECK(fetch_error_code(first_leader, 5) == ErrorCode::not_leader_or_follower);
      fixture.cluster.scheduler.run_for(2s);
      CHECK(fetch_error_code(first_leader, 5) == ErrorCode::not_leader_or_follower);
      CHECK(fetch_error_code(replicas[1], 5) == ErrorCode::offset_out_of_range);
    }
  }
}

TEST_CASE("a wiped replica is not elected, even if no other replica is available") {
  ClusterFixture fixture(5);
  REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(5)).error == ErrorCode::none);
  for (const NodeId id : {fixture.replicas[1], fixture.replicas[0]}) {
    fixture.cluster.kill_node(id);
    fixture.wait_until([&] { return !metadata::contains(fixture.get_partition_state().isr, id); });
  }
  // The quorum needs a majority to readmit the wiped node, so the first killed node restarts, partitioned from the
  // leader.
  fixture.cluster.partition_nodes(fixture.replicas[1], fixture.replicas[2]);
  fixture.cluster.erase_node_disk(fixture.replicas[2]);
  fixture.cluster.start_node(fixture.replicas[1]);
  fixture.cluster.start_node(fixture.replicas[2]);
  fixture.cluster.scheduler.run_for(1s);
  fixture.cluster.network.clear_partitions();
  fixture.wait_until([&] { return fixture.cluster.is_ready(fixture.replicas[2]); });
  fixture.cluster.scheduler.run_for(5s);
  CHECK(!fixture.get_partition_state().leader.is_valid());

  fixture.cluster.start_node(fixture.replicas[0]);
  fixture.wait_until_converged();
  CHECK(fixture.get_partition_state().leader == fixture.replicas[0]);
  CHECK(fixture.get_log_offsets(fixture.replicas[2]).log_end == Offset(5));
}

TEST_CASE(
    "a corrupt replica recovers from its leader, and a corrupt sole replica stays offline with unmodified files") {
  for (const int node_count : {3, 1}) {
    ClusterFixture fixture(node_count);
    for (int i = 0; i < 3; ++i) REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(2)).error == ErrorCode::none);
    const NodeId failing_node = fixture.replicas[0];
    fixture.cluster.kill_node(failing_node);
    // Otherwise the write-ahead log would repair the segment.
    REQUIRE(storage::replay_write_ahead_log(fixture.cluster.get_disk(failing_node), fixture.cluster.scheduler.clock,
                                            "/data"));
    const env::Path segment_path = "/data/t-0/00000000000000000000.log";
    REQUIRE((*fixture.cluster.get_disk(failing_node).open(segment_path, env::OpenMode::write))->write(65, "damage"));
    const std::string corrupt_contents = *fixture.cluster.get_disk(failing_node).read_file(segment_path);
    fixture.cluster.start_node(failing_node);
    if (node_count == 3) {
      fixture.wait_until([&] { return fixture.cluster.is_ready(failing_node); });
      fixture.wait_until_converged();
      fixture.checker.check_final_state();
    } else {
      fixture.cluster.scheduler.run_for(5s);
      CHECK(!fixture.get_partition_state().leader.is_valid());
      CHECK(fixture.cluster.get_disk(failing_node).read_file(segment_path) == corrupt_contents);
    }
  }
}

TEST_CASE("a follower that falls behind leaves the ISR, and returns when it has caught up") {
  ClusterFixture fixture(3, {{"replica.lag.time.max.ms", "300"}, {"broker.session.timeout.ms", "60000"}});
  REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none);
  fixture.cluster.pause_node(fixture.replicas[2]);
  fixture.cluster.scheduler.run_for(2s);
  CHECK(fixture.get_partition_state().isr.size() == 3);
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none);
  CHECK(fixture.get_partition_state().isr == metadata::NodeIds{fixture.replicas[0], fixture.replicas[1]});
  fixture.cluster.resume_node(fixture.replicas[2]);
  fixture.wait_until_converged();
}

TEST_CASE("leadership is transferred at a controlled shutdown, and returns to the preferred leader later") {
  ClusterFixture fixture(3, {{"auto.leader.rebalance.enable", "true"}});
  fixture.cluster.stop_gracefully(fixture.replicas[0]);
  fixture.wait_until([&] { return fixture.get_partition_state().leader == fixture.replicas[1]; });
  fixture.wait_until([&] { return !fixture.cluster.get_node(fixture.replicas[0]); });
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none);
  fixture.cluster.start_node(fixture.replicas[0]);
  fixture.wait_until([&] { return fixture.get_partition_state().leader == fixture.replicas[0]; });
}

TEST_CASE("on a full disk a write is rejected entirely, and other operations continue") {
  ClusterFixture fixture(1);
  REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(2)).error == ErrorCode::none);
  REQUIRE(fixture.call_node(NodeId(1), protocol::CreateTopicsRequest{.topics = {{"other", 1}}}).topics[0].error ==
          ErrorCode::none);
  Disk& disk = fixture.cluster.get_disk(NodeId(1));
  disk.set_capacity(disk.get_used() + 20);
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(2)).error == ErrorCode::kafka_storage_error);
  CHECK(fixture.count_readable_records() == 2);

  fixture.cluster.kill_node(NodeId(1));
  disk.set_capacity(0);
  fixture.cluster.start_node(NodeId(1));
  fixture.wait_until([&] { return fixture.cluster.is_ready(NodeId(1)); });
  CHECK(fixture.count_readable_records() == 2);
  CHECK(fixture.call_node(NodeId(1), protocol::DeleteTopicsRequest{.topics = {{"other"}}}).topics[0].error ==
        ErrorCode::none);

  disk.set_capacity(Disk::unlimited);
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(2)).base_offset == Offset(2));
}

TEST_CASE("a recreated topic inherits no records, even on a broker that was offline") {
  ClusterFixture fixture(3);
  const TopicPartition recreated_partition{"again", 0};
  const protocol::CreateTopicsRequest create_request{.topics = {{"again", 1}}};
  const NodeId offline_node(3);
  REQUIRE(fixture.call_node(NodeId(1), create_request).topics[0].error == ErrorCode::none);
  fixture.call_node(fixture.cluster.find_partition(recreated_partition)->leader,
                    make_produce_request(recreated_partition, ClusterFixture::make_batch(5)));
  fixture.cluster.scheduler.run_for(2s);
  fixture.cluster.simulate_power_failure(offline_node);
  fixture.cluster.scheduler.run_for(5s);
  REQUIRE(fixture.call_node(NodeId(1), protocol::DeleteTopicsRequest{.topics = {{"again"}}}).topics[0].error ==
          ErrorCode::none);
  REQUIRE(fixture.call_node(NodeId(1), create_request).topics[0].error == ErrorCode::none);
  fixture.cluster.start_node(offline_node);
  fixture.wait_until([&] { return fixture.cluster.find_partition(recreated_partition)->isr.size() == 3; });
  for (const NodeId id : fixture.cluster.get_node_ids())
    CHECK(fixture.cluster.find_replica(id, recreated_partition)->get_offsets().log_end == Offset(0));
}
