#include "client/connection.h"

#include "base/diagnostics.h"
#include "network/authenticate.h"
#include "protocol/messages/security.h"

namespace mq::client {
namespace {

using protocol::ApiVersionsRequest;

constexpr std::size_t max_response_size = std::size_t{1} << 28;
constexpr Duration connect_timeout = 4s;
constexpr Duration throttle_notice_threshold = 5s;
// Kafka rejects a re-authentication within this interval after the previous authentication.
constexpr Duration min_reauthentication_interval = 1s;
constexpr std::string_view software_version = "1";

}  // namespace

Connection::Connection(env::Loop& loop, env::Address address, std::string client_id,
                       security::ClientSecurityConfig security_config, ClusterIdCheck check_cluster_id,
                       bool is_advertised)
    : scope_(loop),
      address_(std::move(address)),
      client_id_(std::move(client_id)),
      security_config_(std::move(security_config)),
      check_cluster_id_(std::move(check_cluster_id)),
      is_advertised_(is_advertised),
      timer_(loop.make_timer()) {}

void Connection::enqueue_request(const protocol::Api& api, RequestOptions request_options, RequestEncoder encode,
                                 ResponseDecoder decode) {
  const Instant now = scope_.now();
  if (get_pending_count() == 0) last_receive_time_ = now;
  PendingRequest pending_request{&api,
                                 request_options.max_version,
                                 0,
                                 now + request_options.timeout,
                                 std::move(encode),
                                 std::move(decode),
                                 request_options.timeout};
  schedule_deadline_check(pending_request.deadline);
  unsent_requests_.push_back(std::move(pending_request));
  state_ == State::closed ? start_connecting() : transmit_unsent_requests();
}

void Connection::start_connecting() {
  state_ = State::connecting;
  connect_deadline_ = scope_.now() + connect_timeout;
  schedule_deadline_check(connect_deadline_);
  // SASL follows ApiVersions, which tells whether SaslAuthenticate can report a session lifetime.
  pending_handshake_ = network::connect_to_broker(scope_.get_loop(), address_, {.tls = security_config_.tls},
                                                  max_response_size, [this](auto stream) {
                                                    if (!stream) return close_connection(stream.error());
                                                    stream_ = std::move(*stream);
                                                    stream_->set_listener(weak_from_this());
                                                    send_api_versions(ApiVersionsRequest::api.first_flexible_version);
                                                  });
}

void Connection::send_api_versions(codec::Version version) {
  state_ = State::negotiating;
  api_versions_version_ = version;
  stream_->send_frame(
      protocol::encode_request(ApiVersionsRequest{"mq", std::string(software_version)}, version, 0, client_id_));
}

void Connection::on_api_versions_response(const SharedBytes& frame) {
  // A broker that does not support the version responds with version 0.
  auto api_versions = protocol::decode_response<ApiVersionsRequest>(frame, api_versions_version_);
  if (!api_versions || api_versions->error != ErrorCode::none) {
    if (api_versions_version_ > 0) return send_api_versions(0);
    return close_connection(
        {ErrorCode::network_exception, fmt::format("{} does not use the Kafka protocol", address_.to_string())});
  }
  api_versions_ = std::move(*api_versions);
  security_config_.mechanism.empty() ? finish_handshake() : start_authentication();
}

void Connection::start_authentication() {
  const bool is_reauthentication = std::exchange(state_, State::authenticating) == State::ready;
  const auto version_range = std::ranges::find(api_versions_.apis, protocol::SaslAuthenticateRequest::api.key,
                                               &protocol::ApiVersionsResponse::Range::key);
  const codec::Version version = version_range != api_versions_.apis.end() && version_range->max_version >= 1 ? 1 : 0;
  const auto on_result = [this, is_reauthentication, start_time = scope_.now()](const Result<Millis>& lifetime) {
    if (!lifetime) return close_connection(lifetime.error());
    authentication_time_ = scope_.now();
    // The last quarter of the lifetime is the margin for requests in transit. The limit prevents an overflow.
    reauthentication_time_ = *lifetime > 0ms ? start_time + std::min<Millis>(*lifetime, 24h) * 3 / 4 : Instant::max();
    session_expiry_time_ = *lifetime > 0ms ? start_time + std::min<Millis>(*lifetime, 24h) : Instant::max();
    must_send_next_ = true;
    stream_->set_listener(weak_from_this());
    is_reauthentication ? start_transmitting() : finish_handshake();
  };
  pending_handshake_ =
      network::authenticate_stream(scope_.get_loop(), stream_, address_, security_config_, version, on_result);
}

void Connection::finish_handshake() {
  if (has_received_response_ && check_cluster_id_) return verify_cluster_id();
  start_transmitting();
}

void Connection::verify_cluster_id() {
  using protocol::MetadataRequest;
  state_ = State::verifying;
  const auto on_response = [this](Result<SharedBytes> frame, codec::Version version) {
    if (!frame) return;  // The waiting requests have failed with the same error.
    const auto response = protocol::decode_response<MetadataRequest>(std::move(*frame), version);
    if (!response) return close_connection(make_decode_error(MetadataRequest::api, response.error()));
    const Result<> check_result = check_cluster_id_(response->cluster_id);
    check_result ? start_transmitting() : close_connection(check_result.error());
  };
  const MetadataRequest request{.topics = std::vector<MetadataRequest::Topic>()};
  transmit_request(
      {&MetadataRequest::api, codec::unbounded_version, 0, Instant::max(), make_encoder(request), on_response});
}

void Connection::start_transmitting() {
  state_ = State::ready;
  transmit_unsent_requests();
}

void Connection::transmit_unsent_requests() {
  while (state_ == State::ready && !unsent_requests_.empty()) {
    const bool expects_response = static_cast<bool>(unsent_requests_.front().decode);
    if (!must_send_next_) {
      const Instant now = scope_.now();
      if (now < throttle_end_time_) return schedule_deadline_check(throttle_end_time_);
      if (now >= reauthentication_time_) return in_flight_requests_.empty() ? start_reauthentication() : void();
      // A request without a response that is pipelined behind a throttled request could be read after the session has
      // expired, and be dropped silently.
      if (!expects_response && !in_flight_requests_.empty() && reauthentication_time_ != Instant::max()) return;
    }
    must_send_next_ = !expects_response;
    PendingRequest pending_request = std::move(unsent_requests_.front());
    unsent_requests_.pop_front();
    transmit_request(std::move(pending_request));
  }
}

void Connection::start_reauthentication() {
  if (scope_.now() - authentication_time_ >= min_reauthentication_interval) return start_authentication();
  std::exchange(stream_, nullptr)->close();
  start_connecting();
}

void Connection::start_throttle(Millis throttle_time) {
  throttle_end_time_ = scope_.now() + throttle_time;
  const Duration previous_total = std::exchange(total_throttle_time_, total_throttle_time_ + throttle_time);
  if (previous_total <= throttle_notice_threshold && total_throttle_time_ > throttle_notice_threshold) {
    print_diagnostic(
        fmt::format("waiting for {}, which throttles this client because a quota is exceeded", address_.to_string()));
  }
}

void Connection::transmit_request(PendingRequest pending_request) {
  const protocol::Api& api = *pending_request.api;
  const auto version_range = std::ranges::find(api_versions_.apis, api.key, &protocol::ApiVersionsResponse::Range::key);
  if (version_range != api_versions_.apis.end())
    pending_request.version = std::min({pending_request.version, version_range->max_version, api.get_client_version()});
  if (version_range == api_versions_.apis.end() ||
      pending_request.version < std::max(version_range->min_version, api.versions.min_version)) {
    return scope_.post([this, name = api.name, decode = std::move(pending_request.decode)]() mutable {
      if (decode)
        decode(make_error(ErrorCode::unsupported_version, "{} does not support {}", address_.to_string(), name), 0);
    });
  }
  pending_request.id = last_correlation_id_ = last_correlation_id_ % std::numeric_limits<std::int32_t>::max() + 1;
  stream_->send_frame(
      std::exchange(pending_request.encode, nullptr)(pending_request.version, pending_request.id, client_id_));
  if (pending_request.decode) in_flight_requests_.push_back(std::move(pending_request));
}

void Connection::on_frame(SharedBytes frame) {
  last_receive_time_ = scope_.now();
  if (state_ == State::negotiating) return on_api_versions_response(frame);
  if (in_flight_requests_.empty() || frame.size() < 4 ||
      load_big_endian<std::int32_t>(frame.bytes.data()) != in_flight_requests_.front().id) {
    return abort_connection("the response's correlation id matches no pending request");
  }
  PendingRequest pending_request = std::move(in_flight_requests_.front());
  in_flight_requests_.pop_front();
  has_received_response_ = true;
  last_response_time_ = last_receive_time_;
  pending_request.decode(std::move(frame), pending_request.version);
  transmit_unsent_requests();
}

void Connection::on_closed(const Error& cause) {
  if (cause.code == ErrorCode::sasl_authentication_failed) {
    return close_connection({cause.code, fmt::format("cannot connect to {}: {}", address_.to_string(), cause.message)});
  }
  // A broker can report a security protocol mismatch only by closing the connection.
  const bool lacks_tls = state_ == State::negotiating && !security_config_.tls;
  if (lacks_tls && !has_received_response_ && !security_config_.mechanism.empty()) {
    return abort_connection(cause.message + "; if it uses TLS, set security.protocol to SASL_SSL");
  }
  const bool lacks_authentication = state_ == State::ready && security_config_.mechanism.empty();
  const char* hint = has_received_response_ ? ""
                     : lacks_tls            ? " (if it uses TLS, name a profile with security.protocol)"
                     : lacks_authentication ? " (if it requires authentication, name a profile with sasl.username)"
                                            : "";
  abort_connection(cause.message + hint);
}

void Connection::abort_connection(std::string_view reason) {
  close_connection({ErrorCode::network_exception, fmt::format("lost {}: {}", address_.to_string(), reason)});
}

void Connection::flush_requests() {
  if (stream_) stream_->flush_output();
}

void Connection::schedule_deadline_check(Instant deadline) {
  if (deadline >= next_deadline_check_) return;
  next_deadline_check_ = deadline;
  timer_->set_deadline(deadline, [this] { check_deadlines(); });
}

void Connection::check_deadlines() {
  next_deadline_check_ = Instant::max();
  transmit_unsent_requests();
  Instant earliest_deadline = state_ == State::connecting ? connect_deadline_ : Instant::max();
  for (const auto* queue : {&unsent_requests_, &in_flight_requests_}) {
    for (const PendingRequest& pending_request : *queue) {
      earliest_deadline = std::min(
          earliest_deadline, std::max(pending_request.deadline, get_last_activity_time() + pending_request.timeout));
    }
  }
  if (earliest_deadline > scope_.now()) return schedule_deadline_check(earliest_deadline);
  close_connection({ErrorCode::request_timed_out, fmt::format("{} does not respond", address_.to_string())});
}

void Connection::close_connection(const Error& cause) {
  was_closed_after_session_expiry_ =
      state_ == State::ready && cause.code == ErrorCode::network_exception && scope_.now() >= session_expiry_time_;
  const bool is_unreachable = std::exchange(state_, State::closed) == State::connecting && !has_received_response_;
  must_send_next_ = false;
  pending_handshake_.reset();
  if (const auto stream = std::exchange(stream_, nullptr)) stream->close();
  const auto fail_requests = [this](std::deque<PendingRequest>& queue, const Error& error) {
    for (PendingRequest& pending_request : std::exchange(queue, {})) {
      if (pending_request.decode)
        scope_.post([decode = std::move(pending_request.decode), error]() mutable { decode(make_error(error), 0); });
    }
  };
  fail_requests(in_flight_requests_, cause);
  const bool is_fatal = cause.code == ErrorCode::sasl_authentication_failed;
  const char* hint = is_unreachable && is_advertised_
                         ? " (the cluster advertised this address; if the broker is up, check its --advertise or "
                           "advertised.listeners)"
                         : "";
  fail_requests(unsent_requests_, {is_fatal ? cause.code : ErrorCode::connection_refused, cause.message + hint});
}

int Connection::get_feature_level(std::string_view name) const {
  if (!api_versions_.finalized_features) return 0;
  for (const auto& feature : *api_versions_.finalized_features) {
    if (feature.name == name) return feature.max_version;
  }
  return 0;
}

Error Connection::make_decode_error(const protocol::Api& api, const Error& cause) const {
  return {cause.code,
          fmt::format("cannot decode the response from {} to {}: {}", address_.to_string(), api.name, cause.message)};
}

}  // namespace mq::client
