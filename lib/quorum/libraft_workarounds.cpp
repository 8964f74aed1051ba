#include "quorum/libraft_workarounds.h"

#include <algorithm>

#include "quorum/libraft.h"

namespace mq::quorum::workarounds {
namespace {

// libraft leaves `last_index` uninitialized when it responds to an older term. If the sender has been re-elected
// meanwhile, it treats the uninitialized value as an acknowledgement, and committed entries can be lost.
void clear_stale_acknowledgement(const raft& raft_state, Term request_term, AppendResult& response) {
  if (request_term < raft_state.current_term) response.rejected_index = response.last_index = 0;
}

// libraft treats compacted entries as missing, and appends them after its last entry.
void skip_compacted_entries(const Snapshot& snapshot, AppendEntries& append_request) {
  if (append_request.previous_index >= snapshot.index) return;
  const std::size_t compacted_count =
      std::min(append_request.entries.size(), snapshot.index - append_request.previous_index);
  append_request.entries.erase(append_request.entries.begin(), append_request.entries.begin() + compacted_count);
  append_request.previous_index = snapshot.index;
  append_request.previous_term = snapshot.term;
}

// A reordered rejection moves a peer's next index below its match index, which stops replication to it.
bool filter_stale_rejection(const raft& raft_state, ServerId sender_id, AppendResult& result) {
  raft_index match_index = 0;
  if (result.rejected_index == 0 || result.term != raft_state.current_term ||
      raft_match_index(&raft_state, sender_id, &match_index) != 0) {
    return true;
  }
  result.last_index = std::max<Index>(result.last_index, match_index);
  return result.rejected_index > match_index;
}

// The rejection of a pre-vote echoes the candidate's term, so that the candidate never learns the current term.
void set_vote_response_term(const raft& raft_state, VoteResult& response) {
  if (!response.is_granted) response.term = std::max<Term>(response.term, raft_state.current_term);
}

// In any other role, libraft would read the candidate member of its state union when it receives a vote result.
bool is_candidate(const raft& raft_state) { return raft_state.state == RAFT_CANDIDATE; }

}  // namespace

bool filter_message(const raft& raft_state, const RaftLog& raft_log, ServerId sender_id, RaftMessage& message) {
  if (auto* append_request = std::get_if<AppendEntries>(&message))
    skip_compacted_entries(raft_log.get_snapshot(), *append_request);
  if (auto* result = std::get_if<AppendResult>(&message)) return filter_stale_rejection(raft_state, sender_id, *result);
  return !std::holds_alternative<VoteResult>(message) || is_candidate(raft_state);
}

void correct_response(const raft& raft_state, Term request_term, RaftMessage& response) {
  if (auto* result = std::get_if<AppendResult>(&response))
    clear_stale_acknowledgement(raft_state, request_term, *result);
  if (auto* result = std::get_if<VoteResult>(&response)) set_vote_response_term(raft_state, *result);
}

// A follower records the first index of a batch as the index of a configuration in it, which breaks later changes and
// rollbacks. After a restart libraft has the correct index.
bool needs_restart(const RaftLog& raft_log, Index first_index, const std::vector<Entry>& entries) {
  for (Index index = first_index; index <= raft_log.get_last_index(); ++index) {
    if (raft_log.get_entry(index).get_membership()) return true;
  }
  return std::ranges::any_of(entries, &Entry::get_membership);
}

// After one successful pre-vote a candidate always skips the pre-vote, so that a removed server increases the term
// indefinitely.
void restart_pre_vote(raft& raft_state) {
  if (raft_state.state != RAFT_CANDIDATE) return;
  raft_state.candidate_state.in_pre_vote = true;
  raft_state.candidate_state.disrupt_leader = false;
}

// A standby that missed its promotion is needed for a majority, but libraft lets a standby neither vote nor clear its
// leader.
StandbyVote::StandbyVote(raft& raft_state, RaftMessage& message, std::uint64_t leader_idle_ms) {
  auto* request = std::get_if<RequestVote>(&message);
  for (raft_server& server : std::span(raft_state.configuration.servers, raft_state.configuration.n)) {
    // A node that has resumed a later server id is still listed under its former server id.
    if (!request || get_node_id(server.id) != get_node_id(raft_state.id)) continue;
    if (server.id == raft_state.id && server.role != RAFT_STANDBY) continue;
    server_ = &server;
    listed_id_ = std::exchange(server.id, raft_state.id);
    listed_role_ = std::exchange(server.role, RAFT_VOTER);
    request->disrupt_leader |= leader_idle_ms >= raft_state.election_timeout;
  }
}

StandbyVote::~StandbyVote() {
  if (!server_) return;
  server_->id = listed_id_;
  server_->role = listed_role_;
}

}  // namespace mq::quorum::workarounds
