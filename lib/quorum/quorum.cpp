#include "quorum/quorum.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/log.h"
#include "codec/codec.h"
#include "quorum/divergence.h"
#include "quorum/libraft_adapter.h"
#include "quorum/membership_planner.h"
#include "quorum/vote_filter.h"

namespace mq::quorum {
namespace {

constexpr Millis short_election_timeout = 10ms;
constexpr Millis initial_hello_backoff = 2ms;
constexpr std::size_t snapshot_interval_bytes = 4 << 20;
// After this many consecutive rejections of acknowledged entries, the cause is assumed to be a restored log rather than
// delayed frames.
constexpr int max_regressed_rejections = 4;

class QuorumNode final : public Quorum {
 public:
  QuorumNode(env::Disk& disk, env::Clock& clock, const env::Path& directory, Options options, QuorumListener& listener)
      : clock_(clock), options_(std::move(options)), listener_(listener), raft_log_(disk, clock, directory) {}

  Result<> start_node() {
    MQ_TRY(raft_log_.load_log());
    server_id_ = raft_log_.has_file() ? raft_log_.get_server_id() : generate_server_id(options_.self, clock_);
    if (get_node_id(server_id_) != options_.self) {
      return make_error(ErrorCode::bad_input, "the metadata log belongs to node {}, not to node {}",
                        get_node_id(server_id_), options_.self);
    }
    if (raft_log_.has_file()) {
      vote_filter_.start_discovery();
      MQ_TRY(start_raft());
    }
    if (is_leader() && lacks_committed_entries()) {
      return make_error(
          ErrorCode::bad_input,
          "the metadata log ends at index {}, but this node had applied index {}: the metadata directory is an "
          "old copy. Restore the current directory, or accept the loss of the later metadata changes with {}",
          raft_log_.get_last_index(), vote_filter_.get_known_commit_index(), recovery_command);
    }
    shorten_election_timeout();
    return process_state();
  }

  Result<> receive_frame(NodeId sender_node, std::string_view frame) override {
    MQ_TRY(status_);
    auto envelope = codec::decode_message<Envelope>(frame);
    if (!envelope || envelope->sender_id == 0 || get_node_id(envelope->sender_id) != sender_node ||
        sender_node == options_.self)
      return {};
    if (raft_) {
      const HistoryChecker checker{
          listener_, raft_log_, peers_, membership_, applied_index_, get_leader().has_value(), is_sole_voter()};
      MQ_TRY(status_ = checker.check_envelope(*envelope));
      if (checker.should_resume_server_id(*envelope)) MQ_TRY(status_ = resume_server_id(envelope->recipient_id));
    }
    if (!accept_envelope(sender_node, *envelope)) return {};
    vote_filter_.record_commit_index(envelope->commit_index);
    const bool is_new_contact = peers_.record_contact(*envelope);
    if (const auto* hello = std::get_if<Hello>(&envelope->body))
      return process_state_after(handle_hello(*envelope, *hello, is_new_contact));
    if (const auto* commit_notice = std::get_if<CommitNotice>(&envelope->body)) {
      if (commit_notice->index > commit_notice_.index) commit_notice_ = *commit_notice;
      return process_state_after({});
    }
    return process_state_after(handle_raft_message(*envelope));
  }

  Result<> handle_tick() override {
    MQ_TRY(status_);
    return process_state_after(raft_ && clock_.now() >= raft_->get_deadline() ? raft_->handle_timeout() : Result<>{});
  }

  Instant get_next_tick_time() const override {
    if (!status_) return clock_.now();
    // A standby has no timer that would detect that its leader has stopped sending.
    const Instant hello_time = is_active_member() ? clock_.now() + options_.election_timeout : next_hello_;
    return raft_ ? std::min(
                       {raft_->get_deadline(), hello_time, vote_filter_.get_discovery_deadline().value_or(hello_time)})
                 : hello_time;
  }

