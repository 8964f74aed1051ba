#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "client/cluster.h"

// The disk usage of replicas. DescribeLogDirs needs the Describe operation on the cluster.
namespace mq::client {

using PartitionSizes = std::map<TopicPartition, std::int64_t>;

struct BrokerStorage {
  PartitionSizes replica_sizes;            // In bytes.
  std::optional<std::int64_t> free_bytes;  // Of the fullest log directory. Kafka reports it since version 3.3.
};

// Sends one request to each loaded broker, for `partitions` or else for all replicas, and does not retry.
Task<std::map<NodeId, Result<BrokerStorage>>> describe_log_dirs(Cluster& cluster,
                                                                std::optional<std::vector<TopicPartition>> partitions);

// Returns the size in bytes of the leader's log for each of `partitions`, whose topics must be loaded. It omits a
// partition whose leader is missing, does not respond, or denies the request.
Task<PartitionSizes> fetch_partition_sizes(Cluster& cluster, std::vector<TopicPartition> partitions);

// Returns the entries of `storage` whose broker leads the partition.
[[nodiscard]] PartitionSizes get_leader_sizes(const Cluster& cluster,
                                              const std::map<NodeId, Result<BrokerStorage>>& storage);

}  // namespace mq::client
