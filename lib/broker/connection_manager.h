#pragma once
#include <atomic>
#include <map>
#include <set>
#include <vector>

#include "broker/connection.h"
#include "broker/handler_dependencies.h"

namespace mq::broker {

class Peers;

// All incoming connections of a broker. Each loop accesses only its own LoopState.
class ConnectionManager {
 public:
  struct Dependencies {
    const BrokerState& broker;
    const BrokerEnvironment& environment;
    AuthenticationContext& authentication;
    Peers& peers;
    replication::ReplicaManager& replicas;
    HandlerDependencies handlers;
  };

  explicit ConnectionManager(const Dependencies& dependencies);
  ~ConnectionManager();

  void add_connection(std::size_t loop_index, std::unique_ptr<env::Socket> socket, std::uint64_t connection_number,
                      const ListenerConfig& listener);
  // Must be called on the loop with `loop_index`.
  void close_peer_connections(std::size_t loop_index);
  [[nodiscard]] std::int64_t get_count() const { return connection_count_; }

 private:
  friend class Connection;
  struct LoopState {
    std::map<std::uint64_t, std::shared_ptr<Connection>> connections;
    // The connections that have not yet authenticated, or sent a complete request.
    std::set<std::uint64_t> pending_connections;
    bool has_idle_timer = false;
    std::int64_t memory_bytes = 0;
    std::map<std::string, Instant, std::less<>>
        log_suppression_deadlines;  // The time when each close reason may be logged again.
  };

  void remove_connection(const Connection& connection);
  void enforce_memory_limit(std::size_t loop_index);
  void close_idle_connections(std::size_t loop_index);

  const Dependencies dependencies_;
  std::size_t max_request_size_;
  std::int64_t max_connections_;
  std::int64_t max_memory_bytes_;
  QuotaManager quota_manager_;
  std::vector<LoopState> loops_;
  std::atomic<std::int64_t> connection_count_ = 0;
  std::atomic<std::int64_t> memory_bytes_ = 0;
};

}  // namespace mq::broker
