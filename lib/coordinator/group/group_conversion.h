#pragma once
#include <string>

#include "coordinator/group/group_table.h"

// The online conversion between a classic group and a consumer group (KIP-848). Both functions destroy the alternative
// of Group::Members that they convert, and keep the offsets.
namespace mq::coordinator {

// Converts the group that `join_request` names, if that is a classic group with members. A failure changes nothing.
[[nodiscard]] Result<> upgrade_group_if_classic(GroupContext& context, GroupTable& groups,
                                                const ConsumerGroup::Request& join_request);
// Converts group `id` if it is a consumer group that has members, all of which use the classic protocol.
void downgrade_group_if_possible(GroupContext& context, GroupTable& groups, const std::string& id);

}  // namespace mq::coordinator
