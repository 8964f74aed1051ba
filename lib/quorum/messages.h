#pragma once
#include <variant>

#include "codec/codec.h"
#include "quorum/quorum.h"

// The types that the quorum stores and sends, in mq's own encoding.
namespace mq::quorum {

using Term = std::uint64_t;

// A random id of a log entry. Voters that were restored from old copies reuse terms, so an index and a term do not
// identify an entry. Zero if unknown.
using EntryId = std::uint64_t;

// The quorum generation counts forced quorums. Each forced quorum moves the log to a higher range of indexes.
inline constexpr int quorum_generation_shift = 40;
[[nodiscard]] constexpr std::uint64_t get_quorum_generation(Index index) { return index >> quorum_generation_shift; }

// Identifies one incarnation of a node's log: the high bits are random, and the low 31 bits are the node id. A node
// that has lost its log has lost its votes and acknowledgements, so it must rejoin with a new id. Zero is invalid.
using ServerId = std::uint64_t;
[[nodiscard]] inline ServerId generate_server_id(NodeId node, env::Clock& clock) {
  return (clock.generate_random() | std::uint64_t{1} << 63) >> 31 << 31 | static_cast<std::uint64_t>(node.value);
}
[[nodiscard]] inline NodeId get_node_id(ServerId id) { return NodeId(static_cast<std::int32_t>(id & 0x7fffffff)); }

struct Member {
  ServerId id = 0;
  bool is_voter = false;
  void visit_fields(auto& f) { f(id)(is_voter); }
};

struct RaftConfiguration {
  std::vector<Member> members;
  bool is_bootstrapped = false;
  void visit_fields(auto& f) { f(members)(is_bootstrapped); }

  [[nodiscard]] const Member* find(NodeId node) const;
  [[nodiscard]] bool contains(ServerId id) const;
  [[nodiscard]] std::vector<NodeId> get_voters() const;
};

using Command = codec::Blob;

struct Barrier {
  void visit_fields(auto& /*f*/) {}
};

struct Entry {
  Term term = 0;
  std::variant<Command, Barrier, RaftConfiguration> body;
  EntryId id = 0;
  void visit_fields(auto& f) { f(term)(body).tagged(0, id); }

  [[nodiscard]] const RaftConfiguration* get_membership() const { return std::get_if<RaftConfiguration>(&body); }
  // Returns an upper bound of the encoded size.
  [[nodiscard]] std::size_t size() const;
};

struct Snapshot {
  Index index = 0;  // Zero if there is no snapshot.
  Term term = 0;
  RaftConfiguration membership;
  Index membership_index = 0;
  codec::Blob state;
  EntryId id = 0;  // The id of the entry at `index`.
  void visit_fields(auto& f) { f(index)(term)(membership)(membership_index)(state).tagged(0, id); }
};

struct AppendEntries {
  Term term = 0;
  Index previous_index = 0;
  Term previous_term = 0;
  Index commit = 0;
  std::vector<Entry> entries;
  EntryId previous_id = 0;
  void visit_fields(auto& f) { f(term)(previous_index)(previous_term)(commit)(entries).tagged(0, previous_id); }
};

struct AppendResult {
  Term term = 0;
  Index rejected_index = 0;  // The previous index that did not match, or zero.
  Index last_index = 0;
  void visit_fields(auto& f) { f(term)(rejected_index)(last_index); }
};

struct RequestVote {
  Term term = 0;
  Index last_index = 0;
  Term last_term = 0;
  bool disrupt_leader = false;
  bool pre_vote = false;
  void visit_fields(auto& f) { f(term)(last_index)(last_term)(disrupt_leader)(pre_vote); }
};

struct VoteResult {
  Term term = 0;
  bool is_granted = false;
  bool pre_vote = false;
  void visit_fields(auto& f) { f(term)(is_granted)(pre_vote); }
};

struct InstallSnapshot {
  Term term = 0;
  Snapshot snapshot;
  void visit_fields(auto& f) { f(term)(snapshot); }
};

struct TimeoutNow {
  Term term = 0;
  Index last_index = 0;
  Term last_term = 0;
  void visit_fields(auto& f) { f(term)(last_index)(last_term); }
};

using RaftMessage = std::variant<AppendEntries, AppendResult, RequestVote, VoteResult, InstallSnapshot, TimeoutNow>;

// Sent by a node that knows no leader. The message requests membership, and its envelope shows whether the sender's log
// is empty.
struct Hello {
  bool expects_response = false;
  NodeId leader;  // Set in a response, for a node whose configured peers may not include the leader.
  void visit_fields(auto& f) { f(expects_response)(leader); }
};

// Announces the commit index before the next heartbeat. A log that has this entry has all earlier entries.
struct CommitNotice {
  Index index = 0;
  Term term = 0;
  EntryId id = 0;
  void visit_fields(auto& f) { f(index)(term).tagged(0, id); }
};

struct Envelope {
  Uuid cluster;  // Invalid if the sender's log is empty.
  ServerId sender_id = 0;
  ServerId recipient_id = 0;  // Zero in a Hello to any incarnation of the node.
  std::variant<Hello, CommitNotice, RaftMessage> body;
  // `commit_index` and `last_index` describe the sender's log. They are zero if that log is empty or unknown.
  Index commit_index = 0;
  Index last_index = 0;
  void visit_fields(auto& f) {
    f(cluster)(sender_id)(recipient_id)(body).tagged(0, commit_index).tagged(1, last_index);
  }
};

// libraft does not validate messages.
[[nodiscard]] bool is_well_formed(const RaftMessage& message);

}  // namespace mq::quorum
