#pragma once
#include <map>

#include "quorum/messages.h"

namespace mq::quorum {

// The state of another node, as derived from the frames that it has sent.
struct Peer {
  ServerId id = 0;  // The sender of the latest frame.
  Instant first_contact_time;
  Instant last_contact_time;
  Index last_index = 0;
  bool is_disconnected = false;
  bool has_reported_empty_log = false;
  bool has_requested_membership = false;
  int regressed_rejection_count = 0;
};

class PeerTable {
 public:
  // `options` must outlive the table.
  PeerTable(env::Clock& clock, const Options& options) : clock_(clock), options_(options) {}

  // Returns true if the sender has a new server id, or was unreachable until now.
  bool record_contact(const Envelope& envelope);
  void mark_disconnected(NodeId node);

  // Returns null if `node` has sent no frame.
  [[nodiscard]] const Peer* find(NodeId node) const;
  [[nodiscard]] Peer& get_peer(NodeId node) { return peers_.at(node); }
  [[nodiscard]] const std::map<NodeId, Peer>& get_all() const { return peers_; }
  // Returns true for this node, and for a connected node that has sent a frame within the election timeout.
  [[nodiscard]] bool is_reachable(NodeId node) const;
  [[nodiscard]] Index get_max_last_index() const;

 private:
  env::Clock& clock_;
  const Options& options_;
  std::map<NodeId, Peer> peers_;
};

}  // namespace mq::quorum
