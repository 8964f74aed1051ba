#pragma once
#include <vector>

#include "tools/manifest.h"
#include "tools/yaml.h"

// Strimzi's KafkaTopic resources as a topic manifest.
namespace mq::tools {

[[nodiscard]] bool is_kubernetes_resource(const Yaml& document);

// Returns the topics of the KafkaTopic resources in `documents`, and in lists of resources. Other kinds, and topics
// that Strimzi would not reconcile, are skipped with a diagnostic. Fails if there is no KafkaTopic.
[[nodiscard]] Result<std::vector<DeclaredTopic>> read_strimzi_topics(const std::vector<Yaml>& documents);

}  // namespace mq::tools
