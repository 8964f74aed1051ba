#include "client/admin/health.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/reassignment.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

Result<int> show_cluster(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the cluster's metadata");
  MQ_TRY(session.run_task(&client::Cluster::load_all_topics));
  const client::ClusterStatus status = MQ_TRY(session.run_task(client::fetch_cluster_status));
  const client::Cluster& cluster = session.get_cluster();

  std::map<NodeId, int> leader_counts;
  std::map<NodeId, int> replica_counts;
  std::vector<ReportRow> unhealthy_partitions;
  std::int64_t under_replicated_count = 0;
  for (const auto& [name, topic] : cluster.get_topics()) {
    for (const auto& partition : topic.partitions) {
      ++leader_counts[partition.leader];
      for (const NodeId replica : partition.replicas) ++replica_counts[replica];
      const bool is_under_replicated = partition.leader.is_valid() && partition.isr.size() < partition.replicas.size();
      under_replicated_count += is_under_replicated;
      if (partition.leader.is_valid() && !is_under_replicated && partition.offline_replicas.empty()) continue;
      ReportRow& row = unhealthy_partitions.emplace_back(
          ReportRow().add_field("kind", "partition").add_field("topic", name).add_field("partition", partition.index));
      row.add_field("state", !partition.leader.is_valid() ? "offline"
                             : is_under_replicated        ? "under-replicated"
                                                          : "unwritable");
      row.add_field("leader", partition.leader)
          .add_field("replicas", partition.replicas)
          .add_field("isr", partition.isr);
    }
  }
  for (const auto& [node, address] : cluster.get_brokers()) replica_counts.try_emplace(node);
  for (const NodeId node : status.fenced_brokers) replica_counts.try_emplace(node);
  std::vector<ReportRow> brokers;
  for (const auto& [node, replica_count] : replica_counts) {
    const auto live_broker = cluster.get_brokers().find(node);
    const bool is_broker_alive = live_broker != cluster.get_brokers().end();
    ReportRow& row = brokers.emplace_back(ReportRow().add_field("kind", "broker").add_field("id", node));
    row.add_field("address", is_broker_alive ? ReportValue(live_broker->second.to_string()) : ReportValue())
        .add_field("state", is_broker_alive ? "up" : "down");
    row.add_field("controller", node == cluster.get_controller())
        .add_field("leaders", leader_counts[node])
        .add_field("replicas", replica_count);
  }
  std::vector<ReportRow> alerts;
  alerts.reserve(status.alerts.size());
  for (const auto& [node, kind, message] : status.alerts) {
    alerts.push_back(ReportRow()
                         .add_field("kind", "alert")
                         .add_field("broker", node)
                         .add_field("alert", kind)
                         .add_field("message", message));
  }
  const ReportRow summary = ReportRow()
                                .add_field("kind", "cluster")
                                .add_field("id", cluster.get_id())
                                .add_field("controller", cluster.get_controller())
                                .add_field("brokers", cluster.get_brokers().size())
                                .add_field("under_replicated", under_replicated_count)
                                .add_field("offline", leader_counts[NodeId()]);

  const bool separates_tables = !arguments.has_argument("--json") && tools::is_stdout_terminal();
  MQ_TRY(tools::print_rows({summary}, parse_output_format(arguments)));
  for (const auto* rows : {&brokers, &unhealthy_partitions, &alerts}) {
    if (separates_tables && !rows->empty()) MQ_TRY(tools::write_stdout("\n"));
    MQ_TRY(tools::print_rows(*rows, parse_output_format(arguments)));
  }
  // Without --check, an unhealthy cluster is not a failure.
  if (!arguments.has_argument("--check")) return success;
  std::string problems;
  for (const std::string& health_problem : client::list_health_problems(cluster, status)) {
    problems += (problems.empty() ? "" : "; ") + health_problem;
  }
  if (problems.empty()) return success;
  return make_error(ErrorCode::not_enough_replicas, "{}", problems);
}

Result<NodeId> parse_broker_id(const Arguments& arguments) {
  return NodeId(*MQ_TRY(arguments.get_integer("BROKER", 0, std::numeric_limits<std::int32_t>::max())));
}

