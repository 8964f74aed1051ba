#pragma once
#include <map>
#include <vector>

#include "broker/coordination/coordinator_runtimes.h"

namespace mq::broker {

class Peers;
using Marker = protocol::WriteTxnMarkersRequest::Marker;
using MarkerResults = protocol::WriteTxnMarkersResponse::Marker;

// Sends commit and abort markers from transaction coordinators to partition leaders, and appends the markers that it
// receives.
class TransactionMarkerChannel {
 public:
  // Registers the handler for other brokers' requests with `peers`.
  TransactionMarkerChannel(const BrokerState& broker, env::Loop& control_loop, replication::ReplicaManager& replicas,
                           Peers& peers, GroupRuntimes& groups, const TransactionRuntimes& transactions,
                           Uuid incarnation);

  // Sends `marker` to each leader once. The partitions that still need the marker remain in `marker`.
  Task<> send_markers(env::Loop& loop, Marker& marker);
  // Appends `marker` to the partitions that this broker leads, in `leader_epochs` if given, and waits for replication.
  Task<MarkerResults> write_markers(env::Loop& loop, Marker marker, std::vector<LeaderEpoch> leader_epochs = {});

 private:
  struct MarkerRequest;

  Task<ErrorCode> write_offsets_marker(env::Loop& loop, std::int32_t index, Buffer batch,
                                       replication::Replica::AppendOptions options);
  Task<std::vector<TopicPartition>> send_markers_to(env::Loop& loop, NodeId leader, MarkerRequest marker_request);

  const BrokerState& broker_;
  env::Loop& control_loop_;
  replication::ReplicaManager& replicas_;
  Peers& peers_;
  GroupRuntimes& groups_;
  const TransactionRuntimes& transactions_;
  const Uuid incarnation_;
  // These two members order the requests of each process, and are accessed only on the control loop.
  std::int64_t request_count_ = 0;
  std::map<Uuid, std::int64_t> last_request_numbers_;  // Keyed by the sender's incarnation.
};

}  // namespace mq::broker
