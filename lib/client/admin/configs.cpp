#include "client/admin/configs.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/controller_requests.h"

namespace mq::client {
namespace {

std::string_view get_source_name(protocol::ConfigSource source) {
  switch (source) {
    case protocol::ConfigSource::topic:
      return "topic";
    case protocol::ConfigSource::group:
      return "group";
    case protocol::ConfigSource::dynamic_broker:
      return "dynamic-broker";
    case protocol::ConfigSource::dynamic_default_broker:
      return "dynamic-default-broker";
    case protocol::ConfigSource::static_broker:
      return "static-broker";
    default:
      return "default";
  }
}

template <class Number>
std::string normalize_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? fmt::to_string(number) : std::string(text);
}

std::string normalize_config_value(protocol::ConfigType type, std::string_view value) {
  std::string text(trim_whitespace(value));
  switch (type) {
    case protocol::ConfigType::boolean:
      return to_lower_case(text);
    case protocol::ConfigType::int16:
    case protocol::ConfigType::int32:
    case protocol::ConfigType::int64:
      return normalize_number<std::int64_t>(text);
    case protocol::ConfigType::real:
      return normalize_number<double>(text);
    case protocol::ConfigType::list: {
      std::set<std::string_view> elements;
      for (const std::string_view element : split_text(text, ',')) elements.insert(trim_whitespace(element));
      return fmt::to_string(fmt::join(elements, ","));
    }
    default:
      return text;
  }
}

protocol::DescribeConfigsRequest make_describe_configs_request(const ConfigResource& resource) {
  if (resource.topic) return {{{protocol::ResourceType::topic, *resource.topic}}};
  if (resource.group) return {{{protocol::ResourceType::group, *resource.group}}};
  return {{{protocol::ResourceType::broker, resource.broker.is_valid() ? std::to_string(resource.broker.value) : ""}}};
}

Task<Result<>> load_config_resource(Cluster& cluster, const ConfigResource& resource) {
  if (resource.topic) co_return co_await cluster.load_topic(*resource.topic);
  MQ_AWAIT(load_result, cluster.load_brokers());
  if (!resource.broker.is_valid() || cluster.get_brokers().contains(resource.broker)) co_return Result<>();
  const auto live_brokers = std::ranges::to<std::vector>(cluster.get_brokers() | std::views::keys);
  co_return make_error(ErrorCode::broker_not_available, "broker {} is down or does not exist; the live brokers are {}",
                       resource.broker, fmt::join(live_brokers, ", "));
}

Task<Result<>> wait_for_configs(Cluster& cluster, const ConfigResource& resource,
                                std::function<bool(const protocol::DescribeConfigsResponse&)> is_applied) {
  const protocol::DescribeConfigsRequest request = make_describe_configs_request(resource);
  if (!resource.broker.is_valid()) co_return co_await wait_for_all_brokers(cluster, request, std::move(is_applied));
  for (RetryState retry(cluster);;) {
    const auto response = co_await cluster.send_request(resource.broker, request, short_request_options);
    if (!response || is_applied(*response)) co_return Result<>();
    if (retry.should_stop()) {
      co_return make_error(ErrorCode::request_timed_out, "the change was accepted, but broker {} does not show it yet",
                           resource.broker);
    }
    co_await retry.wait_for_backoff();
  }
}

}  // namespace

std::string_view ConfigResource::get_override_source() const {
  using Source = protocol::ConfigSource;
  return get_source_name(topic               ? Source::topic
                         : group             ? Source::group
                         : broker.is_valid() ? Source::dynamic_broker
                                             : Source::dynamic_default_broker);
}

std::string ConfigResource::to_string() const {
  if (group) return "group " + quote(*group);
  return topic ? "topic " + quote(*topic) : broker.is_valid() ? fmt::format("broker {}", broker) : "all brokers";
}

bool ConfigEntry::has_value(std::string_view other_value) const {
  return normalize_config_value(type, value) == normalize_config_value(type, other_value);
}

std::string convert_config_units(const std::string& name, const std::string& value) {
  if (name.ends_with(".ms")) {
    if (const auto duration = parse_duration(value)) return std::to_string(duration->count());
  } else if (name.ends_with(".bytes") || name.ends_with(".throttled.rate")) {
    if (const auto size = parse_size(value)) return std::to_string(*size);
  }
  return value;
}

ConfigEntries parse_config_entries(const protocol::DescribeConfigsResponse& response) {
  ConfigEntries entries;
  for (const auto& resource : response.resources) {
    for (const auto& config : resource.configs) {
      entries[config.name] = {.value = config.value.value_or(""),
                              .is_topic_override = config.source == protocol::ConfigSource::topic,
                              .source = get_source_name(config.source),
                              .type = config.type,
                              .is_read_only = config.read_only,
                              .is_sensitive = config.is_sensitive,
                              .is_null = !config.value};
    }
  }
  return entries;
}

