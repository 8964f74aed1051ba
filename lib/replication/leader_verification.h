#pragma once
#include "metadata/image.h"
#include "replication/messages.h"
#include "replication/watermark_file.h"

namespace mq::replication {

// The metadata lists a replica as in sync even if its files were replaced by an old copy while its broker was stopped.
// Therefore a replica that has not been in sync since it was opened becomes the leader only after comparing its log
// with the logs of the other replicas. Performs no I/O and reads no clock.
class LeaderVerification {
 public:
  struct Timeouts {
    Duration live_replica{};
    Duration fenced_replica{};  // Applies only while no replica that is eligible to lead has been compared.
  };

  LeaderVerification(NodeId own_node_id, metadata::PartitionId id, Instant now)
      : local_node_id_(own_node_id), id_(id), start_time_(now) {}

  // Returns true if `follower`, which has sent `request`, holds every committed record that this log holds, and more
  // records.
  [[nodiscard]] static bool is_more_complete(const metadata::Partition& partition, NodeId follower,
                                             const Subscribe& request, LeaderEpoch last_epoch, Offset log_end);

  // Records that the log of `follower` is not more complete than this log.
  void record_comparison(NodeId follower);
  [[nodiscard]] bool is_complete(const metadata::Partition& partition, const metadata::Image& image, Timeouts timeouts,
                                 Instant now) const;
  // Applies to a leader that has crashed, because a crash cannot be distinguished from the restore of a recent copy. If
  // the leader has compared its log with no replica, returns the replicas that are down and may hold later records. See
  // WatermarkFile::down_peers.
  [[nodiscard]] metadata::NodeIds get_awaited_replicas(const metadata::Partition& partition,
                                                       const metadata::Image& image,
                                                       const BrokerEpochs& previous_down_peers, Offset log_end) const;

 private:
  NodeId local_node_id_;
  metadata::PartitionId id_;
  Instant start_time_;
  metadata::NodeIds compared_replicas_;
};

}  // namespace mq::replication
