#include "broker/metadata_log.h"

#include "base/log.h"

namespace mq::broker {
namespace {

constexpr Duration controller_tick_interval = 50ms;
// A single-broker cluster has no peer sessions to time out, so it uses a longer tick interval.
constexpr Duration single_broker_tick_interval = 400ms;
constexpr std::size_t max_tracked_deletions = 10'000;

}  // namespace

MetadataLog::MetadataLog(const Config& config, const BrokerEnvironment& environment, Peers& peers, Events events)
    : config_(config),
      environment_(environment),
      peers_(peers),
      events_(std::move(events)),
      timer_(environment.control_loop.make_timer()) {}

Result<> MetadataLog::open(Uuid cluster, quorum::Index known_commit_index) {
  quorum::Options options{.self = config_.self, .cluster = cluster, .known_commit_index = known_commit_index};
  for (const auto& [node, address] : config_.peers) options.peers.push_back(node);
  options.election_timeout =
      LayeredConfig{.static_broker = &config_.static_configs}.get<"controller.quorum.election.timeout.ms">();
  options.heartbeat = options.election_timeout / 8;
  options.snapshot_interval_entries =
      LayeredConfig{.static_broker = &config_.static_configs}.get<"metadata.log.max.entries.between.snapshots">();
  quorum_ = MQ_TRY(quorum::Quorum::open(environment_.disk, environment_.control_loop.get_clock(),
                                        config_.directory + "/metadata", std::move(options), *this));
  if (failure_) return make_error(*failure_);
  register_peer_handlers();
  environment_.control_loop.post([this] { process_state(); });
  return {};
}

void MetadataLog::register_peer_handlers() {
  using namespace controller;
  peers_.on_lost = [this](NodeId node) { on_peer_lost(node); };
  peers_.register_handler<codec::Blob>(PeerMessageType::quorum, [this](NodeId sender_id, const codec::Blob& frame) {
    if (is_removed(sender_id) && !quorum_->has_member(sender_id))
      return peers_.send_message(sender_id, PeerMessageType::removal, sender_id);
    if (!failure_) process_state(quorum_->receive_frame(sender_id, frame.bytes));
  });
  peers_.register_handler<NodeId>(PeerMessageType::removal, [this](NodeId, NodeId own_node_id) {
    process_state(make_error(ErrorCode::bad_input,
                             "node {} has been removed from its cluster; to add this host again, start it on an empty "
                             "directory with a new --node-id",
                             own_node_id));
  });
  peers_.register_handler<Registration>(PeerMessageType::registration,
                                        [this](NodeId, const Registration& registration) {
                                          if (controller_)
                                            controller_->handle_message(registration, environment_.control_loop.now());
                                          process_state();
                                        });
  peers_.register_handler<Heartbeat>(PeerMessageType::heartbeat, [this](NodeId, const Heartbeat& heartbeat) {
    if (controller_) controller_->handle_message(heartbeat, environment_.control_loop.now());
    process_state();
  });
  peers_.register_handler<IsrChanges>(PeerMessageType::isr_changes, [this](NodeId, const IsrChanges& changes) {
    if (controller_) controller_->handle_message(changes);
    process_state();
  });
  peers_.register_request_handler<NodeId, quorum::QuorumStatus>(
      PeerMessageType::quorum_status,
      [this](NodeId /*leader*/, Callback<quorum::QuorumStatus> respond) { respond(quorum_->get_status()); });
  peers_.register_request_handler<Commands>(PeerMessageType::commands,
                                            [this](const Commands& commands, Callback<Commands::Response> respond) {
                                              on_commands(commands, std::move(respond));
                                            });
}

void MetadataLog::send_frame(NodeId destination_id, std::string frame) {
  peers_.send_message(destination_id, PeerMessageType::quorum, codec::Blob{std::move(frame)});
}

void MetadataLog::record_deletion(Uuid topic_id) {
  if (deleted_topics_.insert(topic_id).second) deletion_order_.push_back(topic_id);
  if (deletion_order_.size() <= max_tracked_deletions) return;
  deleted_topics_.erase(deletion_order_.front());
  deletion_order_.pop_front();
}

void MetadataLog::apply_entry(quorum::Index index, std::string_view entry) {
  auto decoded_entry = MetadataEntry::decode_entry(entry);
  if (!decoded_entry) failure_ = {ErrorCode::corrupt_data, "the metadata log has an entry that needs a newer mq"};
  if (failure_) return;
  for (const metadata::Record& record : decoded_entry->records) {
    if (const auto* removal = std::get_if<metadata::TopicRemoval>(&record)) {
      record_deletion(removal->id);
      if (!image_.find_topic(removal->id)) continue;  // The removal is from a snapshot.
    }
    image_.apply_metadata_record(record);
  }
  for (StoredResponse& result : decoded_entry->results) results_.add_result(std::move(result));
  index_ = index;
}

std::string MetadataLog::make_snapshot() {
  auto records = image_.make_snapshot();
  for (const Uuid id : deletion_order_) records.emplace_back(metadata::TopicRemoval{id});
  return MetadataEntry{std::move(records), results_.list_results()}.encode_entry();
}

void MetadataLog::restore_snapshot(quorum::Index index, std::string_view snapshot) {
  image_ = {};
  deleted_topics_.clear();
  deletion_order_.clear();
  results_ = {};
  apply_entry(index, snapshot);
}

bool MetadataLog::is_successor_state(std::string_view snapshot) const {
  const auto records = metadata::decode_records(snapshot);
  if (!records) return true;  // restore_snapshot() reports the decoding error.
  metadata::Image next_image;
  std::set<Uuid> deleted_topics;
  for (const metadata::Record& record : *records) {
    const auto* removal = std::get_if<metadata::TopicRemoval>(&record);
    removal ? void(deleted_topics.insert(removal->id)) : next_image.apply_metadata_record(record);
  }
  const auto is_deleted = [&](const metadata::Topic* topic) {
    return deleted_topics.contains(topic->id) || deleted_topics.size() >= max_tracked_deletions;
  };
  return std::ranges::all_of(next_image.get_topics_removed_since(image_), is_deleted) &&
         !next_image.has_regressed_since(image_);
}

void MetadataLog::on_commands(controller::Commands commands, Callback<controller::Commands::Response> respond) {
  if (!controller_) return respond({ErrorCode::not_controller});
  if (const auto* first_response = proposed_results_.find_response(commands.id)) {
    pending_responses_.push_back({proposed_index_, *first_response, std::move(respond)});
    return process_state();
  }
  // A delayed copy of a creation must not recreate a deleted topic. Deleting the topic again succeeds, and changes
  // nothing.
  for (controller::Command& command : commands.commands) {
    const auto* creation = std::get_if<controller::CreateTopic>(&command);
    if (creation && (deleted_topics_.contains(creation->id) || proposed_deletions_.contains(creation->id))) {
      command = controller::DeleteTopic{creation->id};
    }
    if (auto* reservation = std::get_if<controller::ReserveProducerIds>(&command)) {
      reservation->skipped_id_count = environment_.control_loop.get_clock().generate_random();
    }
  }
  StoredResponse result{commands.id,
                        {.results = controller_->handle_message(commands), .context = std::move(commands.context)}};
  // A request without commands is only a lookup.
  const bool stores_result = !result.id.empty() && !commands.commands.empty() && ResponseCache::is_cacheable(result);
  if (const auto propose_result = stores_result ? propose_records({result}) : propose_records(); !propose_result) {
    respond({propose_result.error().code == ErrorCode::disk_full ? ErrorCode::kafka_storage_error
                                                                 : ErrorCode::not_controller});
  } else {
    // Even a rejection may depend on uncommitted records.
    pending_responses_.push_back({proposed_index_, std::move(result.response), std::move(respond)});
  }
  process_state();
}

void MetadataLog::on_peer_lost(NodeId node) {
  if (failure_) return;
  quorum_->on_peer_disconnected(node);
  if (controller_ && peers_.is_process_down(node)) controller_->on_connection_refused(node);
  process_state();
}

void MetadataLog::transfer_leadership() {
  if (failure_) return;
  quorum_->transfer_leadership();
  process_state();
}

void MetadataLog::handle_tick() {
  const Instant now = environment_.control_loop.now();
  timer_deadline_ = Instant::max();
  if (controller_ && now >= next_controller_tick_time_) {
    controller_->handle_tick(now);
    next_controller_tick_time_ =
        now + (image_.get_brokers().size() > 1 ? controller_tick_interval : single_broker_tick_interval);
  }
  process_state(now >= quorum_->get_next_tick_time() ? quorum_->handle_tick() : Result<>());
}

void MetadataLog::process_state(const Result<>& result) {
  if (!result) failure_ = result.error();
  if (failure_) {
    timer_->cancel();
    controller_.reset();
    return events_.on_failure(*failure_);
  }
  handle_leadership_change();
  if (index_ >= proposed_index_) proposed_deletions_.clear();
  // A decision that cannot be written now is made again when its cause is next reported.
  if (controller_) std::ignore = propose_records();

  while (!pending_responses_.empty() &&
         pending_responses_.front().index <=
             std::min(quorum_->get_applied_index(), controller_->get_min_applied_index())) {
    pending_responses_.front().send(std::move(pending_responses_.front().response));
    pending_responses_.pop_front();
  }

  const Instant deadline =
      std::min(quorum_->get_next_tick_time(), controller_ ? next_controller_tick_time_ : Instant::max());
  if (deadline < timer_deadline_) timer_->set_deadline(timer_deadline_ = deadline, [this] { handle_tick(); });
  events_.on_change();
}

void MetadataLog::handle_leadership_change() {
  if (const auto leader = quorum_->get_leader(); leader && *leader != config_.self) previous_leader_ = leader;
  const auto term = quorum_->get_leading_term();
  if (std::exchange(term_, term) == term) return;
  controller_.reset();
  for (PendingResponse& pending_response : std::exchange(pending_responses_, {}))
    pending_response.send({ErrorCode::request_timed_out});
  proposed_deletions_.clear();
  proposed_results_ = {};
  if (!term) return;

  if (config_.peers.size() > 1) log::info("this broker is now the controller");
  const Instant now = environment_.control_loop.now();
  controller_ = std::make_unique<controller::Controller>(image_, config_.static_configs, config_.peers.size(), now);
  next_controller_tick_time_ = now;
  proposed_image_ = image_;
  proposed_results_ = results_;
  proposed_index_ = index_;
  // A follower receives frames only from the leader, so only that node's last contact time is known.
  if (const auto previous_leader = std::exchange(previous_leader_, std::nullopt)) {
    const Duration election_timeout =
        LayeredConfig{.static_broker = &config_.static_configs}.get<"controller.quorum.election.timeout.ms">();
    controller_->set_last_heartbeat_time(
        *previous_leader, std::max(quorum_->get_last_contact_time(*previous_leader), now - 2 * election_timeout));
  }
  for (const auto& [node, broker] : image_.get_brokers()) {
    if (peers_.is_process_down(node)) controller_->on_connection_refused(node);
  }
}

Result<> MetadataLog::propose_records(std::vector<StoredResponse> results) {
  MetadataEntry entry{controller_->take_records(), std::move(results)};
  if (entry.records.empty() && entry.results.empty()) return {};
  const auto index = quorum_->propose_command(entry.encode_entry());
  if (!index) {
    if (entry.records.empty()) return {};  // Nothing has changed, so a retry can be executed again.
    controller_->reset_to(proposed_image_);
    return make_error(index.error());
  }
  for (StoredResponse& result : entry.results) proposed_results_.add_result(std::move(result));
  for (const metadata::Record& record : entry.records) {
    if (const auto* removal = std::get_if<metadata::TopicRemoval>(&record)) proposed_deletions_.insert(removal->id);
  }
  proposed_image_ = controller_->get_image();
  proposed_index_ = *index;
  return {};
}

}  // namespace mq::broker
