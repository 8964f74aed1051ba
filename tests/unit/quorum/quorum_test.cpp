#include <doctest/doctest.h>

#include "quorum/raft_log.h"
#include "unit/quorum/cluster.h"

namespace mq::quorum {
namespace {

constexpr const char* log_path = "/metadata/log";

Duration form_cluster(Cluster& cluster) {
  cluster.start_all();
  return cluster.run_until([&] { return cluster.has_converged(); }).value();
}

void corrupt_entry(sim::Disk& disk, std::string_view text) {
  const std::size_t position = disk.read_file(log_path)->find(text);
  REQUIRE(disk.open(log_path, env::OpenMode::write).value()->write(position, "?"));
}

TEST_CASE("a sole voter becomes leader on open, and its entries survive a power failure") {
  Cluster cluster(1, 1);
  Cluster::Node& node = cluster[0];
  cluster.start_node(0);
  CHECK(node.quorum->get_leading_term() == 1);
  CHECK(node.quorum->is_bootstrapped());
  CHECK(node.disk.get_syncs() == 3);
  CHECK(node.quorum->propose_command("one") == 2);
  CHECK(node.quorum->get_applied_index() == 2);
  const auto state_before_crash = std::pair(node.digest, node.quorum->get_cluster_id());
  cluster.stop_node(0);
  node.disk.simulate_power_failure(sim::DataLoss::all);
  cluster.start_node(0);
  CHECK(node.quorum->get_leading_term());
  CHECK(state_before_crash == std::pair(node.digest, node.quorum->get_cluster_id()));
}

TEST_CASE("a cluster forms as soon as every configured node has responded, and not before") {
  for (const int late_node_id : {0, 1, 2}) {
    Cluster cluster(3, 1);
    cluster.start_node((late_node_id + 1) % 3);
    cluster.start_node((late_node_id + 2) % 3);
    cluster.run_for(3s);
    CHECK_FALSE(cluster.find_leader());
    CHECK(form_cluster(cluster) < 10ms);
    CHECK(cluster[2].quorum->get_voters().size() == 3);
    CHECK(cluster[2].quorum->get_cluster_id() == cluster[0].quorum->get_cluster_id());
  }
}

TEST_CASE("five of seven nodes are voters, and all nodes apply the entries") {
  Cluster cluster(7, 1);
  form_cluster(cluster);
  cluster.commit_command("entry");
  cluster.run_for(1ms);
  CHECK(cluster.find_leader()->quorum->get_voters().size() == 5);
  for (int id = 0; id < 7; ++id) CHECK(cluster[id].digest == cluster.find_leader()->digest);
}

TEST_CASE("followers apply an entry without waiting for a heartbeat") {
  Cluster cluster(3, 1);
  form_cluster(cluster);
  for (int round = 0; round < 30; ++round) {
    cluster.run_for(7ms * round);
    const Index index = cluster.find_leader()->quorum->propose_command("entry").value();
    CHECK(cluster.run_until([&] { return cluster[2].quorum->get_applied_index() == index; }) ==
          3 * cluster.network.latency);
  }
}

TEST_CASE("an election is quick after a kill, a leadership transfer and a restart of all nodes") {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    Cluster cluster(3, seed);
    form_cluster(cluster);
    cluster.run_for(1s + 1ms * seed);
    cluster.stop_node(cluster.find_leader()->id);
    CHECK(cluster.run_until([&] { return cluster.has_converged(); }).value() < 150ms);
    CHECK(form_cluster(cluster) < 10ms);

    Cluster::Node* old_leader = cluster.find_leader();
    old_leader->quorum->transfer_leadership();
    CHECK(get_error_code(old_leader->quorum->propose_command("late")) == ErrorCode::not_controller);
    CHECK(cluster.run_until([&] { return cluster.has_converged() && cluster.find_leader() != old_leader; }).value() <
          5ms);

    for (const int id : {0, 1, 2}) cluster.stop_node(id);
    CHECK(form_cluster(cluster) < 100ms);
  }
}

TEST_CASE("a wiped bootstrap node rejoins its cluster, from a snapshot") {
  Cluster cluster(3, 1, 10);
  form_cluster(cluster);
  for (int entry_count = 0; entry_count < 30; ++entry_count) cluster.commit_command("entry");
  const auto id = cluster[0].quorum->get_cluster_id();
  cluster.stop_node(0);
  cluster[0].disk.erase_all_files();
  form_cluster(cluster);
  REQUIRE(cluster.run_until([&] { return cluster[0].quorum->get_voters().size() == 3; }));
  CHECK(cluster[0].quorum->get_cluster_id() == id);
  CHECK(cluster[0].restore_count == 1);
  CHECK(cluster[0].digest == cluster[1].digest);
}

TEST_CASE("a wiped node does not help to elect a node that lacks committed entries") {
  Cluster cluster(3, 1);
  form_cluster(cluster);
  cluster.stop_node(2);
  cluster.commit_command("known to 0 and 1");
  cluster.stop_node(0);
  cluster.stop_node(1);
  cluster[1].disk.erase_all_files();
  cluster.start_node(1);
  cluster.start_node(2);
  cluster.run_for(5s);
  CHECK_FALSE(cluster.find_leader());
  form_cluster(cluster);
  CHECK(cluster[1].digest != 0);
}

TEST_CASE("a majority restored from backups that predate a wipe recovers from the intact node") {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    Cluster cluster(3, seed);
    form_cluster(cluster);
    cluster.run_for(1s);
    const std::array backups{cluster[0].disk.create_backup("/metadata"), cluster[1].disk.create_backup("/metadata")};
    for (const int id : {0, 1}) {
      cluster.stop_node(id);
      cluster[id].disk.erase_all_files();
      form_cluster(cluster);
      cluster.run_for(2s);
    }
    cluster.commit_command("written after the copies");
    cluster.run_for(1s);
    const std::uint64_t expected_digest = cluster[2].digest;
    for (const int id : {0, 1}) {
      cluster.stop_node(id);
      cluster[id].disk.restore_backup(backups.at(id));
    }
    form_cluster(cluster);
    for (const int id : {0, 1, 2}) CHECK(cluster[id].digest == expected_digest);
    CHECK(cluster.run_until([&] { return cluster[2].quorum->get_voters().size() == 3; }));
  }
}

