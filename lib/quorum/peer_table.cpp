#include "quorum/peer_table.h"

#include <algorithm>

namespace mq::quorum {

bool PeerTable::record_contact(const Envelope& envelope) {
  const bool was_reachable = is_reachable(get_node_id(envelope.sender_id));
  Peer& peer = peers_[get_node_id(envelope.sender_id)];
  const bool has_new_id = peer.id != envelope.sender_id;
  if (has_new_id) peer = {.id = envelope.sender_id, .first_contact_time = clock_.now()};
  peer.last_contact_time = clock_.now();
  peer.last_index = envelope.last_index;
  peer.is_disconnected = false;
  return has_new_id || !was_reachable;
}

void PeerTable::mark_disconnected(NodeId node) {
  if (const auto peer = peers_.find(node); peer != peers_.end()) peer->second.is_disconnected = true;
}

const Peer* PeerTable::find(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer == peers_.end() ? nullptr : &peer->second;
}

bool PeerTable::is_reachable(NodeId node) const {
  if (node == options_.self) return true;
  const Peer* peer = find(node);
  return peer && !peer->is_disconnected && clock_.now() - peer->last_contact_time < options_.election_timeout;
}

Index PeerTable::get_max_last_index() const {
  Index max_index = 0;
  for (const auto& [node, peer] : peers_) max_index = std::max(max_index, peer.last_index);
  return max_index;
}

}  // namespace mq::quorum
