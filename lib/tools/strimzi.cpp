#include "tools/strimzi.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/diagnostics.h"
#include "base/text.h"
#include "tools/properties.h"

namespace mq::tools {
namespace {

// Returns the scalar at `path` below `root`, or an empty string.
std::string get_nested_text(const Yaml& root, std::initializer_list<std::string_view> path) {
  const Yaml* node = &root;
  for (const std::string_view key : path) node = node ? node->find(key) : nullptr;
  return node ? node->text : "";
}

std::string get_annotation(const Yaml& resource, std::string_view name) {
  return to_lower_case(get_nested_text(resource, {"metadata", "annotations", name}));
}

Result<DeclaredTopic> read_kafka_topic(const Yaml& resource) {
  MQ_TRY(resource.expect_map({"apiVersion", "kind", "metadata", "spec", "status"}));
  DeclaredTopic topic{{get_nested_text(resource, {"metadata", "name"})}, resource.location};
  const Yaml empty_spec;
  const Yaml& spec = resource.find("spec") ? *resource.find("spec") : empty_spec;
  MQ_TRY(spec.expect_map({"topicName", "partitions", "replicas", "config"}));
  for (const Yaml& field : spec.children) {
    if (field.kind == Yaml::Kind::empty) continue;
    if (field.name == "topicName") {
      topic.spec.name = MQ_TRY(field.get_joined_text());
    } else if (field.name == "partitions") {
      topic.spec.partitions = MQ_TRY(field.parse_count(std::numeric_limits<std::int32_t>::max()));
    } else if (field.name == "replicas") {
      topic.spec.replicas = MQ_TRY(field.parse_count(std::numeric_limits<std::int16_t>::max()));
    } else {
      MQ_TRY(read_topic_configs(field, topic));
    }
  }
  if (topic.spec.name.empty()) return resource.make_located_error("a KafkaTopic needs metadata.name or spec.topicName");
  return topic;
}

struct ResourceReader {
  std::vector<DeclaredTopic> topics;
  std::vector<std::string> skip_notices;
  std::string cluster_name;
  bool has_kafka_topic = false;

  // Applying another cluster's retention to a topic of the same name could delete its records.
  Result<> check_cluster_label(const Yaml& resource) {
    const std::string label = get_nested_text(resource, {"metadata", "labels", "strimzi.io/cluster"});
    if (cluster_name.empty()) cluster_name = label;
    if (label.empty() || label == cluster_name) return {};
    return resource.make_located_error(
        fmt::format("strimzi.io/cluster is {}, and {} in a previous topic; select one cluster's topics, as with "
                    "'kubectl get kafkatopics -l strimzi.io/cluster=NAME -o yaml'",
                    quote(label), quote(cluster_name)));
  }

  Result<> read_resource(const Yaml& resource) {
    const std::string kind = get_nested_text(resource, {"kind"});
    if (kind.empty()) return resource.make_located_error("expected a Kubernetes resource, with 'kind: KafkaTopic'");
    if (const Yaml* items = resource.find("items"); items && kind.ends_with("List")) {
      for (const Yaml& item : items->children) MQ_TRY(read_resource(item));
      return {};
    }
    if (kind != "KafkaTopic") {
      constexpr std::string_view known_kinds[] = {"KafkaTopic"};
      if (const std::string suggestion = format_suggestion(kind, known_kinds); !suggestion.empty())
        return resource.make_located_error(fmt::format("unknown kind {}{}", quote(kind), suggestion));
      skip_notices.push_back(fmt::format("{}: skipping a resource of kind {}", resource.location, quote(kind)));
      return {};
    }
    if (const std::string version = get_nested_text(resource, {"apiVersion"});
        !version.starts_with("kafka.strimzi.io/"))
      return resource.make_located_error("expected apiVersion kafka.strimzi.io/VERSION, not " + quote(version));
    has_kafka_topic = true;
    DeclaredTopic topic = MQ_TRY(read_kafka_topic(resource));
    if (get_annotation(resource, "strimzi.io/managed") == "false" ||
        get_annotation(resource, "strimzi.io/pause-reconciliation") == "true") {
      skip_notices.push_back(fmt::format("{}: skipping topic {}, which is annotated as unmanaged or paused",
                                         resource.location, quote(topic.spec.name)));
    } else if (matches_any_pattern(topic.spec.name, "__consumer_offsets __transaction_state __share_group_state")) {
      // Older topic operators create resources for these, so kubectl lists them.
      skip_notices.push_back(
          fmt::format("{}: skipping the internal topic {}", resource.location, quote(topic.spec.name)));
    } else {
      MQ_TRY(check_cluster_label(resource));
      topics.push_back(std::move(topic));
    }
    return {};
  }
};

}  // namespace

bool is_kubernetes_resource(const Yaml& document) { return document.find("kind") || document.find("apiVersion"); }

Result<std::vector<DeclaredTopic>> read_strimzi_topics(const std::vector<Yaml>& documents) {
  ResourceReader reader;
  for (const Yaml& document : documents) MQ_TRY(reader.read_resource(document));
  if (!reader.has_kafka_topic) return documents.front().make_located_error("the file has no KafkaTopic resource");
  MQ_TRY(check_topic_names(reader.topics));
  std::ranges::for_each(reader.skip_notices, print_diagnostic);
  return std::move(reader.topics);
}

}  // namespace mq::tools
