#include "client/consumer.h"

#include "base/diagnostics.h"
#include "base/text.h"
#include "record/legacy_message.h"

namespace mq::client {
namespace {

using protocol::FetchRequest;

constexpr Duration consumer_timeout_check_interval = 100ms;
constexpr codec::Version last_fetch_by_name = 12;

}  // namespace

Consumer::Consumer(env::Loop& loop, ClusterOptions cluster_options, ConsumerOptions options, Listener& listener)
    : options_(options), listener_(listener), cluster_(loop, std::move(cluster_options)) {
  cluster_.on_metadata(
      [this] { cluster_.get_status() ? schedule_fetch() : set_fatal_error(cluster_.get_status().error()); });
}

void Consumer::assign_partition(const TopicPartition& topic_partition, Offset start_offset) {
  unassign_partition(topic_partition);
  const Uuid topic_id = cluster_.get_topics().at(topic_partition.topic).id;
  partitions_[topic_partition] =
      std::make_shared<Partition>(Partition{topic_partition, topic_id, true, start_offset, start_offset});
  if (const Cluster::Partition* metadata = cluster_.find_partition(topic_partition)) cancel_fetch(metadata->leader);
  schedule_fetch();
  if (!std::exchange(is_timeout_check_scheduled_, true))
    cluster_.get_scope().post_after(consumer_timeout_check_interval, [this] { check_timeouts(); });
}

void Consumer::unassign_partition(const TopicPartition& topic_partition) {
  if (const auto node = partitions_.extract(topic_partition)) node.mapped()->is_assigned = false;
}

void Consumer::resume_delivery() {
  if (!std::exchange(is_paused_, false)) return;
  cluster_.get_scope().post([this] {
    deliver_batches();
    send_fetches();
  });
}

void Consumer::schedule_fetch() {
  if (std::exchange(is_fetch_scheduled_, true)) return;
  cluster_.get_scope().post([this] {
    is_fetch_scheduled_ = false;
    send_fetches();
  });
}

// Cancels the fetch in flight to `leader`, which may block for max_wait and lacks a newly assigned partition.
void Consumer::cancel_fetch(NodeId leader) {
  Broker& broker = brokers_[leader];
  if (!std::exchange(broker.is_fetching, false)) return;
  ++broker.generation;
  if (Connection* connection = cluster_.get_connection(leader, ConnectionType::data))
    connection->abort_connection("the fetch was cancelled");
  for (const auto& [name, partition] : partitions_) {
    if (partition->fetch_broker == leader) partition->fetch_broker.reset();
  }
}

void Consumer::send_fetches() {
  if (has_failed_ || is_paused_) return;
  std::map<NodeId, std::vector<PartitionHandle>> assignments;
  for (const auto& [name, partition] : partitions_) {
    const Cluster::Partition* metadata = cluster_.find_partition(name);
    if (!metadata || !cluster_.get_brokers().contains(metadata->leader)) {
      record_error(*partition, {ErrorCode::leader_not_available, "the partition has no leader"});
    } else if (partition->fetch_broker && partition->fetch_broker != metadata->leader) {
      cancel_fetch(*partition->fetch_broker);
      cancel_fetch(metadata->leader);
      return schedule_fetch();
    } else if (!partition->is_seeking && !brokers_[metadata->leader].is_fetching) {
      assignments[metadata->leader].push_back(partition);
    }
  }
  for (auto& [leader, assigned_partitions] : assignments) send_fetch(leader, std::move(assigned_partitions));
}

void Consumer::send_fetch(NodeId leader, std::vector<PartitionHandle> partitions) {
  Broker& broker = brokers_[leader];
  FetchRequest request{.max_wait_ms = static_cast<std::int32_t>(options_.max_wait.count()),
                       .min_bytes = options_.min_bytes,
                       .max_bytes = options_.max_bytes,
                       .isolation = options_.isolation};
  Connection::RequestOptions request_options{cluster_.get_options().request_timeout + options_.max_wait};
  // A response that reaches max_bytes omits the last partitions, so the order rotates.
  const std::size_t first_index = broker.rotation_index++ % partitions.size();
  for (std::size_t i = 0; i < partitions.size(); ++i) {
    Partition& partition = *partitions[(first_index + i) % partitions.size()];
    partition.fetch_broker = leader;
    if (!partition.topic_id.is_valid()) request_options.max_version = last_fetch_by_name;
    auto& topics = request.topics;
    // `partitions` is sorted, so only the first topic can recur, after the rotation wraps around.
    const auto has_same_name = [&](const FetchRequest::Topic& fetch_topic) {
      return fetch_topic.name == partition.name.topic;
    };
    if (topics.empty() || (!has_same_name(topics.front()) && !has_same_name(topics.back())))
      topics.push_back({partition.name.topic, partition.topic_id});
    FetchRequest::Topic& topic = has_same_name(topics.back()) ? topics.back() : topics.front();
    partition.requested_epoch = cluster_.find_partition(partition.name)->epoch;
    // A log is truncated only between leader epochs, and a leader rejects a fetch for any epoch other than its current
    // epoch.
    const bool needs_validation = partition.validated_epoch < partition.requested_epoch;
    topic.partitions.push_back({.index = partition.name.partition,
                                .current_epoch = partition.requested_epoch,
                                .offset = partition.fetch_offset,
                                .last_fetched_epoch = needs_validation ? partition.validated_epoch : LeaderEpoch(),
                                .max_bytes = options_.partition_max_bytes});
  }
  broker.is_fetching = true;
  Connection& connection = *cluster_.get_connection(leader, ConnectionType::data);
  connection.submit_request(std::move(request), request_options,
                            [this, leader, generation = broker.generation,
                             requested_partitions = std::move(partitions)](ResponseResult<FetchRequest> response) {
                              if (generation == brokers_[leader].generation)
                                on_fetch_response(leader, requested_partitions, std::move(response));
                            });
  connection.flush_requests();
}

// `requested_partitions` is sorted by name.
void Consumer::on_fetch_response(NodeId leader, const std::vector<PartitionHandle>& requested_partitions,
                                 ResponseResult<FetchRequest> response) {
  if (response && response->error != ErrorCode::none) response = make_error(make_broker_error(response->error));
  for (const PartitionHandle& partition : requested_partitions) {
    partition->fetch_broker.reset();
    if (!response) record_error(*partition, response.error());
  }
  bool is_response_empty = true;
  bool needs_backoff = !response;
  if (response) {
    for (const auto& topic : response->topics) {
      for (const FetchedPartition& fetched_partition : topic.partitions) {
        is_response_empty &= fetched_partition.records.size() == 0;
        needs_backoff |= fetched_partition.error != ErrorCode::none || fetched_partition.diverging_epoch.has_value();
      }
    }
    // An error or a divergence makes a broker respond at once, without the records of the other partitions.
    const bool has_error = needs_backoff;
    for (auto& topic : response->topics) {
      const auto topic_partition = std::ranges::find_if(requested_partitions, [&](const PartitionHandle& partition) {
        return topic.id.is_valid() ? partition->topic_id == topic.id : partition->name.topic == topic.name;
      });
      if (topic_partition == requested_partitions.end()) continue;
      TopicPartition name = (*topic_partition)->name;
      for (FetchedPartition& fetched_partition : topic.partitions) {
        name.partition = fetched_partition.index;
        const auto matching_partition = std::ranges::lower_bound(requested_partitions, name, {}, &Partition::name);
        if (matching_partition != requested_partitions.end() && (*matching_partition)->name == name)
          needs_backoff |=
              !process_partition_response(*matching_partition, fetched_partition, is_response_empty && !has_error);
      }
    }
  }

  Broker& broker = brokers_[leader];
  if (needs_backoff && is_response_empty) {
    cluster_.get_scope().post_after(broker.backoff.get_next_delay(), [this, &broker, generation = broker.generation] {
      if (generation != broker.generation) return;
      broker.is_fetching = false;
      send_fetches();
    });
  } else {
    broker.is_fetching = false;
    broker.backoff.reset();
    send_fetches();
  }
  deliver_batches();
}

// The fetch position advances only to the end of a batch that was received. A broker responds with the first batch that
// ends after the fetch offset, so the position also crosses compaction gaps. An empty response does not advance the
// position, because Kafka sends an empty response when a read from remote storage is slow.
bool Consumer::process_partition_response(const PartitionHandle& partition, FetchedPartition& fetched_partition,
                                          bool is_response_empty) {
  if (!partition->is_assigned) return true;
  if (fetched_partition.error != ErrorCode::none) {
    fetched_partition.error == ErrorCode::offset_out_of_range
        ? spawn(reset_out_of_range_offset(partition))
        : record_error(*partition, make_broker_error(fetched_partition.error));
    return false;
  }
  if (fetched_partition.diverging_epoch) {
    handle_divergence(partition, *fetched_partition.diverging_epoch);
    return false;
  }
  partition->validated_epoch = partition->requested_epoch;

  CompletedFetch completed_fetch{partition, fetched_partition.records.get_memory()};
  if (record::has_legacy_magic(completed_fetch.bytes.view())) [[unlikely]] {
    record::LegacyConverter converter(options_.check_crcs ? record::CrcCheck::enabled : record::CrcCheck::disabled);
    auto converted_batches = converter.convert_fetched_records(completed_fetch.bytes.view());
    if (!converted_batches) {
      set_fatal_error(make_action_error("read " + partition->name.to_string(), converted_batches.error()).error());
      return false;
    }
    completed_fetch.bytes = SharedBytes::from_buffer(std::move(*converted_batches));
  }
  Offset next_offset = partition->fetch_offset;
  LeaderEpoch last_epoch;
  record::BatchReader batches(completed_fetch.bytes.view());
  while (const auto batch = batches.read_next_batch()) {
    if (std::exchange(last_epoch, batch->get_leader_epoch()) != batch->get_leader_epoch()) {
      partition->epoch_starts.try_emplace(last_epoch, batch->get_base_offset());
    }
    next_offset = std::max(next_offset, batch->get_end_offset());
  }
  if (const Result<> parse_result = batches.check_end_of_input();
      !parse_result && next_offset == partition->fetch_offset) {
    set_fatal_error(make_action_error(fmt::format("read {} at offset {}", partition->name.to_string(), next_offset),
                                      parse_result.error())
                        .error());
    return false;
  }

  const bool is_read_committed = options_.isolation == protocol::Isolation::read_committed;
  const Offset end_offset = is_read_committed ? fetched_partition.last_stable_offset : fetched_partition.high_watermark;
  partition->known_end_offset = end_offset;
  // If the response has records of another partition, its size limit may explain why `partition` has no records.
  if (is_response_empty && next_offset < end_offset) {
    record_error(*partition,
                 {ErrorCode::request_timed_out,
                  fmt::format("its leader returns no records at offset {}, although the end offset is {}; with tiered "
                              "storage, raise the broker's remote.fetch.max.wait.ms",
                              next_offset, end_offset)});
    return false;
  }
  partition->first_error_time.reset();
  if (next_offset == partition->fetch_offset) return true;

  partition->fetch_offset = next_offset;
  if (is_read_committed && fetched_partition.aborted_transactions)
    completed_fetch.pending_aborts = std::move(*fetched_partition.aborted_transactions);
  std::ranges::sort(completed_fetch.pending_aborts, std::greater(),
                    &protocol::FetchResponse::AbortedTransaction::first_offset);
  completed_fetches_.push_back(std::move(completed_fetch));
  return true;
}

// The leader's log has `diverging_epoch.epoch` up to `diverging_epoch.end_offset`, and no later epoch up to
// `validated_epoch`. The log therefore lacks the records fetched from that offset on, and all records fetched in a
// later epoch (KIP-320).
void Consumer::handle_divergence(const PartitionHandle& partition,
                                 protocol::FetchResponse::DivergingEpoch diverging_epoch) {
  partition->validated_epoch = diverging_epoch.epoch;
  if (!diverging_epoch.epoch.is_valid() || !diverging_epoch.end_offset.is_valid()) return;
  Offset next_offset = std::min(partition->fetch_offset, diverging_epoch.end_offset);
  auto& epoch_start_offsets = partition->epoch_starts;
  const auto first_lost_epoch = epoch_start_offsets.upper_bound(diverging_epoch.epoch);
  if (first_lost_epoch != epoch_start_offsets.end()) next_offset = std::min(next_offset, first_lost_epoch->second);
  epoch_start_offsets.erase(first_lost_epoch, epoch_start_offsets.end());
  if (next_offset < partition->fetch_offset) spawn(reset_position(partition, next_offset));
}

Offset Consumer::get_known_end_offset(const TopicPartition& topic_partition) const {
  const auto entry = partitions_.find(topic_partition);
  return entry == partitions_.end() ? Offset() : entry->second->known_end_offset;
}

Result<> Consumer::check_readable() const {
  for (const auto& [name, partition] : partitions_) {
    if (partition->first_error_time) {
      return make_error(ErrorCode::request_timed_out, "cannot read {}: {}", name.to_string(), partition->last_error);
    }
  }
  return {};
}

void Consumer::record_error(Partition& partition, const Error& cause) {
  if (!partition.is_assigned) return;
  // Kafka responds with UNKNOWN_SERVER_ERROR when a read from remote storage fails, and its own consumer retries.
  const bool should_retry = is_transient(cause.code) || cause.code == ErrorCode::unknown_server_error;
  if (!should_retry) return set_fatal_error(make_action_error("read " + partition.name.to_string(), cause).error());
  partition.last_error = cause.message;
  if (!partition.first_error_time) partition.first_error_time = cluster_.get_scope().now();
  cluster_.refresh_metadata();
}

Task<> Consumer::reset_out_of_range_offset(PartitionHandle partition) {
  partition->is_seeking = true;
  const std::vector<TopicPartition> single_partition{partition->name};
  const auto start_offsets =
      co_await list_offsets(cluster_, single_partition, protocol::ListOffsetsRequest::earliest_timestamp);
  const auto end_offsets =
      co_await list_offsets(cluster_, single_partition, protocol::ListOffsetsRequest::latest_timestamp);
  partition->is_seeking = false;
  if (!partition->is_assigned || has_failed_) co_return;
  if (!start_offsets || !end_offsets)
    co_return record_error(*partition, start_offsets ? end_offsets.error() : start_offsets.error());

  const Offset next_offset =
      std::max(start_offsets->begin()->second, std::min(partition->fetch_offset, end_offsets->begin()->second));
  // With an offset that is in range, the error was about an epoch that the leader cannot look up.
  if (next_offset == partition->fetch_offset) partition->validated_epoch = {};
  co_await reset_position(partition, next_offset);
}

// Moves the position to `next_offset` without delivering batches, and notifies the listener.
Task<> Consumer::reset_position(PartitionHandle partition, Offset next_offset) {
  partition->is_seeking = true;
  // Batches that were already fetched must be delivered first. The first sleep also returns control from
  // on_fetch_response(), whose state the listener and cancel_fetch() would change.
  do {
    co_await cluster_.get_scope().sleep(10ms);
  } while (partition->is_assigned && partition->delivery_offset != partition->fetch_offset);
  partition->is_seeking = false;
  if (!partition->is_assigned || has_failed_) co_return;

  const Offset position = partition->fetch_offset;
  partition->fetch_offset = partition->delivery_offset = next_offset;
  if (const Cluster::Partition* metadata = cluster_.find_partition(partition->name)) cancel_fetch(metadata->leader);
  schedule_fetch();
  if (next_offset != position) listener_.on_position_reset(partition->name, position, next_offset);
}

bool Consumer::is_aborted(CompletedFetch& completed_fetch, record::Batch batch) {
  if (!batch.is_transactional()) return false;
  auto& aborted_transactions = completed_fetch.pending_aborts;
  for (; !aborted_transactions.empty() && aborted_transactions.back().first_offset <= batch.get_last_offset();
       aborted_transactions.pop_back()) {
    completed_fetch.aborted_producers.insert(aborted_transactions.back().producer);
  }
  if (const auto marker = record::parse_marker(batch); marker && !marker->commit)
    completed_fetch.aborted_producers.erase(marker->producer);
  return completed_fetch.aborted_producers.contains(batch.get_producer_id());
}

void Consumer::deliver_batches() {
  while (!completed_fetches_.empty() && !is_paused_ && !has_failed_) {
    CompletedFetch& completed_fetch = completed_fetches_.front();
    const PartitionHandle partition = completed_fetch.partition;
    record::BatchReader batches(completed_fetch.bytes.view());
    const auto batch = partition->is_assigned ? batches.read_next_batch() : std::nullopt;
    if (!batch) {
      completed_fetches_.pop_front();
      continue;
    }
    completed_fetch.bytes.bytes = completed_fetch.bytes.bytes.subspan(batch->size());
    const Offset next_offset = batch->get_end_offset();
    if (options_.check_crcs && !batch->is_crc_valid()) {
      return set_fatal_error({ErrorCode::corrupt_message,
                              fmt::format("the batch at offset {} of {} fails its CRC; --from {} skips it",
                                          batch->get_base_offset(), partition->name.to_string(), next_offset)});
    }
    if (!is_aborted(completed_fetch, *batch) && !batch->is_control() && next_offset > partition->delivery_offset) {
      listener_.on_batch(partition->name, *batch, partition->delivery_offset);
    }
    // A listener that stops within a batch unassigns the partition, so this batch was delivered or has no visible
    // record.
    if (!partition->is_assigned || next_offset <= partition->delivery_offset) continue;
    partition->delivery_offset = next_offset;
    listener_.on_advanced(partition->name, next_offset, batch->get_leader_epoch());
  }
}

void Consumer::check_timeouts() {
  is_timeout_check_scheduled_ = !has_failed_ && !partitions_.empty();
  if (!is_timeout_check_scheduled_) return;
  const Instant now = cluster_.get_scope().now();
  std::set<NodeId> unresponsive_brokers;
  bool is_any_unreadable = false;
  for (const auto& [node, broker] : brokers_) {
    const Connection* connection = broker.is_fetching ? cluster_.get_connection(node, ConnectionType::data) : nullptr;
    if (broker.is_fetching &&
        (!connection || connection->get_response_wait_time() > options_.max_wait + metadata_refresh_threshold))
      unresponsive_brokers.insert(node);
  }
  for (const auto& [name, partition] : partitions_) {
    if (partition->fetch_broker && unresponsive_brokers.contains(*partition->fetch_broker)) {
      record_error(*partition, {ErrorCode::request_timed_out, "the partition leader does not respond"});
    }
    if (is_paused_) partition->first_error_time.reset();
    if (!partition->first_error_time) continue;
    cluster_.refresh_metadata();
    const Duration error_duration = now - *partition->first_error_time;
    const Cluster::Topic& topic = cluster_.get_topics().at(name.topic);
    if (error_duration > topic_deletion_grace_period && !listener_.handles_topic_deletion(name.topic) &&
        (topic.id != partition->topic_id || topic.error == ErrorCode::unknown_topic_or_partition)) {
      return set_fatal_error(
          {ErrorCode::unknown_topic_or_partition, fmt::format("topic {} has been deleted", quote(name.topic))});
    }
    if (error_duration > options_.timeout.value_or(Duration::max())) {
      return set_fatal_error(
          {ErrorCode::request_timed_out, fmt::format("cannot read {}: {}", name.to_string(), partition->last_error)});
    }
    is_any_unreadable = true;
    if (error_duration > wait_notice_delay && !std::exchange(is_stall_reported_, true)) {
      listener_.on_stalled(
          {ErrorCode::request_timed_out, fmt::format("{}: {}", name.to_string(), partition->last_error)});
    }
  }
  is_stall_reported_ &= is_any_unreadable;
  cluster_.get_scope().post_after(consumer_timeout_check_interval, [this] { check_timeouts(); });
}

void Consumer::set_fatal_error(const Error& cause) {
  if (!std::exchange(has_failed_, true)) cluster_.get_scope().post([this, cause] { listener_.on_failure(cause); });
}

}  // namespace mq::client
