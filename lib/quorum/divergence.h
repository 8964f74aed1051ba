#pragma once
#include "quorum/peer_table.h"
#include "quorum/raft_log.h"

// Raft assumes that no voter loses an entry or a vote. Voters that were restored from old copies violate this
// assumption, and a majority of such voters elects a leader that lacks committed entries.
namespace mq::quorum {

inline constexpr std::string_view recovery_command = "`mq broker --recover-quorum`";

// A view of this node's state, which is compared with the log history that a received frame implies.
struct HistoryChecker {
  const QuorumListener& listener;
  const RaftLog& raft_log;
  const PeerTable& peers;
  const RaftConfiguration& membership;  // The latest applied membership.
  Index applied_index = 0;
  bool has_leader = false;
  bool is_sole_voter = false;

  // Fails with ErrorCode::diverged if `envelope` proves that this node must not continue with its log.
  [[nodiscard]] Result<> check_envelope(const Envelope& envelope) const;
  // Returns true if `envelope` proves that this node is an old copy, made before its log was removed and it rejoined as
  // `envelope.to`, and if `envelope` comes from a candidate that has the longest log of all voters.
  [[nodiscard]] bool should_resume_server_id(const Envelope& envelope) const;
};

// These functions compare the quorum generation of the sender of `envelope` with the quorum generation of `raft_log`.
[[nodiscard]] bool is_of_later_quorum(const RaftLog& raft_log, const Envelope& envelope);
[[nodiscard]] bool has_older_quorum_generation(const RaftLog& raft_log, const Envelope& envelope);

}  // namespace mq::quorum
