#pragma once
#include <functional>
#include <set>

#include "base/pattern.h"
#include "mirror/destination.h"

// The steps before a topic is copied, which change nothing.
namespace mq::mirror {

// Without names and a pattern, it selects all topics whose names do not start with "__".
struct TopicFilter {
  std::set<std::string> names;
  std::optional<Pattern> pattern;

  [[nodiscard]] std::vector<Topic> select_topics(std::vector<Topic> topics) const;
  // Fails if one of `names` is missing from `selected_topics`, or if `pattern` matches nothing and `may_wait` is false.
  [[nodiscard]] Result<> check_selection(const std::vector<Topic>& selected_topics, bool may_wait) const;
};

struct TopicPlan {
  Topic topic;
  std::optional<Topic> existing_topic;  // The destination's topic of the same name.
  Configs configs;
  bool is_source_incomplete = false;  // True if a mirror has not finished copying the topic into the source.
  Positions positions;
  std::vector<LogRange> ranges;  // Of the source, indexed by partition.
};

struct DestinationView {
  Source* contents = nullptr;  // Null for a directory that does not exist yet.
  std::function<Task<Result<Positions>>(Topic topic, Topic existing_topic)> find_positions;
};

// Finds where each of `topics` continues, and checks that the source still has the records that were copied last.
Task<Result<std::vector<TopicPlan>>> plan_topics(env::Loop& loop, Source& source, DestinationView destination,
                                                 std::vector<Topic> topics);

// Returns `configs` without those that describe the source's own replicas and state.
[[nodiscard]] Configs select_portable_configs(Configs configs);

// Calls `start_task` with each index below `count`, for a few indexes at a time, until a task fails.
Task<Result<>> run_concurrently(env::Loop& loop, std::size_t count,
                                std::function<Task<Result<>>(std::size_t)> start_task);

}  // namespace mq::mirror
