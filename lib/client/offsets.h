#pragma once
#include "base/offset_spec.h"
#include "client/transaction_manager.h"
#include "protocol/messages/partitions.h"

namespace mq::client {

// Sends each leader a copy of `request_template` with its part of `queries`, and retries transient errors. The topics
// must be loaded. An error for any partition fails the call.
template <class Request, class Query, class PartitionResponse = typename Request::Response::Partition>
Task<Result<std::map<TopicPartition, PartitionResponse>>> query_leaders(Cluster& cluster, Request request_template,
                                                                        std::map<TopicPartition, Query> queries) {
  std::map<TopicPartition, PartitionResponse> results;
  for (RetryState retry(cluster); !queries.empty();) {
    std::map<NodeId, Request> requests;
    for (auto& [topic_partition, query] : queries) {
      const Cluster::Partition* metadata = cluster.find_partition(topic_partition);
      // A deposed leader then rejects the request instead of responding from its stale log (KIP-320).
      if constexpr (requires { query.current_epoch; }) query.current_epoch = metadata ? metadata->epoch : LeaderEpoch();
      Request& request = requests.try_emplace(metadata ? metadata->leader : NodeId(), request_template).first->second;
      protocol::get_or_add_partitions(request.topics, topic_partition.topic).push_back(query);
    }
    requests.erase(NodeId());
    const Connection::RequestOptions request_options = retry.next_request_options();
    std::vector<Task<ResponseResult<Request>>> calls;
    calls.reserve(requests.size());
    for (auto& [leader, request] : requests)
      calls.push_back(cluster.send_request(leader, std::move(request), request_options));
    auto responses = co_await async::gather_results(cluster.get_scope().get_loop(), std::move(calls));

    Error last_error{ErrorCode::leader_not_available, "the partition has no leader"};
    for (auto& response : responses) {
      if (!response) {
        last_error = response.error();
        continue;
      }
      for (auto& topic : response->topics) {
        for (PartitionResponse& result : topic.partitions) {
          const TopicPartition topic_partition{topic.name, result.index};
          if (result.error != ErrorCode::none) {
            last_error = make_broker_error(result.error);
            if (!is_transient(result.error))
              co_return make_error(last_error.code, "{}: {}", topic_partition.to_string(), last_error.message);
          } else if (queries.erase(topic_partition) > 0) {
            results[topic_partition] = std::move(result);
          }
        }
      }
    }
    if (queries.empty()) break;
    if (retry.should_stop(last_error.code) || cluster.is_topic_deleted(queries.begin()->first.topic))
      co_return make_error(last_error.code, "{}: {}", queries.begin()->first.to_string(), last_error.message);
    cluster.refresh_metadata();
    co_await retry.wait_for_backoff();
  }
  co_return results;
}

// Returns all partitions of the loaded `topics`, or only those in `selected_indexes`, which must exist.
[[nodiscard]] Result<std::vector<TopicPartition>> list_selected_partitions(
    const Cluster& cluster, const Cluster::Names& topics, const std::vector<std::int64_t>& selected_indexes = {});

// `time` may be ListOffsetsRequest::earliest_timestamp or latest_timestamp. A partition's offset is invalid if it has
// no record at or after `time`.
Task<Result<Offsets>> list_offsets(Cluster& cluster, std::vector<TopicPartition> partitions, Timestamp time,
                                   protocol::Isolation isolation = protocol::Isolation::read_uncommitted);

// Returns the high watermarks, or with read_committed the last stable offsets.
Task<Result<EpochOffsets>> list_end_offsets(Cluster& cluster, std::vector<TopicPartition> partitions,
                                            protocol::Isolation isolation);

// Returns the divergence offset of each partition whose log has lost records below its entry in `positions` (KIP-320).
// Only partitions whose leader epoch in the current metadata exceeds the position's epoch need a request.
Task<Result<Offsets>> find_truncations(Cluster& cluster, EpochOffsets positions);

// A time after the last record resolves to the end offset. An offset is returned unchanged, even if it is out of range.
Task<Result<Offsets>> resolve_offsets(Cluster& cluster, std::vector<TopicPartition> partitions, OffsetSpec position,
                                      protocol::Isolation isolation = protocol::Isolation::read_uncommitted);

}  // namespace mq::client
