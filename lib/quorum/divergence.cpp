#include "quorum/divergence.h"

#include <algorithm>

namespace mq::quorum {
namespace {

bool contradicts_log(const RaftLog& raft_log, Index index, Term term, EntryId id) {
  const Term own_term = raft_log.get_term_at(index);
  if (own_term == 0) return false;
  if (own_term != term) return index <= raft_log.get_commit_index();
  const EntryId own_id = raft_log.get_entry_id(index);
  return own_id != 0 && id != 0 && own_id != id;
}

// Returns an index at which the log of the sender of `envelope` contradicts `raft_log` in a way that Raft excludes.
std::optional<Index> find_divergence(const RaftLog& raft_log, const Envelope& envelope) {
  const auto* message = std::get_if<RaftMessage>(&envelope.body);
  const auto* append_request = std::get_if<AppendEntries>(message);
  const auto* install_request = std::get_if<InstallSnapshot>(message);
  const Term leader_term = append_request ? append_request->term : install_request ? install_request->term : 0;
  // A former leader may hold entries that were never committed.
  if (leader_term == 0 || leader_term < raft_log.get_vote().term) return std::nullopt;

  // Once elected, a leader holds every committed entry of an earlier term.
  const Index commit_index = raft_log.get_commit_index();
  if (envelope.last_index != 0 && envelope.last_index < commit_index &&
      raft_log.get_term_at(commit_index) < leader_term) {
    return commit_index;
  }
  if (install_request) {
    const Snapshot& snapshot = install_request->snapshot;
    if (contradicts_log(raft_log, snapshot.index, snapshot.term, snapshot.id)) return snapshot.index;
    return std::nullopt;
  }
  Index index = append_request->previous_index;
  if (contradicts_log(raft_log, index, append_request->previous_term, append_request->previous_id)) return index;
  for (const Entry& entry : append_request->entries) {
    if (contradicts_log(raft_log, ++index, entry.term, entry.id)) return index;
  }
  return std::nullopt;
}

}  // namespace

Result<> HistoryChecker::check_envelope(const Envelope& envelope) const {
  if (raft_log.get_last_index() == 0 || !envelope.cluster.is_valid()) return {};
  const NodeId own_node_id = get_node_id(raft_log.get_server_id());
  const NodeId peer = get_node_id(envelope.sender_id);
  const auto* message = std::get_if<RaftMessage>(&envelope.body);
  if (envelope.cluster != raft_log.get_cluster_id()) {
    if (!message || get_node_id(envelope.recipient_id) != own_node_id || membership.members.size() > 1) return {};
    return make_error(
        ErrorCode::diverged,
        "node {} at this address is a member of cluster {} according to node {}, but this node has founded "
        "cluster {}. If it was emptied by mistake, move its data directory away and start it with --peers; if it "
        "is a separate broker, give it another port",
        own_node_id, envelope.cluster.to_string(), peer, raft_log.get_cluster_id().to_string());
  }
  // If a forced quorum and the former quorum are both running, the quorum with a working majority continues.
  if (is_of_later_quorum(raft_log, envelope) && (!has_leader || is_sole_voter)) {
    return make_error(
        ErrorCode::diverged,
        "node {} belongs to a quorum that {} has formed without this node. To join it, start this node on an "
        "empty directory if it has served since a rollback, and otherwise move only `metadata` and `fenced` "
        "away",
        peer, recovery_command);
  }
  if (has_older_quorum_generation(raft_log, envelope) && std::get_if<AppendEntries>(message) &&
      membership.members.size() == 1) {
    return make_error(
        ErrorCode::diverged,
        "{} was run on this node, but node {} still leads the former quorum. To rejoin that, start this node on "
        "an empty directory; to replace it, stop all of its nodes",
        recovery_command, peer);
  }
  if (is_of_later_quorum(raft_log, envelope) || has_older_quorum_generation(raft_log, envelope)) return {};
  // A sole voter has written every entry, so it knows of each index and member that a peer can report.
  const bool is_unknown_member = !peers.find(peer) && !membership.find(peer) && !listener.is_removed(peer);
  if (is_sole_voter && envelope.commit_index > (is_unknown_member ? 0 : raft_log.get_last_index())) {
    return make_error(
        ErrorCode::diverged,
        "node {} has committed metadata that this node lacks, so this node's data directory is an old copy. To "
        "rejoin, move it away and start this node on an empty one with --peers",
        peer);
  }
  if (envelope.recipient_id != raft_log.get_server_id()) return {};
  auto index = find_divergence(raft_log, envelope);
  const auto* install_request = std::get_if<InstallSnapshot>(message);
  if (install_request && install_request->snapshot.index > applied_index &&
      !listener.is_successor_state(install_request->snapshot.state.bytes)) {
    index = applied_index;
  }
  if (!index) return {};
  return make_error(ErrorCode::diverged,
                    "the metadata of the cluster has been rolled back: controller {} lacks the entry at index {} that "
                    "this node holds, because a node that was restored from an old copy has helped to elect it. This "
                    "node's data is unchanged. To continue from it, stop all nodes and run {} here",
                    peer, *index, recovery_command);
}

bool HistoryChecker::should_resume_server_id(const Envelope& envelope) const {
  const auto* request = std::get_if<RequestVote>(std::get_if<RaftMessage>(&envelope.body));
  if (!request || has_leader || envelope.cluster != raft_log.get_cluster_id()) return false;
  if (envelope.recipient_id == raft_log.get_server_id() ||
      get_node_id(envelope.recipient_id) != get_node_id(raft_log.get_server_id()))
    return false;
  if (is_of_later_quorum(raft_log, envelope)) return false;
  // The candidate has committed the entry that added this server id, so the id that it addresses is a later server id.
  if (!membership.contains(raft_log.get_server_id()) || envelope.commit_index <= raft_log.get_last_index())
    return false;
  return request->last_index >= peers.get_max_last_index() &&
         std::ranges::all_of(membership.get_voters(), [this](NodeId node) { return peers.is_reachable(node); });
}

bool is_of_later_quorum(const RaftLog& raft_log, const Envelope& envelope) {
  return raft_log.get_last_index() != 0 &&
         get_quorum_generation(envelope.commit_index) > get_quorum_generation(raft_log.get_last_index());
}

bool has_older_quorum_generation(const RaftLog& raft_log, const Envelope& envelope) {
  return envelope.last_index != 0 &&
         get_quorum_generation(envelope.last_index) < get_quorum_generation(raft_log.get_last_index());
}

}  // namespace mq::quorum
