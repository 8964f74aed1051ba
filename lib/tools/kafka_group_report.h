#pragma once
#include <map>
#include <string>
#include <vector>

#include "client/admin/group_lag.h"
#include "client/admin/group_offsets.h"
#include "protocol/messages/groups.h"

// The tables of kafka-consumer-groups.sh, for scripts that parse them.
namespace mq::tools {

[[nodiscard]] std::string format_kafka_group_list(const std::vector<protocol::ListGroupsResponse::Group>& groups,
                                                  bool includes_type, bool includes_state);
[[nodiscard]] std::string format_kafka_group_offsets(const client::GroupLag& group, bool is_verbose);
[[nodiscard]] std::string format_kafka_group_members(const client::GroupDescription& group, bool is_verbose);
[[nodiscard]] std::string format_kafka_group_state(const client::GroupDescription& group,
                                                   const client::Cluster& cluster, bool is_verbose);
// Returns the text for stderr about a group that is empty or rebalancing, or else an empty string.
[[nodiscard]] std::string format_kafka_group_warning(const client::GroupDescription& group);
[[nodiscard]] std::string format_kafka_offset_resets(const std::vector<client::OffsetResetPlan>& plans);
[[nodiscard]] std::string format_kafka_offset_deletions(const std::map<TopicPartition, Result<>>& results);

}  // namespace mq::tools
