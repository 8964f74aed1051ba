#pragma once
#include "launcher/directory_lock.h"
#include "launcher/plan.h"
#include "launcher/supervisor_socket.h"

namespace mq::launcher {

// Runs a process for each node of a plan, until it is destroyed. It restarts a node when `mq node start` requests it.
class Supervisor {
 public:
  explicit Supervisor(LaunchPlan plan) : plan_(std::move(plan)) {}
  Supervisor(const Supervisor&) = delete;
  ~Supervisor() { std::ignore = stop_nodes(); }

  // Fails with ErrorCode::interrupted if a signal arrives before the nodes are ready.
  [[nodiscard]] Result<> start_nodes();
  // Serves `mq node` until a signal arrives.
  [[nodiscard]] SignalReader::CaughtSignal wait_for_signal();
  // Returns after a signal, or when every node has exited.
  void monitor_nodes();
  // Stops the child processes, and those nodes that were restarted with `mq broker`.
  [[nodiscard]] Result<> stop_all_nodes();
  [[nodiscard]] Result<> stop_nodes();
  // Runs `body` in a dependent child process.
  [[nodiscard]] Result<ChildProcess> fork_child(const std::function<Result<>(const ReadyCallback&)>& body);

  [[nodiscard]] const LaunchPlan& get_plan() const { return plan_; }

  SignalReader signals;
  int startup_signal = 0;

 private:
  [[nodiscard]] bool is_ephemeral() const { return plan_.nodes.front().is_ephemeral; }
  [[nodiscard]] env::Disk& get_disk() const;
  [[nodiscard]] Result<ChildProcess> fork_node(NodePlan& node);
  [[nodiscard]] Result<> restart_node(NodeId id);
  [[nodiscard]] Result<std::vector<LocalNode>> handle_request(NodeId id);
  void reserve_ports();

  LaunchPlan plan_;
  std::optional<DirectoryLock> lock_;
  std::optional<SupervisorSocket> socket_;
  std::vector<ChildProcess> nodes_;
  std::map<env::Address, env::Descriptor> reserved_ports_;
};

}  // namespace mq::launcher
