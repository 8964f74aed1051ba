#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/offset_spec.h"
#include "client/admin/partitions.h"
#include "client/transaction_manager.h"

// Resetting and deleting the committed offsets of a group.
namespace mq::client {

struct OffsetShift {
  std::int64_t distance = 0;
};
// Keeps each commit. A partition without a commit gets its end offset.
struct CurrentOffsets {};

struct OffsetReset {
  std::variant<OffsetSpec, OffsetShift, CurrentOffsets, Offsets> target;
  // If no selection has a topic, the topics are those of an Offsets target, or else those of the group's commits.
  std::vector<PartitionSelection> selections;
  // Without a topic, an OffsetSpec then applies only to the partitions that have a commit, as other targets do.
  bool is_limited_to_commits = false;
  // Without a topic, a group that has no commit then gets a plan without changes instead of an error.
  bool allows_empty_plan = false;
  bool allows_members = false;  // Set only for a plan that will not be applied.
};

struct OffsetResetPlan {
  std::string group;
  bool is_new_group = false;
  bool is_share_group = false;
  std::vector<OffsetChange> changes;
  std::int64_t clamped_count = 0;  // The number of targets that were outside their partition's range.
};

// Computes the new offsets of `group`, and changes nothing. A target other than CurrentOffsets is clamped to each
// partition's range. The group need not exist if `reset` names its topics.
Task<Result<OffsetResetPlan>> plan_offset_reset(Cluster& cluster, std::string group, OffsetReset reset);
// The coordinator rejects it if the group has members.
Task<Result<>> apply_offset_reset(Cluster& cluster, OffsetResetPlan plan);

// Returns the commits of `group`, after waiting for those that are pending in a transaction. Fails if there are none.
Task<Result<Offsets>> fetch_group_offsets(Cluster& cluster, std::string group);

// Returns the result for each selected partition. The coordinator rejects those of a topic that a member subscribes to.
Task<Result<std::map<TopicPartition, Result<>>>> delete_group_offsets(Cluster& cluster, std::string group,
                                                                      std::vector<PartitionSelection> selections);

}  // namespace mq::client
