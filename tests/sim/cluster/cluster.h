#pragma once
#include "broker/broker_server.h"
#include "sim/cluster/client.h"
#include "sim/disk.h"

namespace mq::sim {

// Runs complete brokers, the same code as in `mq broker`, on simulated hosts.
class Cluster {
 public:
  Cluster(std::uint64_t seed, int node_count, ConfigValues configs);
  ~Cluster();

  [[nodiscard]] std::vector<NodeId> get_node_ids() const;
  // Returns null while the node is not running.
  [[nodiscard]] broker::BrokerServer* get_node(NodeId id) { return hosts_.at(id)->node.get(); }
  [[nodiscard]] bool is_ready(NodeId id) const { return hosts_.at(id)->is_ready; }
  [[nodiscard]] Disk& get_disk(NodeId id) { return hosts_.at(id)->disk; }
  [[nodiscard]] replication::ReplicaPtr find_replica(NodeId id, const TopicPartition& name);
  // Returns the partition state from the running node that has the highest partition epoch.
  [[nodiscard]] std::optional<metadata::Partition> find_partition(const TopicPartition& name);
  [[nodiscard]] Client& add_client();

  // Sets --peers for the next start of the node. The default is all nodes.
  void set_peers(NodeId id, std::vector<NodeId> peers) { hosts_.at(id)->peers = std::move(peers); }
  void set_clock_offset(NodeId id, Millis offset) { hosts_.at(id)->clock.offset = offset; }

  void start_node(NodeId id);
  void kill_node(NodeId id);
  void simulate_power_failure(NodeId id, DataLoss loss = DataLoss::any);
  void erase_node_disk(NodeId id);
  void stop_gracefully(NodeId id);
  void pause_node(NodeId id);
  void resume_node(NodeId id);
  void partition_nodes(NodeId first_node, NodeId second_node) {
    network.partition_hosts(get_node_address(first_node).host, get_node_address(second_node).host);
  }

  // Runs the simulation until `task` completes. Throws after `timeout`.
  template <class T>
  T await_operation(Task<T> task, Duration timeout = 30s) {
    const auto result = std::make_shared<std::optional<T>>();
    spawn(std::move(task), [result](T value) { *result = std::move(value); });
    if (!scheduler.run_until([&] { return result->has_value(); }, timeout))
      throw std::runtime_error("a task did not complete before its timeout");
    return std::move(**result);
  }

  SimulationScheduler scheduler;
  Network network{scheduler};
  std::function<void(NodeId)> after_step;
  std::function<void(NodeId)> on_start;
  // Called after a node has been killed because of a fatal error, such as a disk error.
  std::function<void(NodeId, const Error&)> on_failure;

 private:
  struct SimulatedHost {
    SimulatedHost(SimulationScheduler& scheduler, std::uint64_t seed) : clock(scheduler.clock), disk(clock, seed) {}
    SkewedClock clock;
    Disk disk;
    std::shared_ptr<Process> process;
    std::vector<std::unique_ptr<Loop>> loops;
    std::unique_ptr<WorkerPool> pool;
    std::unique_ptr<broker::BrokerServer> node;
    bool is_ready = false;
    std::vector<NodeId> peers;
  };

  // A node cannot be destroyed from inside one of its own jobs.
  void schedule_kill(NodeId id, std::optional<Error> failure);

  ConfigValues configs_;
  std::map<NodeId, std::unique_ptr<SimulatedHost>> hosts_;
  std::vector<std::unique_ptr<Client>> clients_;
};

}  // namespace mq::sim