TEST_CASE("a node without a quorum replays its known committed entries") {
  Cluster cluster(3, 1);
  form_cluster(cluster);
  cluster.commit_command("entry");
  cluster.run_for(1ms);
  for (const int id : {0, 1, 2}) cluster.stop_node(id);
  cluster.start_node(2);
  CHECK(cluster[2].digest == cluster[0].digest);
  CHECK(cluster[2].quorum->is_bootstrapped());
}

TEST_CASE("a node of another cluster and malformed frames are ignored") {
  Cluster cluster(2, 1);
  form_cluster(cluster);
  Cluster::Node& foreign_node = cluster.add_node();
  RaftLog raft_log(foreign_node.disk, cluster.clock, "/metadata");
  const RaftConfiguration foreign_configuration{.members = {{1, true}}};
  REQUIRE(raft_log.create_log(cluster.clock.generate_uuid(), generate_server_id(NodeId(2), cluster.clock),
                              {{1, foreign_configuration}}));
  cluster.start_node(2);
  cluster.run_for(2s);
  CHECK(cluster[0].quorum->get_voters().size() == 2);
  CHECK(cluster[0].quorum->get_last_contact_time(NodeId(2)) == Instant{});
  for (std::size_t size = 0; size < 200; ++size)
    CHECK(cluster[0].quorum->receive_frame(NodeId(1), std::string(size, 1)));
}

