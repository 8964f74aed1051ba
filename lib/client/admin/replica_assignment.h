#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/types.h"

// Rack-aware replica assignment that minimizes the number of reassigned replicas.
namespace mq::client {

// Maps each partition to its replicas, with the preferred leader first.
using ReplicaAssignment = std::map<TopicPartition, std::vector<NodeId>>;
// Maps each broker that may be assigned replicas to its rack.
using BrokerRacks = std::map<NodeId, std::optional<std::string>>;

// Returns `assignment` with the replicas of `drained_broker` reassigned. Fails if there are too few `brokers`.
[[nodiscard]] Result<ReplicaAssignment> reassign_from_broker(ReplicaAssignment assignment, const BrokerRacks& brokers,
                                                             NodeId drained_broker);

// Returns `assignment` with replicas and preferred leaders balanced, per topic and in total. Replicas outside `brokers`
// are not reassigned.
[[nodiscard]] ReplicaAssignment balance_assignment(ReplicaAssignment assignment, const BrokerRacks& brokers);

}  // namespace mq::client
