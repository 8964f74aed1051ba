#pragma once
#include <optional>
#include <vector>

#include "metadata/controller_messages.h"
#include "metadata/image.h"

namespace mq::replication {

using metadata::BrokerEpoch;
using metadata::PartitionId;

// The leader's state machine for one partition and one epoch: it computes the high watermark and ISR changes. Performs
// no I/O and reads no clock.
class IsrTracker {
 public:
  IsrTracker(NodeId own_node_id, PartitionId id, const metadata::Partition& partition, Offset log_end, Instant now);

  // Applies newer metadata of the same leader epoch.
  void update_partition(const metadata::Partition& partition, Instant now);
  void on_append(Offset log_end, Instant now);

  // Called once the follower's log is known not to diverge. `stream_number` distinguishes the progress reports of this
  // stream from reports of earlier streams.
  [[nodiscard]] bool on_follow(NodeId node, BrokerEpoch epoch, std::uint64_t stream_number, Instant now);
  void on_progress(NodeId node, std::uint64_t stream_number, Offset synced_offset, Offset log_start, Instant now);
  void on_stream_closed(NodeId node, std::uint64_t stream_number);
  [[nodiscard]] bool is_following(NodeId node, std::uint64_t stream_number) const;

  // Returns a new ISR change for the controller, or a pending ISR change that must be resent.
  [[nodiscard]] std::optional<controller::IsrChange> compute_isr_change(const metadata::Image& image,
                                                                        Offset high_watermark, Duration max_lag,
                                                                        Instant now);
  // Returns false if the ISR cannot change without another event.
  [[nodiscard]] bool needs_isr_check() const;
  [[nodiscard]] bool is_in_sync(NodeId node) const { return metadata::contains(isr_, node); }

  // Returns the upper bound of the high watermark, given the leader's own `synced_offset`. The result is invalid while
  // the ISR is below the minimum size.
  [[nodiscard]] Offset get_max_high_watermark(Offset synced_offset) const;
  // Returns the lowest log start offset of the leader and its connected or in-sync followers.
  [[nodiscard]] Offset get_min_log_start_offset(Offset local_offset) const;
  [[nodiscard]] bool is_below_min_isr() const { return std::ssize(isr_) < min_isr_; }
  [[nodiscard]] Offset get_epoch_start() const { return epoch_start_; }

 private:
  struct Follower {
    NodeId node;
    BrokerEpoch epoch;
    std::uint64_t stream = 0;  // Zero while the follower is not connected.
    Offset synced_offset;
    Offset log_start;
    // Under continuous writes a follower never reaches the log end offset. It counts as caught up at `sample_time` once
    // it reaches `sampled_log_end`, the log end offset at that time.
    Instant last_caught_up_time;
    Offset sampled_log_end;
    Instant sample_time;
    bool is_nearly_caught_up = false;  // The follower is outside the ISR, but the high watermark waits for it.
  };

  [[nodiscard]] Follower* find_follower(NodeId node);
  [[nodiscard]] bool needs_offset_block() const { return reserved_end_ - log_end_ < metadata::offset_block_size / 2; }

  NodeId local_node_id_;
  PartitionId id_;
  Offset epoch_start_;
  Offset log_end_;
  Offset reserved_end_;
  metadata::NodeIds isr_;
  std::int32_t min_isr_ = 1;
  std::int32_t partition_epoch_ = -1;
  std::vector<Follower> followers_;
  std::optional<controller::IsrChange> proposal_;
  Instant proposal_time_;
};

}  // namespace mq::replication
