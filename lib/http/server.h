#pragma once
#include <array>
#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "async/task.h"
#include "env/loop.h"
#include "http/message.h"
#include "security/tls.h"

namespace mq::http {

struct Connection {
  std::unique_ptr<env::Socket> socket;  // Null after a timeout or an eviction.
  std::string remote_host;
  std::shared_ptr<std::string> certificate_subject;  // Null without TLS; empty without a client certificate.
  std::array<char, max_header_size> receive_buffer;
  std::string input;  // The bytes that are received but not parsed.
  bool is_new = true;
  std::size_t body_size = 0;  // Of the current request.
  Instant last_activity_time;
  Instant deadline;
};

// A request, or the reason why it cannot be read.
using RequestResult = std::expected<Request, Status>;

// Serves the requests of each connection in order, on one loop.
class Server {
 public:
  using Handler = std::function<Task<Response>(const Connection& connection, const RequestResult& request)>;

  struct Limits {
    std::size_t max_connections = 32;
    Duration request_timeout =
        10s;  // From the first byte of a request, or a new connection, to the end of its response.
    Duration idle_timeout{};
    // With 0, bodies are not read, and each connection is closed after its first response.
    std::size_t max_body_size = 0;
    std::size_t max_total_body_size = 0;  // Of all connections.
  };

  // If `tls` is not null, the same port accepts HTTP and HTTPS.
  Server(env::Loop& loop, std::shared_ptr<const security::Tls> tls, Limits limits, Handler handler);
  // Evicts the longest-inactive connection if the connection limit is reached.
  void serve_socket(std::unique_ptr<env::Socket> socket);

 private:
  Task<> serve_connection(std::shared_ptr<Connection> connection);
  // Returns nothing if the connection has ended.
  Task<std::optional<RequestResult>> read_request(Connection& connection);
  // Returns false if the connection has ended.
  Task<bool> receive_input(Connection& connection);
  void watch_deadline(const std::weak_ptr<Connection>& weak_connection);
  [[nodiscard]] std::size_t get_total_body_size() const;

  env::Loop& loop_;
  std::shared_ptr<const security::Tls> tls_;
  Limits limits_;
  Handler handler_;
  std::vector<std::weak_ptr<Connection>> connections_;
};

}  // namespace mq::http
