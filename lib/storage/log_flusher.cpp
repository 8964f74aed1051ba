#include "storage/log_flusher.h"

#include "storage/write_ahead_log.h"

namespace mq::storage {
namespace {

// A hint costs a few writes and no sync. A hint suffices for a restart of the process, but not of the machine.
constexpr Duration hint_interval = 500ms;
// A larger hint, with many producers, is written less often.
constexpr std::size_t hint_bytes_per_interval = 256 << 10;
// Fewer new bytes than this are cheaper to scan after a crash than to cover by a hint in each interval.
constexpr std::uint64_t min_bytes_per_hint = 256 << 10;
constexpr Duration max_hint_delay = 5s;
// A recovery point costs several syncs. With log.sync=true, a recovery point is written once it would save the replay
// of `busy_threshold_bytes`. Otherwise the interval is long enough for the kernel to have written nearly all data.
constexpr Duration busy_recovery_point_interval = 30s;
constexpr std::uint64_t busy_threshold_bytes = 16 << 20;
constexpr Duration recovery_point_interval = 5min;

}  // namespace

Checkpoint LogFlusher::make_checkpoint() const {
  Checkpoint checkpoint{log_.context.disk.get_boot_id(),        log_.get_active_segment().get_base_offset(),
                        log_.get_active_segment().get_sizes(),  log_.get_active_segment().get_end_offset(),
                        log_.get_active_segment().first_append, log_.epochs.get_entries(),
                        log_.producers.get_entries(),           log_.producers.unreplicated_transactions};
  for (const auto& segment : log_.segments) {
    if (!segment->has_aborts()) continue;
    checkpoint.segments_with_aborts.push_back(segment->get_base_offset());
    checkpoint.transaction_index_checksums.push_back(
        {segment->get_base_offset(), segment->size(), segment->get_abort_checksum()});
  }
  checkpoint.topic_id = log_.topic_id;
  checkpoint.last_append = log_.get_active_segment().last_append;
  return checkpoint;
}

bool LogFlusher::needs_state_sync() const {
  return log_.state.start != log_.stored_state.start || log_.state.purged_offset != log_.stored_state.purged_offset;
}

Result<> LogFlusher::store_log_state() {
  LogMaintenanceTask task(log_, next_sync_);
  log_.add_log_state(task.work);
  return task.run_synchronously();
}

bool LogFlusher::needs_sync() const {
  return (get_synced_offset() < log_.get_log_end_offset() || needs_state_sync()) && log_.is_usable() &&
         (next_sync_ == Instant() || log_.context.clock.now() >= next_sync_);
}

void LogFlusher::record_append(std::string_view batches) {
  const WriteAheadLog* const write_ahead_log = log_.context.write_ahead_log;
  const Segment& segment = log_.get_active_segment();
  const std::size_t size = batches.size() + (unsynced_append_ ? unsynced_append_->entry.batches.bytes.size() : 0);
  if (!log_.config.sync || !write_ahead_log || size > write_ahead_log->get_max_append_size() ||
      (unsynced_append_ && unsynced_append_->entry.location.segment != segment.get_base_offset())) {
    return unsynced_append_.reset();
  }
  if (!unsynced_append_) {
    const Segment& previous_segment =
        segment.size() == 0 && log_.segments.size() > 1 ? *log_.segments[log_.segments.size() - 2] : segment;
    unsynced_append_ = std::make_unique<UnsyncedAppend>(
        log_.get_log_end_offset(),
        AppendEntry{.topic_id = log_.topic_id,
                    .location = {segment.get_base_offset(), segment.size()},
                    .previous_end = segment.get_end_offset(),
                    .previous_batch = {previous_segment.size() > 0 ? previous_segment.get_base_offset() : Offset(),
                                       previous_segment.get_last_batch_position()}});
    if (segment.get_end_offset() > log_.get_log_start_offset())
      unsynced_append_->entry.previous_epoch = log_.epochs.get_epoch_at(segment.get_end_offset() - 1);
  }
  unsynced_append_->entry.batches.bytes += batches;
}

// A replay relies on all earlier batches being durable.
SyncTarget LogFlusher::get_sync_target() const {
  return unsynced_append_ && unsynced_append_->start_offset == synced_offset_ && !needs_state_sync()
             ? SyncTarget::write_ahead_log
             : SyncTarget::segment;
}

std::optional<WriteAheadPosition> LogFlusher::begin_write_ahead() {
  if (!needs_sync() || get_sync_target() != SyncTarget::write_ahead_log) return std::nullopt;
  const auto append = std::move(unsynced_append_);
  Segment& segment = log_.get_active_segment();
  append->entry.partition = log_.directory->get_name();
  append->entry.append_time = segment.last_append;
  // Retention may have rolled the segment since the append.
  if (append->entry.location.segment != segment.get_base_offset() ||
      !log_.context.write_ahead_log->add_append(append->entry, log_.directory, segment.get_log_file(),
                                                make_sync_mark())) {
    return std::nullopt;
  }
  can_be_recreated_ |= !append->entry.previous_batch.segment.is_valid();
  return WriteAheadPosition{log_.directory->get_generation(), log_.get_log_end_offset()};
}

void LogFlusher::finish_write_ahead(const WriteAheadPosition& position) {
  if (position.generation == log_.directory->get_generation())
    synced_offset_ = std::max(synced_offset_, position.end_offset);
}

SyncMark LogFlusher::make_sync_mark() const {
  const Segment& segment = log_.get_active_segment();
  return {segment.get_base_offset(), segment.size(),
          log_.get_log_end_offset(), SyncMark::select_last_epochs(log_.epochs.get_entries()),
          segment.last_append,       log_.topic_id};
}

std::unique_ptr<LogMaintenanceTask> LogFlusher::create_record_sync_task() {
  auto task = std::make_unique<LogMaintenanceTask>(log_, next_sync_);
  unsynced_append_.reset();
  if (get_synced_offset() == log_.get_log_end_offset()) return task;
  for (const auto& segment : log_.segments.get_segments_from(synced_offset_)) {
    if (segment->size() == segment->synced_size) continue;
    task->work.file_syncs.push_back(
        {segment->get_log_file().get_path(), segment->get_log_file().get_open_file(), segment->synced_size});
  }
  task->work.sync_directory = last_durably_created_segment_ != log_.get_active_segment().get_base_offset();
  if (can_be_recreated_) {
    // If the operator removed the directory, a replay would recreate it without these batches, and hide their loss.
    task->action = [write_ahead_log = log_.context.write_ahead_log](LogMaintenanceTask& self) {
      std::ignore = release_segments(write_ahead_log, *self.directory);
      return Result<>{};
    };
  }
  task->on_success = [this, sync_mark = make_sync_mark()]() -> Result<> {
    for (const auto& segment : log_.segments.get_segments_from(synced_offset_)) {
      if (segment->get_base_offset() > sync_mark.segment) break;
      // A sync of an unlinked file succeeds. Segments that the log itself removed are no longer in `log_.segments`.
      MQ_TRY(log_.check_segment_exists(*segment));
      segment->synced_size = segment->get_base_offset() == sync_mark.segment ? sync_mark.position : segment->size();
    }
    log_.directory->store_sync_mark(sync_mark);
    can_be_recreated_ = false;
    synced_offset_ = std::max(synced_offset_, sync_mark.end);
    last_durably_created_segment_ = sync_mark.segment;
    return {};
  };
  return task;
}

// The removal must be durable before the log is truncated below the sync mark.
Result<> LogFlusher::remove_sync_mark() {
  log_.directory->reset_sync_mark();
  MQ_TRY(log_.context.disk.remove(log_.directory->get_file_path(SyncMark::file)));
  return log_.directory->sync_directory();
}

std::unique_ptr<MaintenanceTask> LogFlusher::create_sync_task() {
  if (!needs_sync()) return nullptr;
  next_sync_ = {};
  auto task = create_record_sync_task();
  if (needs_state_sync()) log_.add_log_state(task->work);
  return task;
}

std::unique_ptr<LogMaintenanceTask> LogFlusher::create_checkpoint_task(CheckpointType checkpoint_type) {
  auto task = std::make_unique<LogMaintenanceTask>(log_, log_.next_retry);
  DiskWork& work = task->work;
  const bool is_durable = checkpoint_type == CheckpointType::durable;
  std::vector<std::pair<Segment*, SegmentSizes>>
      saved_sizes;  // A segment is removed only after this task has finished, or its removal interrupts this task.
  for (const auto& segment : log_.segments) {
    if (segment->is_durable) continue;
    saved_sizes.emplace_back(segment.get(), segment->get_sizes());
    const env::Path snapshot = log_.directory->get_file_path(segment->get_base_offset(), suffix::snapshot);
    if (!segment->pending_snapshot.empty()) work.file_writes.push_back({snapshot, 0, segment->pending_snapshot, true});
    for (IndexFile* index : segment->get_indexes()) {
      index->plan_write(work.file_writes);
      if (is_durable && index->exists()) work.file_syncs.push_back({index->get_file().get_path()});
    }
    if (!is_durable) continue;
    work.file_syncs.push_back({snapshot});
    work.file_syncs.push_back(
        {segment->get_log_file().get_path(), segment->get_log_file().get_open_file(), segment->synced_size});
  }
  work.sync_directory = is_durable;
  // A checkpoint describes neither the segments nor the epochs below the log start offset, so that is stored first.
  if (log_.state != log_.stored_state) log_.add_log_state(work);
  if (is_durable || log_.epochs.get_entries() != stored_epochs_) work.epochs = encode_epochs(log_.epochs.get_entries());
  std::string& state = is_durable ? work.recovery_point : work.hint;
  state = encode_state(make_checkpoint());
  next_hint_ = log_.context.clock.now() + hint_interval * (1 + state.size() / hint_bytes_per_interval);

  const Offset compactable_end_offset =
      std::min(log_.get_active_segment().get_base_offset(),
               std::max(log_.producers.get_last_stable_offset(log_.get_log_end_offset()), log_.get_log_start_offset()));
  task->on_success = [this, is_durable, compactable_end_offset, saved_sizes = std::move(saved_sizes),
                      epochs = log_.epochs.get_entries(), progress = log_.progress] {
    for (const auto& [segment, sizes] : saved_sizes) {
      const auto [offsets, times, aborted_transactions] = segment->get_indexes();
      offsets->mark_written(sizes.offset_index_size);
      times->mark_written(sizes.time_index_size);
      aborted_transactions->mark_written(sizes.transaction_index_size);
      segment->pending_snapshot = std::string();
      segment->is_durable = is_durable && segment != saved_sizes.back().first;
    }
    stored_epochs_ = epochs;
    hint_progress_ = progress;
    if (is_durable) {
      recovery_point_progress_ = progress;
      compactable_end_offset_ = compactable_end_offset;
      first_unsaved_change_time_.reset();
    }
    return Result<>{};
  };
  return task;
}

std::optional<CheckpointType> LogFlusher::get_due_checkpoint_type(Instant now) {
  if (recovery_point_progress_.changes != log_.progress.changes) {
    if (!first_unsaved_change_time_) first_unsaved_change_time_ = now;
    const bool is_busy =
        log_.config.sync && log_.progress.bytes - recovery_point_progress_.bytes >= busy_threshold_bytes;
    if (now - *first_unsaved_change_time_ >= (is_busy ? busy_recovery_point_interval : recovery_point_interval))
      return CheckpointType::durable;
  }
  const Duration hint_delay = log_.progress.bytes - hint_progress_.bytes < min_bytes_per_hint ? max_hint_delay : 0s;
  if (hint_progress_.changes != log_.progress.changes && now >= next_hint_ + hint_delay) return CheckpointType::hint;
  return std::nullopt;
}

Result<> LogFlusher::close() {
  if (recovery_point_progress_.changes == log_.progress.changes)
    return log_.state == log_.stored_state ? Result<>{} : store_log_state();
  // Sync the records first, since that needs no free space.
  if (const auto task = create_record_sync_task(); !task->work.file_syncs.empty()) MQ_TRY(task->run_synchronously());
  log_.get_active_segment().add_final_time_entry();
  return create_checkpoint_task(CheckpointType::durable)->run_synchronously();
}

Result<> LogFlusher::prepare_close() {
  if (log_.state != log_.stored_state) MQ_TRY(store_log_state());
  if (recovery_point_progress_.changes == log_.progress.changes) return {};
  log_.get_active_segment().add_final_time_entry();
  return create_checkpoint_task(CheckpointType::hint)->run_synchronously();
}

// Once all files are synced, a hint is a recovery point.
Result<> LogFlusher::promote_hint() {
  if (recovery_point_progress_.changes == log_.progress.changes) return {};
  return log_.context.disk.rename(log_.directory->get_file_path(Checkpoint::hint_file),
                                  log_.directory->get_file_path(Checkpoint::durable_file));
}

Result<> LogFlusher::sync_first_segment_name() {
  // A replay of the write-ahead log creates a segment whose first batch it holds.
  if (!log_.config.sync || last_durably_created_segment_.is_valid() ||
      synced_offset_ > log_.segments[0]->get_base_offset()) {
    return {};
  }
  MQ_TRY(log_.directory->sync_directory());
  last_durably_created_segment_ = log_.get_active_segment().get_base_offset();
  return {};
}

void LogFlusher::resume_from(const Checkpoint& recovery_point) {
  last_durably_created_segment_ = recovery_point.segment;
  synced_offset_ = recovery_point.end;
}

void LogFlusher::reset_to(Offset start_offset) {
  stored_epochs_.clear();
  unsynced_append_.reset();
  synced_offset_ = start_offset;
  last_durably_created_segment_ = compactable_end_offset_ = {};
  hint_progress_ = recovery_point_progress_ = log_.progress;
}

void LogFlusher::truncate_to(Offset end_offset) {
  unsynced_append_.reset();
  synced_offset_ = std::min(synced_offset_, end_offset);
  compactable_end_offset_ = {};
  last_durably_created_segment_ = std::min(last_durably_created_segment_, log_.get_active_segment().get_base_offset());
}

}  // namespace mq::storage
