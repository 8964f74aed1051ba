#include "client/admin/log_dirs.h"

#include <algorithm>
#include <utility>

#include "client/admin/controller_requests.h"

namespace mq::client {
namespace {

// Kafka reads the size of every segment, which takes longer than other optional requests.
constexpr Connection::RequestOptions log_dirs_request_options{3s};

Result<BrokerStorage> parse_broker_storage(const ResponseResult<protocol::DescribeLogDirsRequest>& response) {
  if (!response) return make_error(response.error());
  MQ_TRY(check_response(*response));
  // Before version 3, a denied request has no error code and no directories.
  if (response->directories.empty()) return make_error(make_broker_error(ErrorCode::cluster_authorization_failed));
  BrokerStorage storage;
  for (const auto& directory : response->directories) {
    if (directory.usable_bytes >= 0)
      storage.free_bytes = std::min(storage.free_bytes.value_or(directory.usable_bytes), directory.usable_bytes);
    for (const auto& topic : directory.topics) {
      for (const auto& partition : topic.partitions) {
        if (!partition.is_future_key) storage.replica_sizes[{topic.name, partition.index}] = partition.size;
      }
    }
  }
  return storage;
}

}  // namespace

Task<std::map<NodeId, Result<BrokerStorage>>> describe_log_dirs(Cluster& cluster,
                                                                std::optional<std::vector<TopicPartition>> partitions) {
  protocol::DescribeLogDirsRequest request;
  if (partitions) {
    request.topics.emplace();
    for (const auto& [topic, index] : *partitions) get_or_add_partitions(*request.topics, topic).push_back(index);
  }
  const std::map<NodeId, env::Address> brokers = cluster.get_brokers();
  const auto responses = co_await cluster.call_all_brokers(request, log_dirs_request_options);
  std::map<NodeId, Result<BrokerStorage>> storage;
  auto response = responses.begin();
  for (const auto& broker : brokers) storage.emplace(broker.first, parse_broker_storage(*response++));
  co_return storage;
}

Task<PartitionSizes> fetch_partition_sizes(Cluster& cluster, std::vector<TopicPartition> partitions) {
  const auto storage = co_await describe_log_dirs(cluster, std::move(partitions));
  co_return get_leader_sizes(cluster, storage);
}

PartitionSizes get_leader_sizes(const Cluster& cluster, const std::map<NodeId, Result<BrokerStorage>>& storage) {
  PartitionSizes sizes;
  for (const auto& [node, broker_storage] : storage) {
    if (!broker_storage) continue;
    for (const auto& [partition, size] : broker_storage->replica_sizes) {
      const Cluster::Partition* metadata = cluster.find_partition(partition);
      if (metadata && metadata->leader == node) sizes[partition] = size;
    }
  }
  return sizes;
}

}  // namespace mq::client
