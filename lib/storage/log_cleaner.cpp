#include "storage/log_cleaner.h"

#include "base/log.h"
#include "storage/compaction.h"

namespace mq::storage {
namespace {

constexpr std::size_t max_merged_segments = 32;  // Each segment needs an open file during the merge.
constexpr Duration compaction_backoff = 1s;      // Prevents a busy log from starving other logs.
constexpr Duration compaction_retry_backoff = 1min;

Result<Compaction::Source> make_compaction_source(Segment& segment) {
  return Compaction::Source{MQ_TRY(segment.open_log()), segment.get_log_file().get_path(), segment.size(),
                            segment.get_end_offset(), segment.get_base_offset()};
}

}  // namespace

bool LogCleaner::is_expired_by_time(const Segment& segment, Timestamp now) const {
  return log_.config.is_delete_enabled && log_.config.retention_time >= 0ms && append_clock_.is_clock_trusted() &&
         now - segment.last_append > log_.config.retention_time.count();
}

void LogCleaner::log_deletions(std::size_t segment_count, Timestamp now) const {
  const std::string partition = log_.directory->get_name();
  for (const auto& segment : log_.segments.get_all_segments().first(segment_count)) {
    std::string cause = fmt::format("retention.bytes={}", log_.config.retention_bytes);
    if (is_expired_by_time(*segment, now)) cause = fmt::format("retention.ms={}", log_.config.retention_time.count());
    if (segment->get_end_offset() <= log_.get_log_start_offset())
      cause = fmt::format("the log start offset is {}", log_.get_log_start_offset());
    log::info("{}: deleting offsets {} to {} ({} bytes) because {}", partition, segment->get_base_offset(),
              segment->get_end_offset() - 1, segment->size(), cause);
  }
}

std::size_t LogCleaner::count_expired_segments(Offset high_watermark, Timestamp now) const {
  const bool is_size_limited = log_.config.is_delete_enabled && log_.config.retention_bytes >= 0;
  std::int64_t excess_bytes =
      is_size_limited ? static_cast<std::int64_t>(log_.segments.get_size_bytes()) - log_.config.retention_bytes : -1;
  std::size_t expired_count = 0;
  for (const auto& segment : log_.segments) {
    excess_bytes -= static_cast<std::int64_t>(segment->size());
    const bool is_expired = segment->get_end_offset() <= log_.get_log_start_offset() || excess_bytes >= 0 ||
                            is_expired_by_time(*segment, now);
    if (!is_expired || segment->get_end_offset() > std::min(high_watermark, flusher_.get_synced_offset()) ||
        segment->size() == 0)
      break;
    ++expired_count;
  }
  return expired_count;
}

std::unique_ptr<LogMaintenanceTask> LogCleaner::delete_old_segments(Offset high_watermark, Timestamp now) {
  if (append_clock_.is_clock_trusted() &&
      log_.producers.remove_expired_producers(now - log_.config.producer_expiry.count()))
    ++log_.progress.changes;
  std::size_t expired_count = count_expired_segments(high_watermark, now);
  // A roll that fails on a full disk is retried after the older segments are deleted.
  if (expired_count == log_.segments.size() || (append_clock_.is_clock_trusted() && appender_.is_roll_due(now)))
    std::ignore = appender_.roll_segment();
  expired_count = std::min(expired_count, log_.segments.size() - 1);
  if (expired_count == 0) return nullptr;

  log_deletions(expired_count, now);
  Segment& first_retained_segment = *log_.segments[expired_count];
  log_.increment_log_start_offset(log_.state.first_segment = first_retained_segment.get_base_offset());
  compaction_.reset();
  verifier_.on_segments_replaced(Offset(), first_retained_segment.get_base_offset());
  // Producer state outlives its batches, so the snapshot must be durable before the batches are deleted.
  const env::Path snapshot = log_.directory->get_file_path(first_retained_segment.get_base_offset(), suffix::snapshot);
  DiskWork prepare_work{.file_syncs = {{snapshot}}};
  if (!first_retained_segment.pending_snapshot.empty())
    prepare_work.file_writes.push_back({snapshot, 0, first_retained_segment.pending_snapshot, true});
  log_.add_log_state(prepare_work);
  log_.segments.remove_first_segment(expired_count);

  auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
  task->action = [prepare_work, end = first_retained_segment.get_base_offset(),
                  write_ahead_log = log_.context.write_ahead_log](LogMaintenanceTask& self) -> Result<> {
    const auto prepare_result = self.directory->execute_work(prepare_work, self.generation);
    if (get_error_code(prepare_result) != ErrorCode::disk_full) MQ_TRY(prepare_result);
    if (!prepare_result) MQ_TRY(self.directory->sync_directory());
    MQ_TRY(release_segments(write_ahead_log, *self.directory, end));
    MQ_TRY(self.directory->remove_segments_below(end, self.generation));
    return prepare_result ? prepare_result : self.directory->execute_work(prepare_work, self.generation);
  };
  task->on_success = [this, prepare_work] {
    log_.record_stored_state(prepare_work);
    return Result<>{};
  };
  return task;
}

std::unique_ptr<LogMaintenanceTask> LogCleaner::begin_compaction(Offset high_watermark, Timestamp now) {
  if (!log_.config.compact || log_.context.clock.now() < next_compaction_) return nullptr;
  // A new delete horizon needs the clock offset. A compaction lag or a delete horizon expires only if the clock is
  // trusted.
  const bool is_trusted = append_clock_.is_clock_trusted();
  if (!append_clock_.get_clock_offset() || (!is_trusted && log_.config.min_compaction_lag > 0ms)) return nullptr;
  const Timestamp horizon_time =
      is_trusted ? append_clock_.get_horizon_time(now) : std::numeric_limits<Timestamp>::min();
  // A busy log is always ahead of its recovery point, so the recovery point just written for this compaction is the
  // limit.
  const Offset stable_end =
      std::min(log_.get_last_stable_offset(high_watermark), std::exchange(has_checkpoint_for_compaction_, false)
                                                                ? flusher_.get_compactable_end_offset()
                                                                : log_.get_log_end_offset());
  const Offset dirty_start_offset = std::max(log_.state.compacted_end_offset, log_.segments[0]->get_base_offset());
  Offset limit;
  std::uint64_t total_bytes = 0;
  std::uint64_t dirty_bytes = 0;
  bool is_overdue = false;
  for (const auto& segment : log_.segments.get_all_segments().first(log_.segments.size() - 1)) {
    const Millis age = std::max(0ms, Millis(now - segment->last_append));  // The mtime may be in the future.
    if (segment->get_end_offset() > stable_end || age < log_.config.min_compaction_lag) break;
    limit = segment->get_end_offset();
    total_bytes += segment->size();
    if (segment->get_end_offset() <= dirty_start_offset) continue;
    dirty_bytes += segment->size();
    is_overdue = is_overdue || (is_trusted && Millis(now - segment->first_append) > log_.config.max_compaction_lag);
  }
  const bool is_dirty = dirty_bytes > 0 && (is_overdue || dirty_bytes >= log_.config.min_cleanable_ratio * total_bytes);
  if (limit < dirty_start_offset || total_bytes == 0 || (!is_dirty && horizon_time < log_.state.next_horizon))
    return nullptr;
  // A record may replace an older record only once it is durable, and no checkpoint may point into a file that is
  // replaced.
  has_checkpoint_for_compaction_ = flusher_.get_compactable_end_offset() < limit;
  if (has_checkpoint_for_compaction_) return flusher_.create_checkpoint_task(CheckpointType::durable);

  auto aborted_transactions = log_.collect_aborted_transactions(log_.segments[0]->get_base_offset(), limit);
  if (!aborted_transactions) return create_failed_task(aborted_transactions.error());
  const Timestamp new_horizon =
      now + std::min(log_.config.delete_retention.count(), PersistentLogState::no_horizon / 2);
  compaction_ = std::make_shared<Compaction>(
      Compaction::Plan{log_.segments[0]->get_base_offset(), dirty_start_offset, limit, horizon_time, new_horizon,
                       log_.context.cleaner_memory_bytes, log_.context.clock.generate_uuid(),
                       std::move(*aborted_transactions), log_.producers.get_summaries()});
  return continue_compaction();
}

std::unique_ptr<LogMaintenanceTask> LogCleaner::create_failed_task(Error error) {
  auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
  task->action = [error = std::move(error)](LogMaintenanceTask& /*self*/) { return make_error(error); };
  return task;
}

// The task owns the pass while it runs, so a step that fails or is cancelled ends the pass.
std::unique_ptr<LogMaintenanceTask> LogCleaner::continue_compaction() {
  const std::shared_ptr<Compaction> pass = std::move(compaction_);
  if (!pass->is_building_offset_map() && pass->get_rewritten_end_offset() >= pass->get_mapped_end_offset()) {
    log_.state.compacted_end_offset = pass->get_mapped_end_offset();
    log_.state.next_horizon = pass->get_next_horizon();
    if (!pass->is_offset_map_full()) next_compaction_ = log_.context.clock.now() + compaction_backoff;
    auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
    log_.add_log_state(task->work);
    return task;
  }
  next_compaction_ = log_.context.clock.now() + compaction_retry_backoff;
  auto task = pass->is_building_offset_map() ? create_offset_map_task(pass) : create_rewrite_task(pass);
  if (!task) return create_failed_task(task.error());
  (*task)->on_success = [this, pass, on_step_success = std::move((*task)->on_success)]() -> Result<> {
    if (on_step_success) MQ_TRY(on_step_success());
    if (log_.config.compact) compaction_ = pass;
    next_compaction_ = {};
    return {};
  };
  return std::move(*task);
}

Result<std::unique_ptr<LogMaintenanceTask>> LogCleaner::create_offset_map_task(
    const std::shared_ptr<Compaction>& pass) {
  const auto source =
      MQ_TRY(make_compaction_source(*log_.segments[log_.segments.find_index(pass->get_mapped_end_offset())]));
  auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
  task->action = [pass, source](LogMaintenanceTask& self) {
    return pass->build_offset_map(source, [&] { return self.is_cancelled(); });
  };
  return task;
}

// Adjacent segments are merged while their uncompacted size fits one segment.
Result<std::unique_ptr<LogMaintenanceTask>> LogCleaner::create_rewrite_task(const std::shared_ptr<Compaction>& pass) {
  const std::size_t first_index = log_.segments.find_index(pass->get_rewritten_end_offset());
  const Offset base_offset = log_.segments[first_index]->get_base_offset();
  std::vector<Compaction::Source> sources;
  std::int64_t total_bytes = 0;
  std::int64_t index_bytes = 0;
  Timestamp modified_time = 0;
  bool has_aborts = false;
  for (const auto& segment : log_.segments.get_all_segments().subspan(first_index)) {
    total_bytes += segment->size();
    index_bytes += std::max(segment->get_sizes().offset_index_size, segment->get_sizes().time_index_size);
    if (!sources.empty() &&
        (segment->get_base_offset() >= pass->get_mapped_end_offset() || sources.size() == max_merged_segments ||
         total_bytes > std::min(log_.config.segment_bytes, max_relative_offset / 2) ||
         index_bytes > log_.config.segment_index_bytes ||
         segment->get_end_offset() - base_offset > max_relative_offset)) {
      break;
    }
    sources.push_back(MQ_TRY(make_compaction_source(*segment)));
    modified_time = segment->last_append;
    has_aborts = has_aborts || segment->has_aborts();
  }

  auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
  const auto swap = std::make_shared<std::optional<Swap>>();
  const auto writer =
      std::make_shared<SegmentWriter>(*log_.directory, base_offset, suffix::cleaned, log_.config.index_interval_bytes);
  pending_swap_base_ = base_offset;
  task->action = [=, write_ahead_log = log_.context.write_ahead_log](LogMaintenanceTask& self) -> Result<> {
    const auto is_cancelled = [&] { return self.is_cancelled(); };
    if (sources.size() == 1 && !MQ_TRY(pass->would_change(sources[0], is_cancelled))) return {};
    for (const auto& source : sources)
      MQ_TRY(pass->rewrite_segment(source, *writer, &source == &sources.back(), is_cancelled));
    MQ_TRY(writer->finish_segment(modified_time, has_aborts));
    MQ_TRY(self.directory->sync_directory());
    MQ_TRY(release_segments(write_ahead_log, *self.directory, sources.back().end));
    *swap = Swap{base_offset, sources.back().end, pass->get_purged_offset()};
    return self.directory->run_guarded(self.generation, [&] {
      return self.directory->disk.replace_file(self.directory->get_file_path(Swap::file), encode_state(**swap));
    });
  };
  task->on_success = [this, swap, sources]() -> Result<> {
    pending_swap_base_ = *swap ? (*swap)->base : Offset();
    if (!*swap) return {};
    for (const auto& source : sources) replaced_files_.push_back(source.file);
    return log_.fail_on_error(install_swap(**swap));
  };
  return task;
}

// Runs under the lock, so that no reader uses old positions in a new file. This function only renames files; the next
// task syncs.
Result<> LogCleaner::install_swap(const Swap& swap) {
  log_.update_purged_offset(swap.purged_offset);
  std::vector<Offset> merged_bases;
  for (const auto& segment : log_.segments.get_segments_from(swap.base).subspan(1)) {
    if (segment->get_base_offset() >= swap.end) break;
    merged_bases.push_back(segment->get_base_offset());
  }
  MQ_TRY(log_.directory->apply_swap(swap.base, merged_bases));
  auto segment = log_.make_segment(swap.base);
  MQ_TRY(segment->load_files({}, log_.config.index_interval_bytes));
  segment->synced_size = segment->size();
  segment->is_durable = true;
  // The clock may have stepped since the file was written.
  const Timestamp last_append = log_.segments[log_.segments.find_index(swap.end) - 1]->last_append;
  segment->is_modification_time_stale = segment->last_append != last_append;
  segment->first_append = segment->last_append = last_append;
  if (segment->has_aborts()) ++log_.progress.changes;  // The next checkpoint stores the checksum of the new index.
  verifier_.on_segments_replaced(swap.base, swap.end);
  log_.segments.replace_range(std::move(segment), swap.end);
  return {};
}

std::unique_ptr<LogMaintenanceTask> LogCleaner::complete_swap() {
  auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
  // Until now only the swap file has stored the purged offset.
  if (log_.state.purged_offset != log_.stored_state.purged_offset) log_.add_log_state(task->work);
  task->action = [base = pending_swap_base_,
                  replaced_files = std::move(replaced_files_)](LogMaintenanceTask& self) mutable {
    replaced_files.clear();
    return self.directory->run_guarded(self.generation, [&] { return self.directory->complete_swap(base); });
  };
  task->on_success = [this] {
    discard_pending_swap();
    return Result<>{};
  };
  return task;
}

Result<> LogCleaner::complete_pending_swap() {
  return is_swap_pending() ? complete_swap()->run_synchronously() : Result<>{};
}

void LogCleaner::reset_compaction() {
  compaction_.reset();
  next_compaction_ = {};
}

}  // namespace mq::storage