Result<> drain_replicas(tools::Session& session, NodeId node, const Arguments& arguments) {
  // Planning comes before cordoning, so that an impossible drain leaves the broker unchanged.
  client::ReassignmentPlan reassignments = MQ_TRY(session.run_task(client::plan_drain, node));
  if (!arguments.has_argument("--dry-run")) {
    MQ_TRY(session.run_task(client::cordon_broker, node, true));
    reassignments = MQ_TRY(session.run_task(client::plan_drain, node));
  }
  return run_with_throttle(session, arguments, reassignments,
                           [&] { return execute_reassignments(session, reassignments, arguments); });
}

Result<int> drain_broker(const Arguments& arguments) {
  MQ_TRY(arguments.check_excludes("--undo", {"--dry-run", "--throttle", "--no-wait", "--json"}));
  const NodeId node = MQ_TRY(parse_broker_id(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)),
                         fmt::format("the controller to drain broker {}", node));
  MQ_TRY(arguments.has_argument("--undo") ? session.run_task(client::cordon_broker, node, false)
                                          : drain_replicas(session, node, arguments));
  // The controller has acknowledged the cordon and the reassignments. Without --no-wait, the metadata shows that the
  // reassignments are complete.
  const std::string_view verb = arguments.has_argument("--undo")      ? "uncordoned"
                                : arguments.has_argument("--no-wait") ? "started to drain"
                                                                      : "drained";
  if (!arguments.has_argument("--dry-run")) tools::print_confirmation(fmt::format("{} broker {}", verb, node));
  return success;
}

Result<int> remove_broker(const Arguments& arguments) {
  const NodeId node = MQ_TRY(parse_broker_id(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)),
                         fmt::format("the controller to drain broker {}", node));
  MQ_TRY(drain_replicas(session, node, arguments));
  if (arguments.has_argument("--dry-run")) return success;
  session.set_wait_subject(fmt::format("the controller to unregister broker {}", node));
  MQ_TRY(session.run_task(client::unregister_broker, node));
  tools::print_confirmation(fmt::format("removed broker {}", node));
  return success;  // The replicas of `node` are reassigned, and the controller has acknowledged UnregisterBroker.
}

std::vector<Command> make_cluster_subcommands() {
  const std::vector<Flag> reassignment_flags =
      std::vector{throttle_flag, dry_run_flag, json_flag} + make_broker_flags();
  return {
      {.name = "drain",
       .summary = "Cordon a broker and reassign all of its replicas",
       .description = "It prints the reassignments, and returns when they complete. The broker may be down, unless "
                      "that leaves one of its partitions without a leader. If it is "
                      "interrupted, the reassignments continue, and it can be run again.",
       .operands = {{.name = "BROKER"}},
       .flags = std::vector<Flag>{{"--undo", "", "Uncordon the broker, so that it can be assigned replicas again."},
                                  no_wait_flag} +
                reassignment_flags,
       .examples = {{"Empty broker 3", "mq cluster drain 3 --throttle 50MiB"}},
       .run = drain_broker},
      {.name = "remove",
       .summary = "Drain a broker, and unregister it permanently",
       .description =
           "If it is running, it stops once the metadata quorum no longer needs its vote. Its id cannot be used again.",
       .operands = {{.name = "BROKER"}},
       .flags = reassignment_flags,
       .examples = {{"Retire broker 1", "mq cluster remove 1"}},
       .run = remove_broker},
  };
}

}  // namespace

Command make_cluster_command() {
  return {
      .name = "cluster",
      .summary = "Show the brokers and unhealthy partitions, or drain or remove a broker",
      .description =
          "By itself it prints a line for the cluster, one for each broker, one for each partition that is "
          "under-replicated, offline or unwritable, and one for each alert. The first field, kind, tells them apart. "
          "Apache Kafka names any one of its brokers as the controller, and has no alerts.",
      .flags = std::vector<Flag>{{"--check", "",
                                  "Exit with 1 if a partition is under-replicated or offline, a replica is offline or "
                                  "unwritable, a broker is down, there is no controller, or there is an alert."},
                                 json_flag} +
               make_broker_flags(),
      .examples = {{"Wait until every replica has caught up", "until mq cluster --check; do sleep 1; done"}},
      .subcommands = make_cluster_subcommands(),
      .run = show_cluster,
  };
}

}  // namespace mq::cmd
