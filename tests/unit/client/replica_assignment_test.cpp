#include "client/admin/replica_assignment.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <ranges>
#include <set>

namespace mq::client {
namespace {

int compute_imbalance(const BrokerRacks& brokers, const ReplicaAssignment& assignment, bool counts_only_leaders) {
  std::map<NodeId, int> replica_counts;
  for (const auto& [node, rack] : brokers) replica_counts[node];
  for (const auto& [partition, replicas] : assignment) {
    for (const NodeId node : replicas | std::views::take(counts_only_leaders ? 1 : replicas.size()))
      ++replica_counts[node];
  }
  const auto [min_count, max_count] = std::ranges::minmax(replica_counts | std::views::values);
  return max_count - min_count;
}

TEST_CASE("an expanded cluster is balanced, and balancing is idempotent") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<NodeId> original_brokers{NodeId(1), NodeId(2), NodeId(3)};
    BrokerRacks brokers;
    for (int node = 3 + random() % 6; node > 0; --node) brokers[NodeId(node)];
    ReplicaAssignment assignment;
    const int replication_factor = 2 + random() % 2;
    for (int topic = 1 + random() % 6; topic > 0; --topic) {
      for (int index = random() % 12; index >= 0; --index) {
        std::ranges::shuffle(original_brokers, random);
        assignment[{std::to_string(topic), index}] = {original_brokers.begin(),
                                                      original_brokers.begin() + replication_factor};
      }
    }
    const ReplicaAssignment balanced_assignment = balance_assignment(assignment, brokers);
    CHECK(compute_imbalance(brokers, balanced_assignment, false) <= 1);
    CHECK(compute_imbalance(brokers, balanced_assignment, true) <= 1);
    for (const auto& [partition, replicas] : balanced_assignment)
      CHECK(std::ssize(std::set(replicas.begin(), replicas.end())) == replication_factor);
    CHECK(balance_assignment(balanced_assignment, brokers) == balanced_assignment);
  }
}

TEST_CASE("a replica of a removed broker is reassigned to a rack that the partition does not use") {
  const BrokerRacks brokers{{NodeId(1), "a"}, {NodeId(2), "a"}, {NodeId(3), "b"}, {NodeId(4), "b"}};
  const ReplicaAssignment assignment{{{"t", 0}, {NodeId(1), NodeId(3)}}, {{"t", 1}, {NodeId(4)}}};
  CHECK(reassign_from_broker(assignment, brokers, NodeId(3))->at({"t", 0}) == std::vector{NodeId(1), NodeId(4)});
  CHECK(!reassign_from_broker(assignment, {{NodeId(1), "a"}}, NodeId(3)));
}

}  // namespace
}  // namespace mq::client
