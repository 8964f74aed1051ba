#include "quorum/vote_filter.h"

namespace mq::quorum {

bool VoteFilter::update_discovery(const RaftConfiguration& membership, bool has_leader) {
  if (has_leader) preference_deadline_ = {};
  if (!discovery_deadline_) return false;
  const auto is_known = [this](NodeId node) { return node == options_.self || peers_.find(node); };
  if (!has_leader && clock_.now() < *discovery_deadline_ && !std::ranges::all_of(membership.get_voters(), is_known)) {
    return false;
  }
  discovery_deadline_.reset();
  // The preference outlasts a connection attempt that began while the preferred candidate's machine was down.
  if (!has_leader) preference_deadline_ = clock_.now() + 4 * options_.election_timeout;
  return true;
}

bool VoteFilter::is_electable(const RequestVote& request) const {
  // A commit index lags, so the candidate with the longest log is preferred. The preference ends at
  // `preference_deadline_`, since that candidate may be unable to win.
  if (clock_.now() < preference_deadline_ && peers_.get_max_last_index() > request.last_index) return false;
  return !discovery_deadline_ && request.last_index >= known_commit_index_;
}

}  // namespace mq::quorum
