#pragma once
#include "client/admin/partitions.h"

// Detection of reassignments that cannot make progress until an operator acts.
namespace mq::client {

// Fails if any of `partitions`, which must be loaded, has no leader. The error lists the leaderless partitions and the
// remedies.
[[nodiscard]] Result<> check_leaders_exist(const Cluster& cluster, const std::vector<TopicPartition>& partitions);

// Like check_leaders_exist(), but also fails if a target replica of `reassignments` is offline or there is no
// controller.
Task<Result<>> check_reassignments_can_progress(Cluster& cluster, Reassignments reassignments);

}  // namespace mq::client
