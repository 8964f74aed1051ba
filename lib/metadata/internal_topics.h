#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "config/layered_config.h"

// The compacted topics that hold the coordinators' state. Only brokers create them and write to them.
namespace mq::metadata {

inline constexpr std::string_view offsets_topic = "__consumer_offsets";
inline constexpr std::string_view transactions_topic = "__transaction_state";
inline constexpr std::string_view share_state_topic = "__share_group_state";
// While the schema registry is off, this is an ordinary topic, which another registry may use.
inline constexpr std::string_view schemas_topic = "_schemas";

// An empty optional field selects the default that applies to any topic.
struct InternalTopicConfig {
  std::int64_t partition_count = 0;
  std::optional<std::int64_t> replication_factor;
  std::int64_t segment_bytes = 0;
  std::optional<std::int64_t> min_isr;
};

struct InternalTopic {
  std::string_view name;
  InternalTopicConfig (*get_config)(const LayeredConfig& broker_configs);
};

[[nodiscard]] inline InternalTopicConfig get_offsets_topic_config(const LayeredConfig& configs) {
  return {.partition_count = configs.get<"offsets.topic.num.partitions">(),
          .replication_factor = configs.get<"offsets.topic.replication.factor">(),
          .segment_bytes = configs.get<"offsets.topic.segment.bytes">()};
}

[[nodiscard]] inline InternalTopicConfig get_transactions_topic_config(const LayeredConfig& configs) {
  return {.partition_count = configs.get<"transaction.state.log.num.partitions">(),
          .replication_factor = configs.get<"transaction.state.log.replication.factor">(),
          .segment_bytes = configs.get<"transaction.state.log.segment.bytes">(),
          .min_isr = configs.get<"transaction.state.log.min.isr">()};
}

[[nodiscard]] inline InternalTopicConfig get_share_state_topic_config(const LayeredConfig& configs) {
  return {.partition_count = configs.get<"share.coordinator.state.topic.num.partitions">(),
          .replication_factor = configs.get<"share.coordinator.state.topic.replication.factor">(),
          .segment_bytes = configs.get<"share.coordinator.state.topic.segment.bytes">(),
          .min_isr = configs.get<"share.coordinator.state.topic.min.isr">()};
}

inline constexpr std::array internal_topics{InternalTopic{offsets_topic, get_offsets_topic_config},
                                            InternalTopic{transactions_topic, get_transactions_topic_config},
                                            InternalTopic{share_state_topic, get_share_state_topic_config}};

[[nodiscard]] inline bool is_internal(std::string_view topic) {
  return std::ranges::contains(internal_topics, topic, &InternalTopic::name);
}

[[nodiscard]] inline bool is_schema_registry_enabled(const LayeredConfig& configs) {
  return !configs.get<"schema.registry.listen">().empty();
}

// `topic` must be internal, or `schemas_topic`.
[[nodiscard]] inline InternalTopicConfig get_internal_topic_config(std::string_view topic,
                                                                   const LayeredConfig& configs) {
  if (topic == schemas_topic) return {.partition_count = 1, .segment_bytes = 16 << 20};
  return std::ranges::find(internal_topics, topic, &InternalTopic::name)->get_config(configs);
}

}  // namespace mq::metadata
