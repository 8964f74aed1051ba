#include "client/admin/partitions.h"

#include <ranges>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/controller_requests.h"
#include "client/admin/log_ranges.h"
#include "client/admin/stalled_reassignments.h"
#include "client/offsets.h"

namespace mq::client {
namespace {

using protocol::ListOffsetsRequest;

// This timeout is long enough for a failover or a broker restart.
constexpr Millis stalled_reassignment_timeout = 10s;
constexpr Duration stall_check_interval = 1s;
// A broker syncs each partition of a DeleteRecords request, so one timeout must not cover an unbounded number of them.
constexpr std::size_t max_deletions_per_request = 200;

// Waits until `is_applied` is true for each of `partitions` on every reachable broker.
template <class Predicate>
Task<Result<>> wait_for_partition_metadata(Cluster& cluster, const std::vector<TopicPartition>& partitions,
                                           Predicate is_applied) {
  std::set<std::string> topic_names;
  for (const TopicPartition& topic_partition : partitions) topic_names.insert(topic_partition.topic);
  const auto is_applied_to_all = [selected_partitions = std::set(partitions.begin(), partitions.end()),
                                  is_applied](const protocol::MetadataResponse& response) {
    return std::ranges::all_of(response.topics, [&](const auto& topic) {
      return std::ranges::all_of(topic.partitions, [&](const Cluster::Partition& partition) {
        return !selected_partitions.contains({topic.name.value_or(""), partition.index}) || is_applied(partition);
      });
    });
  };
  return wait_for_all_brokers(cluster, Cluster::make_metadata_request({topic_names.begin(), topic_names.end()}),
                              is_applied_to_all);
}

// Returns the reassignments in progress for all topics.
Task<Result<Reassignments>> fetch_reassignments(Cluster& cluster) {
  const protocol::ListPartitionReassignmentsRequest request;
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("list reassignments", response.error());
  Reassignments active_reassignments;
  for (const auto& topic : response->topics) {
    for (const auto& partition : topic.partitions) active_reassignments[{topic.name, partition.index}] = partition;
  }
  co_return active_reassignments;
}

}  // namespace

Task<Result<std::vector<TopicPartition>>> select_partitions(Cluster& cluster, PartitionSelection selection) {
  if (selection.topics.empty()) {
    MQ_AWAIT(load_result, cluster.load_all_topics());
    for (const auto& [name, topic] : cluster.get_topics()) {
      if (selection.includes_internal || !topic.internal) selection.topics.push_back(name);
    }
  } else {
    MQ_AWAIT(load_result, cluster.load_metadata(selection.topics));
  }
  co_return list_selected_partitions(cluster, selection.topics, selection.indexes);
}

Task<Result<std::vector<PartitionState>>> describe_partitions(Cluster& cluster, PartitionSelection selection) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  enum OffsetQuery { start, high_watermark, log_end };
  std::map<std::pair<NodeId, OffsetQuery>, ListOffsetsRequest> requests;
  std::map<TopicPartition, PartitionState> states;
  for (const TopicPartition& topic_partition : *partitions) {
    const Cluster::Partition& metadata = *cluster.find_partition(topic_partition);
    states[topic_partition] = {topic_partition, metadata};
    const auto add_query = [&](NodeId node, OffsetQuery query) {
      ListOffsetsRequest& request = requests[{node, query}];
      if (query == log_end) request.replica = ListOffsetsRequest::debugging_replica;
      const Timestamp time =
          query == start ? ListOffsetsRequest::earliest_timestamp : ListOffsetsRequest::latest_timestamp;
      get_or_add_partitions(request.topics, topic_partition.topic)
          .push_back({.index = topic_partition.partition, .timestamp = time});
    };
    add_query(metadata.leader, start);
    add_query(metadata.leader, high_watermark);
    for (const NodeId replica : metadata.replicas) add_query(replica, log_end);
  }

  std::vector<Task<Offsets>> probes;
  probes.reserve(requests.size());
  for (auto& [key, request] : requests)
    probes.push_back(probe_offsets(cluster, key.first, std::move(request), short_request_options));
  const std::vector<Offsets> responses =
      co_await async::gather_results(cluster.get_scope().get_loop(), std::move(probes));
  auto response = responses.begin();
  for (const auto& [key, request] : requests) {
    for (const auto& [topic_partition, offset] : *response++) {
      const auto entry = states.find(topic_partition);
      if (entry == states.end()) continue;
      PartitionState& state = entry->second;
      (key.second == start            ? state.start
       : key.second == high_watermark ? state.high_watermark
                                      : state.log_ends[key.first]) = offset;
    }
  }
  std::vector<PartitionState> partition_states;
  partition_states.reserve(states.size());
  for (auto& [topic_partition, state] : states) partition_states.push_back(std::move(state));
  co_return partition_states;
}

