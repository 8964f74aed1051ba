#include "tools/topic_selector.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "base/text.h"
#include "client/consumer.h"

namespace mq::tools {
namespace {

constexpr Duration missing_topic_poll_interval = 100ms;
// Each poll for a pattern transfers the metadata of all topics.
constexpr Duration pattern_poll_interval = 1s;

}  // namespace

Task<Result<>> TopicSelector::load_initial_topics(std::function<bool()> should_stop) {
  const Result<> load_result = co_await cluster_.load_metadata(job_.topics);
  const bool may_wait = (job_.deadline || job_.has_kafka_semantics) &&
                        get_error_code(load_result) == ErrorCode::unknown_topic_or_partition;
  if (!load_result && !may_wait) co_return load_result;
  for (const std::string& name : job_.topics) {
    if (!cluster_.find_partition({name, 0})) new_topics_.insert(name);
  }
  (load_result ? topics_ : missing_topics_) = job_.topics;
  Instant notice_time = cluster_.get_scope().now() + wait_notice_delay;
  while (const auto poll_interval = get_poll_interval()) {
    MQ_AWAIT(poll_result, load_new_topics());
    if (can_start()) break;
    const std::string subject = describe_missing_topics().value_or("the selected topics");
    if (should_stop() || (job_.is_bounded() && !job_.deadline))
      co_return make_error(ErrorCode::unknown_topic_or_partition, "could not find {}", subject);
    if (cluster_.get_scope().now() >= notice_time) {
      notice_time = Instant::max();
      print_diagnostic("waiting for " + subject);
    }
    co_await cluster_.get_scope().sleep(*poll_interval);
  }
  co_return Result<>();
}

// A topic that is added to a running job is read from its start and has no end offset.
bool TopicSelector::can_start() const {
  const bool can_add_topics = !job_.is_bounded() && (job_.start_spec.kind == OffsetSpec::Kind::earliest ||
                                                     job_.start_spec.kind == OffsetSpec::Kind::latest);
  return !topics_.empty() && (missing_topics_.empty() || can_add_topics);
}

Task<Result<>> TopicSelector::load_new_topics() {
  if (!get_poll_interval()) co_return Result<>();
  // Cluster::load_all_topics() would add the unselected topics to every later refresh.
  protocol::MetadataRequest request = client::Cluster::make_metadata_request(missing_topics_);
  if (job_.topic_pattern) request.topics.reset();
  const auto response = co_await cluster_.call_any_broker(std::move(request));
  if (!response && has_listed_topics_ && client::is_transient(response.error().code)) co_return Result<>();
  if (!response) co_return make_error(response.error());

  const std::set<std::string_view> loaded_topics(topics_.begin(), topics_.end());
  client::Cluster::Names names;
  for (const auto& topic : response->topics) {
    const std::string name = topic.name.value_or("");
    if (topic.error == ErrorCode::unknown_topic_or_partition || loaded_topics.contains(name)) continue;
    // A copy that read its own destination would never end.
    const bool is_match = job_.topic_pattern && !topic.is_internal && name != job_.destination_topic &&
                          job_.topic_pattern->is_full_match(name);
    if (is_match || std::ranges::contains(missing_topics_, name)) names.push_back(name);
  }
  const bool is_first_listing = !std::exchange(has_listed_topics_, true);
  if (names.empty()) co_return Result<>();
  const Result<> load_result = co_await cluster_.load_metadata(names);
  // Another broker may not know a new topic yet.
  if (get_error_code(load_result) == ErrorCode::unknown_topic_or_partition) {
    has_listed_topics_ = !is_first_listing;
    co_return Result<>();
  }
  if (!load_result) co_return load_result;
  for (const std::string& name : names) {
    if (!is_first_listing) new_topics_.insert(name);
    if (std::erase(missing_topics_, name) == 0) pattern_topic_ids_[name] = cluster_.get_topics().at(name).id;
    topics_.push_back(name);
  }
  co_return Result<>();
}

Task<client::Cluster::Names> TopicSelector::remove_deleted_topics() {
  client::Cluster::Names names = std::views::keys(pattern_topic_ids_) | std::ranges::to<std::vector>();
  for (client::RetryState retry(cluster_, client::topic_deletion_grace_period); !names.empty();) {
    protocol::MetadataRequest request = client::Cluster::make_metadata_request(names);
    const auto response = co_await cluster_.call_any_broker(std::move(request));
    names.clear();
    if (!response || response->brokers.empty()) break;
    for (const auto& topic : response->topics) {
      const auto entry = pattern_topic_ids_.find(topic.name.value_or(""));
      if (entry == pattern_topic_ids_.end()) continue;
      const bool is_recreated = topic.error == ErrorCode::none && topic.id != entry->second;
      if (is_recreated || topic.error == ErrorCode::unknown_topic_or_partition) names.push_back(entry->first);
    }
    if (names.empty() || retry.should_stop()) break;
    co_await retry.wait_for_backoff();
  }
  for (const std::string& name : names) pattern_topic_ids_.erase(name);
  const std::set<std::string_view> deleted_topics(names.begin(), names.end());
  std::erase_if(topics_, [&](const std::string& name) { return deleted_topics.contains(name); });
  co_return names;
}

std::optional<Duration> TopicSelector::get_poll_interval() const {
  if (job_.topic_pattern) return pattern_poll_interval;
  return missing_topics_.empty() ? std::nullopt : std::optional(missing_topic_poll_interval);
}

std::optional<std::string> TopicSelector::describe_missing_topics() const {
  if (!missing_topics_.empty()) return "topic " + quote(missing_topics_.front());
  if (topics_.empty() && has_listed_topics_) return "a topic that matches --include";
  return std::nullopt;
}

}  // namespace mq::tools