Task<Result<ConfigEntries>> describe_resource_configs(Cluster& cluster, ConfigResource resource) {
  MQ_AWAIT(load_result, load_config_resource(cluster, resource));
  const protocol::DescribeConfigsRequest request = make_describe_configs_request(resource);
  auto call = resource.broker.is_valid() ? cluster.send_request(resource.broker, request, cluster.get_request_options())
                                         : cluster.call_any_broker(request);
  const auto response = co_await call;
  const Result<> result = response ? check_response(*response) : make_error(response.error());
  if (!result) co_return make_action_error("read the configs of " + resource.to_string(), result.error());
  co_return parse_config_entries(*response);
}

Task<Result<ConfigEntries>> describe_configs(Cluster& cluster, std::string topic) {
  return describe_resource_configs(cluster, {std::move(topic)});
}

Task<Result<ConfigEntries>> describe_known_configs(Cluster& cluster, ConfigResource resource) {
  if (resource.topic || resource.group || resource.broker.is_valid())
    co_return co_await describe_resource_configs(cluster, resource);
  MQ_AWAIT(load_result, cluster.load_brokers());
  const std::map<NodeId, env::Address> brokers = cluster.get_brokers();
  Result<ConfigEntries> configs;
  for (const auto& broker : brokers) {
    resource.broker = broker.first;
    configs = co_await describe_resource_configs(cluster, resource);
    if (!is_transient(get_error_code(configs))) break;
  }
  co_return configs;
}

Result<> check_config_name(const ConfigEntries& known_configs, const std::string& name) {
  const bool is_broker = known_configs.contains("broker.id");
  const bool is_unlisted = name.starts_with("listener.name.") || name == "leader.replication.throttled.rate" ||
                           name == "follower.replication.throttled.rate" ||
                           name == "replica.alter.log.dirs.io.max.bytes.per.second";
  if (known_configs.contains(name) || (is_broker && is_unlisted)) return {};
  const auto known_names = std::ranges::to<std::vector<std::string_view>>(known_configs | std::views::keys);
  std::string hint = format_suggestion(name, known_names);
  if (is_broker && known_configs.contains("log." + name)) hint = fmt::format("; did you mean 'log.{}'?", name);
  if (known_configs.contains(name + ".ms")) hint = fmt::format("; did you mean '{}.ms'?", name);
  const std::string name_in_ms = name.substr(0, name.rfind('.')) + ".ms";
  if ((name.ends_with(".hours") || name.ends_with(".minutes")) && known_configs.contains(name_in_ms))
    hint = fmt::format("; use {} with a unit, as in 24h", name_in_ms);
  return make_error(ErrorCode::bad_input, "unknown config {}{}", quote(name), hint);
}

Task<Result<>> alter_resource_configs(Cluster& cluster, ConfigResource resource, Configs new_values,
                                      std::vector<std::string> deleted_names, ExecutionMode mode) {
  MQ_AWAIT(previous_configs, describe_resource_configs(cluster, resource));
  // Brokers accept the deletion of any name, and Kafka also stores any name as a broker config.
  std::vector<std::string> checked_names = deleted_names;
  Result<ConfigEntries> known_configs = *previous_configs;
  if (!resource.topic) {
    std::ranges::copy(new_values | std::views::keys, std::back_inserter(checked_names));
    known_configs = co_await describe_known_configs(cluster, resource);
    if (!known_configs) co_return make_error(known_configs.error());
  }
  for (const std::string& name : checked_names) {
    if (auto check_result = check_config_name(*known_configs, name); !check_result) co_return check_result;
  }
  const auto target = make_describe_configs_request(resource).resources.front();
  protocol::IncrementalAlterConfigsRequest request{{{target.type, target.name}}, mode == ExecutionMode::dry_run};
  auto& changes = request.resources.front().configs;
  for (const auto& [name, value] : new_values) changes.push_back({name, protocol::ConfigOperation::set, value});
  for (const std::string& name : deleted_names) changes.push_back({name, protocol::ConfigOperation::remove});
  const auto response = co_await call_controller(cluster, request, resource.broker);
  if (!response) co_return make_action_error("configure " + resource.to_string(), response.error());
  if (mode == ExecutionMode::dry_run) co_return Result<>();

  // A broker may normalize a value, so any changed value counts as applied. A new value that normalizes to the previous
  // value causes no visible change, so the wait has a short timeout.
  const RetryState normalization_retry(cluster, 1s);
  const auto is_applied = [&](const protocol::DescribeConfigsResponse& description) {
    ConfigEntries entries = parse_config_entries(description);
    const auto is_override = [&](const std::string& name) {
      return entries[name].source == resource.get_override_source();
    };
    const auto is_set = [&](const auto& change) {
      const ConfigEntry& entry = entries[change.first];
      return normalization_retry.should_stop() ||
             (is_override(change.first) &&
              (entry.has_value(change.second) || entry.value != (*previous_configs)[change.first].value));
    };
    return std::ranges::all_of(new_values, is_set) && std::ranges::none_of(deleted_names, is_override);
  };
  co_return co_await wait_for_configs(cluster, resource, is_applied);
}

Task<Result<>> alter_topic_configs(Cluster& cluster, std::string name, Configs new_values,
                                   std::vector<std::string> deleted_names, ExecutionMode mode) {
  return alter_resource_configs(cluster, {std::move(name)}, std::move(new_values), std::move(deleted_names), mode);
}

}  // namespace mq::client
