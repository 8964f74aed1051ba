#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/text.h"
#include "unit/quorum/cluster.h"

namespace mq::quorum {
namespace {

void partition_network(Cluster& cluster) {
  cluster.network.blocked_links.clear();
  const std::uint64_t partition_mask = cluster.random.next_value();
  const bool is_asymmetric = cluster.random.next_bool(0.3);
  for (int sender = 0; sender < cluster.size(); ++sender) {
    for (int receiver = 0; receiver < cluster.size(); ++receiver) {
      if ((partition_mask >> sender & 1) != (partition_mask >> receiver & 1) && (!is_asymmetric || sender < receiver))
        cluster.network.blocked_links.emplace(sender, receiver);
    }
  }
}

// A wiped voter can be replaced only by a majority of the old voters, so at most one node may be wiped at a time.
bool can_wipe(Cluster& cluster) {
  return cluster.has_converged() && cluster.find_leader()->quorum->get_voters().size() >= 3 &&
         std::ranges::all_of(std::views::iota(0, cluster.size()),
                             [&](int id) { return cluster[id].quorum != nullptr; });
}

void inject_fault(Cluster& cluster) {
  Cluster::Node* leader = cluster.find_leader();
  Cluster::Node& node =
      leader && cluster.random.next_bool(0.4) ? *leader : cluster[cluster.random.next_below(cluster.size())];
  switch (cluster.random.next_below(14)) {
    case 0:
      return partition_network(cluster);
    case 1:
    case 2:
      return cluster.network.blocked_links.clear();
    case 3:
      return cluster.stop_node(node.id);
    case 4:
      node.quorum.reset();
      return node.disk.simulate_power_failure();
    case 5:
      return node.disk.fail_power_after(cluster.random.next_below(12));
    case 6:
      if (node.quorum) node.quorum->transfer_leadership();
      return;
    case 7:
      if (node.quorum && leader) node.quorum->on_peer_disconnected(NodeId(leader->id));
      return;
    case 8:
      // A bootstrap node with no configured peers would create another cluster after a wipe.
      if (!can_wipe(cluster) || (node.id == 0 && cluster.get_initial_node_count() == 1)) return;
      cluster.stop_node(node.id);
      return node.disk.erase_all_files();
    case 9:
      if (cluster.size() < 7 && cluster.random.next_bool(0.2)) cluster.add_node();
      return;
    default:
      return cluster.start_all();
  }
}

void run_simulation(std::uint64_t seed) {
  sim::Random random(seed);
  const std::size_t snapshot_interval = 4 + random.next_below(40);
  Cluster cluster(1 + random.next_below(5), seed, snapshot_interval);
  cluster.network = {.loss = 0.05 * random.next_below(4),
                     .duplication_rate = 0.05 * random.next_below(3),
                     .long_delay = 0.05 * random.next_below(3),
                     .latency = 100us * (1 + random.next_below(50))};
  for (int round = 0; round < 150; ++round) {
    if (random.next_bool(0.35)) inject_fault(cluster);
    for (int id = 0; id < cluster.size(); ++id) {
      if (!cluster[id].quorum) continue;
      const auto proposal_result = cluster[id].quorum->propose_command(std::to_string(random.next_value()));
      if (!proposal_result && get_error_code(proposal_result) != ErrorCode::not_controller)
        cluster.check_result(cluster[id], make_error(proposal_result.error()));
    }
    cluster.run_for(1ms * random.next_below(random.next_bool(0.1) ? 800 : 60));
  }

  cluster.network = {};
  for (int id = 0; id < cluster.size(); ++id) cluster[id].disk.fail_power_after(1'000'000);
  cluster.run_for(1s);
  cluster.start_all();
  cluster.commit_command("last");
  const std::size_t expected_voter_count = std::min(cluster.size(), 5);
  const bool has_recovered = cluster
                                 .run_until([&] {
                                   return cluster.has_converged() &&
                                          cluster.find_leader()->quorum->get_voters().size() == expected_voter_count;
                                 })
                                 .has_value();
  INFO(cluster.describe_nodes());
  REQUIRE(has_recovered);
  for (int id = 0; id < cluster.size(); ++id) REQUIRE(cluster[id].digest == cluster.find_leader()->digest);
}

std::uint64_t get_environment_number(const char* name, std::uint64_t default_value) {
  const char* text = std::getenv(name);
  return text ? parse_integer<std::uint64_t>(text).value() : default_value;
}

TEST_CASE("nodes agree and recover under loss, partitions, power failures and wipes") {
  const std::uint64_t first_seed = get_environment_number("MQ_SEED", 1);
  for (std::uint64_t seed = first_seed; seed < first_seed + get_environment_number("MQ_RUNS", 40); ++seed) {
    CAPTURE(seed);
    CHECK_NOTHROW(run_simulation(seed));
  }
}

}  // namespace
}  // namespace mq::quorum
