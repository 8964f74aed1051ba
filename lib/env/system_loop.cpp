#include "env/system_loop.h"

#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <asio/defer.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>
#include <csignal>
#include <list>
#include <system_error>

namespace mq::env {
namespace {

using asio::ip::tcp;
// A concrete executor type avoids type erasure in every operation.
using Context = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, Context>;
using SteadyTimer = asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<Instant::clock>, Context>;

// Asio still calls a handler whose operation completed before it was cancelled. Callbacks are therefore stored in a
// shared slot, which their owner can clear.
template <class Function>
using Slot = std::shared_ptr<Function>;

template <class Function, class... Args>
void call_once(const Slot<Function>& slot, Args&&... args) {
  if (Function function = std::exchange(*slot, nullptr)) function(std::forward<Args>(args)...);
}

class SystemTimer final : public Timer {
 public:
  explicit SystemTimer(asio::io_context& context) : timer_(context) {}
  ~SystemTimer() override { cancel(); }

  void set_deadline(Instant deadline, Job job) override {
    cancel();
    job_ = std::make_shared<Job>(std::move(job));
    timer_.expires_at(deadline);
    timer_.async_wait([job = job_](asio::error_code) { call_once(job); });
  }

  void cancel() override {
    if (const auto job = std::exchange(job_, nullptr)) *job = nullptr;
  }

 private:
  SteadyTimer timer_;
  Slot<Job> job_;
};

class SystemSocket final : public Socket {
 public:
  explicit SystemSocket(TcpSocket socket) : socket_(std::move(socket)) {
    asio::error_code ignored_error;
    std::ignore = socket_.set_option(tcp::no_delay(true), ignored_error);
    std::ignore = socket_.set_option(tcp::socket::keep_alive(true), ignored_error);
    std::ignore = socket_.non_blocking(true, ignored_error);
    tcp::endpoint peer = socket_.remote_endpoint(ignored_error);
    // A listener on [::] sees IPv4 clients under IPv6 names, which no ACL would match.
    if (peer.address().is_v6() && peer.address().to_v6().is_v4_mapped()) {
      peer.address(asio::ip::make_address_v4(asio::ip::v4_mapped, peer.address().to_v6()));
    }
    remote_address_ = {peer.address().to_string(), peer.port()};
    // Loopback has no congestion, and the pacing of BBR, if that is the default, reduces throughput by a third.
    constexpr std::string_view congestion_algorithm = "reno";
    if (peer.address().is_loopback()) {
      setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_CONGESTION, congestion_algorithm.data(),
                 congestion_algorithm.size());
    }
  }

  ~SystemSocket() override {
    *on_read_ = nullptr;
    *on_writable_ = nullptr;
  }

  void read(std::span<char> destination, Callback<Result<std::size_t>> on_complete) override {
    *on_read_ = std::move(on_complete);
    socket_.async_read_some(asio::buffer(destination.data(), destination.size()), [on_read = on_read_](
                                                                                      asio::error_code error,
                                                                                      std::size_t count) {
      if (!error) return call_once(on_read, count);
      call_once(on_read, make_error(ErrorCode::closed, "the connection was closed during a read: {}", error.message()));
    });
  }

  Result<std::size_t> write(std::span<const std::string_view> buffers) override {
    std::array<iovec, 64> vectors;
    msghdr message{.msg_iov = vectors.data(), .msg_iovlen = std::min(buffers.size(), vectors.size())};
    for (std::size_t i = 0; i < message.msg_iovlen; ++i) {
      vectors[i] = {const_cast<char*>(buffers[i].data()), buffers[i].size()};
    }
    return check_write_result(sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL));
  }

  Result<std::size_t> send_file(const FileSlice& slice) override {
    off_t position = slice.position;
    const ssize_t count = sendfile(socket_.native_handle(), slice.file->get_descriptor(), &position, slice.size);
    if (count == 0) {
      return make_error(ErrorCode::closed, "cannot send {} bytes from position {}: the file was truncated", slice.size,
                        slice.position);
    }
    return check_write_result(count);
  }

