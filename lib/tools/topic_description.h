#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/admin/partitions.h"

// What Kafka's topics tool prints for --describe, and the conditions by which it selects partitions.
namespace mq::tools {

struct PartitionDescription {
  client::Cluster::Partition metadata;
  bool has_live_leader = false;
  std::optional<protocol::ListPartitionReassignmentsResponse::Partition> reassignment;
  // Both are absent if the broker does not serve DescribeTopicPartitions.
  std::optional<std::vector<NodeId>> eligible_leader_replicas;
  std::optional<std::vector<NodeId>> last_known_elr;

  // Excludes the replicas that a reassignment is adding.
  [[nodiscard]] std::size_t get_replication_factor() const;
};

struct TopicDescription {
  std::string name;
  Uuid id;
  client::Configs overridden_configs;  // Those that the topic or the broker sets.
  std::size_t min_isr_count = 1;
  std::vector<PartitionDescription> partitions;
};

// A partition matches if it meets any of the enabled conditions, or if none is enabled.
struct PartitionFilter {
  bool is_unavailable = false;
  bool is_under_replicated = false;
  bool is_under_min_isr = false;
  bool is_at_min_isr = false;

  [[nodiscard]] bool is_active() const {
    return is_unavailable || is_under_replicated || is_under_min_isr || is_at_min_isr;
  }
  [[nodiscard]] bool matches_partition(const TopicDescription& topic, const PartitionDescription& partition) const;
};

struct DescriptionOptions {
  bool includes_configs = true;
  std::int32_t max_partitions_per_response = 2000;
};

Task<Result<std::vector<TopicDescription>>> fetch_topic_descriptions(client::Cluster& cluster,
                                                                     client::Cluster::Names names,
                                                                     DescriptionOptions options);

// Each returns one line of Kafka's topics tool.
[[nodiscard]] std::string format_topic_line(const TopicDescription& topic);
[[nodiscard]] std::string format_partition_line(const TopicDescription& topic, const PartitionDescription& partition);

}  // namespace mq::tools
