#include "client/offsets.h"

#include "base/text.h"
#include "base/units.h"

namespace mq::client {

using protocol::ListOffsetsRequest;

Result<std::vector<TopicPartition>> list_selected_partitions(const Cluster& cluster, const Cluster::Names& topics,
                                                             const std::vector<std::int64_t>& selected_indexes) {
  std::set<TopicPartition> selected_partitions;
  for (const std::string& name : topics) {
    const std::int32_t partition_count = cluster.get_topics().at(name).partitions.size();
    for (const std::int64_t index : selected_indexes) {
      if (index >= partition_count) {
        return make_error(ErrorCode::unknown_topic_or_partition,
                          "topic {} has no partition {}: it has {}, numbered from 0", quote(name), index,
                          format_count(partition_count, "partition"));
      }
      selected_partitions.insert({name, static_cast<std::int32_t>(index)});
    }
    for (std::int32_t index = 0; selected_indexes.empty() && index < partition_count; ++index)
      selected_partitions.insert({name, index});
  }
  return std::vector(selected_partitions.begin(), selected_partitions.end());
}

Task<Result<Offsets>> list_offsets(Cluster& cluster, std::vector<TopicPartition> partitions, Timestamp time,
                                   protocol::Isolation isolation) {
  std::map<TopicPartition, ListOffsetsRequest::Partition> queries;
  for (const TopicPartition& topic_partition : partitions)
    queries[topic_partition] = {.index = topic_partition.partition, .timestamp = time};
  const ListOffsetsRequest request_template{.isolation = isolation};
  const auto results = co_await query_leaders(cluster, request_template, std::move(queries));
  if (!results) co_return make_error(results.error().code, "cannot list the offsets of {}", results.error().message);
  Offsets offsets;
  for (const auto& [topic_partition, result] : *results) offsets[topic_partition] = result.offset;
  co_return offsets;
}

Task<Result<EpochOffsets>> list_end_offsets(Cluster& cluster, std::vector<TopicPartition> partitions,
                                            protocol::Isolation isolation) {
  std::map<TopicPartition, ListOffsetsRequest::Partition> queries;
  for (const TopicPartition& partition : partitions) queries[partition] = {.index = partition.partition};
  const ListOffsetsRequest request{.isolation = isolation};
  const auto results = co_await query_leaders(cluster, request, std::move(queries));
  if (!results) co_return make_error(results.error().code, "cannot list the offsets of {}", results.error().message);
  EpochOffsets end_offsets;
  for (const auto& [partition, result] : *results) end_offsets[partition] = {result.offset, result.epoch};
  co_return end_offsets;
}

Task<Result<Offsets>> find_truncations(Cluster& cluster, EpochOffsets positions) {
  using Request = protocol::OffsetForLeaderEpochRequest;
  std::map<TopicPartition, Request::Partition> queries;
  for (const auto& [partition, position] : positions) {
    const Cluster::Partition* metadata = cluster.find_partition(partition);
    if (!metadata || !position.epoch.is_valid() || position.epoch >= metadata->epoch) continue;
    queries[partition] = {.index = partition.partition, .epoch = position.epoch};
  }
  const Request request{.replica = NodeId()};
  const auto results = co_await query_leaders(cluster, request, std::move(queries));
  Offsets truncations;
  if (get_error_code(results) == ErrorCode::unsupported_version) co_return truncations;
  if (!results) co_return make_error(results.error().code, "cannot validate the offset of {}", results.error().message);
  for (const auto& [partition, result] : *results) {
    if (result.end_offset.is_valid() && result.end_offset < positions.at(partition).offset) {
      truncations[partition] = result.end_offset;
    }
  }
  co_return truncations;
}

Task<Result<Offsets>> resolve_offsets(Cluster& cluster, std::vector<TopicPartition> partitions, OffsetSpec position,
                                      protocol::Isolation isolation) {
  using enum OffsetSpec::Kind;
  if (position.kind == offset) {
    Offsets offsets;
    for (const TopicPartition& topic_partition : partitions) offsets[topic_partition] = Offset(position.value);
    co_return offsets;
  }
  if (position.kind == earliest)
    co_return co_await list_offsets(cluster, partitions, ListOffsetsRequest::earliest_timestamp);
  // The end offsets are listed first, so that a record appended between the two requests is not skipped.
  MQ_AWAIT(end_offsets, list_offsets(cluster, partitions, ListOffsetsRequest::latest_timestamp, isolation));
  if (position.kind == latest) co_return end_offsets;
  const Timestamp target_time = position.kind == time ? position.value : ListOffsetsRequest::earliest_timestamp;
  MQ_AWAIT(resolved_offsets, list_offsets(cluster, partitions, target_time, isolation));
  for (auto& [topic_partition, resolved_offset] : *resolved_offsets) {
    if (position.kind == before_end)
      resolved_offset = std::max(resolved_offset, end_offsets->at(topic_partition) - position.value);
    if (!resolved_offset.is_valid()) resolved_offset = end_offsets->at(topic_partition);
  }
  co_return resolved_offsets;
}

}  // namespace mq::client
