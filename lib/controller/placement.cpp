#include "controller/placement.h"

#include <set>

namespace mq::controller {
namespace {

using metadata::Broker;
using metadata::NodeIds;

bool is_cordoned(const metadata::Image& image, NodeId node) {
  return !image.get_config(node, {}).get<"cordoned.log.dirs">().empty();
}

// Returns the first broker of each rack, then the second broker of each rack, and so on, so that adjacent brokers are
// in different racks.
std::vector<const Broker*> list_brokers_by_rack(const metadata::Image& image) {
  std::map<std::optional<std::string>, int> rack_counts;
  std::multimap<int, const Broker*> brokers_by_rack_index;
  for (const auto& [id, broker] : image.get_brokers()) {
    if (broker.is_alive() && !is_cordoned(image, id))
      brokers_by_rack_index.emplace(rack_counts[broker.rack]++, &broker);
  }
  std::vector<const Broker*> broker_ring;
  for (const auto& [index, broker] : brokers_by_rack_index) broker_ring.push_back(broker);
  return broker_ring;
}

NodeIds assign_partition_replicas(const std::vector<const Broker*>& broker_ring, std::size_t index,
                                  std::size_t replication_factor) {
  // Each cycle gives a leader different followers, so that a failed broker's load spreads over all other brokers.
  const std::size_t cycle_index = index / broker_ring.size();
  std::vector<const Broker*> candidate_brokers{broker_ring[index % broker_ring.size()]};
  for (std::size_t i = 0; i + 1 < broker_ring.size(); ++i) {
    candidate_brokers.push_back(
        broker_ring[(index + 1 + (cycle_index + i) % (broker_ring.size() - 1)) % broker_ring.size()]);
  }
  std::set<std::optional<std::string>> racks;
  NodeIds replicas;
  for (const bool requires_new_rack : {true, false}) {
    for (const Broker* broker : candidate_brokers) {
      const bool is_eligible =
          requires_new_rack ? racks.insert(broker->rack).second : !metadata::contains(replicas, broker->id);
      if (is_eligible && replicas.size() < replication_factor) replicas.push_back(broker->id);
    }
  }
  return replicas;
}

}  // namespace

Result<std::vector<NodeIds>> assign_replicas(const metadata::Image& image, std::int32_t partition_count,
                                             std::int32_t replication_factor) {
  if (replication_factor > std::ssize(image.get_brokers())) {
    return make_error(ErrorCode::invalid_replication_factor,
                      "replication factor {} is more than the number of brokers, {}", replication_factor,
                      image.get_brokers().size());
  }
  const auto broker_ring = list_brokers_by_rack(image);
  if (broker_ring.empty())
    return make_error(ErrorCode::invalid_replication_factor, "no broker is alive to hold a replica");
  NodeIds fenced_brokers;
  for (const auto& [id, broker] : image.get_brokers()) {
    if (!broker.is_alive() && !is_cordoned(image, id)) fenced_brokers.push_back(id);
  }
  if (const std::size_t usable_count = broker_ring.size() + fenced_brokers.size();
      std::cmp_greater(replication_factor, usable_count)) {
    return make_error(ErrorCode::invalid_replication_factor,
                      "replication factor {} is more than the number of brokers that are not being drained, {}",
                      replication_factor, usable_count);
  }

  std::vector<NodeIds> assignment;
  for (std::size_t index = image.get_partition_count(); std::ssize(assignment) < partition_count; ++index) {
    NodeIds& replicas = assignment.emplace_back(assign_partition_replicas(broker_ring, index, replication_factor));
    for (std::size_t i = index; std::ssize(replicas) < replication_factor; ++i) {
      replicas.push_back(fenced_brokers[i % fenced_brokers.size()]);
    }
  }
  return assignment;
}

NodeIds extend_placement(const metadata::Image& image, NodeIds replicas, std::int32_t partition_index,
                         std::int32_t replication_factor) {
  const auto broker_ring = list_brokers_by_rack(image);
  for (const bool requires_new_rack : {true, false}) {
    for (std::size_t i = 0; i < broker_ring.size() && std::ssize(replicas) < replication_factor; ++i) {
      const Broker& broker = *broker_ring[(partition_index + i) % broker_ring.size()];
      const auto has_conflict = [&](NodeId node) {
        return node == broker.id ||
               (requires_new_rack && image.find_broker(node) && image.find_broker(node)->rack == broker.rack);
      };
      if (std::ranges::none_of(replicas, has_conflict)) replicas.push_back(broker.id);
    }
  }
  return replicas;
}

Result<> check_placement(const metadata::Image& image, const NodeIds& replicas) {
  if (replicas.empty())
    return make_error(ErrorCode::invalid_replica_assignment, "a partition needs at least one replica");
  std::set<NodeId> distinct_nodes;
  for (const NodeId node : replicas) {
    if (!image.find_broker(node))
      return make_error(ErrorCode::invalid_replica_assignment, "there is no broker {}", node);
    if (!distinct_nodes.insert(node).second) {
      return make_error(ErrorCode::invalid_replica_assignment, "broker {} is named twice for one partition", node);
    }
  }
  return {};
}

}  // namespace mq::controller
