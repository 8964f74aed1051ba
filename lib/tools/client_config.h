#pragma once
#include "client/consumer.h"
#include "client/group_member.h"
#include "client/producer.h"
#include "tools/properties.h"
#include "tools/registry_config.h"

namespace mq::tools {

// The client configs that `-X NAME=VALUE` can set.
struct ClientConfig {
  client::ClusterOptions cluster;
  client::ProducerOptions producer{.linger = 5ms};
  client::ConsumerOptions consumer;
  client::GroupOptions group;
  Millis commit_interval = 1s;
  // From --command-config and --command-property. A command reads those that only it can apply, as in
  // properties.find_value("group.id").
  Properties properties;
  RegistryConfig registry;

  // An admin command has only the configs that producers and consumers share.
  enum class ClientRole { both, producer, consumer, admin };
  [[nodiscard]] static std::optional<ClientRole> find_config_role(std::string_view name);
  [[nodiscard]] static std::vector<std::string_view> list_config_names();
  // Sets the config `name`, which must apply to `role`.
  [[nodiscard]] Result<> set_config(std::string_view name, std::string_view value, ClientRole role);
  // Returns one help line for each config of `role`, with its default.
  [[nodiscard]] static std::string describe_configs(ClientRole role);
};

}  // namespace mq::tools