  void notify_when_writable(Job job) override {
    *on_writable_ = std::move(job);
    socket_.async_wait(tcp::socket::wait_write, [job = on_writable_](asio::error_code) { call_once(job); });
  }

  Address get_remote_address() const override { return remote_address_; }

 private:
  static Result<std::size_t> check_write_result(ssize_t count) {
    if (count >= 0) return count;
    if (errno == EAGAIN || errno == EINTR) return 0;
    return make_error(ErrorCode::closed, "the connection was closed during a write: {}",
                      std::generic_category().message(errno));
  }

  TcpSocket socket_;
  Address remote_address_;
  Slot<Callback<Result<std::size_t>>> on_read_ = std::make_shared<Callback<Result<std::size_t>>>();
  Slot<Job> on_writable_ = std::make_shared<Job>();
};

using ConnectCallback = Callback<Result<std::unique_ptr<Socket>>>;

// Connects to the first endpoint of an address that accepts the connection. An endpoint that drops packets delays the
// next attempt only by `attempt_delay` (RFC 8305).
class Connector : public std::enable_shared_from_this<Connector> {
 public:
  Connector(asio::io_context& context, Address address, ConnectCallback on_complete)
      : context_(context), address_(std::move(address)), on_complete_(std::move(on_complete)), timer_(context) {}

  void start_connecting(std::vector<tcp::endpoint> endpoints) {
    endpoints_ = std::move(endpoints);
    if (endpoints_.empty()) return report_failure(asio::error::host_not_found);
    start_next_attempt();
  }

  void report_failure(asio::error_code error) {
    const auto code = error == asio::error::connection_refused ? ErrorCode::connection_refused : ErrorCode::closed;
    std::exchange(on_complete_,
                  nullptr)(make_error(code, "cannot connect to {}: {}", address_.to_string(), error.message()));
  }

 private:
  static constexpr Duration attempt_delay = 250ms;

  void start_next_attempt() {
    if (!on_complete_ || sockets_.size() == endpoints_.size()) return;
    const tcp::endpoint& endpoint = endpoints_[sockets_.size()];
    TcpSocket& socket = sockets_.emplace_back(context_);
    socket.async_connect(endpoint, [self = shared_from_this(), &socket](asio::error_code error) {
      self->finish_attempt(socket, error);
    });
    if (sockets_.size() == endpoints_.size()) return;
    timer_.expires_after(attempt_delay);
    timer_.async_wait([self = shared_from_this()](asio::error_code error) {
      if (!error) self->start_next_attempt();
    });
  }

  void finish_attempt(TcpSocket& socket, asio::error_code error) {
    if (!on_complete_) return;
    // With nothing listening on a local port, the kernel can connect a socket to itself.
    asio::error_code ignored_error;
    if (!error && socket.local_endpoint(ignored_error) == socket.remote_endpoint(ignored_error)) {
      error = asio::error::connection_refused;
    }
    if (error) {
      std::ignore = socket.close(ignored_error);
      return ++failure_count_ == endpoints_.size() ? report_failure(error) : start_next_attempt();
    }
    auto connected_socket = std::make_unique<SystemSocket>(std::move(socket));
    for (TcpSocket& other_socket : sockets_) std::ignore = other_socket.close(ignored_error);
    std::exchange(on_complete_, nullptr)(std::move(connected_socket));
  }

  asio::io_context& context_;
  Address address_;
  ConnectCallback on_complete_;
  SteadyTimer timer_;
  std::vector<tcp::endpoint> endpoints_;
  std::list<TcpSocket> sockets_;
  std::size_t failure_count_ = 0;
};

class AsioLoop final : public SystemLoop {
 public:
  // SIGPIPE is ignored because sendfile has no MSG_NOSIGNAL flag.
  AsioLoop() { std::signal(SIGPIPE, SIG_IGN); }

  void run() override {
    auto work_guard = asio::make_work_guard(context_);
    current_loop_ = this;
    context_.run();
    current_loop_ = nullptr;
    // Releasing `work_guard` stops the context, so it must precede restart().
    work_guard.reset();
    context_.restart();
  }
  void stop() override { context_.stop(); }

