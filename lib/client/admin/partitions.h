#pragma once
#include "base/offset_spec.h"
#include "client/admin/topics.h"

// Describing partitions, deleting records, electing leaders and reassigning replicas.
namespace mq::client {

// Selects partitions. An empty `topics` selects all topics, and an empty `indexes` selects all partitions of each
// topic.
struct PartitionSelection {
  Cluster::Names topics;
  std::vector<std::int64_t> indexes;
  bool includes_internal = true;
};
Task<Result<std::vector<TopicPartition>>> select_partitions(Cluster& cluster, PartitionSelection selection);

// An offset is invalid if the first attempt to fetch it failed.
struct PartitionState {
  TopicPartition name;
  Cluster::Partition metadata;
  Offset start;
  Offset high_watermark;
  std::map<NodeId, Offset> log_ends;  // Contains only the replicas that responded.
};
Task<Result<std::vector<PartitionState>>> describe_partitions(Cluster& cluster, PartitionSelection selection);

struct OffsetChange {
  TopicPartition name;
  Offset old_offset;
  Offset new_offset;
};
// Deletes the records before `position`, and returns the old and new log start offsets.
Task<Result<std::vector<OffsetChange>>> delete_records(Cluster& cluster, PartitionSelection selection,
                                                       OffsetSpec position, ExecutionMode mode);

struct LeaderChange {
  TopicPartition name;
  NodeId old_leader;
  NodeId new_leader;
};
// Returns the partitions that needed an election.
Task<Result<std::vector<LeaderChange>>> elect_leaders(Cluster& cluster, PartitionSelection selection,
                                                      protocol::Election election);

// Starts a reassignment to `replicas`. If `replicas` is empty, cancels the reassignments in progress.
Task<Result<>> reassign_partitions(Cluster& cluster, PartitionSelection selection, std::vector<NodeId> replicas);
// Waits until none of `partitions` is being reassigned. Fails if a reassignment stays stalled.
Task<Result<>> wait_for_reassignments(Cluster& cluster, std::set<TopicPartition> partitions);
// Like wait_for_reassignments(), and then waits until every broker reports `replicas`.
Task<Result<>> wait_for_target_replicas(Cluster& cluster, PartitionSelection selection, std::vector<NodeId> replicas);
using Reassignments = std::map<TopicPartition, protocol::ListPartitionReassignmentsResponse::Partition>;
Task<Result<Reassignments>> list_reassignments(Cluster& cluster, PartitionSelection selection);

}  // namespace mq::client
