#include "http/server.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace mq::http {
namespace {

// The first byte of a TLS connection, which no HTTP request starts with.
constexpr char tls_handshake_record_type = 0x16;

// A socket whose reads first return `prefix`: the bytes that were read from it to detect TLS.
class PrefixedSocket final : public env::Socket {
 public:
  PrefixedSocket(env::Loop& loop, std::unique_ptr<env::Socket> socket, std::string_view prefix)
      : loop_(loop), prefix_(std::make_shared<std::string>(prefix)), socket_(std::move(socket)) {}

  void read(std::span<char> destination, Callback<Result<std::size_t>> on_complete) override {
    if (prefix_->empty()) return socket_->read(destination, std::move(on_complete));
    const std::size_t size = prefix_->copy(destination.data(), destination.size());
    prefix_->erase(0, size);
    // A socket must not invoke a callback after its destruction.
    loop_.post([lifetime = std::weak_ptr(prefix_), size, on_complete = std::move(on_complete)]() mutable {
      if (!lifetime.expired()) on_complete(size);
    });
  }
  Result<std::size_t> write(std::span<const std::string_view> buffers) override { return socket_->write(buffers); }
  Result<std::size_t> send_file(const env::FileSlice& slice) override { return socket_->send_file(slice); }
  void notify_when_writable(Job job) override { socket_->notify_when_writable(std::move(job)); }
  env::Address get_remote_address() const override { return socket_->get_remote_address(); }

 private:
  env::Loop& loop_;
  std::shared_ptr<std::string> prefix_;
  std::unique_ptr<env::Socket> socket_;
};

auto wait_until_writable(env::Socket& socket) {
  return await_callback<bool>([&socket](Callback<bool> on_complete) {
    socket.notify_when_writable([on_complete = std::move(on_complete)]() mutable { on_complete(true); });
  });
}

// Returns false if the connection has ended.
Task<bool> send_bytes(Connection& connection, std::string_view bytes) {
  while (connection.socket && !bytes.empty()) {
    const Result<std::size_t> count = connection.socket->write({&bytes, 1});
    if (!count) co_return false;
    bytes.remove_prefix(*count);
    if (*count == 0) co_await wait_until_writable(*connection.socket);
  }
  // A TLS socket buffers its output, and is writable again when all of it has been sent.
  if (connection.socket && connection.certificate_subject) co_await wait_until_writable(*connection.socket);
  co_return connection.socket != nullptr;
}

// Destroying the socket destroys the callback that owns the coroutine, and with it the connection.
void close_connection(const std::weak_ptr<Connection>& weak_connection) {
  if (const auto connection = weak_connection.lock()) std::exchange(connection->socket, nullptr).reset();
}

}  // namespace

Server::Server(env::Loop& loop, std::shared_ptr<const security::Tls> tls, Limits limits, Handler handler)
    : loop_(loop), tls_(std::move(tls)), limits_(limits), handler_(std::move(handler)) {}

void Server::serve_socket(std::unique_ptr<env::Socket> socket) {
  std::erase_if(connections_, [](const auto& entry) { return entry.expired(); });
  const auto get_activity_time = [](const auto& entry) {
    const auto connection = entry.lock();
    return connection->socket ? connection->last_activity_time : Instant::max();
  };
  const auto is_open = [](const auto& entry) { return entry.lock()->socket != nullptr; };
  if (std::cmp_greater_equal(std::ranges::count_if(connections_, is_open), limits_.max_connections))
    close_connection(*std::ranges::min_element(connections_, {}, get_activity_time));

  auto connection = std::make_shared<Connection>(std::move(socket));
  connection->remote_host = connection->socket->get_remote_address().host;
  connection->last_activity_time = loop_.now();
  connection->deadline = loop_.now() + limits_.request_timeout;
  watch_deadline(connections_.emplace_back(connection));
  spawn(serve_connection(std::move(connection)));
}

