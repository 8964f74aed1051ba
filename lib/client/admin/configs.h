#pragma once
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "client/cluster.h"
#include "protocol/messages/configs.h"

// Describing and altering the configs of topics, brokers and groups.
namespace mq::client {

using Configs = std::map<std::string, std::string>;

enum class ExecutionMode { apply, dry_run };

// A topic, one broker, a group, or the dynamic default of all brokers.
struct ConfigResource {
  std::optional<std::string> topic;
  NodeId broker;
  std::optional<std::string> group;

  // Returns the ConfigEntry::source of a value that is set on this resource itself.
  [[nodiscard]] std::string_view get_override_source() const;
  // Returns "topic 'orders'", "group 'billing'", "broker 1" or "all brokers".
  [[nodiscard]] std::string to_string() const;
};

struct ConfigEntry {
  std::string value;
  bool is_topic_override = false;  // True if the config is set on the topic rather than inherited.
  // One of "topic", "group", "dynamic-broker", "dynamic-default-broker", "static-broker" and "default".
  std::string_view source = "default";
  protocol::ConfigType type = protocol::ConfigType::unknown;
  bool is_read_only = false;
  bool is_sensitive = false;  // Brokers do not return such a value.
  bool is_null = false;

  // Returns whether `other_value` is equivalent to `value` for a config of this `type`. The order of list elements is
  // ignored.
  [[nodiscard]] bool has_value(std::string_view other_value) const;
};
using ConfigEntries = std::map<std::string, ConfigEntry>;

// Converts a duration or size with a unit to the plain number that brokers accept for the config `name`.
[[nodiscard]] std::string convert_config_units(const std::string& name, const std::string& value);

// For the default of all brokers, the result has only the configs that are set there.
Task<Result<ConfigEntries>> describe_resource_configs(Cluster& cluster, ConfigResource resource);
Task<Result<ConfigEntries>> describe_configs(Cluster& cluster, std::string topic);

// Returns the configs that `resource` accepts. For the default of all brokers, they are those of one broker.
Task<Result<ConfigEntries>> describe_known_configs(Cluster& cluster, ConfigResource resource);
// Fails with a suggestion unless `name` is one of `known_configs`, or a config that Kafka lists only once it is set.
[[nodiscard]] Result<> check_config_name(const ConfigEntries& known_configs, const std::string& name);

// Applies all changes or none, and returns once each reachable broker that they concern shows them.
Task<Result<>> alter_resource_configs(Cluster& cluster, ConfigResource resource, Configs new_values,
                                      std::vector<std::string> deleted_names, ExecutionMode mode);
Task<Result<>> alter_topic_configs(Cluster& cluster, std::string name, Configs new_values,
                                   std::vector<std::string> deleted_names, ExecutionMode mode = ExecutionMode::apply);

[[nodiscard]] ConfigEntries parse_config_entries(const protocol::DescribeConfigsResponse& response);

}  // namespace mq::client