  Clock& get_clock() override { return get_system_clock(); }
  void post(Job job) override { asio::post(context_, std::move(job)); }
  std::unique_ptr<Timer> make_timer() override { return std::make_unique<SystemTimer>(context_); }

  void post_after(Duration delay, Job job) override {
    auto timer = std::make_unique<SteadyTimer>(context_, delay);
    SteadyTimer& pending_timer = *timer;
    pending_timer.async_wait([timer = std::move(timer), job = std::move(job)](asio::error_code) mutable { job(); });
  }

  void connect(const Address& address, ConnectCallback on_complete) override {
    auto connector = std::make_shared<Connector>(context_, address, std::move(on_complete));
    // A numeric address bypasses the resolver, which would start a thread.
    asio::error_code parse_error;
    const tcp::endpoint endpoint(asio::ip::make_address(address.host, parse_error), address.port);
    if (!parse_error) return connector->start_connecting({endpoint});
    resolver_.async_resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service,
                            [connector](asio::error_code error, const tcp::resolver::results_type& results) {
                              if (error) return connector->report_failure(error);
                              std::vector<tcp::endpoint> endpoints;
                              for (const auto& result : results) endpoints.push_back(result.endpoint());
                              connector->start_connecting(std::move(endpoints));
                            });
  }

  void accept(Descriptor listening_descriptor, std::move_only_function<void(Descriptor)> on_accept) override {
    ListeningSocket& listening_socket = listening_sockets_.emplace_back(
        tcp::acceptor(context_, tcp::v4(), listening_descriptor.release()), std::move(on_accept));
    listening_socket.acceptor.non_blocking(true);
    accept_pending(listening_socket);
  }

  Result<std::unique_ptr<Socket>> adopt_socket(Descriptor connected_socket) override {
    TcpSocket socket(context_);
    asio::error_code error;
    std::ignore = socket.assign(tcp::v4(), connected_socket.get(), error);
    if (error) return make_system_error(error.value(), "watch", "a connection");
    std::ignore = connected_socket.release();
    return std::make_unique<SystemSocket>(std::move(socket));
  }

  void on_signals(std::initializer_list<int> signals, std::move_only_function<void(int)> on_signal) override {
    signals_.emplace(context_);
    for (const int signal : signals) signals_->add(signal);
    on_signal_ = std::move(on_signal);
    await_signal();
  }

 private:
  struct ListeningSocket {
    tcp::acceptor acceptor;
    std::move_only_function<void(Descriptor)> on_accept;
  };

  void accept_pending(ListeningSocket& listening_socket) {
    while (Descriptor connected_socket{
        accept4(listening_socket.acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      listening_socket.on_accept(std::move(connected_socket));
    }
    // When descriptors are exhausted the listener stays readable, so waiting for readability would spin.
    if (errno != EAGAIN) return post_after(20ms, [this, &listening_socket] { accept_pending(listening_socket); });
    listening_socket.acceptor.async_wait(tcp::acceptor::wait_read, [this, &listening_socket](asio::error_code error) {
      if (!error) accept_pending(listening_socket);
    });
  }

  void await_signal() {
    signals_->async_wait([this](asio::error_code error, int signal) {
      if (error) return;
      await_signal();
      on_signal_(signal);
    });
  }

  asio::io_context context_{1};
  tcp::resolver resolver_{context_};
  std::list<ListeningSocket> listening_sockets_;
  std::optional<asio::signal_set> signals_;
  std::move_only_function<void(int)> on_signal_;
};

class ThreadPool final : public Executor {
 public:
  explicit ThreadPool(std::size_t thread_count) : pool_(thread_count) {}
  ~ThreadPool() override { pool_.join(); }
  void post(Job job) override { asio::post(pool_, std::move(job)); }
  void defer(Job job) override { asio::defer(pool_, std::move(job)); }

 private:
  asio::thread_pool pool_;
};

}  // namespace

std::unique_ptr<SystemLoop> SystemLoop::make() { return std::make_unique<AsioLoop>(); }

std::unique_ptr<Executor> make_thread_pool(std::size_t thread_count) {
  return std::make_unique<ThreadPool>(thread_count);
}

}  // namespace mq::env
