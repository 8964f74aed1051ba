#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "base/diagnostics.h"
#include "base/text.h"
#include "client/admin/group_lag.h"
#include "client/admin/groups.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/group_flags.h"
#include "common/group_offset_commands.h"
#include "common/live_view_flags.h"
#include "tools/group_report.h"
#include "tools/group_waiter.h"
#include "tools/kafka_group_report.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

constexpr auto group_states = std::to_array<std::string_view>(
    {"Stable", "Empty", "Dead", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady"});
constexpr auto group_types = std::to_array<std::string_view>({"classic", "consumer", "share", "streams"});

// Returns the elements of `choices` that the comma-separated value of `flag` names, in any case.
Result<std::vector<std::string_view>> parse_group_filter(const Arguments& arguments, std::string_view flag,
                                                         std::span<const std::string_view> choices) {
  std::vector<std::string_view> selected_choices;
  const std::string text = arguments.get_string(flag).value_or("");
  for (const std::string_view name : split_text(text, ',')) {
    const auto choice = std::ranges::find_if(choices, [name](std::string_view candidate) {
      return candidate.size() == name.size() && strncasecmp(candidate.data(), name.data(), name.size()) == 0;
    });
    if (choice == choices.end())
      return make_error(ErrorCode::bad_input, "{} takes {}, not {}", flag, fmt::join(choices, ", "), quote(name));
    selected_choices.push_back(*choice);
  }
  return selected_choices;
}

Result<int> list_groups(const Arguments& arguments) {
  const auto states = MQ_TRY(parse_group_filter(arguments, "--state", group_states));
  const auto types = MQ_TRY(parse_group_filter(arguments, "--type", group_types));
  tools::Session session(MQ_TRY(parse_group_cluster_options(arguments)), "every broker to list its groups");
  auto groups = MQ_TRY(session.run_task(client::list_groups));
  std::erase_if(groups, [&](const auto& group) {
    // Kafka reports a type since version 3.8.
    const std::string type = group.type.empty() ? "classic" : group.type;
    return (!states.empty() && !std::ranges::contains(states, group.state)) ||
           (!types.empty() && !std::ranges::contains(types, type)) ||
           (is_kafka_group_command(arguments, "--list") && !client::is_consumer_group(group));
  });
  const bool includes_state = arguments.has_argument("--state");
  const bool includes_type = arguments.has_argument("--type");
  if ((includes_state || includes_type) && !arguments.has_argument("--json")) {
    MQ_TRY(tools::write_stdout(tools::format_kafka_group_list(groups, includes_type, includes_state)));
  } else {
    std::vector<ReportRow> rows;
    rows.reserve(groups.size());
    for (const auto& group : groups)
      rows.emplace_back().add_field("group", group.group).add_field("state", group.state).add_field("type", group.type);
    MQ_TRY(tools::print_names(rows, parse_output_format(arguments)));
  }
  MQ_TRY(check_group_listing(session));
  return success;  // Every coordinator has listed its groups.
}

Result<> print_kafka_descriptions(const client::LagReport& report, const client::Cluster& cluster,
                                  const Arguments& arguments) {
  const bool is_verbose = arguments.has_argument("--verbose");
  for (const client::GroupLag& group : report.groups) {
    const client::GroupDescription& description = group.description;
    if ((description.is_share_group() || description.protocol == "streams") && !arguments.has_argument("GROUP"))
      continue;
    write_fully(STDERR_FILENO, tools::format_kafka_group_warning(description));
    MQ_TRY(tools::write_stdout(
        arguments.has_argument("--members") ? tools::format_kafka_group_members(description, is_verbose)
        : arguments.has_argument("--state") ? tools::format_kafka_group_state(description, cluster, is_verbose)
                                            : tools::format_kafka_group_offsets(group, is_verbose)));
  }
  return {};
}

Result<int> describe_groups(const Arguments& arguments) {
  MQ_TRY(arguments.check_mutually_exclusive({"--summary", "--members", "--offsets", "--state"}));
  MQ_TRY(arguments.check_mutually_exclusive({"GROUP", "--all-groups"}));
  for (const char* flag : {"--state", "--verbose"})
    MQ_TRY(arguments.check_excludes(flag, {"--json", "--summary", "--watch"}));
  for (const char* flag : {"--interval", "--count"}) MQ_TRY(arguments.check_requires(flag, {"--watch"}));
  const auto& names = arguments.get_all("GROUP");
  const auto kind = arguments.has_argument("--summary")   ? tools::GroupReportKind::summary
                    : arguments.has_argument("--members") ? tools::GroupReportKind::members
                                                          : tools::GroupReportKind::partitions;
  const client::ClusterOptions options = MQ_TRY(parse_group_cluster_options(arguments));
  if (arguments.has_argument("--watch")) {
    tools::GroupWatchView view(names, kind, parse_output_format(arguments));
    return tools::run_live_view(view, MQ_TRY(parse_live_view_options(arguments)), options);
  }
  tools::Session session(options, names.size() == 1
                                      ? "the coordinator and partition leaders of group " + quote(names.front())
                                      : "the coordinators and partition leaders of the groups");
  const client::LagReport report = MQ_TRY(session.run_task(client::fetch_lag_report, names));
  if (is_kafka_group_command(arguments, "--describe") || arguments.has_argument("--state") ||
      arguments.has_argument("--verbose")) {
    MQ_TRY(print_kafka_descriptions(report, session.get_cluster(), arguments));
  } else {
    MQ_TRY(tools::print_group_report(report, kind, parse_output_format(arguments)));
  }
  return report_group_errors(report.errors);
}

Result<int> delete_groups(const Arguments& arguments) {
  const bool is_kafka_command = is_kafka_group_command(arguments, "--delete");
  tools::Session session(MQ_TRY(parse_group_cluster_options(arguments)), "the group coordinator");
  std::vector<std::string> deleted_groups;
  std::vector<Error> errors;
  for (const std::string& group : MQ_TRY(select_groups(session, arguments))) {
    if (const Result<> result = session.run_task(client::delete_group, group); !result) {
      // Kafka's tool deletes the other groups when one is rejected.
      if (!is_kafka_command) return make_error(result.error());
      errors.push_back(result.error());
    } else if (is_kafka_command) {
      deleted_groups.push_back(fmt::format("'{}'", escape_unprintable(group)));
    } else {
      tools::print_confirmation("deleted group " + quote(group));
    }
  }
  if (is_kafka_command && (errors.empty() || !deleted_groups.empty())) {
    MQ_TRY(tools::write_stdout(
        fmt::format("Deletion of requested consumer groups ({}) was successful.\n", fmt::join(deleted_groups, ", "))));
  }
  return report_group_errors(errors);  // Each coordinator has acknowledged the deletion of the other groups.
}

Result<int> run_group_wait(const Arguments& arguments) {
  const std::optional<Millis> deadline = MQ_TRY(parse_deadline(arguments));
  if (!deadline) return make_error(ErrorCode::bad_input, "missing required option --deadline DURATION");
  tools::GroupWaitJob job{.group = *arguments.get_string("GROUP"), .deadline = *deadline};
  job.max_lag = MQ_TRY(arguments.get_integer("--max-lag")).value_or(0);
  job.member_count = MQ_TRY(arguments.get_integer("--members"));
  MQ_TRY(tools::wait_for_group(job, MQ_TRY(parse_cluster_options(arguments))));
  tools::print_confirmation(fmt::format("group {} has caught up", quote(job.group)));
  return success;  // The end offsets were read after the commits, so the lag was at most --max-lag.
}

constexpr std::string_view group_description = R"(
A command line of kafka-consumer-groups.sh, such as `mq group --bootstrap-server HOST:PORT --describe --group billing`,
prints that tool's tables. Unlike that tool, mq exits 1 if a group is missing or rejects a change.
)";

constexpr std::string_view describe_group_description = R"(
For each partition it gives the committed offset, the end offset, the lag, and the member that reads it. Without GROUP
it describes all consumer, share and Streams groups. For a share group, the committed offset is the lowest unfinished
one, and the lag excludes the finished records above it.

The lag is the number of offsets from the commit, or from the log start offset if that is greater, to the high
watermark. Offsets that were deleted before the group read them are reported as expired. The lag is an upper bound on
the records that remain, since transaction markers, aborted records and compacted records have offsets too. A partition
without a commit has no lag, and a group has no total lag while a partition with a commit is offline.

blocked_by is the oldest open transaction at or after the commit. A read_committed consumer stops at its first offset
until it ends; see `mq transaction`.
)";

}  // namespace

