#pragma once
#include "client/admin/brokers.h"
#include "protocol/messages/configs.h"

// The replication throttle of a reassignment: a rate on each broker and, on Kafka, replica lists on each topic.
namespace mq::client {

using ConfigChanges = std::vector<protocol::IncrementalAlterConfigsRequest::Resource>;

struct ThrottlePlan {
  ConfigChanges apply;
  ConfigChanges restore;  // Restores each config in `apply` to its current value.
};

// Limits `reassignments` to `rate` bytes a second on each live broker. The topics of `reassignments` must be loaded in
// `cluster`.
Task<Result<ThrottlePlan>> plan_throttle(Cluster& cluster, ReassignmentPlan reassignments, std::int64_t rate);
// Plans the deletion of the live brokers' rates, and of every throttled replica list except "*". If no broker has its
// own rate, the cluster-wide default is deleted.
Task<Result<ConfigChanges>> plan_throttle_removal(Cluster& cluster);
// Skips topics that have been deleted. After a failure it applies the remaining changes, and returns the first error.
Task<Result<>> apply_config_changes(Cluster& cluster, ConfigChanges changes);

}  // namespace mq::client
