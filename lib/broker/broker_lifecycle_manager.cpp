#include "broker/broker_lifecycle_manager.h"

namespace mq::broker {

BrokerLifecycleManager::BrokerLifecycleManager(const Config& config, env::Loop& loop, Peers& peers,
                                               const MetadataLog& log, const replication::ReplicaManager& replicas,
                                               const ClockMonitor& clock_monitor, QuorumContact& quorum_contact)
    : local_node_id_(config.self),
      loop_(loop),
      peers_(peers),
      log_(log),
      replicas_(replicas),
      clock_monitor_(clock_monitor),
      quorum_contact_(quorum_contact),
      heartbeat_interval_(LayeredConfig{.static_broker = &config.static_configs}.get<"broker.session.timeout.ms">() /
                          8),
      timer_(loop.make_timer()) {}

void BrokerLifecycleManager::join_cluster(controller::Registration registration) {
  registration_ = std::move(registration);
  send_status();
}

const metadata::Broker* BrokerLifecycleManager::find_registration() const {
  const metadata::Broker* broker = log_.get_image().find_broker(local_node_id_);
  return broker && registration_ && broker->incarnation == registration_->broker.incarnation ? broker : nullptr;
}

void BrokerLifecycleManager::on_applied(quorum::Index index) {
  applied_index_ = index;
  send_status();
}

void BrokerLifecycleManager::on_metadata_change() {
  const auto leader = log_.get_quorum().get_leader();
  const auto previous_leader = std::exchange(controller_, leader);
  if (previous_leader && previous_leader != leader) peers_.fail_requests_to(*previous_leader);
  const metadata::Broker* registered_broker = log_.get_image().find_broker(local_node_id_);
  const bool is_outdated = registration_ && registered_broker && !find_registration() &&
                           registered_broker->epoch != registration_->broker.epoch;
  if (previous_leader != leader || is_outdated) {
    registration_backoff_.reset();
    send_status();
  }
}

void BrokerLifecycleManager::send_status() {
  if (!registration_) return;
  const auto leader = log_.get_quorum().get_leader();
  Duration delay = heartbeat_interval_;
  if (const metadata::Broker* broker = find_registration()) {
    if (leader) peers_.send_message(*leader, PeerMessageType::heartbeat, make_heartbeat(broker->epoch));
    record_contact();
  } else {
    const metadata::Broker* previous_registration = log_.get_image().find_broker(local_node_id_);
    registration_->broker.epoch = previous_registration ? previous_registration->epoch : metadata::BrokerEpoch{};
    if (leader) peers_.send_message(*leader, PeerMessageType::registration, *registration_);
    delay = registration_backoff_.get_next_delay();
  }
  timer_->set_deadline(loop_.now() + delay, [this] { send_status(); });
}

controller::Heartbeat BrokerLifecycleManager::make_heartbeat(metadata::BrokerEpoch epoch) const {
  replication::ReplicaStatus status = replicas_.get_status();
  if (const auto& alert = clock_monitor_.get_alert()) status.alerts.push_back(*alert);
  return {.node = local_node_id_,
          .epoch = epoch,
          .applied_index = applied_index_,
          .offline_replicas = std::move(status.offline_replicas),
          // A single broker's metadata is copied and restored together with its data, so its generation cannot reveal
          // an old copy.
          .generation = log_.get_image().get_brokers().size() > 1 ? status.generation : 0,
          .unwritable_replicas = std::move(status.unwritable_replicas),
          .alerts = std::move(status.alerts),
          .lost_replicas = std::move(status.lost_replicas)};
}

// Contact is valid for half a session timeout, so it expires before the controller can fence this broker.
void BrokerLifecycleManager::record_contact() {
  const auto leader = log_.get_quorum().get_leader();
  if (!leader) return;
  const Instant now = loop_.now();
  const Instant previous_deadline = quorum_contact_.deadline;
  if (previous_deadline != Instant() && now >= previous_deadline)
    quorum_contact_.start_time = now + 2 * heartbeat_interval_;
  quorum_contact_.deadline =
      (*leader == local_node_id_ ? now : log_.get_quorum().get_last_contact_time(*leader)) + 4 * heartbeat_interval_;
}

void BrokerLifecycleManager::propose_isr_change(controller::IsrChange change) {
  proposals_.push_back(std::move(change));
  if (proposals_.size() > 1) return;
  // Proposals that are already posted to this loop share one log entry.
  loop_.post([this] {
    auto changes = std::exchange(proposals_, {});
    const auto leader = log_.get_quorum().get_leader();
    if (!leader || !find_registration()) return;
    peers_.send_message(*leader, PeerMessageType::isr_changes,
                        controller::IsrChanges{local_node_id_, find_registration()->epoch, std::move(changes)});
  });
}

}  // namespace mq::broker
