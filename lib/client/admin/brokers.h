#pragma once
#include "client/admin/partitions.h"
#include "client/admin/replica_assignment.h"

// Balancing replicas across brokers, and draining and removing brokers.
namespace mq::client {

struct PartitionReassignment {
  TopicPartition name;
  std::vector<NodeId> original_replicas;
  std::vector<NodeId> target_replicas;
};
using ReassignmentPlan = std::vector<PartitionReassignment>;

// plan_balance() and plan_drain() only compute a plan. A partition that is being reassigned is counted with its target
// replicas.
Task<Result<ReassignmentPlan>> plan_balance(Cluster& cluster, PartitionSelection selection);
Task<Result<ReassignmentPlan>> plan_drain(Cluster& cluster, NodeId node);

Task<Result<>> start_reassignments(Cluster& cluster, ReassignmentPlan reassignments);
// Waits without a timeout until `reassignments` complete, and then elects the preferred leaders.
Task<Result<>> finish_reassignments(Cluster& cluster, ReassignmentPlan reassignments);

// A cordoned broker is assigned no new partitions.
Task<Result<>> cordon_broker(Cluster& cluster, NodeId node, bool is_cordoned);
Task<Result<>> unregister_broker(Cluster& cluster, NodeId node);

}  // namespace mq::client
