#pragma once
#include <variant>

#include "coordinator/group/classic_group.h"
#include "coordinator/group/consumer_group.h"
#include "coordinator/group/offsets.h"
#include "coordinator/group/share_group.h"
#include "coordinator/group/streams_group.h"
#include "coordinator/id_limit.h"

namespace mq::coordinator {

struct Group {
  Group(GroupContext& context, TopicGroupIndex& index, const std::string& id)
      : members(std::in_place_type<ClassicGroup>, context, id), offsets(index, id) {}

  using Members = std::variant<ClassicGroup, ConsumerGroup, ShareGroup, StreamsGroup>;

  Members members;
  Offsets offsets;

  // Returns true if the group has no members.
  [[nodiscard]] bool empty() const;
  // A share group has no committed offsets, never expires, and keeps its type.
  [[nodiscard]] bool is_share_group() const { return std::holds_alternative<ShareGroup>(members); }
};

// The groups of one coordinator, by group id.
class GroupTable {
 public:
  explicit GroupTable(GroupContext& context) : context_(context) {}

  [[nodiscard]] auto begin(this auto& self) { return self.groups_.begin(); }
  [[nodiscard]] auto end(this auto& self) { return self.groups_.end(); }
  [[nodiscard]] bool empty() const { return groups_.empty(); }

  [[nodiscard]] Group& get_or_create_group(const std::string& id);
  [[nodiscard]] const Group* find(const std::string& id) const;
  // Returns null if the group does not exist, or has another type.
  template <class GroupType>
  [[nodiscard]] auto* find_as(this auto& self, const std::string& id) {
    const auto entry = self.groups_.find(id);
    return entry == self.groups_.end() ? nullptr : std::get_if<GroupType>(&entry->second.members);
  }
  [[nodiscard]] std::vector<std::string> list_groups_with_offsets(const std::string& topic) const;
  // Returns true if the group exists, or if coordinator.max.ids allows another group.
  [[nodiscard]] bool has_capacity_for(const std::string& id);
  void remove_group_if_unused(const std::string& id);

  // erase_offsets() and erase_group() write tombstones.
  void erase_offsets(const std::string& id, Group& group, const std::vector<TopicPartition>& partitions);
  void erase_group(const std::string& id);

 private:
  GroupContext& context_;
  TopicGroupIndex topic_index_;
  std::map<std::string, Group> groups_;
  IdLimit id_limit_;
};

}  // namespace mq::coordinator