  void on_peer_disconnected(NodeId node) override {
    if (get_leader() == node) shorten_election_timeout();
    peers_.mark_disconnected(node);
    adjust_election_timeout();
  }

  Result<Index> propose_command(std::string entry) override {
    MQ_TRY(status_);
    if (!can_submit()) return make_error(ErrorCode::not_controller, "node {} is not the controller", options_.self);
    const Index index = raft_log_.get_last_index() + 1;
    const Result<> submit_result = submit_entry({.body = Command{std::move(entry)}});
    if (!submit_result && status_) return make_error(submit_result.error());
    MQ_TRY(process_state_after(submit_result));
    return index;
  }

  void transfer_leadership() override {
    if (!status_ || !is_leader()) return;
    transfer_deadline_ = clock_.now() + options_.election_timeout;
    std::ignore = process_state_after({});
  }

  std::optional<NodeId> get_leader() const override {
    if (!raft_ || raft_->get_leader() == 0) return std::nullopt;
    const NodeId node = get_node_id(raft_->get_leader());
    const bool is_alive =
        peers_.is_reachable(node) && clock_.now() - raft_->get_leader_contact_time() < 2 * options_.election_timeout;
    return is_leader() || is_alive ? std::optional(node) : std::nullopt;
  }

  std::optional<Term> get_leading_term() const override {
    return is_leader() && raft_log_.get_term_at(applied_index_) == raft_->get_term() ? std::optional(raft_->get_term())
                                                                                     : std::nullopt;
  }

  Index get_applied_index() const override { return applied_index_; }
  std::optional<Uuid> get_cluster_id() const override {
    return raft_ ? std::optional(raft_log_.get_cluster_id()) : std::nullopt;
  }
  bool is_bootstrapped() const override { return is_bootstrapped_; }
  std::vector<NodeId> get_voters() const override { return membership_.get_voters(); }
  bool has_member(NodeId node) const override { return membership_.find(node) != nullptr; }

  Instant get_last_contact_time(NodeId node) const override {
    if (node == options_.self) return clock_.now();
    const Peer* peer = peers_.find(node);
    return peer ? peer->last_contact_time : Instant{};
  }

  QuorumStatus get_status() const override {
    if (!get_leading_term()) return {};
    QuorumStatus status{options_.self, raft_->get_term(), applied_index_};
    for (const auto [id, is_voter] : membership_.members) {
      const Instant contact_time = get_last_contact_time(get_node_id(id));
      status.members.push_back({get_node_id(id), is_voter,
                                id == server_id_ ? raft_log_.get_last_index() : raft_->get_match_index(id),
                                contact_time == Instant() ? -1 : (clock_.now() - contact_time) / 1ms});
    }
    return status;
  }

  std::string describe_wait_reason() const override {
    const bool has_known_voters = !membership_.members.empty();
    std::vector<NodeId> unreachable_nodes = has_known_voters ? membership_.get_voters() : options_.peers;
    std::erase_if(unreachable_nodes, [this](NodeId node) { return peers_.is_reachable(node); });
    const std::string contact_description =
        unreachable_nodes.empty() ? ""
                                  : fmt::format("; no contact with nodes [{}]", fmt::join(unreachable_nodes, ", "));
    const std::string recovery_hint = fmt::format(
        ". If a majority of the voters has lost its metadata permanently, run {} on the node with the newest "
        "data",
        recovery_command);
    if (!foreign_nodes_.empty()) {
      return fmt::format("nodes [{}] belong to another cluster: check --peers{}", fmt::join(foreign_nodes_, ", "),
                         contact_description);
    }
    if (!has_known_voters && !options_.cluster.is_valid() && vote_filter_.get_known_commit_index() == 0) {
      return fmt::format("this node is empty; it needs a running cluster, or all of its peers to form one{}",
                         contact_description);
    }
    if (lacks_committed_entries()) {
      return fmt::format(
          "this node's metadata log ends at index {}, and no controller has sent it the entries up to "
          "index {}{}{}",
          raft_log_.get_last_index(), vote_filter_.get_known_commit_index(), contact_description, recovery_hint);
    }
    if (get_leader())
      return fmt::format("controller {} has not made this node a member yet{}", *get_leader(), contact_description);
    return fmt::format("a majority of the voters [{}] has to elect a controller{}{}",
                       fmt::join(membership_.get_voters(), ", "), contact_description, recovery_hint);
  }

