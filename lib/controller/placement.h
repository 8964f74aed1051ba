#pragma once
#include "metadata/image.h"

namespace mq::controller {

// Assigns replicas for `partition_count` new partitions, round-robin from the cluster's partition count. A partition's
// replicas are spread over the racks, and fenced brokers are used only if there are too few live brokers.
[[nodiscard]] Result<std::vector<metadata::NodeIds>> assign_replicas(const metadata::Image& image,
                                                                     std::int32_t partition_count,
                                                                     std::int32_t replication_factor);

// Adds live brokers to `replicas`, on new racks first, until it has `replication_factor` entries or no broker is left.
[[nodiscard]] metadata::NodeIds extend_placement(const metadata::Image& image, metadata::NodeIds replicas,
                                                 std::int32_t partition_index, std::int32_t replication_factor);

// Validates a manual assignment.
[[nodiscard]] Result<> check_placement(const metadata::Image& image, const metadata::NodeIds& replicas);

}  // namespace mq::controller
