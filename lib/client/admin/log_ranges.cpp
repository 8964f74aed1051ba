#include "client/admin/log_ranges.h"

#include <utility>

namespace mq::client {
namespace {

protocol::ListOffsetsRequest make_list_offsets_request(const Cluster& cluster,
                                                       const std::vector<TopicPartition>& partitions, Timestamp time,
                                                       protocol::Isolation isolation) {
  protocol::ListOffsetsRequest request{.isolation = isolation};
  for (const TopicPartition& partition : partitions) {
    auto& query = get_or_add_partitions(request.topics, partition.topic).emplace_back();
    query.index = partition.partition;
    query.current_epoch = cluster.find_partition(partition)->epoch;
    query.timestamp = time;
  }
  return request;
}

// Sends three pipelined requests to `leader`, and omits the partitions for which any of them fails.
Task<std::map<TopicPartition, LogRange>> probe_log_ranges(Cluster& cluster, NodeId leader,
                                                          std::vector<TopicPartition> partitions,
                                                          Connection::RequestOptions request_options) {
  using enum protocol::Isolation;
  using Request = protocol::ListOffsetsRequest;
  std::vector<Task<Offsets>> probes;
  // The last stable offset is read after the end, so that an append between the two does not look like a transaction.
  for (const auto& [time, isolation] : {std::pair{Request::earliest_timestamp, read_uncommitted},
                                        {Request::latest_timestamp, read_uncommitted},
                                        {Request::latest_timestamp, read_committed}}) {
    probes.push_back(probe_offsets(cluster, leader, make_list_offsets_request(cluster, partitions, time, isolation),
                                   request_options));
  }
  const std::vector<Offsets> results =
      co_await async::gather_results(cluster.get_scope().get_loop(), std::move(probes));
  std::map<TopicPartition, LogRange> ranges;
  for (const auto& [partition, start] : results[0]) {
    const auto end = results[1].find(partition);
    const auto last_stable = results[2].find(partition);
    if (end != results[1].end() && last_stable != results[2].end())
      ranges[partition] = {start, last_stable->second, end->second};
  }
  co_return ranges;
}

}  // namespace

bool is_existing_partition(const Cluster& cluster, const TopicPartition& partition) {
  return cluster.find_partition(partition) != nullptr &&
         cluster.get_topics().at(partition.topic).error != ErrorCode::unknown_topic_or_partition;
}

Task<Offsets> probe_offsets(Cluster& cluster, NodeId node, protocol::ListOffsetsRequest request,
                            Connection::RequestOptions request_options) {
  const auto response = co_await cluster.send_request(node, std::move(request), request_options);
  Offsets offsets;
  if (!response) co_return offsets;
  for (const auto& topic : response->topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.error == ErrorCode::none) offsets[{topic.name, partition.index}] = partition.offset;
    }
  }
  co_return offsets;
}

Task<LogRanges> fetch_log_ranges(Cluster& cluster, std::vector<TopicPartition> partitions) {
  LogRanges result;
  for (RetryState retry(cluster);;) {
    std::map<NodeId, std::vector<TopicPartition>> partitions_by_leader;
    for (const TopicPartition& partition : partitions) {
      if (is_existing_partition(cluster, partition))
        partitions_by_leader[cluster.find_partition(partition)->leader].push_back(partition);
    }
    partitions_by_leader.erase(NodeId());
    const Connection::RequestOptions request_options = retry.next_request_options();
    std::vector<Task<std::map<TopicPartition, LogRange>>> probes;
    probes.reserve(partitions_by_leader.size());
    for (const auto& [leader, led_partitions] : partitions_by_leader)
      probes.push_back(probe_log_ranges(cluster, leader, led_partitions, request_options));
    auto responses = co_await async::gather_results(cluster.get_scope().get_loop(), std::move(probes));
    for (auto& ranges : responses) result.ranges.merge(ranges);

    partitions.clear();
    result.status = {};
    for (const auto& [leader, led_partitions] : partitions_by_leader) {
      for (const TopicPartition& partition : led_partitions) {
        if (result.ranges.contains(partition)) continue;
        partitions.push_back(partition);
        if (!result.status) continue;
        result.status = make_error(ErrorCode::leader_not_available,
                                   "cannot list the offsets of {}: its leader, broker {}, has not returned them",
                                   partition.to_string(), leader);
      }
    }
    if (partitions.empty() || retry.should_stop()) co_return result;
    cluster.refresh_metadata();
    co_await retry.wait_for_backoff();
  }
}

}  // namespace mq::client
