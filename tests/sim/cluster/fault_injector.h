#pragma once
#include "sim/cluster/operator_faults.h"

namespace mq::sim {

// Injects random faults that mq guarantees to tolerate.
class FaultInjector {
 public:
  // A run uses one of these fault types, because a combination of two can destroy every intact replica.
  enum class ExtraFault { none, one_disk_loss, disk_errors, no_syncs, operator_errors, clock_skew };

  FaultInjector(Cluster& cluster, InvariantChecker& checker, ExtraFault extra_fault, bool trace_enabled);
  void inject_fault();
  // Clears every fault and starts stopped nodes. Must be called again for nodes that were still shutting down.
  void clear_faults();
  // Must run after the final checks, because these faults leave no intact replica.
  void check_unrecoverable_fault();

 private:
  [[nodiscard]] NodeId choose_node();
  [[nodiscard]] NodeId choose_leader();
  void trace_event(std::string_view message_text, NodeId node);
  void schedule_after_random_delay(Job job);
  void reassign_random_partition();
  void inject_operator_fault(NodeId node);
  void wait_until_in_sync();
  void restart_with_clock_skew(NodeId node);

  Cluster& cluster_;
  InvariantChecker& checker_;
  ExtraFault extra_fault_;
  bool trace_enabled_;
  bool has_erased_disk_ = false;
  bool has_backups_ = false;
  NodeId skewed_node_;
  Client& admin_;
  OperatorFaultInjector operator_faults_{cluster_, checker_,
                                         [this](std::string_view event, NodeId node) { trace_event(event, node); }};
};

}  // namespace mq::sim
