#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "client/cluster.h"

namespace mq::tools {

struct GroupWaitJob {
  std::string group;
  std::int64_t max_lag = 0;                  // The limit for the sum over all partitions of the group's topics.
  std::optional<std::int64_t> member_count;  // If set, the group must have this many members and not be rebalancing.
  Millis deadline{};
};

// Returns once the group satisfies `job`. At the deadline, it fails with the condition that was not met.
[[nodiscard]] Result<> wait_for_group(const GroupWaitJob& job, client::ClusterOptions options);

}  // namespace mq::tools
