#include "client/record_accumulator.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"
#include "record/partitioner.h"

namespace mq::client {

std::optional<InputPosition> RecordAccumulator::Batch::find_input_position(std::int32_t batch_index) const {
  std::optional<InputPosition> position;
  for (const InputRun& run : input_runs) {
    if (run.batch_index > batch_index) break;
    position = {run.input_source, run.input_index + std::int64_t{batch_index - run.batch_index} * input_stride};
  }
  return position;
}

void RecordAccumulator::Topic::remove_idle_partitions() {
  std::erase_if(active_partitions, [](Partition* partition) {
    partition->is_active = partition->has_records();
    return !partition->is_active;
  });
}

void RecordAccumulator::Topic::rotate_active_partitions() {
  if (!active_partitions.empty()) std::ranges::rotate(active_partitions, active_partitions.end() - 1);
}

RecordAccumulator::RecordAccumulator(const Cluster& cluster, TransactionManager& transaction_manager,
                                     ProducerOptions options, Job on_first_append)
    : cluster_(cluster),
      transaction_manager_(transaction_manager),
      options_(std::move(options)),
      on_first_append_(std::move(on_first_append)) {}

void RecordAccumulator::apply_metadata() {
  for (auto& [name, topic] : topics_) {
    const bool is_new = topic.partitions.empty();
    const auto& partition_metadata = cluster_.get_topics().at(name).partitions;
    const std::vector<Partition*> previous_available_partitions = std::exchange(topic.available_partitions, {});
    for (std::size_t index = 0; index < partition_metadata.size(); ++index) {
      if (index == topic.partitions.size()) {
        Partition& new_partition = *topic.partitions.emplace_back(std::make_unique<Partition>());
        new_partition.topic = &topic;
        new_partition.name = {name, static_cast<std::int32_t>(index)};
        new_partition.epoch = transaction_manager_.get_epoch();
      }
      if (partition_metadata[index].leader.is_valid())
        topic.available_partitions.push_back(topic.partitions[index].get());
    }
    if (topic.available_partitions.empty()) {
      for (const auto& partition : topic.partitions) topic.available_partitions.push_back(partition.get());
    }
    if (topic.available_partitions != previous_available_partitions) {
      // The input stride of the open batches depends on the number of available partitions.
      for (Partition* partition : topic.active_partitions) {
        if (!partition->open_batch.empty()) close_batch(*partition);
      }
    }
    if (is_new)
      topic.rotation_index =
          cluster_.get_scope().get_loop().get_clock().generate_random() % topic.available_partitions.size();
  }
}

[[gnu::always_inline]] inline RecordAccumulator::Partition& RecordAccumulator::select_partition(Topic& topic,
                                                                                                const Record& record) {
  if (record.partition) return *topic.partitions[*record.partition];
  if (record.key) {
    const auto partitioner = options_.partitioner == Partitioner::crc32 ? record::compute_crc32_partition
                                                                        : record::compute_murmur2_partition;
    return *topic.partitions[partitioner(*record.key, topic.partitions.size())];
  }
  const bool keeps_partition = options_.partitioner == Partitioner::sticky &&
                               topic.rotation_index < topic.available_partitions.size() &&
                               !topic.available_partitions[topic.rotation_index]->open_batch.empty();
  if (!keeps_partition && ++topic.rotation_index >= topic.available_partitions.size()) topic.rotation_index = 0;
  return *topic.available_partitions[topic.rotation_index];
}

inline Result<RecordAccumulator::Topic*> RecordAccumulator::prepare_append(const Record& record) {
  if (!last_topic_ || last_topic_->name != record.topic) [[unlikely]] {
    MQ_TRY(check_topic_name(record.topic));
    const auto entry = topics_.find(record.topic);
    if (entry == topics_.end())
      return make_error(ErrorCode::bad_input, "topic {} has not been opened", quote(record.topic));
    last_topic_ = &entry->second;
  }
  Topic& topic = *last_topic_;
  if (record.timestamp.value_or(0) < 0) [[unlikely]] {
    return make_error(ErrorCode::bad_input, "the timestamp {} is negative", *record.timestamp);
  }
  if (static_cast<std::uint32_t>(record.partition.value_or(0)) >= topic.partitions.size()) [[unlikely]] {
    return make_error(ErrorCode::unknown_topic_or_partition, "topic {} has no partition {}: it has {}, numbered from 0",
                      quote(topic.name), *record.partition, format_count(topic.partitions.size(), "partition"));
  }
  if (cached_wall_time_ < 0) [[unlikely]] {
    cached_wall_time_ = cluster_.get_scope().get_loop().get_clock().get_wall_time();
    on_first_append_();
  }
  return &topic;
}

[[gnu::always_inline]] inline RecordAccumulator::Partition& RecordAccumulator::enqueue_record(Topic& topic,
                                                                                              const Record& record,
                                                                                              std::size_t size) {
  Partition* partition = &select_partition(topic, record);
  if (partition->open_batch.size() + size > topic.batch_size && !partition->open_batch.empty()) [[unlikely]] {
    close_batch(*partition);
    if (options_.partitioner == Partitioner::sticky) partition = &select_partition(topic, record);
  }
  if (partition->open_batch.empty()) [[unlikely]] {
    begin_batch(*partition);
    begin_input_run(*partition, 0, record.partition.has_value(), record.input);
  }
  const std::size_t previous_size = partition->open_batch.size();
  partition->open_batch.append_record(record.key, record.value, record.timestamp.value_or(cached_wall_time_),
                                      record.headers);
  buffered_bytes_ += partition->open_batch.size() - previous_size;
  ++buffered_record_count_;
  return *partition;
}

Result<std::int32_t> RecordAccumulator::append_record(const Record& record) {
  Topic& topic = *MQ_TRY(prepare_append(record));
  const std::size_t size = record::BatchBuilder::estimate_max_size(record.key, record.value, record.headers);
  if (size > options_.max_record_size) [[unlikely]] {
    return make_error(ErrorCode::bad_input, "a record of {} is over the limit of {} (-X max.request.size)",
                      format_size(size), format_size(options_.max_record_size));
  }
  Partition& partition = enqueue_record(topic, record, size);
  const std::int32_t batch_index = partition.open_batch.get_record_count() - 1;
  if (batch_index > 0) begin_input_run(partition, batch_index, record.partition.has_value(), record.input);
  return partition.name.partition;
}

std::size_t RecordAccumulator::append_values(const Record& record_template, std::span<const std::string_view> values) {
  const Result<Topic*> topic = prepare_append(record_template);
  if (!topic) return 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::size_t size = record::BatchBuilder::estimate_max_size({}, values[index]);
    if (size > options_.max_record_size) return index;
    enqueue_record(
        **topic,
        {.partition = record_template.partition,
         .timestamp = record_template.timestamp,
         .value = values[index],
         .input = {record_template.input.source, record_template.input.index + static_cast<std::int64_t>(index)}},
        size);
  }
  return values.size();
}

