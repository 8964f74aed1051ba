#include "coordinator/group/task_assignor.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace mq::coordinator {
namespace {

// Members are identified by their indexes.
class TaskAssignor {
 public:
  TaskAssignor(const ConfiguredTopology& topology, std::span<const TaskAssignee> members)
      : members_(members), targets_(members.size()) {
    for (const auto& [id, tasks] : topology.tasks) {
      first_task_indexes_[id] = tasks_.size();
      tasks_.resize(tasks_.size() + tasks.count, {.subtopology = id, .is_stateful = tasks.is_stateful});
      for (std::int32_t partition = 0; partition < tasks.count; ++partition)
        get_task(id, partition).partition = partition;
    }
    for (std::size_t member = 0; member < members.size(); ++member) {
      members_by_load_.emplace(0, member);
      for (const auto& [subtopology, partition, is_standby] : members[member].previous_tasks) {
        if (!topology.has_task(subtopology, partition)) continue;
        TaskState& task = get_task(subtopology, partition);
        (is_standby ? task.state_holders : task.previous_owners).push_back(member);
      }
    }
    for (std::size_t member = 0; member < members.size(); ++member) {
      for (const auto& [subtopology, partition, offset] : members[member].local_state) {
        if (topology.has_task(subtopology, partition)) get_task(subtopology, partition).state_holders.push_back(member);
      }
    }
  }

  void assign_active_tasks() {
    // In partition order, a member that loses tasks keeps some of each subtopology.
    std::vector<TaskState*> tasks_by_partition;
    tasks_by_partition.reserve(tasks_.size());
    for (TaskState& task : tasks_) tasks_by_partition.push_back(&task);
    std::ranges::stable_sort(tasks_by_partition, {}, &TaskState::partition);
    const std::size_t min_load = tasks_.size() / members_.size();
    std::size_t remainder = tasks_.size() % members_.size();
    for (const auto candidates : {&TaskState::previous_owners, &TaskState::state_holders}) {
      for (TaskState* task : tasks_by_partition) {
        for (const std::size_t member : task->*candidates) {
          const std::size_t load = targets_[member].size();
          if (!task->processes.empty() || load >= min_load + (remainder > 0 ? 1 : 0)) continue;
          if (load == min_load) --remainder;
          add_replica(*task, member);
        }
      }
    }
    for (TaskState& task : tasks_) add_replicas_by_load(task, 1);
  }

  void assign_standby_tasks(std::size_t standby_count) {
    std::set<std::string_view> processes;
    for (const TaskAssignee& member : members_) processes.insert(member.process);
    const std::size_t replica_count = std::min(standby_count + 1, processes.size());
    const std::size_t stateful_count = std::ranges::count_if(tasks_, &TaskState::is_stateful);
    const std::size_t total_count = tasks_.size() + stateful_count * (replica_count - 1);
    const std::size_t max_load = (total_count + members_.size() - 1) / members_.size();
    for (const auto candidates : {&TaskState::previous_owners, &TaskState::state_holders}) {
      for (TaskState& task : tasks_) {
        for (const std::size_t member : task.*candidates) {
          if (task.is_stateful && task.processes.size() < replica_count && targets_[member].size() < max_load &&
              !is_in_process(task, member))
            add_replica(task, member);
        }
      }
    }
    for (TaskState& task : tasks_) add_replicas_by_load(task, task.is_stateful ? replica_count : 1);
  }

  std::vector<StreamsTasks> take_targets() {
    for (StreamsTasks& target : targets_) std::ranges::sort(target);
    return std::move(targets_);
  }

 private:
  struct TaskState {
    std::string_view subtopology;
    std::int32_t partition = 0;
    bool is_stateful = false;
    std::vector<std::size_t> previous_owners;
    std::vector<std::size_t> state_holders;
    std::vector<std::string_view> processes;  // Of the replicas assigned so far. The first replica is the active task.
  };

  TaskState& get_task(std::string_view subtopology, std::int32_t partition) {
    return tasks_[first_task_indexes_.at(subtopology) + partition];
  }

  [[nodiscard]] bool is_in_process(const TaskState& task, std::size_t member) const {
    return std::ranges::contains(task.processes, members_[member].process);
  }

  void add_replica(TaskState& task, std::size_t member) {
    members_by_load_.erase({targets_[member].size(), member});
    targets_[member].push_back({std::string(task.subtopology), task.partition, !task.processes.empty()});
    members_by_load_.emplace(targets_[member].size(), member);
    task.processes.push_back(members_[member].process);
  }

  // `replica_count` must not exceed the number of processes.
  void add_replicas_by_load(TaskState& task, std::size_t replica_count) {
    const auto is_eligible = [&](const auto& entry) { return !is_in_process(task, entry.second); };
    while (task.processes.size() < replica_count)
      add_replica(task, std::ranges::find_if(members_by_load_, is_eligible)->second);
  }

  std::span<const TaskAssignee> members_;
  std::vector<StreamsTasks> targets_;
  std::vector<TaskState> tasks_;
  std::map<std::string_view, std::size_t> first_task_indexes_;     // By subtopology id.
  std::set<std::pair<std::size_t, std::size_t>> members_by_load_;  // The task count and the member.
};

}  // namespace

std::vector<StreamsTasks> assign_tasks(const ConfiguredTopology& topology, std::span<const TaskAssignee> members,
                                       std::size_t standby_count) {
  if (members.empty()) return {};
  TaskAssignor assignor(topology, members);
  assignor.assign_active_tasks();
  assignor.assign_standby_tasks(standby_count);
  return assignor.take_targets();
}

}  // namespace mq::coordinator
