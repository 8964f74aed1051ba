#pragma once
#include <map>

#include "protocol/messages/groups.h"

namespace mq::client {

inline constexpr std::string_view cooperative_sticky_assignor = "cooperative-sticky";

// Balances partitions between members, moving as few as possible (KIP-429). A partition that has to move is assigned to
// no member: its owner revokes it and rejoins, and the next rebalance assigns it. `subscriptions` and the result are
// keyed by member id.
[[nodiscard]] std::map<std::string, protocol::ConsumerAssignment> assign_cooperatively(
    const std::map<std::string, protocol::ConsumerSubscription>& subscriptions,
    const std::map<std::string, std::int32_t>& partition_counts);

}  // namespace mq::client
