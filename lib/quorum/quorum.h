#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/types.h"
#include "base/uuid.h"
#include "env/clock.h"
#include "env/disk.h"

namespace mq::quorum {

using Index = std::uint64_t;

struct Options {
  NodeId self;
  std::vector<NodeId> peers;  // The configured nodes, including this node.
  Millis election_timeout = 500ms;
  Millis heartbeat = 50ms;
  std::size_t snapshot_interval_entries = 1000;  // A few megabytes of entries also trigger a snapshot.

  // The following fields come from outside the log, because the log may have been removed or replaced by an old copy.
  Uuid cluster;  // If valid, this node has been a member of that cluster, and bootstraps no other cluster.
  Index known_commit_index = 0;  // This node has applied the entries up to this index.
};

// The leader's view of the quorum.
struct QuorumStatus {
  struct Member {
    NodeId node;
    bool is_voter = false;
    Index last_index = 0;              // The last entry that the member is known to have.
    std::int64_t contact_age_ms = -1;  // Negative if the leader has not heard from it.
    void visit_fields(auto& f) { f(node)(is_voter)(last_index)(contact_age_ms); }
  };

  NodeId leader;  // Invalid if the queried node is not the leader.
  std::uint64_t term = 0;
  Index commit_index = 0;
  std::vector<Member> members;
  void visit_fields(auto& f) { f(leader)(term)(commit_index)(members); }
};

// The network and the state machine. Its methods are called from inside open(), receive_frame(), handle_tick() and
// propose_command(), and must not call the Quorum from within those calls.
class QuorumListener {
 public:
  virtual ~QuorumListener() = default;
  // The frame may be dropped, duplicated or reordered.
  virtual void send_frame(NodeId destination_id, std::string frame) = 0;
  // Indexes increase, with gaps for the quorum's own entries.
  virtual void apply_entry(Index index, std::string_view entry) = 0;
  // Returns the state that results from all applied entries.
  [[nodiscard]] virtual std::string make_snapshot() = 0;
  virtual void restore_snapshot(Index index, std::string_view snapshot) = 0;
  // Returns true if the state in `snapshot` can be a successor of the applied state. If not, the snapshot is not
  // installed.
  [[nodiscard]] virtual bool is_successor_state(std::string_view /*snapshot*/) const { return true; }
  // Returns true if the applied entries have removed `node` permanently.
  [[nodiscard]] virtual bool is_removed(NodeId /*node*/) const { return false; }
};

// One member of a Raft quorum. Single-threaded; it blocks on its syncs. Membership is automatic: when all configured
// nodes are empty, the node with the lowest id bootstraps a cluster, and any other empty node joins it, replacing its
// former incarnation. The first five members vote. A removed node stays a member until the other members have a
// majority without it.
class Quorum {
 public:
  // Replays the entries that are known to be committed. A sole voter is the leader when open() returns. The parent of
  // `directory` must be durable.
  [[nodiscard]] static Result<std::unique_ptr<Quorum>> open(env::Disk& disk, env::Clock& clock, env::Path directory,
                                                            Options options, QuorumListener& listener);
  virtual ~Quorum() = default;

  // An error from receive_frame() or handle_tick() is fatal to the process: ErrorCode::diverged if a peer proves that
  // this node and its cluster have different histories. Malformed frames and frames of other clusters are dropped.
  [[nodiscard]] virtual Result<> receive_frame(NodeId sender_id, std::string_view frame) = 0;
  [[nodiscard]] virtual Result<> handle_tick() = 0;
  // Any other call may move the next tick time earlier.
  [[nodiscard]] virtual Instant get_next_tick_time() const = 0;
  // The connection to `node` was closed or refused. If `node` was the leader, an election starts immediately.
  virtual void on_peer_disconnected(NodeId node) = 0;

  // The entry is committed once get_applied_index() reaches its index under the same get_leading_term(). A sole voter
  // applies the entry before propose_command() returns. not_controller and disk_full are recoverable; any other error
  // is repeated by the next handle_tick().
  [[nodiscard]] virtual Result<Index> propose_command(std::string entry) = 0;
  // Passes leadership to a voter that is caught up, before a shutdown.
  virtual void transfer_leadership() = 0;

  [[nodiscard]] virtual std::optional<NodeId> get_leader() const = 0;
  // Set while this node leads and has applied everything from earlier terms. A sole voter keeps its term over restarts.
  [[nodiscard]] virtual std::optional<std::uint64_t> get_leading_term() const = 0;
  [[nodiscard]] virtual Index get_applied_index() const = 0;
  [[nodiscard]] virtual std::optional<Uuid> get_cluster_id() const = 0;
  // Returns true if this node is a member, and the initial voters have been promoted. The result never becomes false
  // again.
  [[nodiscard]] virtual bool is_bootstrapped() const = 0;
  // Returns the time when the last frame from `node` arrived, or Instant{}. Only the leader receives from every node.
  [[nodiscard]] virtual Instant get_last_contact_time(NodeId node) const = 0;
  [[nodiscard]] virtual std::vector<NodeId> get_voters() const = 0;
  [[nodiscard]] virtual QuorumStatus get_status() const = 0;
  [[nodiscard]] virtual bool has_member(NodeId node) const = 0;
  // Describes why there is no leader or why this node is not a member yet, and what an operator can do.
  [[nodiscard]] virtual std::string describe_wait_reason() const = 0;
};

}  // namespace mq::quorum
