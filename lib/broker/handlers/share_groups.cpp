#include "protocol/messages/share_groups.h"

#include "broker/handlers/group_operations.h"
#include "broker/share/share_channel.h"
#include "coordinator/share/share_partition.h"

// The membership and the offsets of share groups.
namespace mq::broker {
namespace {

using namespace protocol;
using coordinator::ShareStateRequest;
using coordinator::ShareStateResponse;
using StateOperation = ShareStateRequest::Operation;

Task<ConsumerGroupHeartbeatResponse> handle_share_group_heartbeat(RequestContext& context,
                                                                  ShareGroupHeartbeatRequest& request,
                                                                  GroupRuntimes& runtimes, ShareChannel& channel) {
  ShareStateRequest state_request{StateOperation::initialize, request.group};
  auto response = co_await run_group_operation<ConsumerGroupHeartbeatResponse>(
      context, runtimes, state_request.group,
      [&](auto& groups) { return groups.handle_heartbeat(get_caller(context), std::move(request)); });
  if (!response.assignment || response.assignment->topics.empty()) co_return response;
  for (const metadata::PartitionId partition : coordinator::flatten_topics(response.assignment->topics))
    state_request.partitions.push_back({partition});
  const ShareStateResponse state_response =
      co_await channel.call_coordinator(context.get_loop(), std::move(state_request));
  if (state_response.error == ErrorCode::none) co_return response;
  co_return ConsumerGroupHeartbeatResponse{.error = ErrorCode::coordinator_load_in_progress,
                                           .message = "the group's partition of __share_group_state is unavailable"};
}

Task<ShareGroupDescribeResponse> describe_share_groups(RequestContext& context, ShareGroupDescribeRequest& request,
                                                       GroupRuntimes& runtimes) {
  return run_for_each_group<ShareGroupDescribeResponse>(context, runtimes, request.groups, [&](auto& groups, auto& id) {
    return add_authorized_operations(groups.describe_share_group(id), request.include_operations);
  });
}

// Returns the requested partitions, of which those that exist are also added to `state_request`.
std::vector<DescribeShareGroupOffsetsResponse::Topic> list_described_partitions(
    const metadata::Image& image, std::vector<TopicIndexes>& requested_topics, ShareStateRequest& state_request) {
  remove_duplicate_partitions(requested_topics);
  std::vector<DescribeShareGroupOffsetsResponse::Topic> topics;
  for (const auto& [name, indexes] : requested_topics) {
    const metadata::Topic* topic = image.find_topic(name);
    auto& result = topics.emplace_back(name, topic ? topic->id : Uuid());
    for (const std::int32_t index : indexes) {
      result.partitions.push_back({index});
      if (topic && topic->find_partition(index)) state_request.partitions.push_back({{topic->id, index}});
    }
  }
  return topics;
}

Task<DescribeShareGroupOffsetsResponse::Group> describe_group_offsets(RequestContext& context,
                                                                      DescribeShareGroupOffsetsRequest::Group& request,
                                                                      ShareChannel& channel) {
  DescribeShareGroupOffsetsResponse::Group response{request.group};
  const metadata::ImagePtr image = context.broker.get_image();
  ShareStateRequest state_request{request.topics ? StateOperation::read : StateOperation::read_group, request.group};
  if (request.topics) response.topics = list_described_partitions(*image, *request.topics, state_request);
  const ShareStateResponse states = co_await channel.call_coordinator(context.get_loop(), std::move(state_request));
  if (states.error != ErrorCode::none) co_return {.group = request.group, .error = states.error};

  std::vector<metadata::PartitionId> partitions;
  partitions.reserve(states.partitions.size());
  for (const auto& state : states.partitions) partitions.push_back(state.partition);
  const std::vector<Offset> high_watermarks = co_await channel.fetch_high_watermarks(context.get_loop(), partitions);
  std::map<metadata::PartitionId, DescribeShareGroupOffsetsResponse::Partition> results;
  for (std::size_t index = 0; index < partitions.size(); ++index) {
    const coordinator::ShareSnapshotValue& snapshot = states.partitions[index].snapshot;
    auto& result = results[partitions[index]] = {partitions[index].index, snapshot.start_offset, snapshot.leader_epoch};
    if (snapshot.start_offset.is_valid() && high_watermarks[index].is_valid())
      result.lag = std::max<std::int64_t>(
          0, high_watermarks[index] - snapshot.start_offset - coordinator::count_finished_offsets(snapshot));
    if (const metadata::Topic* topic = request.topics ? nullptr : image->find_topic(partitions[index].topic)) {
      get_or_add_partitions(response.topics, topic->name).push_back(result);
      response.topics.back().id = topic->id;
    }
  }
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (const auto result = results.find({topic.id, partition.index}); result != results.end())
        partition = result->second;
    }
  }
  co_return response;
}

