#include <map>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/reassignment.h"
#include "common/schema_flags.h"
#include "common/topic_listing.h"
#include "common/topic_selection.h"
#include "tools/manifest.h"
#include "tools/manual_assignment.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using tools::Session;
constexpr std::size_t max_topics_per_deletion = 100;
constexpr std::int64_t max_partition_count = std::numeric_limits<std::int32_t>::max();

Result<client::Configs> parse_topic_configs(const Arguments& arguments) {
  const auto pairs = MQ_TRY(arguments.get_pairs("--config"));
  MQ_TRY(check_single_values(pairs));
  client::Configs configs;
  for (const auto& [name, value] : pairs) {
    if (std::ranges::contains(arguments.get_all("--delete-config"), name))
      return make_error(ErrorCode::bad_input, "{} is given to both --config and --delete-config", quote(name));
    configs[name] = client::convert_config_units(name, value);
  }
  return configs;
}

Result<int> create_topic(const Arguments& arguments) {
  MQ_TRY(arguments.check_excludes("--replica-assignment", {"--partitions", "--replication-factor"}));
  const auto assignment = MQ_TRY(arguments.get_parsed("--replica-assignment", tools::parse_manual_assignment));
  const client::TopicSpec spec{
      *arguments.get_string("TOPIC"), MQ_TRY(arguments.get_integer("--partitions", 1, max_partition_count)),
      MQ_TRY(arguments.get_integer("--replication-factor", 1, std::numeric_limits<std::int16_t>::max())),
      MQ_TRY(parse_topic_configs(arguments))};
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)),
                         fmt::format("the creation of topic {}", quote(spec.name)));
  const Result<> create_result = assignment
                                     ? session.run_task(tools::create_assigned_topic, spec, *assignment)
                                     : session.run_task(client::create_topic, spec, client::ExecutionMode::apply);
  if (get_error_code(create_result) != ErrorCode::topic_already_exists || !arguments.has_argument("--if-not-exists"))
    MQ_TRY(create_result);
  // The controller has created the topic and every reachable broker shows its leaders, or it has reported it to exist.
  if (create_result && arguments.is_kafka_command_line()) {
    MQ_TRY(tools::write_stdout(fmt::format("Created topic {}.\n", spec.name)));
    return success;
  }
  tools::print_confirmation(create_result ? "created topic " + quote(spec.name)
                                          : "topic " + quote(spec.name) + " already exists");
  return success;
}

Result<int> alter_topics(const Arguments& arguments) {
  const auto partitions = MQ_TRY(arguments.get_integer("--partitions", 1, max_partition_count));
  const auto assignment = MQ_TRY(arguments.get_parsed("--replica-assignment", tools::parse_manual_assignment));
  if (assignment && partitions != std::ssize(*assignment))
    return make_error(ErrorCode::bad_input, "--replica-assignment lists {}, which needs --partitions {}",
                      format_count(assignment->size(), "partition"), assignment->size());
  const client::Configs configs = MQ_TRY(parse_topic_configs(arguments));
  const bool alters_configs = !configs.empty() || arguments.has_argument("--delete-config");
  if (!partitions && !alters_configs)
    return make_error(ErrorCode::bad_input, "nothing to alter: specify --partitions, --config or --delete-config");
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the cluster's metadata");
  const client::Cluster::Names topics = MQ_TRY(select_named_topics(session, arguments));
  for (const client::ExecutionMode mode : {client::ExecutionMode::dry_run, client::ExecutionMode::apply}) {
    for (const std::string& topic : topics) {
      session.set_wait_subject("the change of topic " + quote(topic));
      if (alters_configs)
        MQ_TRY(
            session.run_task(client::alter_topic_configs, topic, configs, arguments.get_all("--delete-config"), mode));
      if (assignment) {
        MQ_TRY(session.run_task(tools::create_assigned_partitions, topic, *assignment, mode));
      } else if (partitions) {
        MQ_TRY(session.run_task(client::create_partitions, topic, *partitions, mode));
      }
      // The controller has acknowledged each change, and every reachable broker shows it.
      if (mode == client::ExecutionMode::apply) tools::print_confirmation("altered topic " + quote(topic));
    }
  }
  return success;
}

