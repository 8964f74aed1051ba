#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "client/admin/topics.h"

// Creating partitions on brokers that the user names.
namespace mq::tools {

// The replicas of each partition, the preferred leader first.
using ManualAssignment = std::vector<std::vector<NodeId>>;

// Parses Kafka's syntax, as in "1:2,2:3" for two partitions with two replicas each.
[[nodiscard]] Result<ManualAssignment> parse_manual_assignment(std::string_view text);

// Uses the name and the configs of `spec`.
Task<Result<>> create_assigned_topic(client::Cluster& cluster, client::TopicSpec spec, ManualAssignment assignment);
// Grows the topic to the size of `assignment`, whose entries for existing partitions are not used.
Task<Result<>> create_assigned_partitions(client::Cluster& cluster, std::string name, ManualAssignment assignment,
                                          client::ExecutionMode mode);

}  // namespace mq::tools
