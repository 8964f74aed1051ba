#include "coordinator/group/group_conversion.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "coordinator/group/classic_protocol_adapter.h"

namespace mq::coordinator {

Result<> upgrade_group_if_classic(GroupContext& context, GroupTable& groups,
                                  const ConsumerGroup::Request& join_request) {
  const std::string& id = join_request.group;
  ClassicGroup* classic_group = groups.find_as<ClassicGroup>(id);
  if (!classic_group || classic_group->empty()) return {};
  const auto make_upgrade_error = [&](ErrorCode code, std::string_view reason) {
    return make_error(code, "cannot convert classic group {} to a consumer group: {}", quote(id), reason);
  };
  if (const std::string& protocol_type = classic_group->get_protocol_type(); protocol_type != "consumer") {
    return make_upgrade_error(ErrorCode::group_id_not_found,
                              fmt::format("its protocol type is {}, not 'consumer'", quote(protocol_type)));
  }
  const ClassicGroupSnapshot snapshot = classic_group->make_snapshot();
  auto members = ClassicProtocolAdapter::convert_members(snapshot, *context.image);
  if (!members) return make_upgrade_error(members.error().code, members.error().message);
  const auto is_replaced = [&](const ConsumerMember& member) {
    return join_request.instance && member.member_metadata.instance == join_request.instance;
  };
  if (members->size() >= context.config.max_size && std::ranges::none_of(*members, is_replaced))
    return make_upgrade_error(ErrorCode::group_max_size_reached, "it has as many members as group.max.size allows");

  log::info("converting classic group {} with {} members to a consumer group", quote(id), members->size());
  classic_group->remove_all_members();
  classic_group->erase_records();
  auto& consumer_group = groups.get_or_create_group(id).members.emplace<ConsumerGroup>(context, id);
  ClassicProtocolAdapter(consumer_group).restore_members(std::move(*members), snapshot.generation);
  return {};
}

void downgrade_group_if_possible(GroupContext& context, GroupTable& groups, const std::string& id) {
  ConsumerGroup* consumer_group = groups.find_as<ConsumerGroup>(id);
  if (!consumer_group) return;
  ClassicProtocolAdapter adapter(*consumer_group);
  if (!adapter.has_only_classic_members()) return;
  ClassicGroupSnapshot snapshot = adapter.make_snapshot();
  log::info("converting consumer group {} with {} members to a classic group", quote(id), snapshot.members.size());
  adapter.erase_records();
  groups.get_or_create_group(id).members.emplace<ClassicGroup>(context, id).restore_snapshot(std::move(snapshot));
}

}  // namespace mq::coordinator
