#include "client/sender.h"

#include <algorithm>
#include <limits>

#include "base/units.h"

namespace mq::client {
namespace {

using protocol::ProduceRequest;

constexpr Duration timeout_check_interval = 50ms;
// From version 12 on, a Produce request implies transaction version 2.
constexpr codec::Version last_transaction_v1_produce_version = 11;

}  // namespace

Sender::Sender(Cluster& cluster, TransactionManager& transaction_manager, RecordAccumulator& accumulator,
               const ProducerOptions& options)
    : cluster_(cluster),
      transaction_manager_(transaction_manager),
      accumulator_(accumulator),
      options_(options),
      last_refresh_time_(cluster.get_scope().now()),
      progress_(cluster.get_scope().get_loop()),
      timer_(cluster.get_scope().get_loop().make_timer()) {}

void Sender::send_request_now() {
  flush_request_time_ = cluster_.get_scope().now();
  schedule_drain();
}

void Sender::apply_metadata() {
  for (auto& [name, topic] : accumulator_.get_topics()) {
    const auto& partition_metadata = cluster_.get_topics().at(name).partitions;
    for (std::size_t index = 0; index < partition_metadata.size(); ++index) {
      Partition& partition = *topic.partitions[index];
      const NodeId leader = partition_metadata[index].leader;
      if (std::exchange(partition.send_state.leader, leader) == leader) continue;
      if (options_.acks != 0) requeue_in_flight_batches(partition);
      partition.send_state.retry_deadline = {};
      partition.send_state.backoff.reset();
    }
  }
  schedule_drain();
}

void Sender::reset_transaction_state(bool has_new_epoch) {
  for (auto& [name, topic] : accumulator_.get_topics()) {
    for (const auto& partition : topic.partitions) {
      partition->send_state.is_added_to_transaction = false;
      if (has_new_epoch) partition->send_state.has_acknowledged_batch = false;
    }
  }
}

void Sender::schedule_drain() {
  if (std::exchange(is_drain_scheduled_, true)) return;
  cluster_.get_scope().post([this] {
    is_drain_scheduled_ = false;
    accumulator_.expire_cached_time();
    drain_batches();
  });
}

void Sender::schedule_wakeup(Instant deadline) {
  if (deadline >= wakeup_time_) return;
  wakeup_time_ = deadline;
  timer_->set_deadline(deadline, [this] {
    wakeup_time_ = Instant::max();
    drain_batches();
  });
}

void Sender::drain_batches() {
  if (!status_ || accumulator_.get_buffered_record_count() == 0) return;
  if (!std::exchange(is_timeout_check_scheduled_, true))
    cluster_.get_scope().post_after(timeout_check_interval, [this] { check_timeouts(); });
  const Instant now = cluster_.get_scope().now();
  while (send_ready_batches(now)) {
  }
  // An idle producer does not refresh, because that would create a deleted topic again.
  if (now - last_refresh_time_ > options_.metadata_max_age) {
    last_refresh_time_ = now;
    cluster_.refresh_metadata();
  }
}

// A request can carry only one batch of a partition.
bool Sender::send_ready_batches(Instant now) {
  std::map<NodeId, OutgoingRequest> requests;
  for (auto& [name, topic] : accumulator_.get_topics()) {
    topic.remove_idle_partitions();
    for (Partition* partition : topic.active_partitions) {
      if (!is_ready(*partition, now)) continue;
      if (OutgoingRequest& outgoing_request = requests[partition->send_state.leader];
          outgoing_request.size < options_.max_request_size)
        add_batch_to_request(*partition, outgoing_request);
    }
    // Rotate the list, so that full requests do not starve its last partitions.
    if (!requests.empty()) topic.rotate_active_partitions();
  }
  for (auto& [leader, outgoing_request] : requests) send_request(leader, std::move(outgoing_request));
  return !requests.empty();
}

bool Sender::is_ready(Partition& partition, Instant now) {
  SendState& state = partition.send_state;
  // Without sequence numbers, a second batch in flight could overtake a batch that has to be sent again.
  const bool is_pipelined = options_.acks == 0 || (options_.is_idempotent && state.has_acknowledged_batch);
  if (state.in_flight_count >= (is_pipelined ? options_.max_in_flight : 1)) return false;
  const bool has_closed_batch = state.in_flight_count < partition.batches.size();
  if (!has_closed_batch && partition.open_batch.empty()) return false;

  Instant deadline = state.retry_deadline;
  if (!has_closed_batch && accumulator_.has_capacity() && partition.open_time > flush_request_time_ &&
      partition.open_batch.size() < partition.topic->batch_size) {
    deadline = std::max(deadline, partition.open_time + options_.linger);
  }
  if (options_.transactional_id && !transaction_manager_.adds_partitions_implicitly() &&
      !state.is_added_to_transaction) {
    if (!std::exchange(is_adding_partitions_, true)) spawn(add_pending_partitions());
    return false;
  }
  if (deadline > now) {
    schedule_wakeup(deadline);
    return false;
  }
  if (!cluster_.get_brokers().contains(state.leader)) {
    retry_or_fail(partition, {ErrorCode::leader_not_available, "the partition has no leader"});
    return false;
  }
  return in_flight_request_counts_[state.leader] < options_.max_in_flight;
}

void Sender::add_batch_to_request(Partition& partition, OutgoingRequest& outgoing_request) {
  if (partition.send_state.in_flight_count == partition.batches.size()) accumulator_.close_batch(partition);
  const Batch& batch = partition.batches[partition.send_state.in_flight_count++];
  const SharedBytes bytes{batch.bytes, batch.bytes->span()};
  get_or_add_partitions(outgoing_request.request.topics, partition.name.topic)
      .push_back({partition.name.partition, {bytes}});
  outgoing_request.in_flight_batches.push_back({&partition, partition.send_state.generation});
  outgoing_request.size += bytes.size();
}

void Sender::send_request(NodeId leader, OutgoingRequest outgoing_request) {
  Connection::RequestOptions request_options = cluster_.get_request_options();
  ProduceRequest& request = outgoing_request.request;
  request.transactional_id = options_.transactional_id;
  request.acks = options_.acks;
  request.timeout_ms = std::chrono::duration_cast<Millis>(request_options.timeout).count();
  if (!transaction_manager_.adds_partitions_implicitly())
    request_options.max_version = last_transaction_v1_produce_version;

  ++in_flight_request_counts_[leader];
  Connection& connection = *cluster_.get_connection(leader, ConnectionType::data);
  Callback<ResponseResult<ProduceRequest>> on_complete =
      [this, leader,
       in_flight_batches = std::move(outgoing_request.in_flight_batches)](ResponseResult<ProduceRequest> response) {
        --in_flight_request_counts_[leader];
        on_produce_response(in_flight_batches, std::move(response));
      };
  if (options_.acks != 0) return connection.submit_request(std::move(request), request_options, std::move(on_complete));

  // With acks=0, the response to a following ApiVersions request confirms that the broker has accepted the produce
  // request, and bounds the number of requests in flight.
  connection.send_without_response(std::move(request), request_options);
  connection.submit_request(
      protocol::ApiVersionsRequest{}, {request_options.timeout, 0},
      [this, leader, on_complete = std::move(on_complete)](const auto& confirmation) mutable {
        if (confirmation) return on_complete(protocol::ProduceResponse{});
        // A broker rejects the records at once, which is before the session expires. If it disconnects
        // later, it has accepted them and throttled the confirmation beyond the session's lifetime.
        const Connection* current_connection = cluster_.get_connection(leader, ConnectionType::data);
        const bool is_accepted = confirmation.error().code == ErrorCode::network_exception && current_connection &&
                                 current_connection->was_closed_after_session_expiry();
        cluster_.refresh_metadata();
        is_accepted ? on_complete(protocol::ProduceResponse{}) : on_complete(make_error(confirmation.error()));
      });
}

void Sender::on_produce_response(const std::vector<InFlightBatch>& in_flight_batches,
                                 ResponseResult<ProduceRequest> response) {
  using PartitionResponse = protocol::ProduceResponse::Partition;
  if (response) {
    for (auto& topic : response->topics) std::ranges::sort(topic.partitions, {}, &PartitionResponse::index);
  }
  const auto find_partition_response = [&](const TopicPartition& name) -> const PartitionResponse* {
    const auto topic = std::ranges::find(response->topics, name.topic, &protocol::ProduceResponse::Topic::name);
    if (topic == response->topics.end()) return nullptr;
    const auto partition_response =
        std::ranges::lower_bound(topic->partitions, name.partition, {}, &PartitionResponse::index);
    return partition_response == topic->partitions.end() || partition_response->index != name.partition
               ? nullptr
               : &*partition_response;
  };
  for (const auto& [partition, generation] : in_flight_batches) {
    if (generation != partition->send_state.generation) continue;
    if (!response && options_.acks == 0 && response.error().code != ErrorCode::connection_refused) {
      // A request that may have been sent is not retried.
      unconfirmed_count_ += partition->batches.front().record_count;
      unconfirmed_cause_ = response.error().message;
      complete_first_batch(*partition, Offset());
    } else if (!response) {
      retry_or_fail(*partition, response.error());
    } else if (options_.acks == 0) {
      complete_first_batch(*partition, Offset());
    } else if (const PartitionResponse* result = find_partition_response(partition->name)) {
      on_partition_response(*partition, *result);
    } else {
      retry_or_fail(*partition, {ErrorCode::network_exception, "the produce response omits the partition"});
    }
  }
  progress_.notify_all();
  schedule_drain();
}

void Sender::on_partition_response(Partition& partition, const protocol::ProduceResponse::Partition& result) {
  using enum ErrorCode;
  if (result.error == none || result.error == duplicate_sequence_number)
    return complete_first_batch(partition, result.base_offset);

  Error cause = make_broker_error(result.error,
                                  result.record_errors.empty() ? result.message : result.record_errors.front().message);
  if (result.error == message_too_large || result.error == record_list_too_large) {
    const Batch& batch = partition.batches.front();
    if (batch.record_count > 1) {
      partition.topic->limit_batch_size(batch.uncompressed_size / 2);
      return split_and_requeue(partition, batch.record_count / 2);
    }
    cause.message =
        fmt::format("a record of {} exceeds the topic's max.message.bytes", format_size(batch.bytes->size()));
  } else if ((result.error == out_of_order_sequence_number || result.error == unknown_producer_id) &&
             !options_.transactional_id && partition.epoch < std::numeric_limits<ProducerEpoch>::max()) {
    // The leader has lost this producer's state (KIP-360).
    accumulator_.bump_epoch(partition);
    cause.code = network_exception;
  } else if (result.error == corrupt_message) {
    cause.code = invalid_record;  // The same bytes would fail again.
  }
  if (status_ && !is_transient(cause.code)) {
    const bool is_too_large = cause.code == message_too_large || cause.code == record_list_too_large;
    const std::int32_t batch_index = result.record_errors.empty() ? 0 : result.record_errors.front().index;
    // The records before the rejected record are valid, and are delivered before the producer fails.
    if (batch_index > 0 && batch_index < partition.batches.front().record_count)
      return split_and_requeue(partition, batch_index);
    if (is_too_large || !result.record_errors.empty())
      rejected_input_ = partition.batches.front().find_input_position(batch_index);
  }
  retry_or_fail(partition, cause);
}

void Sender::complete_first_batch(Partition& partition, Offset base_offset) {
  SendState& state = partition.send_state;
  const std::int32_t record_count = accumulator_.remove_first_batch(partition);
  --state.in_flight_count;
  state.has_acknowledged_batch = true;
  state.backoff.reset();
  state.last_error.clear();
  state.progress_time = std::max(state.progress_time, cluster_.get_scope().now());
  completed_count_ += record_count;
  if (on_delivery_) on_delivery_({partition.name, base_offset, record_count});
}

void Sender::split_and_requeue(Partition& partition, std::int32_t split_index) {
  requeue_in_flight_batches(partition);
  accumulator_.split_first_batch(partition, split_index);
}

void Sender::requeue_in_flight_batches(Partition& partition) {
  SendState& state = partition.send_state;
  ++state.generation;
  state.in_flight_count = 0;
  state.has_acknowledged_batch = false;
}

void Sender::retry_or_fail(Partition& partition, const Error& cause) {
  SendState& state = partition.send_state;
  requeue_in_flight_batches(partition);
  if (!is_transient(cause.code))
    return set_fatal_error(
        make_action_error("write to " + partition.name.to_string(), transaction_manager_.annotate_error(cause))
            .error());
  state.last_error = cause.message;
  state.retry_deadline = cluster_.get_scope().now() + state.backoff.get_next_delay();
  schedule_wakeup(state.retry_deadline);
  if (cause.code != ErrorCode::concurrent_transactions) cluster_.refresh_metadata();
}

Task<> Sender::add_pending_partitions() {
  std::vector<Partition*> pending_partitions;
  std::vector<protocol::TopicIndexes> topic_indexes;
  for (auto& [name, topic] : accumulator_.get_topics()) {
    for (Partition* partition : topic.active_partitions) {
      if (partition->send_state.is_added_to_transaction || !partition->has_records()) continue;
      pending_partitions.push_back(partition);
      get_or_add_partitions(topic_indexes, name).push_back(partition->name.partition);
    }
  }
  const Result<> add_result = co_await transaction_manager_.add_partitions_to_transaction(topic_indexes);
  if (!add_result) co_return set_fatal_error(add_result.error());
  for (Partition* partition : pending_partitions) partition->send_state.is_added_to_transaction = true;
  is_adding_partitions_ = false;
  schedule_drain();
}

// The delivery timeout excludes the time in the queue of a responding leader. For a retried batch, it excludes only the
// throttle time.
void Sender::update_progress_time(Partition& partition, Instant now) {
  SendState& state = partition.send_state;
  const Connection* connection = cluster_.get_connection(state.leader, ConnectionType::data);
  if (!connection) return;
  const Instant activity_time = connection->get_last_activity_time();
  if (state.last_error.empty()) {
    state.progress_time = std::max(state.progress_time, std::min(activity_time, now));
  } else if (activity_time > now) {
    state.progress_time += timeout_check_interval;
  }
}

void Sender::check_timeouts() {
  is_timeout_check_scheduled_ = status_ && accumulator_.get_buffered_record_count() > 0;
  if (!is_timeout_check_scheduled_) return;
  const Instant now = cluster_.get_scope().now();
  bool needs_refresh = now - last_refresh_time_ > options_.metadata_max_age;
  for (const auto& [leader, request_count] : in_flight_request_counts_) {
    const Connection* connection = request_count > 0 ? cluster_.get_connection(leader, ConnectionType::data) : nullptr;
    needs_refresh |= connection && connection->get_response_wait_time() > metadata_refresh_threshold;
  }
  for (auto& [name, topic] : accumulator_.get_topics()) {
    for (Partition* partition : topic.active_partitions) {
      if (!partition->has_records()) continue;
      SendState& state = partition->send_state;
      needs_refresh |= state.in_flight_count > 0 && !cluster_.get_brokers().contains(state.leader);
      const Instant creation_time = partition->batches.empty() ? partition->open_time + options_.linger
                                                               : partition->batches.front().creation_time;
      state.progress_time = std::max(state.progress_time, creation_time);
      update_progress_time(*partition, now);
      if (now - state.progress_time < options_.delivery_timeout) continue;
      return set_fatal_error(
          {ErrorCode::request_timed_out,
           fmt::format("cannot write to {} within {}: {}", partition->name.to_string(),
                       format_duration(std::chrono::duration_cast<Millis>(options_.delivery_timeout)),
                       state.last_error.empty() ? "the partition leader does not respond" : state.last_error)});
    }
  }
  if (needs_refresh) {
    last_refresh_time_ = now;
    cluster_.refresh_metadata();
  }
  cluster_.get_scope().post_after(timeout_check_interval, [this] { check_timeouts(); });
}

void Sender::set_fatal_error(Error cause) {
  if (!status_) return;
  status_ = make_error(std::move(cause));
  progress_.notify_all();
  if (on_failure_) on_failure_();
}

}  // namespace mq::client