void RecordAccumulator::begin_batch(Partition& partition) {
  partition.open_time = cluster_.get_scope().now();
  buffered_bytes_ += record::batch_header_size;
  transaction_manager_.begin_transaction();
  if (!std::exchange(partition.is_active, true)) partition.topic->active_partitions.push_back(&partition);
  if (free_buffers_.empty()) return;
  free_buffer_bytes_ -= free_buffers_.back().capacity();
  partition.open_batch.reset(std::move(free_buffers_.back()));
  free_buffers_.pop_back();
}

void RecordAccumulator::begin_input_run(Partition& partition, std::int32_t batch_index, bool has_partition,
                                        InputPosition input) const {
  const bool is_round_robin = !has_partition && options_.partitioner != Partitioner::sticky;
  partition.input_stride = static_cast<std::int32_t>(is_round_robin ? partition.topic->available_partitions.size() : 1);
  partition.input_runs.push_back({batch_index, input.source, input.index});
}

void RecordAccumulator::close_batch(Partition& partition) {
  Batch batch{.record_count = partition.open_batch.get_record_count(),
              .uncompressed_size = partition.open_batch.size(),
              .creation_time = partition.open_time};
  batch.bytes = std::make_shared<Buffer>(
      partition.open_batch.finish_batch(options_.compression, allocate_sequences(partition, batch.record_count)));
  batch.input_runs = std::exchange(partition.input_runs, {});
  batch.input_stride = partition.input_stride;
  partition.batches.push_back(std::move(batch));
}

