#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/quotas.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "metadata/quotas.h"
#include "tools/session.h"

namespace mq::cmd {
namespace {

constexpr std::string_view quota_description = R"(
A quota limits a user, a client id, or the two together, on each broker separately. A client that exceeds it is slowed
down, and loses nothing. The most specific quota applies, and a default applies to each user or client id by itself.
Without authentication, every client is the user ANONYMOUS.

  producer_byte_rate        bytes a second in Produce requests, such as 10MiB
  consumer_byte_rate        bytes a second of fetched records
  request_percentage        the share of one network thread's time
  controller_mutation_rate  partitions created or deleted a second
)";

constexpr std::string_view default_entity_name = "<default>";
constexpr std::string_view principal_prefix = "User:";

Result<client::QuotaEntity> parse_quota_entity(const Arguments& arguments) {
  client::QuotaEntity entity;
  for (const auto& [type, flag, default_flag] :
       {std::tuple{protocol::user_entity_type, "--user", "--default-user"},
        {protocol::client_id_entity_type, "--client-id", "--default-client-id"}}) {
    MQ_TRY(arguments.check_mutually_exclusive({flag, default_flag}));
    std::optional<std::string> name = arguments.get_string(flag);
    // `mq acl` takes the principal too. A quota with its prefix would match no client.
    if (type == protocol::user_entity_type && name && name->starts_with(principal_prefix))
      name->erase(0, principal_prefix.size());
    if (name == "" || name == default_entity_name)
      return make_error(ErrorCode::bad_input, "{} needs a name; for the default, use {}", flag, default_flag);
    if (name || arguments.has_argument(default_flag)) entity.push_back({std::string(type), name});
  }
  return entity;
}

ReportValue make_rate_value(std::string_view name, std::optional<double> rate, const Arguments& arguments) {
  ReportValue value;
  if (!rate || !std::isfinite(*rate)) return value;
  value.json = value.plain_text = fmt::to_string(*rate);
  if (name.ends_with("byte_rate") && *rate < 0x1p63 && tools::is_for_terminal(parse_output_format(arguments)))
    value.plain_text = format_size(static_cast<std::int64_t>(*rate)) + "/s";
  return value;
}

ReportValue make_entity_value(const client::QuotaEntity& entity, std::string_view type) {
  const auto part = std::ranges::find(entity, type, &protocol::QuotaEntityPart::type);
  return part == entity.end() ? ReportValue() : ReportValue(part->name.value_or(std::string(default_entity_name)));
}

Result<int> list_quotas(const Arguments& arguments) {
  const client::QuotaEntity filter = MQ_TRY(parse_quota_entity(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the quotas");
  std::map<std::tuple<std::string, std::string, std::string>, ReportRow> sorted_rows;
  for (const auto& [entity, quotas] : MQ_TRY(session.run_task(client::list_quotas, filter, false))) {
    if (std::ranges::contains(entity, protocol::ip_entity_type, &protocol::QuotaEntityPart::type)) continue;
    const ReportValue user = make_entity_value(entity, protocol::user_entity_type);
    const ReportValue client_id = make_entity_value(entity, protocol::client_id_entity_type);
    for (const auto& [name, rate] : quotas) {
      sorted_rows[{user.json, client_id.json, name}]
          .add_field("user", user)
          .add_field("client_id", client_id)
          .add_field("name", name)
          .add_field("value", make_rate_value(name, rate, arguments));
    }
  }
  return print_report(std::ranges::to<std::vector>(sorted_rows | std::views::values), arguments);
}

// Prints each quota's value before and after the change, so that the change can be undone.
Result<int> change_quotas(const Arguments& arguments, const client::QuotaChanges& changes, std::string_view verb) {
  const client::QuotaEntity entity = MQ_TRY(parse_quota_entity(arguments));
  if (entity.empty()) {
    return make_error(ErrorCode::bad_input,
                      "missing required option --user, --client-id, --default-user or --default-client-id");
  }
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to change the quotas");
  const auto old_entries = MQ_TRY(session.run_task(client::list_quotas, entity, true));
  MQ_TRY(session.run_task(client::alter_quotas, entity, changes, parse_execution_mode(arguments)));
  std::vector<ReportRow> rows;
  for (const auto& [name, rate] : changes) {
    rows.emplace_back()
        .add_field("name", name)
        .add_field("from", make_rate_value(name, client::find_quota_rate(old_entries, name), arguments))
        .add_field("to", make_rate_value(name, rate, arguments));
  }
  return print_change(rows, arguments, fmt::format("{} {}", verb, format_count(std::ssize(changes), "quota")));
}

Result<> check_quota_name(std::string_view name) {
  if (std::ranges::contains(metadata::quota_names, name)) return {};
  return make_error(ErrorCode::bad_input, "unknown quota {}: expected one of {}", quote(name),
                    fmt::join(metadata::quota_names, ", "));
}

Result<double> parse_quota_rate(std::string_view name, std::string_view text) {
  double rate = 0;
  const std::string_view unit = name == "request_percentage" ? "%" : "/s";
  const std::string_view amount = text.substr(0, text.size() - (text.ends_with(unit) ? unit.size() : 0));
  if (name.ends_with("byte_rate")) {
    rate = static_cast<double>(parse_size(amount).value_or(0));
  } else if (std::from_chars(amount.begin(), amount.end(), rate).ptr != amount.end()) {
    rate = 0;
  }
  if (rate > 0 && std::isfinite(rate)) return rate;
  return make_error(ErrorCode::bad_input, "{} must be a positive {}, not {}; 'mq quota unset' removes the limit", name,
                    name.ends_with("byte_rate") ? "size" : "number", quote(text));
}

Result<int> set_quotas(const Arguments& arguments) {
  const auto assignments = MQ_TRY(arguments.get_pairs("NAME=VALUE"));
  MQ_TRY(check_single_values(assignments));
  client::QuotaChanges changes;
  for (const auto& [name, text] : assignments) {
    MQ_TRY(check_quota_name(name));
    changes[name] = MQ_TRY(parse_quota_rate(name, text));
  }
  return change_quotas(arguments, changes, "set");
}

Result<int> unset_quotas(const Arguments& arguments) {
  client::QuotaChanges changes;
  for (const std::string& name : arguments.get_all("NAME")) {
    MQ_TRY(check_quota_name(name));
    changes[name] = std::nullopt;
  }
  return change_quotas(arguments, changes, "unset");
}

}  // namespace

Command make_quota_command() {
  Command quota{.name = "quota", .summary = "List, set and unset client quotas", .description = quota_description};
  quota.subcommands = {
      {.name = "list",
       .summary = "Print the quotas, or those of a user or a client id",
       .examples = {{"List all of them", "mq quota list"}},
       .run = list_quotas},
      {.name = "set",
       .summary = "Set quotas, and print their old and new values",
       .operands = {{"NAME=VALUE", true, true}},
       .flags = {dry_run_flag},
       .examples = {{"Limit a user's writes", "mq quota set --user loader producer_byte_rate=10MiB"},
                    {"Limit the reads of each client id", "mq quota set --default-client-id consumer_byte_rate=50MiB"}},
       .run = set_quotas},
      {.name = "unset",
       .summary = "Remove quotas",
       .operands = {{"NAME", true, true}},
       .flags = {dry_run_flag},
       .examples = {{"Remove a user's limit", "mq quota unset --user loader producer_byte_rate"}},
       .run = unset_quotas},
  };
  const std::vector<Flag> entity_flags{
      {"--user", "NAME", "The quotas of this user."},
      {"--default-user", "", "The quotas of each user that has none of its own."},
      {"--client-id", "ID", "The quotas of this client.id."},
      {"--default-client-id", "", "The quotas of each client.id that has none of its own."},
      json_flag};
  for (Command& subcommand : quota.subcommands)
    subcommand.flags = subcommand.flags + entity_flags + make_broker_flags();
  return quota;
}

}  // namespace mq::cmd
