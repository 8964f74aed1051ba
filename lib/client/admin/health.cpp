#include "client/admin/health.h"

#include "base/json.h"
#include "base/units.h"

namespace mq::client {
namespace {

// This timeout is longer than a controller election.
constexpr Duration quorum_contact_timeout = 1s;

}  // namespace

Task<Result<ClusterStatus>> fetch_cluster_status(Cluster& cluster) {
  const protocol::DescribeClusterRequest request{.include_fenced = true};
  auto response = co_await cluster.call_any_broker(request);
  for (RetryState retry(cluster, quorum_contact_timeout);
       response && response->lacks_quorum_contact && !retry.should_stop();) {
    co_await retry.wait_for_backoff();
    response = co_await cluster.call_any_broker(request);
  }
  ClusterStatus status{.has_controller = cluster.get_controller().is_valid()};
  if (response && response->error != ErrorCode::none)
    response = make_error(make_broker_error(response->error, response->message));
  if (response) {
    status.has_controller &= !response->lacks_quorum_contact;
    for (const auto& broker : response->brokers) {
      if (broker.is_fenced) status.fenced_brokers.push_back(broker.id);
      for (const auto& [kind, message] : broker.alerts) status.alerts.push_back({broker.id, kind, message});
    }
  } else if (response.error().code != ErrorCode::unsupported_version) {
    co_return make_action_error("describe the cluster", response.error());
  }
  if (!status.has_controller) {
    status.alerts.push_back({NodeId(), "no_controller",
                             "the broker that responded has no contact with a controller, so its metadata may be "
                             "stale; a majority of the voters has to be running"});
  }
  co_return status;
}

std::vector<std::string> list_health_problems(const Cluster& cluster, const ClusterStatus& status) {
  std::vector<std::string> offline_partitions;
  std::vector<std::string> under_replicated_partitions;
  std::vector<std::string> offline_replicas;
  std::set<NodeId> down_brokers(status.fenced_brokers.begin(), status.fenced_brokers.end());
  for (const auto& [name, topic] : cluster.get_topics()) {
    for (const Cluster::Partition& partition : topic.partitions) {
      const std::string partition_name = TopicPartition{name, partition.index}.to_string();
      if (!partition.leader.is_valid()) {
        offline_partitions.push_back(partition_name);
      } else if (partition.isr.size() < partition.replicas.size()) {
        under_replicated_partitions.push_back(partition_name);
      }
      for (const NodeId node : partition.replicas) {
        if (!cluster.get_brokers().contains(node)) down_brokers.insert(node);
      }
      for (const NodeId node : partition.offline_replicas) {
        if (!down_brokers.contains(node))
          offline_replicas.push_back(fmt::format("{} on broker {}", partition_name, node));
      }
    }
  }

  std::vector<std::string> health_problems;
  const auto add_problem = [&](const std::vector<std::string>& names, std::string_view noun, std::string_view state) {
    if (names.empty()) return;
    health_problems.push_back(
        fmt::format("{} {} ({})", format_count(names.size(), noun), state, format_names(names, 5)));
  };
  add_problem(offline_partitions, "partition", "offline");
  if (!offline_partitions.empty() && down_brokers.empty() && offline_replicas.empty()) {
    health_problems.back() +=
        ": no replica is known to have every record, and `mq topic elect --unclean` elects one regardless";
  }
  add_problem(under_replicated_partitions, "partition", "under-replicated");
  add_problem(offline_replicas, "replica", "offline or unwritable");
  for (const NodeId node : down_brokers) health_problems.push_back(fmt::format("broker {} is down", node));
  if (!status.has_controller) health_problems.emplace_back("there is no controller");
  for (const Alert& alert : status.alerts) {
    if (!alert.broker.is_valid()) continue;
    health_problems.push_back(fmt::format("broker {} reports {} ({})", alert.broker, escape_unprintable(alert.kind),
                                          escape_unprintable(alert.message)));
  }
  return health_problems;
}

std::string format_names(const std::vector<std::string>& names, std::size_t max_count) {
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), max_count); ++i) text += (i == 0 ? "" : ", ") + names[i];
  return names.size() > max_count ? fmt::format("{} and {} more", text, names.size() - max_count) : text;
}

}  // namespace mq::client
