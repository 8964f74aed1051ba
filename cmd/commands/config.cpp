#include <ranges>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/configs.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "tools/session.h"

namespace mq::cmd {
namespace {

Result<client::ConfigResource> parse_config_resource(const Arguments& arguments) {
  MQ_TRY(arguments.check_mutually_exclusive({"--broker", "--topic", "--group"}));
  if (arguments.has_argument("--group")) return client::ConfigResource{.group = arguments.get_string("--group")};
  if (arguments.has_argument("--topic")) return client::ConfigResource{arguments.get_string("--topic")};
  const std::optional<std::string> broker = arguments.get_string("--broker");
  if (!broker)
    return make_error(ErrorCode::bad_input,
                      "missing required option --broker ID|default, --topic TOPIC or --group GROUP");
  const NodeId node(parse_integer<std::int32_t>(*broker).value_or(-1));
  if (!node.is_valid() && broker != "default")
    return make_error(ErrorCode::bad_input, "--broker takes a broker id or 'default', not {}", quote(*broker));
  return client::ConfigResource{.broker = node};
}

ReportValue make_entry_value(const std::string& name, const client::ConfigEntry& entry, const Arguments& arguments) {
  if (entry.is_sensitive) return ReportValue().with_plain_text("(hidden)");
  return entry.is_null ? ReportValue() : tools::make_config_value(name, entry.value, parse_output_format(arguments));
}

Result<int> list_configs(const Arguments& arguments) {
  const client::ConfigResource resource = MQ_TRY(parse_config_resource(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the configs of " + resource.to_string());
  const auto& names = arguments.get_all("NAME");
  if (!names.empty()) {
    const auto known_configs = MQ_TRY(session.run_task(client::describe_known_configs, resource));
    for (const std::string& name : names) MQ_TRY(client::check_config_name(known_configs, name));
  }
  std::vector<ReportRow> rows;
  for (const auto& [name, entry] : MQ_TRY(session.run_task(client::describe_resource_configs, resource))) {
    if (!names.empty() && !std::ranges::contains(names, name)) continue;
    if (arguments.has_argument("--changed") && entry.source == "default") continue;
    rows.emplace_back()
        .add_field("name", name)
        .add_field("value", make_entry_value(name, entry, arguments))
        .add_field("source", entry.source)
        .add_field("dynamic", !entry.is_read_only);
  }
  return print_report(rows, arguments);
}

// Prints each config's value before and after the change, so that the change can be undone.
Result<int> change_configs(const Arguments& arguments, const client::Configs& new_values,
                           const std::set<std::string>& deleted_names) {
  const client::ConfigResource resource = MQ_TRY(parse_config_resource(arguments));
  const client::ExecutionMode mode = parse_execution_mode(arguments);
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the configs of " + resource.to_string());
  const auto old_entries = MQ_TRY(session.run_task(client::describe_resource_configs, resource));
  MQ_TRY(session.run_task(client::alter_resource_configs, resource, new_values,
                          std::ranges::to<std::vector>(deleted_names), mode));
  client::ConfigEntries new_entries;
  if (mode == client::ExecutionMode::apply) {
    new_entries = MQ_TRY(session.run_task(client::describe_resource_configs, resource));
  } else {
    // The value that a deleted config would inherit is not reported.
    auto known_configs = MQ_TRY(session.run_task(client::describe_known_configs, resource));
    for (const auto& [name, value] : new_values) {
      const bool is_sensitive =
          !known_configs.contains(name) ? name.starts_with("listener.name.") : known_configs.at(name).is_sensitive;
      new_entries[name] = {.value = value, .source = resource.get_override_source(), .is_sensitive = is_sensitive};
    }
  }
  std::set<std::string> names = deleted_names;
  names.insert_range(new_values | std::views::keys);
  std::vector<ReportRow> rows;
  for (const std::string& name : names) {
    const auto get_value = [&](const client::ConfigEntries& entries) {
      return entries.contains(name) ? make_entry_value(name, entries.at(name), arguments) : ReportValue();
    };
    rows.emplace_back()
        .add_field("name", name)
        .add_field("from", get_value(old_entries))
        .add_field("to", get_value(new_entries))
        .add_field("source", new_entries.contains(name) ? ReportValue(new_entries.at(name).source) : ReportValue());
  }
  // The controller has acknowledged the change, and each reachable broker that it concerns shows it.
  return print_change(rows, arguments,
                      fmt::format("{} {} of {}", new_values.empty() ? "unset" : "set",
                                  format_count(std::ssize(names), "config"), resource.to_string()));
}

// A small number without a unit is usually meant as days, seconds or gigabytes, and would delete nearly all records.
Result<> check_retention_unit(std::string_view name, std::string_view value, const Arguments& arguments) {
  constexpr std::int64_t min_unitless_ms = 3'600'000;
  constexpr std::int64_t min_unitless_bytes = 1 << 20;
  const std::string prefix = arguments.has_argument("--topic") ? "retention." : "log.retention.";
  const bool is_duration = name == prefix + "ms";
  if (!is_duration && name != prefix + "bytes") return {};
  const std::int64_t number = parse_integer<std::int64_t>(trim_whitespace(value)).value_or(-1);
  if (number < 0 || number >= (is_duration ? min_unitless_ms : min_unitless_bytes)) return {};
  return make_error(
      ErrorCode::bad_input,
      "{0}={1} would keep only {2} of records; add a unit, as in {1}{3} or {1}{4}, or use -1 for no limit", name,
      number, is_duration ? format_duration(Millis(number)) : format_size(number), is_duration ? "ms" : "B",
      is_duration ? "s" : "MiB");
}

Result<int> set_configs(const Arguments& arguments) {
  client::Configs new_values;
  // The errors omit the values, which may be passwords.
  for (std::size_t number = 1; const std::string& assignment : arguments.get_all("NAME=VALUE")) {
    const std::size_t separator_index = assignment.find('=');
    if (separator_index == 0 || separator_index == std::string::npos)
      return make_error(ErrorCode::bad_input, "operand {} does not have the form NAME=VALUE", number);
    const std::string name = assignment.substr(0, separator_index);
    const std::string value_text = assignment.substr(separator_index + 1);
    MQ_TRY(check_retention_unit(name, value_text, arguments));
    const std::string value = client::convert_config_units(name, value_text);
    if (new_values.try_emplace(name, value).first->second != value)
      return make_error(ErrorCode::bad_input, "{} is given twice, with different values", quote(name));
    ++number;
  }
  return change_configs(arguments, new_values, {});
}

Result<int> unset_configs(const Arguments& arguments) {
  return change_configs(arguments, {}, std::ranges::to<std::set>(arguments.get_all("NAME")));
}

constexpr std::string_view config_description = R"(
A value's source is, in order of precedence: topic or group, dynamic-broker (--broker ID), dynamic-default-broker (--broker
default), static-broker (the broker's file, flags or environment), or default. Only dynamic configs can be set here.
They take effect without a restart, and are stored in the cluster's metadata.

This is the command. For the config files and each config, see `man 5 mq-config`.
)";

}  // namespace

Command make_config_command() {
  Command config{.name = "config",
                 .summary = "List, set and unset the configs of brokers, topics and groups",
                 .description = config_description};
  config.subcommands = {
      {.name = "list",
       .summary = "Print configs with their values and sources",
       .description = "With --broker default it prints only the configs that are set there. Passwords are hidden.",
       .operands = {{"NAME", false, true}},
       .flags = {{"--changed", "", "Omit the configs whose source is default."}},
       .examples = {{"Show how a broker differs from the defaults", "mq config list --broker 1 --changed"}},
       .run = list_configs},
      {.name = "set",
       .summary = "Set dynamic configs, and print their old and new values",
       .description = "Durations and sizes may have units, and a retention below 1h or 1MiB requires one. If any name "
                      "or value is rejected, nothing changes.",
       .operands = {{"NAME=VALUE", true, true}},
       .flags = {dry_run_flag},
       .examples = {{"Change the default retention of all topics",
                     "mq config set --broker default log.retention.ms=3d"}},
       .run = set_configs},
      {.name = "unset",
       .summary = "Delete dynamic configs, so that the next source applies",
       .operands = {{"NAME", true, true}},
       .flags = {dry_run_flag},
       .examples = {{"Return a topic to the brokers' retention", "mq config unset --topic orders retention.ms"}},
       .run = unset_configs},
  };
  const std::vector<Flag> resource_flags{
      {"--broker", "ID|default", "The configs of one broker, or the dynamic default of all brokers."},
      {"-t,--topic", "TOPIC", "The configs of this topic.", false, CompletionType::topic},
      {"-g,--group", "GROUP", "The configs of this group, which need not exist yet.", false, CompletionType::group},
      json_flag};
  for (Command& subcommand : config.subcommands)
    subcommand.flags = subcommand.flags + resource_flags + make_broker_flags();
  return config;
}

}  // namespace mq::cmd
