#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/admin/group_descriptions.h"
#include "client/admin/log_ranges.h"
#include "client/admin/transactions.h"

// The lag of consumer groups: the offsets between a commit and the high watermark that are still in the log. Offsets
// of transaction markers, aborted records and compacted records count, since only a read could identify them.
namespace mq::client {

struct PartitionLag {
  OffsetAndEpoch committed;                  // The offset is invalid if the group has no commit.
  std::optional<LogRange> range;             // Absent if the partition is offline or deleted.
  std::optional<std::int64_t> reported_lag;  // Only for a share group.
  bool is_offline = false;
  std::optional<std::size_t> member_index;
  // The oldest open transaction, unless the group has committed an offset inside it.
  std::optional<OpenTransaction> blocking_transaction;

  [[nodiscard]] std::optional<std::int64_t> get_lag() const;
  // Returns the number of offsets that were deleted before the group consumed them.
  [[nodiscard]] std::optional<std::int64_t> get_expired_count() const;
};

struct GroupLag {
  GroupDescription description;
  std::map<TopicPartition, PartitionLag> partitions;  // Those with a commit or a member.

  // Returns nullopt if the group has no commit, or a commit in an offline partition.
  [[nodiscard]] std::optional<std::int64_t> get_total_lag() const;
  // Returns the distinct names of the blocking transactions.
  [[nodiscard]] std::vector<std::string> list_blocking_transactions() const;
};

struct LagReport {
  std::vector<GroupLag> groups;
  std::vector<Error> errors;  // One for each group that could not be described, and for missing end offsets.
};

// Describes `names`, or all consumer and share groups if it is empty. The number of requests depends on the number of
// brokers and of batches of groups, and not on the number of partitions.
Task<Result<LagReport>> fetch_lag_report(Cluster& cluster, std::vector<std::string> names);

// Combines `descriptions` with `log_ranges`, and looks up the blocking transactions. It skips missing groups unless
// `requires_groups` is true.
Task<LagReport> build_lag_report(Cluster& cluster, GroupDescriptions descriptions, const LogRanges& log_ranges,
                                 bool requires_groups);

// Returns the transactional id of `transaction`, or else what is known about its producer.
[[nodiscard]] std::string get_transaction_name(const OpenTransaction& transaction);

}  // namespace mq::client
