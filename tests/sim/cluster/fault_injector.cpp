#include "sim/cluster/fault_injector.h"

#include "protocol/messages/cluster.h"

namespace mq::sim {

FaultInjector::FaultInjector(Cluster& cluster, InvariantChecker& checker, ExtraFault extra_fault, bool trace_enabled)
    : cluster_(cluster),
      checker_(checker),
      extra_fault_(extra_fault),
      trace_enabled_(trace_enabled),
      admin_(cluster.add_client()) {
  cluster.on_failure = [this](NodeId node, const Error& error) {
    trace_event(error.message, node);
    const bool is_disk_error = error.code == ErrorCode::io_error || error.code == ErrorCode::disk_full;
    require_invariant(extra_fault_ == ExtraFault::disk_errors && is_disk_error, "node {} failed: {}", node,
                      error.message);
    schedule_after_random_delay([this, node] { cluster_.start_node(node); });
  };
}

NodeId FaultInjector::choose_node() { return admin_.choose_broker(); }

NodeId FaultInjector::choose_leader() {
  const auto watched_partitions = checker_.list_watched_partitions();
  const auto partition =
      cluster_.find_partition(watched_partitions[cluster_.scheduler.random.next_below(watched_partitions.size())]);
  return partition && partition->leader.is_valid() ? partition->leader : choose_node();
}

void FaultInjector::trace_event(std::string_view message_text, NodeId node) {
  if (trace_enabled_)
    fmt::print(stderr, "=== {:.3f} node {}: {}\n", (cluster_.scheduler.clock.now() - Instant(1h)) / 1.0s, node,
               message_text);
}

void FaultInjector::schedule_after_random_delay(Job job) {
  SimulationScheduler& scheduler = cluster_.scheduler;
  scheduler.schedule_after(scheduler.generate_duration(0ms, scheduler.random.next_bool(0.4) ? 50ms : 1500ms),
                           std::move(job));
}

void FaultInjector::inject_fault() {
  Random& random = cluster_.scheduler.random;
  const NodeId node = random.next_bool(0.5) ? choose_leader() : choose_node();
  const auto schedule_restart = [this](NodeId id) {
    schedule_after_random_delay([this, id] {
      trace_event("start", id);
      cluster_.start_node(id);
    });
  };
  const auto crash_node = [&](NodeId id) {
    const bool is_power_failure = extra_fault_ != ExtraFault::no_syncs && random.next_bool(0.7);
    trace_event(is_power_failure ? "power failure" : "kill", id);
    is_power_failure ? cluster_.simulate_power_failure(id) : cluster_.kill_node(id);
    schedule_restart(id);
  };

  if (extra_fault_ == ExtraFault::operator_errors) {
    if (!std::exchange(has_backups_, true) || random.next_bool(0.2)) operator_faults_.create_backups();
    if (random.next_bool(0.3)) return inject_operator_fault(node);
  }
  if (extra_fault_ == ExtraFault::clock_skew && random.next_bool(0.25)) return restart_with_clock_skew(node);

  switch (random.next_below(12)) {
    case 0:
    case 1:
      return crash_node(node);
    case 2:
      for (const NodeId id : cluster_.get_node_ids()) crash_node(id);
      return;
    case 3:
      trace_event("stop", node);
      cluster_.stop_gracefully(node);
      return schedule_restart(node);
    case 4:
      trace_event("pause", node);
      cluster_.pause_node(node);
      return schedule_after_random_delay([this, node] { cluster_.resume_node(node); });
    case 5:
    case 6:
      trace_event("network partition", node);
      for (const NodeId other_node : cluster_.get_node_ids()) {
        if (other_node != node && random.next_bool(0.7)) cluster_.partition_nodes(node, other_node);
      }
      return schedule_after_random_delay([this] { cluster_.network.clear_partitions(); });
    case 7:
      for (int i = 0; i < 8; ++i) cluster_.network.break_random_connection();
      return;
    case 8:
      cluster_.network.message_fault_rate = random.next_bool(0.6) ? 0.15 : 0;
      cluster_.network.jitter = random.next_bool(0.5) ? 20ms : 300us;
      return;
    case 9:
      return reassign_random_partition();
    default:
      if (extra_fault_ == ExtraFault::one_disk_loss && !std::exchange(has_erased_disk_, true)) {
        trace_event("wipe", node);
        cluster_.erase_node_disk(node);
        schedule_restart(node);
      } else if (extra_fault_ == ExtraFault::disk_errors && random.next_bool(0.3)) {
        const NodeId leader = choose_leader();
        trace_event("segment writes fail", leader);
        cluster_.get_disk(leader).set_write_failure(".log");
        schedule_after_random_delay([this, leader] { cluster_.get_disk(leader).set_write_failure(""); });
      } else if (extra_fault_ == ExtraFault::disk_errors && random.next_bool(0.5)) {
        trace_event("disk full", node);
        cluster_.get_disk(node).set_capacity(cluster_.get_disk(node).get_used());
        schedule_after_random_delay([this, node] { cluster_.get_disk(node).set_capacity(Disk::unlimited); });
      } else if (extra_fault_ == ExtraFault::disk_errors) {
        trace_event("disk error", node);
        cluster_.get_disk(node).fail_once_after(random.next_below(20));
      }
  }
}

void FaultInjector::wait_until_in_sync() {
  SimulationScheduler& scheduler = cluster_.scheduler;
  const Instant deadline = scheduler.clock.now() + 30s;
  // Requires two consecutive successes, because an operation in progress at the first check may still take effect.
  for (int in_sync_count = 0; in_sync_count < 2; scheduler.run_for(60ms)) {
    require_invariant(scheduler.clock.now() < deadline, "the ISRs did not recover before the timeout");
    clear_faults();
    in_sync_count =
        scheduler.run_until([this] { return operator_faults_.is_cluster_in_sync(); }, 1s) ? in_sync_count + 1 : 0;
    if (in_sync_count == 2) return;
  }
}

void FaultInjector::inject_operator_fault(NodeId node) {
  SimulationScheduler& scheduler = cluster_.scheduler;
  wait_until_in_sync();
  // A recent backup differs from the current state only in its logs.
  if (scheduler.random.next_bool(0.5)) {
    operator_faults_.create_backups();
    scheduler.run_for(scheduler.generate_duration(0ms, 400ms));
    wait_until_in_sync();
  }
  operator_faults_.inject_fault(node);
  wait_until_in_sync();
}

// At most one node has a skewed clock. The next call corrects that clock, with or without restarting the node.
void FaultInjector::restart_with_clock_skew(NodeId node) {
  Random& random = cluster_.scheduler.random;
  const bool is_correction = skewed_node_.is_valid();
  const NodeId target_node = is_correction ? skewed_node_ : node;
  const Millis offset =
      is_correction ? 0h : static_cast<int>(8 + random.next_below(4000)) * (random.next_bool(0.5) ? 24h : -24h);
  trace_event(fmt::format("set the clock {} h ahead", offset / 1h), target_node);
  if (!is_correction || random.next_bool(0.5)) cluster_.kill_node(target_node);
  cluster_.set_clock_offset(target_node, offset);
  cluster_.start_node(target_node);
  skewed_node_ = is_correction ? NodeId() : node;
}

void FaultInjector::check_unrecoverable_fault() {
  if (extra_fault_ != ExtraFault::operator_errors) return;
  cluster_.scheduler.run_for(1500ms);  // Lets restarts finish and high watermarks be stored.
  wait_until_in_sync();
  cluster_.scheduler.random.next_bool(0.5) ? operator_faults_.check_total_loss()
                                           : operator_faults_.check_total_rollback();
}

void FaultInjector::reassign_random_partition() {
  Random& random = cluster_.scheduler.random;
  const auto watched_partitions = checker_.list_watched_partitions();
  const TopicPartition& name = watched_partitions[random.next_below(watched_partitions.size())];
  std::vector<NodeId> replicas;
  while (replicas.size() < 3) {
    if (const NodeId node = choose_node(); !metadata::contains(replicas, node)) replicas.push_back(node);
  }
  trace_event("reassign " + name.to_string(), replicas.front());
  protocol::AlterPartitionReassignmentsRequest request{.timeout_ms = 1000};
  protocol::get_or_add_partitions(request.topics, name.topic).push_back({name.partition, replicas});
  if (random.next_bool(0.2)) request.topics[0].partitions[0].replicas.reset();
  spawn(admin_.exchange_request(choose_node(), request), [](const auto&) {});
}

void FaultInjector::clear_faults() {
  cluster_.network.clear_partitions();
  cluster_.network.message_fault_rate = 0;
  cluster_.network.jitter = 300us;
  for (const NodeId id : cluster_.get_node_ids()) {
    cluster_.get_disk(id).set_capacity(Disk::unlimited);
    cluster_.get_disk(id).set_write_failure("");
    cluster_.resume_node(id);
    // A replica whose sync failed stays offline until an operator restarts its broker.
    if (extra_fault_ == ExtraFault::disk_errors && cluster_.get_node(id) &&
        !cluster_.get_node(id)->get_replicas().get_offline_replicas().empty()) {
      cluster_.simulate_power_failure(id);
    }
    cluster_.start_node(id);
  }
}

}  // namespace mq::sim
