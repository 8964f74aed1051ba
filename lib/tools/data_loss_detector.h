#pragma once
#include "record/batch.h"
#include "tools/consume_range.h"
#include "tools/position_tracker.h"

namespace mq::tools {

// Detects records of a ConsumeRange that truncation or deletion has removed, reports them on stderr, and corrects the
// positions and end offsets.
class DataLossDetector {
 public:
  DataLossDetector(client::Cluster& cluster, ConsumeRange& range, PositionTracker& positions)
      : cluster_(cluster), range_(range), positions_(positions) {}

  // Returns the offsets at which to resume: `commits`, or where the log has diverged from what the group read.
  Task<Result<client::Offsets>> validate_commits(client::EpochOffsets commits);
  // With -e, detects a truncation between a position and its end offset. The Consumer cannot detect it, because the
  // position stays valid.
  Task<Result<>> validate_ends();
  // Must be called for each consumed `batch`.
  void check_offset_gap(const TopicPartition& source, record::Batch batch);
  // See client::Consumer::Listener::on_position_reset(). Nothing else moves a position over undelivered offsets.
  void handle_position_reset(const TopicPartition& source, Offset position, Offset next_offset);
  // Must be called before `partition` of a deleted topic is unassigned. `known_end_offset` is from its last fetch.
  void handle_partition_deletion(const TopicPartition& partition, Offset known_end_offset);

  [[nodiscard]] bool has_lost_records() const { return has_lost_records_ || !rewound_commits_.empty(); }

 private:
  client::Cluster& cluster_;
  ConsumeRange& range_;
  PositionTracker& positions_;
  client::Offsets rewound_commits_;  // Committed offsets that a truncation has invalidated.
  bool has_lost_records_ = false;
};

}  // namespace mq::tools