// Returns false if `topic` does not exist and `allows_missing_topic` is true.
Result<bool> delete_single_topic(Session& session, const std::string& topic, bool allows_missing_topic) {
  session.set_wait_subject("the deletion of topic " + quote(topic));
  const Result<> result = session.run_task(client::delete_topic, topic);
  if (get_error_code(result) != ErrorCode::unknown_topic_or_partition || !allows_missing_topic) MQ_TRY(result);
  return result.has_value();
}

Result<> delete_topic_batch(Session& session, const client::TopicDeletions& topics) {
  if (topics.empty()) return {};
  session.set_wait_subject("the deletion of topic " + quote(topics.front().first));
  const Result<> result = session.run_task(client::delete_topics, topics);
  // A request that was retried after it exceeded a quota names topics that its first attempt has deleted.
  if (get_error_code(result) != ErrorCode::unknown_topic_or_partition) MQ_TRY(result);
  for (const std::string& topic : topics | std::views::keys) {
    if (!result) MQ_TRY(delete_single_topic(session, topic, true));
    tools::print_confirmation("deleted topic " + quote(topic));
  }
  return {};
}

// A topic whose deletion is expected to fail gets its own request, so that no later topic is deleted after the error.
Result<int> delete_topics(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the deletion of topics");
  const auto names =
      has_topic_pattern(arguments) ? MQ_TRY(select_named_topics(session, arguments)) : arguments.get_all("TOPIC");
  for (const auto chunk : names | std::views::chunk(max_topics_per_deletion)) {
    session.set_wait_subject("the deletion of topic " + quote(chunk.front()));
    std::map<std::string, Uuid> deletable_topics;
    if (chunk.size() > 1)
      deletable_topics = MQ_TRY(session.run_task(client::find_deletable_topics, std::ranges::to<std::vector>(chunk)));
    client::TopicDeletions batch;
    for (const std::string& topic : chunk) {
      if (const auto entry = deletable_topics.extract(topic)) {
        batch.emplace_back(topic, entry.mapped());
        continue;
      }
      MQ_TRY(delete_topic_batch(session, std::exchange(batch, {})));
      const bool is_deleted = MQ_TRY(delete_single_topic(session, topic, arguments.has_argument("--if-exists")));
      tools::print_confirmation((is_deleted ? "deleted topic " : "there is no topic ") + quote(topic));
    }
    MQ_TRY(delete_topic_batch(session, batch));
  }
  return success;  // No reachable broker shows any of the topic ids.
}