Task<DescribeShareGroupOffsetsResponse> describe_share_offsets(RequestContext& context,
                                                               DescribeShareGroupOffsetsRequest& request,
                                                               ShareChannel& channel) {
  remove_duplicates(request.groups, &DescribeShareGroupOffsetsRequest::Group::group);
  DescribeShareGroupOffsetsResponse response;
  for (auto& group : request.groups) {
    auto result = co_await describe_group_offsets(context, group, channel);
    response.groups.push_back(std::move(result));
  }
  co_return response;
}

bool authorize_request(RequestContext& context, DescribeShareGroupOffsetsRequest& request,
                       DescribeShareGroupOffsetsResponse& denied_response) {
  return remove_unauthorized_items(
      request.groups, denied_response.groups,
      [&](const auto& group) { return authorize_group(context, Operation::describe, group.group); },
      [](const auto& group) { return DescribeShareGroupOffsetsResponse::Group{group.group}; });
}

void filter_response(RequestContext& context, const DescribeShareGroupOffsetsRequest& request,
                     DescribeShareGroupOffsetsResponse& response) {
  for (std::size_t index = 0; index < response.groups.size(); ++index) {
    auto& topics = response.groups[index].topics;
    if (!request.groups.at(index).topics)
      std::erase_if(topics, [&](const auto& topic) { return !can_describe(context, topic.name); });
    for (auto& topic : topics) {
      const ErrorCode error = authorize_topic(context, Operation::describe, topic.name);
      if (error == ErrorCode::none) continue;
      topic.id = {};
      for (auto& partition : topic.partitions) partition = {.index = partition.index, .error = error};
    }
  }
}

// Executes `request` if its group is a share group without members.
Task<Result<ShareStateResponse>> change_share_state(RequestContext& context, GroupRuntimes& runtimes,
                                                    ShareChannel& channel, ShareStateRequest request) {
  Result<> precondition;
  const ErrorCode error = co_await runtimes.run_operation(context.get_loop(), request.group, [&](auto& groups) {
    if (request.operation == StateOperation::reset) precondition = groups.create_share_group(request.group);
    if (precondition) precondition = groups.check_share_group_is_empty(request.group);
  });
  if (error != ErrorCode::none) co_return make_error(error);
  if (!precondition) co_return make_error(precondition.error());
  if (request.partitions.empty()) co_return ShareStateResponse();
  ShareStateResponse response = co_await channel.call_coordinator(context.get_loop(), std::move(request));
  if (response.error != ErrorCode::none)
    co_return make_error(response.error, "the group's partition of __share_group_state is unavailable");
  co_return response;
}

