#include "launcher/fault_schedule.h"

#include <random>
#include <thread>

#include "base/diagnostics.h"
#include "base/units.h"
#include "broker/faults/fault_rules.h"
#include "client/admin/faults.h"
#include "launcher/node_roles.h"
#include "tools/session.h"

namespace mq::launcher {
namespace {

using protocol::FaultRule;
using FaultAction = FaultRule::Action;

struct RequestFault {
  std::string_view api;
  FaultAction action = FaultAction::error;
  ErrorCode error = ErrorCode::none;
};

// A round has one fault of each list. Each error is one that Kafka returns for that API, and that clients retry.
constexpr RequestFault lost_acknowledgements[] = {{"Produce", FaultAction::drop_response}};
constexpr RequestFault partition_errors[] = {
    {"Produce", FaultAction::error, ErrorCode::not_leader_or_follower},
    {"Produce", FaultAction::error, ErrorCode::not_enough_replicas},
    {"Produce", FaultAction::error, ErrorCode::request_timed_out},
    {"Fetch", FaultAction::error, ErrorCode::not_leader_or_follower},
    {"ListOffsets", FaultAction::error, ErrorCode::not_leader_or_follower},
};
constexpr RequestFault coordinator_errors[] = {
    {"FindCoordinator", FaultAction::error, ErrorCode::coordinator_not_available},
    {"JoinGroup", FaultAction::error, ErrorCode::coordinator_load_in_progress},
    {"Heartbeat", FaultAction::error, ErrorCode::rebalance_in_progress},
    {"ConsumerGroupHeartbeat", FaultAction::error, ErrorCode::not_coordinator},
    {"OffsetCommit", FaultAction::error, ErrorCode::coordinator_load_in_progress},
    {"InitProducerId", FaultAction::error, ErrorCode::coordinator_load_in_progress},
    {"TxnOffsetCommit", FaultAction::error, ErrorCode::coordinator_load_in_progress},
    {"EndTxn", FaultAction::error, ErrorCode::not_coordinator},
};
constexpr RequestFault connection_faults[] = {
    {"Produce", FaultAction::disconnect},         {"Produce", FaultAction::latency},
    {"Fetch", FaultAction::drop_response},        {"Fetch", FaultAction::latency},
    {"OffsetCommit", FaultAction::drop_response}, {"TxnOffsetCommit", FaultAction::drop_response},
    {"EndTxn", FaultAction::drop_response},
};
constexpr std::span<const RequestFault> request_fault_lists[] = {lost_acknowledgements, partition_errors,
                                                                 coordinator_errors, connection_faults};

struct NodeFault {
  NodeAction action;
  NodeAction recovery_action;
  Millis max_duration;
};

// A pause or an isolation lasts longer than the default broker.session.timeout.ms in about a third of the rounds.
constexpr NodeFault node_faults[] = {{NodeAction::kill, NodeAction::start, 1s},
                                     {NodeAction::stop, NodeAction::start, 1s},
                                     {NodeAction::pause, NodeAction::resume, 3s},
                                     {NodeAction::isolate, NodeAction::reconnect, 3s}};

std::string format_fault_command(const FaultRule& rule) {
  std::string command = fmt::format("mq fault add --api {} --count {} --{}", *rule.api, *rule.count,
                                    broker::get_action_name(rule.action));
  if (rule.action == FaultAction::error) command += ' ' + get_error_name(rule.error);
  if (rule.action == FaultAction::latency) command += ' ' + format_duration(Millis(rule.latency_ms));
  return command;
}

// Runs rounds of request faults and one node fault. The next round starts when that node is in sync again, so that no
// two nodes fail at the same time. Only the seed and the node count determine the faults and their durations.
class FaultSchedule {
 public:
  FaultSchedule(LocalCluster cluster, client::ClusterOptions client_options, std::uint64_t seed)
      : cluster_(std::move(cluster)),
        session_(std::move(client_options), "the cluster to recover from a scheduled fault"),
        seed_(seed),
        random_(seed) {}

