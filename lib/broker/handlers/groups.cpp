#include "base/text.h"
#include "broker/handlers/group_operations.h"
#include "broker/share/share_channel.h"
#include "protocol/messages/cluster.h"

// Consumer groups and their offsets.
namespace mq::broker {
namespace {

using namespace protocol;

constexpr Version first_sync_version_with_protocol = 5;
constexpr Version first_version_with_share_keys = 6;
constexpr Version first_commit_version_with_group_not_found = 9;

// Runs `operation` on the coordinator of `group`, for a response that may wait for other members.
template <class Response, class Operation>
Task<Response> await_group_operation(const RequestContext& context, GroupRuntimes& runtimes, const std::string& group,
                                     Operation operation) {
  Response response;
  const ErrorCode error =
      co_await runtimes.run_operation(context.get_loop(), group, [&](auto& groups, Job on_complete) {
        operation(groups, [&response, on_complete = std::move(on_complete)](Response result) mutable {
          response = std::move(result);
          on_complete();
        });
      });
  co_return error == ErrorCode::none ? std::move(response) : Response{.error = error};
}

FindCoordinatorResponse::Coordinator locate_coordinator(const RequestContext& context, const metadata::Image* image,
                                                        std::string_view name, const std::string& key) {
  const metadata::Topic* topic = image ? image->find_topic(name) : nullptr;
  const NodeId leader =
      topic ? topic->find_partition(coordinator::get_coordinator_partition(key, topic->size()))->leader : NodeId();
  if (!leader.is_valid()) {
    return {.key = key,
            .error = ErrorCode::coordinator_not_available,
            .message = fmt::format("the coordinator partition of {} has no leader", name)};
  }
  const BrokerEndpoint address = get_endpoint(context, *image->find_broker(leader));
  return {key, leader, address.host, address.port};
}

// Returns the group id in a share key, which has the form GROUP:TOPIC_ID:PARTITION.
std::optional<std::string> parse_share_key(const std::string& key) {
  const std::vector<std::string_view> parts = split_text(key, ':');
  if (parts.size() < 3 || !parse_integer<std::int32_t>(parts.back())) return std::nullopt;
  const std::string_view topic_id = parts[parts.size() - 2];
  if (!Uuid::parse(topic_id)) return std::nullopt;
  return key.substr(0, topic_id.data() - key.data() - 1);
}

// Returns the image that has the internal topic of `runtimes`, or the reason why its creation failed.
Task<Result<metadata::ImagePtr>> create_coordinator_topic(env::Loop& loop, auto& runtimes) {
  const metadata::ImagePtr image = co_await runtimes.ensure_topic_exists(loop);
  if (const std::string error = image ? "" : runtimes.get_creation_error(); !error.empty())
    co_return make_error(ErrorCode::coordinator_not_available, "{}", error);
  co_return image;
}

Task<FindCoordinatorResponse> find_coordinator(RequestContext& context, FindCoordinatorRequest& request,
                                               GroupRuntimes& groups, TransactionRuntimes& transactions,
                                               ShareRuntimes& shares) {
  const bool is_share =
      request.kind == CoordinatorKind::share && context.get_version() >= first_version_with_share_keys;
  std::string_view topic = ShareRuntime::topic;
  Result<metadata::ImagePtr> image = make_error(ErrorCode::invalid_request, "the key type is unknown in this version");
  if (request.kind == CoordinatorKind::group) {
    topic = GroupRuntime::topic;
    image = co_await create_coordinator_topic(context.get_loop(), groups);
  } else if (request.kind == CoordinatorKind::transaction) {
    topic = TransactionRuntime::topic;
    image = co_await create_coordinator_topic(context.get_loop(), transactions);
  } else if (is_share) {
    image = co_await create_coordinator_topic(context.get_loop(), shares);
  }
  const auto find_by_key = [&](const std::string& key) -> FindCoordinatorResponse::Coordinator {
    if (!image) return {.key = key, .error = image.error().code, .message = image.error().message};
    const std::optional<std::string> id = is_share ? parse_share_key(key) : key;
    if (!id)
      return {.key = key,
              .error = ErrorCode::invalid_request,
              .message = "a share key has the form GROUP:TOPIC_ID:PARTITION"};
    FindCoordinatorResponse::Coordinator result = locate_coordinator(context, image->get(), topic, *id);
    result.key = key;
    return result;
  };
  FindCoordinatorResponse response;
  if (context.get_version() < FindCoordinatorRequest::first_version_with_key_list)
    response.single_coordinator = find_by_key(request.key);
  for (const std::string& key : request.keys) response.coordinators.push_back(find_by_key(key));
  co_return response;
}

bool authorize_request(RequestContext& context, FindCoordinatorRequest& request,
                       FindCoordinatorResponse& denied_response) {
  const auto authorize_item = [&](const std::string& key) {
    if (request.kind == CoordinatorKind::share) return authorize_cluster(context, Operation::cluster_action);
    return request.kind == CoordinatorKind::group ? authorize_group(context, Operation::describe, key)
                                                  : authorize_transactional_id(context, Operation::describe, key);
  };
  if (context.get_version() < FindCoordinatorRequest::first_version_with_key_list)
    return set_error_if_denied(authorize_item(request.key), denied_response.single_coordinator);
  remove_unauthorized_items(request.keys, denied_response.coordinators, authorize_item,
                            [](const std::string& key) { return FindCoordinatorResponse::Coordinator{key}; });
  return !request.keys.empty();
}

Task<JoinGroupResponse> join_group(RequestContext& context, JoinGroupRequest& request, GroupRuntimes& runtimes) {
  const std::string member = request.member;
  JoinGroupResponse response = co_await await_group_operation<JoinGroupResponse>(
      context, runtimes, request.group, [&](auto& groups, auto respond) {
        groups.join_group(get_caller(context), std::move(request), std::move(respond));
      });
  if (response.member.empty()) response.member = member;
  co_return response;
}

Task<SyncGroupResponse> sync_group(RequestContext& context, SyncGroupRequest& request, GroupRuntimes& runtimes) {
  if (context.get_version() >= first_sync_version_with_protocol && (!request.protocol_type || !request.protocol)) {
    co_return SyncGroupResponse{.error = ErrorCode::inconsistent_group_protocol};
  }
  co_return co_await await_group_operation<SyncGroupResponse>(
      context, runtimes, request.group,
      [&](auto& groups, auto respond) { groups.sync_group(std::move(request), std::move(respond)); });
}

Task<HeartbeatResponse> handle_heartbeat(RequestContext& context, HeartbeatRequest& request, GroupRuntimes& runtimes) {
  return run_group_operation<HeartbeatResponse>(context, runtimes, request.group,
                                                [&](auto& groups) { return groups.handle_heartbeat(request); });
}

Task<LeaveGroupResponse> leave_group(RequestContext& context, LeaveGroupRequest& request, GroupRuntimes& runtimes) {
  return run_group_operation<LeaveGroupResponse>(context, runtimes, request.group,
                                                 [&](auto& groups) { return groups.leave_group(request); });
}

Task<ConsumerGroupHeartbeatResponse> handle_consumer_group_heartbeat(RequestContext& context,
                                                                     ConsumerGroupHeartbeatRequest& request,
                                                                     GroupRuntimes& runtimes) {
  if (request.rack == "" || (request.member_epoch == 0 && !request.owned_partitions)) {
    co_return ConsumerGroupHeartbeatResponse{
        .error = ErrorCode::invalid_request,
        .message = "the rack id must not be empty, and a joining member's partitions must not be null"};
  }
  co_return co_await run_group_operation<ConsumerGroupHeartbeatResponse>(
      context, runtimes, request.group,
      [&](auto& groups) { return groups.handle_heartbeat(get_caller(context), std::move(request)); });
}

// A pattern may match unauthorized topics.
void filter_response(RequestContext& context, const ConsumerGroupHeartbeatRequest& /*request*/,
                     ConsumerGroupHeartbeatResponse& response) {
  if (!response.assignment) return;
  const metadata::ImagePtr image = context.broker.get_image();
  std::erase_if(response.assignment->topics, [&](const TopicIdIndexes& assigned_topic) {
    const metadata::Topic* topic = image->find_topic(assigned_topic.id);
    return topic && !can_describe(context, topic->name);
  });
}

Task<OffsetDeleteResponse> delete_offsets(RequestContext& context, OffsetDeleteRequest& request,
                                          GroupRuntimes& runtimes) {
  return run_group_operation<OffsetDeleteResponse>(context, runtimes, request.group, [&](auto& groups) {
    return groups.get_offset_manager().delete_offsets(request);
  });
}

bool authorize_request(RequestContext& context, OffsetDeleteRequest& request, auto& denied_response) {
  return set_error_if_denied(authorize_group(context, Operation::erase, request.group), denied_response) &&
         remove_unauthorized_topics(context, Operation::read, request, denied_response);
}

Task<OffsetCommitResponse> commit_offsets(RequestContext& context, OffsetCommitRequest& request,
                                          GroupRuntimes& runtimes) {
  OffsetCommitResponse response;
  const ErrorCode error = co_await runtimes.run_operation(context.get_loop(), request.group, [&](auto& groups) {
    response = groups.get_offset_manager().commit_offsets(request);
  });
  if (error != ErrorCode::none) response.topics = make_partition_errors(request.topics, error);
  for (auto& topic : response.topics) {
    for (PartitionError& partition : topic.partitions) {
      if (partition.error == ErrorCode::group_id_not_found &&
          context.get_version() < first_commit_version_with_group_not_found) {
        partition.error = ErrorCode::illegal_generation;
      }
    }
  }
  co_return response;
}

bool authorize_request(RequestContext& context, OffsetCommitRequest& request, auto& denied_response) {
  return remove_unauthorized_topics(context, Operation::read, request, denied_response,
                                    authorize_group(context, Operation::read, request.group));
}

// A result has the id that was requested. In a list of all topics, one that has just been deleted is omitted.
void set_topic_ids(const metadata::Image& image, const OffsetFetchRequest::Group& requested_group,
                   std::vector<OffsetFetchResponse::Topic>& results) {
  std::map<std::string_view, Uuid> requested_ids;
  if (requested_group.topics)
    for (const auto& topic : *requested_group.topics) requested_ids[topic.name] = topic.id;
  for (auto& result : results) {
    const metadata::Topic* topic = image.find_topic(result.name);
    result.id = requested_group.topics ? requested_ids[result.name] : topic ? topic->id : Uuid();
    if (topic && topic->id == result.id) continue;
    for (auto& partition : result.partitions)
      partition = {.index = partition.index, .error = ErrorCode::unknown_topic_id};
  }
  std::erase_if(results, [](const auto& result) { return !result.id.is_valid(); });
}

Task<OffsetFetchResponse> fetch_offsets(RequestContext& context, OffsetFetchRequest& request, GroupRuntimes& runtimes) {
  using ItemResult = OffsetFetchResponse::Group;
  OffsetFetchResponse response;
  if (context.get_version() < OffsetFetchRequest::first_version_with_group_list)
    request.groups.push_back(request.single_group);
  remove_duplicates(request.groups, &OffsetFetchRequest::Group::group);
  for (OffsetFetchRequest::Group& requested_group : request.groups) {
    std::vector<OffsetFetchResponse::Topic> unknown_topics;
    if (requested_group.topics) {
      remove_unauthorized_partitions(*requested_group.topics, unknown_topics, [](const auto& topic) {
        return topic.has_unknown_id ? ErrorCode::unknown_topic_id : ErrorCode::none;
      });
      remove_duplicate_partitions(*requested_group.topics);
    }
    ItemResult result =
        co_await run_group_operation<ItemResult>(context, runtimes, requested_group.group, [&](auto& groups) {
          return groups.get_offset_manager().fetch_offsets(requested_group, request.require_stable);
        });
    result.group = requested_group.group;
    if (OffsetFetchRequest::api.has_topic_ids(context.get_version()) && result.error == ErrorCode::none) {
      set_topic_ids(*context.broker.get_image(), requested_group, result.topics);
      for (auto& topic : unknown_topics) result.topics.emplace_back(std::move(topic)).has_unknown_id = true;
    }
    response.groups.push_back(std::move(result));
  }
  if (context.get_version() >= OffsetFetchRequest::first_version_with_group_list) co_return response;
  response.single_group = std::move(response.groups.front());
  if (context.get_version() < OffsetFetchRequest::first_version_with_group_error &&
      response.single_group.error != ErrorCode::none) {
    for (const auto& [topic, index] : flatten_partitions(*request.single_group.topics)) {
      get_or_add_partitions(response.single_group.topics, topic)
          .push_back({.index = index, .error = response.single_group.error});
    }
  }
  co_return response;
}

bool authorize_request(RequestContext& context, OffsetFetchRequest& request, OffsetFetchResponse& denied_response) {
  const auto authorize_item = [&](const OffsetFetchRequest::Group& requested_group) {
    return authorize_group(context, Operation::describe, requested_group.group);
  };
  if (context.get_version() >= OffsetFetchRequest::first_version_with_group_list) {
    return remove_unauthorized_items(
        request.groups, denied_response.groups, authorize_item,
        [](const auto& requested_group) { return OffsetFetchResponse::Group{requested_group.group}; });
  }
  if (set_error_if_denied(authorize_item(request.single_group), denied_response.single_group)) return true;
  if (context.get_version() < OffsetFetchRequest::first_version_with_group_error) {
    remove_unauthorized_partitions(*request.single_group.topics, denied_response.single_group.topics,
                                   [&](const auto&) { return denied_response.single_group.error; });
  }
  return false;
}

void filter_response(RequestContext& context, const OffsetFetchRequest& request, OffsetFetchResponse& response) {
  const auto filter_group = [&](const OffsetFetchRequest::Group& requested_group, OffsetFetchResponse::Group& result) {
    if (!requested_group.topics)
      return void(std::erase_if(result.topics, [&](const auto& topic) { return !can_describe(context, topic.name); }));
    std::vector<OffsetFetchResponse::Topic> denied_topics;
    remove_unauthorized_partitions(result.topics, denied_topics, [&](const auto& topic) {
      return authorize_listed_topic(context, Operation::describe, topic);
    });
    std::ranges::move(denied_topics, std::back_inserter(result.topics));
  };
  filter_group(request.single_group, response.single_group);
  if (context.get_version() < OffsetFetchRequest::first_version_with_group_list) return;
  for (std::size_t i = 0; i < response.groups.size(); ++i) filter_group(request.groups.at(i), response.groups[i]);
}

Task<DescribeGroupsResponse> describe_groups(RequestContext& context, DescribeGroupsRequest& request,
                                             GroupRuntimes& runtimes) {
  return run_for_each_group<DescribeGroupsResponse>(context, runtimes, request.groups, [&](auto& groups, auto& id) {
    return add_authorized_operations(groups.describe_classic_group(get_caller(context), id),
                                     request.include_operations);
  });
}

void filter_response(RequestContext& context, const DescribeGroupsRequest& /*request*/,
                     DescribeGroupsResponse& response) {
  for (auto& group : response.groups) filter_operations(context, Resource::group, group.group, group.operations);
}

Task<ConsumerGroupDescribeResponse> describe_consumer_groups(RequestContext& context,
                                                             ConsumerGroupDescribeRequest& request,
                                                             GroupRuntimes& runtimes) {
  return run_for_each_group<ConsumerGroupDescribeResponse>(
      context, runtimes, request.groups, [&](auto& groups, auto& id) {
        return add_authorized_operations(groups.describe_consumer_group(id), request.include_operations);
      });
}

// A share group's state is deleted first, so that a failure leaves a group whose deletion can be repeated.
Task<ErrorCode> delete_group(RequestContext& context, GroupRuntimes& runtimes, ShareChannel& channel,
                             const std::string& id, Uuid request_id) {
  ErrorCode result = ErrorCode::none;
  bool has_share_state = false;
  ErrorCode error = co_await runtimes.run_operation(context.get_loop(), id, [&](auto& groups) {
    has_share_state = !groups.was_deleted_by(id, request_id) && groups.check_share_group_is_empty(id);
    if (!has_share_state) result = groups.delete_group(id, request_id);
  });
  if (error != ErrorCode::none || !has_share_state) co_return get_first_error(error, result);
  coordinator::ShareStateRequest state_request{coordinator::ShareStateRequest::Operation::erase_group, id};
  const auto response = co_await channel.call_coordinator(context.get_loop(), std::move(state_request));
  if (response.error != ErrorCode::none) co_return response.error;
  error = co_await runtimes.run_operation(context.get_loop(), id,
                                          [&](auto& groups) { result = groups.delete_group(id, request_id); });
  co_return get_first_error(error, result);
}

Task<DeleteGroupsResponse> delete_groups(RequestContext& context, DeleteGroupsRequest& request, GroupRuntimes& runtimes,
                                         ShareChannel& channel) {
  remove_duplicates(request.groups);
  DeleteGroupsResponse response;
  for (const std::string& id : request.groups) {
    const ErrorCode error = co_await delete_group(context, runtimes, channel, id, request.request_id);
    response.groups.push_back({.group = id, .error = error});
  }
  co_return response;
}

Task<ListGroupsResponse> list_groups(RequestContext& context, ListGroupsRequest& request, GroupRuntimes& runtimes) {
  remove_duplicates(request.states);
  remove_duplicates(request.types);
  ListGroupsResponse response;
  const auto led_runtimes = runtimes.get_all();
  for (const auto& runtime : led_runtimes) {
    std::vector<ListGroupsResponse::Group> listed_groups;
    const ErrorCode error = co_await runtime->run_operation(
        context.get_loop(), [&](auto& groups) { listed_groups = groups.list_groups(request); });
    if (error == ErrorCode::not_coordinator) continue;
    if (error != ErrorCode::none) co_return ListGroupsResponse{.error = error};
    std::ranges::move(listed_groups, std::back_inserter(response.groups));
  }
  co_return response;
}

void filter_response(RequestContext& context, const ListGroupsRequest& /*request*/, ListGroupsResponse& response) {
  if (context.get_authorizer().is_authorized(Operation::describe, Resource::cluster, security::cluster_resource))
    return;
  std::erase_if(response.groups, [&](const auto& entry) {
    return !context.get_authorizer().is_authorized(Operation::describe, Resource::group, entry.group);
  });
}

}  // namespace

Handler apis::bind_handler(ApiTag<FindCoordinatorRequest> api) {
  return make_handler(api, find_coordinator, authorize_request, &FindCoordinatorResponse::coordinators);
}

Handler apis::bind_handler(ApiTag<JoinGroupRequest> api) {
  return make_handler(api, join_group, require_on_group<Operation::read>, whole_request);
}

Handler apis::bind_handler(ApiTag<SyncGroupRequest> api) {
  return make_handler(api, sync_group, require_on_group<Operation::read>, whole_request);
}

Handler apis::bind_handler(ApiTag<HeartbeatRequest> api) {
  return make_handler(api, handle_heartbeat, require_on_group<Operation::read>, whole_request);
}

Handler apis::bind_handler(ApiTag<LeaveGroupRequest> api) {
  return make_handler(api, leave_group, require_on_group<Operation::read>, whole_request);
}

Handler apis::bind_handler(ApiTag<ConsumerGroupHeartbeatRequest> api) {
  return make_handler(api, handle_consumer_group_heartbeat, authorize_subscription, whole_request, filter_response);
}

Handler apis::bind_handler(ApiTag<OffsetDeleteRequest> api) {
  return make_handler(api, delete_offsets, authorize_request, &OffsetDeleteResponse::topics);
}

Handler apis::bind_handler(ApiTag<OffsetCommitRequest> api) {
  return make_handler(api, commit_offsets, authorize_request, &OffsetCommitResponse::topics);
}

Handler apis::bind_handler(ApiTag<OffsetFetchRequest> api) {
  return make_handler(api, fetch_offsets, authorize_request, &OffsetFetchResponse::groups, filter_response);
}

Handler apis::bind_handler(ApiTag<DescribeGroupsRequest> api) {
  return make_handler(api, describe_groups, require_on_groups<Operation::describe>, &DescribeGroupsResponse::groups,
                      filter_response);
}

Handler apis::bind_handler(ApiTag<ConsumerGroupDescribeRequest> api) {
  return make_handler(api, describe_consumer_groups, require_on_groups<Operation::describe>,
                      &ConsumerGroupDescribeResponse::groups, filter_group_descriptions);
}

Handler apis::bind_handler(ApiTag<DeleteGroupsRequest> api) {
  return make_handler(api, delete_groups, require_on_groups<Operation::erase>, &DeleteGroupsResponse::groups);
}

Handler apis::bind_handler(ApiTag<ListGroupsRequest> api) {
  return make_handler(api, list_groups, allow_all, whole_request, filter_response);
}

}  // namespace mq::broker
