#include "mirror/mq_destination.h"

#include <ranges>

#include "config/layered_config.h"
#include "mirror/cluster_writes.h"
#include "protocol/messages/mirror.h"

namespace mq::mirror {
namespace {

using protocol::MirrorAppendRequest;

// The sum wraps, and is never negative.
std::int64_t sum_offsets(std::ranges::range auto&& offsets) {
  std::uint64_t sum = 0;
  for (const Offset offset : offsets) sum += offset.value;
  return static_cast<std::int64_t>(sum & std::numeric_limits<std::int64_t>::max());
}

// OFFSET_NOT_AVAILABLE, which is transient too, follows the failure of an earlier write that is being retried.
// POLICY_VIOLATION is transient only while the leader has yet to apply mirror.state, which is before any record.
bool is_retriable_append_error(ErrorCode code, const Chunk& chunk) {
  return (client::is_transient(code) && code != ErrorCode::corrupt_message) ||
         (code == ErrorCode::policy_violation && chunk.end == Offset(0));
}

}  // namespace

Task<Result<bool>> supports_mirror_append(client::Cluster& cluster) {
  MQ_AWAIT(load_result, cluster.load_brokers());
  const auto response = co_await cluster.call_any_broker(MirrorAppendRequest{});
  if (response || response.error().code == ErrorCode::unsupported_version) co_return response.has_value();
  co_return make_error(response.error());
}

Task<Result<Positions>> find_positions_in_mq(Source& contents, Topic topic, Topic existing_topic) {
  MQ_AWAIT(configs, contents.read_configs(topic.name));
  MQ_AWAIT(ranges, contents.list_ranges(existing_topic.list_partitions()));
  Positions positions(topic.partition_count);
  const auto used_range = std::ranges::find_if(*ranges, [](const auto& entry) { return entry.second.end.value > 0; });
  const bool is_copying = (*configs)[state_config_name] == "copying";
  if (used_range == ranges->end() && !is_copying) co_return positions;

  const auto checkpoint = TopicCheckpoint::parse((*configs)[checkpoint_config_name]);
  if (!checkpoint && used_range == ranges->end()) co_return positions;
  if (!checkpoint) co_return make_own_records_error(used_range->first.to_string());
  if (checkpoint->source_id != topic.id) co_return make_other_source_error(topic, checkpoint->source_id);
  const bool is_unchanged = checkpoint->end_offset_sum < 0
                                ? is_copying
                                : checkpoint->end_offset_sum ==
                                      sum_offsets(*ranges | std::views::values | std::views::transform(&LogRange::end));
  if (!is_unchanged) co_return make_own_records_error("topic " + quote(topic.name));
  for (const auto& [partition, range] : *ranges) {
    const auto index = static_cast<std::size_t>(partition.partition);
    if (index >= positions.size()) continue;
    const LeaderEpoch epoch = index < checkpoint->epochs.size() ? checkpoint->epochs[index] : LeaderEpoch();
    positions[index] = {{range.end, epoch}, range.end, range.start, checkpoint->undecided_distance};
  }
  co_return positions;
}

Configs MqDestination::select_supported_configs(const std::string& topic, const Configs& configs) {
  Configs supported_configs;
  for (const auto& [name, value] : configs) {
    if (auto config = validate_config(ConfigScope::topic, name, value)) {
      supported_configs.insert(std::move(*config));
    } else {
      notices_.print_once(fmt::format("topic {}: not copying a config: {}", topic, config.error().message));
    }
  }
  return supported_configs;
}

Task<Result<>> MqDestination::store_configs(std::string topic, ConfigChanges changes) {
  MQ_AWAIT(entries, client::describe_configs(cluster_, topic));
  co_return co_await apply_config_changes(cluster_, std::move(topic), std::move(*entries), std::move(changes));
}

Task<Result<Positions>> MqDestination::open_topic(Topic topic, std::optional<Topic> existing_topic, Configs configs,
                                                  Positions positions) {
  TopicCheckpoint checkpoint{topic.id};
  for (const Position& position : positions) {
    checkpoint.epochs.push_back(position.source.epoch);
    checkpoint.undecided_distance = std::max(checkpoint.undecided_distance, position.undecided_distance);
  }
  Configs mirror_configs;
  mirror_configs[state_config_name] = "copying";
  mirror_configs[checkpoint_config_name] = checkpoint.to_string();
  bool was_copying = false;
  if (existing_topic) {
    MQ_AWAIT(entries, client::describe_configs(cluster_, topic.name));
    was_copying = (*entries)[state_config_name].value == "copying";
    MQ_AWAIT(lock_result,
             apply_config_changes(cluster_, topic.name, std::move(*entries), ConfigChanges(mirror_configs)));
  }
  Configs initial_configs = select_supported_configs(topic.name, configs);
  initial_configs.insert_range(mirror_configs);
  MQ_AWAIT(create_result, create_or_extend_topic(cluster_, topic, existing_topic, options_.replication_factor,
                                                 std::move(initial_configs)));

  OpenTopic& state = topics_[topic.name];
  state = {cluster_.get_topics().at(topic.name).id, checkpoint, std::vector(positions.size(), Offset(0))};
  MQ_AWAIT(query_result, query_end_offsets(topic.name));
  state.sent_end_offsets = state.end_offsets;
  for (std::size_t index = 0; index < positions.size(); ++index) {
    const Offset end_offset = state.end_offsets[index];
    if (!was_copying && end_offset != positions[index].destination_end) {
      // A producer has written since find_positions().
      ConfigChanges changes{.removed_names = {state_config_name, checkpoint_config_name}};
      MQ_AWAIT(unlock_result, store_configs(topic.name, std::move(changes)));
      co_return make_own_records_error(fmt::format("{}-{}", topic.name, index));
    }
    positions[index].source.offset = positions[index].destination_end = end_offset;
  }
  MQ_AWAIT(update_result, update_configs(topic.name, std::move(configs)));
  co_return positions;
}

Task<Result<>> MqDestination::update_configs(std::string topic, Configs configs) {
  MQ_AWAIT(entries, client::describe_configs(cluster_, topic));
  ConfigChanges changes = config_reconciler_.plan_changes(topic, *entries, select_supported_configs(topic, configs));
  co_return co_await apply_config_changes(cluster_, std::move(topic), std::move(*entries), std::move(changes));
}

Task<Result<>> MqDestination::query_end_offsets(std::string topic) {
  Chunks queries;
  for (std::int32_t index = 0; index < std::ssize(topics_.at(topic).end_offsets); ++index)
    queries.push_back({{topic, index}, Offset(0), Offset(0), Offset(0)});
  return append_chunks(std::move(queries));
}

Task<Result<>> MqDestination::close_topic(std::string topic) {
  // The records of a second mirror of the same source must not count as the topic's own.
  if (!options_.is_backup) {
    MQ_AWAIT(query_result, query_end_offsets(topic));
  }
  OpenTopic& state = topics_.at(topic);
  state.checkpoint.end_offset_sum = sum_offsets(state.end_offsets);
  ConfigChanges changes;
  changes.configs[checkpoint_config_name] = state.checkpoint.to_string();
  if (options_.is_backup) {
    changes.configs[state_config_name] = "backup";
  } else {
    changes.removed_names.emplace_back(state_config_name);
  }
  co_return co_await store_configs(std::move(topic), std::move(changes));
}

Task<Result<>> MqDestination::store_checkpoints(const Chunks& chunks) {
  std::map<std::string, TopicCheckpoint> checkpoints;
  for (const Chunk& chunk : chunks) {
    const auto& [topic, index] = chunk.partition;
    const TopicCheckpoint& stored_checkpoint = topics_.at(topic).checkpoint;
    if (chunk.epoch <= stored_checkpoint.epochs[index] &&
        chunk.undecided_distance <= stored_checkpoint.undecided_distance)
      continue;
    TopicCheckpoint& checkpoint = checkpoints.try_emplace(topic, stored_checkpoint).first->second;
    checkpoint.epochs[index] = std::max(checkpoint.epochs[index], chunk.epoch);
    checkpoint.undecided_distance = std::max(checkpoint.undecided_distance, chunk.undecided_distance);
  }
  std::vector<Task<Result<>>> calls;
  calls.reserve(checkpoints.size());
  for (const auto& [topic, checkpoint] : checkpoints)
    calls.push_back(store_configs(topic, {.configs = {{checkpoint_config_name, checkpoint.to_string()}}}));
  const std::vector<Result<>> results =
      co_await async::gather_results(cluster_.get_scope().get_loop(), std::move(calls));
  for (const Result<>& result : results) {
    if (!result) co_return result;
  }
  for (auto& [topic, checkpoint] : checkpoints) topics_.at(topic).checkpoint = std::move(checkpoint);
  co_return Result<>();
}

Task<Result<>> MqDestination::write_chunks(Chunks chunks) {
  const std::uint64_t write_index = started_write_count_++;
  while (admitted_write_count_ != write_index) co_await write_admitted_.wait();
  Result<> store_result = co_await store_checkpoints(chunks);
  ++admitted_write_count_;
  write_admitted_.notify_all();
  if (!store_result) co_return store_result;
  for (const Chunk& chunk : chunks)
    topics_.at(chunk.partition.topic).sent_end_offsets[chunk.partition.partition] = chunk.end;
  MQ_AWAIT(append_result, append_chunks(chunks));
  // A broker ignores the records below its log end offset, which a killed run's late write or an unclean election may
  // have raised. After this transient error, the pipeline compares the topic with the source again.
  for (const Chunk& chunk : chunks) {
    const OpenTopic& state = topics_.at(chunk.partition.topic);
    const Offset end_offset = state.end_offsets[chunk.partition.partition];
    const Offset sent_end_offset = state.sent_end_offsets[chunk.partition.partition];
    if (end_offset > sent_end_offset) {
      co_return make_error(ErrorCode::offset_not_available,
                           "{} ends at offset {} in the destination, but was copied only up to offset {}",
                           chunk.partition.to_string(), end_offset, sent_end_offset);
    }
  }
  co_return Result<>();
}

Task<Result<>> MqDestination::append_chunks(Chunks chunks) {
  std::map<TopicPartition, Chunk> pending_chunks;
  for (Chunk& chunk : chunks) pending_chunks.emplace(TopicPartition(chunk.partition), std::move(chunk));
  for (client::RetryState retry(cluster_);;) {
    std::map<NodeId, MirrorAppendRequest> requests;
    std::map<Uuid, std::string> topic_names;
    for (const auto& [partition, chunk] : pending_chunks) {
      const client::Cluster::Partition* metadata = cluster_.find_partition(partition);
      auto& topics = requests[metadata ? metadata->leader : NodeId()].topics;
      protocol::get_or_add_partitions(topics, partition.topic)
          .push_back({partition.partition, chunk.start, chunk.end, chunk.log_start, {chunk.batches}});
      topics.back().id = topics_.at(partition.topic).id;
      topic_names[topics.back().id] = partition.topic;
    }
    requests.erase(NodeId());
    std::vector<Task<client::ResponseResult<MirrorAppendRequest>>> calls;
    calls.reserve(requests.size());
    for (auto& [leader, request] : requests)
      calls.push_back(cluster_.send_request(leader, std::move(request), cluster_.get_request_options()));
    const auto responses = co_await async::gather_results(cluster_.get_scope().get_loop(), std::move(calls));

    Error last_error{ErrorCode::leader_not_available, "the partition has no leader"};
    for (const auto& response : responses) {
      if (!response) {
        last_error = response.error();
        if (!client::is_transient(last_error.code)) co_return client::make_action_error("write records", last_error);
        continue;
      }
      for (const auto& topic : response->topics) {
        for (const auto& result : topic.partitions) {
          const TopicPartition partition{topic_names[topic.id], result.index};
          const auto chunk = pending_chunks.find(partition);
          if (chunk == pending_chunks.end()) continue;
          if (result.error == ErrorCode::none) {
            Offset& end_offset = topics_.at(partition.topic).end_offsets[partition.partition];
            end_offset = std::max(end_offset, result.end_offset);
            pending_chunks.erase(chunk);
            continue;
          }
          last_error = client::make_broker_error(result.error, result.message);
          if (result.error == ErrorCode::policy_violation)
            last_error.message += "; another mq mirror has finished the copy, or the config was deleted";
          if (options_.is_backup && result.error == ErrorCode::kafka_storage_error && !storage_error_)
            storage_error_ = client::make_action_error("write to " + partition.to_string(), last_error).error();
          if (!is_retriable_append_error(result.error, chunk->second))
            co_return client::make_action_error("write to " + partition.to_string(), last_error);
        }
      }
    }
    if (pending_chunks.empty()) co_return Result<>();
    if (storage_error_) co_return make_error(*storage_error_);
    if (retry.should_stop())
      co_return client::make_action_error("write to " + pending_chunks.begin()->first.to_string(), last_error);
    cluster_.refresh_metadata();
    co_await retry.wait_for_backoff();
  }
}

}  // namespace mq::mirror
