#include "controller/controller.h"

#include <doctest/doctest.h>

#include <set>

#include "base/log.h"

using namespace mq;
using namespace mq::controller;

namespace {

NodeIds make_nodes(std::initializer_list<int> ids) { return {ids.begin(), ids.end()}; }

struct ControllerFixture {
  explicit ControllerFixture(int broker_count, int rack_count = 0) : controller({}, configs, broker_count, now) {
    log::set_level(log::Level::off);
    for (int id = 1; id <= broker_count; ++id) {
      Registration registration = make_registration(id);
      if (rack_count > 0) registration.broker.rack = std::to_string((id - 1) * rack_count / broker_count);
      controller.handle_message(registration, now);
    }
  }

  Registration make_registration(int id) {
    const auto* registered_broker = controller.get_image().find_broker(NodeId(id));
    return {{.id = NodeId(id),
             .epoch = registered_broker ? registered_broker->epoch : BrokerEpoch{},
             .incarnation = {1, ++incarnation_count},
             .directory = {2, 2}}};
  }
  BrokerEpoch get_broker_epoch(int id) { return controller.get_image().find_broker(NodeId(id))->epoch; }
  CommandResult execute_command(Command command) {
    return controller.handle_message(Commands{{std::move(command)}}).at(0);
  }
  void create_topic(int partitions = 1, int replication_factor = -1) {
    REQUIRE(execute_command(CreateTopic{topic, "t", partitions, replication_factor}).error == ErrorCode::none);
  }
  void fence_brokers(std::initializer_list<int> ids) {
    for (const int id : ids) controller.on_connection_refused(NodeId(id));
  }
  metadata::Partition get_partition(int index = 0) { return *controller.get_image().find_partition({topic, index}); }
  void propose_isr(NodeIds isr, std::vector<IsrChange::AddedReplica> added_replicas = {}) {
    const NodeId leader = get_partition().leader;
    controller.handle_message(IsrChanges{
        leader, get_broker_epoch(leader.value), {{{topic, 0}, get_partition().partition_epoch, isr, added_replicas}}});
  }

  const Uuid topic{9, 9};
  const ConfigValues configs;
  std::uint64_t incarnation_count = 0;
  Instant now{1h};
  Controller controller;
};

}  // namespace

TEST_CASE("replicas are assigned evenly, to distinct brokers and, where possible, distinct racks") {
  ControllerFixture fixture(6, 3);
  fixture.create_topic(60, 3);
  std::map<NodeId, int> leader_counts;
  for (int index = 0; index < 60; ++index) {
    std::set<std::string> racks;
    for (const NodeId node : fixture.get_partition(index).replicas)
      racks.insert(*fixture.controller.get_image().find_broker(node)->rack);
    CHECK(racks.size() == 3);
    ++leader_counts[fixture.get_partition(index).leader];
  }
  for (const auto& [node, count] : leader_counts) CHECK(count == 10);

  ControllerFixture rackless_fixture(5);
  rackless_fixture.create_topic(50, 3);
  std::map<NodeId, int> replica_counts;
  for (int index = 0; index < 50; ++index) {
    const NodeIds assigned_replicas = rackless_fixture.get_partition(index).replicas;
    for (const NodeId node : std::set(assigned_replicas.begin(), assigned_replicas.end())) ++replica_counts[node];
  }
  for (const auto& [node, count] : replica_counts) CHECK(count == 30);
}

TEST_CASE("the default replication factor follows the configured nodes, not the live ones") {
  ControllerFixture fixture(3);
  fixture.fence_brokers({2, 3});
  CHECK(fixture.execute_command(CreateTopic{{1, 1}, "more", 1, 4}).error == ErrorCode::invalid_replication_factor);
  fixture.create_topic();
  CHECK(fixture.get_partition().replicas.size() == 3);
  CHECK(fixture.get_partition().isr == make_nodes({1}));
  CHECK(fixture.get_partition().min_isr == 2);
}

