#pragma once
#include "async/backoff.h"
#include "broker/clock_monitor.h"
#include "broker/metadata_log.h"
#include "broker/quorum_contact.h"
#include "replication/replica_manager.h"

namespace mq::broker {

// Sends this broker's registration, heartbeats and ISR proposals to the controller. Runs on the control loop.
class BrokerLifecycleManager {
 public:
  BrokerLifecycleManager(const Config& config, env::Loop& loop, Peers& peers, const MetadataLog& log,
                         const replication::ReplicaManager& replicas, const ClockMonitor& clock_monitor,
                         QuorumContact& quorum_contact);

  // Retries the registration until the metadata contains it, and then sends heartbeats.
  void join_cluster(controller::Registration registration);
  // Returns this process's entry in the newest metadata.
  [[nodiscard]] const metadata::Broker* find_registration() const;

  void on_applied(quorum::Index index);
  // Sends the registration or heartbeat immediately if the controller has changed, or the registration is outdated.
  void on_metadata_change();
  void send_status();
  void propose_isr_change(controller::IsrChange change);

 private:
  [[nodiscard]] controller::Heartbeat make_heartbeat(metadata::BrokerEpoch epoch) const;
  void record_contact();

  NodeId local_node_id_;
  env::Loop& loop_;
  Peers& peers_;
  const MetadataLog& log_;
  const replication::ReplicaManager& replicas_;
  const ClockMonitor& clock_monitor_;
  QuorumContact& quorum_contact_;
  Duration heartbeat_interval_;
  std::unique_ptr<env::Timer> timer_;

  std::optional<controller::Registration> registration_;
  async::Backoff registration_backoff_{2ms, heartbeat_interval_};
  std::optional<NodeId> controller_;
  quorum::Index applied_index_ = 0;
  std::vector<controller::IsrChange> proposals_;
};

}  // namespace mq::broker
