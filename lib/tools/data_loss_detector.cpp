#include "tools/data_loss_detector.h"

#include <algorithm>

#include "base/diagnostics.h"

namespace mq::tools {
namespace {

void report_truncation(const TopicPartition& partition, Offset log_end, Offset previous_end_offset) {
  print_diagnostic(fmt::format("{}: the log was truncated, and offsets {} to {} were lost; continuing from {}",
                               partition.to_string(), log_end, previous_end_offset - 1, log_end));
}

}  // namespace

Task<Result<client::Offsets>> DataLossDetector::validate_commits(client::EpochOffsets commits) {
  MQ_AWAIT(start_offsets, client::find_truncations(cluster_, commits));
  // A commit may have no leader epoch. A commit beyond the end offset is never fetched, so the consumer would not
  // detect that it is out of range.
  std::vector<TopicPartition> partitions_beyond_end;
  for (const auto& [partition, commit] : commits) {
    if (!start_offsets->contains(partition) && commit.offset > range_.get_end_offset(partition))
      partitions_beyond_end.push_back(partition);
  }
  MQ_AWAIT(log_ends,
           client::list_offsets(cluster_, partitions_beyond_end, protocol::ListOffsetsRequest::latest_timestamp));
  start_offsets->merge(*log_ends);
  for (const auto& [partition, commit] : commits) {
    Offset& start_offset = start_offsets->try_emplace(partition, commit.offset).first->second;
    start_offset = std::min(start_offset, commit.offset);
    if (start_offset == commit.offset) continue;
    report_truncation(partition, start_offset, commit.offset);
    rewound_commits_[partition] = commit.offset;
  }
  co_return start_offsets;
}

Task<Result<>> DataLossDetector::validate_ends() {
  client::EpochOffsets epoch_end_offsets;
  for (const auto& [partition, end] : range_.get_initial_ends()) {
    // A partition without a leader has either been consumed already, or fails in the consumer.
    const client::Cluster::Partition* metadata = cluster_.find_partition(partition);
    if (!positions_.is_assigned(partition) || !metadata || !metadata->leader.is_valid()) continue;
    epoch_end_offsets[partition] = {std::min(end.offset, range_.get_end_offset(partition)), end.epoch};
  }
  MQ_AWAIT(truncations, client::find_truncations(cluster_, std::move(epoch_end_offsets)));
  for (const auto& [partition, offset] : *truncations) {
    if (offset >= range_.get_end_offset(partition)) continue;
    report_truncation(partition, offset, range_.get_end_offset(partition));
    has_lost_records_ = true;
    range_.set_end_offset(partition, offset);
    positions_.set_position(partition, std::min(positions_.get_position(partition), offset));
  }
  co_return Result<>();
}

// After an unclean election, mq fills the lost offsets with empty batches. A commit within those batches is equivalent
// to the truncation offset, so the rewind loses no records. Kafka reuses the offsets instead, so records are lost.
void DataLossDetector::check_offset_gap(const TopicPartition& source, record::Batch batch) {
  const auto commit = rewound_commits_.find(source);
  if (commit == rewound_commits_.end()) return;
  has_lost_records_ |= batch.get_record_count() > 0;
  if (batch.get_end_offset() >= commit->second) rewound_commits_.erase(commit);
}

void DataLossDetector::handle_position_reset(const TopicPartition& source, Offset position, Offset next_offset) {
  has_lost_records_ = true;
  const Offset end_offset = range_.get_end_offset(source);
  if (next_offset > position) {
    next_offset = std::min(next_offset, end_offset);
    print_diagnostic(fmt::format("{}: offsets {} to {} were removed before they were read; continuing from {}",
                                 source.to_string(), position, next_offset - 1, next_offset));
  } else {
    const bool is_end_lost = range_.is_end_from_log(source);
    report_truncation(source, next_offset, is_end_lost ? std::max(position, end_offset) : position);
    if (is_end_lost) range_.set_end_offset(source, next_offset);
  }
  positions_.set_position(source, next_offset);
}

void DataLossDetector::handle_partition_deletion(const TopicPartition& partition, Offset known_end_offset) {
  Offset end_offset = range_.get_end_offset(partition);
  if (!range_.is_end_from_log(partition)) end_offset = std::min(end_offset, known_end_offset);
  const Offset position = positions_.get_position(partition);
  if (position >= end_offset) return;
  has_lost_records_ = true;
  print_diagnostic(fmt::format("{}: offsets {} to {} were removed before they were read", partition.to_string(),
                               position, end_offset - 1));
}

}  // namespace mq::tools
