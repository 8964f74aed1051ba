#include <charconv>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "broker/faults/fault_rules.h"
#include "client/admin/faults.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using protocol::FaultRule;

constexpr std::string_view fault_description = R"(
Makes the brokers of a test cluster fail the requests of clients. Only brokers that were started with
--fault-injection, or with `-- COMMAND` and no --data-dir, accept faults. With authentication, these commands need the
Alter permission on the cluster.

A fault applies on all brokers, including one that restarts while another is running. It never applies to the traffic
between brokers, to `mq fault` or to `mq node`.
)";

constexpr std::string_view add_fault_description = R"(
Adds a fault for the requests that match every given filter. It lasts until its count is reached or it is cleared.
Faults apply in the order in which they were added, so several can match one request.

With --topic or --partition, --error fails only the matching partitions or topics of a request, and the others are
executed. Without --api, a fault matches every API except the connection handshake (ApiVersions and SASL).
)";

Result<std::int32_t> parse_probability(std::string_view text) {
  double probability = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), probability);
  const double scaled_probability = std::round(probability * FaultRule::full_probability);
  if (error == std::errc{} && end == text.data() + text.size() && scaled_probability >= 1 && probability <= 1)
    return static_cast<std::int32_t>(scaled_probability);
  return make_error(ErrorCode::bad_input, "{} is not a number from 0.000001 to 1", quote(text));
}

Result<FaultRule> parse_fault_rule(const Arguments& arguments) {
  constexpr std::int32_t max_int32 = std::numeric_limits<std::int32_t>::max();
  MQ_TRY(arguments.check_mutually_exclusive({"--error", "--latency", "--drop-response", "--disconnect"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--count", "--probability"}));
  FaultRule rule{.topic = arguments.get_string("--topic"),
                 .group = arguments.get_string("--group"),
                 .client_id = arguments.get_string("--client-id")};
  rule.api = MQ_TRY(arguments.get_parsed("--api", broker::parse_api_name));
  rule.partition = MQ_TRY(arguments.get_integer("--partition", 0, max_int32));
  rule.node = NodeId(MQ_TRY(arguments.get_integer("--node", 0, max_int32)).value_or(-1));
  rule.count = MQ_TRY(arguments.get_integer("--count", 1, max_int32));
  rule.probability = MQ_TRY(arguments.get_parsed("--probability", parse_probability)).value_or(rule.probability);
  if (const auto error = MQ_TRY(arguments.get_parsed("--error", broker::parse_error_code))) {
    rule.error = *error;
  } else if (const auto latency = MQ_TRY(arguments.get_duration("--latency"))) {
    rule.action = FaultRule::Action::latency;
    rule.latency_ms = std::min<std::int64_t>(latency->count(), max_int32);
  } else if (arguments.has_argument("--drop-response")) {
    rule.action = FaultRule::Action::drop_response;
  } else if (arguments.has_argument("--disconnect")) {
    rule.action = FaultRule::Action::disconnect;
  } else {
    return make_error(ErrorCode::bad_input, "specify one of --error, --latency, --drop-response and --disconnect");
  }
  MQ_TRY(broker::validate_fault_rule(rule));
  return rule;
}

Result<client::ClusterOptions> parse_fault_control_options(const Arguments& arguments) {
  client::ClusterOptions options = MQ_TRY(parse_cluster_options(arguments));
  options.client_id = protocol::fault_control_client_id;
  return options;
}

ReportRow make_fault_row(const protocol::Fault& fault, const Arguments& arguments) {
  const FaultRule& rule = fault.rule;
  ReportValue latency;
  if (rule.action == FaultRule::Action::latency) {
    latency = rule.latency_ms;
    if (tools::is_for_terminal(parse_output_format(arguments)))
      latency.plain_text = format_duration(Millis(rule.latency_ms));
  }
  ReportValue probability;
  if (rule.probability != FaultRule::full_probability) {
    probability.json = probability.plain_text =
        fmt::format("{}", static_cast<double>(rule.probability) / FaultRule::full_probability);
  }
  return ReportRow()
      .add_field("id", fault.sequence)
      .add_field("action", broker::get_action_name(rule.action))
      .add_field("error", rule.action == FaultRule::Action::error ? get_error_name(rule.error) : ReportValue())
      .add_field("latency_ms", latency)
      .add_field("api", rule.api)
      .add_field("topic", rule.topic)
      .add_field("partition", rule.partition)
      .add_field("group", rule.group)
      .add_field("client_id", rule.client_id)
      .add_field("node", make_value_if_valid(rule.node))
      .add_field("count", rule.count)
      .add_field("probability", probability)
      .add_field("hit_count", fault.get_hit_count());
}

Result<int> run_fault_add(const Arguments& arguments) {
  const FaultRule rule = MQ_TRY(parse_fault_rule(arguments));
  tools::Session session(MQ_TRY(parse_fault_control_options(arguments)), "the brokers to add the fault");
  const protocol::Fault fault = MQ_TRY(session.run_task(client::add_fault, rule));
  if (arguments.has_argument("--json")) return print_report({make_fault_row(fault, arguments)}, arguments);
  tools::print_confirmation(fmt::format("added fault {}", fault.sequence));
  return success;  // Every running broker has the fault.
}

Result<int> run_fault_list(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_fault_control_options(arguments)), "the brokers to list their faults");
  std::vector<ReportRow> rows;
  for (const protocol::Fault& fault : MQ_TRY(session.run_task(client::list_faults)))
    rows.push_back(make_fault_row(fault, arguments));
  return print_report(rows, arguments);
}

Result<int> run_fault_clear(const Arguments& arguments) {
  const auto ids = MQ_TRY(arguments.get_integers("ID", 1, std::numeric_limits<std::int64_t>::max()));
  tools::Session session(MQ_TRY(parse_fault_control_options(arguments)), "the brokers to clear their faults");
  std::vector<protocol::Fault> faults = MQ_TRY(session.run_task(client::list_faults));
  for (const std::int64_t id : ids) {
    if (!std::ranges::contains(faults, id, &protocol::Fault::sequence))
      return make_error(ErrorCode::not_found, "there is no fault {}", id);
  }
  std::erase_if(faults, [&](const auto& fault) { return !ids.empty() && !std::ranges::contains(ids, fault.sequence); });
  MQ_TRY(session.run_task(client::clear_faults, faults));
  tools::print_confirmation("cleared " + format_count(faults.size(), "fault"));
  return success;  // No running broker has any of the faults.
}

}  // namespace

