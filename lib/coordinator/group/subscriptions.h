#pragma once
#include <map>

#include "coordinator/group/assignors.h"
#include "coordinator/records.h"
#include "metadata/image.h"

namespace mq::coordinator {

// Resolves members' topic names and patterns to the topics that exist, once for each distinct subscription.
class Subscriptions {
 public:
  explicit Subscriptions(const metadata::Image& image) : image_(image) {}

  // Returns the index of the subscription of `member`, which must outlive this object.
  std::size_t add_subscription(const MemberValue& member) { return add_subscription(member.topics, member.regex); }
  std::size_t add_subscription(const ShareMemberValue& member) { return add_subscription(member.topics, no_regex_); }
  // Returns the topics sorted by id.
  [[nodiscard]] std::vector<SubscribedTopic> get_topics() const;
  // The hash changes when a subscribed topic is created, deleted or expanded.
  [[nodiscard]] std::int64_t compute_hash() const;

 private:
  using SubscriptionKey = std::tuple<const std::vector<std::string>&, const OptionalString&>;

  std::size_t add_subscription(const std::vector<std::string>& topics, const OptionalString& regex);
  void add_topic(const metadata::Topic& topic, std::size_t subscription);

  const metadata::Image& image_;
  const OptionalString no_regex_;
  std::map<SubscriptionKey, std::size_t> subscription_indexes_;
  std::map<Uuid, SubscribedTopic> topics_;
};

}  // namespace mq::coordinator
