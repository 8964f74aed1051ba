#include "client/admin/replica_assignment.h"

#include <algorithm>

namespace mq::client {
namespace {

// Counts replicas or leaders per broker, for each topic and in total.
class BrokerLoad {
 public:
  void add_replica(const std::string& topic, NodeId node, int count) {
    topic_counts_[topic][node] += count;
    total_counts_[node] += count;
  }
  void transfer_count(const std::string& topic, NodeId source_broker, NodeId target_broker) {
    add_replica(topic, source_broker, -1);
    add_replica(topic, target_broker, 1);
  }
  [[nodiscard]] std::pair<int, int> get_counts(const std::string& topic, NodeId node) {
    return {topic_counts_[topic][node], total_counts_[node]};
  }

  // Balance within a topic takes precedence over total balance, so repeated moves terminate.
  [[nodiscard]] bool is_improved_by_move(const std::string& topic, NodeId source_broker, NodeId target_broker) {
    const int count_difference = get_counts(topic, source_broker).first - get_counts(topic, target_broker).first;
    return count_difference > 1 ||
           (count_difference == 1 && total_counts_[source_broker] - total_counts_[target_broker] > 1);
  }

 private:
  std::map<std::string, std::map<NodeId, int>> topic_counts_;
  std::map<NodeId, int> total_counts_;
};

BrokerLoad compute_replica_load(const ReplicaAssignment& assignment) {
  BrokerLoad load;
  for (const auto& [topic_partition, replicas] : assignment) {
    for (const NodeId node : replicas) load.add_replica(topic_partition.topic, node, 1);
  }
  return load;
}

// Counts the other `replicas` that would share a rack with `node` if it were substituted for `replaced_broker`.
int count_same_rack_replicas(const BrokerRacks& brokers, const std::vector<NodeId>& replicas, NodeId replaced_broker,
                             NodeId node) {
  return std::ranges::count_if(replicas, [&](NodeId replica) {
    return replica != replaced_broker && brokers.contains(replica) && brokers.at(replica) == brokers.at(node);
  });
}

std::optional<NodeId> find_best_replacement(const BrokerRacks& brokers, BrokerLoad& load,
                                            const ReplicaAssignment::value_type& partition, NodeId replaced_broker) {
  const auto& [topic_partition, replicas] = partition;
  std::map<std::tuple<int, std::pair<int, int>, NodeId>, NodeId> ranked_brokers;
  for (const auto& [node, rack] : brokers) {
    if (std::ranges::count(replicas, node) > 0) continue;
    ranked_brokers[{count_same_rack_replicas(brokers, replicas, replaced_broker, node),
                    load.get_counts(topic_partition.topic, node), node}] = node;
  }
  return ranked_brokers.empty() ? std::nullopt : std::optional(ranked_brokers.begin()->second);
}

bool balance_replicas(ReplicaAssignment& assignment, const BrokerRacks& brokers) {
  BrokerLoad load = compute_replica_load(assignment);
  bool has_moved = false;
  for (auto& partition : assignment) {
    for (NodeId& node : partition.second) {
      const auto replacement =
          brokers.contains(node) ? find_best_replacement(brokers, load, partition, node) : std::nullopt;
      if (!replacement) continue;
      const int rack_conflict_reduction = count_same_rack_replicas(brokers, partition.second, node, node) -
                                          count_same_rack_replicas(brokers, partition.second, node, *replacement);
      if (rack_conflict_reduction < 0 ||
          (rack_conflict_reduction == 0 && !load.is_improved_by_move(partition.first.topic, node, *replacement)))
        continue;
      load.transfer_count(partition.first.topic, std::exchange(node, *replacement), *replacement);
      has_moved = true;
    }
  }
  return has_moved;
}

// Transfers leaderships along a chain of partitions, from `source_broker` to a broker whose leader count is at least
// two below `max_leader_count`.
bool transfer_leadership_chain(std::vector<std::vector<NodeId>*>& partitions, std::map<NodeId, int>& leader_counts,
                               NodeId source_broker, int max_leader_count, std::map<NodeId, bool>& unvisited_brokers) {
  unvisited_brokers[source_broker] = false;
  for (const bool is_direct : {true, false}) {
    for (std::vector<NodeId>* replicas : partitions) {
      if (replicas->front() != source_broker) continue;
      for (NodeId& next_broker : *replicas) {
        if (!unvisited_brokers[next_broker] ||
            !(is_direct ? leader_counts[next_broker] < max_leader_count - 1
                        : transfer_leadership_chain(partitions, leader_counts, next_broker, max_leader_count,
                                                    unvisited_brokers)))
          continue;
        --leader_counts[source_broker];
        ++leader_counts[next_broker];
        std::swap(replicas->front(), next_broker);
        return true;
      }
    }
  }
  return false;
}

void balance_leaders(std::vector<std::vector<NodeId>*> partitions, const BrokerRacks& brokers) {
  std::map<NodeId, int> leader_counts;
  std::map<NodeId, bool> eligible_brokers;
  for (const auto* replicas : partitions) ++leader_counts[replicas->front()];
  for (const auto& [node, rack] : brokers) eligible_brokers[node] = true;
  const auto reduce_leader_count = [&](const auto& broker) {
    auto unvisited_brokers = eligible_brokers;
    return transfer_leadership_chain(partitions, leader_counts, broker.first, leader_counts[broker.first],
                                     unvisited_brokers);
  };
  while (std::ranges::any_of(brokers, reduce_leader_count)) {
  }
}

// Counts the pairs of partitions that share a leader: first across all topics, then within each topic.
std::pair<std::int64_t, std::int64_t> compute_leader_imbalance(const ReplicaAssignment& assignment) {
  BrokerLoad load;
  std::pair<std::int64_t, std::int64_t> pair_counts;
  for (const auto& [topic_partition, replicas] : assignment) {
    pair_counts.first += load.get_counts(topic_partition.topic, replicas.front()).second;
    pair_counts.second += load.get_counts(topic_partition.topic, replicas.front()).first;
    load.add_replica(topic_partition.topic, replicas.front(), 1);
  }
  return pair_counts;
}

}  // namespace

Result<ReplicaAssignment> reassign_from_broker(ReplicaAssignment assignment, const BrokerRacks& brokers,
                                               NodeId drained_broker) {
  BrokerLoad load = compute_replica_load(assignment);
  for (auto& partition : assignment) {
    const auto position = std::ranges::find(partition.second, drained_broker);
    if (position == partition.second.end()) continue;
    const auto replacement = find_best_replacement(brokers, load, partition, drained_broker);
    if (!replacement) {
      return make_error(ErrorCode::invalid_replication_factor,
                        "no other broker can host its replica of {}: add one first", partition.first.to_string());
    }
    load.transfer_count(partition.first.topic, drained_broker, *position = *replacement);
  }
  return assignment;
}

ReplicaAssignment balance_assignment(ReplicaAssignment assignment, const BrokerRacks& brokers) {
  while (balance_replicas(assignment, brokers)) {
  }
  for (ReplicaAssignment next_assignment = assignment;; assignment = next_assignment) {
    std::vector<std::vector<NodeId>*> all_partitions;
    std::map<std::string, std::vector<std::vector<NodeId>*>> partitions_by_topic;
    for (auto& [topic_partition, replicas] : next_assignment)
      partitions_by_topic[topic_partition.topic].push_back(all_partitions.emplace_back(&replicas));
    for (const auto& [topic, partitions] : partitions_by_topic) balance_leaders(partitions, brokers);
    balance_leaders(all_partitions, brokers);
    if (compute_leader_imbalance(next_assignment) >= compute_leader_imbalance(assignment)) return assignment;
  }
}

}  // namespace mq::client
