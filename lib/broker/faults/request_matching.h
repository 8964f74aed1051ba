#pragma once
#include <algorithm>
#include <ranges>

#include "metadata/image.h"
#include "protocol/messages/cluster.h"
#include "protocol/messages/faults.h"
#include "protocol/messages/fetch.h"
#include "protocol/messages/groups.h"
#include "protocol/messages/mirror.h"
#include "protocol/messages/partitions.h"
#include "protocol/messages/produce.h"
#include "protocol/messages/quorum.h"
#include "protocol/messages/quotas.h"
#include "protocol/messages/security.h"
#include "protocol/messages/share_fetch.h"
#include "protocol/messages/share_groups.h"
#include "protocol/messages/streams_groups.h"
#include "protocol/messages/topic_partitions.h"
#include "protocol/messages/topics.h"
#include "protocol/messages/transactions.h"

// Finds the topics, partitions and groups that a request names, by the field names that all messages share.
namespace mq::broker {

// Returns the list in a field that may be nullable. A null list is empty.
template <class T>
std::span<const T> get_elements(const std::vector<T>& elements) {
  return elements;
}
template <class T>
std::span<const T> get_elements(const std::optional<std::vector<T>>& elements) {
  return elements ? std::span<const T>(*elements) : std::span<const T>();
}

template <class T>
concept HasTopicList = requires(T message) { get_elements(message.topics)[0].name; };
template <class T>
concept HasPartitionLists = requires(T message) { get_elements(message.topics)[0].partitions[0]; };
template <class T>
concept NamesPartitions =
    HasPartitionLists<T> || std::same_as<T, protocol::OffsetFetchRequest> ||
    std::same_as<T, protocol::WriteTxnMarkersRequest> || std::same_as<T, protocol::DescribeShareGroupOffsetsRequest>;
template <class T>
concept HasResourceList = requires(T message) { message.resources; };
template <class T>
concept NamesTopics = HasTopicList<T> || NamesPartitions<T> || HasResourceList<T>;
template <class T>
concept NamesGroups = requires(T message) { message.group; } || requires(T message) { message.groups; } ||
                      HasResourceList<T> || std::same_as<T, protocol::FindCoordinatorRequest>;

// The topic, partition and group filters of a rule. Its functions take a request, or an item in one of its lists.
class ResourceFilter {
 public:
  ResourceFilter(const protocol::FaultRule& rule, const metadata::Image& image) : rule_(rule) {
    if (const metadata::Topic* topic = rule.topic ? image.find_topic(*rule.topic) : nullptr) topic_id_ = topic->id;
  }

  [[nodiscard]] bool selects_topics() const { return rule_.topic || rule_.partition; }

  [[nodiscard]] bool matches_item(const auto& item) const {
    return (!selects_topics() || contains_topic(item)) && (!rule_.group || contains_group(item));
  }

  [[nodiscard]] bool matches_topic_name(const auto& topic) const {
    if constexpr (requires { topic.id; }) {
      if (topic_id_.is_valid() && topic.id == topic_id_) return true;
    }
    return !rule_.topic || topic.name == *rule_.topic;
  }

  [[nodiscard]] bool matches_partition(const auto& partition) const {
    if constexpr (requires { partition.index; }) {
      return matches_partition(partition.index);
    } else {
      return rule_.partition.value_or(partition) == partition;
    }
  }

 private:
  template <class T>
  [[nodiscard]] bool contains_topic(const T& item) const {
    const auto has_match = [&](const auto& items) {
      return std::ranges::any_of(get_elements(items), [&](const auto& entry) { return contains_topic(entry); });
    };
    if constexpr (HasTopicList<T>) {
      return has_match(item.topics);
    } else if constexpr (HasResourceList<T>) {
      return has_match(item.resources);
    } else if constexpr (requires { item.single_group; }) {
      return contains_topic(item.single_group) || has_match(item.groups);
    } else if constexpr (requires { item.groups[0].topics; }) {
      return has_match(item.groups);
    } else if constexpr (requires { item.markers; }) {
      return has_match(item.markers);
    } else if constexpr (requires { item.name, item.partitions[0]; }) {
      return matches_topic_name(item) &&
             std::ranges::any_of(item.partitions, [&](const auto& entry) { return matches_partition(entry); });
    } else if constexpr (requires { item.name, item.type; }) {
      return item.type == protocol::ResourceType::topic && !rule_.partition && matches_topic_name(item);
    } else if constexpr (requires { item.name; }) {
      return !rule_.partition && matches_topic_name(item);
    } else {
      return false;
    }
  }

  template <class T>
  [[nodiscard]] bool contains_group(const T& item) const {
    const auto has_match = [&](const auto& items) {
      return std::ranges::any_of(items, [&](const auto& entry) { return contains_group(entry); });
    };
    if constexpr (std::same_as<T, std::string> || std::same_as<T, protocol::OptionalString>) {
      return item == *rule_.group;
    } else if constexpr (std::same_as<T, protocol::FindCoordinatorRequest>) {
      return item.kind == protocol::CoordinatorKind::group && (contains_group(item.key) || has_match(item.keys));
    } else if constexpr (requires { item.single_group; }) {
      return contains_group(item.single_group) || has_match(item.groups);
    } else if constexpr (requires { item.group; }) {
      return contains_group(item.group);
    } else if constexpr (requires { item.groups; }) {
      return has_match(item.groups);
    } else if constexpr (HasResourceList<T>) {
      return has_match(item.resources);
    } else if constexpr (requires { item.name, item.type; }) {
      return item.type == protocol::ResourceType::group && contains_group(item.name);
    } else {
      return false;
    }
  }

  const protocol::FaultRule& rule_;
  Uuid topic_id_;
};

}  // namespace mq::broker
