#include "broker/handlers/lookup.h"

#include <numeric>

namespace mq::broker {

protocol::BrokerEndpoint get_endpoint(const RequestContext& context, const metadata::Broker& broker) {
  const env::Address& address = broker.get_listener_address(context.connection->access.listener.name);
  return {broker.id, address.host, address.port, broker.rack};
}

std::vector<protocol::TopicIndexes> list_all_partitions(const metadata::Image& image) {
  std::vector<protocol::TopicIndexes> topics;
  for (const metadata::Topic* topic : image.get_topics()) {
    auto& indexes = topics.emplace_back(topic->name, std::vector<std::int32_t>(topic->size())).partitions;
    std::iota(indexes.begin(), indexes.end(), 0);
  }
  return topics;
}

protocol::OptionalString get_display_value(const LayeredConfig& config_layers, const ConfigKey& config_key,
                                           std::int32_t replica_count) {
  const std::string_view text = config_layers.get_value(config_key).text;
  const bool is_text = config_key.kind == ConfigKey::Kind::text || config_key.kind == ConfigKey::Kind::choices;
  if (!text.empty() || (is_text && (!config_key.topic_name.empty() || config_key.is_group_config)))
    return std::string(text);
  if (config_key.name == "min.insync.replicas") return std::to_string(metadata::get_default_min_isr(replica_count));
  if (config_key.name == "default.replication.factor") return std::to_string(replica_count);
  return std::nullopt;
}

std::optional<protocol::CurrentLeader> find_current_leader(
    const RequestContext& context, ErrorCode error, Uuid topic, std::int32_t index,
    std::optional<std::vector<protocol::BrokerEndpoint>>& brokers) {
  if (error != ErrorCode::not_leader_or_follower && error != ErrorCode::fenced_leader_epoch) return std::nullopt;
  const metadata::ImagePtr image = context.broker.get_image();
  const metadata::Partition* partition = image->find_partition({topic, index});
  if (!partition || !partition->leader.is_valid()) return std::nullopt;
  if (!brokers) brokers.emplace();
  if (std::ranges::find(*brokers, partition->leader, &protocol::BrokerEndpoint::id) == brokers->end()) {
    brokers->push_back(get_endpoint(context, *image->find_broker(partition->leader)));
  }
  return protocol::CurrentLeader{partition->leader, partition->leader_epoch};
}

}  // namespace mq::broker
