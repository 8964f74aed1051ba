#include "mirror/planner.h"

#include <ranges>

#include "async/scope.h"
#include "mirror/checkpoints.h"
#include "mirror/copy_check.h"

namespace mq::mirror {
namespace {

Task<Result<>> complete_plan(Source& source, const DestinationView& destination, TopicPlan& plan) {
  MQ_AWAIT(configs, source.read_configs(plan.topic.name));
  MQ_AWAIT(ranges, source.list_ranges(plan.topic.list_partitions()));
  plan.is_source_incomplete = (*configs)[state_config_name] == "copying";
  plan.configs = select_portable_configs(std::move(*configs));
  plan.ranges.append_range(*ranges | std::views::values);
  plan.positions.resize(plan.topic.partition_count);
  if (!plan.existing_topic) co_return Result<>();
  MQ_AWAIT(positions, destination.find_positions(plan.topic, *plan.existing_topic));
  plan.positions = std::move(*positions);
  if (plan.existing_topic->partition_count <= plan.topic.partition_count) co_return Result<>();
  co_return make_error(ErrorCode::diverged,
                       "topic {} has {} partitions in the destination and {} in the source, so keys would change "
                       "their partition; delete it in the destination",
                       quote(plan.topic.name), plan.existing_topic->partition_count, plan.topic.partition_count);
}

}  // namespace

std::vector<Topic> TopicFilter::select_topics(std::vector<Topic> topics) const {
  std::erase_if(topics, [&](const Topic& topic) {
    if (names.empty() && !pattern) return topic.name.starts_with("__");
    return !names.contains(topic.name) && !(pattern && pattern->is_full_match(topic.name));
  });
  return topics;
}

Result<> TopicFilter::check_selection(const std::vector<Topic>& selected_topics, bool may_wait) const {
  for (const std::string& name : names) {
    if (!std::ranges::binary_search(selected_topics, name, {}, &Topic::name))
      return make_error(ErrorCode::not_found, "the source has no topic {} that can be copied", quote(name));
  }
  if (pattern && selected_topics.empty() && !may_wait)
    return make_error(ErrorCode::not_found, "no topic of the source matches --include");
  return {};
}

Task<Result<std::vector<TopicPlan>>> plan_topics(env::Loop& loop, Source& source, DestinationView destination,
                                                 std::vector<Topic> topics) {
  std::vector<TopicPlan> plans;
  if (topics.empty()) co_return plans;
  std::map<std::string, std::optional<Topic>> existing_topics;
  if (destination.contents) {
    MQ_AWAIT(listed_topics, destination.contents->list_topics());
    for (const Topic& topic : *listed_topics) existing_topics[topic.name] = topic;
  }
  plans.reserve(topics.size());
  for (const Topic& topic : topics) plans.push_back({topic, existing_topics[topic.name]});
  const auto start_plan = [&](std::size_t index) { return complete_plan(source, destination, plans[index]); };
  MQ_AWAIT(plan_result, run_concurrently(loop, plans.size(), start_plan));
  if (destination.contents) {
    MQ_AWAIT(check_result, check_copied_records(source, *destination.contents, plans));
  }
  // The positions are valid in the source's latest epochs too. Otherwise each first write would have to store its
  // epoch.
  for (TopicPlan& plan : plans) {
    for (auto [position, range] : std::views::zip(plan.positions, plan.ranges)) {
      auto& [offset, epoch] = position.source;
      if (offset == Offset(0) || epoch.is_valid()) epoch = std::max(epoch, range.epoch);
    }
  }
  co_return plans;
}

Configs select_portable_configs(Configs configs) {
  std::erase_if(configs, [](const auto& config) {
    return config.first.starts_with("mirror.") || config.first.ends_with(".throttled.replicas");
  });
  return configs;
}

Task<Result<>> run_concurrently(env::Loop& loop, std::size_t count,
                                std::function<Task<Result<>>(std::size_t)> start_task) {
  constexpr std::size_t max_task_count = 16;
  for (std::size_t index = 0; index < count;) {
    std::vector<Task<Result<>>> tasks;
    while (index < count && tasks.size() < max_task_count) tasks.push_back(start_task(index++));
    const std::vector<Result<>> results = co_await async::gather_results(loop, std::move(tasks));
    for (const Result<>& result : results) {
      if (!result) co_return result;
    }
  }
  co_return Result<>();
}

}  // namespace mq::mirror
