#include "replication/leader_verification.h"

#include "network/link.h"

namespace mq::replication {

using metadata::contains;

bool LeaderVerification::is_more_complete(const metadata::Partition& partition, NodeId follower,
                                          const Subscribe& request, LeaderEpoch last_epoch, Offset log_end) {
  if (!request.last_epoch.is_valid() || !request.synced_offset.is_valid()) return false;
  // This log is a prefix of the follower's log.
  if (log_end == Offset(0) || request.last_epoch == last_epoch) return request.synced_offset > log_end;
  // A later epoch proves nothing in a replica that has left the ISR: later leaders may have replaced those records.
  const bool is_eligible =
      partition.is_eligible(follower) || partition.last_unclean_leader_epoch == partition.leader_epoch;
  return is_eligible && (last_epoch.is_valid() ? request.last_epoch > last_epoch : request.synced_offset > log_end);
}

void LeaderVerification::record_comparison(NodeId follower) {
  if (!contains(compared_replicas_, follower)) compared_replicas_.push_back(follower);
}

bool LeaderVerification::is_complete(const metadata::Partition& partition, const metadata::Image& image,
                                     Timeouts timeouts, Instant now) const {
  const bool has_compared_eligible_replica =
      std::ranges::any_of(compared_replicas_, [&](NodeId node) { return partition.is_eligible(node); });
  return std::ranges::all_of(partition.replicas, [&](NodeId node) {
    if (node == local_node_id_ || contains(compared_replicas_, node)) return true;
    if (image.can_serve(node, id_))
      return now - start_time_ >=
             std::max({timeouts.live_replica, timeouts.fenced_replica, network::Link::max_reconnect_time});
    return has_compared_eligible_replica || now - start_time_ >= timeouts.fenced_replica;
  });
}

metadata::NodeIds LeaderVerification::get_awaited_replicas(const metadata::Partition& partition,
                                                           const metadata::Image& image,
                                                           const BrokerEpochs& previous_down_peers,
                                                           Offset log_end) const {
  // After an unclean election or a forced quorum, the operator has accepted a loss.
  const bool is_loss_accepted =
      partition.last_unclean_leader_epoch == partition.leader_epoch || partition.min_append_offset > log_end;
  if (is_loss_accepted || !compared_replicas_.empty()) return {};
  metadata::NodeIds awaited_replicas = partition.replicas;
  std::erase_if(awaited_replicas, [&](NodeId node) {
    const metadata::Broker* broker = image.find_broker(node);
    if (node == local_node_id_ || !broker || broker->is_alive()) return true;
    return previous_down_peers.contains(node) && previous_down_peers.at(node) == broker->epoch;
  });
  return awaited_replicas;
}

}  // namespace mq::replication
