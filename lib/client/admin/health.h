#pragma once
#include "client/cluster.h"

// Health checks of a cluster.
namespace mq::client {

struct Alert {
  NodeId broker;  // Invalid if the alert concerns the whole cluster.
  std::string kind;
  std::string message;
};

// The cluster state that is missing from the Metadata response.
struct ClusterStatus {
  std::vector<NodeId> fenced_brokers;  // The brokers that are registered but down.
  bool has_controller = true;
  std::vector<Alert> alerts;
};

// The brokers of `cluster` must be loaded. Kafka reports no alerts, and before version 4.0 no fenced brokers.
Task<Result<ClusterStatus>> fetch_cluster_status(Cluster& cluster);

// Describes each problem in `status` and in the loaded topics. Returns an empty list if the cluster is healthy.
[[nodiscard]] std::vector<std::string> list_health_problems(const Cluster& cluster, const ClusterStatus& status);

// Returns "a, b, c", or "a, b and 7 more" if there are more than `max_count` names.
[[nodiscard]] std::string format_names(const std::vector<std::string>& names, std::size_t max_count = 10);

}  // namespace mq::client
