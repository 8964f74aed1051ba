#include "broker/connection.h"
#include "broker/share/share_session.h"

#include "async/wait_until.h"
#include "base/log.h"
#include "broker/connection_manager.h"
#include "broker/dispatch.h"
#include "broker/peers.h"
#include "replication/follower_session.h"

namespace mq::broker {
namespace {

// Above `max_pending_requests` or `max_unsent_bytes`, reading pauses until the client has read its responses.
constexpr std::size_t max_pending_requests = 1024;
constexpr std::size_t max_unsent_bytes = 1024 * 1024;
// A connection that uses at most this much memory does not count against max.connections.bytes.
constexpr std::size_t unaccounted_bytes = 384 * 1024;
// A starting broker holds a request for this long, and then closes the connection so that the client tries another
// broker.
constexpr Duration startup_wait_timeout = 2s;
// Log rate limits for unauthenticated connections.
constexpr std::size_t max_logged_reasons = 20;
constexpr Duration log_suppression_interval = 10s;

}  // namespace

class Connection::FetchWatcher final : public replication::Watcher {
 public:
  explicit FetchWatcher(Connection& connection) : loop_(connection.loop_), connection_(connection.weak_from_this()) {}

  void notify_change() override {
    if (is_signaled_.exchange(true)) return;
    loop_.post([weak_connection = connection_] {
      if (const auto connection = weak_connection.lock()) connection->resume_request();
    });
  }