TEST_CASE("on a full disk, proposals use the reserved space and are then rejected without a fatal error") {
  Cluster cluster(1, 1, 5);
  cluster.start_node(0);
  Cluster::Node& node = cluster[0];
  node.disk.set_capacity(node.disk.get_used());
  int accepted_count = 0;
  while (node.quorum->propose_command(std::string(100'000, 'x'))) ++accepted_count;
  CHECK(accepted_count == 9);
  CHECK(get_error_code(node.quorum->propose_command(std::string(100'000, 'x'))) == ErrorCode::disk_full);
  CHECK(node.quorum->propose_command("small"));
  cluster.stop_node(0);
  cluster.start_node(0);
  node.disk.set_capacity(sim::Disk::unlimited);
  CHECK(node.quorum->propose_command(std::string(100'000, 'x')) == 12);
}

TEST_CASE("a follower with a full disk falls behind and catches up later") {
  Cluster cluster(3, 1, 8);
  form_cluster(cluster);
  cluster[2].disk.set_capacity(0);
  for (int entry_count = 0; entry_count < 30; ++entry_count) cluster.commit_command(std::string(100'000, 'x'));
  cluster.run_for(2s);
  CHECK_FALSE(cluster.has_converged());
  cluster[2].disk.set_capacity(sim::Disk::unlimited);
  CHECK(cluster.run_until([&] { return cluster.has_converged(); }));
}

TEST_CASE("an I/O error is fatal") {
  Cluster cluster(1, 1);
  cluster.start_node(0);
  cluster[0].disk.fail_once_after(1);
  CHECK(get_error_code(cluster[0].quorum->propose_command("entry")) == ErrorCode::io_error);
  CHECK(cluster[0].quorum->get_next_tick_time() == cluster.clock.now());
  CHECK(get_error_code(cluster[0].quorum->handle_tick()) == ErrorCode::io_error);
}

TEST_CASE("an entry whose sync failed is made durable if it is readable after a restart") {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Cluster cluster(1, seed);
    cluster.start_node(0);
    cluster[0].disk.fail_once_after(1);
    CHECK_FALSE(cluster[0].quorum->propose_command(std::string(2000, 'x')));
    cluster.stop_node(0);
    cluster.start_node(0);
    cluster.commit_command("next");
    cluster.stop_node(0);
    cluster[0].disk.simulate_power_failure();
    cluster.start_node(0);
    CHECK(cluster[0].quorum->get_applied_index() == 3);
  }
}

TEST_CASE("corruption of a synced entry is reported and not modified, even in the last entry") {
  for (const char* entry : {"first", "last"}) {
    Cluster cluster(1, 1);
    Cluster::Node& node = cluster[0];
    cluster.start_node(0);
    cluster.commit_command("first");
    cluster.commit_command("last");
    cluster.stop_node(0);
    corrupt_entry(node.disk, entry);
    const std::uint64_t mutation_count = node.disk.get_mutations();
    const auto open_result = Quorum::open(node.disk, cluster.clock, "/metadata", {NodeId(0), {NodeId(0)}}, node);
    CHECK(get_error_code(open_result) == ErrorCode::corrupt_data);
    CHECK(node.disk.get_mutations() == mutation_count);
  }
}

TEST_CASE("a power failure at any point loses no committed entry") {
  for (std::uint64_t mutation_index = 0; mutation_index < 200; ++mutation_index) {
    Cluster cluster(1, mutation_index, 4);
    Cluster::Node& node = cluster[0];
    node.disk.fail_power_after(mutation_index % 50);
    cluster.start_node(0);
    Index committed_index = 0;
    while (node.quorum) {
      const auto index = node.quorum->propose_command(std::string(2000, 'x'));
      index ? void(committed_index = *index) : cluster.check_result(node, make_error(index.error()));
    }
    cluster.start_node(0);
    CHECK(node.quorum->get_applied_index() >= committed_index);
  }
}

}  // namespace
}  // namespace mq::quorum
