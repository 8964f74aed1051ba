#include "quorum/libraft_adapter.h"

#include "quorum/libraft.h"
#include "quorum/libraft_workarounds.h"

namespace mq::quorum {
namespace {

constexpr unsigned snapshot_retry_ms = 1000;
constexpr std::size_t max_append_bytes = 4 << 20;
// With an older message version, libraft counts pre-votes as votes.
constexpr unsigned char vote_version = 2;

raft_time to_raft_time(Instant time) { return time.time_since_epoch() / 1ms; }

// The event or message that receives the result transfers ownership of the result to libraft.
raft_configuration to_raft_configuration(const RaftConfiguration& membership) {
  raft_configuration configuration;
  raft_configuration_init(&configuration);
  for (const auto [id, is_voter] : membership.members) {
    const int role = is_voter ? RAFT_VOTER : RAFT_STANDBY;
    MQ_CHECK(raft_configuration_add(&configuration, id, std::to_string(id).c_str(), role) == 0);
  }
  return configuration;
}

raft_snapshot_metadata to_raft_metadata(const Snapshot& snapshot) {
  return {snapshot.index, snapshot.term, to_raft_configuration(snapshot.membership), snapshot.membership_index};
}

// Entries in libraft's format, valid for one step. libraft reads only terms and configurations, and frees only `batch`,
// which stays null.
class RaftEntryView {
 public:
  RaftEntryView() = default;
  RaftEntryView(const RaftEntryView&) = delete;
  ~RaftEntryView() {
    for (const raft_entry& entry : entries_) raft_free(entry.buf.base);
  }

  void add_entry(const Entry& entry) {
    raft_entry& view = entries_.emplace_back(raft_entry{.term = entry.term, .type = RAFT_COMMAND});
    if (!entry.get_membership()) return;
    view.type = RAFT_CHANGE;
    raft_configuration configuration = to_raft_configuration(*entry.get_membership());
    MQ_CHECK(raft_configuration_encode(&configuration, &view.buf) == 0);
    raft_configuration_close(&configuration);
  }
  [[nodiscard]] raft_entry* data() { return entries_.data(); }
  [[nodiscard]] unsigned size() const { return entries_.size(); }

