#include <cstdlib>

#include "base/text.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "launcher/node_roles.h"
#include "launcher/plan.h"
#include "protocol/messages/faults.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using launcher::NodeAction;

constexpr std::string_view node_description = R"(
Acts on one node of a local cluster, or on the broker of `mq broker -- COMMAND`, and prints the node's id. None of these
commands needs root. NODE is one of:

  2                         a node id
  controller                the active controller
  leader:TOPIC[:PARTITION]  the leader of the partition, by default partition 0
  coordinator:GROUP         the coordinator of the group

After kill, stop, pause and isolate, the command returns once the other nodes have fenced the node and elected new
leaders. After start, resume and reconnect, it returns once the node is in the ISR of all its partitions. While a
majority of the nodes is unavailable, it waits only for the node's process. It fails if the node is already in the
requested state.
)";

std::string get_cluster_directory(const Arguments& arguments) {
  if (const auto directory = arguments.get_string("--data-dir")) return *directory;
  for (const char* variable : {"MQ_CLUSTER_DIR", "MQ_DATA_DIR"}) {
    if (const char* directory = std::getenv(variable); directory && *directory) return directory;
  }
  return std::string(launcher::default_data_dir);
}

// A profile or client properties supply only the credentials, because the data directory has the addresses.
Result<client::ClusterOptions> make_node_client_options(const launcher::LocalCluster& cluster,
                                                        const Arguments& arguments, bool sends_requests) {
  client::ClusterOptions options;
  if (arguments.has_argument("--profile") || arguments.has_argument("--command-config") ||
      arguments.has_argument("--command-property")) {
    options = MQ_TRY(parse_cluster_options(arguments));
  } else if (sends_requests &&
             MQ_TRY(launcher::read_startup_state(cluster.get_nodes().front().directory)).requires_authentication) {
    return make_error(ErrorCode::bad_input,
                      "the cluster requires authentication: name a profile with --profile, or give a node id and "
                      "--no-wait");
  }
  options.bootstrap = cluster.get_addresses();
  options.client_id = protocol::fault_control_client_id;
  return options;
}

Result<int> run_node_action(const Arguments& arguments, NodeAction action) {
  const std::string selector_text = *arguments.get_string("NODE");
  const auto selector = MQ_TRY(launcher::NodeSelector::parse_selector(selector_text));
  const auto cluster = MQ_TRY(launcher::LocalCluster::open(get_cluster_directory(arguments)));
  const bool should_wait = !arguments.has_argument("--no-wait");
  const auto options = MQ_TRY(make_node_client_options(cluster, arguments, should_wait || !selector.id.is_valid()));
  // No session may exist while a node is started, because that forks this process.
  const launcher::LocalNode node = MQ_TRY(tools::Session(options, "the nodes to agree on " + quote(selector_text))
                                              .run_task(launcher::resolve_node, cluster, selector));
  MQ_TRY(cluster.apply_action(node, action));
  // The id is printed even if the wait fails, because the action has been applied.
  MQ_TRY(tools::write_stdout(fmt::format("{}\n", node.id)));
  if (should_wait) {
    const std::string subject = fmt::format("the cluster to apply the new state of node {}", node.id);
    MQ_TRY(tools::Session(options, subject).run_task(launcher::wait_for_convergence, cluster, node.id));
  }
  constexpr std::string_view past_tenses[] = {"killed",  "stopped",  "started",    "paused",
                                              "resumed", "isolated", "reconnected"};
  tools::print_confirmation(fmt::format("{} node {}", past_tenses[std::to_underlying(action)], node.id));
  return success;
}

template <NodeAction action>
Command make_node_subcommand(std::string_view summary, Example example) {
  return {.name = launcher::get_action_name(action),
          .summary = summary,
          .operands = {{"NODE"}},
          .flags = {{"--data-dir", "DIR",
                     "The cluster's directory. The default is $MQ_CLUSTER_DIR, else $MQ_DATA_DIR, else ./mq-data.",
                     false, CompletionType::directory},
                    {"--no-wait", "", "Return once the process is in the new state, without waiting for the cluster."},
                    {"--profile", "NAME", "The profile with the credentials for a cluster that requires them.", false,
                     CompletionType::profile},
                    command_config_flag,
                    command_property_flag},
          .examples = {example},
          .run = [](const Arguments& arguments) { return run_node_action(arguments, action); }};
}

}  // namespace

Command make_node_command() {
  Command node{
      .name = "node", .summary = "Kill, pause or isolate a node of a local cluster", .description = node_description};
  node.subcommands = {
      make_node_subcommand<NodeAction::kill>("Crash a node with SIGKILL",
                                             {"Fail over a partition", "node=$(mq node kill leader:orders:0)"}),
      make_node_subcommand<NodeAction::stop>("Stop a node with a controlled shutdown",
                                             {"Move a group's coordinator", "mq node stop coordinator:billing"}),
      make_node_subcommand<NodeAction::start>("Start a killed or stopped node, with its data and ports",
                                              {"Restart the controller", "mq node start $(mq node kill controller)"}),
      make_node_subcommand<NodeAction::pause>("Freeze a node with SIGSTOP, leaving its connections open",
                                              {"Make a leader unresponsive", "mq node pause leader:orders"}),
      make_node_subcommand<NodeAction::resume>("Continue a paused node", {"Resume node 2", "mq node resume 2"}),
      make_node_subcommand<NodeAction::isolate>("Disconnect a node from the other nodes, but not from clients",
                                                {"Leave clients on a stale leader", "mq node isolate leader:orders"}),
      make_node_subcommand<NodeAction::reconnect>("End the isolation of a node",
                                                  {"Reconnect node 2", "mq node reconnect 2"}),
  };
  return node;
}

}  // namespace mq::cmd
