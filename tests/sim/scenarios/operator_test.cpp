// Tests restored backups, removed directories and failing disks, where the order of events matters.
#include "broker/quorum_recovery.h"
#include "protocol/messages/cluster.h"
#include "replication/leader_verification.h"
#include "sim/scenarios/cluster_fixture.h"

using namespace mq;
using namespace mq::sim;

namespace {

void kill_all_nodes(ClusterFixture& fixture) {
  for (const NodeId id : fixture.cluster.get_node_ids()) fixture.cluster.kill_node(id);
}

void start_nodes(ClusterFixture& fixture, const std::vector<NodeId>& ids) {
  for (const NodeId id : ids) fixture.cluster.start_node(id);
  fixture.wait_until([&] { return std::ranges::all_of(ids, [&](NodeId id) { return fixture.cluster.is_ready(id); }); });
}

ErrorCode produce_records(ClusterFixture& fixture, const TopicPartition& name, int record_count) {
  const auto request = make_produce_request(name, ClusterFixture::make_batch(record_count));
  return fixture.call_node(fixture.cluster.find_partition(name)->leader, request).topics.at(0).partitions.at(0).error;
}

}  // namespace

TEST_CASE("a leader restored from a recent backup resigns, regardless of the stored high watermarks") {
  for (const bool deletes_records : {false, true}) {
    ClusterFixture fixture(3);
    const NodeId leader = fixture.replicas[0];
    REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(10)).error == ErrorCode::none);
    fixture.cluster.scheduler.run_for(5s);
    const Disk::Backup backup = fixture.cluster.get_disk(leader).create_backup("/data");
    for (int i = 0; i < 9; ++i) REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(10)).error == ErrorCode::none);
    if (deletes_records) {
      protocol::DeleteRecordsRequest request;
      protocol::get_or_add_partitions(request.topics, "t").push_back({0, Offset(20)});
      REQUIRE(fixture.call_node(leader, request).topics[0].partitions[0].error == ErrorCode::none);
    }
    kill_all_nodes(fixture);
    fixture.cluster.get_disk(leader).restore_backup(backup);
    start_nodes(fixture, fixture.cluster.get_node_ids());
    fixture.wait_until_converged();
    for (const NodeId node : fixture.replicas) {
      CHECK(fixture.get_log_offsets(node).log_start == Offset(deletes_records ? 20 : 0));
      CHECK(fixture.get_log_offsets(node).log_end == Offset(100));
    }
    CHECK(fixture.produce_batch(ClusterFixture::make_batch(1), 1).base_offset == Offset(100));
  }
}

TEST_CASE("a restarted leader waits until live followers can have reconnected, even with short timeouts") {
  ClusterFixture fixture(3);
  const NodeId leader = fixture.replicas[0];
  const Instant start_time = fixture.cluster.scheduler.clock.now();
  const replication::LeaderVerification verification(
      leader, fixture.cluster.find_replica(leader, fixture.test_partition)->get_id(), start_time);
  const auto is_complete_after = [&](Duration delay) {
    return verification.is_complete(fixture.get_partition_state(), *fixture.cluster.get_node(leader)->get_image(),
                                    {.live_replica = 400ms, .fenced_replica = 800ms}, start_time + delay);
  };
  CHECK_FALSE(is_complete_after(6s));
  CHECK(is_complete_after(7s));
}

TEST_CASE("a sole replica on a node that is restored from an old backup stays offline") {
  ClusterFixture fixture(3);
  const TopicPartition sole_partition{"sole", 0};
  const NodeId replica_node(2);
  fixture.call_node(replica_node, protocol::CreateTopicsRequest{.topics = {{"sole", -1, -1, {{0, {replica_node}}}}}});
  REQUIRE(produce_records(fixture, sole_partition, 5) == ErrorCode::none);
  const Disk::Backup backup = fixture.cluster.get_disk(replica_node).create_backup("/data");
  REQUIRE(produce_records(fixture, sole_partition, 5) == ErrorCode::none);
  fixture.cluster.stop_gracefully(replica_node);
  fixture.wait_until([&] { return !fixture.cluster.get_node(replica_node); });
  fixture.cluster.get_disk(replica_node).restore_backup(backup);
  start_nodes(fixture, {replica_node});
  fixture.cluster.scheduler.run_for(5s);
  CHECK(!fixture.cluster.find_partition(sole_partition)->leader.is_valid());
}

