#include "storage/log_appender.h"

#include "env/nonblocking_read_scope.h"
#include "storage/verified_ranges.h"

namespace mq::storage {
namespace {

// Bounds the data that is acknowledged after the active segment was removed.
constexpr Duration unlink_check_interval = 1ms;
// A moved or truncated segment still keeps what is appended to it, so its path lookup can be less frequent.
constexpr Duration path_check_interval = 250ms;

}  // namespace

bool LogAppender::is_roll_due(Timestamp now) const {
  const Millis max_segment_age = log_.config.compact
                                     ? std::min(log_.config.segment_time, log_.config.max_compaction_lag)
                                     : log_.config.segment_time;
  return log_.get_active_segment().size() > 0 && now - log_.get_active_segment().first_append > max_segment_age.count();
}

// `pending_bytes` is the number of bytes that will be written before `batch`.
bool LogAppender::has_capacity(record::Batch batch, std::uint64_t pending_bytes, Timestamp now) const {
  const Segment& segment = log_.get_active_segment();
  const std::int64_t size = segment.size() + pending_bytes;
  if (size == 0) return true;
  const SegmentSizes sizes = segment.get_sizes();
  const std::int64_t index_size =
      std::max(sizes.offset_index_size + OffsetEntry::size, sizes.time_index_size + 2 * TimeEntry::size);
  return size + static_cast<std::int64_t>(batch.size()) <= std::min(log_.config.segment_bytes, max_relative_offset) &&
         batch.get_last_offset() - segment.get_base_offset() <= max_relative_offset &&
         index_size <= log_.config.segment_index_bytes && !is_roll_due(now);
}

bool LogAppender::would_block(std::uint64_t byte_count) {
  Segment& segment = log_.get_active_segment();
  if (std::cmp_greater(segment.size() + byte_count, log_.config.segment_bytes) ||
      is_roll_due(append_clock_.get_wall_time())) {
    return true;
  }
  std::vector<env::DeferredRead> deferred_reads;
  const env::NonblockingReadScope scope(deferred_reads, 0);
  return get_error_code(segment.open_log()) == ErrorCode::would_block;
}

Result<> LogAppender::roll_segment() {
  MQ_TRY(log_.check_segment_exists(log_.get_active_segment()));
  // Recovery treats a missing first segment as deleted, so the directory entry of the first segment must be durable
  // before the entry of the second segment.
  MQ_TRY(flusher_.sync_first_segment_name());
  auto segment = log_.make_segment(log_.get_active_segment().get_end_offset());
  MQ_TRY(segment->create_files());
  activate_segment(std::move(segment));
  return {};
}

void LogAppender::activate_segment(std::unique_ptr<Segment> segment) {
  log_.get_active_segment().add_final_time_entry();
  log_.get_active_segment().clear_recent_boundaries();
  segment->pending_snapshot = encode_snapshot(log_.producers.get_entries());
  log_.segments.add_segment(std::move(segment));
  ++log_.progress.changes;
}

// The truncation is synced, so that a power failure cannot mix old bytes with the next append.
Result<> LogAppender::truncate_active_file() {
  log_.directory->invalidate_recovery_hint();
  ++log_.progress.changes;
  const auto file = MQ_TRY(log_.get_active_segment().open_log());
  MQ_TRY(file->truncate(log_.get_active_segment().size()));
  if (log_.get_active_segment().size() > 0)
    std::ignore = file->set_modified_time(log_.get_active_segment().last_append);
  return log_.directory->execute_work({.file_syncs = {{log_.get_active_segment().get_log_file().get_path(), file,
                                                       log_.get_active_segment().synced_size}}},
                                      log_.directory->get_generation());
}

Result<> LogAppender::write_batches(std::string_view batches, Timestamp now, Millis age) {
  if (batches.empty()) return {};
  Segment& segment = log_.get_active_segment();
  const auto open_result = segment.open_log();
  if (!open_result) log_.record_error(open_result.error());
  const auto file = MQ_TRY(open_result);
  if (const Instant write_time = log_.context.clock.now(); write_time >= next_unlink_check_) {
    const Instant previous_check_time =
        std::exchange(next_unlink_check_, write_time + unlink_check_interval) - unlink_check_interval;
    const bool is_path_check_due = write_time.time_since_epoch() / path_check_interval !=
                                   previous_check_time.time_since_epoch() / path_check_interval;
    if (is_path_check_due || file->is_unlinked()) MQ_TRY(log_.check_segment_exists(segment));
  }
  auto tail_lock = log_.directory->lock_tail();
  auto write_result = file->write(segment.size(), batches);
  tail_lock.unlock();
  if (!write_result) {
    if (file->size() != segment.size()) std::ignore = log_.fail_on_error(truncate_active_file());
    return write_result;
  }
  append_clock_.record_append_time(*file, now - age.count());
  flusher_.record_append(batches);
  const std::uint64_t start_position = segment.size();
  for (record::BatchReader batch_reader(batches); const auto batch = batch_reader.read_next_batch();)
    apply_batch(*batch, now);
  if (!segment.verified_ranges) segment.verified_ranges = std::make_shared<VerifiedRanges>();
  segment.verified_ranges->add_range(start_position, {segment.get_end_offset(), segment.size()},
                                     append_clock_.get_last_write_time());
  return {};
}

void LogAppender::apply_batch(record::Batch batch, Timestamp now) {
  log_.get_active_segment().add_batch(batch, log_.config.index_interval_bytes);
  log_.epochs.assign_epoch(batch.get_leader_epoch(), std::max(batch.get_base_offset(), log_.state.start));
  if (const auto abort = log_.producers.apply_batch(batch, now)) log_.get_active_segment().add_abort(*abort);
  ++log_.progress.changes;
  log_.progress.bytes += batch.size();
}

}  // namespace mq::storage
