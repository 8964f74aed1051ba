#include "launcher/local_cluster.h"

#include <csignal>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/units.h"
#include "launcher/directory_lock.h"
#include "launcher/launcher.h"
#include "launcher/plan.h"

namespace mq::launcher {
namespace {

constexpr Millis process_state_timeout = 60s;

bool is_isolated(const LocalNode& node) {
  return env::get_system_disk().get_file_size(get_isolation_marker_path(node.directory)).has_value();
}

// Returns nullopt if the node is not running.
Result<std::optional<ProcessHandle>> open_node_process(const LocalNode& node) {
  const std::optional<pid_t> pid = DirectoryLock::find_holder(node.directory);
  if (!pid) return std::nullopt;
  if (*pid <= 0) return make_error(ErrorCode::io_error, "node {} runs in another container", node.id);
  std::optional<ProcessHandle> process = MQ_TRY(ProcessHandle::open(*pid));
  // The process may have exited, and its id been reused, before the handle was opened.
  if (DirectoryLock::find_holder(node.directory) != pid) return std::nullopt;
  return process;
}

// Sends the idempotent `signal_number` until is_done() is true, because a starting node ignores some signals.
Result<> signal_until(const ProcessHandle& process, int signal_number, const LocalNode& node, NodeAction action,
                      const std::function<bool()>& is_done) {
  const Instant start_time = env::get_system_clock().now();
  for (bool has_printed_notice = false; !is_done();) {
    const Duration elapsed_time = env::get_system_clock().now() - start_time;
    if (elapsed_time > process_state_timeout) {
      return make_error(ErrorCode::request_timed_out, "node {} did not {} within {}", node.id, get_action_name(action),
                        format_duration(process_state_timeout));
    }
    if (elapsed_time > wait_notice_delay && !std::exchange(has_printed_notice, true))
      print_diagnostic(fmt::format("waiting for node {} to {}", node.id, get_action_name(action)));
    MQ_TRY(process.send_signal(signal_number));
    if (process.has_exited(5ms)) return make_error(ErrorCode::io_error, "node {} has exited", node.id);
  }
  return {};
}

}  // namespace

std::string_view get_action_name(NodeAction action) {
  constexpr std::string_view names[] = {"kill", "stop", "start", "pause", "resume", "isolate", "reconnect"};
  return names[std::to_underlying(action)];
}

Result<LocalCluster> LocalCluster::open(const env::Path& directory) {
  if (const std::optional<Options> cluster_file = MQ_TRY(read_cluster_file(directory))) {
    std::vector<LocalNode> nodes;
    for (const auto& [id, address] : cluster_file->peers)
      nodes.push_back({id, get_node_directory(directory, id), address});
    if (!nodes.empty()) return LocalCluster(directory, std::move(nodes));
  }
  if (auto nodes = MQ_TRY(call_supervisor(directory, NodeId()))) return LocalCluster(directory, std::move(*nodes));
  return make_error(ErrorCode::bad_input,
                    "{} holds no local cluster; start one with 'mq broker --cluster N', or name it with --data-dir",
                    quote(directory));
}

std::vector<env::Address> LocalCluster::get_addresses() const {
  std::vector<env::Address> addresses;
  addresses.reserve(nodes_.size());
  for (const LocalNode& node : nodes_) addresses.push_back(node.address);
  return addresses;
}

Result<LocalNode> LocalCluster::find_node(NodeId id) const {
  if (const auto node = std::ranges::find(nodes_, id, &LocalNode::id); node != nodes_.end()) return *node;
  return make_error(ErrorCode::bad_input, "the local cluster in {} has no node {}; its node ids are {} to {}",
                    quote(directory_), id, nodes_.front().id, nodes_.back().id);
}

std::vector<LocalNode> LocalCluster::list_available_nodes() const {
  std::vector<LocalNode> nodes = nodes_;
  std::erase_if(nodes, [](const LocalNode& node) {
    const auto process = open_node_process(node);
    return !process || !*process || (*process)->is_paused() || is_isolated(node);
  });
  return nodes;
}

Result<> LocalCluster::start_node(const LocalNode& node) const {
  if (MQ_TRY(call_supervisor(directory_, node.id))) return {};
  const int exit_status = MQ_TRY(run_detached({.data_dir = node.directory}, [](const auto&) {}, Readiness::listening));
  if (exit_status == 0) return {};
  return make_error(ErrorCode::interrupted, "the start of node {} was interrupted", node.id);
}

Result<> LocalCluster::apply_action(const LocalNode& node, NodeAction action) const {
  const auto make_state_error = [&](std::string_view state) {
    return make_error(ErrorCode::io_error, "cannot {} node {}: it is {}", get_action_name(action), node.id, state);
  };
  const std::optional<ProcessHandle> process = MQ_TRY(open_node_process(node));
  if (!process) return action == NodeAction::start ? start_node(node) : make_state_error("not running");
  switch (action) {
    case NodeAction::start:
      return make_state_error("already running");
    case NodeAction::kill:
      MQ_TRY(process->send_signal(SIGKILL));
      return process->wait_for_shutdown();
    case NodeAction::stop:
      MQ_TRY(process->request_shutdown());
      return process->wait_for_shutdown();
    case NodeAction::pause:
      if (process->is_paused()) return make_state_error("already paused");
      return signal_until(*process, SIGSTOP, node, action, [&] { return process->is_paused(); });
    case NodeAction::resume:
      if (!process->is_paused()) return make_state_error("not paused");
      return signal_until(*process, SIGCONT, node, action, [&] { return !process->is_paused(); });
    case NodeAction::isolate:
      if (process->is_paused()) return make_state_error("paused");
      if (is_isolated(node)) return make_state_error("already isolated");
      return signal_until(*process, get_isolate_signal(), node, action, [&] { return is_isolated(node); });
    case NodeAction::reconnect:
      if (process->is_paused()) return make_state_error("paused");
      if (!is_isolated(node)) return make_state_error("not isolated");
      return signal_until(*process, get_reconnect_signal(), node, action, [&] { return !is_isolated(node); });
  }
  std::unreachable();
}

}  // namespace mq::launcher
