#pragma once
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/admin/group_lag.h"
#include "client/admin/log_dirs.h"

namespace mq::tools {

// The most recent values of a measurement, oldest first. A value that could not be measured is absent.
using History = std::deque<std::optional<double>>;

struct BrokerSample {
  std::optional<std::string> address;
  std::string state;  // "up", "down" if it is not in the metadata, or "unreachable".
  bool is_controller = false;
  std::int64_t leader_count = 0;
  std::int64_t replica_count = 0;
  std::optional<double> record_rate;  // Of the partitions that it leads.
  std::optional<std::int64_t> size_bytes;
  std::optional<std::int64_t> free_bytes;
  History rate_history;
};

struct TopicSample {
  std::int64_t partition_count = 0;
  std::optional<double> record_rate;
  std::optional<double> byte_rate;         // The growth of the leaders' logs, omitting those that shrank.
  std::optional<std::int64_t> size_bytes;  // Of the leaders' logs.
  std::optional<std::int64_t> max_lag;     // Of the group that lags most in this topic.
  History rate_history;
};

struct GroupSample {
  struct Point {
    double seconds = 0;
    double lag = 0;
    double committed_count = 0;  // The cumulative advance of the commits.
  };

  std::string state;
  std::int64_t member_count = 0;
  std::optional<std::int64_t> lag;
  // Consumers commit only every few seconds, so these two are computed over `recent_points`.
  std::optional<double> record_rate;
  std::optional<double> lag_rate;
  std::vector<std::string> blocking_transactions;
  History lag_history;
  std::deque<Point> recent_points;
  client::EpochOffsets committed_offsets;

  // Returns nullopt unless the lag is 0 or falling.
  [[nodiscard]] std::optional<double> get_catch_up_seconds() const;
};

// Rates are per second, and absent in the first sample.
struct ClusterSample {
  Timestamp time = -1;
  std::map<NodeId, BrokerSample> brokers;
  std::map<std::string, TopicSample> topics;
  std::map<std::string, GroupSample> groups;
  std::vector<std::string> problems;
};

// Measures a cluster repeatedly, and derives rates from consecutive samples.
class ClusterSampler {
 public:
  explicit ClusterSampler(bool includes_internal_topics) : includes_internal_topics_(includes_internal_topics) {}

  // Fails only if the first sample gets no metadata. Any other failure becomes one of the sample's problems.
  Task<Result<>> take_sample(client::Cluster& cluster);
  [[nodiscard]] const ClusterSample& get_sample() const { return sample_; }

 private:
  struct Observation {
    Instant time;
    std::map<std::string, Uuid> topic_ids;
    client::LogRanges log_ranges;
    std::map<NodeId, Result<client::BrokerStorage>> storage;
    client::PartitionSizes leader_sizes;
    std::vector<client::GroupLag> groups;
  };

  Task<Observation> observe_cluster(client::Cluster& cluster, ClusterSample& sample);
  void add_brokers(const client::Cluster& cluster, const Observation& observation, ClusterSample& sample) const;
  void add_topics(const client::Cluster& cluster, const Observation& observation, ClusterSample& sample) const;
  void add_groups(const Observation& observation, ClusterSample& sample);
  void add_histories(ClusterSample& sample);

  bool includes_internal_topics_;
  ClusterSample sample_;
  Observation previous_observation_;
  std::vector<std::string> group_names_;
};

}  // namespace mq::tools
