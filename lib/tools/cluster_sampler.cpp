#include "tools/cluster_sampler.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "client/admin/groups.h"
#include "client/admin/health.h"

namespace mq::tools {
namespace {

constexpr std::size_t max_history_length = 200;
constexpr double group_window_seconds = 30;

double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

template <class T>
void add_amount(std::optional<T>& total, std::type_identity_t<T> amount) {
  total = total.value_or(0) + amount;
}

template <class Map>
const Map::mapped_type* find_entry(const Map& map, const typename Map::key_type& key) {
  const auto entry = map.find(key);
  return entry == map.end() ? nullptr : &entry->second;
}

History extend_history(History history, std::optional<double> value) {
  history.push_back(value);
  if (history.size() > max_history_length) history.pop_front();
  return history;
}

// Returns the least-squares slope of the lag, which periodic commits disturb less than a difference of two points.
double compute_lag_slope(const std::deque<GroupSample::Point>& points) {
  double mean_seconds = 0;
  for (const auto& point : points) mean_seconds += point.seconds / static_cast<double>(points.size());
  double covariance = 0;
  double variance = 0;
  for (const auto& point : points) {
    covariance += (point.seconds - mean_seconds) * (point.lag - points.front().lag);
    variance += (point.seconds - mean_seconds) * (point.seconds - mean_seconds);
  }
  return covariance / variance;
}

void update_group_rates(GroupSample& group, const client::EpochOffsets& committed_offsets, double seconds) {
  auto& points = group.recent_points;
  double committed_count = points.empty() ? 0 : points.back().committed_count;
  for (const auto& [partition, position] : committed_offsets) {
    if (const auto* previous = find_entry(group.committed_offsets, partition))
      committed_count += static_cast<double>(std::max<std::int64_t>(position.offset - previous->offset, 0));
  }
  group.committed_offsets = committed_offsets;
  points.push_back({seconds, static_cast<double>(*group.lag), committed_count});
  while (points.size() > 2 && seconds - points.front().seconds > group_window_seconds) points.pop_front();
  if (points.size() < 2) return;
  group.record_rate = (committed_count - points.front().committed_count) / (seconds - points.front().seconds);
  group.lag_rate = compute_lag_slope(points);
}

}  // namespace

std::optional<double> GroupSample::get_catch_up_seconds() const {
  constexpr double min_decrease_rate = 0.05;  // A slower decrease is displayed as 0.
  if (lag == 0) return 0;
  if (!lag || lag_rate.value_or(0) > -min_decrease_rate) return std::nullopt;
  return static_cast<double>(*lag) / -*lag_rate;
}

Task<Result<>> ClusterSampler::take_sample(client::Cluster& cluster) {
  env::Loop& loop = cluster.get_scope().get_loop();
  ClusterSample sample{.time = loop.get_clock().get_wall_time()};
  Observation observation{.time = loop.now()};
  const Result<> load_result = co_await cluster.load_all_topics();
  if (load_result) {
    observation = co_await observe_cluster(cluster, sample);
  } else if (sample_.time < 0) {
    co_return load_result;
  } else {
    const std::string& message = load_result.error().message;
    sample.problems.push_back("no broker responds: " + message.substr(0, message.find("; start a broker")));
  }
  add_brokers(cluster, observation, sample);
  add_topics(cluster, observation, sample);
  add_groups(observation, sample);
  add_histories(sample);
  sample_ = std::move(sample);
  previous_observation_ = std::move(observation);
  co_return Result<>();
}

Task<ClusterSampler::Observation> ClusterSampler::observe_cluster(client::Cluster& cluster, ClusterSample& sample) {
  // While a broker does not respond, the groups of the last listing are described.
  auto listed_names = co_await client::list_consumer_group_names(cluster);
  const Result<> coordinator_status = client::check_group_coordinators(cluster);
  if (listed_names) {
    std::set<std::string> names(std::from_range, *listed_names);
    if (!coordinator_status) names.insert_range(group_names_);
    group_names_.assign_range(names);
  }
  client::GroupDescriptions descriptions = co_await client::describe_groups(cluster, group_names_);

  Observation observation{.time = cluster.get_scope().now()};
  std::vector<TopicPartition> partitions;
  for (const auto& [name, topic] : cluster.get_topics()) {
    observation.topic_ids[name] = topic.id;
    for (std::int32_t index = 0; index < std::ssize(topic.partitions); ++index) partitions.push_back({name, index});
  }
  observation.log_ranges = co_await client::fetch_log_ranges(cluster, std::move(partitions));
  observation.storage = co_await client::describe_log_dirs(cluster, std::nullopt);
  observation.leader_sizes = client::get_leader_sizes(cluster, observation.storage);
  auto report = co_await client::build_lag_report(cluster, std::move(descriptions), observation.log_ranges, false);
  observation.groups = std::move(report.groups);

  const auto status = co_await client::fetch_cluster_status(cluster);
  if (status) {
    sample.problems = client::list_health_problems(cluster, *status);
    for (const NodeId node : status->fenced_brokers) sample.brokers.try_emplace(node);
  }
  if (!status) sample.problems.push_back(status.error().message);
  if (!coordinator_status) sample.problems.push_back(coordinator_status.error().message);
  if (!listed_names) sample.problems.push_back(listed_names.error().message);
  if (!report.errors.empty()) sample.problems.push_back(report.errors.front().message);
  co_return observation;
}

void ClusterSampler::add_brokers(const client::Cluster& cluster, const Observation& observation,
                                 ClusterSample& sample) const {
  for (const auto& [node, address] : cluster.get_brokers()) sample.brokers[node].address = address.to_string();
  for (const auto& [name, topic] : cluster.get_topics()) {
    if (!client::is_existing_partition(cluster, {name, 0})) continue;
    for (const client::Cluster::Partition& partition : topic.partitions) {
      if (partition.leader.is_valid()) ++sample.brokers[partition.leader].leader_count;
      for (const NodeId replica : partition.replicas) ++sample.brokers[replica].replica_count;
    }
  }
  for (auto& [node, broker] : sample.brokers) {
    const auto* storage = find_entry(observation.storage, node);
    const bool has_responded = storage != nullptr && !client::is_transient(get_error_code(*storage));
    broker.state = !broker.address ? "down" : has_responded ? "up" : "unreachable";
    broker.is_controller = node == cluster.get_controller();
    if (has_responded && sample_.time >= 0) broker.record_rate = 0;
    if (!has_responded || !*storage) continue;
    broker.free_bytes = (*storage)->free_bytes;
    broker.size_bytes = std::ranges::fold_left((*storage)->replica_sizes | std::views::values, 0L, std::plus());
  }
}

void ClusterSampler::add_topics(const client::Cluster& cluster, const Observation& observation,
                                ClusterSample& sample) const {
  const Observation& previous = previous_observation_;
  const double elapsed_seconds = to_seconds(observation.time - previous.time);
  const auto compute_rate = [elapsed_seconds](std::int64_t difference) {
    return static_cast<double>(std::max<std::int64_t>(difference, 0)) / elapsed_seconds;
  };
  for (const auto& [name, metadata] : cluster.get_topics()) {
    if ((metadata.internal && !includes_internal_topics_) || !client::is_existing_partition(cluster, {name, 0}))
      continue;
    TopicSample& topic = sample.topics[name] = {.partition_count = std::ssize(metadata.partitions)};
    const Uuid* previous_id = find_entry(previous.topic_ids, name);
    const bool is_same_topic = previous_id != nullptr && *previous_id == metadata.id;
    for (const client::Cluster::Partition& partition : metadata.partitions) {
      const TopicPartition key{name, partition.index};
      if (const std::int64_t* size = find_entry(observation.leader_sizes, key)) {
        add_amount(topic.size_bytes, *size);
        const std::int64_t* previous_size = find_entry(previous.leader_sizes, key);
        if (is_same_topic && previous_size) add_amount(topic.byte_rate, compute_rate(*size - *previous_size));
      }
      const client::LogRange* range = find_entry(observation.log_ranges.ranges, key);
      const client::LogRange* previous_range = find_entry(previous.log_ranges.ranges, key);
      if (!is_same_topic || !range || !previous_range) continue;
      const double record_rate = compute_rate(range->end - previous_range->end);
      add_amount(topic.record_rate, record_rate);
      if (partition.leader.is_valid()) add_amount(sample.brokers[partition.leader].record_rate, record_rate);
    }
  }
}

void ClusterSampler::add_groups(const Observation& observation, ClusterSample& sample) {
  std::set<std::string> topics_with_unknown_lag;
  for (const client::GroupLag& group_lag : observation.groups) {
    const client::GroupDescription& description = group_lag.description;
    GroupSample& previous = sample_.groups[description.name];
    GroupSample& group =
        sample.groups[description.name] = {.state = description.state,
                                           .member_count = std::ssize(description.members),
                                           .lag = group_lag.get_total_lag(),
                                           .blocking_transactions = group_lag.list_blocking_transactions(),
                                           .recent_points = std::move(previous.recent_points),
                                           .committed_offsets = std::move(previous.committed_offsets)};
    if (group.lag)
      update_group_rates(group, description.committed_offsets, to_seconds(observation.time.time_since_epoch()));

    std::map<std::string, std::int64_t> topic_lags;
    for (const auto& [partition, lag] : group_lag.partitions) {
      if (lag.get_lag() && sample.topics.contains(partition.topic)) topic_lags[partition.topic] += *lag.get_lag();
      if (lag.is_offline && lag.committed.offset.is_valid()) topics_with_unknown_lag.insert(partition.topic);
    }
    for (const auto& [topic, lag] : topic_lags) {
      std::optional<std::int64_t>& max_lag = sample.topics.at(topic).max_lag;
      max_lag = std::max(max_lag.value_or(0), lag);
    }
  }
  for (auto& [name, topic] : sample.topics) {
    if (topics_with_unknown_lag.contains(name)) topic.max_lag.reset();
  }
  // A group whose coordinator does not respond keeps its row.
  if (sample.problems.empty()) return;
  for (const std::string& name : group_names_) sample.groups.try_emplace(name, GroupSample{.state = "Unknown"});
}

void ClusterSampler::add_histories(ClusterSample& sample) {
  for (auto& [node, broker] : sample.brokers)
    broker.rate_history = extend_history(std::move(sample_.brokers[node].rate_history), broker.record_rate);
  for (auto& [name, topic] : sample.topics)
    topic.rate_history = extend_history(std::move(sample_.topics[name].rate_history), topic.record_rate);
  for (auto& [name, group] : sample.groups)
    group.lag_history = extend_history(std::move(sample_.groups[name].lag_history), group.lag);
}

}  // namespace mq::tools
