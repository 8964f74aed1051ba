#pragma once
#include "client/consumer.h"
#include "tools/consume_range.h"

namespace mq::tools {

// Tracks the position and the committed offset of each assigned partition, and stops fetching a partition at its end
// offset.
class PositionTracker {
 public:
  // `completion_event` is notified when the last assigned partition reaches its end offset.
  PositionTracker(client::Consumer& consumer, const ConsumeRange& range, async::Event& completion_event)
      : consumer_(consumer), range_(range), completion_event_(completion_event) {}

  void assign_partition(const TopicPartition& partition, Offset start_offset, Offset committed_offset);
  // Discards the position without committing it.
  void unassign_partition(const TopicPartition& partition);
  // Discards the positions without committing them.
  void unassign_all_partitions();
  // `epoch` is the leader epoch of the batch that ends at or contains `position`, if known.
  void set_position(const TopicPartition& partition, Offset position, LeaderEpoch epoch = {});
  // Must be called after the end offsets have been lowered.
  void check_end_offsets();
  void mark_offsets_committed(const client::EpochOffsets& offsets);

  [[nodiscard]] bool is_assigned(const TopicPartition& partition) const { return cursors_.contains(partition); }
  [[nodiscard]] Offset get_position(const TopicPartition& partition) const { return cursors_.at(partition).position; }
  [[nodiscard]] bool are_all_finished() const { return unfinished_partition_count_ == 0; }
  [[nodiscard]] std::vector<TopicPartition> list_partitions() const;
  // Returns the positions that differ from the committed offsets.
  [[nodiscard]] client::EpochOffsets get_uncommitted_offsets() const;

 private:
  struct Cursor {
    Offset position;
    Offset committed_offset;
    LeaderEpoch epoch;
    bool has_reached_end = false;
  };

  client::Consumer& consumer_;
  const ConsumeRange& range_;
  async::Event& completion_event_;
  std::map<TopicPartition, Cursor> cursors_;
  std::size_t unfinished_partition_count_ = 0;
};

}  // namespace mq::tools