 private:
  bool is_leader() const { return raft_ && raft_->is_leader(); }
  bool can_submit() const { return is_leader() && !raft_->is_transferring() && clock_.now() >= transfer_deadline_; }
  bool is_active_member() const { return get_leader() && membership_.contains(server_id_); }
  bool is_bootstrap_node() const {
    return !raft_ && !options_.cluster.is_valid() &&
           std::ranges::none_of(options_.peers, [&](NodeId node) { return node < options_.self; });
  }
  bool is_sole_voter() const { return is_leader() && membership_.get_voters().size() == 1; }
  bool lacks_committed_entries() const { return raft_log_.get_last_index() < vote_filter_.get_known_commit_index(); }

  void send_envelope(NodeId node, ServerId recipient_id, decltype(Envelope::body) body) {
    const Uuid cluster = raft_log_.has_file() ? raft_log_.get_cluster_id() : options_.cluster;
    listener_.send_frame(node,
                         codec::encode_message(Envelope{cluster, server_id_, recipient_id, std::move(body),
                                                        raft_log_.get_commit_index(), raft_log_.get_last_index()}));
  }

  bool accept_envelope(NodeId sender_node, const Envelope& envelope) {
    if (raft_ && envelope.cluster.is_valid() && envelope.cluster != raft_log_.get_cluster_id()) {
      if (foreign_nodes_.insert(sender_node).second) {
        log::warn("ignoring node {}: it belongs to cluster {}, and this node to {}", sender_node,
                  envelope.cluster.to_string(), raft_log_.get_cluster_id().to_string());
      }
      return false;
    }
    foreign_nodes_.erase(sender_node);
    if (is_of_later_quorum(raft_log_, envelope)) return false;
    if (has_older_quorum_generation(raft_log_, envelope)) {
      send_envelope(sender_node, envelope.sender_id, Hello{});  // The sender stops when it sees this node's index.
      return false;
    }
    if (std::holds_alternative<Hello>(envelope.body)) return true;
    const auto* message = std::get_if<RaftMessage>(&envelope.body);
    return envelope.recipient_id == server_id_ && envelope.cluster.is_valid() && (!message || is_well_formed(*message));
  }

  // Adopts the later server id `id`. Otherwise a majority of nodes that were restored from old copies could elect no
  // leader, since no frame is addressed to their former server ids.
  Result<> resume_server_id(ServerId id) {
    const Result<> store_result = raft_log_.replace_server_id(id);
    if (!store_result) return get_error_code(store_result) == ErrorCode::disk_full ? Result<>{} : store_result;
    log::warn("this node's metadata log is an old copy that ends at index {}; it will be restored from the quorum",
              raft_log_.get_last_index());
    server_id_ = id;
    return raft_->start_server();
  }

  Result<> handle_hello(const Envelope& envelope, Hello hello, bool is_new_contact) {
    const NodeId node = get_node_id(envelope.sender_id);
    Peer& peer = peers_.get_peer(node);
    peer.has_requested_membership = true;
    if (envelope.recipient_id == server_id_) peer.has_reported_empty_log = !envelope.cluster.is_valid();
    if (!raft_ && !envelope.cluster.is_valid() && node < options_.self) record_bootstrap_node(envelope.sender_id);
    // The bootstrap node trusts only responses to its own Hello, because an older Hello may predate a cluster.
    const bool requests_response = is_bootstrap_node() && envelope.recipient_id != server_id_;
    const bool should_redirect = get_leader() && !is_leader() && !hello.leader.is_valid();
    if (hello.expects_response || requests_response || should_redirect) {
      send_envelope(node, envelope.sender_id, Hello{requests_response, get_leader().value_or(NodeId())});
    }
    if (hello.leader.is_valid()) redirect_target_ = hello.leader;
    if (!is_new_contact || !raft_) return {};
    if (!get_leader()) shorten_election_timeout();
    return is_leader() ? raft_->send_heartbeats() : Result<>{};
  }

