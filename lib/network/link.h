#pragma once
#include <atomic>
#include <functional>

#include "network/broker_connect.h"

namespace mq::network {

// An inter-broker connection that reconnects after an error or unanswered pings. A ping is an empty frame, which the
// peer echoes.
class Link final : public Stream::Listener, public std::enable_shared_from_this<Link> {
 public:
  struct Route {
    std::function<env::Address()> address;  // Called for each connection attempt.
    std::function<codec::Frame()> hello;    // The first frame of each connection.
    security::ClientSecurityConfig security_config;
    const std::atomic<bool>* is_blocked = nullptr;  // While it is true, the link is broken and cannot connect.
  };

  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void on_connected() = 0;
    virtual void on_frame(SharedBytes /*frame*/) {}
    // Called after each broken connection and each failed connection attempt.
    virtual void on_disconnected(const Error& cause) = 0;
  };

  static constexpr std::size_t max_frame_size = std::size_t{1} << 30;
  // The longest time that a link needs to notice that its peer has restarted, and to connect again.
  static constexpr Duration max_reconnect_time = 7s;

  // Starts connecting. `handler` must own the link.
  [[nodiscard]] static std::shared_ptr<Link> open(env::Loop& loop, Route route, Handler& handler);
  Link(env::Loop& loop, Route route, Handler& handler);

  [[nodiscard]] bool is_connected() const { return stream_ != nullptr; }
  // Discards `frame` if there is no connection.
  void send_frame(codec::Frame frame);
  // Skips the reconnect backoff, for a peer that is known to be available again.
  void reconnect_now();
  // Like reconnect_now(), but also repeats a pending attempt soon, since it may have begun while the peer's machine was
  // down.
  void reconnect_to_started_peer();
  // Raises the maximum backoff, for a peer that is not expected to return. reconnect_now() still reconnects
  // immediately.
  void suspend_reconnects() { max_retry_backoff_ = 10min; }
  void restart_connection(const Error& cause);

 private:
  [[nodiscard]] bool break_if_blocked();
  void start_connecting();
  void send_ping();
  void on_frame(SharedBytes frame) override;
  void on_closed(const Error& cause) override { restart_connection(cause); }

  env::Loop& loop_;
  Route route_;
  Handler& handler_;
  std::unique_ptr<env::Timer> timer_;
  std::shared_ptr<Stream> stream_;
  std::shared_ptr<void> connect_attempt_;
  Duration max_retry_backoff_ = 100ms;
  std::string last_authentication_error_;  // The last error that was logged.
  bool is_backing_off_ = false;
  Duration retry_backoff_{};
  int unanswered_pings_ = 0;
};

}  // namespace mq::network
