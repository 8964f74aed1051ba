#include "quorum/messages.h"

#include <algorithm>

namespace mq::quorum {
namespace {

bool is_valid(const RaftConfiguration& membership) {
  const auto is_unique = [&](const Member& member) {
    return member.id != 0 && membership.find(get_node_id(member.id)) == &member;
  };
  return std::ranges::all_of(membership.members, is_unique) && !membership.get_voters().empty();
}

bool is_valid(const AppendEntries& append_request) {
  Term last_term = append_request.previous_term;
  for (const Entry& entry : append_request.entries) {
    if (entry.term == 0 || entry.term < last_term || (entry.get_membership() && !is_valid(*entry.get_membership())))
      return false;
    last_term = entry.term;
  }
  return last_term <= append_request.term &&
         (append_request.previous_index == 0) == (append_request.previous_term == 0);
}

bool is_valid(const InstallSnapshot& install_request) {
  const Snapshot& snapshot = install_request.snapshot;
  return snapshot.term > 0 && snapshot.term <= install_request.term && snapshot.membership_index > 0 &&
         snapshot.membership_index <= snapshot.index && is_valid(snapshot.membership);
}

bool is_valid(const auto& /*message*/) { return true; }

}  // namespace

const Member* RaftConfiguration::find(NodeId node) const {
  const auto matching_member =
      std::ranges::find(members, node, [](const Member& member) { return get_node_id(member.id); });
  return matching_member == members.end() ? nullptr : &*matching_member;
}

bool RaftConfiguration::contains(ServerId id) const {
  return std::ranges::find(members, id, &Member::id) != members.end();
}

std::vector<NodeId> RaftConfiguration::get_voters() const {
  std::vector<NodeId> nodes;
  for (const Member& member : members) {
    if (member.is_voter) nodes.push_back(get_node_id(member.id));
  }
  return nodes;
}

std::size_t Entry::size() const {
  constexpr std::size_t overhead_bytes = 40;
  if (const auto* command = std::get_if<Command>(&body)) return overhead_bytes + command->bytes.size();
  return overhead_bytes + (get_membership() ? get_membership()->members.size() * sizeof(Member) : 0);
}

bool is_well_formed(const RaftMessage& message) {
  return std::visit([](const auto& body) { return body.term > 0 && is_valid(body); }, message);
}

}  // namespace mq::quorum