  // If the bootstrap node is emptied immediately, frames from its first cluster may still arrive. They must not reach a
  // node that has reported an empty log to its next incarnation.
  void record_bootstrap_node(ServerId bootstrap_id) {
    const ServerId previous_id = std::exchange(bootstrap_ids_[get_node_id(bootstrap_id)], bootstrap_id);
    if (previous_id != 0 && previous_id != bootstrap_id) server_id_ = generate_server_id(options_.self, clock_);
  }

  Result<> handle_raft_message(Envelope& envelope) {
    RaftMessage& message = std::get<RaftMessage>(envelope.body);
    if (!raft_) {
      if (!std::holds_alternative<AppendEntries>(message)) return {};
      MQ_TRY(raft_log_.create_log(envelope.cluster, server_id_, {}));
      MQ_TRY(start_raft());
    }
    if (const auto* request = std::get_if<RequestVote>(&message); request && !vote_filter_.is_electable(*request))
      return {};
    if (const auto* result = std::get_if<AppendResult>(&message);
        result && has_lost_entries(envelope.sender_id, *result)) {
      log::warn("node {} has lost metadata entries that it acknowledged, as after a restore from an old copy",
                get_node_id(envelope.sender_id));
      // libraft never lowers a match index, but a new leader starts with no match indexes.
      shorten_election_timeout();
      return raft_->start_server();
    }
    return raft_->receive_message(envelope.sender_id, std::move(message));
  }

  bool has_lost_entries(ServerId follower, const AppendResult& result) {
    if (!is_leader() || result.term != raft_->get_term()) return false;
    int& rejection_count = peers_.get_peer(get_node_id(follower)).regressed_rejection_count;
    rejection_count =
        result.rejected_index != 0 && result.last_index < raft_->get_match_index(follower) ? rejection_count + 1 : 0;
    return rejection_count >= max_regressed_rejections && std::exchange(rejection_count, 0) > 0;
  }

  Result<> start_raft() {
    raft_.emplace(raft_log_, clock_, options_, [this](ServerId recipient_id, RaftMessage message) {
      const auto* request = std::get_if<RequestVote>(&message);
      if (!request || vote_filter_.is_electable(*request))
        send_envelope(get_node_id(recipient_id), recipient_id, std::move(message));
    });
    return raft_->start_server();
  }

  Result<> bootstrap_if_all_empty() {
    const auto is_empty = [&](NodeId node) {
      return node == options_.self || (peers_.find(node) && peers_.get_peer(node).has_reported_empty_log);
    };
    if (!is_bootstrap_node() || !std::ranges::all_of(options_.peers, is_empty)) return {};
    const RaftConfiguration sole_voter{.members = {{server_id_, true}}, .is_bootstrapped = options_.peers.size() <= 1};
    MQ_TRY(raft_log_.create_log(clock_.generate_uuid(), server_id_, {{1, sole_voter}}));
    return start_raft();
  }

  Result<> process_state_after(const Result<>& result) { return status_ = result ? process_state() : result; }

  // Applies committed entries, takes a snapshot if it is due, and runs leader actions until the last log index stops
  // changing.
  Result<> process_state() {
    MQ_TRY(bootstrap_if_all_empty());
    adjust_election_timeout();
    while (raft_) {
      MQ_TRY(apply_committed());
      MQ_TRY(compact_log_if_due());
      const Index last_index = raft_log_.get_last_index();
      if (is_leader()) MQ_TRY(run_leader_actions());
      if (last_index == raft_log_.get_last_index()) break;
    }
    if (vote_filter_.update_discovery(membership_, get_leader().has_value())) {
      shorten_election_timeout();
      adjust_election_timeout();
    }
    send_hello();
    return {};
  }

