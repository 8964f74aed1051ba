#pragma once
#include "launcher/node_process.h"
#include "launcher/options.h"

// Resolves the options into the configs and open listeners of the brokers to run.
namespace mq::launcher {

inline constexpr std::string_view default_data_dir = "mq-data";

struct LaunchPlan {
  env::Path directory;
  std::vector<NodePlan> nodes;
  std::string cluster_file;  // The contents of cluster.yaml. Empty unless this is a local cluster.

  // Returns the addresses for clients, separated by commas.
  [[nodiscard]] std::string get_bootstrap_servers() const;
  // Returns the URLs of the schema registry, separated by commas, or an empty string if it is off.
  [[nodiscard]] std::string get_schema_registry_urls() const;
};

[[nodiscard]] env::Path get_cluster_file_path(const env::Path& directory);
[[nodiscard]] env::Path get_node_directory(const env::Path& directory, NodeId node);
// Returns nullopt if `directory` does not hold a local cluster.
[[nodiscard]] Result<std::optional<Options>> read_cluster_file(const env::Path& directory);

// Returns the data directory, or the subdirectory that --node-id selects in a local cluster. Fails if the directory
// does not hold the node that --node-id names.
[[nodiscard]] Result<env::Path> resolve_data_directory(const Options& options);

[[nodiscard]] Result<LaunchPlan> make_plan(Options options);

}  // namespace mq::launcher
