#include "common/group_offset_commands.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/diagnostics.h"
#include "base/iso_duration.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "client/admin/group_descriptions.h"
#include "client/admin/group_offsets.h"
#include "common/client_flags.h"
#include "common/group_flags.h"
#include "env/clock.h"
#include "env/pipes.h"
#include "format/offsets_csv.h"
#include "tools/kafka_group_report.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using ResetTarget = decltype(client::OffsetReset::target);
constexpr std::size_t max_offsets_file_size = 256 << 20;

// Parses --partition, and each --topic as TOPIC or TOPIC:PARTITION[,...].
Result<std::vector<client::PartitionSelection>> parse_topic_selections(const Arguments& arguments) {
  const client::PartitionSelection flags = MQ_TRY(parse_partition_selection(arguments, "--topic"));
  if (flags.topics.empty()) return std::vector{flags};
  std::vector<client::PartitionSelection> selections;
  for (const std::string& text : flags.topics) {
    const std::size_t colon_index = text.find(':');
    selections.push_back({{text.substr(0, colon_index)}, flags.indexes});
    if (colon_index == std::string::npos) continue;
    if (!flags.indexes.empty())
      return make_error(ErrorCode::bad_input, "--topic {} and --partition cannot be used together", quote(text));
    std::vector<std::int64_t>& indexes = selections.back().indexes;
    for (const std::string_view index : split_text(std::string_view(text).substr(colon_index + 1), ','))
      indexes.push_back(parse_integer<std::int32_t>(index).value_or(-1));
    if (indexes.empty() || std::ranges::min(indexes) < 0)
      return make_error(ErrorCode::bad_input, "--topic takes TOPIC or TOPIC:0,1,2, not {}", quote(text));
  }
  return selections;
}