 private:
  std::vector<raft_entry> entries_;
};

raft_message to_raft_message(const RaftMessage& message, ServerId sender_id, RaftEntryView& view) {
  raft_message converted_message{.server_id = sender_id, .server_address = "peer"};
  std::visit(
      Overloaded{[&](const AppendEntries& body) {
                   for (const Entry& entry : body.entries) view.add_entry(entry);
                   converted_message.type = RAFT_APPEND_ENTRIES;
                   converted_message.append_entries = {
                       0, body.term, body.previous_index, body.previous_term, body.commit, view.data(), view.size()};
                 },
                 [&](const AppendResult& body) {
                   converted_message.type = RAFT_APPEND_ENTRIES_RESULT;
                   converted_message.append_entries_result = {0, body.term, body.rejected_index, body.last_index};
                 },
                 [&](const RequestVote& body) {
                   converted_message.type = RAFT_REQUEST_VOTE;
                   converted_message.request_vote = {vote_version,   body.term,           sender_id,    body.last_index,
                                                     body.last_term, body.disrupt_leader, body.pre_vote};
                 },
                 [&](const VoteResult& body) {
                   converted_message.type = RAFT_REQUEST_VOTE_RESULT;
                   converted_message.request_vote_result = {vote_version, body.term, body.is_granted, body.pre_vote};
                 },
                 [&](const InstallSnapshot& body) {
                   const auto [index, term, members, members_index] = to_raft_metadata(body.snapshot);
                   converted_message.type = RAFT_INSTALL_SNAPSHOT;
                   converted_message.install_snapshot = {0, body.term, index, term, members, members_index};
                 },
                 [&](const TimeoutNow& body) {
                   converted_message.type = RAFT_TIMEOUT_NOW;
                   converted_message.timeout_now = {0, body.term, body.last_index, body.last_term};
                 }},
      message);
  return converted_message;
}

}  // namespace

LibraftAdapter::LibraftAdapter(RaftLog& raft_log, env::Clock& clock, const Options& options, MessageSender send)
    : raft_log_(raft_log),
      clock_(clock),
      election_timeout_(options.election_timeout),
      heartbeat_interval_(options.heartbeat),
      send_(std::move(send)) {}

LibraftAdapter::~LibraftAdapter() { close_server(); }

void LibraftAdapter::close_server() {
  if (server_) raft_close(server_.get(), nullptr);
}

Result<> LibraftAdapter::start_server() {
  close_server();
  server_ = std::make_unique<raft>();
  MQ_CHECK(raft_init(server_.get(), nullptr, nullptr, raft_log_.get_server_id(), "self") == 0);
  server_->tracer = nullptr;  // The tracer formats into static buffers.
  raft_seed(server_.get(), clock_.generate_random());
  raft_set_pre_vote(server_.get(), true);
  raft_set_election_timeout(server_.get(), election_timeout_.count());
  raft_set_heartbeat_timeout(server_.get(), heartbeat_interval_.count());
  raft_set_install_snapshot_timeout(server_.get(), snapshot_retry_ms);

  const Snapshot& snapshot = raft_log_.get_snapshot();
  raft_snapshot_metadata metadata = to_raft_metadata(snapshot);
  RaftEntryView view;
  for (Index index = snapshot.index + 1; index <= raft_log_.get_last_index(); ++index)
    view.add_entry(raft_log_.get_entry(index));
  const auto [term, candidate] = raft_log_.get_vote();
  return run_event({.type = RAFT_START,
                    .start = {term, candidate, snapshot.index > 0 ? &metadata : nullptr, snapshot.index + 1,
                              view.data(), view.size()}});
}

Result<> LibraftAdapter::receive_message(ServerId sender_id, RaftMessage message) {
  if (!workarounds::filter_message(*server_, raft_log_, sender_id, message)) return {};
  auto* append_request = std::get_if<AppendEntries>(&message);
  auto* install_request = std::get_if<InstallSnapshot>(&message);
  // On a full disk a follower falls behind instead of failing.
  if (install_request && !raft_log_.has_space_for(install_request->snapshot)) return {};
  if (append_request && !append_request->entries.empty()) {
    std::size_t entry_bytes = 0;
    for (const Entry& entry : append_request->entries) entry_bytes += entry.size();
    const Result<> reserve_result = raft_log_.reserve_space(entry_bytes);
    if (!reserve_result && get_error_code(reserve_result) != ErrorCode::disk_full) return reserve_result;
    if (!reserve_result) append_request->entries.clear();
  }

  const Term request_term = std::visit([](const auto& body) { return body.term; }, message);
  RaftEntryView view;
  const raft_update update = MQ_TRY([&] {
    const workarounds::StandbyVote standby_vote(*server_, message, (clock_.now() - leader_contact_time_) / 1ms);
    raft_message translated_message = to_raft_message(message, sender_id, view);
    raft_event event{.type = RAFT_RECEIVE, .receive = {&translated_message}};
    return step_raft(event);
  }());
  if ((append_request || install_request) && request_term == get_term()) leader_contact_time_ = clock_.now();

  if (update.flags & (RAFT_UPDATE_SNAPSHOT)) return install_snapshot(update, std::move(install_request->snapshot));
  if (!append_request || !(update.flags & (RAFT_UPDATE_ENTRIES))) return process_update(update, {}, request_term);
  std::vector<Entry> new_entries(append_request->entries.end() - update.entries.n, append_request->entries.end());
  if (!workarounds::needs_restart(raft_log_, update.entries.index, new_entries)) {
    return process_update(update, std::move(new_entries), request_term);
  }
  MQ_TRY(raft_log_.save_change(get_vote(), update.entries.index, std::move(new_entries)));
  MQ_TRY(start_server());
  return receive_message(sender_id, std::move(message));
}

Result<> LibraftAdapter::install_snapshot(const raft_update& update, Snapshot snapshot) {
  raft_snapshot_metadata metadata = update.snapshot.metadata;
  const Result<> save_result = raft_log_.save_snapshot(get_vote(), std::move(snapshot), 0);
  if (save_result) return run_event({.type = RAFT_PERSISTED_SNAPSHOT, .persisted_snapshot = {metadata, 0, true}});
  raft_configuration_close(&metadata.configuration);
  // libraft has already dropped its log, but the stored log is unchanged.
  return get_error_code(save_result) == ErrorCode::disk_full ? start_server() : save_result;
}

Result<> LibraftAdapter::handle_timeout() {
  workarounds::restart_pre_vote(*server_);
  return run_event({.type = RAFT_TIMEOUT});
}

Result<> LibraftAdapter::submit_entry(Entry entry) {
  entry.term = get_term();
  entry.id = clock_.generate_random();
  RaftEntryView view;
  view.add_entry(entry);
  std::vector<Entry> entries;
  entries.push_back(std::move(entry));
  return run_event_and_send_to_all({.type = RAFT_SUBMIT, .submit = {view.data(), 1}}, std::move(entries));
}

Result<> LibraftAdapter::send_heartbeats() { return run_event_and_send_to_all({.type = RAFT_TIMEOUT}); }

// libraft probes a peer that was idle between two timeouts, and would otherwise send it nothing before its next
// heartbeat.
Result<> LibraftAdapter::run_event_and_send_to_all(raft_event event, std::vector<Entry> submitted_entries) {
  raft_set_heartbeat_timeout(server_.get(), 0);
  const Result<> result = run_event(event, std::move(submitted_entries));
  raft_set_heartbeat_timeout(server_.get(), heartbeat_interval_.count());
  return result;
}

Result<> LibraftAdapter::transfer_leadership_to(ServerId recipient_id) {
  return run_event({.type = RAFT_TRANSFER, .transfer = {recipient_id}});
}

Result<> LibraftAdapter::confirm_membership(const RaftConfiguration& membership, Index index) {
  if (index == 0 || server_->configuration_uncommitted_index != index) return {};
  return run_event({.type = RAFT_CONFIGURATION, .configuration = {index, to_raft_configuration(membership)}});
}

Result<> LibraftAdapter::compact_log(Snapshot snapshot, std::size_t trailing_count) {
  MQ_TRY(raft_log_.save_snapshot(get_vote(), std::move(snapshot), trailing_count));
  return run_event({.type = RAFT_SNAPSHOT,
                    .snapshot = {to_raft_metadata(raft_log_.get_snapshot()), static_cast<unsigned>(trailing_count)}});
}

void LibraftAdapter::set_election_timeout(Millis timeout) {
  if (timeout != std::exchange(election_timeout_, timeout)) raft_set_election_timeout(server_.get(), timeout.count());
}

Result<raft_update> LibraftAdapter::step_raft(raft_event& event) {
  event.time = to_raft_time(clock_.now());
  raft_update update{};
  if (const int status = raft_step(server_.get(), &event, &update); status != 0) {
    return make_error(ErrorCode::unknown_server_error, "the metadata quorum failed: {}", raft_strerror(status));
  }
  return update;
}

Result<> LibraftAdapter::run_event(raft_event event, std::vector<Entry> submitted_entries) {
  const raft_update update = MQ_TRY(step_raft(event));
  return process_update(update, std::move(submitted_entries), get_term());
}

// Even a leader sends nothing before the sync: if a sole voter lost an entry that it had sent, its standbys would
// diverge.
Result<> LibraftAdapter::process_update(const raft_update& update, std::vector<Entry> entries, Term request_term) {
  const bool has_entries = update.flags & (RAFT_UPDATE_ENTRIES);
  if (has_entries && entries.empty()) {  // The entry is the barrier of a new leader.
    raft_free(update.entries.batch->batch);
    entries.push_back({get_term(), Barrier{}, clock_.generate_random()});
  }
  if (has_entries || get_vote() != raft_log_.get_vote()) {
    MQ_TRY(raft_log_.save_change(get_vote(), has_entries ? update.entries.index : raft_log_.get_last_index() + 1,
                                 std::move(entries)));
  }
  for (const raft_message& message : std::span(update.messages.batch, update.messages.n)) {
    RaftMessage translated_message = translate_message(message);
    workarounds::correct_response(*server_, request_term, translated_message);
    send_(message.server_id, std::move(translated_message));
  }
  if (!has_entries) return {};
  return run_event({.type = RAFT_PERSISTED_ENTRIES, .persisted_entries = {raft_log_.get_last_index()}});
}

RaftMessage LibraftAdapter::translate_message(const raft_message& message) const {
  switch (message.type) {
    case RAFT_APPEND_ENTRIES: {
      const raft_append_entries& body = message.append_entries;
      AppendEntries append_request{body.term, body.prev_log_index, body.prev_log_term, body.leader_commit};
      append_request.previous_id = raft_log_.get_entry_id(body.prev_log_index);
      // libraft treats the omitted entries as lost in transit.
      for (std::size_t entry_bytes = 0;
           append_request.entries.size() < body.n_entries && entry_bytes < max_append_bytes;) {
        entry_bytes += append_request.entries
                           .emplace_back(raft_log_.get_entry(body.prev_log_index + 1 + append_request.entries.size()))
                           .size();
      }
      return append_request;
    }
    case RAFT_APPEND_ENTRIES_RESULT: {
      const raft_append_entries_result& body = message.append_entries_result;
      return AppendResult{body.term, body.rejected, body.last_log_index};
    }
    case RAFT_REQUEST_VOTE: {
      const raft_request_vote& body = message.request_vote;
      return RequestVote{body.term, body.last_log_index, body.last_log_term, body.disrupt_leader, body.pre_vote};
    }
    case RAFT_REQUEST_VOTE_RESULT: {
      const raft_request_vote_result& body = message.request_vote_result;
      return VoteResult{body.term, body.vote_granted, body.pre_vote};
    }
    case RAFT_INSTALL_SNAPSHOT:
      return InstallSnapshot{message.install_snapshot.term, raft_log_.get_snapshot()};
    case RAFT_TIMEOUT_NOW:
      break;
  }
  const raft_timeout_now& body = message.timeout_now;
  return TimeoutNow{body.term, body.last_log_index, body.last_log_term};
}

RaftLog::Vote LibraftAdapter::get_vote() const { return {get_term(), raft_voted_for(server_.get())}; }
Instant LibraftAdapter::get_deadline() const { return Instant(Millis(raft_timeout(server_.get()))); }
Term LibraftAdapter::get_term() const { return raft_current_term(server_.get()); }
Index LibraftAdapter::get_commit_index() const { return raft_commit_index(server_.get()); }
bool LibraftAdapter::is_leader() const { return raft_state(server_.get()) == RAFT_LEADER; }
bool LibraftAdapter::is_transferring() const { return raft_transferee(server_.get()) != 0; }
bool LibraftAdapter::has_unconfirmed_membership() const { return server_->configuration_uncommitted_index != 0; }

ServerId LibraftAdapter::get_leader() const {
  if (server_->state == RAFT_FOLLOWER) return server_->follower_state.current_leader.id;
  return is_leader() ? raft_log_.get_server_id() : 0;
}

Index LibraftAdapter::get_match_index(ServerId member) const {
  raft_index index = 0;
  return raft_match_index(server_.get(), member, &index) == 0 ? index : 0;
}

}  // namespace mq::quorum