Command make_group_command() {
  Command group{.name = "group",
                .summary = "List, describe, delete and wait for groups, and reset offsets",
                .description = group_description};
  group.kafka_syntax.rejected_flags = {
      {"--validate-regex", "`mq consume --include REGEX` has the same RE2 syntax, and reports an invalid expression"}};
  group.subcommands = {
      {.name = "list",
       .summary = "Print the names of groups",
       .flags = {json_flag},
       .examples = {{"List groups with their states", "mq group list --json"}},
       .run = list_groups,
       .kafka_syntax = {.flags = {{"--state", "[STATE,...]"}, {"--type", "[TYPE,...]"}}}},
      {.name = "describe",
       .summary = "Show the members, committed offsets and lag of groups",
       .description = describe_group_description,
       .operands = {optional_groups_operand},
       .flags = {{"--summary", "", "Print a line for each group instead, with its total lag."},
                 {"--members", "", "Print a line for each member instead."},
                 {"-w,--watch", "",
                  "Repeat until interrupted. On a terminal it redraws the screen, and in a pipe each row ends with its "
                  "time."},
                 sample_interval_flag,
                 sample_count_flag,
                 json_flag,
                 repeatable_group_flag},
       .examples = {{"Show the lag of every group", "mq group describe --summary"},
                    {"Watch a group catch up", "mq group describe billing --watch"}},
       .run = describe_groups,
       .kafka_syntax = {.flags = {{"--all-groups"}, {"--offsets"}, {"--state"}, {"--verbose"}},
                        .shared_spellings = "--group,--members"}},
      make_group_reset_command(),
      make_group_delete_offsets_command(),
      {.name = "wait",
       .summary = "Wait until a group has caught up",
       .description =
           "It waits for the group to exist and for its lag to be at most --max-lag, and exits 1 at the deadline. The "
           "lag is summed over all partitions of the topics for which the group has an offset or an assignment. A "
           "partition without an offset counts from its start. Transaction markers and aborted records directly after "
           "an offset do not count.",
       .operands = {single_group_operand},
       .flags = {{"--deadline", "DURATION", "How long to wait. It is required."},
                 {"--max-lag", "N", "The greatest total lag that counts as caught up. The default is 0."},
                 {"--members", "N", "Also wait until the group has exactly N members and is not rebalancing."},
                 single_group_flag},
       .examples = {{"Wait until a service has processed its input", "mq group wait billing --deadline 30s"}},
       .run = run_group_wait},
      {.name = "delete",
       .summary = "Delete groups that have no members, and their offsets",
       .operands = {optional_groups_operand},
       .flags = {repeatable_group_flag},
       .examples = {{"Delete a group", "mq group delete billing"}},
       .run = delete_groups,
       .kafka_syntax = {.flags = {{"--all-groups"}},
                        .rejected_flags = {{"--topic", "use `mq group delete-offsets GROUP --topic TOPIC`"}},
                        .shared_spellings = "--group"}},
  };
  for (Command& subcommand : group.subcommands) {
    subcommand.flags = subcommand.flags + make_broker_flags();
    if (subcommand.name == "wait") continue;
    subcommand.kafka_syntax.flags.push_back({"--timeout", "MILLISECONDS"});
    subcommand.kafka_syntax.rejected_flags.push_back(
        {"--new-consumer", "omit it, since every group's offsets are stored by the brokers"});
  }
  return group;
}

}  // namespace mq::cmd
