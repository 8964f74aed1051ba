#include "mirror/cluster_source.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "client/admin/group_descriptions.h"
#include "client/admin/groups.h"
#include "client/admin/security.h"
#include "client/offsets.h"
#include "config/layered_config.h"
#include "mirror/chunk_builder.h"
#include "record/legacy_message.h"

namespace mq::mirror {
namespace {

using protocol::FetchRequest;
using protocol::FetchResponse;
using protocol::ListOffsetsRequest;

constexpr std::size_t min_bytes_per_leader = 256 << 10;
// Consecutive reads of one partition share the destination's syncs.
constexpr std::uint64_t reads_per_rotation = 8;

// `epoch` is the leader epoch in which `response` was fetched from `position`.
Result<Chunk> make_fetched_chunk(const TopicPartition& partition, Offset position, LeaderEpoch epoch,
                                 FetchResponse::Partition& response) {
  std::vector<FetchResponse::AbortedTransaction> aborted_transactions =
      std::move(response.aborted_transactions).value_or(std::vector<FetchResponse::AbortedTransaction>());
  std::ranges::sort(aborted_transactions, std::greater(), &FetchResponse::AbortedTransaction::first_offset);
  std::set<ProducerId> aborted_producers;
  SharedBytes bytes = response.records.get_memory();
  if (record::has_legacy_magic(bytes.view()))
    bytes = SharedBytes::from_buffer(MQ_TRY(record::LegacyConverter().convert_fetched_records(bytes.view())));
  // The log start offset may have passed the batches while the broker was sending them.
  ChunkBuilder builder(partition, position, std::min(position, response.log_start_offset), bytes.size());
  record::BatchReader reader(bytes.view());
  while (const auto batch = reader.read_next_batch()) {
    if (!batch->is_crc_valid()) {
      return make_error(ErrorCode::corrupt_data, "the batch at offset {} does not match its CRC",
                        batch->get_base_offset());
    }
    for (; !aborted_transactions.empty() && aborted_transactions.back().first_offset <= batch->get_last_offset();
         aborted_transactions.pop_back())
      aborted_producers.insert(aborted_transactions.back().producer);
    if (const auto marker = record::parse_marker(*batch); marker && !marker->commit)
      aborted_producers.erase(marker->producer);
    if (batch->is_control() || (batch->is_transactional() && aborted_producers.contains(batch->get_producer_id()))) {
      builder.skip_to(batch->get_end_offset());
    } else {
      MQ_TRY(builder.add_batch(*batch));
    }
  }
  // The next fetch starts at the bytes that follow, which may be in a legacy format.
  if (builder.get_end() == position) MQ_TRY(reader.check_end_of_input());
  return std::move(builder).finish_chunk(epoch);
}

}  // namespace

Task<Result<std::vector<Topic>>> ClusterSource::list_topics() {
  MQ_AWAIT(load_result, cluster_.load_all_topics());
  // The cluster's cache also has the topics that have been deleted.
  const protocol::MetadataRequest request{.allow_auto_create = false};
  MQ_AWAIT(response, cluster_.call_any_broker(request));
  std::vector<Topic> topics;
  topic_ids_.clear();
  for (const protocol::MetadataResponse::Topic& topic : response->topics) {
    if (topic.error != ErrorCode::unknown_topic_or_partition && client::is_transient(topic.error) &&
        topic.partitions.empty())
      co_return client::make_action_error("use topic " + quote(topic.name.value_or("")),
                                          client::make_broker_error(topic.error));
    if (!topic.name || topic.partitions.empty() || (topic.is_internal && topic.name->starts_with("__"))) continue;
    topics.push_back({*topic.name, topic.id, static_cast<std::int32_t>(topic.partitions.size())});
    topic_ids_[*topic.name] = topic.id;
  }
  std::ranges::sort(topics, {}, &Topic::name);
  co_return topics;
}

Task<Result<Configs>> ClusterSource::read_configs(std::string topic) {
  MQ_AWAIT(entries, client::describe_configs(cluster_, std::move(topic)));
  Configs configs;
  for (const auto& [name, entry] : *entries) {
    // Kafka reports a retention.ms that comes from log.retention.hours as the default, whatever its value.
    const bool is_inherited =
        std::ranges::contains(inherited_config_names, name) &&
        (entry.source != "default" || entry.value != find_config_key(ConfigScope::topic, name)->default_value);
    if (!entry.is_null && (entry.is_topic_override || is_inherited)) configs[name] = entry.value;
  }
  co_return configs;
}

Task<Result<LogRanges>> ClusterSource::list_ranges(std::vector<TopicPartition> partitions) {
  MQ_AWAIT(starts, client::list_offsets(cluster_, partitions, ListOffsetsRequest::earliest_timestamp));
  MQ_AWAIT(stable_ends, client::list_offsets(cluster_, partitions, ListOffsetsRequest::latest_timestamp,
                                             protocol::Isolation::read_committed));
  MQ_AWAIT(ends, client::list_offsets(cluster_, partitions, ListOffsetsRequest::latest_timestamp));
  LogRanges ranges;
  for (const auto& [partition, start] : *starts) {
    const client::Cluster::Partition* metadata = cluster_.find_partition(partition);
    ranges[partition] = {start, std::max(start, stable_ends->at(partition)), ends->at(partition),
                         metadata ? metadata->epoch : LeaderEpoch()};
  }
  co_return ranges;
}

Task<Result<Offsets>> ClusterSource::find_truncations(EpochOffsets positions) {
  return client::find_truncations(cluster_, std::move(positions));
}

std::map<NodeId, FetchRequest> ClusterSource::make_fetch_requests(const EpochOffsets& positions, ReadLimits limits) {
  std::map<NodeId, std::vector<TopicPartition>> partitions_by_leader;
  for (const TopicPartition& partition : positions | std::views::keys) {
    const client::Cluster::Partition* metadata = cluster_.find_partition(partition);
    partitions_by_leader[metadata ? metadata->leader : NodeId()].push_back(partition);
  }
  std::map<NodeId, FetchRequest> requests;
  for (auto& [leader, partitions] : partitions_by_leader) {
    std::ranges::rotate(partitions, std::ranges::upper_bound(partitions, last_read_partitions_[leader]));
    FetchRequest& request = requests[leader];
    request.max_wait_ms = 0;
    request.max_bytes =
        static_cast<std::int32_t>(std::max(limits.total_bytes / partitions_by_leader.size(), min_bytes_per_leader));
    request.isolation = protocol::Isolation::read_committed;
    for (const TopicPartition& partition : partitions) {
      const client::Cluster::Partition* metadata = cluster_.find_partition(partition);
      protocol::get_or_add_partitions(request.topics, partition.topic)
          .push_back({.index = partition.partition,
                      .current_epoch = metadata ? metadata->epoch : LeaderEpoch(),
                      .offset = positions.at(partition).offset,
                      .max_bytes = static_cast<std::int32_t>(limits.partition_bytes)});
      request.topics.back().id = topic_ids_[partition.topic];
    }
  }
  return requests;
}

Result<> ClusterSource::add_response(const FetchRequest& request, FetchResponse& response, FetchRound& round) {
  std::map<TopicPartition, const FetchRequest::Partition*> requested_partitions;
  std::map<Uuid, std::string> topic_names;
  for (const FetchRequest::Topic& topic : request.topics) {
    topic_names[topic.id] = topic.name;
    for (const FetchRequest::Partition& partition : topic.partitions)
      requested_partitions[{topic.name, partition.index}] = &partition;
  }
  for (FetchResponse::Topic& topic : response.topics) {
    for (FetchResponse::Partition& result : topic.partitions) {
      const TopicPartition partition{topic.id.is_valid() ? topic_names[topic.id] : topic.name, result.index};
      const auto entry = requested_partitions.extract(partition);
      if (!entry) continue;
      if (result.error == ErrorCode::offset_out_of_range) {
        round.out_of_range_partitions.push_back(partition);
        continue;
      }
      Result<Chunk> chunk = result.error == ErrorCode::none ? make_fetched_chunk(partition, entry.mapped()->offset,
                                                                                 entry.mapped()->current_epoch, result)
                                                            : make_error(client::make_broker_error(result.error));
      if (!chunk) {
        auto error = client::make_action_error("read " + partition.to_string(), chunk.error());
        if (!client::is_transient(chunk.error().code)) return error;
        round.transient_error = std::move(error).error();
      } else if (chunk->end > chunk->start) {
        if (const auto* metadata = cluster_.find_partition(partition);
            metadata && read_count_ % reads_per_rotation == 0)
          last_read_partitions_[metadata->leader] = partition;
        round.chunks.push_back(std::move(*chunk));
      }
    }
  }
  return {};
}

Task<Result<ClusterSource::FetchRound>> ClusterSource::fetch_from_leaders(const EpochOffsets& positions,
                                                                          ReadLimits limits) {
  // The requests get their leader epochs first, so that a leader change after the validation fences them.
  const std::map<NodeId, FetchRequest> requests = make_fetch_requests(positions, limits);
  MQ_AWAIT(truncations, find_truncations(positions));
  if (auto check_result = check_no_truncations(*truncations, positions); !check_result)
    co_return make_error(check_result.error());

  std::vector<Task<client::ResponseResult<FetchRequest>>> calls;
  calls.reserve(requests.size());
  for (const auto& [leader, request] : requests) {
    client::Connection::RequestOptions options = cluster_.get_request_options();
    if (!std::ranges::all_of(request.topics, &Uuid::is_valid, &FetchRequest::Topic::id))
      options.max_version = FetchRequest::first_version_with_topic_ids - 1;
    calls.push_back(cluster_.send_request(leader, request, options));
  }
  auto responses = co_await async::gather_results(cluster_.get_scope().get_loop(), std::move(calls));
  FetchRound round;
  std::size_t index = 0;
  for (const FetchRequest& request : requests | std::views::values) {
    auto& response = responses[index++];
    if (response && response->error != ErrorCode::none)
      response = make_error(client::make_broker_error(response->error));
    if (response) {
      if (auto add_result = add_response(request, *response, round); !add_result)
        co_return make_error(add_result.error());
      continue;
    }
    auto error = client::make_action_error("read topic " + request.topics.front().name, response.error());
    if (!client::is_transient(response.error().code)) co_return error;
    round.transient_error = std::move(error).error();
  }
  co_return round;
}

Task<Result<Chunks>> ClusterSource::read_chunks(EpochOffsets positions, ReadLimits limits) {
  ++read_count_;
  for (client::RetryState retry(cluster_);;) {
    MQ_AWAIT(round, fetch_from_leaders(positions, limits));
    MQ_AWAIT(ranges, list_ranges(std::move(round->out_of_range_partitions)));
    for (const auto& [partition, range] : *ranges) {
      const auto [position, epoch] = positions.at(partition);
      if (position > range.end)
        co_return make_truncation_error(partition, position, fmt::format("its log ends at offset {}", range.end));
      if (position < range.start)
        round->chunks.push_back(ChunkBuilder(partition, position, range.start, 0).finish_chunk(epoch));
    }
    if (round->transient_error) cluster_.refresh_metadata();
    if (!round->chunks.empty() || !round->transient_error) co_return std::move(round->chunks);
    const auto is_deleted = [&](const auto& entry) { return cluster_.is_topic_deleted(entry.first.topic); };
    if (retry.should_stop() || std::ranges::any_of(positions, is_deleted))
      co_return make_error(std::move(*round->transient_error));
    co_await retry.wait_for_backoff();
  }
}

Task<Result<GroupCommits>> ClusterSource::read_commits() {
  if (auto check_result = client::check_group_coordinators(cluster_); !check_result)
    co_return make_error(ErrorCode::coordinator_not_available, "{}", check_result.error().message);
  MQ_AWAIT(groups, client::list_groups(cluster_));
  std::vector<std::string> names;
  std::set<std::string> joined_groups;
  for (const auto& group : *groups) {
    if (!group.protocol_type.empty()) joined_groups.insert(group.group);
    if (client::is_consumer_group(group) || group.type == "streams") names.push_back(group.group);
  }
  GroupCommits commits;
  if (names.empty()) co_return commits;
  client::GroupDescriptions descriptions = co_await client::describe_groups(cluster_, std::move(names));
  for (auto& [name, description] : descriptions) {
    if (get_error_code(description) == ErrorCode::group_id_not_found) continue;
    if (!description) co_return make_error(description.error());
    for (const auto& [partition, position] : description->committed_offsets) {
      commits[name][partition] = {position.offset, std::move(description->commit_metadata[partition]),
                                  position.epoch.is_valid() || joined_groups.contains(name)};
    }
  }
  co_return commits;
}

Task<Result<std::vector<security::Acl>>> ClusterSource::read_acls() {
  return client::list_acls(cluster_, {.pattern = security::Pattern::any});
}

}  // namespace mq::mirror