TEST_CASE("a restored majority follows an intact node that started while their machines were off") {
  ClusterFixture fixture(3, {{"controller.quorum.election.timeout.ms", "300"}});
  const NodeId intact_node(3);
  const std::vector<NodeId> restored_nodes{NodeId(1), NodeId(2)};
  const std::array backups{fixture.cluster.get_disk(restored_nodes[0]).create_backup("/data"),
                           fixture.cluster.get_disk(restored_nodes[1]).create_backup("/data")};
  const TopicPartition later_partition{"later", 0};
  fixture.call_node(intact_node, protocol::CreateTopicsRequest{.topics = {{"later", 1}}});
  REQUIRE(produce_records(fixture, later_partition, 7) == ErrorCode::none);
  for (const NodeId node : fixture.cluster.get_node_ids()) fixture.cluster.simulate_power_failure(node);
  for (const int i : {0, 1}) fixture.cluster.get_disk(restored_nodes[i]).restore_backup(backups[i]);

  fixture.cluster.on_failure = [](NodeId, const Error& error) { FAIL(error.message); };
  fixture.cluster.start_node(intact_node);
  fixture.cluster.scheduler.run_for(50ms);
  start_nodes(fixture, fixture.cluster.get_node_ids());
  for (const NodeId node : restored_nodes) CHECK(fixture.cluster.get_node(node)->get_image()->find_topic("later"));
}

TEST_CASE("an intact node stops and keeps its data if the majority was restored from old backups") {
  for (const int topic_count : {0, 3, 60}) {
    ClusterFixture fixture(3, {{"metadata.log.max.entries.between.snapshots", "20"}});
    const NodeId intact_node(3);
    const std::vector<NodeId> restored_nodes{NodeId(1), NodeId(2)};
    const std::array backups{fixture.cluster.get_disk(restored_nodes[0]).create_backup("/data"),
                             fixture.cluster.get_disk(restored_nodes[1]).create_backup("/data")};
    const TopicPartition later_partition{"later", 0};
    fixture.call_node(intact_node, protocol::CreateTopicsRequest{.topics = {{"later", 1}}});
    REQUIRE(produce_records(fixture, later_partition, 7) == ErrorCode::none);
    kill_all_nodes(fixture);
    for (const int i : {0, 1}) fixture.cluster.get_disk(restored_nodes[i]).restore_backup(backups[i]);
    start_nodes(fixture, restored_nodes);
    for (int i = 0; i < topic_count; ++i) {
      fixture.call_node(restored_nodes[0],
                        protocol::CreateTopicsRequest{.topics = {{fmt::format("other{}", i), 1, 1}}});
    }

    std::vector<NodeId> stopped_nodes;
    std::string failure_message;
    fixture.cluster.on_failure = [&](NodeId node, const Error& error) {
      stopped_nodes.push_back(node);
      failure_message = error.message;
    };
    fixture.cluster.start_node(intact_node);
    fixture.wait_until([&] { return !stopped_nodes.empty(); });
    CHECK(stopped_nodes == std::vector{intact_node});
    CHECK(failure_message.contains("has been rolled back"));

    // `intact_node` does not start alone until recover_quorum() runs on its disk. After that, `restored_nodes` must
    // stop.
    kill_all_nodes(fixture);
    fixture.cluster.start_node(intact_node);
    CHECK(stopped_nodes.size() == 2);
    REQUIRE(broker::recover_quorum(fixture.cluster.get_disk(intact_node), fixture.cluster.scheduler.clock, "/data"));
    fixture.cluster.after_step = nullptr;  // The checker does not expect offsets to be skipped.
    start_nodes(fixture, {intact_node});
    for (const NodeId node : restored_nodes) fixture.cluster.start_node(node);
    fixture.wait_until([&] { return stopped_nodes.size() == 4; });
    CHECK(failure_message.contains("--recover-quorum"));
    for (const NodeId node : restored_nodes) fixture.cluster.erase_node_disk(node);
    start_nodes(fixture, restored_nodes);
    fixture.wait_until([&] { return fixture.cluster.find_partition(later_partition)->isr.size() == 3; });
    protocol::FetchRequest fetch_request{.max_wait_ms = 0};
    protocol::get_or_add_partitions(fetch_request.topics, "later")
        .push_back({.offset = Offset(0), .max_bytes = 1 << 20});
    const auto response = fixture.call_node(fixture.cluster.find_partition(later_partition)->leader, fetch_request, 12);
    CHECK(parse_entries(response.topics.at(0).partitions.at(0).records.get_memory().view()).size() == 7);
  }
}

TEST_CASE("a bootstrap node restored from a single-node backup stops, and the other nodes continue") {
  Cluster cluster(1, 3, ClusterFixture::add_default_configs({}));
  const NodeId bootstrap_node(1);
  std::vector<NodeId> stopped_nodes;
  cluster.on_failure = [&](NodeId node, const Error&) { stopped_nodes.push_back(node); };
  for (const NodeId id : cluster.get_node_ids()) cluster.set_peers(id, {bootstrap_node, id});
  cluster.start_node(bootstrap_node);
  cluster.scheduler.run_for(2s);
  const Disk::Backup backup = cluster.get_disk(bootstrap_node).create_backup("/data");
  for (const NodeId id : cluster.get_node_ids()) cluster.start_node(id);
  cluster.scheduler.run_for(2s);
  for (const NodeId id : cluster.get_node_ids()) cluster.kill_node(id);
  cluster.get_disk(bootstrap_node).restore_backup(backup);
  for (const NodeId id : cluster.get_node_ids()) cluster.start_node(id);
  cluster.scheduler.run_for(10s);
  CHECK(stopped_nodes == std::vector{bootstrap_node});
  CHECK(cluster.is_ready(NodeId(2)));
  CHECK(cluster.is_ready(NodeId(3)));
}

