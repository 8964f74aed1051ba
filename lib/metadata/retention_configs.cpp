#include "metadata/retention_configs.h"

#include "base/text.h"

namespace mq::metadata {
namespace {

// For the numeric configs, a higher value retains more data, and a negative value retains all data.
constexpr std::string_view cleanup_policy = "log.cleanup.policy";
constexpr std::string_view retention_config_names[] = {cleanup_policy,
                                                       "log.retention.ms",
                                                       "log.retention.bytes",
                                                       "log.cleaner.delete.retention.ms",
                                                       "log.cleaner.min.compaction.lag.ms",
                                                       "producer.id.expiration.ms",
                                                       "offsets.retention.minutes",
                                                       "transactional.id.expiration.ms"};

std::optional<std::string_view> find_value(const std::vector<NamedValue>& configs, std::string_view name) {
  const auto config = std::ranges::find(configs, name, &NamedValue::name);
  return config == configs.end() ? std::nullopt : std::optional<std::string_view>(config->value);
}

// Returns the value with the longest retention that at least `min_count` of `values` reach.
std::string select_value(std::string_view name, std::vector<std::string_view> values, std::size_t min_count) {
  if (name != cleanup_policy) {
    const auto get_rank = [](std::string_view value) -> std::uint64_t {
      return parse_integer<std::int64_t>(value).value_or(-1);
    };
    std::ranges::sort(values, std::greater(), get_rank);
    return std::string(values[min_count - 1]);
  }
  std::string policies;
  for (const std::string_view policy : {"compact", "delete"}) {
    const auto lacks_policy = [&](std::string_view value) { return !value.contains(policy); };
    if (std::cmp_less(std::ranges::count_if(values, lacks_policy), min_count))
      policies.append(policies.empty() ? "" : ",").append(policy);
  }
  return policies;
}

}  // namespace

std::vector<NamedValue> list_retention_configs(const ConfigValues& static_configs) {
  auto configs = to_list(static_configs);
  std::erase_if(configs,
                [](const NamedValue& config) { return !std::ranges::contains(retention_config_names, config.name); });
  return configs;
}

std::vector<NamedValue> list_inheritable_configs(const Image& image) {
  std::vector<NamedValue> configs;
  for (const std::string_view name : retention_config_names) {
    std::vector<std::string_view> values;
    for (const auto& [id, broker] : image.get_brokers()) {
      if (!broker.retention_configs) continue;
      auto value = find_value(*broker.retention_configs, name);
      if (!value) value = find_value(broker.inherited_retention_configs, name);
      if (value) values.push_back(*value);
    }
    if (!values.empty()) configs.emplace_back(std::string(name), select_value(name, values, 1));
  }
  return configs;
}

ConfigValues extend_retention(const Image& image, NodeId own_node_id, ConfigValues static_configs) {
  const Broker* own_broker = image.find_broker(own_node_id);
  for (const std::string_view name : retention_config_names) {
    const std::string_view default_value = LayeredConfig{}.get_string(name);
    const bool is_set = static_configs.contains(name);
    const std::string own_value(LayeredConfig{.static_broker = &static_configs}.get_string(name));
    std::vector<std::string_view> candidates{own_value};
    std::vector<std::string_view> all_values;
    for (const auto& [id, broker] : image.get_brokers()) {
      if (!broker.retention_configs) continue;
      const auto value = find_value(*broker.retention_configs, name);
      all_values.push_back(value.value_or(default_value));
      if (value && !is_set) candidates.push_back(*value);
    }
    const auto inherited_value =
        own_broker && !is_set ? find_value(own_broker->inherited_retention_configs, name) : std::nullopt;
    if (inherited_value) candidates.push_back(*inherited_value);
    const std::string median =
        all_values.empty() ? own_value : select_value(name, all_values, (all_values.size() + 1) / 2);
    candidates.emplace_back(median);
    std::string extended_value = select_value(name, candidates, 1);
    if (extended_value != select_value(name, {own_value}, 1))
      static_configs[std::string(name)] = std::move(extended_value);
  }
  return static_configs;
}

}  // namespace mq::metadata
