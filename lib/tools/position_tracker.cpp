#include "tools/position_tracker.h"

#include <ranges>
#include <utility>
#include <vector>

namespace mq::tools {

void PositionTracker::assign_partition(const TopicPartition& partition, Offset start_offset, Offset committed_offset) {
  cursors_[partition] = {start_offset, committed_offset};
  ++unfinished_partition_count_;
  if (start_offset < range_.get_end_offset(partition)) consumer_.assign_partition(partition, start_offset);
  set_position(partition, start_offset);
}

void PositionTracker::unassign_partition(const TopicPartition& partition) {
  consumer_.unassign_partition(partition);
  if (!cursors_.extract(partition).mapped().has_reached_end) --unfinished_partition_count_;
}

void PositionTracker::unassign_all_partitions() {
  for (const auto& [partition, cursor] : cursors_) consumer_.unassign_partition(partition);
  cursors_.clear();
  unfinished_partition_count_ = 0;
}

void PositionTracker::set_position(const TopicPartition& partition, Offset position, LeaderEpoch epoch) {
  Cursor& cursor = cursors_.at(partition);
  if (position != cursor.position) cursor.epoch = epoch;
  cursor.position = position;
  if (position < range_.get_end_offset(partition) || std::exchange(cursor.has_reached_end, true)) return;
  consumer_.unassign_partition(partition);
  if (--unfinished_partition_count_ == 0) completion_event_.notify_all();
}

void PositionTracker::check_end_offsets() {
  for (const auto& [partition, cursor] : cursors_) set_position(partition, cursor.position);
}

void PositionTracker::mark_offsets_committed(const client::EpochOffsets& offsets) {
  for (const auto& [partition, commit] : offsets) cursors_[partition].committed_offset = commit.offset;
}

std::vector<TopicPartition> PositionTracker::list_partitions() const {
  return std::views::keys(cursors_) | std::ranges::to<std::vector>();
}

client::EpochOffsets PositionTracker::get_uncommitted_offsets() const {
  client::EpochOffsets offsets;
  for (const auto& [partition, cursor] : cursors_) {
    if (cursor.position != cursor.committed_offset) offsets[partition] = {cursor.position, cursor.epoch};
  }
  return offsets;
}

}  // namespace mq::tools