record::BatchProducerState RecordAccumulator::allocate_sequences(Partition& partition, std::int32_t record_count) {
  if (!options_.is_idempotent) return {};
  const std::int32_t base_sequence = partition.next_sequence;
  partition.next_sequence = record::advance_sequence(base_sequence, record_count);
  return {transaction_manager_.get_id(), partition.epoch, base_sequence, options_.transactional_id.has_value()};
}

std::int32_t RecordAccumulator::remove_first_batch(Partition& partition) {
  const Batch batch = std::move(partition.batches.front());
  partition.batches.pop_front();
  buffered_bytes_ -= batch.uncompressed_size;
  buffered_record_count_ -= batch.record_count;
  if (batch.bytes.use_count() == 1 && free_buffer_bytes_ < options_.buffer_memory) {
    free_buffer_bytes_ += batch.bytes->capacity();
    free_buffers_.push_back(std::move(*batch.bytes));
  }
  return batch.record_count;
}

// The halves keep their sequence numbers, so later batches need no renumbering.
void RecordAccumulator::split_first_batch(Partition& partition, std::int32_t split_index) {
  const Batch original_batch = std::move(partition.batches.front());
  partition.batches.pop_front();

  const auto original_view = record::Batch::wrap_unchecked(original_batch.bytes->view());
  std::array<record::BatchBuilder, 2> split_builders;
  Buffer scratch;
  MQ_CHECK(for_each_record(original_view, scratch, [&](const record::Record& record) {
             split_builders[record.offset.value >= split_index].append_record(record.key, record.value,
                                                                              record.timestamp, record.headers);
           }).has_value());
  buffered_bytes_ -= original_batch.uncompressed_size;
  std::int32_t first_index = 0;
  for (record::BatchBuilder& split_builder : split_builders) {
    Batch batch{.record_count = split_builder.get_record_count(),
                .uncompressed_size = split_builder.size(),
                .creation_time = original_batch.creation_time};
    record::BatchProducerState producer_state{original_view.get_producer_id(), original_view.get_producer_epoch(), -1,
                                              original_view.is_transactional()};
    if (options_.is_idempotent)
      producer_state.base_sequence = record::advance_sequence(original_view.get_base_sequence(), first_index);
    batch.bytes = std::make_shared<Buffer>(split_builder.finish_batch(options_.compression, producer_state));
    batch.input_runs = original_batch.input_runs;
    batch.input_stride = original_batch.input_stride;
    for (InputRun& run : batch.input_runs) run.batch_index -= first_index;
    buffered_bytes_ += batch.uncompressed_size;
    const bool is_second_half = first_index > 0;
    first_index = batch.record_count;
    partition.batches.insert(partition.batches.begin() + is_second_half, std::move(batch));
  }
}

void RecordAccumulator::bump_epoch(Partition& partition) {
  ++partition.epoch;
  partition.next_sequence = 0;
  for (Batch& batch : partition.batches) {
    // A socket may still be sending the old bytes.
    const auto old_bytes = std::exchange(batch.bytes, std::make_shared<Buffer>());
    batch.bytes->append(old_bytes->view());
    record::set_producer_state(batch.bytes->span(), allocate_sequences(partition, batch.record_count));
  }
}

void RecordAccumulator::restart_sequences() {
  for (auto& [name, topic] : topics_) {
    for (const auto& partition : topic.partitions) {
      partition->epoch = transaction_manager_.get_epoch();
      partition->next_sequence = 0;
    }
  }
}

}  // namespace mq::client
