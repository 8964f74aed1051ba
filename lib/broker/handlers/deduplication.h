#pragma once
#include <functional>
#include <map>
#include <set>

#include "protocol/messages/common.h"

// An item that a request names several times gets one result, so that a short request cannot cause a huge response.
namespace mq::broker {

// Keeps the first item with each key, and returns the keys that were repeated.
template <class Item, class GetKey = std::identity>
auto remove_duplicates(std::vector<Item>& request_items, GetKey get_key = {}) {
  std::set<std::remove_cvref_t<std::invoke_result_t<GetKey, const Item&>>> seen_keys, duplicates;
  std::erase_if(request_items, [&](const Item& request_item) {
    const auto& key = std::invoke(get_key, request_item);
    return !seen_keys.insert(key).second && (duplicates.insert(key), true);
  });
  return duplicates;
}

// Like remove_duplicates(), but for partitions, after merging the entries of each topic. Returns the repeated indexes
// by topic.
template <class Topic, class GetIndex = std::identity>
auto remove_duplicate_partitions(std::vector<Topic>& topics, GetIndex get_index = {}) {
  std::map<std::string_view, Topic*> first_entries;
  for (Topic& topic : topics) {
    const auto [first_entry, is_new] = first_entries.emplace(topic.name, &topic);
    if (!is_new) first_entry->second->partitions.append_range(topic.partitions);
  }
  remove_duplicates(topics, &Topic::name);
  std::map<std::string, std::set<std::int32_t>> duplicates;
  for (Topic& topic : topics) {
    if (auto indexes = remove_duplicates(topic.partitions, get_index); !indexes.empty())
      duplicates[topic.name] = std::move(indexes);
  }
  return duplicates;
}

}  // namespace mq::broker
