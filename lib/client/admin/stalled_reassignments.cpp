#include "client/admin/stalled_reassignments.h"

#include "client/admin/health.h"

namespace mq::client {
namespace {

constexpr std::size_t max_named_partitions = 100;

}  // namespace

Result<> check_leaders_exist(const Cluster& cluster, const std::vector<TopicPartition>& partitions) {
  std::vector<std::string> names;
  for (const TopicPartition& name : partitions) {
    const Cluster::Partition* partition = cluster.find_partition(name);
    if (partition && !partition->leader.is_valid()) names.push_back(name.to_string());
  }
  if (names.empty()) return {};
  return make_error(
      ErrorCode::leader_not_available,
      "no in-sync replica of {} is online, so there is no leader to copy from. To keep the records, restart the broker "
      "that holds them ('mq topic describe TOPIC' lists the replicas). To discard them, delete the "
      "topic; or start that broker id on an empty directory, or run 'mq topic reassign TOPIC -p PARTITION "
      "--replicas LIVE_BROKER --no-wait', and then run 'mq topic elect TOPIC --unclean'",
      format_names(names, max_named_partitions));
}

Task<Result<>> check_reassignments_can_progress(Cluster& cluster, Reassignments reassignments) {
  MQ_AWAIT(load_result, cluster.load_all_topics());
  MQ_AWAIT(status, fetch_cluster_status(cluster));
  std::vector<TopicPartition> partitions;
  std::vector<std::string> partition_names;
  std::vector<std::string> offline_targets;
  for (const auto& [name, reassignment] : reassignments) {
    partitions.push_back(name);
    partition_names.push_back(name.to_string());
    const Cluster::Partition* partition = cluster.find_partition(name);
    if (!partition) continue;
    for (const NodeId node : reassignment.replicas) {
      if (std::ranges::contains(reassignment.removing_replicas, node) || std::ranges::contains(partition->isr, node))
        continue;
      if (cluster.get_brokers().contains(node) && !std::ranges::contains(partition->offline_replicas, node)) continue;
      offline_targets.push_back(fmt::format("{} on broker {}", name.to_string(), node));
    }
  }
  if (!status->has_controller) {
    co_return make_error(
        ErrorCode::not_controller,
        "the cluster has no controller to complete the reassignment of {}. Restart a majority of the voters",
        format_names(partition_names, max_named_partitions));
  }
  if (Result<> check_result = check_leaders_exist(cluster, partitions); !check_result) co_return check_result;
  if (offline_targets.empty()) co_return Result<>();
  co_return make_error(
      ErrorCode::broker_not_available,
      "these target replicas are offline or unwritable: {}. Restore them, or choose others with 'mq topic "
      "reassign TOPIC -p PARTITION --replicas BROKERS', or run 'mq topic reassign TOPIC --cancel'",
      format_names(offline_targets, max_named_partitions));
}

}  // namespace mq::client
