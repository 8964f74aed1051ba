#include "client/admin/topics.h"

#include <ranges>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/controller_requests.h"
#include "protocol/messages/topics.h"
#include "security/acl.h"

namespace mq::client {
namespace {

using protocol::DescribeConfigsRequest;
using protocol::MetadataResponse;
using protocol::ResourceType;

Task<Result<>> wait_for_partitions(Cluster& cluster, const std::string& name, std::int32_t partition_count) {
  return wait_for_topic_metadata(cluster, name, [partition_count](const MetadataResponse::Topic& topic) {
    const auto awaits_first_leader = [](const auto& partition) {
      return !partition.leader.is_valid() && partition.epoch.value <= 0;
    };
    return std::ssize(topic.partitions) >= partition_count &&
           std::ranges::none_of(topic.partitions, awaits_first_leader);
  });
}

}  // namespace

Task<Result<>> create_topic(Cluster& cluster, TopicSpec spec, ExecutionMode mode) {
  if (auto check_result = check_topic_name(spec.name); !check_result) co_return check_result;
  MQ_AWAIT(load_result, cluster.load_brokers());
  protocol::CreateTopicsRequest request{
      .topics = {{spec.name, spec.partitions.value_or(-1), spec.replicas.value_or(-1)}},
      .validate_only = mode == ExecutionMode::dry_run};
  for (const auto& [name, value] : spec.configs) request.topics.front().configs.push_back({name, value});
  const auto response = co_await call_controller(cluster, request);
  if (get_error_code(response) == ErrorCode::topic_already_exists) {
    co_return make_error(ErrorCode::topic_already_exists, "topic {} already exists; --if-not-exists ignores this error",
                         quote(spec.name));
  }
  if (!response) co_return make_action_error("create topic " + quote(spec.name), response.error());
  if (mode == ExecutionMode::dry_run) co_return Result<>();
  co_return co_await wait_for_partitions(cluster, spec.name, spec.partitions.value_or(1));
}

Task<Result<>> delete_topic(Cluster& cluster, std::string name) {
  MQ_AWAIT(load_result, cluster.load_topic(name));
  TopicDeletions topics{{name, cluster.get_topics().at(name).id}};
  co_return co_await delete_topics(cluster, std::move(topics));
}

Task<Result<std::map<std::string, Uuid>>> find_deletable_topics(Cluster& cluster, std::vector<std::string> names) {
  MQ_AWAIT(load_result, cluster.load_brokers());
  std::erase_if(names, [](const std::string& name) { return !check_topic_name(name); });
  protocol::MetadataRequest request = Cluster::make_metadata_request(names);
  request.include_topic_operations = true;
  const auto response = co_await cluster.call_any_broker(std::move(request));
  std::map<std::string, Uuid> ids;
  if (!response) co_return ids;
  constexpr std::int32_t delete_bit = 1 << static_cast<int>(security::Operation::erase);
  for (const MetadataResponse::Topic& topic : response->topics) {
    if (topic.name && topic.error == ErrorCode::none && !topic.is_internal && (topic.operations & delete_bit) != 0)
      ids.emplace(*topic.name, topic.id);
  }
  co_return ids;
}

Task<Result<>> delete_topics(Cluster& cluster, TopicDeletions topics) {
  protocol::DeleteTopicsRequest request;
  for (const std::string& name : topics | std::views::keys) {
    request.topics.push_back({name});
    request.names.push_back(name);
  }
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("delete topic " + quote(topics.front().first), response.error());
  // A producer may already have auto-created a topic again, with a new id.
  const auto is_deleted = [&topics](const MetadataResponse::Topic& topic) {
    return topic.partitions.empty() || !std::ranges::contains(topics | std::views::values, topic.id);
  };
  const auto are_all_deleted = [&is_deleted](const MetadataResponse& metadata) {
    return std::ranges::all_of(metadata.topics, is_deleted);
  };
  co_return co_await wait_for_all_brokers(cluster, Cluster::make_metadata_request(request.names), are_all_deleted);
}

Task<Result<>> create_partitions(Cluster& cluster, std::string name, std::int32_t partition_count, ExecutionMode mode) {
  MQ_AWAIT(load_result, cluster.load_topic(name));
  const std::int64_t current_count = cluster.get_topics().at(name).partitions.size();
  if (partition_count == current_count) co_return Result<>();
  if (partition_count < current_count) {
    co_return make_error(ErrorCode::invalid_partitions, "topic {} has {} and cannot shrink to {}", quote(name),
                         format_count(current_count, "partition"), partition_count);
  }
  const protocol::CreatePartitionsRequest request{.topics = {{name, partition_count}},
                                                  .validate_only = mode == ExecutionMode::dry_run};
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("add partitions to topic " + quote(name), response.error());
  if (mode == ExecutionMode::dry_run) co_return Result<>();
  co_return co_await wait_for_partitions(cluster, name, partition_count);
}

Task<std::optional<Millis>> fetch_timestamp_retention(Cluster& cluster, std::string topic) {
  auto configs = co_await describe_configs(cluster, topic);
  if (!configs) co_return std::nullopt;
  const auto retention = parse_integer<std::int64_t>((*configs)["retention.ms"].value);
  if (retention.value_or(-1) < 0 || !(*configs)["cleanup.policy"].value.contains("delete") ||
      (*configs)["message.timestamp.type"].value == "LogAppendTime") {
    co_return std::nullopt;
  }
  // Only mq has this config.
  const std::string mq_only_config = "log.sync";
  const NodeId broker = cluster.get_brokers().begin()->first;
  const DescribeConfigsRequest request{
      {{ResourceType::broker, std::to_string(broker.value), std::vector{mq_only_config}}}};
  const auto response = co_await cluster.send_request(broker, request, short_request_options);
  if (response && parse_config_entries(*response).contains(mq_only_config)) co_return std::nullopt;
  co_return Millis(*retention);
}

}  // namespace mq::client
