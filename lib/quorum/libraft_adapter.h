#pragma once
#include <functional>

#include "quorum/raft_log.h"

struct raft;
struct raft_event;
struct raft_message;
struct raft_update;

namespace mq::quorum {

// Adapts libraft to mq's types. Every state change is durable in the Raft log before a message about it is sent.
class LibraftAdapter {
 public:
  using MessageSender = std::function<void(ServerId recipient_id, RaftMessage message)>;

  LibraftAdapter(RaftLog& raft_log, env::Clock& clock, const Options& options, MessageSender send);
  LibraftAdapter(const LibraftAdapter&) = delete;
  ~LibraftAdapter();

  [[nodiscard]] Result<> start_server();
  [[nodiscard]] Result<> receive_message(ServerId sender_id, RaftMessage message);
  // Must be called only at or after get_deadline(), or on the leader.
  [[nodiscard]] Result<> handle_timeout();
  // These three functions require a leader that is not transferring leadership, and capacity in the Raft log.
  [[nodiscard]] Result<> submit_entry(Entry entry);
  [[nodiscard]] Result<> send_heartbeats();
  [[nodiscard]] Result<> transfer_leadership_to(ServerId recipient_id);

  // Reports the latest applied membership. Until then libraft rejects another membership change.
  [[nodiscard]] Result<> confirm_membership(const RaftConfiguration& membership, Index index);
  // `snapshot` must be at or below get_commit_index(). disk_full is recoverable.
  [[nodiscard]] Result<> compact_log(Snapshot snapshot, std::size_t trailing_count);
  void set_election_timeout(Millis timeout);

  [[nodiscard]] Instant get_deadline() const;
  [[nodiscard]] Term get_term() const;
  // The commit index can decrease.
  [[nodiscard]] Index get_commit_index() const;
  [[nodiscard]] bool is_leader() const;
  [[nodiscard]] bool is_transferring() const;
  [[nodiscard]] bool has_unconfirmed_membership() const;
  // Returns zero if there is no leader. A standby retains its last leader.
  [[nodiscard]] ServerId get_leader() const;
  [[nodiscard]] Instant get_leader_contact_time() const { return leader_contact_time_; }
  // The highest index known to be replicated on `member`.
  [[nodiscard]] Index get_match_index(ServerId member) const;

 private:
  [[nodiscard]] Result<raft_update> step_raft(raft_event& event);
  [[nodiscard]] Result<> run_event(raft_event event, std::vector<Entry> submitted_entries = {});
  [[nodiscard]] Result<> run_event_and_send_to_all(raft_event event, std::vector<Entry> submitted_entries = {});
  [[nodiscard]] Result<> process_update(const raft_update& update, std::vector<Entry> entries, Term request_term);
  [[nodiscard]] Result<> install_snapshot(const raft_update& update, Snapshot snapshot);
  [[nodiscard]] RaftMessage translate_message(const raft_message& message) const;
  [[nodiscard]] RaftLog::Vote get_vote() const;
  void close_server();

  RaftLog& raft_log_;
  env::Clock& clock_;
  Millis election_timeout_;
  Millis heartbeat_interval_;
  MessageSender send_;
  std::unique_ptr<raft> server_;
  Instant leader_contact_time_;
};

}  // namespace mq::quorum
