#pragma once
#include "quorum/libraft_adapter.h"
#include "quorum/peer_table.h"

namespace mq::quorum {

// A view of the leader's state, from which it decides on membership changes.
struct MembershipPlanner {
  const Options& options;
  const QuorumListener& listener;
  const RaftLog& raft_log;
  const LibraftAdapter& raft;
  const PeerTable& peers;
  const RaftConfiguration& membership;  // The latest applied membership.
  Index membership_index = 0;

  // Adds, removes or promotes one member. Returns nothing if no change is due.
  [[nodiscard]] std::optional<RaftConfiguration> plan_next_change() const;

 private:
  [[nodiscard]] bool can_remove(ServerId id) const;
  [[nodiscard]] bool can_promote(ServerId id) const;
};

}  // namespace mq::quorum
