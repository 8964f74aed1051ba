// Runs seeded clusters under faults:  sim [SEEDS [FIRST]]. A run of a single seed prints a trace.
#include "base/log.h"
#include "base/text.h"
#include "sim/cluster/coordinator_client.h"
#include "sim/cluster/fault_injector.h"
#include "sim/cluster/workload.h"

namespace mq::sim {
namespace {

constexpr Duration fault_phase_duration = 6s;
constexpr Duration recovery_timeout = 30s;

// Starts node 1 alone, with single-replica internal topics if `has_coordinators`. The other nodes list only node 1 as a
// peer.
void start_bootstrap_node(Cluster& cluster, bool has_coordinators) {
  const NodeId bootstrap_node(1);
  for (const NodeId id : cluster.get_node_ids()) cluster.set_peers(id, {bootstrap_node, id});
  cluster.start_node(bootstrap_node);
  require_invariant(cluster.scheduler.run_until([&] { return cluster.is_ready(bootstrap_node); }, 10s),
                    "the bootstrap node did not start");
  if (!has_coordinators) return;
  for (const auto kind : {protocol::CoordinatorKind::group, protocol::CoordinatorKind::transaction}) {
    const protocol::FindCoordinatorRequest request{.kind = kind, .keys = {"any"}};
    const auto response = cluster.await_operation(cluster.add_client().exchange_request(bootstrap_node, request));
    require_invariant(response && response->coordinators.at(0).id == bootstrap_node,
                      "the bootstrap node is not the coordinator");
  }
}

void wait_for_expansion(Cluster& cluster) {
  const auto is_replicated = [&] {
    const metadata::ImagePtr image = cluster.get_node(NodeId(1))->get_image();
    return image->get_brokers().size() == cluster.get_node_ids().size() &&
           std::ranges::all_of(image->get_topics(), [](const auto* topic) {
             return std::ranges::all_of(topic->partitions,
                                        [](const auto& partition) { return partition->isr.size() == 3; });
           });
  };
  require_invariant(cluster.scheduler.run_until(is_replicated, 10s), "the internal topics did not gain replicas");
  cluster.scheduler.run_for(300ms);
  for (const NodeId id : cluster.get_node_ids()) cluster.set_peers(id, cluster.get_node_ids());
}

// Returns the number of simulation steps.
std::uint64_t run_seed(std::uint64_t seed, bool trace_enabled) {
  using enum FaultInjector::ExtraFault;
  constexpr int cluster_sizes[] = {3, 3, 3, 4, 5};
  constexpr FaultInjector::ExtraFault extra_faults[] = {none,       one_disk_loss, operator_errors, disk_errors,
                                                        clock_skew, no_syncs,      operator_errors, one_disk_loss,
                                                        none,       disk_errors,   operator_errors};
  const FaultInjector::ExtraFault extra_fault = extra_faults[seed % std::size(extra_faults)];
  Cluster cluster(seed, cluster_sizes[seed % std::size(cluster_sizes)],
                  {{"log.sync", extra_fault == no_syncs ? "false" : "true"},
                   {"broker.session.timeout.ms", "800"},
                   {"controller.quorum.election.timeout.ms", "400"},
                   {"replica.lag.time.max.ms", "400"},
                   {"leader.imbalance.check.interval.seconds", "1"},
                   {"log.retention.check.interval.ms", "200"},
                   {"group.consumer.session.timeout.ms", "1000"},
                   {"group.share.session.timeout.ms", "2000"},
                   {"group.share.record.lock.duration.ms", "1000"},
                   {"group.share.delivery.count.limit", "25"},
                   {"group.share.auto.offset.reset", "earliest"},
                   {"share.coordinator.state.topic.num.partitions", "1"},
                   {"share.coordinator.state.topic.segment.bytes", "4000"},
                   {"offsets.topic.num.partitions", "2"},
                   {"offsets.topic.segment.bytes", "4000"},
                   {"transaction.state.log.num.partitions", "2"},
                   {"transaction.state.log.segment.bytes", "2000"},
                   {"metadata.log.max.entries.between.snapshots", "15"}});
  SimulationScheduler& scheduler = cluster.scheduler;
  InvariantChecker checker(cluster);
  FaultInjector fault_injector(cluster, checker, extra_fault, trace_enabled);
  const auto are_all_ready = [&] {
    return std::ranges::all_of(cluster.get_node_ids(), [&](NodeId id) { return cluster.is_ready(id); });
  };
  if (seed % 3 == 0) start_bootstrap_node(cluster, seed % 2 == 0);
  for (const NodeId id : cluster.get_node_ids())
    scheduler.schedule_after(scheduler.generate_duration(0ms, 30ms), [&cluster, id] { cluster.start_node(id); });
  require_invariant(scheduler.run_until(are_all_ready, 10s), "the cluster did not form");
  if (seed % 3 == 0) wait_for_expansion(cluster);

  std::vector<std::unique_ptr<Workload>> workloads;
  if (seed % 2 == 1) {
    workloads.push_back(start_record_workload(cluster, checker));
  } else {
    workloads.push_back(start_group_workload(cluster, checker));
    workloads.push_back(start_transaction_workload(cluster, checker));
  }
  if (seed % 4 == 1) workloads.push_back(start_schema_workload(cluster, checker));
  if (seed % 4 == 3) workloads.push_back(start_share_workload(cluster, checker));
  const Duration max_fault_interval = scheduler.generate_duration(200ms, 1200ms);
  for (const Instant deadline = scheduler.clock.now() + fault_phase_duration; scheduler.clock.now() < deadline;) {
    scheduler.run_for(scheduler.generate_duration(0ms, max_fault_interval));
    fault_injector.inject_fault();
  }

  fault_injector.clear_faults();
  for (const auto& workload : workloads) workload->request_stop();
  std::string pending_reason;
  const auto has_recovered = [&] {
    pending_reason = "a client has not finished, or a node is not ready";
    return std::ranges::all_of(workloads, &Workload::is_done) && are_all_ready() &&
           checker.has_converged(pending_reason);
  };
  for (const Instant deadline = scheduler.clock.now() + recovery_timeout; !scheduler.run_until(has_recovered, 2s);
       fault_injector.clear_faults()) {
    require_invariant(scheduler.clock.now() < deadline, "no progress after the faults stopped: {}", pending_reason);
  }
  checker.check_final_state();
  for (const auto& workload : workloads) workload->check_invariants();
  fault_injector.check_unrecoverable_fault();
  return scheduler.steps;
}

}  // namespace
}  // namespace mq::sim

int main(int argc, char** argv) {
  using namespace mq;
  const auto seed_count = argc > 1 ? parse_integer<std::uint64_t>(argv[1]) : 300;
  const auto first_seed = argc > 2 ? parse_integer<std::uint64_t>(argv[2]) : 1;
  if (!seed_count || !first_seed) {
    fmt::print(stderr, "usage: sim [SEEDS [FIRST]]\n");
    return 2;
  }
  log::set_level(*seed_count == 1 ? log::Level::debug : log::Level::off);
  std::uint64_t failure_count = 0;
  std::uint64_t step_count = 0;
  for (std::uint64_t seed = *first_seed; seed < *first_seed + *seed_count; ++seed) {
    try {
      step_count += sim::run_seed(seed, *seed_count == 1);
    } catch (const std::runtime_error& violation) {
      fmt::print("seed {}: {}\n", seed, violation.what());
      std::fflush(stdout);
      ++failure_count;
    }
  }
  fmt::print("{} steps\n{} passed, {} failed\n", step_count, *seed_count - failure_count, failure_count);
  return failure_count == 0 ? 0 : 1;
}
