#pragma once
#include "controller/pending_metadata.h"
#include "metadata/controller_messages.h"

namespace mq::controller {

// Executes `command` atomically. `configured_node_count` determines the default replication factor.
[[nodiscard]] CommandResult execute_command(PendingMetadata& pending_metadata, const Command& command,
                                            std::int32_t configured_node_count);

// Reassigns each internal topic that was created on too few brokers to include the brokers that have joined since.
void add_internal_topic_replicas(PendingMetadata& pending_metadata, std::int32_t configured_node_count);

// Sets the broker's `state` to fenced or shut down, and moves its leaderships.
void deactivate_broker(PendingMetadata& pending_metadata, NodeId node, metadata::Broker::State state);

}  // namespace mq::controller
