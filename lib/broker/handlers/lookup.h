#pragma once
#include "broker/dispatch.h"
#include "broker/handlers/deduplication.h"
#include "protocol/messages/fetch.h"
#include "protocol/messages/partitions.h"
#include "protocol/messages/produce.h"

// Metadata and config lookups that several handlers use.
namespace mq::broker {

// A bit for each ACL operation that applies to the resource type. Authorization clears the bits of denied operations.
inline constexpr std::int32_t cluster_operations = 0b1'1111'1010'0000;
inline constexpr std::int32_t topic_operations = 0b1101'1111'1000;
inline constexpr std::int32_t group_operations = 0b1101'0100'1000;

// Returns the broker's address on the listener that received the request.
[[nodiscard]] protocol::BrokerEndpoint get_endpoint(const RequestContext& context, const metadata::Broker& broker);

[[nodiscard]] std::vector<protocol::TopicIndexes> list_all_partitions(const metadata::Image& image);

// Returns a config's value for the config APIs, including the defaults that depend on `replica_count`.
[[nodiscard]] protocol::OptionalString get_display_value(const LayeredConfig& config_layers,
                                                         const ConfigKey& config_key, std::int32_t replica_count);

// After a leadership error, returns the current leader and adds its address to `brokers` (KIP-951).
[[nodiscard]] std::optional<protocol::CurrentLeader> find_current_leader(
    const RequestContext& context, ErrorCode error, Uuid topic, std::int32_t index,
    std::optional<std::vector<protocol::BrokerEndpoint>>& brokers);

}  // namespace mq::broker