TEST_CASE("a replica whose appends fail blocks no write, and rejoins when its disk recovers") {
  for (const int failing_index : {0, 2}) {
    ClusterFixture fixture(3);
    const NodeId failing_node = fixture.replicas[failing_index];
    REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none);
    fixture.cluster.get_disk(failing_node).set_write_failure("t-0");
    CHECK((fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none) == (failing_index != 0));
    fixture.cluster.scheduler.run_for(100ms);
    CHECK(!metadata::contains(fixture.get_partition_state().isr, failing_node));
    fixture.cluster.scheduler.run_for(5s);
    CHECK(!metadata::contains(fixture.get_partition_state().isr, failing_node));
    CHECK(fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none);
    fixture.cluster.get_disk(failing_node).set_write_failure("");
    fixture.wait_until_converged();
  }
}

TEST_CASE("a partition reserves the next offset block before the current block is exhausted") {
  ClusterFixture fixture(1);
  const NodeId node(1);
  const TopicPartition name{"reserving", 0};
  fixture.call_node(node, protocol::CreateTopicsRequest{.topics = {{"reserving", 1}}});
  const Offset offset_near_limit(metadata::offset_block_size * 3 / 4);
  fixture.cluster.find_replica(node, name)
      ->inspect_log(replication::Replica::Role::leader, {},
                    [&](storage::Log& log, const replication::LogOffsetSnapshot& offsets) {
                      return log.skip_to(offset_near_limit, offsets.epoch);
                    })
      .value();
  REQUIRE(produce_records(fixture, name, 1) == ErrorCode::none);
  fixture.wait_until([&] {
    return fixture.cluster.find_partition(name)->get_reserved_end_offset() == Offset(2 * metadata::offset_block_size);
  });
}

TEST_CASE("a partition directory is deleted after a reassignment, and kept if its topic id is unknown") {
  ClusterFixture fixture(5);
  const NodeId former_replica = fixture.replicas[2];
  REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(3)).error == ErrorCode::none);
  fixture.cluster.scheduler.run_for(2s);
  fixture.cluster.kill_node(former_replica);
  protocol::AlterPartitionReassignmentsRequest request;
  protocol::get_or_add_partitions(request.topics, "t")
      .push_back({0, metadata::NodeIds{fixture.replicas[0], fixture.replicas[1]}});
  fixture.call_node(fixture.replicas[0], request);
  fixture.wait_until([&] { return fixture.get_partition_state().replicas.size() == 2; });

  Disk& disk = fixture.cluster.get_disk(former_replica);
  Disk::Backup unknown_directory = disk.create_backup("/data/t-0");
  unknown_directory.path = "/data/unknown-0";
  disk.restore_backup(unknown_directory);
  REQUIRE(disk.replace_file("/data/unknown-0/partition.metadata", storage::encode_partition_metadata({1, 2})));
  start_nodes(fixture, {former_replica});
  fixture.cluster.scheduler.run_for(2s);
  const auto count_entries = [&](std::string_view prefix) {
    return std::ranges::count_if(*disk.list_directory("/data"),
                                 [&](const auto& entry) { return entry.name.starts_with(prefix); });
  };
  CHECK(count_entries("t-0") == 0);
  CHECK(count_entries("unknown-0.") == 1);
  CHECK(fixture.cluster.get_node(fixture.replicas[0])->get_image()->find_broker(former_replica)->alerts.at(0).kind ==
        "stray_directory");
}

TEST_CASE("a sole replica stays offline if the write-ahead log is removed after a power failure, not after a kill") {
  for (const bool is_power_failure : {false, true}) {
    ClusterFixture fixture(1);
    const NodeId node(1);
    fixture.cluster.scheduler.run_for(2s);
    REQUIRE(fixture.produce_batch(ClusterFixture::make_batch(1)).error == ErrorCode::none);
    is_power_failure ? fixture.cluster.simulate_power_failure(node, DataLoss::none) : fixture.cluster.kill_node(node);
    REQUIRE(fixture.cluster.get_disk(node).remove("/data/write-ahead-log"));
    fixture.cluster.start_node(node);
    fixture.cluster.scheduler.run_for(5s);
    CHECK(fixture.get_partition_state().leader.is_valid() == !is_power_failure);
  }
}
