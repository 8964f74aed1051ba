#include "quorum/membership_planner.h"

#include <algorithm>

namespace mq::quorum {
namespace {

constexpr std::size_t max_voters = 5;
// A standby is promoted only when it could soon acknowledge new entries.
constexpr Index max_promotion_lag = 32;

}  // namespace

std::optional<RaftConfiguration> MembershipPlanner::plan_next_change() const {
  const auto apply_change = [&](auto change) {
    RaftConfiguration next_membership = membership;
    change(next_membership.members);
    next_membership.is_bootstrapped = next_membership.is_bootstrapped ||
                                      next_membership.get_voters().size() >= std::min(max_voters, options.peers.size());
    return next_membership;
  };
  for (const auto& [node, peer] : peers.get_all()) {
    if (!peer.has_requested_membership || !peers.is_reachable(node)) continue;
    if (membership.contains(peer.id) || listener.is_removed(node)) continue;
    const Member* former_member = membership.find(node);
    if (!former_member) return apply_change([&](auto& members) { members.push_back({peer.id, false}); });
    // A single Hello may be a delayed frame from a server id that is older than the member's server id.
    if (peer.last_contact_time - peer.first_contact_time < 2 * options.heartbeat) continue;
    return apply_change(
        [&](auto& members) { members.erase(members.begin() + (former_member - membership.members.data())); });
  }
  for (std::size_t index = 0; const auto [id, is_voter] : membership.members) {
    if (can_remove(id)) return apply_change([&](auto& members) { members.erase(members.begin() + index); });
    if (!is_voter && can_promote(id)) return apply_change([&](auto& members) { members[index].is_voter = true; });
    ++index;
  }
  return std::nullopt;
}

bool MembershipPlanner::can_remove(ServerId id) const {
  if (id == raft_log.get_server_id() || !listener.is_removed(get_node_id(id))) return false;
  std::vector<NodeId> remaining_voters = membership.get_voters();
  std::erase(remaining_voters, get_node_id(id));
  const auto is_reachable = [this](NodeId node) { return peers.is_reachable(node); };
  return 2 * std::ranges::count_if(remaining_voters, is_reachable) > std::ssize(remaining_voters);
}

bool MembershipPlanner::can_promote(ServerId id) const {
  const Index match_index = raft.get_match_index(id);
  const Peer* peer = peers.find(get_node_id(id));
  return !listener.is_removed(get_node_id(id)) && match_index >= membership_index &&
         match_index + max_promotion_lag >= raft_log.get_last_index() && peer && peer->id == id &&
         peers.is_reachable(get_node_id(id)) && membership.get_voters().size() < max_voters;
}

}  // namespace mq::quorum