// Kafka's targets belong to its action, which is a dry run by default. `mq group reset` would apply them at once.
Result<> check_reset_flags(const Arguments& arguments) {
  static constexpr auto kafka_targets =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"--to-earliest", "--to earliest"},
                                                                    {"--to-latest", "--to latest"},
                                                                    {"--to-offset", "--to OFFSET"},
                                                                    {"--to-datetime", "--to TIME"},
                                                                    {"--by-duration", "--to TIME"},
                                                                    {"--to-current", "--export"}});
  bool has_target = false;
  for (const auto& [flag, equivalent] : kafka_targets) {
    if (!arguments.has_argument(flag)) continue;
    if (!arguments.has_spelling("--reset-offsets"))
      return make_error(ErrorCode::bad_input, "{} needs --reset-offsets; did you mean '{}'?", flag, equivalent);
    has_target = true;
  }
  for (const char* flag : {"--to", "--shift-by", "--from-file", "--from-group"})
    has_target |= arguments.has_argument(flag);
  if (!has_target && (!arguments.has_argument("--export") || arguments.has_argument("--execute"))) {
    return make_error(ErrorCode::bad_input,
                      "missing required option --to earliest|latest|OFFSET|TIME, --shift-by N, "
                      "--from-file CSV or --from-group GROUP");
  }
  MQ_TRY(arguments.check_mutually_exclusive({"--to", "--shift-by", "--from-file", "--from-group", "--to-earliest",
                                             "--to-latest", "--to-offset", "--to-datetime", "--by-duration",
                                             "--to-current"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--dry-run", "--execute"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--export", "--json"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--topic", "--all-topics"}));
  if (arguments.has_spelling("--reset-offsets") && arguments.has_only_kafka_flags() &&
      !arguments.has_argument("--topic") && !arguments.has_argument("--all-topics") &&
      !arguments.has_argument("--from-file"))
    return make_error(ErrorCode::bad_input, "--reset-offsets needs --topic, --all-topics or --from-file");
  return {};
}

// Returns CurrentOffsets unless a flag gives a position or a shift.
Result<ResetTarget> parse_reset_target(const Arguments& arguments) {
  using enum OffsetSpec::Kind;
  constexpr std::int64_t min_integer = -std::numeric_limits<std::int64_t>::max();
  const Timestamp now = env::get_system_clock().get_wall_time();
  if (const auto position = MQ_TRY(arguments.get_offset_spec("--to"))) return *position;
  if (const auto distance =
          MQ_TRY(arguments.get_parsed("--shift-by", [](std::string_view text) -> Result<std::int64_t> {
            const bool has_plus_sign = text.starts_with('+') && !text.starts_with("+-");
            if (const auto number = parse_integer<std::int64_t>(text.substr(has_plus_sign ? 1 : 0))) return *number;
            return make_error(ErrorCode::bad_input, "{} is not an integer, such as 10 or -10", quote(text));
          })))
    return client::OffsetShift{*distance};
  if (arguments.has_argument("--to-earliest")) return OffsetSpec{earliest};
  if (arguments.has_argument("--to-latest")) return OffsetSpec{latest};
  if (const auto number = MQ_TRY(arguments.get_integer("--to-offset", min_integer))) return OffsetSpec{offset, *number};
  const auto parse_datetime = [now](std::string_view text) { return parse_time(text, now); };
  if (const auto timestamp = MQ_TRY(arguments.get_parsed("--to-datetime", parse_datetime)))
    return OffsetSpec{time, *timestamp};
  if (const auto age = MQ_TRY(arguments.get_parsed("--by-duration", parse_iso_duration)))
    return OffsetSpec{time, std::max<Timestamp>(now - age->count(), 0)};
  return client::CurrentOffsets{};
}

Result<std::map<std::string, ResetTarget>> read_file_targets(tools::Session& session, const Arguments& arguments) {
  const std::string path = *arguments.get_string("--from-file");
  auto offsets = format::parse_offsets_csv(MQ_TRY(env::Input::read_all(path, max_offsets_file_size)));
  if (!offsets) return make_error(ErrorCode::bad_input, "{}: {}", quote(path), offsets.error().message);
  if (offsets->empty()) return make_error(ErrorCode::bad_input, "{} has no offsets", quote(path));
  const auto& groups = arguments.get_all("GROUP");
  std::map<std::string, ResetTarget> targets;
  if (offsets->contains(std::nullopt)) {
    if (groups.size() != 1 || arguments.has_argument("--all-groups"))
      return make_error(ErrorCode::bad_input, "{} has no group column, so it needs exactly one GROUP", quote(path));
    targets[groups.front()] = std::move(offsets->begin()->second);
  } else if (groups.empty()) {
    for (auto& [group, group_offsets] : *offsets) targets[*group] = std::move(group_offsets);
  } else {
    for (const std::string& group : MQ_TRY(select_groups(session, arguments))) {
      if (!offsets->contains(group))
        return make_error(ErrorCode::bad_input, "{} has no offsets for group {}", quote(path), quote(group));
      targets[group] = std::move(offsets->at(group));
    }
  }
  return targets;
}

Result<std::map<std::string, ResetTarget>> select_reset_targets(tools::Session& session, const Arguments& arguments) {
  if (arguments.has_argument("--from-file")) return read_file_targets(session, arguments);
  ResetTarget target = MQ_TRY(parse_reset_target(arguments));
  const std::vector<std::string> groups = MQ_TRY(select_groups(session, arguments));
  if (const auto source_group = arguments.get_string("--from-group"))
    target = MQ_TRY(session.run_task(client::fetch_group_offsets, *source_group));
  std::map<std::string, ResetTarget> targets;
  for (const std::string& group : groups) targets[group] = target;
  return targets;
}

Result<client::OffsetResetPlan> plan_group_reset(tools::Session& session, const Arguments& arguments,
                                                 const std::string& group, const client::OffsetReset& reset) {
  client::OffsetResetPlan plan = MQ_TRY(session.run_task(client::plan_offset_reset, group, reset));
  const OffsetSpec* position = std::get_if<OffsetSpec>(&reset.target);
  if (arguments.has_argument("--to") && !plan.changes.empty() && position->kind == OffsetSpec::Kind::offset) {
    // Each target is clamped to its partition's range, so the plan shows whether any partition reaches the offset.
    const Offset max_target = std::ranges::max(plan.changes, {}, &client::OffsetChange::new_offset).new_offset;
    if (max_target < Offset(position->value)) return make_offset_beyond_end_error(Offset(position->value), max_target);
  }
  if (std::holds_alternative<client::CurrentOffsets>(reset.target) && !arguments.has_argument("--to-current"))
    std::erase_if(plan.changes, [](const client::OffsetChange& change) { return !change.old_offset.is_valid(); });
  if (plan.changes.empty() && !reset.allows_empty_plan)
    return make_error(ErrorCode::bad_input, "group {} has no offsets in the selected partitions", quote(group));
  return plan;
}

Result<> print_reset_plans(const std::vector<client::OffsetResetPlan>& plans, const Arguments& arguments) {
  const bool has_group_column = arguments.get_all("GROUP").size() != 1;
  const bool is_kafka_command = is_kafka_group_command(arguments, "--reset-offsets");
  format::OffsetsByGroup offsets;
  std::vector<ReportRow> rows;
  for (const client::OffsetResetPlan& plan : plans) {
    const std::string csv_group = tools::is_stdout_terminal() ? escape_unprintable(plan.group) : plan.group;
    for (const auto& [partition, old_offset, new_offset] : plan.changes) {
      offsets[has_group_column ? std::optional(csv_group) : std::nullopt][partition] = new_offset;
      rows.push_back(
          make_partition_row(partition).add_field("from", make_value_if_valid(old_offset)).add_field("to", new_offset));
      if (has_group_column) rows.back().add_field("group", plan.group);
    }
  }
  if (arguments.has_argument("--export"))
    return tools::write_stdout(format::format_offsets_csv(offsets) + (is_kafka_command ? "\n" : ""));
  if (is_kafka_command) return tools::write_stdout(tools::format_kafka_offset_resets(plans));
  return tools::print_rows(rows, parse_output_format(arguments));
}

void print_reset_notices(const std::vector<client::OffsetResetPlan>& plans, const Arguments& arguments,
                         bool is_dry_run) {
  std::int64_t offset_count = 0;
  std::int64_t clamped_count = 0;
  for (const client::OffsetResetPlan& plan : plans) {
    offset_count += std::ssize(plan.changes);
    clamped_count += plan.clamped_count;
    if (plan.is_new_group)
      tools::print_confirmation(
          fmt::format("{} group {}, which did not exist", is_dry_run ? "would create" : "created", quote(plan.group)));
  }
  if (clamped_count > 0 && !arguments.has_argument("--to"))
    print_diagnostic(fmt::format("clamped {} to the partition's range", format_count(clamped_count, "offset")));
  if (!is_dry_run) {
    tools::print_confirmation(fmt::format(
        "reset {} of {}", format_count(offset_count, "offset"),
        plans.size() == 1 ? "group " + quote(plans.front().group) : format_count(std::ssize(plans), "group")));
  } else if (arguments.has_argument("--dry-run")) {
    print_diagnostic("this was a dry run: nothing has changed");
  } else if (!arguments.has_argument("--export") || arguments.has_spelling("--reset-offsets")) {
    print_diagnostic("this was a dry run: nothing has changed; --execute resets the offsets");
  }
}

Result<int> reset_group_offsets(const Arguments& arguments) {
  MQ_TRY(check_reset_flags(arguments));
  const bool has_kafka_action = arguments.has_spelling("--reset-offsets");
  const bool is_dry_run = has_kafka_action || arguments.has_argument("--export") ? !arguments.has_argument("--execute")
                                                                                 : arguments.has_argument("--dry-run");
  client::OffsetReset reset{.is_limited_to_commits = arguments.has_argument("--all-topics"),
                            .allows_empty_plan = arguments.has_argument("--all-groups"),
                            .allows_members = is_dry_run && !has_kafka_action};
  reset.selections = MQ_TRY(parse_topic_selections(arguments));
  tools::Session session(MQ_TRY(parse_group_cluster_options(arguments)),
                         "the group's coordinator, open transactions and partition leaders");
  std::vector<client::OffsetResetPlan> plans;
  std::vector<Error> errors;
  for (auto& [group, target] : MQ_TRY(select_reset_targets(session, arguments))) {
    reset.target = std::move(target);
    Result<client::OffsetResetPlan> plan = plan_group_reset(session, arguments, group, reset);
    if (plan && plan->changes.empty()) continue;
    plan ? plans.push_back(std::move(*plan)) : errors.push_back(plan.error());
  }
  // Kafka's tool resets the other groups when one is rejected.
  if (!errors.empty() && !has_kafka_action) return report_group_errors(errors);
  std::vector<client::OffsetResetPlan> completed_plans;
  for (client::OffsetResetPlan& plan : plans) {
    const Result<> result = is_dry_run ? Result<>() : session.run_task(client::apply_offset_reset, plan);
    result ? completed_plans.push_back(std::move(plan)) : errors.push_back(result.error());
  }
  MQ_TRY(print_reset_plans(completed_plans, arguments));
  if (!completed_plans.empty()) print_reset_notices(completed_plans, arguments, is_dry_run);
  return report_group_errors(errors);  // The coordinators have acknowledged the commit of each printed offset.
}

Result<int> delete_group_offsets(const Arguments& arguments) {
  if (!arguments.has_argument("--topic")) return make_error(ErrorCode::bad_input, "missing required option --topic");
  const std::string group = *arguments.get_string("GROUP");
  const auto selections = MQ_TRY(parse_topic_selections(arguments));
  tools::Session session(MQ_TRY(parse_group_cluster_options(arguments)), "the group coordinator");
  const client::EpochOffsets old_offsets = MQ_TRY(session.run_task(client::describe_group, group)).committed_offsets;
  const auto results = MQ_TRY(session.run_task(client::delete_group_offsets, group, selections));
  std::vector<ReportRow> rows;
  std::vector<Error> errors;
  for (const auto& [partition, result] : results) {
    if (result && old_offsets.contains(partition))
      rows.push_back(make_partition_row(partition).add_field("from", old_offsets.at(partition).offset));
    if (!result && !std::ranges::contains(errors, result.error().message, &Error::message))
      errors.push_back(result.error());
  }
  if (is_kafka_group_command(arguments, "--delete-offsets")) {
    const std::string summary =
        fmt::format("Request succeeded for deleting offsets from group {}.\n", escape_unprintable(group));
    MQ_TRY(tools::write_stdout((errors.empty() ? summary : "") + tools::format_kafka_offset_deletions(results)));
  } else {
    MQ_TRY(tools::print_rows(rows, parse_output_format(arguments)));
    if (errors.empty())
      tools::print_confirmation(
          fmt::format("deleted {} of group {}", format_count(std::ssize(rows), "offset"), quote(group)));
  }
  return report_group_errors(errors);
}

constexpr std::string_view reset_description = R"(
Each new offset is clamped to its partition's range. Without --topic, the topics are those for which the group, the file
or the other group has offsets. With several groups, nothing changes unless each of them passes a dry run.

The rows of a CSV file are TOPIC,PARTITION,OFFSET for exactly one GROUP, and otherwise GROUP,TOPIC,PARTITION,OFFSET. A
file with groups needs no GROUP. `mq group --reset-offsets`, as in Kafka, is a dry run unless --execute is given.
)";

}  // namespace

