#pragma once
#include <concepts>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "protocol/api.h"

// The parts that several of Kafka's messages share.
namespace mq::protocol {

using OptionalString = std::optional<std::string>;

inline constexpr std::int32_t operations_omitted = std::numeric_limits<std::int32_t>::min();

// mq's own tagged fields are numbered far above Kafka's. Kafka ignores tags that it does not know.
inline constexpr std::uint32_t first_extension_tag = 10'000;
// A random id that a client repeats in each retry of an admin request, to get the result of the first attempt.
inline constexpr std::uint32_t request_id_tag = first_extension_tag;

enum class Isolation : std::int8_t { read_uncommitted, read_committed };

template <class Partition>
struct TopicOf {
  std::string name;
  std::vector<Partition> partitions;
  void visit_fields(auto& f) { f(name)(partitions); }
};

// A topic that is identified by `id` from `first_id_version` on. The broker then fills in the name of a request's
// topic.
template <class Partition, Version first_id_version>
struct IdentifiedTopicOf {
  std::string name;
  std::vector<Partition> partitions;
  Uuid id;
  bool has_unknown_id = false;  // Not encoded.
  void visit_fields(auto& f) { f(name, until(first_id_version - 1))(id, since(first_id_version))(partitions); }
};

using TopicIndexes = TopicOf<std::int32_t>;

// Returns the partitions of the last element of `topics`. If that topic is not called `name`, a new topic is appended
// first.
template <class Topic>
[[nodiscard]] auto& get_or_add_partitions(std::vector<Topic>& topics, const std::string& name) {
  if (topics.empty() || topics.back().name != name) topics.emplace_back().name = name;
  return topics.back().partitions;
}

template <class Topic>
[[nodiscard]] std::vector<TopicPartition> flatten_partitions(const std::vector<Topic>& topics) {
  std::vector<TopicPartition> partitions;
  for (const Topic& topic : topics) {
    for (const std::int32_t index : topic.partitions) partitions.push_back({topic.name, index});
  }
  return partitions;
}

struct PartitionError {
  std::int32_t index = 0;
  ErrorCode error = ErrorCode::none;
  void visit_fields(auto& f) { f(index)(error); }
};

// Returns get_error(topic, partition) for every partition of `topics`.
template <class Partition, Version first_id_version>
[[nodiscard]] auto make_partition_errors(
    const std::vector<IdentifiedTopicOf<Partition, first_id_version>>& topics,
    std::invocable<IdentifiedTopicOf<Partition, first_id_version>, Partition> auto get_error) {
  std::vector<IdentifiedTopicOf<PartitionError, first_id_version>> errors;
  for (const auto& topic : topics) {
    errors.push_back({.name = topic.name, .id = topic.id});
    for (const Partition& partition : topic.partitions)
      errors.back().partitions.push_back({partition.index, get_error(topic, partition)});
  }
  return errors;
}
[[nodiscard]] auto make_partition_errors(const auto& topics, ErrorCode error) {
  return make_partition_errors(topics, [error](const auto& /*topic*/, const auto& /*partition*/) { return error; });
}

struct PartitionResult {
  std::int32_t index = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  void visit_fields(auto& f) { f(index)(error)(message); }
};

struct BrokerEndpoint {
  NodeId id;
  std::string host;
  std::int32_t port = -1;
  OptionalString rack;
  void visit_fields(auto& f) { f(id)(host)(port)(rack, since(1)); }
};

// KIP-951: identifies the new leader after NOT_LEADER_OR_FOLLOWER, which saves a Metadata request.
struct CurrentLeader {
  NodeId id;
  LeaderEpoch epoch;
  void visit_fields(auto& f) { f(id)(epoch); }
};

}  // namespace mq::protocol
