#include "coordinator/group/assignors.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace mq::coordinator {
namespace {

class UniformAssignment {
 public:
  UniformAssignment(std::span<const SubscribedTopic> topics, std::span<const Subscriber> members)
      : topics_(topics), members_(members), partition_counts_(members.size()) {
    for (const SubscribedTopic& topic : topics) {
      owners_.emplace_back(topic.partitions, no_member);
      partition_count_ += topic.partitions;
    }
    for (std::size_t member_index = 0; member_index < members.size(); ++member_index) {
      for (const PartitionId& partition : members[member_index].previous_partitions)
        retain_assignment(member_index, partition);
      members_by_load_[members[member_index].subscription].emplace(partition_counts_[member_index], member_index);
    }
  }

  std::vector<PartitionIds> compute_assignment() {
    // Taking from the most loaded members first means that, with equal subscriptions, no partition moves twice.
    const std::size_t partition_quota = partition_count_ / members_.size();
    for (const std::size_t load : {no_member, partition_quota + 1, partition_quota}) move_from_members_above(load);
    for (int pass = 0; pass < max_passes && move_from_members_above(0);) ++pass;

    std::vector<PartitionIds> assignment(members_.size());
    for (std::size_t topic_index = 0; topic_index < topics_.size(); ++topic_index) {
      for (std::int32_t index = 0; const std::size_t owner : owners_[topic_index]) {
        assignment[owner].push_back({topics_[topic_index].id, index++});
      }
    }
    return assignment;
  }

 private:
  static constexpr std::size_t no_member = std::numeric_limits<std::size_t>::max();
  static constexpr int max_passes = 10;
  using LoadAndMember = std::pair<std::size_t, std::size_t>;

  void retain_assignment(std::size_t member_index, PartitionId partition) {
    const auto topic = std::ranges::lower_bound(topics_, partition.topic, {}, &SubscribedTopic::id);
    if (topic == topics_.end() || topic->id != partition.topic || partition.index >= topic->partitions) return;
    std::size_t& owner = owners_[topic - topics_.begin()][partition.index];
    if (owner != no_member || !std::ranges::binary_search(topic->subscriptions, members_[member_index].subscription))
      return;
    owner = member_index;
    ++partition_counts_[member_index];
  }

  // Partitions without an owner always move. A member loses its highest partitions first, as in Kafka.
  bool move_from_members_above(std::size_t load) {
    bool has_moved = false;
    for (std::size_t topic_index = 0; topic_index < topics_.size(); ++topic_index) {
      std::vector<std::size_t>& owners = owners_[topic_index];
      for (std::size_t index = 0; index < owners.size(); ++index) {
        std::size_t& owner = owners[load == no_member ? index : owners.size() - 1 - index];
        if (owner != no_member && partition_counts_[owner] <= load) continue;
        const auto [min_load, assignee] = find_least_loaded_member(topics_[topic_index]);
        if (owner != no_member && partition_counts_[owner] < min_load + 2) continue;
        if (owner != no_member) adjust_partition_count(owner, -1);
        adjust_partition_count(owner = assignee, +1);
        has_moved = true;
      }
    }
    return has_moved;
  }

  [[nodiscard]] LoadAndMember find_least_loaded_member(const SubscribedTopic& topic) const {
    LoadAndMember min_load{no_member, no_member};
    for (const std::size_t subscription : topic.subscriptions) {
      min_load = std::min(min_load, *members_by_load_.at(subscription).begin());
    }
    return min_load;
  }

  void adjust_partition_count(std::size_t member_index, int delta) {
    std::set<LoadAndMember>& members_by_load = members_by_load_.at(members_[member_index].subscription);
    auto entry = members_by_load.extract({partition_counts_[member_index], member_index});
    entry.value().first = partition_counts_[member_index] += delta;
    members_by_load.insert(std::move(entry));
  }

  std::span<const SubscribedTopic> topics_;
  std::span<const Subscriber> members_;
  std::vector<std::vector<std::size_t>> owners_;  // Indexed by topic and partition.
  std::vector<std::size_t> partition_counts_;
  std::map<std::size_t, std::set<LoadAndMember>> members_by_load_;  // Keyed by subscription index.
  std::size_t partition_count_ = 0;
};

}  // namespace

std::vector<PartitionIds> assign_uniformly(std::span<const SubscribedTopic> topics,
                                           std::span<const Subscriber> members) {
  return members.empty() ? std::vector<PartitionIds>{} : UniformAssignment(topics, members).compute_assignment();
}

std::vector<PartitionIds> assign_with_sharing(std::span<const SubscribedTopic> topics,
                                              std::span<const Subscriber> members) {
  std::vector<PartitionIds> assignment = assign_uniformly(topics, members);
  std::map<PartitionId, std::size_t> extra_member_counts;
  for (std::size_t member_index = 0; member_index < members.size(); ++member_index) {
    if (!assignment[member_index].empty()) continue;
    const Subscriber& member = members[member_index];
    // Of the least shared partitions, the member prefers one that it had before.
    std::optional<std::tuple<std::size_t, bool, PartitionId>> best_candidate;
    for (const SubscribedTopic& topic : topics) {
      if (!std::ranges::binary_search(topic.subscriptions, member.subscription)) continue;
      for (PartitionId partition{topic.id, 0}; partition.index < topic.partitions; ++partition.index) {
        const std::tuple candidate(extra_member_counts[partition],
                                   !std::ranges::binary_search(member.previous_partitions, partition), partition);
        if (!best_candidate || candidate < *best_candidate) best_candidate = candidate;
      }
    }
    if (best_candidate)
      ++extra_member_counts[assignment[member_index].emplace_back(std::get<PartitionId>(*best_candidate))];
  }
  return assignment;
}

std::vector<PartitionIds> assign_ranges(std::span<const SubscribedTopic> topics, std::span<const Subscriber> members) {
  std::vector<PartitionIds> assignment(members.size());
  std::vector<std::size_t> assignees;
  for (const SubscribedTopic& topic : topics) {
    assignees.clear();
    for (std::size_t member_index = 0; member_index < members.size(); ++member_index) {
      if (std::ranges::binary_search(topic.subscriptions, members[member_index].subscription))
        assignees.push_back(member_index);
    }
    std::int32_t next_partition = 0;
    for (std::size_t rank = 0; next_partition < topic.partitions; ++rank) {
      std::size_t partition_count =
          topic.partitions / assignees.size() + (rank < topic.partitions % assignees.size() ? 1 : 0);
      for (; partition_count > 0; --partition_count)
        assignment[assignees[rank]].push_back({topic.id, next_partition++});
    }
  }
  return assignment;
}

}  // namespace mq::coordinator
