#pragma once
#include "client/admin/topics.h"
#include "tools/fixture.h"

// Topic manifests: YAML files that declare topics, their configs and their initial records.
namespace mq::tools {

// A topic of a manifest. Its locations have the form "topics.yaml, line 3".
struct DeclaredTopic {
  client::TopicSpec spec;
  std::string location;
  std::map<std::string, std::string> config_locations;
  bool is_create_only = false;  // True for NAME[:PARTITIONS], which leaves an existing topic unchanged.
  std::optional<Fixture> fixture;
};

// Reads a `topics:` list, or Strimzi's KafkaTopic resources.
[[nodiscard]] Result<std::vector<DeclaredTopic>> read_manifest(const std::string& path);
// Reads the `topics:` entry of the manifest or broker config `path`.
[[nodiscard]] Result<std::vector<DeclaredTopic>> read_topics(const Yaml& topics, const std::string& path);
// Adds the entries of the map `configs` to `topic`.
[[nodiscard]] Result<> read_topic_configs(const Yaml& configs, DeclaredTopic& topic);
// Fails for an invalid or repeated name.
[[nodiscard]] Result<> check_topic_names(const std::vector<DeclaredTopic>& topics);

struct TopicChange {
  std::string topic;
  std::string action;       // One of "create", "grow", "set" and "load".
  std::string config_name;  // Empty if `action` is "create".
  std::optional<std::string> old_value;
  std::optional<std::string> new_value;
};

// Creates, grows and configures topics until they are as declared, and loads the fixtures of those that it creates. It
// changes nothing unless the broker has accepted every step with validate_only. It resets nothing, and deletes only a
// topic that it has just created and failed to load.
[[nodiscard]] Result<std::vector<TopicChange>> apply_manifest(const ClientConfig& config,
                                                              const std::vector<DeclaredTopic>& topics,
                                                              client::ExecutionMode mode);

}  // namespace mq::tools
