#pragma once
#include <optional>
#include <set>

#include "broker/config.h"
#include "launcher/server_properties.h"
#include "tools/manifest.h"

namespace mq::launcher {

// The options of `mq broker`, from its config file, its environment and its flags.
struct Options {
  std::optional<env::Path> data_dir;
  std::optional<env::Address> listen;
  std::optional<env::Address> advertised_address;
  std::optional<NodeId> node_id;
  std::map<NodeId, env::Address> peers;
  std::int32_t cluster_size = 0;  // Zero for a single broker.
  bool allows_insecure = false;
  bool accepts_faults = false;
  bool serves_schema_registry = false;  // Gives schema.registry.listen a default.
  std::vector<broker::TopicToCreate> topics;
  std::vector<tools::DeclaredTopic> declared_topics;  // The manifest entries that specify more than TopicToCreate.
  ConfigValues configs;                               // `file_configs` merged with `overrides`, which take precedence.
  std::optional<ConfigValues> file_configs;           // Null without a config file or a cluster.yaml.
  ConfigValues overrides;                             // The configs from flags and environment variables.
  ConfigValues run_defaults;                          // Used for names missing from `configs`, and never stored.
  std::set<std::string> unset_names;                  // Configs whose value from a previous start is discarded.
  std::optional<ServerProperties> server_properties;

  [[nodiscard]] static bool is_option_name(std::string_view name);
  // `name` is a flag without its dashes, or a config name. A later value replaces an earlier value, except that topics
  // and manifests accumulate.
  [[nodiscard]] Result<> set_option(std::string_view name, std::string_view value);
  [[nodiscard]] Result<> unset_config(std::string_view name);
  // Reads YAML or server.properties. Must be called before any other source of options is read.
  [[nodiscard]] Result<> read_file(const env::Path& path);
  // Reads MQ_DATA_DIR for data-dir, MQ_LOG_RETENTION_HOURS for log.retention.hours, and so on.
  [[nodiscard]] Result<> read_environment();

  // Returns a config file with the peers and configs that the nodes of a local cluster share.
  [[nodiscard]] std::string encode_cluster_file() const;
};

}  // namespace mq::launcher
