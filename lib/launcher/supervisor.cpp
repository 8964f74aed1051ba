#include "launcher/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "base/log.h"
#include "base/text.h"

namespace mq::launcher {

env::Disk& Supervisor::get_disk() const { return is_ephemeral() ? env::get_scratch_disk() : env::get_system_disk(); }

Result<> Supervisor::start_nodes() {
  if (!plan_.cluster_file.empty()) {
    lock_.emplace(MQ_TRY(DirectoryLock::acquire_lock(plan_.directory)));
    MQ_TRY(get_disk().sync_directory(env::get_parent_path(plan_.directory)));
    if (get_disk().read_file(get_cluster_file_path(plan_.directory)) != plan_.cluster_file) {
      MQ_TRY(get_disk().replace_file(get_cluster_file_path(plan_.directory), plan_.cluster_file));
    }
  }
  for (NodePlan& node : plan_.nodes) nodes_.push_back(MQ_TRY(fork_node(node)));
  MQ_TRY(ChildProcess::wait_until_ready(nodes_, signals, startup_signal));
  if (auto socket = SupervisorSocket::open(plan_.directory)) {
    socket_.emplace(std::move(*socket));
  } else {
    log::warn("{}", socket.error().message);
  }
  return {};
}

Result<ChildProcess> Supervisor::fork_child(const std::function<Result<>(const ReadyCallback&)>& body) {
  return ChildProcess::fork_process(ChildProcess::ChildLifetime::dependent, [&](const ReadyCallback& report_ready) {
    socket_.reset();
    reserved_ports_.clear();
    return body(report_ready);
  });
}

Result<ChildProcess> Supervisor::fork_node(NodePlan& node) {
  node.supervisor_pid = getpid();
  Result<ChildProcess> process = fork_child([&](const ReadyCallback& report_ready) {
    const pid_t supervisor_pid = node.supervisor_pid;
    for (NodePlan& other_node : plan_.nodes) {
      if (&other_node != &node) other_node.close_ports();
    }
    Result<> result = run_node(std::move(node), report_ready);
    // A killed supervisor cannot remove the directory.
    if (is_ephemeral() && getppid() != supervisor_pid) std::ignore = get_disk().remove(plan_.directory);
    return result;
  });
  // A listening socket that stayed open here would hide the node's exit from its peers.
  node.close_ports();
  return process;
}

Result<> Supervisor::restart_node(NodeId id) {
  const auto node = std::ranges::find(plan_.nodes, id, [](const NodePlan& entry) { return entry.config.self; });
  if (node == plan_.nodes.end()) return make_error(ErrorCode::bad_input, "there is no node {}", id);
  ChildProcess& process = nodes_[node - plan_.nodes.begin()];
  if (!process.poll_exit_status()) return make_error(ErrorCode::io_error, "node {} is already running", id);
  for (env::Listener* listener : node->list_listeners()) {
    auto opened_listener = env::Listener::open(listener->address);
    if (!opened_listener) return node->close_ports(), make_error(opened_listener.error());
    *listener = std::move(*opened_listener);
  }
  // A topic that was deleted since the first start stays deleted.
  node->config.topics.clear();
  node->declared_topics.clear();
  node->reports_ready_early = true;
  process = MQ_TRY(fork_node(*node));
  return process.read_startup_status();
}

Result<std::vector<LocalNode>> Supervisor::handle_request(NodeId id) {
  if (id.is_valid()) MQ_TRY(restart_node(id));
  std::vector<LocalNode> nodes;
  for (const NodePlan& node : plan_.nodes) {
    std::error_code ignored_error;
    nodes.push_back(
        {node.config.self, std::filesystem::absolute(node.config.directory, ignored_error), node.config.advertised});
  }
  return nodes;
}

// Otherwise the kernel could assign the port of a node that has exited to any other socket.
void Supervisor::reserve_ports() {
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    if (!nodes_[index].poll_exit_status()) continue;
    for (const env::Listener* listener : plan_.nodes[index].list_listeners()) {
      if (reserved_ports_.contains(listener->address)) continue;
      if (auto reservation = env::Listener::reserve_port(listener->address))
        reserved_ports_.emplace(listener->address, std::move(*reservation));
    }
  }
}

SignalReader::CaughtSignal Supervisor::wait_for_signal() {
  while (true) {
    std::array<pollfd, 2> poll_requests{
        {{signals.get_descriptor(), POLLIN}, {socket_ ? socket_->get_descriptor() : -1, POLLIN}}};
    if (poll(poll_requests.data(), poll_requests.size(), -1) < 0) continue;
    if (poll_requests.front().revents != 0) break;
    socket_->serve_request([this](NodeId id) { return handle_request(id); });
  }
  const SignalReader::CaughtSignal caught_signal = signals.wait_for_signal();
  reserve_ports();
  return caught_signal;
}

void Supervisor::monitor_nodes() {
  std::vector<pid_t> reported_pids(nodes_.size());
  const auto is_running = [](ChildProcess& node) { return !node.poll_exit_status(); };
  while (wait_for_signal().number == SIGCHLD) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (is_running(nodes_[i]) || std::exchange(reported_pids[i], nodes_[i].get_pid()) == nodes_[i].get_pid())
        continue;
      log::warn("node {} has exited with status {}; `mq broker --data-dir {}` restarts it", i + 1,
                nodes_[i].wait_for_exit(), quote(plan_.nodes[i].config.directory));
    }
    if (std::ranges::none_of(nodes_, is_running)) return;
  }
}

Result<> Supervisor::stop_all_nodes() {
  std::vector<pid_t> foreign_pids;
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    if (!nodes_[index].poll_exit_status()) continue;
    const auto holder_pid = DirectoryLock::find_holder(plan_.nodes[index].config.directory);
    if (holder_pid > 0) foreign_pids.push_back(*holder_pid);
  }
  MQ_TRY(terminate_processes(foreign_pids));
  return stop_nodes();
}

Result<> Supervisor::stop_nodes() {
  socket_.reset();
  std::erase_if(nodes_, [](ChildProcess& node) { return node.poll_exit_status().has_value(); });
  // Ephemeral nodes are stopped before they are killed, so that they do not log each other's exit.
  for (const int signal_number : is_ephemeral() ? std::array{SIGSTOP, SIGKILL} : std::array{SIGTERM, SIGCONT}) {
    for (const ChildProcess& node : nodes_) node.send_signal(signal_number);
  }
  const auto failure_count =
      std::ranges::count_if(nodes_, [](ChildProcess& node) { return node.wait_for_exit() == 1; });
  if (is_ephemeral()) return get_disk().remove(plan_.directory);
  if (failure_count > 0)
    return make_error(ErrorCode::io_error, "{} of the brokers did not stop cleanly", failure_count);
  return {};
}

}  // namespace mq::launcher
