#pragma once
#include "broker/dispatch.h"

// Building blocks of the authorization rules.
namespace mq::broker {

using security::Operation;
using security::Resource;

inline ErrorCode authorize_cluster(RequestContext& context, Operation operation) {
  return context.get_authorizer().authorize_operation(operation, Resource::cluster);
}

inline ErrorCode authorize_group(RequestContext& context, Operation operation, std::string_view name) {
  return context.get_authorizer().authorize_operation(operation, Resource::group, name);
}

inline ErrorCode authorize_topic(RequestContext& context, Operation operation, std::string_view name) {
  return context.get_authorizer().authorize_operation(operation, Resource::topic, name);
}

// `topic` is an element of a message's list of topics.
ErrorCode authorize_listed_topic(RequestContext& context, Operation operation, const auto& topic) {
  if constexpr (requires { topic.has_unknown_id; }) {
    if (topic.has_unknown_id) return ErrorCode::unknown_topic_id;
  }
  return authorize_topic(context, operation, topic.name);
}

inline ErrorCode authorize_transactional_id(RequestContext& context, Operation operation, std::string_view id) {
  return context.get_authorizer().authorize_operation(operation, Resource::transactional_id, id);
}

inline ErrorCode authorize_topic_creation(RequestContext& context, std::string_view topic) {
  return context.get_authorizer().is_authorized(Operation::create, Resource::cluster, security::cluster_resource)
             ? ErrorCode::none
             : authorize_topic(context, Operation::create, topic);
}

inline bool can_describe(RequestContext& context, std::string_view topic) {
  return context.get_authorizer().is_authorized(Operation::describe, Resource::topic, topic);
}

inline ErrorCode get_first_error(ErrorCode first_error, ErrorCode second_error) {
  return first_error != ErrorCode::none ? first_error : second_error;
}

// Sets the single error code of `denied_response`. Returns true if the request is authorized.
bool set_error_if_denied(ErrorCode authorization_error, auto& denied_response) {
  return (denied_response.error = authorization_error) == ErrorCode::none;
}

// Moves the items for which authorize(item) returns an error to `denials`, each as make_result(item) with that error.
// Returns true if any item remains or no item was denied.
template <class Item, class Denial>
bool remove_unauthorized_items(std::vector<Item>& request_items, std::vector<Denial>& denials, auto authorize,
                               auto make_result) {
  std::erase_if(request_items, [&](const Item& request_item) {
    const ErrorCode error = authorize(request_item);
    if (error != ErrorCode::none) denials.emplace_back(make_result(request_item)).error = error;
    return error != ErrorCode::none;
  });
  return !request_items.empty() || denials.empty();
}

// Like remove_unauthorized_items(), but for topics: the error is set on each partition of a denied topic.
template <class Topic, class Denial>
bool remove_unauthorized_partitions(std::vector<Topic>& topics, std::vector<Denial>& denials, auto authorize) {
  std::erase_if(topics, [&](const Topic& topic) {
    const ErrorCode error = authorize(topic);
    if (error == ErrorCode::none) return false;
    Denial& denial = denials.emplace_back(topic.name);
    if constexpr (requires { topic.id; }) denial.id = topic.id;
    for (const auto& requested_partition : topic.partitions) {
      auto& partition_result = denial.partitions.emplace_back();
      partition_result.error = error;
      if constexpr (requires { requested_partition.index; }) {
        partition_result.index = requested_partition.index;
      } else {
        partition_result.index = requested_partition;
      }
    }
    return true;
  });
  return !topics.empty() || denials.empty();
}

// `request_error` is the authorization error of the request's group or transactional id.
bool remove_unauthorized_topics(RequestContext& context, Operation operation, auto& request, auto& denied_response,
                                ErrorCode request_error = ErrorCode::none) {
  const auto authorize = [&](const auto& topic) {
    return request_error != ErrorCode::none ? request_error : authorize_listed_topic(context, operation, topic);
  };
  return remove_unauthorized_partitions(request.topics, denied_response.topics, authorize) &&
         request_error == ErrorCode::none;
}

template <class Denial>
bool remove_unauthorized_groups(RequestContext& context, Operation operation, std::vector<std::string>& ids,
                                std::vector<Denial>& denials) {
  return remove_unauthorized_items(
      ids, denials, [&](const std::string& id) { return authorize_group(context, operation, id); },
      [](const std::string& id) { return Denial{id}; });
}

// Clears the bits of the operations that are not authorized.
inline void filter_operations(RequestContext& context, Resource type, std::string_view name,
                              std::int32_t& operation_bits) {
  if (operation_bits == protocol::operations_omitted) return;
  for (int operation_code = 0; operation_code <= std::to_underlying(Operation::two_phase_commit); ++operation_code) {
    if (!context.get_authorizer().is_authorized(static_cast<Operation>(operation_code), type, name))
      operation_bits &= ~(1 << operation_code);
  }
}

// Complete authorization functions for make_handler().

bool allow_all(RequestContext& /*context*/, auto& /*request*/, auto& /*denied_response*/) { return true; }

template <Operation operation>
bool require_on_cluster(RequestContext& context, auto& /*request*/, auto& denied_response) {
  return set_error_if_denied(authorize_cluster(context, operation), denied_response);
}

template <Operation operation>
bool require_on_group(RequestContext& context, auto& request, auto& denied_response) {
  return set_error_if_denied(authorize_group(context, operation, request.group), denied_response);
}

template <Operation operation>
bool require_on_groups(RequestContext& context, auto& request, auto& denied_response) {
  return remove_unauthorized_groups(context, operation, request.groups, denied_response.groups);
}

template <Operation operation>
bool require_on_topics(RequestContext& context, auto& request, auto& denied_response) {
  return remove_unauthorized_topics(context, operation, request, denied_response);
}

}  // namespace mq::broker