  Result<> run_rounds(const ReadyCallback& report_ready) {
    for (round_ = 1;; ++round_) {
      const std::vector<protocol::Fault> faults = MQ_TRY(add_request_faults());
      if (round_ == 1) report_ready();
      std::this_thread::sleep_for(pick_duration(500ms));
      MQ_TRY(inject_node_fault());
      std::this_thread::sleep_for(pick_duration(500ms));
      MQ_TRY(clear_request_faults(faults));
      // Clients with long retry backoffs would otherwise make little progress.
      std::this_thread::sleep_for(pick_duration(1s));
    }
  }

 private:
  // The standard distributions are not used, because their results differ between library versions.
  std::size_t pick_index(std::size_t count) { return random_() % count; }
  Millis pick_duration(Millis max_duration) { return 100ms * (1 + pick_index(max_duration / 100ms)); }

  void log_event(std::string_view event) const {
    print_diagnostic(fmt::format("fault seed {}, round {}: {}", seed_, round_, event));
  }

  Result<std::vector<protocol::Fault>> add_request_faults() {
    std::vector<protocol::Fault> faults;
    for (const std::span<const RequestFault> candidates : request_fault_lists) {
      const RequestFault& fault = candidates[pick_index(candidates.size())];
      FaultRule rule{.api = std::string(fault.api), .action = fault.action, .error = fault.error};
      rule.count = 1 + pick_index(2);
      if (fault.action == FaultAction::latency) rule.latency_ms = pick_duration(500ms).count();
      log_event(format_fault_command(rule));
      faults.push_back(MQ_TRY(session_.run_task(client::add_fault, rule)));
    }
    return faults;
  }

  Result<> inject_node_fault() {
    const NodeFault& fault = node_faults[pick_index(std::size(node_faults))];
    const LocalNode& node = cluster_.get_nodes()[pick_index(cluster_.get_nodes().size())];
    const Millis duration = pick_duration(fault.max_duration);
    log_event(fmt::format("mq node {} {} (for {})", get_action_name(fault.action), node.id, format_duration(duration)));
    MQ_TRY(cluster_.apply_action(node, fault.action));
    std::this_thread::sleep_for(duration);
    log_event(fmt::format("mq node {} {}", get_action_name(fault.recovery_action), node.id));
    MQ_TRY(cluster_.apply_action(node, fault.recovery_action));
    return session_.run_task(wait_for_convergence, cluster_, node.id);
  }

  // The command's own faults are retained.
  Result<> clear_request_faults(const std::vector<protocol::Fault>& faults) {
    std::int64_t hit_count = 0;
    for (const protocol::Fault& fault : MQ_TRY(session_.run_task(client::list_faults))) {
      if (std::ranges::contains(faults, fault.id, &protocol::Fault::id)) hit_count += fault.get_hit_count();
    }
    log_event(fmt::format("ended, hit_count={}", hit_count));
    return session_.run_task(client::clear_faults, faults);
  }

  LocalCluster cluster_;
  tools::Session session_;
  std::uint64_t seed_;
  std::mt19937_64 random_;
  std::int64_t round_ = 0;
};

}  // namespace

Result<> run_fault_schedule(const LaunchPlan& plan, std::uint64_t seed, const ReadyCallback& report_ready) {
  LocalCluster cluster = MQ_TRY(LocalCluster::open(plan.directory));
  client::ClusterOptions client_options = plan.nodes.front().make_client_options();
  client_options.bootstrap = cluster.get_addresses();
  const Result<> result = FaultSchedule(std::move(cluster), std::move(client_options), seed).run_rounds(report_ready);
  return make_error(result.error().code, "the schedule of --fault-seed {} has failed: {}", seed,
                    result.error().message);
}

}  // namespace mq::launcher
