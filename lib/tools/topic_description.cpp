#include "tools/topic_description.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "protocol/messages/topic_partitions.h"

namespace mq::tools {
namespace {

using EligibleReplicas = std::map<TopicPartition, protocol::DescribeTopicPartitionsResponse::Partition>;

// Returns no entries if the broker does not serve DescribeTopicPartitions.
Task<EligibleReplicas> fetch_eligible_replicas(client::Cluster& cluster, const client::Cluster::Names& names,
                                               std::int32_t max_partitions_per_response) {
  protocol::DescribeTopicPartitionsRequest request{.limit = max_partitions_per_response};
  EligibleReplicas partitions;
  for (bool has_next_page = true; has_next_page;) {
    request.topics.clear();
    for (const std::string& name : names) {
      if (!request.cursor || name >= request.cursor->topic) request.topics.push_back({name});
    }
    const auto response = co_await cluster.call_any_broker(request);
    if (!response) break;
    const std::size_t previous_count = partitions.size();
    for (const auto& topic : response->topics) {
      for (const auto& partition : topic.partitions) partitions[{topic.name.value_or(""), partition.index}] = partition;
    }
    request.cursor = response->next_cursor;
    has_next_page = request.cursor && partitions.size() > previous_count;
  }
  co_return partitions;
}

std::string format_node_list(const std::optional<std::vector<NodeId>>& nodes) {
  return nodes ? fmt::to_string(fmt::join(*nodes, ",")) : "N/A";
}

}  // namespace

std::size_t PartitionDescription::get_replication_factor() const {
  const auto is_added = [this](NodeId node) {
    return reassignment && std::ranges::contains(reassignment->adding_replicas, node);
  };
  return metadata.replicas.size() - std::ranges::count_if(metadata.replicas, is_added);
}

bool PartitionFilter::matches_partition(const TopicDescription& topic, const PartitionDescription& partition) const {
  const std::size_t isr_count = partition.metadata.isr.size();
  return !is_active() || (is_unavailable && !partition.has_live_leader) ||
         (is_under_replicated && isr_count < partition.get_replication_factor()) ||
         (is_under_min_isr && (!partition.has_live_leader || isr_count < topic.min_isr_count)) ||
         (is_at_min_isr && isr_count == topic.min_isr_count);
}

Task<Result<std::vector<TopicDescription>>> fetch_topic_descriptions(client::Cluster& cluster,
                                                                     client::Cluster::Names names,
                                                                     DescriptionOptions options) {
  std::vector<TopicDescription> topics;
  if (names.empty()) co_return topics;
  MQ_AWAIT(load_result, cluster.load_metadata(names));
  // Listing reassignments needs the Describe operation on the cluster, which Kafka's tool does not require either.
  client::PartitionSelection selection{names};
  const auto reassignments = co_await client::list_reassignments(cluster, std::move(selection));
  if (!reassignments && reassignments.error().code != ErrorCode::cluster_authorization_failed)
    co_return make_error(reassignments.error());
  const EligibleReplicas eligible_replicas =
      co_await fetch_eligible_replicas(cluster, names, options.max_partitions_per_response);

  for (const std::string& name : names) {
    TopicDescription& topic = topics.emplace_back(name, cluster.get_topics().at(name).id);
    for (const client::Cluster::Partition& metadata : cluster.get_topics().at(name).partitions) {
      const TopicPartition key{name, metadata.index};
      PartitionDescription& partition =
          topic.partitions.emplace_back(metadata, cluster.get_brokers().contains(metadata.leader));
      if (reassignments && reassignments->contains(key)) partition.reassignment = reassignments->at(key);
      if (const auto entry = eligible_replicas.find(key); entry != eligible_replicas.end()) {
        partition.eligible_leader_replicas = entry->second.eligible_leader_replicas.value_or(std::vector<NodeId>());
        partition.last_known_elr = entry->second.last_known_elr.value_or(std::vector<NodeId>());
      }
    }
    if (!options.includes_configs) continue;
    MQ_AWAIT(configs, client::describe_configs(cluster, name));
    for (const auto& [config_name, entry] : *configs) {
      if (entry.source != "default") topic.overridden_configs[config_name] = entry.value;
    }
    topic.min_isr_count = parse_integer<std::size_t>((*configs)["min.insync.replicas"].value).value_or(1);
  }
  co_return topics;
}

std::string format_topic_line(const TopicDescription& topic) {
  std::string configs;
  for (const auto& [name, value] : topic.overridden_configs)
    configs += fmt::format("{}{}={}", configs.empty() ? "" : ",", name, value);
  return fmt::format(
      "Topic: {}{}\tPartitionCount: {}\tReplicationFactor: {}\tConfigs: {}\n", escape_unprintable(topic.name),
      topic.id == Uuid() ? "" : "\tTopicId: " + topic.id.to_string(), topic.partitions.size(),
      topic.partitions.empty() ? 0 : topic.partitions.front().get_replication_factor(), escape_unprintable(configs));
}

std::string format_partition_line(const TopicDescription& topic, const PartitionDescription& partition) {
  const client::Cluster::Partition& metadata = partition.metadata;
  std::string line =
      fmt::format("\tTopic: {}\tPartition: {}\tLeader: {}\tReplicas: {}\tIsr: {}", escape_unprintable(topic.name),
                  metadata.index, partition.has_live_leader ? std::to_string(metadata.leader.value) : "none",
                  format_node_list(metadata.replicas), format_node_list(metadata.isr));
  if (partition.reassignment) {
    line += fmt::format("\tAdding Replicas: {}\tRemoving Replicas: {}",
                        format_node_list(partition.reassignment->adding_replicas),
                        format_node_list(partition.reassignment->removing_replicas));
  }
  return fmt::format("{}\tElr: {}\tLastKnownElr: {}\n", line, format_node_list(partition.eligible_leader_replicas),
                     format_node_list(partition.last_known_elr));
}

}  // namespace mq::tools
