#include "launcher/private_broker.h"

#include <sys/prctl.h>

#include <csignal>
#include <tuple>

#include "base/text.h"
#include "launcher/listener_config.h"
#include "launcher/plan.h"

namespace mq::launcher {
namespace {

std::unexpected<Error> make_writer_exit_error(int exit_status) {
  return make_error(ErrorCode::io_error, "the process that writes the directory exited with status {}", exit_status);
}

}  // namespace

Result<std::unique_ptr<PrivateBroker>> PrivateBroker::start_broker(const env::Path& directory, ConfigValues configs,
                                                                   ConfigValues run_configs) {
  Options options{.data_dir = directory,
                  .listen = env::Address{"127.0.0.1", 0},
                  .allows_insecure = true,
                  .configs = configs,
                  .overrides = configs,
                  .run_defaults = {{"log.level", "error"}, {"num.network.threads", "1"}}};
  LaunchPlan plan = MQ_TRY(make_plan(std::move(options)));
  if (plan.nodes.size() != 1 || plan.nodes.front().config.peers.size() != 1)
    return make_error(ErrorCode::bad_input, "{} belongs to a cluster of several brokers", quote(directory));
  // These settings follow the planning, so that the directory does not store them for later brokers.
  NodePlan& node = plan.nodes.front();
  for (auto& [name, value] : run_configs) node.config.static_configs[name] = std::move(value);
  node.config.listeners.front().sasl = node.config.security.is_enabled = true;
  set_cluster_secret(node.config.security, security::generate_random_token());
  client::ClusterOptions client_options = node.make_client_options();

  std::signal(SIGCHLD, SIG_DFL);  // If SIGCHLD were inherited as ignored, there would be no exit status to collect.
  ChildProcess process =
      MQ_TRY(ChildProcess::fork_process(ChildProcess::ChildLifetime::dependent, [&](const ReadyCallback& report_ready) {
        // A clean shutdown would hold the directory lock while the command is already being run again.
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return run_node(std::move(node), report_ready);
      }));
  MQ_TRY(process.read_startup_status());
  return std::make_unique<PrivateBroker>(std::move(process), std::move(client_options));
}

PrivateBroker::~PrivateBroker() { std::ignore = stop_broker(); }

Result<> PrivateBroker::stop_broker() {
  if (!process_.poll_exit_status()) process_.send_signal(SIGTERM);
  const int exit_status = process_.wait_for_exit();
  return exit_status == 0 ? Result<>() : make_writer_exit_error(exit_status);
}

Result<> PrivateBroker::check_running() {
  const std::optional<int> exit_status = process_.poll_exit_status();
  return exit_status ? make_writer_exit_error(*exit_status) : Result<>();
}

}  // namespace mq::launcher
