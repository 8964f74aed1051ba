#pragma once
#include <variant>

#include "client/admin/topics.h"
#include "format/format.h"
#include "tools/client_config.h"
#include "tools/record_encoder.h"
#include "tools/yaml.h"

// Fixtures: the records with which a manifest fills a topic that it creates.
namespace mq::tools {

// The schema of a fixture's keys or values: a registered one, or a file to register under the topic's subject.
struct FixtureSchema {
  std::variant<SubjectVersion, schema::SchemaDefinition> source;
  std::optional<std::string> message_name;
};

struct Fixture {
  std::string path;
  format::Format format;
  std::optional<FixtureSchema> key_schema;
  std::optional<FixtureSchema> value_schema;
  std::int64_t record_count = 0;

  [[nodiscard]] bool needs_registry() const { return key_schema || value_schema; }
};

// Reads the `records:` entry of the manifest `manifest_path`, and parses the whole file that it names.
[[nodiscard]] Result<Fixture> read_fixture(const Yaml& entry, const std::string& manifest_path);

// A topic is created with a marker in its configs, which is removed once its fixture is loaded. So a load that was
// interrupted is recognized, on Apache Kafka too.
void add_loading_marker(client::Configs& configs);
[[nodiscard]] bool has_loading_marker(const client::Configs& configs);
Task<Result<>> remove_loading_marker(client::Cluster& cluster, client::TopicSpec spec);
// Returns once `topic` has no marker. Fails if it has one and no other process is loading its `record_count` records.
Task<Result<>> wait_until_loaded(client::Cluster& cluster, std::string topic, std::int64_t record_count);

[[nodiscard]] Result<> produce_fixture(const ClientConfig& config, const std::string& topic, const Fixture& fixture);

}  // namespace mq::tools