Result<int> delete_records(const Arguments& arguments) {
  const auto before_position = MQ_TRY(arguments.get_offset_spec("--before"));
  if (!before_position) return make_error(ErrorCode::bad_input, "missing required option --before OFFSET|TIME");
  const client::PartitionSelection selection = MQ_TRY(parse_partition_selection(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the partition leaders to delete records");
  // Each leader has acknowledged its new log start offset.
  const auto changes =
      MQ_TRY(session.run_task(client::delete_records, selection, *before_position, parse_execution_mode(arguments)));
  const auto changed_count =
      std::ranges::count_if(changes, [](const auto& change) { return change.old_offset < change.new_offset; });
  return print_offset_changes(changes, arguments, "deleted records from " + format_count(changed_count, "partition"));
}

Result<int> apply_topics(const Arguments& arguments) {
  const auto topics = MQ_TRY(tools::read_manifest(*arguments.get_string("FILE")));
  const tools::ClientConfig config = MQ_TRY(load_client_config(arguments, tools::ClientConfig::ClientRole::admin));
  std::vector<ReportRow> rows;
  for (const auto& [topic, action, config_name, old_value, new_value] :
       MQ_TRY(tools::apply_manifest(config, topics, parse_execution_mode(arguments)))) {
    rows.push_back(ReportRow()
                       .add_field("topic", topic)
                       .add_field("action", action)
                       .add_field("setting", config_name.empty() ? ReportValue() : ReportValue(config_name)));
    rows.back()
        .add_field("from", tools::make_config_value(config_name, old_value, parse_output_format(arguments)))
        .add_field("to", tools::make_config_value(config_name, new_value, parse_output_format(arguments)));
  }
  // Each topic already matched the manifest, or the controller has acknowledged each change.
  return print_change(
      rows, arguments,
      rows.empty() ? "all topics match the manifest" : "applied " + format_count(rows.size(), "change"));
}

Result<int> reassign_topic(const Arguments& arguments) {
  MQ_TRY(arguments.check_mutually_exclusive({"--replicas", "--cancel", "--balance"}));
  if (arguments.has_argument("--dry-run") && !arguments.has_argument("--balance"))
    return make_error(ErrorCode::bad_input, "--dry-run needs --balance");
  // The previous throttle is restored when the cancellation completes, so a positive rate would have no effect with
  // --cancel. A rate of 0 removes an existing throttle.
  if (MQ_TRY(arguments.get_parsed("--throttle", parse_size)).value_or(0) > 0)
    MQ_TRY(arguments.check_mutually_exclusive({"--cancel", "--throttle"}));
  MQ_TRY(arguments.check_requires("--no-wait", {"--replicas", "--cancel", "--balance"}));
  const client::PartitionSelection selection = MQ_TRY(parse_partition_selection(arguments));
  std::vector<NodeId> replicas;
  const std::string list_text = arguments.get_string("--replicas").value_or("");
  for (const std::string_view id_text : split_text(list_text, ','))
    replicas.emplace_back(parse_integer<std::int32_t>(id_text).value_or(-1));
  if (arguments.has_argument("--replicas") && (replicas.empty() || !std::ranges::all_of(replicas, &NodeId::is_valid))) {
    return make_error(ErrorCode::bad_input, "--replicas takes broker ids like 1,2,3, not {}", quote(list_text));
  }
  if (!replicas.empty() && selection.topics.empty()) return make_error(ErrorCode::bad_input, "--replicas needs TOPIC");

  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to list or change reassignments");
  const bool is_change = arguments.has_argument("--replicas") || arguments.has_argument("--cancel");
  client::ReassignmentPlan reassignments;
  if (arguments.has_argument("--balance")) {
    reassignments = MQ_TRY(session.run_task(client::plan_balance, selection));
  } else if (arguments.has_argument("--throttle") && replicas.empty()) {
    for (const auto& [name, reassignment] : MQ_TRY(session.run_task(client::list_reassignments, selection))) {
      reassignments.push_back({name, reassignment.replicas, reassignment.adding_replicas});
    }
  } else if (arguments.has_argument("--throttle")) {
    for (const TopicPartition& name : MQ_TRY(session.run_task(client::select_partitions, selection))) {
      reassignments.push_back({name, session.get_cluster().find_partition(name)->replicas, replicas});
    }
  }
  MQ_TRY(run_with_throttle(session, arguments, reassignments, [&]() -> Result<bool> {
    if (arguments.has_argument("--balance")) return execute_reassignments(session, reassignments, arguments);
    if (!is_change) return false;
    MQ_TRY(session.run_task(client::reassign_partitions, selection, replicas));
    session.set_wait_subject(std::string(reassignment_wait_subject));
    if (!arguments.has_argument("--no-wait"))
      MQ_TRY(session.run_task(client::wait_for_target_replicas, selection, replicas));
    return !arguments.has_argument("--no-wait");
  }));
  // The controller has accepted each reassignment and, without --no-wait, the metadata shows the new replicas.
  const std::string_view verb = arguments.has_argument("--cancel")    ? "cancelled"
                                : arguments.has_argument("--no-wait") ? "started"
                                                                      : "completed";
  if (arguments.has_argument("--balance")) {
    if (!arguments.has_argument("--dry-run"))
      tools::print_confirmation(fmt::format("{} {}", verb, format_count(reassignments.size(), "reassignment")));
    return success;
  }
  std::vector<ReportRow> rows;
  for (const auto& [topic_partition, reassignment] : MQ_TRY(session.run_task(client::list_reassignments, selection))) {
    rows.push_back(make_partition_row(topic_partition)
                       .add_field("replicas", reassignment.replicas)
                       .add_field("adding", reassignment.adding_replicas)
                       .add_field("removing", reassignment.removing_replicas));
  }
  if (is_change) return print_change(rows, arguments, fmt::format("{} the reassignment", verb));
  return arguments.has_argument("--throttle") ? print_change(rows, arguments, "updated the replication throttle")
                                              : print_report(rows, arguments);
}

Result<int> elect_leaders(const Arguments& arguments) {
  const client::PartitionSelection selection = MQ_TRY(parse_partition_selection(arguments));
  const bool is_unclean = arguments.has_argument("--unclean");
  if (is_unclean && selection.topics.empty())
    return make_error(ErrorCode::bad_input, "--unclean can lose records, so it needs TOPIC");
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the leader election");
  std::vector<ReportRow> rows;
  const auto election = is_unclean ? protocol::Election::unclean : protocol::Election::preferred;
  for (const auto& [topic_partition, old_leader, new_leader] :
       MQ_TRY(session.run_task(client::elect_leaders, selection, election))) {
    rows.push_back(make_partition_row(topic_partition).add_field("from", old_leader).add_field("to", new_leader));
  }
  // Every reachable broker shows the requested leader for each selected partition.
  return print_change(rows, arguments, "elected " + format_count(rows.size(), "leader"));
}

constexpr std::string_view manifest_description = R"(
Creates the topics that are missing, adds partitions, and sets the configs that differ, printing each change. It never
deletes or resets anything, and changes nothing unless the broker accepts every step in a dry run. The file is like:

  topics:
    - name: orders
      partitions: 6
      replication-factor: 3
      config:
        retention.ms: 7d
      records: {file: orders.csv, format: csv, key-field: id}
    - name: audit

The records are loaded once, when the topic is created, and the topic is deleted again if that fails. Their file is
relative to the manifest. The names format, key-field, key-separator, delimiter and null-marker mean the same as the
flags of `mq produce`, and the default format is csv for a .csv or .tsv file and otherwise lines.

The file can instead hold Strimzi's KafkaTopic resources, as several YAML documents or as the list that kubectl prints.
)";

}  // namespace

