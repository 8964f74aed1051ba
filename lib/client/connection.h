#pragma once
#include <deque>

#include "async/scope.h"
#include "network/broker_connect.h"
#include "protocol/messages/cluster.h"

namespace mq::client {

template <class Request>
using ResponseResult = Result<typename Request::Response>;

// Sends requests to one address, each in the highest version that the client and the broker support. Responses arrive
// in order. The socket is connected on demand. A disconnection fails all pending requests: with connection_refused if
// the request was not sent, and otherwise with network_exception or request_timed_out. Requests are queued while the
// broker throttles the connection (KIP-219) and while a SASL session is renewed (KIP-368). A request's timeout excludes
// throttling, and restarts with each response to an earlier request.
class Connection : public network::Stream::Listener, public std::enable_shared_from_this<Connection> {
 public:
  struct RequestOptions {
    Duration timeout = 30s;
    codec::Version max_version = codec::unbounded_version;
  };

  using ClusterIdCheck = std::function<Result<>(const protocol::OptionalString& cluster_id)>;

  // `is_advertised` means that `address` comes from the cluster's metadata, which connection errors then state.
  // After a reconnection another process may be listening, so no request is sent until `check_cluster_id` has passed.
  Connection(env::Loop& loop, env::Address address, std::string client_id,
             security::ClientSecurityConfig security_config = {}, ClusterIdCheck check_cluster_id = {},
             bool is_advertised = false);

  // `on_complete` is called in a later loop iteration, or never if the connection is destroyed first.
  template <class Request>
  void submit_request(Request request, RequestOptions request_options,
                      std::type_identity_t<Callback<ResponseResult<Request>>> on_complete) {
    enqueue_request(
        Request::api, request_options, make_encoder(std::move(request)),
        [this, on_complete = std::move(on_complete)](Result<SharedBytes> frame, codec::Version version) mutable {
          if (!frame) return on_complete(make_error(std::move(frame.error())));
          ResponseResult<Request> response = protocol::decode_response<Request>(std::move(*frame), version);
          if (!response) response.error() = make_decode_error(Request::api, response.error());
          if constexpr (requires { response->throttle_ms; }) {
            if (response && response->throttle_ms > 0) start_throttle(Millis(response->throttle_ms));
          }
          on_complete(std::move(response));
        });
  }

  // Sends a request that has no response.
  template <class Request>
  void send_without_response(Request request, RequestOptions request_options) {
    enqueue_request(Request::api, request_options, make_encoder(std::move(request)), nullptr);
  }

  template <class Request>
  Task<ResponseResult<Request>> send_request(Request request, RequestOptions request_options) {
    co_return co_await await_callback<ResponseResult<Request>>([&](Callback<ResponseResult<Request>> on_complete) {
      submit_request(std::move(request), request_options, std::move(on_complete));
    });
  }

  // Writes buffered requests now instead of at the end of the loop iteration.
  void flush_requests();
  // Closes the socket and fails all pending requests.
  void abort_connection(std::string_view reason);

  [[nodiscard]] const env::Address& get_address() const { return address_; }
  [[nodiscard]] std::size_t get_pending_count() const { return unsent_requests_.size() + in_flight_requests_.size(); }
  // Returns whether the SASL session had expired when the connection was last closed.
  [[nodiscard]] bool was_closed_after_session_expiry() const { return was_closed_after_session_expiry_; }
  // Returns the time spent waiting for the next response, or zero if no request is pending.
  [[nodiscard]] Duration get_response_wait_time() const {
    return get_pending_count() == 0
               ? Duration{}
               : std::max(Duration{}, scope_.now() - std::max(last_receive_time_, throttle_end_time_));
  }
  // Returns the time of the last response, or the end of the throttle that the response announced, which may be in the
  // future.
  [[nodiscard]] Instant get_last_activity_time() const { return std::max(last_response_time_, throttle_end_time_); }
  // Returns the finalized level of the feature `name`, such as "transaction.version", as of the last handshake, or 0 if
  // it has no level.
  [[nodiscard]] int get_feature_level(std::string_view name) const;

 private:
  using RequestEncoder = std::move_only_function<codec::Frame(codec::Version, std::int32_t, const std::string&)>;
  using ResponseDecoder = std::move_only_function<void(Result<SharedBytes>, codec::Version)>;
  struct PendingRequest {
    const protocol::Api* api = nullptr;
    codec::Version version = 0;
    std::int32_t id = 0;
    Instant deadline;
    RequestEncoder encode;
    ResponseDecoder decode;
    Duration timeout{};
  };
  enum class State { closed, connecting, negotiating, authenticating, verifying, ready };

  template <class Request>
  static RequestEncoder make_encoder(Request request) {
    return [request = std::move(request)](codec::Version version, std::int32_t correlation_id,
                                          const std::string& client_id) {
      return protocol::encode_request(request, version, correlation_id, client_id);
    };
  }

  void enqueue_request(const protocol::Api& api, RequestOptions request_options, RequestEncoder encode,
                       ResponseDecoder decode);
  void start_connecting();
  void send_api_versions(codec::Version version);
  void on_api_versions_response(const SharedBytes& frame);
  void start_authentication();
  void finish_handshake();
  void verify_cluster_id();
  void start_transmitting();
  void transmit_unsent_requests();
  void start_reauthentication();
  void start_throttle(Millis throttle_time);
  void transmit_request(PendingRequest pending_request);
  void on_frame(SharedBytes frame) override;
  void on_closed(const Error& cause) override;
  void schedule_deadline_check(Instant deadline);
  void check_deadlines();
  void close_connection(const Error& cause);
  [[nodiscard]] Error make_decode_error(const protocol::Api& api, const Error& cause) const;

  async::Scope scope_;
  env::Address address_;
  std::string client_id_;
  security::ClientSecurityConfig security_config_;
  ClusterIdCheck check_cluster_id_;
  bool is_advertised_;
  State state_ = State::closed;
  std::shared_ptr<void> pending_handshake_;
  bool has_received_response_ = false;
  codec::Version api_versions_version_ = 0;
  protocol::ApiVersionsResponse api_versions_;
  std::int32_t last_correlation_id_ = 0;
  Instant last_receive_time_;
  Instant last_response_time_;
  Instant throttle_end_time_;
  Duration total_throttle_time_{};
  Instant authentication_time_;
  Instant reauthentication_time_ = Instant::max();
  Instant session_expiry_time_ = Instant::max();
  bool was_closed_after_session_expiry_ = false;
  // Forces the next request to be sent. It is set after authentication, to guarantee progress, and after
  // send_without_response(), whose request is confirmed by the next request.
  bool must_send_next_ = false;
  Instant connect_deadline_;
  Instant next_deadline_check_ = Instant::max();
  std::deque<PendingRequest> unsent_requests_;
  std::deque<PendingRequest> in_flight_requests_;
  std::unique_ptr<env::Timer> timer_;
  std::shared_ptr<network::Stream> stream_;
};

}  // namespace mq::client
