#include "network/link.h"

#include "base/log.h"

namespace mq::network {
namespace {

constexpr Duration connect_timeout = 1s;
constexpr Duration secure_connect_timeout = 3s;
constexpr Duration started_peer_connect_timeout = 100ms;
constexpr Duration authentication_retry_backoff = 1s;
// TCP retransmission backs off for minutes after a network partition. Counting pings instead of elapsed time prevents a
// local stall from being treated as a peer failure.
constexpr Duration ping_interval = 500ms;
constexpr int max_unanswered_pings = 6;
static_assert((max_unanswered_pings + 1) * ping_interval + secure_connect_timeout <= Link::max_reconnect_time);

}  // namespace

std::shared_ptr<Link> Link::open(env::Loop& loop, Route route, Handler& handler) {
  auto link = std::make_shared<Link>(loop, std::move(route), handler);
  link->start_connecting();
  return link;
}

Link::Link(env::Loop& loop, Route route, Handler& handler)
    : loop_(loop), route_(std::move(route)), handler_(handler), timer_(loop.make_timer()) {}

void Link::send_frame(codec::Frame frame) {
  if (stream_ && !break_if_blocked()) stream_->send_frame(std::move(frame));
}

// The handler is notified in a later job, because it may be the caller.
bool Link::break_if_blocked() {
  if (!route_.is_blocked || !route_.is_blocked->load(std::memory_order_relaxed)) return false;
  if (const auto stream = std::exchange(stream_, nullptr)) stream->close();
  timer_->set_deadline(loop_.now(), [this] { restart_connection({ErrorCode::closed, "this node is isolated"}); });
  return true;
}

void Link::reconnect_now() {
  if (is_backing_off_) start_connecting();
}

void Link::reconnect_to_started_peer() {
  if (is_backing_off_ || stream_) return reconnect_now();
  timer_->set_deadline(loop_.now() + started_peer_connect_timeout, [this] { start_connecting(); });
}

void Link::start_connecting() {
  is_backing_off_ = false;
  if (break_if_blocked()) return;
  const bool is_plaintext = !route_.security_config.tls && route_.security_config.mechanism.empty();
  timer_->set_deadline(loop_.now() + (is_plaintext ? connect_timeout : secure_connect_timeout),
                       [this] { restart_connection({ErrorCode::closed, "connection timed out"}); });
  connect_attempt_ =
      connect_to_broker(loop_, route_.address(), route_.security_config, max_frame_size, [this](auto stream) {
        if (!stream) return restart_connection(stream.error());
        const auto self = shared_from_this();
        stream_ = std::move(*stream);
        stream_->set_listener(self);
        stream_->send_frame(route_.hello());
        unanswered_pings_ = 0;
        last_authentication_error_.clear();
        send_ping();
        handler_.on_connected();
      });
}

void Link::send_ping() {
  if (++unanswered_pings_ > max_unanswered_pings)
    return restart_connection(
        {ErrorCode::closed, fmt::format("no response to {} consecutive pings", max_unanswered_pings)});
  stream_->send_frame({});
  timer_->set_deadline(loop_.now() + ping_interval, [this] { send_ping(); });
}

void Link::on_frame(SharedBytes frame) {
  if (break_if_blocked()) return;
  unanswered_pings_ = 0;
  retry_backoff_ = {};
  if (frame.size() > 0) handler_.on_frame(std::move(frame));
}

void Link::restart_connection(const Error& cause) {
  const auto self = shared_from_this();
  if (const auto stream = std::exchange(stream_, nullptr)) stream->close();
  connect_attempt_.reset();
  is_backing_off_ = true;
  if (cause.code == ErrorCode::sasl_authentication_failed) {
    if (std::exchange(last_authentication_error_, cause.message) != cause.message)
      log::error("inter-broker connection failed: {}", cause.message);
    retry_backoff_ = authentication_retry_backoff;
  }
  timer_->set_deadline(loop_.now() + retry_backoff_, [this] { start_connecting(); });
  retry_backoff_ = std::min<Duration>(2 * retry_backoff_ + 1ms, max_retry_backoff_);
  handler_.on_disconnected(cause);
}

}  // namespace mq::network
