#include "client/sticky_assignor.h"

#include <algorithm>

namespace mq::client {
namespace {

struct StickyMember {
  std::string id;
  std::int32_t generation = -1;
  std::size_t partition_count = 0;
};

struct StickyPartition {
  const std::vector<StickyMember*>* subscribers = nullptr;
  StickyMember* owner = nullptr;
  StickyMember* target = nullptr;
};

// Moves `partition` to its least loaded subscriber if it has no target, or if that improves the balance.
bool improve_target(StickyPartition& partition) {
  StickyMember* candidate = std::ranges::min(*partition.subscribers, {}, &StickyMember::partition_count);
  if (partition.target && partition.target->partition_count <= candidate->partition_count + 1) return false;
  if (partition.target) --partition.target->partition_count;
  ++candidate->partition_count;
  partition.target = candidate;
  return true;
}

}  // namespace

std::map<std::string, protocol::ConsumerAssignment> assign_cooperatively(
    const std::map<std::string, protocol::ConsumerSubscription>& subscriptions,
    const std::map<std::string, std::int32_t>& partition_counts) {
  std::map<std::string, StickyMember> members;
  std::map<std::string, std::vector<StickyMember*>> subscribers;
  for (const auto& [id, subscription] : subscriptions) {
    members[id] = {id, subscription.generation};
    for (const std::string& topic : subscription.topics) subscribers[topic].push_back(&members[id]);
  }
  std::map<TopicPartition, StickyPartition> partitions;
  for (const auto& [topic, count] : partition_counts) {
    if (!subscribers.contains(topic)) continue;
    for (std::int32_t index = 0; index < count; ++index) partitions[{topic, index}] = {&subscribers[topic]};
  }
  for (auto& [id, member] : members) {
    for (const TopicPartition& owned_partition : protocol::flatten_partitions(subscriptions.at(id).owned_partitions)) {
      const auto entry = partitions.find(owned_partition);
      if (entry == partitions.end()) continue;
      // A member that missed a rebalance may claim a partition that has been assigned again.
      StickyMember*& owner = entry->second.owner;
      if (!owner || owner->generation < member.generation) owner = &member;
    }
  }

  for (auto& [name, partition] : partitions) {
    if (!std::ranges::contains(*partition.subscribers, partition.owner)) continue;
    partition.target = partition.owner;
    ++partition.target->partition_count;
  }
  for (auto& [name, partition] : partitions) {
    if (!partition.target) improve_target(partition);
  }
  // Each move lowers the sum of the squared partition counts, so the loop terminates.
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (auto& [name, partition] : partitions) has_moved |= improve_target(partition);
  }

  std::map<std::string, protocol::ConsumerAssignment> assignments;
  for (const auto& [name, partition] : partitions) {
    if (partition.owner && partition.owner != partition.target) continue;
    protocol::get_or_add_partitions(assignments[partition.target->id].topics, name.topic).push_back(name.partition);
  }
  return assignments;
}

}  // namespace mq::client