  Result<> apply_committed() {
    const Index previous_applied_index = applied_index_;
    if (const Snapshot& snapshot = raft_log_.get_snapshot(); snapshot.index > applied_index_) {
      listener_.restore_snapshot(snapshot.index, snapshot.state.bytes);
      applied_index_ = snapshot_index_ = snapshot.index;
      apply_membership(snapshot.membership, snapshot.membership_index);
    }
    Index commit_index = std::max(raft_->get_commit_index(), raft_log_.get_commit_index());
    const bool has_other_id =
        commit_notice_.id != 0 && raft_log_.get_entry_id(commit_notice_.index) != commit_notice_.id;
    if (commit_notice_.term != 0 && raft_log_.get_term_at(commit_notice_.index) == commit_notice_.term &&
        !has_other_id) {
      commit_index = std::max(commit_index, commit_notice_.index);
    }
    // Notify the followers first, so that they apply in parallel with this node.
    if (is_leader() && commit_index > previous_applied_index) {
      const CommitNotice commit_notice{commit_index, raft_log_.get_term_at(commit_index),
                                       raft_log_.get_entry_id(commit_index)};
      for (const Member& member : membership_.members) {
        if (member.id != server_id_) send_envelope(get_node_id(member.id), member.id, commit_notice);
      }
    }
    while (applied_index_ < commit_index) {
      const Entry& entry = raft_log_.get_entry(++applied_index_);
      if (const auto* command = std::get_if<Command>(&entry.body))
        listener_.apply_entry(applied_index_, command->bytes);
      if (entry.get_membership()) apply_membership(*entry.get_membership(), applied_index_);
      bytes_since_compaction_ += entry.size();
    }
    MQ_TRY(raft_log_.store_commit_index(applied_index_));
    return raft_->confirm_membership(membership_, membership_index_);
  }

  void apply_membership(const RaftConfiguration& membership, Index index) {
    membership_ = membership;
    membership_index_ = index;
    is_bootstrapped_ = is_bootstrapped_ || (membership.is_bootstrapped && membership.contains(server_id_));
  }

  Result<> compact_log_if_due() {
    const bool is_due =
        applied_index_ - snapshot_index_ >= options_.snapshot_interval_entries ||
        bytes_since_compaction_ >= std::max(snapshot_interval_bytes, raft_log_.get_snapshot().state.bytes.size());
    if (!is_due || applied_index_ == snapshot_index_ || raft_->get_commit_index() < applied_index_) return {};
    snapshot_index_ = applied_index_;
    bytes_since_compaction_ = 0;
    const Result<> compact_result = raft_->compact_log({applied_index_,
                                                        raft_log_.get_term_at(applied_index_),
                                                        membership_,
                                                        membership_index_,
                                                        {listener_.make_snapshot()},
                                                        raft_log_.get_entry_id(applied_index_)},
                                                       options_.snapshot_interval_entries / 8);
    return get_error_code(compact_result) == ErrorCode::disk_full ? Result<>{} : compact_result;
  }

  // An error that does not set `status_` is recoverable.
  Result<> submit_entry(Entry entry) {
    Result<> reserve_result = raft_log_.reserve_space(entry.size());
    if (get_error_code(reserve_result) == ErrorCode::disk_full) return reserve_result;
    return status_ = reserve_result ? raft_->submit_entry(std::move(entry)) : reserve_result;
  }

  Result<> run_leader_actions() {
    if (raft_->is_transferring()) return {};
    if (!can_submit()) return select_and_transfer_leadership();
    // A change of membership before an entry of this term is committed could let two leaders form disjoint majorities.
    if (raft_log_.get_term_at(raft_log_.get_last_index()) != raft_->get_term())
      return raft_->submit_entry({.body = Barrier{}});
    if (!get_leading_term() || raft_->has_unconfirmed_membership()) return {};
    auto next_membership =
        MembershipPlanner{options_, listener_, raft_log_, *raft_, peers_, membership_, membership_index_}
            .plan_next_change();
    if (!next_membership) return listener_.is_removed(options_.self) ? select_and_transfer_leadership() : Result<>{};
    std::ignore = submit_entry({.body = std::move(*next_membership)});
    return status_;
  }