TEST_CASE("only a replica with all committed records is elected") {
  ControllerFixture fixture(3);
  fixture.create_topic();
  fixture.fence_brokers({3, 2, 1});
  CHECK(fixture.get_partition().eligible_leader_replicas == make_nodes({2, 1}));
  fixture.controller.handle_message(fixture.make_registration(3), fixture.now);
  CHECK(!fixture.get_partition().leader.is_valid());

  SUBCASE("a restarted eligible replica is elected") {
    fixture.controller.handle_message(fixture.make_registration(2), fixture.now);
    CHECK(fixture.get_partition().leader == NodeId(2));
  }
  SUBCASE("a wiped replica is not elected") {
    Registration empty_disk_registration = fixture.make_registration(2);
    empty_disk_registration.broker.directory = {3, 3};
    fixture.controller.handle_message(empty_disk_registration, fixture.now);
    CHECK(!fixture.get_partition().leader.is_valid());
  }
  SUBCASE("a replica that lost unsynced data is elected only after all eligible replicas have registered") {
    for (const int id : {2, 1}) {
      CHECK(!fixture.get_partition().leader.is_valid());
      Registration crashed_registration = fixture.make_registration(id);
      crashed_registration.has_lost_unsynced_data = true;
      fixture.controller.handle_message(crashed_registration, fixture.now);
    }
    CHECK(fixture.get_partition().leader == NodeId(1));
  }
  SUBCASE("an unclean election selects a replica that is not eligible") {
    CHECK(fixture.execute_command(ElectLeader{{fixture.topic, 0}, true}).error == ErrorCode::none);
    CHECK(fixture.get_partition().isr == make_nodes({3}));
    CHECK(fixture.get_partition().eligible_leader_replicas.empty());
  }
}

TEST_CASE("a restarted leader gets a new leader epoch, and a delayed registration is ignored") {
  ControllerFixture fixture(1);
  fixture.create_topic();
  const Registration delayed_registration = fixture.make_registration(1);
  fixture.controller.handle_message(fixture.make_registration(1), fixture.now);
  CHECK(fixture.get_partition().leader_epoch == LeaderEpoch(1));
  fixture.controller.handle_message(delayed_registration, fixture.now);
  CHECK(fixture.get_broker_epoch(1) == BrokerEpoch(1));
}

TEST_CASE("a replica joins the ISR only with its current broker epoch") {
  ControllerFixture fixture(3);
  fixture.create_topic();
  fixture.fence_brokers({3});
  const BrokerEpoch previous_epoch = fixture.get_broker_epoch(3);
  fixture.controller.handle_message(fixture.make_registration(3), fixture.now);
  const std::int32_t initial_partition_epoch = fixture.get_partition().partition_epoch;
  fixture.propose_isr(make_nodes({1, 2, 3}), {{NodeId(3), previous_epoch}});
  CHECK(fixture.get_partition().isr == make_nodes({1, 2}));
  CHECK(fixture.get_partition().partition_epoch == initial_partition_epoch + 1);
  fixture.propose_isr(make_nodes({1, 2, 3}), {{NodeId(3), fixture.get_broker_epoch(3)}});
  CHECK(fixture.get_partition().isr == make_nodes({1, 2, 3}));
}

TEST_CASE("a heartbeat timeout fences a broker, unless the controller itself was paused") {
  ControllerFixture fixture(2);
  fixture.controller.handle_tick(fixture.now += 1min);
  CHECK(fixture.controller.get_image().is_alive(NodeId(2)));
  for (int i = 0; i < 30; ++i) {
    fixture.controller.handle_message(Heartbeat{NodeId(1), fixture.get_broker_epoch(1)}, fixture.now);
    fixture.controller.handle_tick(fixture.now += 100ms);
  }
  CHECK(fixture.controller.get_image().is_alive(NodeId(1)));
  CHECK(!fixture.controller.get_image().is_alive(NodeId(2)));
}

TEST_CASE("a reassignment drops the old replicas only once the new ones are in sync") {
  ControllerFixture fixture(4);
  fixture.create_topic();
  REQUIRE(fixture.execute_command(ReassignPartition{{fixture.topic, 0}, make_nodes({4, 3, 2})}).error ==
          ErrorCode::none);
  CHECK(fixture.get_partition().replicas == make_nodes({1, 2, 3, 4}));
  fixture.propose_isr(make_nodes({1, 2, 3, 4}), {{NodeId(4), fixture.get_broker_epoch(4)}});
  CHECK(fixture.get_partition().replicas == make_nodes({4, 3, 2}));
  CHECK(fixture.get_partition().leader == NodeId(4));
}

TEST_CASE("a snapshot restores an identical metadata image") {
  ControllerFixture fixture(3);
  fixture.create_topic(5);
  fixture.execute_command(AlterConfigs{.edits = {{.name = "log.retention.hours", .value = "1"}}});
  fixture.execute_command(ReserveProducerIds{});
  const std::string encoded_snapshot = metadata::encode_records(fixture.controller.get_image().make_snapshot());
  const auto records = metadata::decode_records(encoded_snapshot);
  metadata::Image restored_image;
  for (const metadata::Record& record : *records) restored_image.apply_metadata_record(record);
  CHECK(metadata::encode_records(restored_image.make_snapshot()) == encoded_snapshot);
  CHECK(restored_image.get_next_producer_id() == ProducerId(1000));
  CHECK(restored_image.get_config(NodeId(1), fixture.configs).get<"log.retention.ms">() == 1h);
}
