#pragma once
#include <set>

#include "sim/cluster/simulation_scheduler.h"

namespace mq::sim {

// Simulates TCP between hosts. A stream is ordered, and loses bytes only when it breaks. On the brokers' control links,
// individual messages are also dropped, duplicated and reordered, because the control protocol must tolerate these
// faults.
class Network {
 public:
  // Returns the loop that owns a new connection, and the callback to run on it.
  using Acceptor = std::function<std::pair<Loop*, Callback<std::unique_ptr<env::Socket>>>()>;

  explicit Network(SimulationScheduler& scheduler) : scheduler_(scheduler) {}

  void add_listener(const std::string& host, Acceptor acceptor) { acceptors_[host] = std::move(acceptor); }
  void stop_listening(const std::string& host) { acceptors_.erase(host); }
  void connect_socket(Loop& client_loop, const env::Address& server_address,
                      Callback<Result<std::unique_ptr<env::Socket>>> on_complete);

  // Delays all traffic between `first_host` and `second_host` until clear_partitions() is called.
  void partition_hosts(const std::string& first_host, const std::string& second_host) {
    partitioned_hosts_.insert(std::minmax(first_host, second_host));
  }
  void clear_partitions() { partitioned_hosts_.clear(); }
  // A host without power neither accepts nor rejects connections.
  void set_powered(const std::string& host, bool is_powered);
  void break_random_connection();

  double message_fault_rate = 0;
  Duration jitter = 300us;

 private:
  struct SocketEndpoint;
  class Socket;

  [[nodiscard]] bool is_reachable(const std::string& first_host, const std::string& second_host) const;
  [[nodiscard]] Duration generate_latency() { return scheduler_.generate_duration(30us, 30us + jitter); }
  void transmit_bytes(const std::shared_ptr<SocketEndpoint>& sender, std::string bytes);
  void transmit_messages(const std::shared_ptr<SocketEndpoint>& sender, std::string_view bytes);
  void deliver_message(const std::shared_ptr<SocketEndpoint>& sender);

  SimulationScheduler& scheduler_;
  std::map<std::string, Acceptor> acceptors_;
  std::set<std::pair<std::string, std::string>> partitioned_hosts_;
  std::set<std::string> unpowered_hosts_;
  std::vector<std::weak_ptr<SocketEndpoint>> endpoints_;
};

}  // namespace mq::sim
