// Tests the subscriptions of followers, where the order of events matters.
#include "sim/scenarios/cluster_fixture.h"

using namespace mq;
using namespace mq::sim;

namespace {

struct IgnoringWatcher final : replication::Watcher {
  void notify_change() override {}
};

}  // namespace

TEST_CASE("a follower of an idle partition subscribes again after a delayed subscription has replaced its stream") {
  ClusterFixture fixture(3);
  fixture.cluster.scheduler.run_for(1s);
  const metadata::Partition partition = fixture.get_partition_state();
  const NodeId follower = fixture.replicas[1];
  const auto leader_replica = fixture.cluster.find_replica(partition.leader, fixture.test_partition);
  replication::Cursor delayed_cursor{.follower = follower, .stream = 1'000'000};
  REQUIRE_FALSE(leader_replica->accept_follower(
      {.id = leader_replica->get_id(), .leader_epoch = partition.leader_epoch, .log_end = Offset(0)},
      fixture.cluster.get_node(follower)->get_image()->find_broker(follower)->epoch, delayed_cursor,
      std::make_shared<IgnoringWatcher>()));

  fixture.cluster.scheduler.run_for(1s);
  const auto message = leader_replica->get_next_message(delayed_cursor, 1);
  CHECK((message && std::holds_alternative<replication::SubscriptionRejection>(*message)));
}

TEST_CASE("a follower reports no committed epoch if its high watermark is in a compacted gap before the next epoch") {
  ClusterFixture fixture(3);
  const TopicPartition name{"compacted", 0};
  fixture.call_node(NodeId(1),
                    protocol::CreateTopicsRequest{
                        .topics = {{.name = name.topic, .partitions = 1, .configs = {{"cleanup.policy", "compact"}}}}});
  const NodeId first_leader = fixture.cluster.find_partition(name)->leader;
  fixture.cluster.kill_node(first_leader);
  fixture.cluster.scheduler.run_for(5s);
  const metadata::Partition partition = *fixture.cluster.find_partition(name);
  const NodeId follower = partition.isr.at(partition.isr.at(0) == partition.leader ? 1 : 0);
  const auto replica = fixture.cluster.find_replica(follower, name);
  // Compaction has removed offsets 2 to 4, of which any may have had the later epoch.
  Buffer batches;
  for (const auto& [offset, epoch] : {std::pair(0, LeaderEpoch(0)), std::pair(5, partition.leader_epoch)}) {
    std::string batch = ClusterFixture::make_batch(2);
    record::set_position(batch, Offset(offset), epoch);
    batches.append(batch);
  }
  const auto get_reported_epoch = [&](std::int64_t high_watermark) {
    replication::Update update{.high_watermark = Offset(high_watermark)};
    update.records.source = SharedBytes::from_buffer(std::exchange(batches, {}));
    REQUIRE(replica->apply_update(partition.leader_epoch, update, replication::Blocking::allowed));
    fixture.wait_until([&] { return replica->get_offsets().high_watermark == update.high_watermark; });
    return replica->start_following(partition.leader_epoch, std::make_shared<IgnoringWatcher>())
        .value()
        .committed_epoch;
  };
  CHECK(get_reported_epoch(2) == LeaderEpoch(0));
  CHECK_FALSE(get_reported_epoch(4).is_valid());
  CHECK(get_reported_epoch(7) == partition.leader_epoch);
}
