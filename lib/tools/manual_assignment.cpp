#include "tools/manual_assignment.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/text.h"
#include "client/admin/controller_requests.h"
#include "protocol/messages/topics.h"

namespace mq::tools {
namespace {

// Sends `request`, and waits until the partitions from `first_index` up to `partition_count` have leaders.
template <class Request>
Task<Result<>> send_assignment(client::Cluster& cluster, Request request, std::string action, std::size_t first_index,
                               std::size_t partition_count) {
  const auto response = co_await client::call_controller(cluster, request);
  if (!response) co_return client::make_action_error(action, response.error());
  if (request.validate_only) co_return Result<>();
  const auto has_leaders = [first_index, partition_count](const protocol::MetadataResponse::Topic& topic) {
    return topic.partitions.size() >= partition_count &&
           std::ranges::all_of(topic.partitions, [&](const client::Cluster::Partition& partition) {
             return std::cmp_less(partition.index, first_index) || partition.leader.is_valid();
           });
  };
  co_return co_await client::wait_for_topic_metadata(cluster, request.topics.front().name, has_leaders);
}

}  // namespace

Result<ManualAssignment> parse_manual_assignment(std::string_view text) {
  ManualAssignment assignment;
  for (const auto partition_text : std::views::split(text, ',')) {
    std::vector<NodeId>& replicas = assignment.emplace_back();
    for (const auto id_text : std::views::split(partition_text, ':'))
      replicas.emplace_back(parse_integer<std::int32_t>(trim_whitespace(std::string_view(id_text))).value_or(-1));
  }
  const auto is_valid = [&](const std::vector<NodeId>& replicas) {
    return !replicas.empty() && std::ranges::all_of(replicas, &NodeId::is_valid) &&
           replicas.size() == assignment.front().size() &&
           std::set(replicas.begin(), replicas.end()).size() == replicas.size();
  };
  if (!assignment.empty() && std::ranges::all_of(assignment, is_valid)) return assignment;
  return make_error(ErrorCode::bad_input,
                    "expected equally many distinct broker ids for each partition, like 1:2,2:3, not {}", quote(text));
}

Task<Result<>> create_assigned_topic(client::Cluster& cluster, client::TopicSpec spec, ManualAssignment assignment) {
  if (Result<> check_result = client::check_topic_name(spec.name); !check_result) co_return check_result;
  MQ_AWAIT(load_result, cluster.load_brokers());
  protocol::CreateTopicsRequest request;
  auto& topic = request.topics.emplace_back(spec.name);
  for (std::int32_t index = 0; const auto& replicas : assignment) topic.assignments.push_back({index++, replicas});
  for (const auto& [name, value] : spec.configs) topic.configs.push_back({name, value});
  co_return co_await send_assignment(cluster, std::move(request), "create topic " + quote(spec.name), 0,
                                     assignment.size());
}

Task<Result<>> create_assigned_partitions(client::Cluster& cluster, std::string name, ManualAssignment assignment,
                                          client::ExecutionMode mode) {
  MQ_AWAIT(load_result, cluster.load_topic(name));
  const std::size_t current_count = cluster.get_topics().at(name).partitions.size();
  protocol::CreatePartitionsRequest request{.validate_only = mode == client::ExecutionMode::dry_run};
  auto& added_partitions =
      request.topics.emplace_back(name, static_cast<std::int32_t>(assignment.size())).assignments.emplace();
  for (const auto& replicas : assignment | std::views::drop(current_count)) added_partitions.push_back({replicas});
  co_return co_await send_assignment(cluster, std::move(request), "add partitions to topic " + quote(name),
                                     current_count, assignment.size());
}

}  // namespace mq::tools
