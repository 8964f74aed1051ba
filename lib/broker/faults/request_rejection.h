#pragma once
#include "broker/access/authorization_filters.h"
#include "broker/faults/request_matching.h"

// Moves the items of a request that match a fault into an error response, and merges that with the handler's response.
namespace mq::broker {

// A ShareFetch request is rejected as a whole, because its partitions also change its session.
template <class Request>
concept HasPartitionErrors = !std::same_as<Request, protocol::ShareFetchRequest> && HasPartitionLists<Request> &&
                             requires(Request::Response response) { response.topics[0].partitions[0].error; };

// Moves the partitions that match `filter` from `topics` to `rejected_topics`, with `error`.
template <class Topic>
void reject_partitions(std::vector<Topic>& topics, auto& rejected_topics, const ResourceFilter& filter,
                       ErrorCode error) {
  std::vector<Topic> matching_topics;
  std::erase_if(topics, [&](Topic& topic) {
    if (!filter.matches_topic_name(topic)) return false;
    const auto is_match = [&](const auto& partition) { return filter.matches_partition(partition); };
    if (std::ranges::none_of(topic.partitions, is_match)) return false;
    std::erase_if(matching_topics.emplace_back(topic).partitions, std::not_fn(is_match));
    std::erase_if(topic.partitions, is_match);
    return topic.partitions.empty();
  });
  remove_unauthorized_partitions(matching_topics, rejected_topics, [error](const Topic&) { return error; });
}

// Returns the list of a request or response whose items succeed or fail independently, or null if it has none.
template <class Message>
auto find_item_list(Message& message) {
  if constexpr (requires { message.coordinators; }) {
    return &message.coordinators;
  } else if constexpr (requires { message.keys; }) {
    return &message.keys;
  } else if constexpr (requires { message.groups; }) {
    return &message.groups;
  } else if constexpr (HasResourceList<Message>) {
    return &message.resources;
  } else if constexpr (requires { message.topics->front().name; }) {
    return message.topics ? &*message.topics : nullptr;
  } else if constexpr (HasTopicList<Message>) {
    return &message.topics;
  } else {
    return nullptr;
  }
}

// The group error of DeleteShareGroupOffsets applies to all its topics.
template <class Request>
concept HasItemErrors = !std::same_as<Request, protocol::DeleteShareGroupOffsetsRequest> &&
                        !HasPartitionLists<Request> && requires(Request request, Request::Response response) {
                          find_item_list(request)->front();
                          find_item_list(response)->front().error;
                        };

template <class Item>
bool is_same_item(const Item& left, const Item& right) {
  if constexpr (requires { left.group; }) {
    return left.group == right.group;
  } else if constexpr (requires { left.key; }) {
    return left.key == right.key;
  } else if constexpr (requires { left.type; }) {
    return left.type == right.type && left.name == right.name;
  } else if constexpr (requires { left.id; }) {
    return left.name == right.name && (left.id == right.id || !right.id.is_valid());
  } else {
    return left.name == right.name;
  }
}

// Adds `rejected_items` to `items`. A topic or group that is in both lists gets one entry.
template <class Item>
void merge_items(std::vector<Item>& items, std::vector<Item>& rejected_items) {
  for (Item& rejected_item : rejected_items) {
    const auto item =
        std::ranges::find_if(items, [&](const Item& entry) { return is_same_item(entry, rejected_item); });
    if (item == items.end()) {
      items.push_back(std::move(rejected_item));
    } else if constexpr (requires { item->topics; }) {
      item->error = get_first_error(item->error, rejected_item.error);
      merge_items(item->topics, rejected_item.topics);
    } else if constexpr (requires { item->error; }) {
      *item = std::move(rejected_item);
    } else {
      std::ranges::move(rejected_item.partitions, std::back_inserter(item->partitions));
    }
  }
}

template <class Request>
void merge_responses(typename Request::Response& response, typename Request::Response& rejected_items) {
  if constexpr (requires { response.single_group; })
    merge_items(response.single_group.topics, rejected_items.single_group.topics);
  if constexpr (HasPartitionErrors<Request> || HasItemErrors<Request>)
    merge_items(*find_item_list(response), *find_item_list(rejected_items));
}

// Builds the response of a request for which every operation is denied, with `error` as the authorization error.
// Returns false if that is the whole response.
template <class Request>
bool deny_request(RequestContext& context, Request& request, typename Request::Response& response, auto authorize,
                  ErrorCode error) {
  context.get_authorizer().set_injected_error(error);
  const bool is_executed = authorize(context, request, response);
  context.get_authorizer().set_injected_error(ErrorCode::none);
  return is_executed;
}

// Sets `error` on the partitions that an OffsetFetch request names and that match `filter`.
inline void reject_fetched_offsets(protocol::OffsetFetchRequest& request, protocol::OffsetFetchResponse& response,
                                   const ResourceFilter& filter, ErrorCode error) {
  if (filter.matches_item(request.single_group))
    reject_partitions(*request.single_group.topics, response.single_group.topics, filter, error);
  for (auto& group : request.groups) {
    if (filter.matches_item(group))
      reject_partitions(*group.topics, response.groups.emplace_back(group.group).topics, filter, error);
  }
}

// Moves the part of `request` that matches `filter` to `response`, with `error`. Returns true if the handler has to
// run for the remainder.
template <class Request>
bool reject_request(RequestContext& context, Request& request, typename Request::Response& response, auto authorize,
                    const ResourceFilter& filter, ErrorCode error) {
  if constexpr (HasPartitionErrors<Request>) {
    // The top-level error of Fetch concerns only its session.
    if (filter.selects_topics() || !requires { response.error; } || std::same_as<Request, protocol::FetchRequest>) {
      auto* topics = find_item_list(request);
      reject_partitions(*topics, response.topics, filter, error);
      return !topics->empty();
    }
  } else if constexpr (HasItemErrors<Request>) {
    if constexpr (std::same_as<Request, protocol::OffsetFetchRequest>) {
      if (filter.selects_topics()) return reject_fetched_offsets(request, response, filter, error), true;
    }
    if (auto* items = find_item_list(request); items && !items->empty()) {
      const auto is_match = [&](const auto& item) { return filter.matches_item(item); };
      Request matching_request = request;
      std::erase_if(*find_item_list(matching_request), std::not_fn(is_match));
      std::erase_if(*items, is_match);
      return deny_request(context, matching_request, response, authorize, error) || !items->empty();
    }
  }
  // The APIs that need no authorization have a top-level error.
  [[maybe_unused]] const bool is_allowed = deny_request(context, request, response, authorize, error);
  if constexpr (requires { response.error; }) {
    if (is_allowed) response.error = error;
  }
  return false;
}

}  // namespace mq::broker