 private:
  env::Loop& loop_;
  std::weak_ptr<Connection> connection_;
  std::atomic<bool> is_signaled_ = false;
};

Connection::Connection(ConnectionManager& manager, std::size_t loop_index, std::shared_ptr<network::Stream> stream,
                       Access access)
    : access(std::move(access)),
      quotas(manager.quota_manager_),
      manager_(manager),
      broker_(manager.dependencies_.broker),
      loop_index_(loop_index),
      loop_(*manager.dependencies_.environment.network[loop_index]),
      stream_(std::move(stream)) {}

void Connection::on_frame(SharedBytes frame) {
  if (access.sasl.get_stage() == SaslExchange::Stage::exchanging_unframed_tokens)
    return spawn(evaluate_unframed_token(std::string(frame.view())));
  if (is_accepted_client_ && !broker_.is_serving()) return close({});
  is_accepted_client_ ? start_request(std::move(frame)) : handle_first_request(std::move(frame));
}

// Other brokers must be accepted before this broker serves clients, and regardless of max.connections.
void Connection::handle_first_request(SharedBytes frame) {
  codec::Reader reader(frame, protocol::header_wire_format);
  const auto header = reader.read<protocol::RequestHeader>();
  const bool is_peer = header && header->key == PeerHello::api.key && pending_responses_.empty();
  if (!is_peer && (access.needs_authentication() || (header && is_sasl_api(header->key))))
    return start_request(std::move(frame));
  is_accepted_client_ = true;
  manager_.loops_[loop_index_].pending_connections.erase(connection_number_);
  if (is_peer) {
    const auto hello = protocol::decode_request<PeerHello>(reader, 0);
    hello ? accept_peer(*hello) : close(hello.error().message);
    return update_memory_usage();
  }
  if (manager_.connection_count_ > manager_.max_connections_)
    return close(fmt::format("the broker has more than max.connections={} connections", manager_.max_connections_));
  broker_.is_serving() ? start_request(std::move(frame)) : spawn(start_when_serving(std::move(frame)));
}

Task<Result<std::string>> Connection::evaluate_token(std::string token) {
  Result<std::string> result = co_await access.sasl.evaluate_token(loop_, token);
  if (!access.needs_authentication()) {
    manager_.loops_[loop_index_].pending_connections.erase(connection_number_);
    stream_->set_max_frame_size(manager_.max_request_size_);
  }
  co_return result;
}

Task<> Connection::evaluate_unframed_token(std::string token) {
  const auto self = shared_from_this();
  const RequestSequence sequence = *(blocking_request_ = first_pending_sequence_ + pending_responses_.size());
  pending_responses_.emplace_back();
  apply_backpressure();
  const Result<std::string> response_token = co_await evaluate_token(token);
  if (!response_token) co_return close(response_token.error().message);
  codec::Frame frame;
  frame.bytes.append(*response_token);
  send_response(sequence, std::move(frame));
}

Task<> Connection::start_when_serving(SharedBytes frame) {
  const auto self = shared_from_this();
  stream_->pause_reading();
  const bool is_serving = co_await async::wait_until(
      loop_, 2ms, [this] { return broker_.is_serving(); }, loop_.now() + startup_wait_timeout);
  if (!is_serving) co_return close({});
  start_request(std::move(frame));
}

void Connection::start_request(SharedBytes frame) {
  is_active_ = true;
  request_size_ = frame.size();
  if (memory_bytes_ > 0) last_progress_time_ = loop_.now();
  blocking_request_ = first_pending_sequence_ + pending_responses_.size();
  pending_responses_.emplace_back();
  if (const auto dispatch_result = dispatch_request(broker_, manager_.dependencies_.handlers, shared_from_this(),
                                                    *blocking_request_, std::move(frame));
      !dispatch_result) {
    if (dispatch_result.error().code != ErrorCode::sasl_authentication_failed)
      return close(dispatch_result.error().message);
    pending_responses_.pop_back();
    return close_after_responses(dispatch_result.error().message);
  }
  quotas.record_request_time(loop_.get_clock());
  apply_backpressure();
}

void Connection::accept_peer(const PeerHello& hello) {
  if (manager_.dependencies_.peers.is_isolated()) return close({});
  const Security& security = broker_.config.security;
  if ((security.is_enabled || security.broker) &&
      access.sasl.get_stage() != SaslExchange::Stage::authenticated_broker) {
    return close(
        fmt::format("PeerHello from node {} rejected: the connection is not authenticated with the cluster secret",
                    hello.source_node));
  }
  if (hello.destination_node != broker_.get_self() || hello.source_node == hello.destination_node ||
      !hello.source_node.is_valid()) {
    return close(fmt::format("node {} expects node {} at this address; check its --peers", hello.source_node,
                             hello.destination_node));
  }
  Job on_close = [this] { close({}); };
  if (hello.link_type == PeerHello::LinkType::control) {
    peer_ = manager_.dependencies_.peers.accept_connection(hello, stream_, std::move(on_close));
    return;
  }
  const auto session = std::make_shared<replication::FollowerSession>(
      loop_, manager_.dependencies_.replicas, stream_,
      replication::FollowerSession::Follower{hello.source_node, hello.epoch});
  session->start_session(std::move(on_close));
  peer_ = session;
}

void Connection::unblock_next_request(RequestSequence sequence) {
  if (blocking_request_ == sequence) blocking_request_.reset();
  apply_backpressure();
}

void Connection::send_response(RequestSequence sequence, std::optional<codec::Frame> response) {
  if (response) queued_response_bytes_ += response->size();
  pending_responses_[sequence - first_pending_sequence_] = {true, std::move(response)};
  for (; !pending_responses_.empty() && pending_responses_.front().is_complete;
       pending_responses_.pop_front(), ++first_pending_sequence_) {
    if (!pending_responses_.front().response) continue;
    queued_response_bytes_ -= pending_responses_.front().response->size();
    stream_->send_frame(std::move(*pending_responses_.front().response));
  }
  unblock_next_request(sequence);
  if (deferred_close_reason_ && pending_responses_.empty() && stream_->is_open()) close(*deferred_close_reason_);
}

void Connection::close_after_responses(std::string reason) {
  if (pending_responses_.empty()) return close(reason);
  deferred_close_reason_ = std::move(reason);
  apply_backpressure();
}

void Connection::apply_backpressure() {
  const bool is_full = blocking_request_ || deferred_close_reason_ ||
                       pending_responses_.size() >= max_pending_requests ||
                       queued_response_bytes_ + stream_->get_unsent_bytes() > max_unsent_bytes || is_throttled();
  is_full ? stream_->pause_reading() : stream_->resume_reading();
  update_memory_usage();
}

// A client that ignores the throttle time of a response gains nothing, because its next request is not read.
bool Connection::is_throttled() {
  const Instant end_time = quotas.get_throttle_end_time();
  if (end_time == Instant() || end_time <= loop_.now()) return false;
  if (std::exchange(throttle_end_time_, end_time) == end_time) return true;
  if (!throttle_timer_) throttle_timer_ = loop_.make_timer();
  throttle_timer_->set_deadline(end_time, [this] {
    throttle_end_time_ = {};
    is_active_ = true;
    apply_backpressure();
  });
  return true;
}

void Connection::update_memory_usage() {
  std::size_t memory_bytes =
      std::max(stream_->get_input_memory(), blocking_request_ ? request_size_ : 0) + queued_response_bytes_;
  if (stream_->get_unsent_bytes() > unaccounted_bytes) memory_bytes += stream_->get_output_memory();
  if (memory_bytes <= unaccounted_bytes || !stream_->is_open() || peer_) memory_bytes = 0;
  if (memory_bytes == 0 && memory_bytes_ == 0) return;
  if (memory_bytes_ == 0) last_progress_time_ = loop_.now();
  const auto memory_delta_bytes = static_cast<std::int64_t>(memory_bytes - std::exchange(memory_bytes_, memory_bytes));
  manager_.loops_[loop_index_].memory_bytes += memory_delta_bytes;
  if (memory_delta_bytes != 0) manager_.memory_bytes_ += memory_delta_bytes;
  stream_->set_retain_large_buffers(manager_.memory_bytes_ < manager_.max_memory_bytes_ / 2);
  if (memory_delta_bytes > 0) manager_.enforce_memory_limit(loop_index_);
}

void Connection::suspend_request(Instant deadline, Callback<bool> on_complete) {
  if (!stream_->is_open()) return loop_.post([cancelled_callback = std::move(on_complete)] {});
  if (!suspension_timer_) suspension_timer_ = loop_.make_timer();
  resume_callback_ = std::move(on_complete);
  suspension_timer_->set_deadline(deadline, [this] { resume_request(); });
}

void Connection::resume_request() {
  if (auto on_complete = std::exchange(resume_callback_, nullptr)) on_complete(true);
}

std::shared_ptr<replication::Watcher> Connection::make_watcher() { return std::make_shared<FetchWatcher>(*this); }

void Connection::on_closed(const Error& cause) {
  close(cause.code == ErrorCode::closed ? std::string_view() : cause.message);
}

// Rate-limits the log lines about clients that retry a failed authentication.
bool Connection::should_log(std::string_view reason) {
  if (is_accepted_client_) return true;
  auto& log_suppression_deadlines = manager_.loops_[loop_index_].log_suppression_deadlines;
  const Instant now = loop_.now();
  std::erase_if(log_suppression_deadlines, [&](const auto& entry) { return entry.second < now; });
  return log_suppression_deadlines.size() < max_logged_reasons &&
         log_suppression_deadlines.emplace(reason, now + log_suppression_interval).second;
}

void Connection::close(std::string_view reason) {
  if (!reason.empty() && should_log(reason))
    log::warn("closing the connection from {}: {}", get_remote_address().to_string(), reason);
  stream_->flush_output();
  stream_->close();
  update_memory_usage();
  manager_.loops_[loop_index_].pending_connections.erase(connection_number_);
  // Deferred, because the caller may be a request that removing the connection would destroy.
  loop_.post([self = shared_from_this()] {
    self->resume_callback_ = nullptr;
    if (self->share_session) self->share_session->close();
    self->manager_.remove_connection(*self);
  });
}

}  // namespace mq::broker
