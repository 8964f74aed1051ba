#pragma once
#include "sim/cluster/checker.h"

namespace mq::sim {

// Faults in a node's stored data: restored old backups, removed directories and corrupt bytes.
// Each fault leaves an intact replica of every partition, provided that is_cluster_in_sync() was true before the fault.
class OperatorFaultInjector {
 public:
  using Trace = std::function<void(std::string_view event, NodeId node)>;

  OperatorFaultInjector(Cluster& cluster, InvariantChecker& checker, Trace trace)
      : cluster_(cluster), checker_(checker), trace_(std::move(trace)) {}

  // Backs up every node's data directory, so that inject_fault() can restore it later.
  void create_backups();
  // Returns true if every node is ready, and every partition has a full ISR and no fault.
  [[nodiscard]] bool is_cluster_in_sync();
  // Runs the simulation until the affected nodes have been started again.
  void inject_fault(NodeId node);
  // Destroys every copy of one partition, and requires that it stays offline with its files unchanged.
  void check_total_loss();
  // Restores the metadata backup on every node, and requires that no node serves requests. Then restores every data
  // directory, and requires that no producer id is issued twice.
  void check_total_rollback();

 private:
  struct Backups {
    Disk::Backup data_directory;
    Disk::Backup metadata;
    std::map<TopicPartition, Disk::Backup> partitions;
  };

  [[nodiscard]] std::vector<NodeId> choose_majority(NodeId node);
  [[nodiscard]] std::optional<TopicPartition> choose_partition(NodeId node);
  void restart_all_nodes(const std::function<void(NodeId)>& while_stopped);
  [[nodiscard]] std::set<ProducerId> request_producer_ids();
  bool flip_log_byte(NodeId node, const TopicPartition& name);

  Cluster& cluster_;
  InvariantChecker& checker_;
  Trace trace_;
  std::map<NodeId, Backups> backups_;
};

}  // namespace mq::sim
