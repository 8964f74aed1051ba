#pragma once
#include <algorithm>
#include <string>
#include <vector>

#include "broker/access/authorization_filters.h"
#include "broker/coordination/coordinator_runtimes.h"
#include "broker/handlers/lookup.h"

// The parts that the handlers of all group types share.
namespace mq::broker {

inline coordinator::Caller get_caller(const RequestContext& context) {
  return {context.get_version(), context.header.client_id.value_or(""),
          '/' + context.connection->get_remote_address().host};
}

// Runs `operation` on the coordinator of `group`, for a response with a single error code.
template <class Response, class Operation>
Task<Response> run_group_operation(const RequestContext& context, GroupRuntimes& runtimes, const std::string& group,
                                   Operation operation) {
  Response response;
  const ErrorCode error =
      co_await runtimes.run_operation(context.get_loop(), group, [&](auto& groups) { response = operation(groups); });
  if (error != ErrorCode::none) {
    response = {};
    response.error = error;
  }
  co_return response;
}

// Runs `operation` for each group in `ids`, and returns a separate result for each group.
template <class Response, class Operation>
Task<Response> run_for_each_group(const RequestContext& context, GroupRuntimes& runtimes, std::vector<std::string>& ids,
                                  Operation operation) {
  using ItemResult = typename Response::Group;
  remove_duplicates(ids);
  Response response;
  for (const std::string& id : ids) {
    ItemResult result = co_await run_group_operation<ItemResult>(context, runtimes, id,
                                                                 [&](auto& groups) { return operation(groups, id); });
    result.group = id;
    response.groups.push_back(std::move(result));
  }
  co_return response;
}

auto add_authorized_operations(auto group_description, bool is_requested) {
  if (is_requested && group_description.error == ErrorCode::none) group_description.operations = group_operations;
  return group_description;
}

// The authorization function of a heartbeat that names its subscribed topics.
bool authorize_subscription(RequestContext& context, auto& request, auto& denied_response) {
  if (!set_error_if_denied(authorize_group(context, Operation::read, request.group), denied_response)) return false;
  return !request.topics || std::ranges::all_of(*request.topics, [&](const std::string& topic) {
    return set_error_if_denied(authorize_topic(context, Operation::describe, topic), denied_response);
  });
}

// Replaces the description of each group whose members use an unauthorized topic by an error.
void filter_group_descriptions(RequestContext& context, const auto& /*request*/, auto& response) {
  const auto is_authorized = [&](const std::string& topic) { return can_describe(context, topic); };
  const auto has_only_authorized_topics = [&](const auto& member) {
    using Topic = protocol::ConsumerGroupDescribeResponse::Topic;
    if constexpr (requires { member.target; }) {
      if (!std::ranges::all_of(member.target.topics, is_authorized, &Topic::name)) return false;
    }
    return std::ranges::all_of(member.topics, is_authorized) &&
           std::ranges::all_of(member.assignment.topics, is_authorized, &Topic::name);
  };
  for (auto& group : response.groups) {
    if (!std::ranges::all_of(group.members, has_only_authorized_topics))
      group = {group.group, ErrorCode::topic_authorization_failed};
    filter_operations(context, Resource::group, group.group, group.operations);
  }
}

}  // namespace mq::broker
