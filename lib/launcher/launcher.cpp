#include "launcher/launcher.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/diagnostics.h"
#include "base/text.h"
#include "broker/meta_properties.h"
#include "broker/quorum_recovery.h"
#include "launcher/directory_lock.h"
#include "launcher/fault_schedule.h"
#include "launcher/plan.h"
#include "launcher/supervisor.h"

namespace mq::launcher {
namespace {

Result<> run_plan(LaunchPlan plan, const ReadyCallback& report_ready) {
  if (plan.cluster_file.empty()) return run_node(std::move(plan.nodes.front()), report_ready);
  Supervisor supervisor(std::move(plan));
  const Result<> start_result = supervisor.start_nodes();
  if (!start_result && supervisor.startup_signal == 0) return start_result;
  if (start_result) {
    report_ready();
    supervisor.monitor_nodes();
  }
  return supervisor.stop_nodes();
}

Result<env::Path> make_temporary_directory() {
  const char* parent_directory = std::getenv("TMPDIR");
  env::Path path = fmt::format("{}/mq-XXXXXX", parent_directory && *parent_directory ? parent_directory : "/tmp");
  if (mkdtemp(path.data())) return path;
  const int cause = errno;
  return env::make_system_error(cause, "make a directory in", quote(env::get_parent_path(path)));
}

Result<> check_fault_seed_options(const Options& options) {
  if (options.cluster_size < 3)
    return make_error(ErrorCode::bad_input, "--fault-seed needs --cluster 3 or more, so that one node can fail");
  if (!options.accepts_faults)
    return make_error(ErrorCode::bad_input, "--fault-seed with --data-dir needs --fault-injection");
  return {};
}

}  // namespace

Result<int> run_in_foreground(Options options, const OnReady& on_ready) {
  LaunchPlan plan = MQ_TRY(make_plan(std::move(options)));
  const std::string bootstrap_servers = plan.get_bootstrap_servers();
  MQ_TRY(run_plan(std::move(plan), [&] { on_ready(bootstrap_servers); }));
  return 0;
}

Result<int> run_detached(Options options, const OnReady& on_ready, Readiness readiness) {
  const bool returns_early = options.peers.size() > 1 || readiness == Readiness::listening;
  LaunchPlan plan = MQ_TRY(make_plan(std::move(options)));
  plan.nodes.front().reports_ready_early = returns_early;
  const std::string bootstrap_servers = plan.get_bootstrap_servers();
  const std::string registry_urls = plan.get_schema_registry_urls();

  SignalReader signals;
  std::vector<ChildProcess> daemon;
  daemon.push_back(MQ_TRY(ChildProcess::fork_process(ChildProcess::ChildLifetime::detached,
                                                     [&](const ReadyCallback& report_ready) -> Result<> {
                                                       MQ_TRY(env::get_system_disk().make_directory(plan.directory));
                                                       MQ_TRY(redirect_streams(plan.directory + "/mq.log"));
                                                       return run_plan(std::move(plan), report_ready);
                                                     })));
  plan.nodes.clear();
  int signal = 0;
  if (!daemon.front().wait_for_status(signals, wait_notice_delay)) {
    print_diagnostic(
        fmt::format("waiting for the broker to become ready; its log is {}", quote(plan.directory + "/mq.log")));
  }
  if (const auto start_result = ChildProcess::wait_until_ready(daemon, signals, signal); !start_result) {
    daemon.front().send_signal(SIGTERM);
    daemon.front().wait_for_exit();
    return signal != 0 ? Result<int>(128 + signal) : make_error(start_result.error());
  }
  if (!registry_urls.empty()) print_diagnostic("the schema registry is at " + registry_urls);
  on_ready(bootstrap_servers);
  return 0;
}

Result<int> run_with_command(Options options, const std::vector<std::string>& command,
                             std::optional<std::uint64_t> fault_seed) {
  const SignalReader blocked_signals;
  const bool is_ephemeral = !options.data_dir;
  options.accepts_faults |= is_ephemeral;
  if (fault_seed) MQ_TRY(check_fault_seed_options(options));
  if (is_ephemeral) {
    options.data_dir = MQ_TRY(make_temporary_directory());
    options.configs.try_emplace("log.sync", "false");
  }
  options.run_defaults["log.level"] = "warn";
  if (options.peers.empty() && !options.configs.contains("listeners"))
    options.listen = options.listen.value_or(env::Address{"127.0.0.1", 0});
  auto plan = make_plan(options);
  if (!plan && is_ephemeral) MQ_TRY(env::get_scratch_disk().remove(*options.data_dir));
  if (!plan) return make_error(plan.error());
  for (NodePlan& node : plan->nodes) node.is_ephemeral = is_ephemeral;
  for (const char* name : {"MQ_BROKERS", "KAFKA_BOOTSTRAP_SERVERS"})
    setenv(name, plan->get_bootstrap_servers().c_str(), 1);
  if (plan->nodes.front().schema_registry) {
    // Some programs that read SCHEMA_REGISTRY_URL accept only one URL.
    setenv("SCHEMA_REGISTRY_URL", plan->nodes.front().schema_registry_url.c_str(), 1);
    setenv("MQ_SCHEMA_REGISTRY_URL", plan->get_schema_registry_urls().c_str(), 1);
  }
  std::error_code ignored_error;
  setenv("MQ_CLUSTER_DIR", std::filesystem::absolute(plan->directory, ignored_error).c_str(), 1);

  Supervisor supervisor(std::move(*plan));
  if (const auto start_result = supervisor.start_nodes(); !start_result) {
    return supervisor.startup_signal != 0 ? Result<int>(128 + supervisor.startup_signal)
                                          : make_error(start_result.error());
  }
  std::optional<ChildProcess> schedule;
  if (fault_seed) {
    schedule = MQ_TRY(supervisor.fork_child([&](const ReadyCallback& report_ready) {
      return run_fault_schedule(supervisor.get_plan(), *fault_seed, report_ready);
    }));
    MQ_TRY(schedule->read_startup_status());
  }
  ChildProcess child = MQ_TRY(ChildProcess::execute_command(command));
  while (!child.poll_exit_status()) {
    const SignalReader::CaughtSignal caught_signal = supervisor.wait_for_signal();
    if (caught_signal.number != SIGCHLD && !caught_signal.is_from_terminal) child.send_signal(caught_signal.number);
  }
  // A failed schedule has printed its error. The command has then run with fewer faults than were requested.
  const bool has_schedule_failed = schedule && schedule->poll_exit_status();
  if (schedule) {
    schedule->send_signal(SIGKILL);
    schedule->wait_for_exit();
  }
  MQ_TRY(supervisor.stop_all_nodes());
  return std::max(child.wait_for_exit(), has_schedule_failed ? 1 : 0);
}

Result<int> stop_brokers(const Options& options) {
  const env::Path directory = MQ_TRY(resolve_data_directory(options));
  // Apache Kafka locks a file of the same name in its log directories, and must not get the signal.
  std::error_code ignored_error;
  if (const auto properties = broker::MetaProperties::read(env::get_system_disk(), directory);
      get_error_code(properties) == ErrorCode::bad_input &&
      !std::filesystem::exists(directory + "/mq.pid", ignored_error)) {
    return make_error(properties.error());
  }
  std::vector<env::Path> directories{directory};
  if (const auto cluster = MQ_TRY(read_cluster_file(directory))) {
    for (const auto& [node, address] : cluster->peers) directories.push_back(get_node_directory(directory, node));
  }
  std::vector<pid_t> holder_pids;
  for (const env::Path& lock_directory : directories) {
    const auto holder_pid = DirectoryLock::find_holder(lock_directory);
    if (holder_pid && *holder_pid <= 0)
      return make_error(ErrorCode::io_error, "{} is locked by a process in another container", quote(lock_directory));
    if (holder_pid) holder_pids.push_back(*holder_pid);
  }
  if (holder_pids.empty()) return make_error(ErrorCode::not_found, "no broker is running in {}", quote(directory));
  MQ_TRY(terminate_processes(holder_pids));
  return 0;
}

Result<std::string> recover_quorum(const Options& options) {
  const env::Path directory = MQ_TRY(resolve_data_directory(options));
  if (MQ_TRY(read_cluster_file(directory))) {
    return make_error(ErrorCode::bad_input, "{} holds a local cluster; select the surviving node with --node-id",
                      quote(directory));
  }
  // Taking the lock would create a missing directory.
  if (!MQ_TRY(broker::MetaProperties::read(env::get_system_disk(), directory))) {
    return make_error(ErrorCode::bad_input, "{} is not a data directory: it has no meta.properties", quote(directory));
  }
  const DirectoryLock lock = MQ_TRY(DirectoryLock::acquire_lock(directory));
  return broker::recover_quorum(env::get_system_disk(), env::get_system_clock(), directory);
}

}  // namespace mq::launcher
