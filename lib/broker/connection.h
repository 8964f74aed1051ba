#pragma once
#include <deque>
#include <map>
#include <set>

#include "async/task.h"
#include "broker/access/access.h"
#include "broker/quotas/quota_manager.h"
#include "network/stream.h"
#include "replication/change_notifier.h"

namespace mq::broker {

class ConnectionManager;
class FetchSession;
struct PeerHello;
class ShareSession;

// A client connection. Requests start in order, and responses are sent in order. Each request blocks the next request
// until it has a response or calls unblock_next_request(), as Produce does after its append.
class Connection final : public network::Stream::Listener, public std::enable_shared_from_this<Connection> {
 public:
  using RequestSequence = std::uint64_t;

  Connection(ConnectionManager& manager, std::size_t loop_index, std::shared_ptr<network::Stream> stream,
             Access access);

  [[nodiscard]] env::Loop& get_loop() const { return loop_; }
  [[nodiscard]] const env::Address& get_remote_address() const { return stream_->get_remote_address(); }
  [[nodiscard]] bool is_open() const { return stream_->is_open(); }
  // Counts from 1 in the order in which this process has accepted its connections.
  [[nodiscard]] std::uint64_t get_number() const { return connection_number_; }

  void unblock_next_request(RequestSequence sequence);
  // `response` is empty for a request that gets no response.
  void send_response(RequestSequence sequence, std::optional<codec::Frame> response);
  void close(std::string_view reason);
  // Reads no further request, and closes the connection once the started requests have their responses.
  void close_after_responses(std::string reason);

  // Suspends the blocking request, and calls `on_complete` at `deadline`, or when a watcher from make_watcher() is
  // woken. Closing the connection destroys `on_complete`.
  void suspend_request(Instant deadline, Callback<bool> on_complete);
  [[nodiscard]] std::shared_ptr<replication::Watcher> make_watcher();
  void resume_request();

  // Performs one step of the SASL exchange: see SaslExchange::evaluate_token.
  Task<Result<std::string>> evaluate_token(std::string token);

  Access access;
  ConnectionQuotas quotas;
  std::shared_ptr<FetchSession> fetch_session;
  std::shared_ptr<ShareSession> share_session;
  // For each producer and partition, the epoch and sequence of the earliest batch that got a retriable error.
  std::map<std::pair<ProducerId, TopicPartition>, std::pair<ProducerEpoch, std::int32_t>> awaited_retries;

 private:
  friend class ConnectionManager;
  class FetchWatcher;
  struct PendingResponse {
    bool is_complete = false;
    std::optional<codec::Frame> response;
  };

  void on_frame(SharedBytes frame) override;
  void on_closed(const Error& cause) override;
  void on_drained() override { apply_backpressure(); }
  void on_new_buffer() override { update_memory_usage(); }

  void handle_first_request(SharedBytes frame);
  Task<> evaluate_unframed_token(std::string token);
  void start_request(SharedBytes frame);
  Task<> start_when_serving(SharedBytes frame);
  void accept_peer(const PeerHello& hello);
  void apply_backpressure();
  [[nodiscard]] bool is_throttled();
  void update_memory_usage();
  [[nodiscard]] bool should_log(std::string_view reason);

  ConnectionManager& manager_;
  const BrokerState& broker_;
  std::size_t loop_index_;
  env::Loop& loop_;
  std::shared_ptr<network::Stream> stream_;
  std::shared_ptr<void> peer_;  // The stream's listener, if this is an inter-broker connection.
  std::uint64_t connection_number_ = 0;
  bool is_accepted_client_ = false;  // The client has sent a client request after any authentication.
  bool is_active_ = true;            // The connection has been active since the last check for idle connections.

  std::deque<PendingResponse> pending_responses_;
  std::optional<std::string> deferred_close_reason_;
  RequestSequence first_pending_sequence_ = 0;
  std::optional<RequestSequence> blocking_request_;
  std::size_t request_size_ = 0;           // The size of the blocking request.
  std::size_t queued_response_bytes_ = 0;  // The bytes of responses that wait for an earlier response.
  std::size_t memory_bytes_ = 0;           // The bytes that count against max.connections.bytes.
  Instant last_progress_time_;  // The time when the connection began to use `memory_bytes_`, or last started a request.
  Callback<bool> resume_callback_;
  std::unique_ptr<env::Timer> suspension_timer_;
  std::unique_ptr<env::Timer> throttle_timer_;
  Instant throttle_end_time_;  // The deadline of `throttle_timer_`.
};

}  // namespace mq::broker