Command make_fault_command() {
  Command fault{.name = "fault",
                .summary = "Inject errors, latency and lost responses into a test cluster",
                .description = fault_description};
  fault.subcommands = {
      {.name = "add",
       .summary = "Add a fault",
       .description = add_fault_description,
       .flags = {{"--error", "NAME", "Reject the request with this Kafka error, without executing it."},
                 {"--latency", "DURATION", "Delay the request, and so the later requests on its connection."},
                 {"--drop-response", "", "Execute the request, and close the connection instead of responding."},
                 {"--disconnect", "", "Close the connection without executing the request."},
                 {"--api", "NAME", "Only requests of this API, such as Produce, Fetch, Heartbeat or OffsetCommit."},
                 {"-t,--topic", "TOPIC", "Only requests that name this topic.", false, CompletionType::topic},
                 {"-p,--partition", "N", "Only requests that name this partition."},
                 {"-g,--group", "GROUP", "Only requests that name this group.", false, CompletionType::group},
                 {"--client-id", "ID", "Only requests with this client.id."},
                 {"--node", "ID", "Only requests to this broker."},
                 {"-n,--count", "N", "Only the next N matching requests, counted over all brokers."},
                 {"--probability", "P", "Apply to each matching request with this probability, such as 0.1."},
                 json_flag},
       .examples = {{"Lose one acknowledgement", "mq fault add --api Produce --topic orders --count 1 --drop-response"},
                    {"Force a rebalance",
                     "mq fault add --api Heartbeat --group billing --count 1 --error REBALANCE_IN_PROGRESS"},
                    {"Slow down a tenth of the fetches", "mq fault add --api Fetch --probability 0.1 --latency 2s"}},
       .run = run_fault_add},
      {.name = "list",
       .summary = "Print each fault and the number of requests that it has hit",
       .flags = {json_flag},
       .examples = {{"Check that every fault has occurred", "mq fault list --json | jq -se 'all(.hit_count > 0)'"}},
       .run = run_fault_list},
      {.name = "clear",
       .summary = "Remove all faults, or those with the given ids",
       .operands = {{"ID", false, true}},
       .examples = {{"Return to normal operation", "mq fault clear"}},
       .run = run_fault_clear},
  };
  for (Command& subcommand : fault.subcommands) subcommand.flags = subcommand.flags + make_broker_flags();
  return fault;
}

}  // namespace mq::cmd
