#include "mirror/kafka_destination.h"

#include <ranges>

#include "mirror/cluster_writes.h"
#include "mirror/sequenced_producer.h"
#include "protocol/messages/groups.h"
#include "record/builder.h"

namespace mq::mirror {
namespace {

// How long a partition's end offset must be constant before the writes of a killed run count as finished.
constexpr Duration write_settling_time = 500ms;

// With other values, Kafka would replace or reject the timestamps of the source, or reject its old, large batches.
constexpr std::pair<const char*, const char*> copying_configs[] = {
    {"max.message.bytes", "2147483647"},
    {"message.timestamp.type", "CreateTime"},
    {"message.timestamp.before.max.ms", "9223372036854775807"},
    {"message.timestamp.after.max.ms", "9223372036854775807"},
    {"message.timestamp.difference.max.ms", "9223372036854775807"}};

// Returns those of `entries` that copying_configs replace. Their values are unknown if a killed run has replaced them.
client::ConfigEntries select_original_entries(const client::ConfigEntries& entries) {
  client::ConfigEntries original_entries;
  bool are_replaced = true;
  for (const auto& [name, value] : copying_configs) {
    const auto entry = entries.find(name);
    if (entry == entries.end()) continue;
    are_replaced = are_replaced && entry->second.is_topic_override && entry->second.has_value(value);
    original_entries.insert(*entry);
  }
  if (are_replaced) std::ranges::fill(original_entries | std::views::values, client::ConfigEntry());
  return original_entries;
}

// Returns the bytes of `batch`, which is part of `chunk`, in a form that a producer may send: with consecutive offsets,
// and without the attributes that only a broker sets.
Result<SharedBytes> make_producible_batch(const Chunk& chunk, record::Batch batch, OffsetTranslator& translator) {
  if (batch.get_record_count() - 1 == batch.get_last_offset_delta() && !batch.has_log_append_time() &&
      !batch.get_delete_horizon()) {
    translator.add_records(batch.get_base_offset(), batch.get_record_count());
    const std::size_t position = batch.get_bytes().data() - chunk.batches.bytes.data();
    return SharedBytes{chunk.batches.owner, chunk.batches.bytes.subspan(position, batch.size())};
  }
  record::BatchBuilder builder;
  Buffer scratch;
  MQ_TRY(record::for_each_record(batch, scratch, [&](const record::Record& record) {
    translator.add_records(record.offset, 1);
    builder.append_record(record.key, record.value, record.timestamp, record.headers);
  }));
  return SharedBytes::from_buffer(builder.finish_batch(batch.get_compression()));
}

// Ends the last boundary of `checkpoint` at `source_end`, and records a batch of `chunk` that was omitted before it.
void finish_checkpoint(PartitionCheckpoint& checkpoint, const Chunk& chunk, Offset source_end) {
  auto& boundaries = checkpoint.boundaries;
  const Offset offset = chunk.undecided_offset;
  if (!checkpoint.undecided.source.is_valid() && boundaries.front().source <= offset && offset < source_end) {
    const auto next = std::ranges::upper_bound(boundaries, offset, {}, &PartitionCheckpoint::Boundary::source);
    checkpoint.undecided = {offset, std::prev(next)->destination};
  }
  boundaries.back().source = source_end;
  checkpoint.epoch = std::max(checkpoint.epoch, chunk.epoch);
}

}  // namespace

Task<Result<std::map<std::int32_t, PartitionCheckpoint>>> KafkaDestination::read_checkpoints(Topic topic) {
  using Request = protocol::OffsetFetchRequest;
  Request request;
  request.single_group.group = checkpoint_group_name;
  auto& indexes = protocol::get_or_add_partitions(request.single_group.topics.emplace(), topic.name);
  for (std::int32_t index = 0; index < topic.partition_count; ++index) indexes.push_back(index);
  client::Connection::RequestOptions options = cluster_.get_request_options();
  options.max_version = Request::first_version_with_group_list - 1;
  const auto get_error = [](const Request::Response& response) {
    const auto& group = response.single_group;
    return group.error != ErrorCode::none ? group.error : client::find_first_error(group.topics);
  };
  const auto response = co_await checkpoint_coordinator_.send_checked_request(request, options, get_error);
  if (!response)
    co_return client::make_action_error("read the offsets of group " + quote(checkpoint_group_name), response.error());
  std::map<std::int32_t, PartitionCheckpoint> checkpoints;
  for (const auto& topic_result : response->single_group.topics) {
    for (const auto& result : topic_result.partitions) {
      if (auto checkpoint = PartitionCheckpoint::parse(result.metadata.value_or("")))
        checkpoints[result.index] = std::move(*checkpoint);
    }
  }
  co_return checkpoints;
}

Task<Result<Positions>> KafkaDestination::find_positions(Topic topic, Topic existing_topic) {
  MQ_AWAIT(checkpoints, read_checkpoints(existing_topic));
  LogRanges ranges;
  for (bool is_settled = false; !is_settled;) {
    MQ_AWAIT(new_ranges, contents_.list_ranges(existing_topic.list_partitions()));
    is_settled = std::ranges::all_of(*new_ranges, [&](const auto& entry) {
      const auto& [partition, range] = entry;
      const auto checkpoint = checkpoints->find(partition.partition);
      return checkpoint == checkpoints->end() || range.end >= checkpoint->second.boundaries.back().destination ||
             (ranges.contains(partition) && ranges[partition].end == range.end);
    });
    ranges = std::move(*new_ranges);
    if (!is_settled) co_await cluster_.get_scope().sleep(write_settling_time);
  }

  Positions positions(topic.partition_count);
  for (const auto& [partition, range] : ranges) {
    if (range.end == Offset(0)) continue;
    const auto entry = checkpoints->find(partition.partition);
    if (entry == checkpoints->end()) co_return make_own_records_error(partition.to_string());
    const PartitionCheckpoint& checkpoint = entry->second;
    if (checkpoint.source_id != topic.id) co_return make_other_source_error(topic, checkpoint.source_id);
    const auto boundary =
        std::ranges::find(checkpoint.boundaries, range.end, &PartitionCheckpoint::Boundary::destination);
    if (boundary == checkpoint.boundaries.end()) co_return make_own_records_error(partition.to_string());
    if (partition.partition >= topic.partition_count) continue;
    Position& position = positions[partition.partition];
    position = {{boundary->source, checkpoint.epoch}, range.end};
    if (checkpoint.undecided.source.is_valid() && checkpoint.undecided.source < boundary->source) {
      position.undecided_distance = boundary->source - checkpoint.undecided.source;
      position.undecided_record_count = range.end - checkpoint.undecided.destination;
    }
  }
  co_return positions;
}

Task<Result<Positions>> KafkaDestination::open_topic(Topic topic, std::optional<Topic> existing_topic, Configs configs,
                                                     Positions positions) {
  MQ_AWAIT(create_result, create_or_extend_topic(cluster_, topic, existing_topic, replication_factor_, {}));
  MQ_AWAIT(update_result, update_configs(topic.name, std::move(configs)));
  MQ_AWAIT(checkpoints, read_checkpoints(topic));
  MQ_AWAIT(ranges, contents_.list_ranges(topic.list_partitions()));
  client::TransactionManager new_producer(cluster_, std::nullopt, 1min);
  MQ_AWAIT(init_result, new_producer.init_producer_id());
  for (const auto& [partition, range] : *ranges) {
    const client::OffsetAndEpoch source = positions[partition.partition].source;
    const Offset destination_end = positions[partition.partition].destination_end;
    const auto stored_checkpoint = checkpoints->find(partition.partition);
    const ProducerId producer =
        stored_checkpoint == checkpoints->end() ? new_producer.get_id() : stored_checkpoint->second.producer;
    PartitionCheckpoint checkpoint{topic.id, producer, source.epoch, {{source.offset, destination_end}}};
    if (stored_checkpoint != checkpoints->end() && positions[partition.partition].undecided_distance > 0)
      checkpoint.undecided = stored_checkpoint->second.undecided;
    partitions_.insert_or_assign(partition,
                                 OpenPartition{std::move(checkpoint), {source.offset, range.start, destination_end}});
  }
  co_return positions;
}

Task<Result<>> KafkaDestination::update_configs(std::string topic, Configs configs) {
  source_configs_[topic] = std::move(configs);
  return store_configs(std::move(topic), true);
}

Task<Result<>> KafkaDestination::close_topic(std::string topic) { return store_configs(std::move(topic), false); }

Task<Result<>> KafkaDestination::store_configs(std::string topic, bool is_copying) {
  MQ_AWAIT(entries, client::describe_configs(cluster_, topic));
  Configs configs = source_configs_.at(topic);
  std::erase_if(configs, [&](const auto& config) {
    if (entries->contains(config.first)) return false;
    notices_.print_once(
        fmt::format("topic {}: not copying {}, which the destination lacks", topic, quote(config.first)));
    return true;
  });
  // Before version 4.0, Kafka rejects every write if this config exceeds the replica count.
  const auto replica_count = std::ssize(cluster_.get_topics().at(topic).partitions.front().replicas);
  if (const auto min_isr = configs.find("min.insync.replicas");
      min_isr != configs.end() && parse_integer<std::int64_t>(min_isr->second) > replica_count)
    min_isr->second = std::to_string(replica_count);

  const auto& original_entries = original_entries_.try_emplace(topic, select_original_entries(*entries)).first->second;
  client::ConfigEntries reconciled_entries = original_entries;
  reconciled_entries.insert_range(*entries);
  ConfigChanges changes = config_reconciler_.plan_changes(topic, reconciled_entries, std::move(configs));
  for (const auto& [name, value] : copying_configs) {
    const auto entry = original_entries.find(name);
    if (entry == original_entries.end()) continue;
    const bool is_removed = std::erase(changes.removed_names, name) > 0;
    if (is_copying) {
      changes.configs[name] = value;
    } else if (entry->second.is_topic_override && !is_removed) {
      changes.configs.try_emplace(name, entry->second.value);
    } else if (!changes.configs.contains(name)) {
      changes.removed_names.emplace_back(name);
    }
  }
  Result<> result = co_await apply_config_changes(cluster_, topic, *entries, changes);
  if (get_error_code(result) != ErrorCode::bad_input) co_return result;
  changes.configs = co_await select_accepted_configs(topic, std::move(changes.configs));
  co_return co_await apply_config_changes(cluster_, std::move(topic), std::move(*entries), std::move(changes));
}

Task<Configs> KafkaDestination::select_accepted_configs(std::string topic, Configs configs) {
  Configs accepted_configs;
  for (const auto& config : configs) {
    const Configs single_config{config};
    const Result<> result =
        co_await client::alter_topic_configs(cluster_, topic, single_config, {}, client::ExecutionMode::dry_run);
    if (get_error_code(result) == ErrorCode::bad_input &&
        !std::ranges::contains(inherited_config_names, config.first)) {
      notices_.print_once(fmt::format("topic {}: not copying a config: {}", topic, result.error().message));
    } else {
      accepted_configs.insert(config);
    }
  }
  co_return accepted_configs;
}

void KafkaDestination::expect_commits(const GroupCommits& commits) {
  std::map<TopicPartition, std::set<Offset>> offsets;
  for (const Commits& group_commits : commits | std::views::values) {
    for (const auto& [partition, commit] : group_commits) offsets[partition].insert(commit.offset);
  }
  for (auto& [partition, state] : partitions_) state.translator.set_pinned_offsets(std::move(offsets[partition]));
}

Task<Result<>> KafkaDestination::write_chunks(Chunks chunks) {
  std::map<const Chunk*, record::BatchReader> readers;
  for (const Chunk& chunk : chunks) {
    if (chunk.end > chunk.start) readers.emplace(&chunk, chunk.batches.view());
  }
  while (!readers.empty()) {
    Commits commits;
    SequencedBatches batches;
    for (auto& [chunk, reader] : readers) {
      auto& [checkpoint, translator] = partitions_.at(chunk->partition);
      auto& boundaries = checkpoint.boundaries;
      boundaries.erase(boundaries.begin(), boundaries.end() - 1);
      while (boundaries.size() <= PartitionCheckpoint::max_batch_count) {
        const auto batch = reader.read_next_batch();
        if (!batch) break;
        const Offset base_offset = boundaries.back().destination;
        boundaries.push_back({batch->get_end_offset(), base_offset + batch->get_record_count()});
        auto bytes = make_producible_batch(*chunk, *batch, translator);
        if (!bytes) co_return client::make_action_error("read " + chunk->partition.to_string(), bytes.error());
        batches[chunk->partition].push_back(make_sequenced_batch(std::move(*bytes), checkpoint.producer, base_offset));
      }
      finish_checkpoint(checkpoint, *chunk, reader.get_remaining().empty() ? chunk->end : boundaries.back().source);
      commits[chunk->partition] = {boundaries.back().destination, checkpoint.to_string()};
    }
    std::erase_if(readers, [](const auto& entry) { return entry.second.get_remaining().empty(); });
    MQ_AWAIT(commit_result, commit_offsets(cluster_, checkpoint_coordinator_, std::move(commits)));
    MQ_AWAIT(produce_result, produce_sequenced_batches(cluster_, std::move(batches)));
  }
  co_return Result<>();
}

}  // namespace mq::mirror
