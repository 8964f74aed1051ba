#include "coordinator/group/subscriptions.h"

#include "base/pattern.h"

namespace mq::coordinator {

std::size_t Subscriptions::add_subscription(const std::vector<std::string>& topics, const OptionalString& regex) {
  const auto [entry, is_new] = subscription_indexes_.try_emplace({topics, regex}, subscription_indexes_.size());
  const std::size_t subscription_index = entry->second;
  if (!is_new) return subscription_index;
  for (const std::string& name : topics) {
    if (const metadata::Topic* topic = image_.find_topic(name)) add_topic(*topic, subscription_index);
  }
  if (!regex) return subscription_index;
  const auto pattern = Pattern::compile_pattern(*regex);
  for (const metadata::Topic* topic : image_.get_topics()) {
    if (pattern && pattern->is_full_match(topic->name)) add_topic(*topic, subscription_index);
  }
  return subscription_index;
}

void Subscriptions::add_topic(const metadata::Topic& topic, std::size_t subscription) {
  auto& subscription_indexes =
      topics_.try_emplace(topic.id, SubscribedTopic{topic.id, topic.size()}).first->second.subscriptions;
  if (subscription_indexes.empty() || subscription_indexes.back() != subscription)
    subscription_indexes.push_back(subscription);
}

std::vector<SubscribedTopic> Subscriptions::get_topics() const {
  std::vector<SubscribedTopic> topics;
  topics.reserve(topics_.size());
  for (const auto& [id, topic] : topics_) topics.push_back(topic);
  return topics;
}

std::int64_t Subscriptions::compute_hash() const {
  constexpr std::uint64_t prime = 0x100000001b3;
  std::uint64_t hash = 0;
  for (const auto& [id, topic] : topics_)
    hash = ((hash ^ id.high_bits ^ id.low_bits) * prime + topic.partitions) * prime;
  return static_cast<std::int64_t>(hash);
}

}  // namespace mq::coordinator
