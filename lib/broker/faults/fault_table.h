#pragma once
#include <atomic>
#include <mutex>
#include <vector>

#include "async/task.h"
#include "broker/broker_state.h"

namespace mq::protocol {
struct Fault;
}

namespace mq::broker {

class Peers;

// A broker's in-memory copy of the cluster's injected faults. Brokers send each other their copies after each change
// and each connection, so that a restarted node gets the faults again and the hits of a killed node stay counted.
// Thread-safe unless noted.
class FaultTable {
 public:
  using Faults = std::vector<protocol::Fault>;
  struct SyncResult {
    std::vector<NodeId> unreached_nodes;
    std::vector<NodeId> disabled_nodes;  // The nodes without fault injection.
  };

  FaultTable(const BrokerState& broker, env::Loop& control_loop, Peers& peers, Uuid incarnation);
  ~FaultTable();

  // This is the only cost of fault injection for a request while there are no faults.
  [[nodiscard]] bool has_active_faults() const { return has_active_faults_.load(std::memory_order_relaxed); }
  [[nodiscard]] Faults get_faults() const;
  // Merges `updates`, and then exchanges the faults with every peer. Resumes on `loop`.
  Task<SyncResult> sync_faults(env::Loop& loop, Faults updates);
  // Counts a hit, or returns false if `fault` is no longer active. The controller grants the hits of a fault that has a
  // count, so that the count holds for the whole cluster. A broker that cannot reach it decides alone.
  Task<bool> claim_hit(env::Loop& loop, const protocol::Fault& fault);
  // Must be called on the control loop when a connection to `node` is established.
  void send_faults(NodeId node);

 private:
  struct Exchange;

  void merge_updates(const Faults& updates);
  [[nodiscard]] bool count_hit(Uuid id);
  Task<Result<Exchange>> call_peer(env::Loop& loop, NodeId node, Exchange request);

  const BrokerState& broker_;
  env::Loop& control_loop_;
  Peers& peers_;
  const Uuid incarnation_;
  mutable std::mutex mutex_;
  Faults faults_;
  std::atomic<bool> has_active_faults_ = false;
  std::atomic<bool> is_broadcast_scheduled_ = false;
};

}  // namespace mq::broker
