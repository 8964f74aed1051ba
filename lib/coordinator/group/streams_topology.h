#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "metadata/image.h"
#include "protocol/messages/streams_groups.h"

namespace mq::coordinator {

// The maximum sum of the partition counts of a topology's input topics, which also bounds its task count.
inline constexpr std::size_t max_input_partitions = 100'000;

// A Streams topology, resolved against the topics that exist.
struct ConfiguredTopology {
  struct Tasks {
    std::int32_t count = 0;
    bool is_stateful = false;
    std::vector<std::string> input_topics;
  };

  std::optional<protocol::StreamsStatus> error_status;  // If set, `tasks` is empty.
  std::map<std::string, Tasks> tasks;                   // By subtopology id.
  std::map<std::string, std::int32_t> internal_partition_counts;
  std::vector<protocol::StreamsInternalTopic> missing_topics;

  [[nodiscard]] bool has_task(const std::string& subtopology, std::int32_t partition) const {
    const auto entry = tasks.find(subtopology);
    return entry != tasks.end() && partition >= 0 && partition < entry->second.count;
  }
};

// Validates the parts of `topology` that do not depend on the cluster's topics.
[[nodiscard]] Result<> validate_topology(const protocol::Topology& topology);
// Sorts the lists whose order has no meaning, so that equivalent topologies are equal.
void normalize_topology(protocol::Topology& topology);
// `topology` must be valid.
[[nodiscard]] ConfiguredTopology configure_topology(const protocol::Topology& topology, const metadata::Image& image);

}  // namespace mq::coordinator
