#include "mirror/cluster_writes.h"

#include "base/text.h"
#include "client/admin/topics.h"
#include "protocol/messages/groups.h"

namespace mq::mirror {

Task<Result<>> create_or_extend_topic(client::Cluster& cluster, Topic topic, std::optional<Topic> existing_topic,
                                      std::optional<std::int16_t> replication_factor, Configs initial_configs) {
  if (!existing_topic) {
    client::TopicSpec spec{topic.name, topic.partition_count, replication_factor, std::move(initial_configs)};
    MQ_AWAIT(create_result, client::create_topic(cluster, std::move(spec)));
  } else if (existing_topic->partition_count < topic.partition_count) {
    MQ_AWAIT(extend_result, client::create_partitions(cluster, topic.name, topic.partition_count));
  }
  co_return co_await cluster.load_topic(topic.name);
}

Task<Result<>> apply_config_changes(client::Cluster& cluster, std::string topic, client::ConfigEntries entries,
                                    ConfigChanges changes) {
  Configs& configs = changes.configs;
  std::vector<std::string>& removed_names = changes.removed_names;
  std::erase_if(configs, [&](const auto& config) {
    const client::ConfigEntry& entry = entries[config.first];
    return entry.is_topic_override && entry.has_value(config.second);
  });
  std::erase_if(removed_names, [&](const std::string& name) { return !entries[name].is_topic_override; });
  if (configs.empty() && removed_names.empty()) co_return Result<>();
  co_return co_await client::alter_topic_configs(cluster, std::move(topic), std::move(configs),
                                                 std::move(removed_names));
}

Task<Result<>> commit_offsets(client::Cluster& cluster, client::Coordinator& coordinator, Commits commits) {
  // A coordinator appends the offsets of a request as one batch, whose size is limited.
  constexpr std::size_t max_request_bytes = 256 << 10;
  constexpr std::size_t record_overhead_bytes = 64;
  while (!commits.empty()) {
    protocol::OffsetCommitRequest request{.group = coordinator.get_key()};
    for (std::size_t byte_count = 0; !commits.empty() && byte_count < max_request_bytes;) {
      const auto entry = commits.extract(commits.begin());
      const Commit& commit = entry.mapped();
      byte_count += record_overhead_bytes + request.group.size() + entry.key().topic.size() + commit.metadata.size();
      // The leader epochs of the source mean nothing in the destination.
      protocol::get_or_add_partitions(request.topics, entry.key().topic)
          .push_back({.index = entry.key().partition, .offset = commit.offset, .metadata = commit.metadata});
    }
    const auto response = co_await coordinator.send_checked_request(std::move(request), cluster.get_request_options());
    if (!response)
      co_return client::make_action_error("commit the offsets of group " + quote(coordinator.get_key()),
                                          response.error());
  }
  co_return Result<>();
}

}  // namespace mq::mirror
