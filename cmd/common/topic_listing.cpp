#include "common/topic_listing.h"

#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/log_dirs.h"
#include "common/client_flags.h"
#include "common/topic_selection.h"
#include "tools/terminal.h"
#include "tools/topic_description.h"

namespace mq::cmd {
namespace {

using Names = client::Cluster::Names;

constexpr Flag all_topics_flag{"-a,--all", "", "Include internal topics."};

Result<int> list_topics(const Arguments& given_arguments) {
  Arguments arguments = given_arguments;
  MQ_TRY(arguments.check_mutually_exclusive({"--all", "--exclude-internal"}));
  if (const auto name = arguments.get_string("--topic")) arguments.add_value("TOPIC", *name);
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the cluster's metadata");
  std::vector<ReportRow> rows;
  for (const std::string& name : MQ_TRY(find_existing_topics(session, arguments))) {
    const client::Cluster::Topic& topic = session.get_cluster().get_topics().at(name);
    rows.push_back(ReportRow()
                       .add_field("topic", name)
                       .add_field("id", topic.id.to_string())
                       .add_field("partitions", topic.partitions.size()));
    rows.back()
        .add_field("replication_factor", topic.partitions.front().replicas.size())
        .add_field("internal", topic.internal);
  }
  MQ_TRY(tools::print_names(rows, parse_output_format(arguments)));
  return success;  // One Metadata response has every topic that the user may describe.
}

Result<int> describe_topic_configs(tools::Session& session, const Names& names, const Arguments& arguments) {
  std::vector<ReportRow> rows;
  for (const std::string& topic : names) {
    for (const auto& [name, entry] : MQ_TRY(session.run_task(client::describe_configs, topic))) {
      rows.push_back(
          ReportRow()
              .add_field("topic", topic)
              .add_field("name", name)
              .add_field("value", tools::make_config_value(name, entry.value, parse_output_format(arguments)))
              .add_field("source", entry.source));
    }
  }
  return print_report(rows, arguments);
}

// `size_bytes` is null if the leader does not report it.
Result<int> print_partition_rows(tools::Session& session, const client::PartitionSelection& selection,
                                 const std::optional<std::set<TopicPartition>>& included_partitions,
                                 const Arguments& arguments) {
  auto states = MQ_TRY(session.run_task(client::describe_partitions, selection));
  std::erase_if(states,
                [&](const auto& state) { return included_partitions && !included_partitions->contains(state.name); });
  std::vector<TopicPartition> partitions;
  partitions.reserve(states.size());
  for (const client::PartitionState& state : states) partitions.push_back(state.name);
  const client::PartitionSizes sizes = session.run_task(client::fetch_partition_sizes, partitions);
  std::vector<ReportRow> rows;
  for (const client::PartitionState& state : states) {
    ReportRow log_ends;
    for (const auto& [node, end] : state.log_ends) log_ends.add_field(std::to_string(node.value), end);
    ReportValue size;
    if (const auto entry = sizes.find(state.name); entry != sizes.end()) {
      size = entry->second;
      if (tools::is_for_terminal(parse_output_format(arguments))) size.plain_text = format_size(entry->second);
    }
    ReportRow& row = rows.emplace_back(make_partition_row(state.name));
    row.add_field("leader", state.metadata.leader).add_field("leader_epoch", state.metadata.epoch);
    row.add_field("replicas", state.metadata.replicas).add_field("isr", state.metadata.isr);
    row.add_field("start_offset", make_value_if_valid(state.start))
        .add_field("high_watermark", make_value_if_valid(state.high_watermark));
    row.add_field("log_end_offsets", log_ends).add_field("size_bytes", size);
  }
  return print_report(rows, arguments);
}

Result<> check_describe_flags(const Arguments& arguments) {
  MQ_TRY(arguments.check_excludes("--configs", {"--partition", "--all"}));
  MQ_TRY(arguments.check_mutually_exclusive({"TOPIC", "--topic-id", "--all"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--all", "--exclude-internal"}));
  MQ_TRY(arguments.check_requires("--if-exists", {"TOPIC", "--topic-id"}));
  for (const std::string_view flag : {"--unavailable-partitions", "--under-replicated-partitions",
                                      "--under-min-isr-partitions", "--at-min-isr-partitions"})
    MQ_TRY(arguments.check_mutually_exclusive({flag, "--topics-with-overrides", "--configs"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--topics-with-overrides", "--configs"}));
  if (arguments.has_argument("--configs") && !arguments.has_argument("TOPIC") && !arguments.has_argument("--topic-id"))
    return make_error(ErrorCode::bad_input, "--configs needs TOPIC");
  if (arguments.has_argument("--partition-size-limit-per-response") && !arguments.is_kafka_command_line())
    return make_error(ErrorCode::bad_input,
                      "--partition-size-limit-per-response has no effect without Kafka's output layout");
  return {};
}

// Prints the partitions that `filter` and --topics-with-overrides select, in Kafka's layout or as rows.
Result<int> print_topic_descriptions(tools::Session& session, const client::PartitionSelection& selection,
                                     const tools::PartitionFilter& filter, const Arguments& arguments) {
  tools::DescriptionOptions options{.includes_configs =
                                        !filter.is_active() || filter.is_under_min_isr || filter.is_at_min_isr};
  if (const auto limit = MQ_TRY(
          arguments.get_integer("--partition-size-limit-per-response", 1, std::numeric_limits<std::int32_t>::max())))
    options.max_partitions_per_response = static_cast<std::int32_t>(*limit);
  const bool requires_overrides = arguments.has_argument("--topics-with-overrides");
  std::string lines;
  std::set<TopicPartition> matching_partitions;
  for (const auto& topic : MQ_TRY(session.run_task(tools::fetch_topic_descriptions, selection.topics, options))) {
    if (requires_overrides && topic.overridden_configs.empty()) continue;
    if (!filter.is_active()) lines += tools::format_topic_line(topic);
    for (const tools::PartitionDescription& partition : topic.partitions) {
      if (!filter.matches_partition(topic, partition)) continue;
      matching_partitions.insert({topic.name, partition.metadata.index});
      if (!requires_overrides) lines += tools::format_partition_line(topic, partition);
    }
  }
  if (!arguments.is_kafka_command_line())
    return print_partition_rows(session, selection, matching_partitions, arguments);
  MQ_TRY(tools::write_stdout(lines));
  return success;
}

Result<int> describe_topics(const Arguments& given_arguments) {
  Arguments arguments = given_arguments;
  // Kafka's tool takes a single --topic.
  if (arguments.get_all("TOPIC").size() > 1) arguments.set_only_kafka_flags(false);
  MQ_TRY(check_describe_flags(arguments));
  client::PartitionSelection selection = MQ_TRY(parse_partition_selection(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the topics' metadata, offsets and configs");
  const tools::PartitionFilter filter{.is_unavailable = arguments.has_argument("--unavailable-partitions"),
                                      .is_under_replicated = arguments.has_argument("--under-replicated-partitions"),
                                      .is_under_min_isr = arguments.has_argument("--under-min-isr-partitions"),
                                      .is_at_min_isr = arguments.has_argument("--at-min-isr-partitions")};
  const bool needs_descriptions =
      arguments.is_kafka_command_line() || filter.is_active() || arguments.has_argument("--topics-with-overrides");
  selection.includes_internal = arguments.has_argument("--all");
  if (needs_descriptions || arguments.has_argument("TOPIC") || arguments.has_argument("--topic-id")) {
    selection.topics = MQ_TRY(select_named_topics(session, arguments));
    if (selection.topics.empty()) return success;
  }
  if (arguments.has_argument("--configs")) return describe_topic_configs(session, selection.topics, arguments);
  if (needs_descriptions) return print_topic_descriptions(session, selection, filter, arguments);
  return print_partition_rows(session, selection, std::nullopt, arguments);
}

}  // namespace

Command make_topic_list_command() {
  return {.name = "list",
          .summary = "Print the names of topics",
          .flags = {all_topics_flag, json_flag},
          .examples = {{"List all topics, internal ones too", "mq topic list --all"}},
          .run = list_topics,
          .kafka_syntax = {.flags = {{"--topic", "TOPIC"}, {"--exclude-internal"}}}};
}

Command make_topic_describe_command() {
  return {
      .name = "describe",
      .summary = "Show each partition's leader, replicas, offsets and size",
      .description =
          "Consumers read up to the high watermark. A replica that does not respond has no log end offset "
          "here, and a leader of -1 means that there is none. The size is that of the leader's log. It is missing if "
          "the leader is down, or if the user may not describe the cluster.",
      .operands = {{"TOPIC", false, true, CompletionType::topic, "--topic"}},
      .flags = {partitions_flag,
                {"--configs", "", "Show the topic's configs instead."},
                all_topics_flag,
                json_flag,
                topic_flag},
      .examples = {{"Show the in-sync replicas", "mq topic describe orders --json | jq .isr"},
                   {"Add up the size of a topic", "mq topic describe orders --json | jq -s 'map(.size_bytes) | add'"}},
      .run = describe_topics,
      .kafka_syntax = {.flags = {{"--unavailable-partitions"},
                                 {"--under-replicated-partitions"},
                                 {"--under-min-isr-partitions"},
                                 {"--at-min-isr-partitions"},
                                 {"--topics-with-overrides"},
                                 {"--topic-id", "ID"},
                                 {"--if-exists"},
                                 {"--exclude-internal"},
                                 {"--partition-size-limit-per-response", "N"}},
                       .shared_spellings = "--topic"}};
}

}  // namespace mq::cmd