Task<AlterShareGroupOffsetsResponse> alter_share_offsets(RequestContext& context,
                                                         AlterShareGroupOffsetsRequest& request,
                                                         GroupRuntimes& runtimes, ShareChannel& channel) {
  remove_duplicate_partitions(request.topics, &AlterShareGroupOffsetsRequest::Partition::index);
  const metadata::ImagePtr image = context.broker.get_image();
  AlterShareGroupOffsetsResponse response;
  ShareStateRequest state_request{StateOperation::reset, request.group};
  for (const auto& [name, partitions] : request.topics) {
    const metadata::Topic* topic = image->find_topic(name);
    auto& results = response.topics.emplace_back(name, topic ? topic->id : Uuid()).partitions;
    for (const auto& [index, start_offset] : partitions) {
      const bool exists = topic && topic->find_partition(index);
      results.push_back({index, exists ? ErrorCode::none : ErrorCode::unknown_topic_or_partition});
      if (exists)
        state_request.partitions.push_back({{topic->id, index}, {.start_offset = std::max(start_offset, Offset())}});
    }
  }
  const auto result = co_await change_share_state(context, runtimes, channel, std::move(state_request));
  if (!result) response = {.error = result.error().code, .message = result.error().message};
  co_return response;
}

bool authorize_request(RequestContext& context, AlterShareGroupOffsetsRequest& request,
                       AlterShareGroupOffsetsResponse& denied_response) {
  return require_on_group<Operation::read>(context, request, denied_response) &&
         require_on_topics<Operation::read>(context, request, denied_response);
}

Task<DeleteShareGroupOffsetsResponse> delete_share_offsets(RequestContext& context,
                                                           DeleteShareGroupOffsetsRequest& request,
                                                           GroupRuntimes& runtimes, ShareChannel& channel) {
  remove_duplicates(request.topics, &DeleteShareGroupOffsetsRequest::Topic::name);
  const metadata::ImagePtr image = context.broker.get_image();
  ShareStateRequest state_request{StateOperation::erase_topic, request.group};
  for (const auto& [name] : request.topics) {
    const metadata::Topic* topic = image->find_topic(name);
    state_request.partitions.push_back({{topic ? topic->id : Uuid()}});
  }
  const auto result = co_await change_share_state(context, runtimes, channel, std::move(state_request));
  if (!result)
    co_return DeleteShareGroupOffsetsResponse{.error = result.error().code, .message = result.error().message};
  DeleteShareGroupOffsetsResponse response;
  for (std::size_t index = 0; index < request.topics.size(); ++index) {
    const coordinator::SharePartitionState& state = result->partitions.at(index);
    auto& topic = response.topics.emplace_back(request.topics[index].name, state.partition.topic);
    if (state.error != ErrorCode::none)
      topic = {topic.name, {}, state.error, "the group has no offsets for this topic"};
  }
  co_return response;
}

bool authorize_request(RequestContext& context, DeleteShareGroupOffsetsRequest& request,
                       DeleteShareGroupOffsetsResponse& denied_response) {
  return require_on_group<Operation::erase>(context, request, denied_response) &&
         remove_unauthorized_items(
             request.topics, denied_response.topics,
             [&](const auto& topic) { return authorize_topic(context, Operation::read, topic.name); },
             [](const auto& topic) { return DeleteShareGroupOffsetsResponse::Topic{topic.name}; });
}

}  // namespace

Handler apis::bind_handler(ApiTag<ShareGroupHeartbeatRequest> api) {
  return make_handler(api, handle_share_group_heartbeat, authorize_subscription, whole_request);
}

Handler apis::bind_handler(ApiTag<ShareGroupDescribeRequest> api) {
  return make_handler(api, describe_share_groups, require_on_groups<Operation::describe>,
                      &ShareGroupDescribeResponse::groups, filter_group_descriptions);
}

Handler apis::bind_handler(ApiTag<DescribeShareGroupOffsetsRequest> api) {
  return make_handler(api, describe_share_offsets, authorize_request, &DescribeShareGroupOffsetsResponse::groups,
                      filter_response);
}

Handler apis::bind_handler(ApiTag<AlterShareGroupOffsetsRequest> api) {
  return make_handler(api, alter_share_offsets, authorize_request, &AlterShareGroupOffsetsResponse::topics);
}

Handler apis::bind_handler(ApiTag<DeleteShareGroupOffsetsRequest> api) {
  return make_handler(api, delete_share_offsets, authorize_request, &DeleteShareGroupOffsetsResponse::topics);
}

}  // namespace mq::broker