Command make_topic_command() {
  constexpr Operand optional_topics_operand{"TOPIC", false, true, CompletionType::topic, "--topic"};
  constexpr Flag config_flag{"--config", "NAME=VALUE", "A topic config. Durations and sizes may have units.", true};
  constexpr KafkaFlag assignment_flag{"--replica-assignment", "ID:ID,..."};
  constexpr RejectedFlag rack_flag{"--disable-rack-aware", "to choose the brokers, use --replica-assignment"};
  Command topic{.name = "topic", .summary = "List, create, inspect, change and delete topics"};
  topic.description =
      "When one of these returns, every live broker shows its effect. Kafka's syntax works too: 'mq topic --create "
      "--topic orders'. After --list, --describe, --alter and --delete, a --topic that cannot be a name is an RE2 "
      "pattern. With --bootstrap-server and none of mq's own flags, such a command line gets the output of Kafka's "
      "tool, which includes internal topics.";
  topic.subcommands = {
      make_topic_list_command(),
      {.name = "create",
       .summary = "Create a topic",
       .operands = {{.name = "TOPIC", .flag = "--topic"}},
       .flags = {{"--partitions", "N", "The partition count. The default is the broker's."},
                 {"--replication-factor", "N", "The number of replicas per partition. The default is the broker's."},
                 config_flag,
                 {"--if-not-exists", "", "Succeed if it exists already."},
                 topic_flag},
       .examples = {{"Create a topic with one day of retention",
                     "mq topic create orders --partitions 3 --config retention.ms=1d"}},
       .run = create_topic,
       .kafka_syntax = {.flags = {assignment_flag},
                        .rejected_flags = {rack_flag},
                        .shared_spellings = "--topic,--partitions,--replication-factor,--config,--if-not-exists"}},
      make_topic_describe_command(),
      {.name = "alter",
       .summary = "Add partitions or alter configs",
       .operands = {topic_operand},
       .flags = {{"--partitions", "N", "Grow to N partitions. Keys then go to other partitions than before."},
                 config_flag,
                 {"--delete-config", "NAME", "Reset a config to its default.", true},
                 topic_flag},
       .examples = {{"Keep only the latest value of each key",
                     "mq topic alter prices --config cleanup.policy=compact"}},
       .run = alter_topics,
       .kafka_syntax = {.flags = {assignment_flag, {"--if-exists"}},
                        .rejected_flags = {{"--replication-factor", "use 'mq topic reassign --replicas'"}}}},
      {.name = "delete",
       .summary = "Delete topics and their records",
       .operands = {{"TOPIC", true, true, CompletionType::topic, "--topic"}},
       .flags = {{"--if-exists", "", "Succeed if there is no such topic."}, topic_flag},
       .examples = {{"Clean up after a test", "mq topic delete scratch --if-exists"}},
       .run = delete_topics,
       .kafka_syntax = {.rejected_flags = {{"--force", "mq never prompts; remove it"}}}},
      {.name = "trim",
       .summary = "Delete the oldest records",
       .operands = {topic_operand},
       .flags = {{"--before", "OFFSET|-N|TIME|latest",
                  "Delete the records before this position. An offset needs --partition if there are several, and must "
                  "not be beyond the end."},
                 partitions_flag,
                 dry_run_flag,
                 json_flag,
                 topic_flag},
       .examples = {{"Keep the last hour", "mq topic trim orders --before '1h ago'"}},
       .run = delete_records},
      {.name = "apply",
       .summary = "Create and alter topics to match a manifest",
       .description = manifest_description,
       .operands = {{"FILE", true, false, CompletionType::file}},
       .flags = {dry_run_flag, json_flag, registry_url_flag},
       .examples = {{"See what differs", "mq topic apply topics.yaml --dry-run"}},
       .run = apply_topics},
      {.name = "reassign",
       .summary = "Reassign partitions, or list the reassignments in progress",
       .operands = {optional_topics_operand},
       .flags = {{"--replicas", "ID[,...]", "The target replicas, the preferred leader first."},
                 {"--cancel", "", "Cancel the reassignments in progress."},
                 {"--balance", "", "Spread replicas and leaders evenly over the live brokers and their racks."},
                 throttle_flag,
                 no_wait_flag,
                 dry_run_flag,
                 partitions_flag,
                 json_flag,
                 topic_flag},
       .examples = {{"Reassign one partition", "mq topic reassign orders --partition 0 --replicas 2,3"},
                    {"Balance replicas onto a new broker, with a throttle",
                     "mq topic reassign --balance --throttle 50MiB"}},
       .run = reassign_topic},
      {.name = "elect",
       .summary = "Run a preferred leader election",
       .operands = {optional_topics_operand},
       .flags = {{"--unclean", "",
                  "Instead elect any live replica for partitions without a leader. Acknowledged records that it lacks "
                  "are lost."},
                 partitions_flag,
                 json_flag,
                 topic_flag},
       .examples = {{"Rebalance the leaders after a restart", "mq topic elect"}},
       .run = elect_leaders},
  };
  for (Command& subcommand : topic.subcommands) subcommand.flags = subcommand.flags + make_broker_flags();
  return topic;
}

}  // namespace mq::cmd
