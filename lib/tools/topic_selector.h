#pragma once
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "client/cluster.h"
#include "tools/consume_job.h"

namespace mq::tools {

// Finds the topics of a ConsumeJob: those that it names, and those that match its pattern.
class TopicSelector {
 public:
  TopicSelector(client::Cluster& cluster, const ConsumeJob& job) : cluster_(cluster), job_(job) {}

  // Loads the topics that exist. If the job may wait for topics, waits until it has enough of them to start, and fails
  // once `should_stop` returns true.
  Task<Result<>> load_initial_topics(std::function<bool()> should_stop);
  // Loads the selected topics that have been created since the last call.
  Task<Result<>> load_new_topics();
  // Removes and returns the topics that only the pattern selects and that have been deleted. If such a topic has been
  // created again, load_new_topics() then loads it as a new topic.
  Task<client::Cluster::Names> remove_deleted_topics();

  // Returns the topics that have been loaded.
  [[nodiscard]] const client::Cluster::Names& get_topics() const { return topics_; }
  // Returns whether `topic` did not exist when the job started.
  [[nodiscard]] bool is_new_topic(const std::string& topic) const { return new_topics_.contains(topic); }
  [[nodiscard]] bool is_selected_by_pattern(const std::string& topic) const {
    return pattern_topic_ids_.contains(topic);
  }
  // Returns how often to call load_new_topics(), or nullopt if it cannot find any.
  [[nodiscard]] std::optional<Duration> get_poll_interval() const;
  // Describes the topics that are waited for, if any.
  [[nodiscard]] std::optional<std::string> describe_missing_topics() const;

 private:
  [[nodiscard]] bool can_start() const;

  client::Cluster& cluster_;
  const ConsumeJob& job_;
  client::Cluster::Names topics_;
  client::Cluster::Names missing_topics_;
  std::set<std::string> new_topics_;
  std::map<std::string, Uuid> pattern_topic_ids_;  // The loaded topics that the job does not name.
  bool has_listed_topics_ = false;
};

}  // namespace mq::tools
