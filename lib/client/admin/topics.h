#pragma once
#include "client/admin/configs.h"
#include "client/cluster.h"

// Creating, altering and deleting topics. When one of these operations returns, every live broker shows its effect.
namespace mq::client {

struct TopicSpec {
  std::string name;
  std::optional<std::int32_t> partitions;  // An absent value means the broker's default, or no change.
  std::optional<std::int16_t> replicas;
  Configs configs;
};

Task<Result<>> create_topic(Cluster& cluster, TopicSpec spec, ExecutionMode mode = ExecutionMode::apply);
Task<Result<>> delete_topic(Cluster& cluster, std::string name);

using TopicDeletions = std::vector<std::pair<std::string, Uuid>>;
// Returns those of `names` that are known to exist, and that the user is authorized to delete.
Task<Result<std::map<std::string, Uuid>>> find_deletable_topics(Cluster& cluster, std::vector<std::string> names);
// Deletes `topics` with one request. An error names the first topic, and any of the topics may have been deleted.
Task<Result<>> delete_topics(Cluster& cluster, TopicDeletions topics);

// Succeeds if the topic already has `partition_count` partitions.
Task<Result<>> create_partitions(Cluster& cluster, std::string name, std::int32_t partition_count,
                                 ExecutionMode mode = ExecutionMode::apply);

// Returns the retention time of `topic` if its broker deletes by record timestamps, as Apache Kafka does and mq does
// not.
Task<std::optional<Millis>> fetch_timestamp_retention(Cluster& cluster, std::string topic);

}  // namespace mq::client
