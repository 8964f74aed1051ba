#include "sim/cluster/operator_faults.h"

#include "protocol/messages/transactions.h"
#include "storage/write_ahead_replay.h"

namespace mq::sim {
namespace {

env::Path get_directory(const TopicPartition& name) { return "/data/" + name.to_string(); }

void remove_durably(Disk& disk, const env::Path& path) {
  require_invariant(disk.remove(path) && disk.sync_directory(env::get_parent_path(path)), "cannot remove {}", path);
}

// Returns the contents of the non-empty segment files, by path.
std::map<env::Path, std::string> read_segments(Disk& disk, const TopicPartition& name) {
  std::map<env::Path, std::string> segments;
  for (const env::DirectoryEntry& entry : disk.list_directory(get_directory(name)).value_or({})) {
    const env::Path path = get_directory(name) + '/' + entry.name;
    std::string bytes = entry.name.ends_with(".log") ? disk.read_file(path).value() : "";
    if (!bytes.empty()) segments[path] = std::move(bytes);
  }
  return segments;
}

}  // namespace

void OperatorFaultInjector::create_backups() {
  for (const NodeId node : cluster_.get_node_ids()) {
    const Disk& disk = cluster_.get_disk(node);
    Backups& backups = backups_[node] = {disk.create_backup("/data"), disk.create_backup("/data/metadata")};
    for (const TopicPartition& name : checker_.list_watched_partitions())
      backups.partitions[name] = disk.create_backup(get_directory(name));
  }
}

bool OperatorFaultInjector::is_cluster_in_sync() {
  return std::ranges::all_of(cluster_.get_node_ids(), [&](NodeId id) {
    broker::BrokerServer* node = cluster_.get_node(id);
    if (!node || !node->is_ready() || !node->get_controller_id().is_valid() ||
        !node->get_replicas().get_offline_replicas().empty())
      return false;
    const metadata::ImagePtr image = node->get_image();
    for (const metadata::Topic* topic : image->get_topics()) {
      for (const auto& partition : topic->partitions) {
        if (partition->isr.size() < partition->replicas.size() || !partition->target_replicas.empty()) return false;
      }
    }
    // The ISR may still list a replica whose files were replaced while its broker was down.
    return std::ranges::all_of(node->get_replicas().get_replicas(), [&](const replication::ReplicaPtr& replica) {
      return replica->get_offsets().high_watermark >= checker_.get_committed_end(replica->get_name());
    });
  });
}

// Falls back to `node` alone if the majority would hold every replica of a partition.
std::vector<NodeId> OperatorFaultInjector::choose_majority(NodeId node) {
  std::vector<NodeId> majority_nodes{node};
  while (2 * majority_nodes.size() <= cluster_.get_node_ids().size()) {
    const NodeId candidate_node(1 + cluster_.scheduler.random.next_below(cluster_.get_node_ids().size()));
    if (!metadata::contains(majority_nodes, candidate_node)) majority_nodes.push_back(candidate_node);
  }
  const auto is_in_majority = [&](NodeId replica) { return metadata::contains(majority_nodes, replica); };
  for (const TopicPartition& name : checker_.list_watched_partitions()) {
    if (std::ranges::all_of(cluster_.find_partition(name)->replicas, is_in_majority)) return {node};
  }
  return majority_nodes;
}

std::optional<TopicPartition> OperatorFaultInjector::choose_partition(NodeId node) {
  auto watched_partitions = checker_.list_watched_partitions();
  std::erase_if(watched_partitions, [&](const TopicPartition& name) { return !cluster_.find_replica(node, name); });
  if (watched_partitions.empty()) return std::nullopt;
  return watched_partitions[cluster_.scheduler.random.next_below(watched_partitions.size())];
}

bool OperatorFaultInjector::flip_log_byte(NodeId node, const TopicPartition& name) {
  Random& random = cluster_.scheduler.random;
  const auto segments = read_segments(cluster_.get_disk(node), name);
  if (segments.empty()) return false;
  const auto& [path, bytes] = *std::next(segments.begin(), random.next_below(segments.size()));
  return cluster_.get_disk(node).flip_byte(path, random.next_below(bytes.size()));
}

void OperatorFaultInjector::inject_fault(NodeId node) {
  SimulationScheduler& scheduler = cluster_.scheduler;
  Random& random = scheduler.random;
  Disk& disk = cluster_.get_disk(node);
  const auto name = choose_partition(node);
  if (!name) return;
  const std::uint64_t fault_kind = random.next_below(10);
  if (fault_kind == 0) {
    trace_("remove the directory of " + name->to_string() + " while running", node);
    remove_durably(disk, get_directory(*name));
    const metadata::PartitionId id = cluster_.find_replica(node, *name)->get_id();
    const replication::ReplicaPtr removed_replica = cluster_.find_replica(node, *name);
    require_invariant(
        scheduler.run_until([&] { return cluster_.get_node(node)->get_replicas().find(id) != removed_replica; }, 15s),
        "node {} did not detect that {} was removed", node, name->to_string());
    return;
  }

  const std::vector<NodeId> target_nodes = fault_kind <= 2 ? choose_majority(node) : std::vector{node};
  const std::vector<NodeId> stopped_nodes = random.next_bool(0.6) ? cluster_.get_node_ids() : target_nodes;
  const bool is_power_failure = random.next_bool(0.3);
  for (const NodeId id : stopped_nodes) is_power_failure ? cluster_.simulate_power_failure(id) : cluster_.kill_node(id);
  if (fault_kind <= 4) {
    for (const NodeId id : target_nodes) {
      trace_("restore the data directory", id);
      cluster_.get_disk(id).restore_backup(backups_.at(id).data_directory);
    }
  } else if (fault_kind == 5) {
    trace_("restore the directory of " + name->to_string(), node);
    disk.restore_backup(backups_.at(node).partitions.at(*name));
  } else if (fault_kind == 6) {
    trace_("remove the directory of " + name->to_string(), node);
    remove_durably(disk, get_directory(*name));
  } else if (fault_kind == 7) {
    const bool is_removed = random.next_bool(0.5);
    trace_(is_removed ? "remove the metadata" : "restore the metadata", node);
    is_removed ? remove_durably(disk, "/data/metadata") : disk.restore_backup(backups_.at(node).metadata);
  } else if (flip_log_byte(node, *name)) {
    trace_("flip a byte of " + name->to_string(), node);
  }
  constexpr Duration max_start_delay = 200ms;
  for (const NodeId id : stopped_nodes) {
    scheduler.schedule_after(scheduler.generate_duration(0ms, max_start_delay), [this, id] {
      trace_("start", id);
      cluster_.start_node(id);
    });
  }
  scheduler.run_for(max_start_delay);
}

void OperatorFaultInjector::check_total_loss() {
  SimulationScheduler& scheduler = cluster_.scheduler;
  const auto watched_partitions = checker_.list_watched_partitions();
  const TopicPartition& name = watched_partitions[scheduler.random.next_below(watched_partitions.size())];
  const metadata::NodeIds replicas = cluster_.find_partition(name)->replicas;
  const auto has_records = [&](NodeId node) {
    const replication::LogOffsetSnapshot offsets = cluster_.find_replica(node, name)->get_offsets();
    // Recovery may complete a compaction, which changes files.
    return !cluster_.find_replica(node, name)->get_config()->log.compact && offsets.log_start == Offset(0) &&
           offsets.high_watermark > Offset(0);
  };
  if (!std::ranges::all_of(replicas, has_records)) return;

  for (const NodeId node : cluster_.get_node_ids()) cluster_.kill_node(node);
  std::map<NodeId, std::map<env::Path, std::string>> expected_segments;
  for (const NodeId node : replicas) {
    Disk& disk = cluster_.get_disk(node);
    // Otherwise the write-ahead log could restore what is removed.
    require_invariant(storage::replay_write_ahead_log(disk, scheduler.clock, "/data").has_value(),
                      "node {} cannot replay", node);
    const auto segments = read_segments(disk, name);
    if (scheduler.random.next_bool(0.5)) {
      trace_("remove the directory of " + name.to_string(), node);
      remove_durably(disk, get_directory(name));
    } else {
      trace_("remove the newest segment of " + name.to_string(), node);
      for (const env::DirectoryEntry& entry : disk.list_directory(get_directory(name)).value()) {
        const env::Path path = get_directory(name) + '/' + entry.name;
        if (entry.name.ends_with(".log") && (segments.empty() || path >= segments.rbegin()->first))
          remove_durably(disk, path);
      }
    }
    expected_segments[node] = read_segments(disk, name);
  }
  for (const NodeId node : cluster_.get_node_ids()) cluster_.start_node(node);
  scheduler.run_for(3s);
  const auto partition = cluster_.find_partition(name);
  require_invariant(partition && !partition->leader.is_valid(), "{} has a leader, although no replica has its records",
                    name.to_string());
  for (const NodeId node : replicas) {
    require_invariant(read_segments(cluster_.get_disk(node), name) == expected_segments[node],
                      "node {} has modified the remaining files of {}", node, name.to_string());
  }
}

void OperatorFaultInjector::restart_all_nodes(const std::function<void(NodeId)>& while_stopped) {
  for (const NodeId node : cluster_.get_node_ids()) cluster_.kill_node(node);
  for (const NodeId node : cluster_.get_node_ids()) while_stopped(node);
  for (const NodeId node : cluster_.get_node_ids()) cluster_.start_node(node);
  cluster_.scheduler.run_for(2s);
}

std::set<ProducerId> OperatorFaultInjector::request_producer_ids() {
  std::set<ProducerId> producer_ids;
  for (const NodeId node : cluster_.get_node_ids()) {
    const protocol::InitProducerIdRequest request;
    const auto response = cluster_.await_operation(cluster_.add_client().exchange_request(node, request));
    require_invariant(response && response->producer.is_valid(), "node {} issues no producer id", node);
    producer_ids.insert(response->producer);
  }
  return producer_ids;
}

void OperatorFaultInjector::check_total_rollback() {
  restart_all_nodes([this](NodeId) { create_backups(); });
  const std::set<ProducerId> issued_ids = request_producer_ids();

  restart_all_nodes([this](NodeId node) { cluster_.get_disk(node).restore_backup(backups_.at(node).metadata); });
  for (const NodeId node : cluster_.get_node_ids()) {
    require_invariant(!cluster_.get_node(node)->is_serving(),
                      "node {} serves from metadata that is older than its data", node);
  }

  restart_all_nodes([this](NodeId node) { cluster_.get_disk(node).restore_backup(backups_.at(node).data_directory); });
  for (const ProducerId id : request_producer_ids())
    require_invariant(!issued_ids.contains(id), "producer id {} is reused", id);
}

}  // namespace mq::sim
