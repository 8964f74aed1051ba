#pragma once
#include <span>
#include <vector>

#include "metadata/records.h"

// The server-side assignors of KIP-848.
namespace mq::coordinator {

using metadata::PartitionId;
using PartitionIds = std::vector<PartitionId>;  // Sorted.

struct SubscribedTopic {
  Uuid id;
  std::int32_t partitions = 0;
  std::vector<std::size_t> subscriptions;  // Indexes of the subscriptions that include this topic.
};

// Members that subscribe to the same topics share a subscription, which keeps the usual case linear.
struct Subscriber {
  std::size_t subscription = 0;
  std::span<const PartitionId> previous_partitions;
};

// For each assignor, `topics` must be sorted by id, and the result has an element for each member.

using Assignor = std::vector<PartitionIds> (*)(std::span<const SubscribedTopic> topics,
                                               std::span<const Subscriber> members);

// Balances as evenly as the subscriptions allow, and moves as few partitions as possible.
[[nodiscard]] std::vector<PartitionIds> assign_uniformly(std::span<const SubscribedTopic> topics,
                                                         std::span<const Subscriber> members);
// Splits each topic into ranges in member order, so that topics of the same size are co-partitioned.
[[nodiscard]] std::vector<PartitionIds> assign_ranges(std::span<const SubscribedTopic> topics,
                                                      std::span<const Subscriber> members);
// For share groups: like assign_uniformly(), but a member that would get nothing shares the partition with the fewest
// members.
[[nodiscard]] std::vector<PartitionIds> assign_with_sharing(std::span<const SubscribedTopic> topics,
                                                            std::span<const Subscriber> members);

}  // namespace mq::coordinator
