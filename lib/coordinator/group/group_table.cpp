#include "coordinator/group/group_table.h"

namespace mq::coordinator {

bool Group::empty() const {
  return std::visit([](const auto& typed_group) { return typed_group.empty(); }, members);
}

Group& GroupTable::get_or_create_group(const std::string& id) {
  return groups_.try_emplace(id, context_, topic_index_, id).first->second;
}

const Group* GroupTable::find(const std::string& id) const {
  const auto entry = groups_.find(id);
  return entry == groups_.end() ? nullptr : &entry->second;
}

std::vector<std::string> GroupTable::list_groups_with_offsets(const std::string& topic) const {
  std::vector<std::string> group_ids;
  for (auto entry = topic_index_.lower_bound({topic, {}}); entry != topic_index_.end() && entry->first == topic;
       ++entry)
    group_ids.emplace_back(entry->second);
  return group_ids;
}

bool GroupTable::has_capacity_for(const std::string& id) {
  return groups_.contains(id) || id_limit_.check_capacity(groups_.size(), context_.config.max_ids, "groups");
}

void GroupTable::remove_group_if_unused(const std::string& id) {
  const Group* group = find(id);
  if (!group || !group->offsets.empty()) return;
  if (std::visit([](const auto& typed_group) { return typed_group.is_unused(); }, group->members)) groups_.erase(id);
}

void GroupTable::erase_offsets(const std::string& id, Group& group, const std::vector<TopicPartition>& partitions) {
  for (const TopicPartition& partition : partitions) {
    context_.changes.erase(OffsetKey{id, partition});
    group.offsets.erase(partition);
  }
}

void GroupTable::erase_group(const std::string& id) {
  Group& group = get_or_create_group(id);
  erase_offsets(id, group, group.offsets.select_offsets([](auto&&...) { return true; }));
  std::visit([](auto& typed_group) { typed_group.erase_records(); }, group.members);
  groups_.erase(id);
}

}  // namespace mq::coordinator
