#pragma once
#include "metadata/image.h"

// A leader's deletions are replicated, so a broker that is started without the cluster's retention configs, as a
// replacement may be, would delete records on every replica.
namespace mq::metadata {

// Returns the entries of `static_configs` that determine when data is deleted.
[[nodiscard]] std::vector<NamedValue> list_retention_configs(const ConfigValues& static_configs);

// Returns the configs that a broker inherits when it joins with an empty data directory: for each retention config, the
// value with the longest retention that any broker sets or has inherited. An inherited value outlives the brokers that
// were started with it.
[[nodiscard]] std::vector<NamedValue> list_inheritable_configs(const Image& image);

// Returns `static_configs` of broker `own_node_id`, with each retention config raised to the value that at least half
// of the brokers use. A config that `own_node_id` does not set is also raised to any broker's explicit value and to the
// value that `own_node_id` has inherited.
[[nodiscard]] ConfigValues extend_retention(const Image& image, NodeId own_node_id, ConfigValues static_configs);

}  // namespace mq::metadata