Command make_group_reset_command() {
  return {.name = "reset",
          .summary = "Reset or export the offsets of groups that have no members",
          .description = reset_description,
          .operands = {optional_groups_operand},
          .flags = {{"--to", "earliest|latest|OFFSET|-N|TIME",
                     "The new offset. An offset beyond the end of every partition is an error."},
                    {"--shift-by", "N", "Move each committed offset by N, which is negative to read records again."},
                    {"--from-file", "CSV", "Take the offsets from this file, or with - from standard input.", false,
                     CompletionType::file},
                    {"--from-group", "OTHER", "Copy the offsets of this group, which may have members.", false,
                     CompletionType::group},
                    {"--export", "",
                     "Print the new offsets, or else the current ones, as CSV. Nothing changes without --execute."},
                    {"--execute", "", "Reset the offsets although --export or --reset-offsets is given."},
                    {"-t,--topic", "TOPIC[:N,...]",
                     "Only in this topic or these partitions, which the group need not have read yet.", true,
                     CompletionType::topic},
                    partitions_flag,
                    {"--all-groups", "", "Select all consumer groups."},
                    dry_run_flag,
                    json_flag,
                    repeatable_group_flag},
          .examples = {{"Read the last hour again", "mq group reset billing --to '1h ago'"},
                       {"Skip one record", "mq group reset billing --topic orders:3 --shift-by 1"},
                       {"Save the offsets", "mq group reset billing --export > billing.csv"}},
          .run = reset_group_offsets,
          .kafka_syntax = {
              .action = "--reset-offsets",
              .flags = {{"--to-earliest"},
                        {"--to-latest"},
                        {"--to-current"},
                        {"--to-offset", "OFFSET"},
                        {"--to-datetime", "TIME"},
                        {"--by-duration", "DURATION"},
                        {"--all-topics"}},
              .shared_spellings = "--group,--all-groups,--topic,--shift-by,--from-file,--export,--execute,--dry-run"}};
}

Command make_group_delete_offsets_command() {
  return {.name = "delete-offsets",
          .summary = "Delete a group's offsets of topics that no member subscribes to",
          .description = "It prints the deleted offsets.",
          .operands = {single_group_operand},
          .flags = {{"-t,--topic", "TOPIC[:N,...]", "The topic, or only these partitions. It is required.", true,
                     CompletionType::topic},
                    partitions_flag,
                    json_flag,
                    single_group_flag},
          .examples = {{"Remove the lag of a topic that the group no longer reads",
                        "mq group delete-offsets billing --topic refunds"}},
          .run = delete_group_offsets,
          .kafka_syntax = {.shared_spellings = "--group,--topic"}};
}

}  // namespace mq::cmd
