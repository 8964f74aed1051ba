#include "client/admin/brokers.h"

#include "base/diagnostics.h"
#include "client/admin/controller_requests.h"
#include "client/admin/stalled_reassignments.h"
#include "protocol/messages/configs.h"

namespace mq::client {
namespace {

constexpr std::string_view cordon_config = "cordoned.log.dirs";

// Returns the racks of the brokers that are live and not cordoned.
Task<Result<BrokerRacks>> fetch_assignable_brokers(Cluster& cluster) {
  const protocol::MetadataRequest metadata_request = Cluster::make_metadata_request({});
  MQ_AWAIT(metadata, cluster.call_any_broker(metadata_request));
  const Connection::RequestOptions request_options{5s};
  BrokerRacks racks;
  for (const protocol::BrokerEndpoint& broker : metadata->brokers) {
    protocol::DescribeConfigsRequest request;
    request.resources.push_back(
        {protocol::ResourceType::broker, std::to_string(broker.id.value), std::vector{std::string(cordon_config)}});
    const auto response = co_await cluster.send_request(broker.id, request, request_options);
    if (!response && is_transient(response.error().code)) continue;  // The broker has just become unreachable.
    const Result<> result = response ? check_response(*response) : make_error(response.error());
    if (!result)
      co_return make_action_error(fmt::format("describe the configs of broker {}", broker.id), result.error());
    const auto has_cordon_value = [](const auto& config) { return !config.value.value_or("").empty(); };
    const auto has_cordon = [&](const auto& resource) {
      return std::ranges::any_of(resource.configs, has_cordon_value);
    };
    if (std::ranges::none_of(response->resources, has_cordon)) racks[broker.id] = broker.rack;
  }
  co_return racks;
}

// `compute_target` computes the target assignment from the current assignment and the assignable brokers.
template <class TargetFunction>
Task<Result<ReassignmentPlan>> plan_reassignments(Cluster& cluster, PartitionSelection selection,
                                                  TargetFunction compute_target) {
  MQ_AWAIT(active_reassignments, list_reassignments(cluster, selection));
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  MQ_AWAIT(brokers, fetch_assignable_brokers(cluster));
  ReplicaAssignment pending_assignment;
  for (const TopicPartition& topic_partition : *partitions)
    pending_assignment[topic_partition] = cluster.find_partition(topic_partition)->replicas;
  for (const auto& [topic_partition, reassignment] : *active_reassignments) {
    pending_assignment[topic_partition] = reassignment.replicas;
    for (const NodeId node : reassignment.removing_replicas) std::erase(pending_assignment[topic_partition], node);
  }
  const Result<ReplicaAssignment> target_assignment = compute_target(pending_assignment, *brokers);
  if (!target_assignment) co_return make_error(target_assignment.error());
  ReassignmentPlan reassignments;
  for (const TopicPartition& topic_partition : *partitions) {
    const std::vector<NodeId>& current_replicas = cluster.find_partition(topic_partition)->replicas;
    if (target_assignment->at(topic_partition) != current_replicas)
      reassignments.push_back({topic_partition, current_replicas, target_assignment->at(topic_partition)});
  }
  co_return reassignments;
}

// Returns whether `replicas` excludes every broker that `reassignment` removes. If `reassignment` removes no broker,
// returns whether `replicas` includes every target replica.
bool is_reassignment_complete(const PartitionReassignment& reassignment, const std::vector<NodeId>& replicas) {
  const auto is_replica = [&](NodeId node) { return std::ranges::contains(replicas, node); };
  std::vector<NodeId> removed_replicas = reassignment.original_replicas;
  std::erase_if(removed_replicas,
                [&](NodeId node) { return std::ranges::contains(reassignment.target_replicas, node); });
  return removed_replicas.empty() ? std::ranges::all_of(reassignment.target_replicas, is_replica)
                                  : std::ranges::none_of(removed_replicas, is_replica);
}

// A reassignment also ends when another client cancels or replaces it. Partitions of deleted topics are skipped.
Task<Result<>> check_reassignments_completed(Cluster& cluster, const ReassignmentPlan& reassignments) {
  constexpr Duration metadata_propagation_timeout = 10s;
  for (RetryState retry(cluster, metadata_propagation_timeout);;) {
    MQ_AWAIT(load_result, cluster.load_all_topics());
    const auto incomplete_reassignment =
        std::ranges::find_if(reassignments, [&](const PartitionReassignment& reassignment) {
          const Cluster::Partition* partition = cluster.find_partition(reassignment.name);
          return partition && !is_reassignment_complete(reassignment, partition->replicas);
        });
    if (incomplete_reassignment == reassignments.end()) co_return Result<>();
    if (retry.should_stop()) {
      co_return make_error(ErrorCode::invalid_replica_assignment,
                           "the reassignment of {} was cancelled or replaced before it completed",
                           incomplete_reassignment->name.to_string());
    }
    cluster.refresh_metadata();
    co_await retry.wait_for_backoff();
  }
}

}  // namespace

Task<Result<ReassignmentPlan>> plan_balance(Cluster& cluster, PartitionSelection selection) {
  return plan_reassignments(cluster, std::move(selection), balance_assignment);
}

Task<Result<ReassignmentPlan>> plan_drain(Cluster& cluster, NodeId node) {
  MQ_AWAIT(load_result, cluster.load_brokers());
  const protocol::DescribeLogDirsRequest log_dirs_request;
  const auto log_dirs = co_await cluster.send_request(node, log_dirs_request, short_request_options);
  const auto compute_drained_assignment = [&](const ReplicaAssignment& assignment,
                                              const BrokerRacks& brokers) -> Result<ReplicaAssignment> {
    for (const auto& directory : log_dirs ? log_dirs->directories : decltype(log_dirs->directories)()) {
      const auto is_unauthorized = [&](const auto& topic) { return !assignment.contains({topic.name, 0}); };
      if (std::ranges::none_of(directory.topics, is_unauthorized)) continue;
      return make_error(ErrorCode::topic_authorization_failed, "broker {} holds topics that this user may not describe",
                        node);
    }
    std::vector<TopicPartition> hosted_partitions;
    for (const auto& [name, replicas] : assignment) {
      if (std::ranges::contains(cluster.find_partition(name)->replicas, node)) hosted_partitions.push_back(name);
    }
    if (const Result<> check_result = check_leaders_exist(cluster, hosted_partitions); !check_result) {
      return make_action_error(fmt::format("drain broker {}", node), check_result.error());
    }
    auto reassign_result = reassign_from_broker(assignment, brokers, node);
    return reassign_result ? reassign_result
                           : make_action_error(fmt::format("drain broker {}", node), reassign_result.error());
  };
  const PartitionSelection all_partitions;
  co_return co_await plan_reassignments(cluster, all_partitions, compute_drained_assignment);
}

Task<Result<>> start_reassignments(Cluster& cluster, ReassignmentPlan reassignments) {
  protocol::AlterPartitionReassignmentsRequest request;
  for (const PartitionReassignment& reassignment : reassignments)
    get_or_add_partitions(request.topics, reassignment.name.topic)
        .push_back({reassignment.name.partition, reassignment.target_replicas});
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("reassign partitions", response.error());
  co_return Result<>();
}

Task<Result<>> finish_reassignments(Cluster& cluster, ReassignmentPlan reassignments) {
  std::map<std::string, PartitionSelection> selections_by_topic;
  for (const PartitionReassignment& reassignment : reassignments) {
    selections_by_topic.try_emplace(reassignment.name.topic, Cluster::Names{reassignment.name.topic})
        .first->second.indexes.push_back(reassignment.name.partition);
  }
  std::set<TopicPartition> partitions;
  for (const PartitionReassignment& reassignment : reassignments) partitions.insert(reassignment.name);
  MQ_AWAIT(wait_result, wait_for_reassignments(cluster, std::move(partitions)));
  MQ_AWAIT(check_result, check_reassignments_completed(cluster, reassignments));
  for (const auto& entry : selections_by_topic) {
    // A preferred replica that is outside the ISR becomes the leader after it rejoins.
    const auto election_result = co_await elect_leaders(cluster, entry.second, protocol::Election::preferred);
    if (get_error_code(election_result) == ErrorCode::unknown_topic_or_partition)
      continue;  // The topic was deleted during the reassignment.
    if (!election_result && election_result.error().code != ErrorCode::preferred_leader_not_available)
      co_return make_error(election_result.error());
  }
  co_return Result<>();
}

Task<Result<>> cordon_broker(Cluster& cluster, NodeId node, bool is_cordoned) {
  protocol::IncrementalAlterConfigsRequest request;
  request.resources.push_back({protocol::ResourceType::broker, std::to_string(node.value)});
  request.resources.front().configs.push_back(
      {std::string(cordon_config), is_cordoned ? protocol::ConfigOperation::set : protocol::ConfigOperation::remove,
       is_cordoned ? protocol::OptionalString("*") : std::nullopt});
  const auto response = co_await call_controller(cluster, request, node);
  if (response) co_return Result<>();
  // Kafka, unlike mq, cannot alter the configs of a broker that is down, but the broker's replicas can still be
  // reassigned. mq returns invalid_request only for an unknown broker id, and a broker that hosts a replica is known.
  const auto hosts_replica = [node](const auto& topic) {
    return std::ranges::any_of(topic.second.partitions, [node](const auto& partition) {
      return std::ranges::contains(partition.replicas, node);
    });
  };
  if (is_cordoned && response.error().code == ErrorCode::invalid_request && !cluster.get_brokers().contains(node) &&
      std::ranges::any_of(cluster.get_topics(), hosts_replica)) {
    print_diagnostic(
        fmt::format("broker {} is down and cannot be cordoned, so it may get new replicas if it returns", node));
    co_return Result<>();
  }
  co_return make_action_error(fmt::format("set {} on broker {}", cordon_config, node), response.error());
}

Task<Result<>> unregister_broker(Cluster& cluster, NodeId node) {
  const protocol::UnregisterBrokerRequest request{node};
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error(fmt::format("remove broker {}", node), response.error());
  co_return Result<>();
}

}  // namespace mq::client