  Result<> select_and_transfer_leadership() {
    for (const auto [id, is_voter] : membership_.members) {
      const bool is_ready = is_voter && id != server_id_ && !listener_.is_removed(get_node_id(id)) &&
                            peers_.is_reachable(get_node_id(id)) &&
                            raft_->get_match_index(id) == raft_log_.get_last_index();
      if (is_ready && !raft_->has_unconfirmed_membership()) return raft_->transfer_leadership_to(id);
    }
    return {};
  }

  void send_hello() {
    if (is_active_member() || clock_.now() < next_hello_) return;
    std::set<NodeId> nodes(options_.peers.begin(), options_.peers.end());
    for (const Member& member : membership_.members) nodes.insert(get_node_id(member.id));
    if (redirect_target_.is_valid()) nodes.insert(redirect_target_);
    nodes.erase(options_.self);
    for (const NodeId node : nodes)
      send_envelope(node, 0, Hello{is_bootstrap_node() || vote_filter_.get_discovery_deadline().has_value()});
    next_hello_ = clock_.now() + hello_backoff_;
    hello_backoff_ = std::min(hello_backoff_ * 3 / 2, options_.heartbeat);
  }

  // Used at startup and when the leader's connection has closed. With pre-votes, a needless election does not disrupt
  // the leader.
  void shorten_election_timeout() {
    short_timeout_start_ = clock_.now();
    short_timeout_term_ = raft_ ? raft_->get_term() : 0;
    hello_backoff_ = initial_hello_backoff;
    next_hello_ = clock_.now();
  }

  void adjust_election_timeout() {
    if (!raft_) return;
    if (get_leader() || (short_timeout_start_ && clock_.now() - *short_timeout_start_ >= options_.election_timeout))
      short_timeout_start_.reset();
    // Each failed election doubles the timeout, for slow disks and networks.
    const Millis short_timeout =
        short_election_timeout * (1 << std::min<Term>(raft_->get_term() - short_timeout_term_, 10));
    raft_->set_election_timeout(short_timeout_start_ ? std::min(short_timeout, options_.election_timeout)
                                                     : options_.election_timeout);
  }

  env::Clock& clock_;
  Options options_;
  QuorumListener& listener_;
  RaftLog raft_log_;
  std::optional<LibraftAdapter> raft_;  // Set once this node belongs to a cluster.
  ServerId server_id_ = 0;
  Result<> status_;

  PeerTable peers_{clock_, options_};
  VoteFilter vote_filter_{clock_, options_, peers_};
  std::map<NodeId, ServerId> bootstrap_ids_;
  std::set<NodeId> foreign_nodes_;
  NodeId redirect_target_;
  Instant next_hello_;
  Millis hello_backoff_ = initial_hello_backoff;
  std::optional<Instant> short_timeout_start_;
  Term short_timeout_term_ = 0;
  Instant transfer_deadline_;

  CommitNotice commit_notice_;
  Index applied_index_ = 0;
  RaftConfiguration membership_;  // The latest applied membership.
  Index membership_index_ = 0;
  bool is_bootstrapped_ = false;
  Index snapshot_index_ = 0;
  std::size_t bytes_since_compaction_ = 0;
};

}  // namespace

Result<std::unique_ptr<Quorum>> Quorum::open(env::Disk& disk, env::Clock& clock, env::Path directory, Options options,
                                             QuorumListener& listener) {
  auto node = std::make_unique<QuorumNode>(disk, clock, directory, std::move(options), listener);
  MQ_TRY(node->start_node());
  return node;
}

}  // namespace mq::quorum
