#include "broker/connection_manager.h"

#include <utility>

namespace mq::broker {
namespace {

// Request size limit and authentication timeout for unauthenticated connections.
constexpr std::size_t max_unauthenticated_request_bytes = 16 * 1024;
constexpr Duration authentication_timeout = 10s;
// The number of connections that are accepted from other brokers in addition to max.connections.
constexpr std::int64_t reserved_peer_connections = 32;

}  // namespace

ConnectionManager::ConnectionManager(const Dependencies& dependencies)
    : dependencies_(dependencies),
      max_request_size_(dependencies.broker.get_static_config().get<"socket.request.max.bytes">()),
      max_connections_(dependencies.broker.get_static_config().get<"max.connections">().value_or(
          dependencies.broker.config.descriptor_limit / 2)),
      max_memory_bytes_(dependencies.broker.get_static_config().get<"max.connections.bytes">()),
      loops_(dependencies.environment.network.size()) {}

ConnectionManager::~ConnectionManager() {
  for (const LoopState& loop : loops_) {
    for (const auto& [number, connection] : loop.connections) connection->resume_callback_ = nullptr;
  }
}

void ConnectionManager::add_connection(std::size_t loop_index, std::unique_ptr<env::Socket> socket,
                                       std::uint64_t connection_number, const ListenerConfig& listener) {
  // Evict a connection without a request, so that idle connections cannot exhaust max.connections.
  if (const auto& pending_connections = loops_[loop_index].pending_connections;
      connection_count_ >= max_connections_ && !pending_connections.empty()) {
    loops_[loop_index].connections.at(*pending_connections.begin())->close({});
  } else if (connection_count_ >= max_connections_ + reserved_peer_connections) {
    return;
  }
  ++connection_count_;
  env::Loop& event_loop = *dependencies_.environment.network[loop_index];
  const auto subject = listener.tls ? std::make_shared<std::string>() : nullptr;
  if (listener.tls) socket = listener.tls->accept_connection(event_loop, std::move(socket), subject);
  const auto stream = network::Stream::open(event_loop, std::move(socket),
                                            listener.sasl ? max_unauthenticated_request_bytes : max_request_size_);
  const auto connection = std::make_shared<Connection>(
      *this, loop_index, stream,
      Access(dependencies_.authentication, listener, stream->get_remote_address().host, subject));
  if (listener.sasl) {
    event_loop.post_after(authentication_timeout, [weak_connection = std::weak_ptr(connection)] {
      if (const auto connection_ptr = weak_connection.lock();
          connection_ptr && !connection_ptr->access.sasl.has_authenticated())
        connection_ptr->close({});
    });
  }
  connection->connection_number_ = connection_number;
  loops_[loop_index].connections[connection->connection_number_] = connection;
  loops_[loop_index].pending_connections.insert(connection->connection_number_);
  stream->set_listener(connection);
  if (!std::exchange(loops_[loop_index].has_idle_timer, true)) close_idle_connections(loop_index);
}

void ConnectionManager::close_peer_connections(std::size_t loop_index) {
  for (const auto& [number, connection] : loops_[loop_index].connections) {
    if (connection->peer_ && connection->stream_->is_open())
      connection->stream_->close_with_error({ErrorCode::closed, "this node is isolated"});
  }
}

void ConnectionManager::remove_connection(const Connection& connection) {
  connection_count_ -= loops_[connection.loop_index_].connections.erase(connection.connection_number_);
}

// Waiting for memory would let stalled clients block other clients, so the longest stalled connections are closed.
void ConnectionManager::enforce_memory_limit(std::size_t loop_index) {
  const LoopState& loop_state = loops_[loop_index];
  while (memory_bytes_ > max_memory_bytes_ && loop_state.memory_bytes > max_memory_bytes_ / std::ssize(loops_)) {
    Connection* longest_stalled_connection = nullptr;
    for (const auto& [number, entry] : loop_state.connections) {
      if (entry->memory_bytes_ > 0 &&
          (!longest_stalled_connection || entry->last_progress_time_ < longest_stalled_connection->last_progress_time_))
        longest_stalled_connection = entry.get();
    }
    if (std::cmp_equal(longest_stalled_connection->memory_bytes_, loop_state.memory_bytes))
      return;  // One request of the largest size always fits.
    longest_stalled_connection->close(fmt::format(
        "connection buffers use {} bytes, above max.connections.bytes={}; this connection has been stalled longest",
        memory_bytes_.load(), max_memory_bytes_));
  }
}

void ConnectionManager::close_idle_connections(std::size_t loop_index) {
  for (const auto& [number, connection] : loops_[loop_index].connections) {
    const bool is_busy = connection->peer_ || !connection->pending_responses_.empty() || connection->is_throttled();
    if (!std::exchange(connection->is_active_, is_busy) && !is_busy) connection->close({});
  }
  const Millis interval = dependencies_.broker.get_static_config().get<"connections.max.idle.ms">();
  dependencies_.environment.network[loop_index]->post_after(interval,
                                                            [this, loop_index] { close_idle_connections(loop_index); });
}

}  // namespace mq::broker
