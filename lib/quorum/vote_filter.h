#pragma once
#include <algorithm>

#include "quorum/peer_table.h"

namespace mq::quorum {

// Keeps a node that lacks committed entries from being elected. Raft's own check compares a candidate with one voter
// only, and the candidate and that voter may both have been restored from old copies.
class VoteFilter {
 public:
  // `options` and `peers` must outlive the filter.
  VoteFilter(env::Clock& clock, const Options& options, const PeerTable& peers)
      : clock_(clock), options_(options), peers_(peers), known_commit_index_(options.known_commit_index) {}

  // Rejects every candidate until each voter has reported its commit index, or for one election timeout.
  void start_discovery() { discovery_deadline_ = clock_.now() + options_.election_timeout; }
  // Returns true if this call has ended the discovery.
  bool update_discovery(const RaftConfiguration& membership, bool has_leader);
  [[nodiscard]] std::optional<Instant> get_discovery_deadline() const { return discovery_deadline_; }

  void record_commit_index(Index index) { known_commit_index_ = std::max(known_commit_index_, index); }
  // The highest index that this node or a peer has applied.
  [[nodiscard]] Index get_known_commit_index() const { return known_commit_index_; }
  [[nodiscard]] bool is_electable(const RequestVote& request) const;

 private:
  env::Clock& clock_;
  const Options& options_;
  const PeerTable& peers_;
  Index known_commit_index_;
  std::optional<Instant> discovery_deadline_;
  Instant preference_deadline_;
};

}  // namespace mq::quorum
