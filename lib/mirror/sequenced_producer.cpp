#include "mirror/sequenced_producer.h"

#include <ranges>

#include "client/offsets.h"
#include "protocol/messages/produce.h"
#include "record/batch.h"

namespace mq::mirror {
namespace {

using protocol::ProduceRequest;
using ProduceResults = std::vector<client::ResponseResult<ProduceRequest>>;

// A request holds one batch for each partition, and all requests are pipelined. If `batch_limit` is 1, only the first
// batch of each partition is sent.
Task<ProduceResults> send_produce_requests(client::Cluster& cluster, const SequencedBatches& batches,
                                           std::size_t batch_limit) {
  std::map<std::pair<std::size_t, NodeId>, ProduceRequest> requests;
  for (const auto& [partition, partition_batches] : batches) {
    const client::Cluster::Partition* metadata = cluster.find_partition(partition);
    if (!metadata || !metadata->leader.is_valid()) continue;
    for (std::size_t index = 0; index < std::min(partition_batches.size(), batch_limit); ++index) {
      protocol::get_or_add_partitions(requests[{index, metadata->leader}].topics, partition.topic)
          .push_back({partition.partition, {partition_batches[index].bytes}});
    }
  }
  std::vector<Task<client::ResponseResult<ProduceRequest>>> calls;
  calls.reserve(requests.size());
  for (auto& [key, request] : requests)
    calls.push_back(cluster.send_request(key.second, std::move(request), cluster.get_request_options()));
  return async::gather_results(cluster.get_scope().get_loop(), std::move(calls));
}

// Removes the batches that `results` acknowledge, and returns the first error that may be retried.
Result<std::optional<Error>> remove_acknowledged_batches(const ProduceResults& results, SequencedBatches& batches) {
  std::optional<Error> first_error;
  std::set<TopicPartition> failed_partitions;
  for (const auto& response : results) {
    if (!response) {
      if (!client::is_transient(response.error().code)) return client::make_action_error("produce", response.error());
      // The later responses cannot be matched to their batches.
      return first_error.value_or(response.error());
    }
    for (const auto& topic : response->topics) {
      for (const auto& result : topic.partitions) {
        const TopicPartition partition{topic.name, result.index};
        const auto entry = batches.find(partition);
        if (entry == batches.end() || entry->second.empty() || failed_partitions.contains(partition)) continue;
        if (result.error != ErrorCode::none) {
          const Error error = client::make_broker_error(result.error, result.message);
          // A broker recognizes the retries of only the last five batches.
          if (!client::is_transient(error.code) && error.code != ErrorCode::out_of_order_sequence_number)
            return client::make_action_error("write to " + partition.to_string(), error);
          first_error = first_error.value_or(error);
          failed_partitions.insert(partition);
        } else if (result.base_offset != entry->second.front().base_offset) {
          return make_error(ErrorCode::diverged,
                            "another producer is writing to {} in the destination: a batch got offset {} instead of {}",
                            partition.to_string(), result.base_offset, entry->second.front().base_offset);
        } else {
          entry->second.pop_front();
        }
      }
    }
  }
  return first_error;
}

}  // namespace

SequencedBatch make_sequenced_batch(SharedBytes bytes, ProducerId producer, Offset base_offset) {
  record::set_position(bytes.bytes, Offset(0), LeaderEpoch());
  record::set_producer_state(bytes.bytes, {producer, 0, record::advance_sequence(0, base_offset.value)});
  const Offset end_offset = base_offset + record::Batch::wrap_unchecked(bytes.view()).get_record_count();
  return {std::move(bytes), base_offset, end_offset};
}

Task<Result<>> produce_sequenced_batches(client::Cluster& cluster, SequencedBatches batches) {
  const auto is_complete = [](const auto& entry) { return entry.second.empty(); };
  // A broker accepts any sequence from a producer that it does not know, or has expired. So the first batch goes alone:
  // if it were rejected, the second would take its offsets.
  std::size_t batch_limit = 1;
  for (client::RetryState retry(cluster); !batches.empty();) {
    const ProduceResults results = co_await send_produce_requests(cluster, batches, batch_limit);
    const auto retriable_error = remove_acknowledged_batches(results, batches);
    if (!retriable_error) co_return make_error(retriable_error.error());
    std::erase_if(batches, is_complete);
    const bool has_leaders = std::ranges::all_of(batches | std::views::keys, [&](const TopicPartition& partition) {
      const client::Cluster::Partition* metadata = cluster.find_partition(partition);
      return metadata && metadata->leader.is_valid();
    });
    batch_limit = !*retriable_error && has_leaders ? std::numeric_limits<std::size_t>::max() : 1;
    if (batch_limit > 1 || batches.empty()) continue;

    if (retry.should_stop()) {
      co_return client::make_action_error(
          "write to " + batches.begin()->first.to_string(),
          retriable_error->value_or(Error{ErrorCode::leader_not_available, "the partition has no leader"}));
    }
    cluster.refresh_metadata();
    co_await retry.wait_for_backoff();
    MQ_AWAIT(end_offsets, client::list_offsets(cluster, batches | std::views::keys | std::ranges::to<std::vector>(),
                                               protocol::ListOffsetsRequest::latest_timestamp));
    // The last batch below the end offset is sent again, so that its offset is checked.
    for (auto& [partition, partition_batches] : batches) {
      while (partition_batches.size() > 1 && partition_batches[1].end_offset <= end_offsets->at(partition))
        partition_batches.pop_front();
    }
  }
  co_return Result<>();
}

}  // namespace mq::mirror
