#include "broker/faults/fault_rules.h"

#include <cctype>

#include "base/text.h"
#include "base/units.h"
#include "broker/faults/request_matching.h"
#include "broker/served_apis.h"

namespace mq::broker {
namespace {

constexpr std::int16_t max_error_number = 255;

struct ApiFilters {
  std::string_view name;
  bool has_topics = false;
  bool has_partitions = false;
  bool has_groups = false;
};

std::vector<ApiFilters> list_api_filters() {
  std::vector<ApiFilters> apis;
#define MQ_ADD_FILTERS(Request)                                                                                      \
  if (protocol::Request::api.key < protocol::first_extension_api_key) {                                              \
    apis.push_back({protocol::Request::api.name, NamesTopics<protocol::Request>, NamesPartitions<protocol::Request>, \
                    NamesGroups<protocol::Request>});                                                                \
  }
  MQ_SERVED_APIS(MQ_ADD_FILTERS)
#undef MQ_ADD_FILTERS
  return apis;
}

std::string normalize_name(std::string_view name) {
  std::string normalized_name;
  for (const unsigned char character : name) {
    if (character != '-' && character != '_') normalized_name += static_cast<char>(std::tolower(character));
  }
  return normalized_name;
}

bool is_kafka_error(ErrorCode code) {
  return code >= ErrorCode::unknown_server_error && code != ErrorCode::none &&
         !get_error_name(code).starts_with("error ");
}

Result<> check_api_filters(const protocol::FaultRule& rule) {
  const std::vector<ApiFilters> apis = list_api_filters();
  const auto api = std::ranges::find(apis, *rule.api, &ApiFilters::name);
  if (api == apis.end()) return make_error(ErrorCode::bad_input, "unknown API {}", quote(*rule.api));
  const std::string_view filter = rule.topic && !api->has_topics           ? "topic"
                                  : rule.partition && !api->has_partitions ? "partition"
                                  : rule.group && !api->has_groups         ? "group"
                                                                           : "";
  if (filter.empty()) return {};
  return make_error(ErrorCode::bad_input, "{0} requests name no {1}, so --{1} would never match", api->name, filter);
}

}  // namespace

Result<std::string> parse_api_name(std::string_view text) {
  std::vector<std::string_view> names;
  for (const ApiFilters& api : list_api_filters()) {
    if (normalize_name(api.name) == normalize_name(text)) return std::string(api.name);
    names.push_back(api.name);
  }
  const std::string suggestion = format_suggestion(text, names);
  return make_error(ErrorCode::bad_input, "unknown API {}{}", quote(text),
                    suggestion.empty() ? "; use Kafka's name, such as Produce, Fetch or OffsetCommit" : suggestion);
}

Result<ErrorCode> parse_error_code(std::string_view text) {
  std::vector<std::string> names;
  for (std::int16_t number = -1; number <= max_error_number; ++number) {
    const ErrorCode code{number};
    if (!is_kafka_error(code)) continue;
    names.push_back(get_error_name(code));
    if (normalize_name(names.back()) == normalize_name(text) || parse_integer<std::int16_t>(text) == number)
      return code;
  }
  const std::string suggestion = format_suggestion(text, std::vector<std::string_view>(names.begin(), names.end()));
  return make_error(ErrorCode::bad_input, "unknown error {}{}", quote(text),
                    suggestion.empty() ? "; use Kafka's name, such as NOT_LEADER_OR_FOLLOWER" : suggestion);
}

std::string_view get_action_name(protocol::FaultRule::Action action) {
  constexpr std::string_view names[] = {"error", "latency", "drop-response", "disconnect"};
  const auto index = static_cast<std::size_t>(action);
  return index < std::size(names) ? names[index] : "unknown";
}

Result<> validate_fault_rule(const protocol::FaultRule& rule) {
  using Action = protocol::FaultRule::Action;
  if (rule.action < Action::error || rule.action > Action::disconnect)
    return make_error(ErrorCode::bad_input, "unknown fault action {}", static_cast<int>(rule.action));
  if (rule.action == Action::error && !is_kafka_error(rule.error))
    return make_error(ErrorCode::bad_input, "{} is not a Kafka error code", std::to_underlying(rule.error));
  if (rule.action == Action::latency && (rule.latency_ms < 1 || Millis(rule.latency_ms) > max_fault_latency))
    return make_error(ErrorCode::bad_input, "--latency has to be from 1ms to {}", format_duration(max_fault_latency));
  if (rule.topic) {
    if (const Result<> check_result = metadata::check_topic_name(*rule.topic); !check_result)
      return make_error(ErrorCode::bad_input, "{}", check_result.error().message);
  }
  if (rule.client_id == protocol::fault_control_client_id)
    return make_error(ErrorCode::bad_input, "the client id {} is exempt from faults", quote(*rule.client_id));
  return rule.api ? check_api_filters(rule) : Result<>();
}

}  // namespace mq::broker
