#pragma once
#include "quorum/raft_log.h"

struct raft;
struct raft_server;

// Workarounds for safety and liveness bugs of libraft 0.22.1. Each workaround has a test that fails without it.
namespace mq::quorum::workarounds {

// Called before libraft receives `message`. Returns false if `message` must be dropped.
[[nodiscard]] bool filter_message(const raft& raft_state, const RaftLog& raft_log, ServerId sender_id,
                                  RaftMessage& message);
// Called before libraft's response to a message of term `request_term` is sent.
void correct_response(const raft& raft_state, Term request_term, RaftMessage& response);
// Returns true if storing `entries` requires a restart of libraft, which then receives the message again.
[[nodiscard]] bool needs_restart(const RaftLog& raft_log, Index first_index, const std::vector<Entry>& entries);
void restart_pre_vote(raft& raft_state);

// Lets a standby vote. An instance must live only for the libraft step that handles `message`.
class StandbyVote {
 public:
  StandbyVote(raft& raft_state, RaftMessage& message, std::uint64_t leader_idle_ms);
  StandbyVote(const StandbyVote&) = delete;
  ~StandbyVote();

 private:
  raft_server* server_ = nullptr;
  ServerId listed_id_ = 0;
  int listed_role_ = 0;
};

}  // namespace mq::quorum::workarounds
