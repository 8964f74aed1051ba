#pragma once
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "coordinator/records.h"

namespace mq::coordinator {

// The pairs of topic name and group id for which a committed or pending offset exists.
using TopicGroupIndex = std::set<std::pair<std::string, std::string_view>>;

// One group's offsets.
class Offsets {
 public:
  struct Commit {
    OffsetValue value;
    // The offset with the higher sequence takes precedence, regardless of the order of the markers.
    std::uint64_t sequence = 0;
  };
  using Commits = std::map<TopicPartition, Commit>;

  // Maintains the entries of `group_id` in `index`. This object must be empty if it is destroyed before `index`.
  Offsets(TopicGroupIndex& index, std::string group_id) : index_(index), group_id_(std::move(group_id)) {}
  Offsets(const Offsets&) = delete;

  void commit_offset(const TopicPartition& partition, OffsetValue value);
  void commit_in_transaction(ProducerId producer, const TopicPartition& partition, OffsetValue value);
  void end_transaction(ProducerId producer, bool should_commit);
  // Also removes the pending offsets of `partition` from open transactions.
  void erase(const TopicPartition& partition);

  [[nodiscard]] const Commits& get_committed_offsets() const { return committed_offsets_; }
  [[nodiscard]] bool is_pending(const TopicPartition& partition) const { return pending_offsets_.contains(partition); }
  [[nodiscard]] bool empty() const { return committed_offsets_.empty() && pending_offsets_.empty(); }
  // Returns the partitions whose committed or pending offset satisfies `predicate`. With `topic`, only the offsets of
  // that topic are visited.
  [[nodiscard]] std::vector<TopicPartition> select_offsets(
      const std::function<bool(const TopicPartition&, const OffsetValue&)>& predicate,
      const std::optional<std::string>& topic = std::nullopt) const;

 private:
  void unindex_if_unused(const std::string& topic);

  TopicGroupIndex& index_;
  std::string group_id_;
  Commits committed_offsets_;
  std::map<TopicPartition, std::map<ProducerId, Commit>> pending_offsets_;
  // The partitions for which each producer has an entry in `pending_offsets_`.
  std::map<ProducerId, std::set<TopicPartition>> partitions_by_producer_;
  std::uint64_t commit_count_ = 0;
};

}  // namespace mq::coordinator
