#pragma once
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/group/streams_topology.h"

namespace mq::coordinator {

struct StreamsTask {
  std::string subtopology;
  std::int32_t partition = 0;
  bool is_standby = false;
  auto operator<=>(const StreamsTask&) const = default;
};
using StreamsTasks = std::vector<StreamsTask>;

struct TaskAssignee {
  std::string_view process;
  std::span<const StreamsTask> previous_tasks;
  std::span<const protocol::TaskOffset> local_state;  // The tasks whose state the member has on disk.
};

// Returns the sorted tasks of each of `members`. Their numbers of active tasks differ by at most 1. Within that bound a
// task stays with its member, or else moves to one that has its state. A stateful task gets up to `standby_count`
// standby tasks, and no process gets a task twice.
[[nodiscard]] std::vector<StreamsTasks> assign_tasks(const ConfiguredTopology& topology,
                                                     std::span<const TaskAssignee> members, std::size_t standby_count);

}  // namespace mq::coordinator