// The first byte of a request moves the deadline forward, but to no less than `request_timeout` from then.
void Server::watch_deadline(const std::weak_ptr<Connection>& weak_connection) {
  const auto connection = weak_connection.lock();
  if (!connection) return;
  const Duration remaining_time = connection->deadline - loop_.now();
  if (remaining_time <= Duration::zero()) return close_connection(connection);
  loop_.post_after(std::min(remaining_time, limits_.request_timeout),
                   [this, weak_connection] { watch_deadline(weak_connection); });
}

std::size_t Server::get_total_body_size() const {
  std::size_t total_size = 0;
  for (const auto& entry : connections_)
    if (const auto connection = entry.lock()) total_size += connection->body_size;
  return total_size;
}

Task<bool> Server::receive_input(Connection& connection) {
  using ByteCountResult = Result<std::size_t>;
  const ByteCountResult count = co_await await_callback<ByteCountResult>([&](Callback<ByteCountResult> on_complete) {
    connection.socket->read(connection.receive_buffer, std::move(on_complete));
  });
  if (!count) co_return false;
  connection.last_activity_time = loop_.now();
  const std::string_view bytes(connection.receive_buffer.data(), *count);
  if (std::exchange(connection.is_new, false) && tls_ && bytes.starts_with(tls_handshake_record_type)) {
    connection.certificate_subject = std::make_shared<std::string>();
    auto socket = std::make_unique<PrefixedSocket>(loop_, std::move(connection.socket), bytes);
    connection.socket = tls_->accept_connection(loop_, std::move(socket), connection.certificate_subject);
  } else {
    connection.input += bytes;
  }
  co_return true;
}

Task<std::optional<RequestResult>> Server::read_request(Connection& connection) {
  using enum RequestParser::Progress;
  RequestParser parser(limits_.max_body_size);
  Request& request = parser.get_request();
  auto progress = parser.parse_input(connection.input);
  while (progress == in_header) {
    if (!co_await receive_input(connection)) co_return std::nullopt;
    connection.deadline = std::min(connection.deadline, loop_.now() + limits_.request_timeout);
    progress = parser.parse_input(connection.input);
  }
  if (progress == in_body && limits_.max_body_size > 0) {
    progress = parser.parse_input(connection.input);
    if (progress == in_body && to_lower_case(request.find_header("Expect").value_or("")) == "100-continue") {
      if (!co_await send_bytes(connection, "HTTP/1.1 100 Continue\r\n\r\n")) co_return std::nullopt;
    }
    while (progress == in_body) {
      if (!co_await receive_input(connection)) co_return std::nullopt;
      progress = parser.parse_input(connection.input);
      connection.body_size = request.body.size();
      if (connection.body_size > max_header_size && get_total_body_size() > limits_.max_total_body_size)
        progress = std::unexpected(Status::service_unavailable);
    }
  }
  co_return progress ? RequestResult(std::move(request)) : std::unexpected(progress.error());
}

Task<> Server::serve_connection(std::shared_ptr<Connection> connection) {
  while (const std::optional<RequestResult> request = co_await read_request(*connection)) {
    const bool is_persistent = limits_.max_body_size > 0 && *request && (*request)->allows_keep_alive;
    Response response = co_await handler_(*connection, *request);
    std::string bytes = serialize_header(response, is_persistent ? Persistence::keep_alive : Persistence::close);
    if (!*request || (*request)->method != "HEAD") bytes += std::exchange(response.body, {});
    if (!co_await send_bytes(*connection, bytes)) co_return;
    connection->body_size = 0;
    // Closing a socket with unread input resets it, and the client could lose the error response.
    // GCC 16 evaluates a co_await on the right of && in a loop condition even if the left is false.
    for (bool is_draining = !*request && limits_.max_body_size > 0; is_draining; connection->input.clear())
      is_draining = co_await receive_input(*connection);
    if (!is_persistent) co_return;
    connection->deadline = loop_.now() + (connection->input.empty() ? limits_.idle_timeout : limits_.request_timeout);
  }
}

}  // namespace mq::http
