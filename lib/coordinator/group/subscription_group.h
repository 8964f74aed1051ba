#pragma once
#include <span>
#include <vector>

#include "coordinator/group/modern_group.h"
#include "coordinator/group/subscriptions.h"

namespace mq::coordinator {

// `partitions` must be sorted.
template <class Topic>
[[nodiscard]] std::vector<Topic> group_by_topic(const auto& partitions) {
  std::vector<Topic> topics;
  for (const PartitionId& partition : partitions) {
    if (topics.empty() || topics.back().id != partition.topic) topics.emplace_back().id = partition.topic;
    topics.back().partitions.push_back(partition.index);
  }
  return topics;
}

[[nodiscard]] PartitionIds flatten_topics(const auto& topics) {
  PartitionIds partitions;
  for (const auto& topic : topics) {
    for (const std::int32_t index : topic.partitions) partitions.push_back({topic.id, index});
  }
  std::ranges::sort(partitions);
  return partitions;
}

// A ModernGroup whose members subscribe to topics, and have a field `PartitionIds target`.
template <class Member, class Keys>
class SubscriptionGroup : public ModernGroup<Member, Keys> {
 public:
  using ModernGroup<Member, Keys>::ModernGroup;
  using ModernGroup<Member, Keys>::replay_record;

  void replay_record(StoredRecord<typename Keys::Target> record) {
    if (record.value) this->members_[record.key.member].target = flatten_topics(record.value->topics);
  }

 protected:
  // Implements update_targets(). `assignor` gets the members in the order of `members`.
  void assign_partitions(std::span<Member* const> members, Assignor assignor) {
    Subscriptions subscriptions(*this->context_.image);
    std::vector<Subscriber> subscribers;
    subscribers.reserve(members.size());
    for (const Member* member : members)
      subscribers.push_back({subscriptions.add_subscription(member->member_metadata), member->target});
    if (!this->update_topics_hash(subscriptions.compute_hash())) return;
    auto targets = assignor(subscriptions.get_topics(), subscribers);
    for (std::size_t index = 0; index < members.size(); ++index) {
      if (members[index]->target == targets[index]) continue;
      members[index]->target = std::move(targets[index]);
      store_target(*members[index]);
    }
  }

  [[nodiscard]] std::vector<Member*> list_members() {
    std::vector<Member*> members;
    members.reserve(this->members_.size());
    for (auto& [id, member] : this->members_) members.push_back(&member);
    return members;
  }

  void store_target(const Member& member) {
    this->context_.changes.put_record(typename Keys::Target{this->id_, member.id},
                                      {group_by_topic<AssignedTopic>(member.target)});
  }

  [[nodiscard]] protocol::ConsumerGroupDescribeResponse::Assignment describe_assignment(const auto& partitions) const {
    const metadata::Image& image = *this->context_.image;
    auto topics = group_by_topic<protocol::ConsumerGroupDescribeResponse::Topic>(partitions);
    std::erase_if(topics, [&](const auto& topic) { return !image.find_topic(topic.id); });
    for (auto& topic : topics) topic.name = image.find_topic(topic.id)->name;
    return {std::move(topics)};
  }
};

}  // namespace mq::coordinator
