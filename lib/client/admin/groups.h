#pragma once
#include <string>
#include <vector>

#include "client/cluster.h"
#include "protocol/messages/groups.h"

// Listing and deleting groups.
namespace mq::client {

Task<Result<std::vector<protocol::ListGroupsResponse::Group>>> list_groups(Cluster& cluster);
// Fails if a partition of __consumer_offsets has no leader. No broker lists the groups of such a partition.
// Requires Cluster::load_all_topics().
[[nodiscard]] Result<> check_group_coordinators(const Cluster& cluster);

// Returns false for share groups, Streams groups, and the groups of Kafka Connect's workers.
[[nodiscard]] bool is_consumer_group(const protocol::ListGroupsResponse::Group& group);
Task<Result<std::vector<std::string>>> list_consumer_group_names(Cluster& cluster);

Task<Result<>> delete_group(Cluster& cluster, std::string name);

}  // namespace mq::client
