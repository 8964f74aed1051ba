#include "protocol/messages/streams_groups.h"

#include "base/text.h"
#include "broker/handlers/group_operations.h"
#include "broker/handlers/topic_creation.h"

// Streams groups (KIP-1071).
namespace mq::broker {
namespace {

using namespace protocol;

constexpr std::int32_t internal_topic_creation_timeout_ms = 2000;

// Creates `topics` if the client may create all of them. Returns the first failure, or an empty string.
Task<std::string> create_streams_topics(RequestContext& context, const std::vector<StreamsInternalTopic>& topics,
                                        ControllerClient& controller_client) {
  CreateTopicsRequest request{.timeout_ms = internal_topic_creation_timeout_ms};
  for (const auto& [name, partition_count, replication_factor, configs] : topics) {
    if (!context.get_authorizer().is_unrestricted() && authorize_topic_creation(context, name) != ErrorCode::none)
      co_return fmt::format("; the client is not authorized to create {}", name);
    CreateTopicsRequest::Topic& topic = request.topics.emplace_back(name, partition_count);
    topic.replicas = replication_factor == 0 ? std::int16_t{-1} : replication_factor;
    topic.configs.reserve(configs.size());
    for (const auto& [key, value] : configs) topic.configs.push_back({key, value});
  }
  const CreateTopicsResponse response = co_await create_topics(context, request, controller_client);
  for (const CreateTopicsResponse::Topic& topic : response.topics) {
    if (topic.error == ErrorCode::none || topic.error == ErrorCode::topic_already_exists) continue;
    co_return fmt::format("; cannot create {}: {}", topic.name, quote(topic.message.value_or("")));
  }
  co_return "";
}

Task<StreamsGroupHeartbeatResponse> handle_streams_group_heartbeat(RequestContext& context,
                                                                   StreamsGroupHeartbeatRequest& request,
                                                                   GroupRuntimes& runtimes,
                                                                   ControllerClient& controller_client) {
  StreamsGroupHeartbeatResponse response = co_await run_group_operation<StreamsGroupHeartbeatResponse>(
      context, runtimes, request.group,
      [&](auto& groups) { return groups.handle_heartbeat(get_caller(context), std::move(request)); });
  if (response.missing_topics.empty()) co_return response;
  const std::string failure = co_await create_streams_topics(context, response.missing_topics, controller_client);
  for (StreamsStatus& status : *response.statuses) {
    if (status.code == StreamsStatus::Code::missing_internal_topics) status.detail += failure;
  }
  co_return response;
}

bool authorize_topology(RequestContext& context, StreamsGroupHeartbeatRequest& request,
                        StreamsGroupHeartbeatResponse& denied_response) {
  if (!require_on_group<Operation::read>(context, request, denied_response)) return false;
  return !request.topology ||
         std::ranges::all_of(list_topology_topics(request.topology->subtopologies), [&](const std::string& topic) {
           return set_error_if_denied(authorize_topic(context, Operation::describe, topic), denied_response);
         });
}

Task<StreamsGroupDescribeResponse> describe_streams_groups(RequestContext& context,
                                                           StreamsGroupDescribeRequest& request,
                                                           GroupRuntimes& runtimes) {
  return run_for_each_group<StreamsGroupDescribeResponse>(
      context, runtimes, request.groups, [&](auto& groups, auto& id) {
        auto description = add_authorized_operations(groups.describe_streams_group(id), request.include_operations);
        if (request.include_description && description.error == ErrorCode::none)
          description.description_status = StreamsGroupDescribeResponse::DescriptionStatus::not_stored;
        return description;
      });
}

void filter_topologies(RequestContext& context, const StreamsGroupDescribeRequest& /*request*/,
                       StreamsGroupDescribeResponse& response) {
  const auto is_authorized = [&](const std::string& topic) { return can_describe(context, topic); };
  for (auto& group : response.groups) {
    if (group.topology && !std::ranges::all_of(list_topology_topics(*group.topology->subtopologies), is_authorized))
      group = {group.group, ErrorCode::topic_authorization_failed};
    filter_operations(context, Resource::group, group.group, group.operations);
  }
}

// Kafka responds in the same way unless it has a plugin that stores descriptions.
Task<StreamsGroupTopologyDescriptionUpdateRequest::Response> reject_topology_description(
    RequestContext& /*context*/, StreamsGroupTopologyDescriptionUpdateRequest& /*request*/) {
  co_return StreamsGroupTopologyDescriptionUpdateRequest::Response{
      .error = ErrorCode::unsupported_version, .message = "the broker does not store topology descriptions"};
}

}  // namespace

Handler apis::bind_handler(ApiTag<StreamsGroupHeartbeatRequest> api) {
  return make_handler(api, handle_streams_group_heartbeat, authorize_topology, whole_request);
}

Handler apis::bind_handler(ApiTag<StreamsGroupDescribeRequest> api) {
  return make_handler(api, describe_streams_groups, require_on_groups<Operation::describe>,
                      &StreamsGroupDescribeResponse::groups, filter_topologies);
}

Handler apis::bind_handler(ApiTag<StreamsGroupTopologyDescriptionUpdateRequest> api) {
  return make_handler(api, reject_topology_description, require_on_group<Operation::read>, whole_request);
}

}  // namespace mq::broker