Task<Result<std::vector<OffsetChange>>> delete_records(Cluster& cluster, PartitionSelection selection,
                                                       OffsetSpec position, ExecutionMode mode) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  if (position.kind == OffsetSpec::Kind::offset && partitions->size() > 1 && selection.indexes.empty()) {
    co_return make_error(ErrorCode::bad_input, "topic {} has {}, each with its own offsets: name one with --partition",
                         quote(partitions->front().topic), format_count(partitions->size(), "partition"));
  }
  MQ_AWAIT(start_offsets, list_offsets(cluster, *partitions, ListOffsetsRequest::earliest_timestamp));
  MQ_AWAIT(target_offsets, resolve_offsets(cluster, *partitions, position));
  MQ_AWAIT(end_offsets, list_offsets(cluster, *partitions, ListOffsetsRequest::latest_timestamp));
  std::vector<OffsetChange> changes;
  std::vector<std::pair<TopicPartition, protocol::DeleteRecordsRequest::Partition>> deletions;
  for (const auto& [topic_partition, target_offset] : *target_offsets) {
    if (target_offset > end_offsets->at(topic_partition)) {
      const Error cause = make_offset_beyond_end_error(target_offset, end_offsets->at(topic_partition)).error();
      // Other kinds of position are beyond the end only if the log has just been truncated.
      const ErrorCode code = position.kind == OffsetSpec::Kind::offset ? cause.code : ErrorCode::offset_out_of_range;
      co_return make_error(code, "{}: {}", topic_partition.to_string(), cause.message);
    }
    changes.push_back({topic_partition, start_offsets->at(topic_partition),
                       std::max(target_offset, start_offsets->at(topic_partition))});
    if (target_offset > start_offsets->at(topic_partition) && mode == ExecutionMode::apply)
      deletions.push_back({topic_partition, {topic_partition.partition, target_offset}});
  }
  const protocol::DeleteRecordsRequest request_template;
  for (const auto chunk : deletions | std::views::chunk(max_deletions_per_request)) {
    const auto results = co_await query_leaders(cluster, request_template, std::ranges::to<std::map>(chunk));
    if (!results)
      co_return make_error(results.error().code, "cannot delete the records of {}", results.error().message);
  }
  co_return changes;
}

Task<Result<std::vector<LeaderChange>>> elect_leaders(Cluster& cluster, PartitionSelection selection,
                                                      protocol::Election election) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  const auto has_expected_leader = [election](const Cluster::Partition& partition) {
    return partition.leader.is_valid() &&
           (election == protocol::Election::unclean || partition.leader == partition.replicas.front());
  };
  std::erase_if(*partitions, [&](const TopicPartition& topic_partition) {
    return has_expected_leader(*cluster.find_partition(topic_partition));
  });
  std::vector<LeaderChange> changes;
  if (partitions->empty()) co_return changes;

  protocol::ElectLeadersRequest request{election, std::vector<protocol::TopicIndexes>()};
  for (const TopicPartition& topic_partition : *partitions) {
    get_or_add_partitions(*request.topics, topic_partition.topic).push_back(topic_partition.partition);
    changes.push_back({topic_partition, cluster.find_partition(topic_partition)->leader});
  }
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("elect every leader", response.error());
  MQ_AWAIT(wait_result, wait_for_partition_metadata(cluster, *partitions, has_expected_leader));
  MQ_AWAIT(reload_result, select_partitions(cluster, selection));
  for (LeaderChange& change : changes) change.new_leader = cluster.find_partition(change.name)->leader;
  co_return changes;
}

Task<Result<>> reassign_partitions(Cluster& cluster, PartitionSelection selection, std::vector<NodeId> replicas) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  if (replicas.empty()) {
    MQ_AWAIT(active_reassignments, list_reassignments(cluster, selection));
    std::erase_if(*partitions, [&](const TopicPartition& topic_partition) {
      return !active_reassignments->contains(topic_partition);
    });
  }
  protocol::AlterPartitionReassignmentsRequest request;
  for (const auto& [topic, index] : *partitions) {
    get_or_add_partitions(request.topics, topic)
        .push_back({index, replicas.empty() ? std::nullopt : std::optional(replicas)});
  }
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("reassign partitions", response.error());
  co_return Result<>();
}

Task<Result<>> wait_for_reassignments(Cluster& cluster, std::set<TopicPartition> partitions) {
  const async::Scope& scope = cluster.get_scope();
  Instant last_unstalled_time = scope.now();
  Instant next_check_time = scope.now() + stall_check_interval;
  for (async::Backoff backoff;;) {
    MQ_AWAIT(active_reassignments, fetch_reassignments(cluster));
    std::erase_if(*active_reassignments,
                  [&](const auto& reassignment) { return !partitions.contains(reassignment.first); });
    if (active_reassignments->empty()) co_return Result<>();
    if (scope.now() >= next_check_time) {
      const Result<> progress_result =
          co_await check_reassignments_can_progress(cluster, std::move(*active_reassignments));
      next_check_time = scope.now() + stall_check_interval;
      if (progress_result) last_unstalled_time = scope.now();
      if (!progress_result && scope.now() - last_unstalled_time >= stalled_reassignment_timeout) {
        co_return make_error(progress_result.error().code,
                             "the reassignment has been stalled for {}, and stays pending: {}",
                             format_duration(stalled_reassignment_timeout), progress_result.error().message);
      }
    }
    co_await scope.sleep(backoff.get_next_delay());
  }
}

Task<Result<>> wait_for_target_replicas(Cluster& cluster, PartitionSelection selection, std::vector<NodeId> replicas) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  MQ_AWAIT(wait_result, wait_for_reassignments(cluster, std::set(partitions->begin(), partitions->end())));
  MQ_AWAIT(reload_result, select_partitions(cluster, selection));
  const auto has_target_replicas = [&replicas](const Cluster::Partition& partition) {
    return replicas.empty() || partition.replicas == replicas;
  };
  co_return co_await wait_for_partition_metadata(cluster, *partitions, has_target_replicas);
}

Task<Result<Reassignments>> list_reassignments(Cluster& cluster, PartitionSelection selection) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  MQ_AWAIT(active_reassignments, fetch_reassignments(cluster));
  std::erase_if(*active_reassignments,
                [&](const auto& reassignment) { return !std::ranges::binary_search(*partitions, reassignment.first); });
  co_return active_reassignments;
}

}  // namespace mq::client
