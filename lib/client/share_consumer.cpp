#include "client/share_consumer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "protocol/messages/share_groups.h"

namespace mq::client {
namespace {

constexpr std::int64_t max_share_fetch_records = 1000;
constexpr std::int32_t max_share_fetch_bytes = 4 << 20;
// close() waits for the fetches in flight, and leaders take turns if fewer records are needed than there are leaders.
constexpr std::int32_t max_share_fetch_wait_ms = 200;
constexpr Duration share_leave_timeout = 2s;

// Kafka reports some races with the initialization of a share partition as unknown errors.
bool is_transient_share_error(ErrorCode code) { return is_transient(code) || code == ErrorCode::unknown_server_error; }

}  // namespace

ShareConsumer::ShareConsumer(Cluster& cluster, std::string group, Cluster::Names topics, Listener& listener)
    : cluster_(cluster),
      coordinator_(cluster, protocol::CoordinatorKind::group, std::move(group)),
      topics_(std::move(topics)),
      listener_(listener),
      member_id_(cluster.get_scope().get_loop().get_clock().generate_uuid().to_string()),
      state_changed_(cluster.get_scope().get_loop()) {}

void ShareConsumer::start() {
  cluster_.on_metadata([this] { start_sessions(); });
  spawn(run_heartbeats());
}

Task<> ShareConsumer::close() {
  is_closing_ = true;
  state_changed_.notify_all();
  while (!sessions_.empty()) co_await state_changed_.wait();
  const protocol::ShareGroupHeartbeatRequest request{coordinator_.get_key(), member_id_, -1};
  const Connection::RequestOptions request_options{share_leave_timeout};
  const auto ignored_result = co_await coordinator_.send_request(request, request_options);
}

Result<> ShareConsumer::check_readable() const {
  for (const auto& [leader, session] : sessions_) MQ_TRY(session.status);
  if (!list_partitions(NodeId()).empty())
    return make_error(ErrorCode::leader_not_available, "an assigned partition has no leader");
  return {};
}

void ShareConsumer::set_fatal_error(const Error& cause) {
  if (std::exchange(is_closing_, true)) return;
  state_changed_.notify_all();
  listener_.on_failure(make_action_error("consume in share group " + quote(coordinator_.get_key()), cause).error());
}

Task<> ShareConsumer::run_heartbeats() {
  for (async::Backoff backoff; !is_closing_;) {
    const Result<Millis> interval = co_await send_heartbeat();
    if (!interval && !is_transient(interval.error().code)) co_return set_fatal_error(interval.error());
    co_await cluster_.get_scope().sleep(std::max<Duration>(interval.value_or(0ms), backoff.get_next_delay()));
  }
}

// Every request has the subscription, so it is valid after a lost response, and its response has the assignment.
Task<Result<Millis>> ShareConsumer::send_heartbeat() {
  using enum ErrorCode;
  const protocol::ShareGroupHeartbeatRequest request{coordinator_.get_key(), member_id_, member_epoch_, {}, topics_};
  MQ_AWAIT(response, coordinator_.send_request(request, cluster_.get_request_options()));
  if (const ErrorCode code = response->error; code != none) {
    const bool is_removed = code == fenced_member_epoch || code == unknown_member_id || code == group_id_not_found;
    if (is_removed && std::exchange(member_epoch_, 0) != 0) co_return 0ms;
    co_return make_error(make_broker_error(code, response->message));
  }
  member_epoch_ = response->member_epoch;
  if (response->assignment) {
    assignment_.clear();
    for (const auto& [id, indexes] : response->assignment->topics) {
      for (const std::int32_t index : indexes) assignment_.emplace(id, index);
    }
  }
  if (std::ranges::any_of(assignment_, [&](PartitionId partition) { return !find_topic_name(partition.first); })) {
    for (const std::string& topic : topics_) const auto ignored_result = co_await cluster_.load_topic(topic);
  }
  if (!assignment_.empty()) listener_.on_assignment();
  start_sessions();
  co_return Millis(response->heartbeat_interval_ms);
}

const std::string* ShareConsumer::find_topic_name(Uuid id) const {
  for (const auto& [name, topic] : cluster_.get_topics()) {
    if (topic.id == id) return &name;
  }
  return nullptr;
}

// An invalid `leader` selects the assigned partitions whose leader is unknown.
std::set<ShareConsumer::PartitionId> ShareConsumer::list_partitions(NodeId leader) const {
  std::set<PartitionId> partitions;
  for (const auto& [id, index] : assignment_) {
    const std::string* name = find_topic_name(id);
    const Cluster::Partition* metadata = name ? cluster_.find_partition({*name, index}) : nullptr;
    if ((metadata && cluster_.get_brokers().contains(metadata->leader) ? metadata->leader : NodeId()) == leader)
      partitions.emplace(id, index);
  }
  return partitions;
}

void ShareConsumer::start_sessions() {
  if (is_closing_) return;
  if (!list_partitions(NodeId()).empty()) cluster_.refresh_metadata();
  for (const auto& [node, address] : cluster_.get_brokers()) {
    if (!list_partitions(node).empty() && sessions_.try_emplace(node).second) spawn(run_session(node));
  }
}

ShareConsumer::Topics ShareConsumer::make_topics(Acknowledgements acknowledgements) {
  Topics topics;
  for (auto& [partition, batches] : acknowledgements) {
    if (topics.empty() || topics.back().id != partition.first) topics.emplace_back().id = partition.first;
    topics.back().partitions.push_back({partition.second, std::move(batches)});
  }
  return topics;
}

// A failure ends the session. Closing its connection makes the broker release the session's records.
template <class Request>
Task<ResponseResult<Request>> ShareConsumer::send_in_session(NodeId leader, Session& session, Request request) {
  request.group = coordinator_.get_key();
  request.member = member_id_;
  request.session_epoch = session.epoch;
  Connection* connection = cluster_.get_connection(leader, ConnectionType::data);
  ResponseResult<Request> response = make_error(ErrorCode::broker_not_available, "broker {} is down", leader);
  if (connection) response = co_await connection->send_request(std::move(request), cluster_.get_request_options());
  if (response && response->error != ErrorCode::none)
    response = make_error(make_broker_error(response->error, response->message));
  if (response) {
    session.epoch = protocol::get_next_share_session_epoch(session.epoch);
    co_return response;
  }
  if (connection) connection->abort_connection("the share session has failed");
  session.epoch = protocol::initial_share_session_epoch;
  session.partitions.clear();
  co_return response;
}

Task<> ShareConsumer::run_session(NodeId leader) {
  Session& session = sessions_.at(leader);
  for (async::Backoff backoff; !is_closing_;) {
    std::set<PartitionId> partitions = list_partitions(leader);
    if (partitions.empty()) break;
    const std::int64_t capacity = listener_.get_remaining_count() - requested_count_;
    if (capacity <= 0 && session.acknowledgements.empty()) {
      co_await state_changed_.wait();
      continue;
    }
    const auto max_records = static_cast<std::int32_t>(
        capacity <= 0 ? 0 : std::clamp<std::int64_t>(capacity / std::ssize(sessions_), 1, max_share_fetch_records));
    requested_count_ += max_records;
    session.status = co_await fetch_and_process(leader, session, std::move(partitions), max_records);
    requested_count_ -= max_records;
    state_changed_.notify_all();
    // Lets the waiting sessions use the capacity first.
    co_await cluster_.get_scope().yield();
    if (session.status) {
      backoff.reset();
    } else if (is_transient_share_error(session.status.error().code)) {
      cluster_.refresh_metadata();
      co_await cluster_.get_scope().sleep(backoff.get_next_delay());
    } else {
      set_fatal_error(session.status.error());
    }
  }
  if (session.epoch != protocol::initial_share_session_epoch) {
    const bool has_acknowledgements = !session.acknowledgements.empty();
    session.epoch = protocol::final_share_session_epoch;
    protocol::ShareAcknowledgeRequest request{.topics = make_topics(std::move(session.acknowledgements))};
    const auto response = co_await send_in_session(leader, session, std::move(request));
    const ErrorCode error = response ? find_first_error(response->topics) : response.error().code;
    if (has_acknowledgements && error != ErrorCode::none)
      listener_.on_acknowledge_failure(response ? make_broker_error(error) : response.error());
  }
  sessions_.erase(leader);
  state_changed_.notify_all();
  start_sessions();
}

Task<Result<>> ShareConsumer::fetch_and_process(NodeId leader, Session& session, std::set<PartitionId> partitions,
                                                std::int32_t max_records) {
  protocol::ShareFetchRequest request{.max_wait_ms = max_records > 0 ? max_share_fetch_wait_ms : 0,
                                      .min_bytes = 1,
                                      .max_bytes = max_share_fetch_bytes,
                                      .max_records = max_records,
                                      .batch_size = max_records,
                                      .acquire_mode = protocol::AcquireMode::record_limit};
  Acknowledgements acknowledgements = std::exchange(session.acknowledgements, {});
  const bool has_acknowledgements = !acknowledgements.empty();
  for (const PartitionId& partition : partitions) acknowledgements.try_emplace(partition);
  request.topics = make_topics(std::move(acknowledgements));
  for (const auto& [id, index] : std::exchange(session.partitions, partitions)) {
    if (!partitions.contains({id, index})) request.forgotten_topics.push_back({.partitions = {index}, .id = id});
  }
  auto response = co_await send_in_session(leader, session, std::move(request));
  if (!response && has_acknowledgements) listener_.on_acknowledge_failure(response.error());
  if (!response) co_return make_error(response.error());

  session.lock_timeout = Millis(response->lock_timeout_ms);
  Result<> status;
  std::vector<ShareDelivery> deliveries;
  for (auto& topic : response->topics) {
    const std::string* name = find_topic_name(topic.id);
    for (auto& partition : topic.partitions) {
      const TopicPartition source{name ? *name : topic.id.to_string(), partition.index};
      if (partition.acknowledge_error != ErrorCode::none)
        listener_.on_acknowledge_failure(make_broker_error(partition.acknowledge_error, partition.acknowledge_message));
      if (partition.error != ErrorCode::none) {
        status = make_error(partition.error, "{}: {}", source.to_string(),
                            make_broker_error(partition.error, partition.message).message);
      } else if (name && !partition.acquired_records.empty()) {
        deliveries.emplace_back(source, topic.id, std::move(partition));
      }
    }
  }
  if (!deliveries.empty() && !is_closing_) co_await process_deliveries(leader, session, std::move(deliveries));
  co_return status;
}

Task<> ShareConsumer::process_deliveries(NodeId leader, Session& session, std::vector<ShareDelivery> deliveries) {
  Acknowledgements renewals;
  for (const ShareDelivery& delivery : deliveries) {
    for (const protocol::AcquiredRecords& range : delivery.get_acquired_records()) {
      renewals[{delivery.get_topic_id(), delivery.get_source().partition}].push_back(
          {range.first_offset, range.last_offset, {protocol::AcknowledgeType::renew}});
    }
  }
  std::optional<bool> is_processed;
  async::Event woken(cluster_.get_scope().get_loop());
  spawn(listener_.process_deliveries(deliveries), [&](bool result) {
    is_processed = result;
    woken.notify_all();
  });
  const auto timer = cluster_.get_scope().get_loop().make_timer();
  for (bool is_renewal_due = false; !is_processed; is_renewal_due = true) {
    if (is_renewal_due && session.epoch != protocol::initial_share_session_epoch) {
      // If the renewal is rejected, the acknowledgement reports the expired locks.
      protocol::ShareAcknowledgeRequest request{.has_renewals = true, .topics = make_topics(renewals)};
      const auto ignored_response = co_await send_in_session(leader, session, std::move(request));
      if (is_processed) break;
    }
    timer->set_deadline(cluster_.get_scope().now() + std::max(session.lock_timeout / 3, 100ms),
                        [&] { woken.notify_all(); });
    co_await woken.wait();
  }
  if (!*is_processed) co_return;
  if (session.epoch == protocol::initial_share_session_epoch)
    co_return listener_.on_acknowledge_failure(make_broker_error(ErrorCode::share_session_not_found));
  for (ShareDelivery& delivery : deliveries) {
    if (auto batches = delivery.take_acknowledgements(); !batches.empty())
      session.acknowledgements[{delivery.get_topic_id(), delivery.get_source().partition}] = std::move(batches);
  }
}

}  // namespace mq::client
