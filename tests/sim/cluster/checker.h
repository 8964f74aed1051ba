#pragma once
#include <set>

#include "sim/cluster/cluster.h"

namespace mq::sim {

// Throws std::runtime_error if `condition` is false. All invariant violations are reported this way.
template <class... Args>
void require_invariant(bool condition, fmt::format_string<Args...> message_text, Args&&... args) {
  if (!condition) throw std::runtime_error(fmt::format(message_text, std::forward<Args>(args)...));
}

// The fields of a record that the checker compares.
struct Entry {
  std::optional<std::string> key;
  std::optional<std::string> value;
  ProducerId producer;
  bool is_control = false;
  friend bool operator==(const Entry&, const Entry&) = default;
};

using Entries = std::map<Offset, Entry>;

[[nodiscard]] Entries parse_entries(std::string_view batches);

// Inspects every replica after every step. A record is committed when the first replica raises its high watermark above
// the record's offset. From then on every replica and consumer must have the same record at that offset.
class InvariantChecker {
 public:
  explicit InvariantChecker(Cluster& cluster);

  enum class RetentionPolicy { everything, latest_of_each_key };
  void watch_partition(const TopicPartition& name, RetentionPolicy retention_policy) {
    partitions_[name].retention_policy = retention_policy;
  }
  [[nodiscard]] std::vector<TopicPartition> list_watched_partitions() const;
  [[nodiscard]] const Entries& get_committed_entries(const TopicPartition& name) const {
    return partitions_.at(name).committed_entries;
  }
  // Returns zero for a partition that is not watched.
  [[nodiscard]] Offset get_committed_end(const TopicPartition& name) const {
    return partitions_.contains(name) ? partitions_.at(name).end : Offset(0);
  }

  // Checks that `entry`, which a client received in an acknowledgement or a fetch, is committed at `offset`.
  void check_client_result(const TopicPartition& name, Offset offset, const Entry& entry);
  // A client task cannot throw, so its violation is stored until the next step.
  void report_violation(std::string violation) { violation_ = violation_.value_or(std::move(violation)); }

  // Returns true if every replica is in sync and has the same log end offset. Otherwise sets `reason`.
  [[nodiscard]] bool has_converged(std::string& reason);
  // Checks that every replica holds the committed records that it must retain. Call after has_converged().
  void check_final_state();

 private:
  struct ReplicaState {
    std::weak_ptr<replication::Replica> replica;
    Offset checked_end_offset;
    LeaderEpoch last_leader_epoch;
  };
  struct PartitionState {
    RetentionPolicy retention_policy = RetentionPolicy::everything;
    Entries committed_entries;
    Offset end{0};
    LeaderEpoch epoch;  // The latest leader epoch in which a record was committed.
    std::map<NodeId, ReplicaState> replicas;
    // The highest high watermark of a replica whose files could not be read. Client results from `end` to this offset
    // are checked once another replica has committed them.
    Offset unreadable_end;
    std::vector<std::pair<Offset, Entry>> deferred_results;
  };

  void after_step(NodeId node);
  void check_replica(NodeId node, const TopicPartition& name, PartitionState& partition_state,
                     replication::Replica& replica);
  static void check_range(NodeId node, const TopicPartition& name, const PartitionState& partition_state,
                          const Entries& stored_entries, Offset start_offset, Offset end_offset);

  Cluster& cluster_;
  std::map<TopicPartition, PartitionState> partitions_;
  std::optional<std::string> violation_;
};

}  // namespace mq::sim
