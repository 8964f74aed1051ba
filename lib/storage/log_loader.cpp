#include "storage/log_loader.h"

#include <ranges>

#include "base/log.h"
#include "base/text.h"

namespace mq::storage {
namespace {

// A long recovery writes a checkpoint at this interval, which also bounds the index entries in memory.
constexpr std::uint64_t bytes_between_saves = std::uint64_t{4} << 30;

}  // namespace

Result<> LogLoader::load_log(Offset known_synced_offset) {
  MQ_TRY(finish_interrupted_changes());
  MQ_TRY(list_segments());
  recovery_point_ = MQ_TRY(directory_.read_checkpoint(Checkpoint::durable_file));
  hint_ = MQ_TRY(directory_.read_checkpoint(Checkpoint::hint_file));
  if (const auto sync_mark = directory_.read_state<SyncMark>(SyncMark::file);
      get_error_code(sync_mark) != ErrorCode::corrupt_data) {
    sync_mark_ = MQ_TRY(sync_mark).value_or(SyncMark{});
  }
  if (known_synced_offset > log_.state.invalidated_high_watermark) log_.high_watermark = known_synced_offset;
  known_durable_offset_ = std::max({log_.high_watermark, recovery_point_ ? recovery_point_->end : Offset(), Offset(0)});
  MQ_TRY(read_topic_id());

  if (!MQ_TRY(resume_from(hint_))) {
    is_hint_stale_ = true;
    if (!MQ_TRY(resume_from(recovery_point_))) MQ_TRY(start_from_first_segment());
  }
  MQ_TRY(replay_segments());
  if (log_.get_log_end_offset() < known_durable_offset_) {
    return make_error(ErrorCode::corrupt_data, "{} is corrupt: it ends at offset {}, but was synced up to {}",
                      quote(directory_.path), log_.get_log_end_offset(), known_durable_offset_);
  }
  MQ_TRY(find_discarded_end_offset());
  MQ_TRY(remove_crash_artifacts());
  if (log_.get_log_end_offset() < sync_mark_.end) MQ_TRY(flusher_.remove_sync_mark());
  return sync_recovered_state();
}

Result<> LogLoader::finish_interrupted_changes() {
  PersistentLogState& state = log_.state;
  state = log_.stored_state =
      MQ_TRY(directory_.read_state<PersistentLogState>(PersistentLogState::file)).value_or(PersistentLogState{});
  if (std::exchange(state.is_truncating_fully, false)) {
    MQ_TRY(directory_.sync_directory());
    MQ_TRY(directory_.remove_all_files());
    MQ_TRY(log_.make_segment(state.start)->create_files());
    MQ_TRY(flusher_.store_log_state());
  }
  if (const auto swap = MQ_TRY(directory_.read_state<Swap>(Swap::file))) {
    MQ_TRY(directory_.sync_directory());
    MQ_TRY(directory_.apply_swap(swap->base, {}));
    MQ_TRY(directory_.remove_files([&](const SegmentFileName& name) {
      return name.base > swap->base && name.base < swap->end && !name.suffix.ends_with(suffix::torn);
    }));
    owner_.cleaner_.set_pending_swap(swap->base);
    log_.update_purged_offset(swap->purged_offset);
    MQ_TRY(owner_.cleaner_.complete_swap()->run_synchronously());
  }
  return {};
}

Result<> LogLoader::list_segments() {
  files_ = MQ_TRY(directory_.disk.list_directory(directory_.path));
  for (const env::DirectoryEntry& entry : files_) {
    const auto name = SegmentFileName::parse(entry.name);
    if (name && name->suffix == suffix::log && name->base >= log_.state.first_segment)
      base_offsets_.push_back(name->base);
  }
  return {};
}

// partition.metadata has no checksum, and with one wrong byte it can name another topic.
Result<> LogLoader::repair_topic_id() {
  const Uuid topic_id = recovery_point_ && recovery_point_->topic_id.is_valid() ? recovery_point_->topic_id
                        : hint_ && hint_->topic_id.is_valid()                   ? hint_->topic_id
                                                                                : sync_mark_.topic_id;
  if (!topic_id.is_valid()) return {};
  const env::Path path = directory_.get_file_path(metadata_file);
  const std::string expected_text = encode_partition_metadata(topic_id);
  const auto stored_text = directory_.disk.read_file(path);
  if (get_error_code(stored_text) == ErrorCode::not_found || MQ_TRY(stored_text).size() != expected_text.size())
    return {};
  const auto is_different = [&](std::size_t index) { return expected_text[index] != (*stored_text)[index]; };
  if (std::ranges::count_if(std::views::iota(0UZ, expected_text.size()), is_different) != 1) return {};
  log::warn("repaired a corrupt byte in {}: the topic id is {}", quote(path), topic_id.to_string());
  return directory_.disk.replace_file(path, expected_text);
}

Result<> LogLoader::read_topic_id() {
  MQ_TRY(repair_topic_id());
  const auto text = directory_.disk.read_file(directory_.get_file_path(metadata_file));
  if (get_error_code(text) != ErrorCode::not_found)
    log_.topic_id = parse_partition_metadata(MQ_TRY(text)).value_or(Uuid{});
  if (log_.topic_id.is_valid()) return {};
  if (known_durable_offset_ > Offset(0)) {
    return make_error(ErrorCode::corrupt_data, "{} is missing or corrupt",
                      quote(directory_.get_file_path(metadata_file)));
  }
  // The first sync would have stored the id, so no record here was ever synced.
  for (const Offset base_offset : base_offsets_) {
    if (MQ_TRY(MQ_TRY(directory_.disk.open(directory_.get_file_path(base_offset, suffix::log), env::OpenMode::read))
                   ->size()) == 0)
      continue;
    const env::Path corrupt_path = fmt::format("{}.{}.damaged", directory_.path, log_.context.clock.get_wall_time());
    log::warn("moved {} to {}: it has no topic id", quote(directory_.path), quote(corrupt_path));
    MQ_TRY(directory_.disk.rename(directory_.path, corrupt_path));
    break;
  }
  return make_error(ErrorCode::not_found, "{} is not a partition directory", quote(directory_.path));
}

// Returns false if the files contradict `checkpoint`. A full replay then finds the cause.
Result<bool> LogLoader::resume_from(const std::optional<Checkpoint>& checkpoint) {
  if (!checkpoint || !std::ranges::binary_search(base_offsets_, checkpoint->segment)) return false;
  std::vector<std::unique_ptr<Segment>> segments;
  for (const Offset base_offset : base_offsets_) {
    if (base_offset > checkpoint->segment) break;
    if (is_stop_requested()) return make_cancelled_error();
    if (!segments.empty() && segments.back()->get_end_offset() != base_offset) return false;
    Segment& segment = *segments.emplace_back(log_.make_segment(base_offset));
    const bool is_closed = base_offset < checkpoint->segment;
    segment.is_durable = recovery_point_ && base_offset < recovery_point_->segment;
    const auto load_result =
        segment.load_files(is_closed ? SegmentSizes{} : checkpoint->sizes, log_.config.index_interval_bytes);
    if (get_error_code(load_result) == ErrorCode::corrupt_data) return false;
    MQ_TRY(load_result);
    if (!segment.has_aborts() && std::ranges::binary_search(checkpoint->segments_with_aborts, base_offset))
      return false;
    if (!matches_abort_checksum(*checkpoint, segment)) return false;
    if (is_closed) segment.add_final_time_entry();
    segment.release_files();
  }
  if (segments.back()->get_end_offset() != checkpoint->end) return false;
  if (segments.back()->size() > 0) segments.back()->first_append = checkpoint->first_append;
  for (auto& segment : segments) log_.segments.add_segment(std::move(segment));
  log_.epochs = LeaderEpochCache(checkpoint->epochs);
  flusher_.set_stored_epochs(checkpoint->epochs);
  log_.producers = ProducerStateManager(checkpoint->producers);
  log_.producers.unreplicated_transactions = checkpoint->unreplicated_transactions;
  has_resumed_ = true;
  resumed_last_append_ = checkpoint->last_append;
  is_at_recovery_point_ =
      recovery_point_ && recovery_point_->segment == checkpoint->segment && recovery_point_->end == checkpoint->end;
  return true;
}

bool LogLoader::matches_abort_checksum(const Checkpoint& checkpoint, const Segment& segment) {
  const auto& checksums = checkpoint.transaction_index_checksums;
  const auto entry =
      std::ranges::lower_bound(checksums, segment.get_base_offset(), {}, &TransactionIndexChecksum::segment);
  return entry == checksums.end() || entry->segment != segment.get_base_offset() || entry->log_size != segment.size() ||
         entry->checksum == segment.get_abort_checksum();
}

Result<> LogLoader::start_from_first_segment() {
  const Offset start_offset = log_.state.start;
  if (base_offsets_.empty()) {
    base_offsets_.push_back(start_offset);
    log_.segments.add_segment(log_.make_segment(start_offset));
    if (known_durable_offset_ > start_offset)
      return make_error(ErrorCode::corrupt_data, "{} is corrupt: it has no segment", quote(directory_.path));
    return log_.get_active_segment().create_files();
  }
  log_.segments.add_segment(log_.make_segment(base_offsets_[0]));
  auto snapshot = log_.read_snapshot(base_offsets_[0]);
  if (get_error_code(snapshot) == ErrorCode::io_error) MQ_TRY(snapshot);
  if (snapshot) {
    log_.producers = std::move(*snapshot);
  } else if (recovery_point_) {
    log_.producers = ProducerStateManager(select_producers_before(recovery_point_->producers, base_offsets_[0]));
  }
  return log_.get_active_segment().load_for_replay();
}

Result<> LogLoader::replay_segments() {
  for (std::size_t next_index = log_.segments.size();; ++next_index) {
    const bool is_last = next_index == base_offsets_.size();
    if (!MQ_TRY(replay_active_segment(is_last)) || is_last) return {};
    if (log_.get_active_segment().get_end_offset() != base_offsets_[next_index]) {
      if (log_.get_active_segment().get_end_offset() >= std::max(known_durable_offset_, sync_mark_.end) &&
          log_.get_active_segment().get_end_offset() < base_offsets_[next_index])
        return {};
      return make_error(ErrorCode::corrupt_data,
                        "{} is corrupt: it ends at offset {}, but the next segment starts at {}",
                        quote(log_.get_active_segment().get_log_file().get_path()),
                        log_.get_active_segment().get_end_offset(), base_offsets_[next_index]);
    }
    MQ_TRY(remove_zero_tail());
    log_.get_active_segment().release_files();
    appender_.activate_segment(log_.make_segment(base_offsets_[next_index]));
    MQ_TRY(log_.get_active_segment().load_for_replay());
    if (flusher_.get_bytes_since_recovery_point() > bytes_between_saves)
      MQ_TRY(flusher_.create_checkpoint_task(CheckpointType::durable)->run_synchronously());
  }
}

// No CRC covers the base offset and the leader epoch, so they are compared with the checkpoints and the sync mark.
bool LogLoader::has_expected_position(const ScanResult& scan_result, bool is_last_segment) const {
  const record::Batch batch = scan_result.batch;
  const auto contradicts_end = [&](Offset segment, std::uint64_t position, Offset end_offset) {
    return segment == log_.get_active_segment().get_base_offset() && position == scan_result.position + batch.size() &&
           batch.get_end_offset() != end_offset;
  };
  const auto contradicts_epochs = [&](const std::vector<EpochStart>& epochs, Offset end_offset) {
    const auto next_epoch = std::ranges::upper_bound(epochs, batch.get_last_offset(), {}, &EpochStart::start);
    return batch.get_end_offset() <= end_offset && next_epoch != epochs.begin() &&
           batch.get_leader_epoch() != LeaderEpoch() && batch.get_leader_epoch() != std::prev(next_epoch)->epoch;
  };
  const auto contradicts_checkpoint = [&](const std::optional<Checkpoint>& checkpoint) {
    return checkpoint && (contradicts_end(checkpoint->segment, checkpoint->sizes.log_size, checkpoint->end) ||
                          contradicts_epochs(checkpoint->epochs, checkpoint->end));
  };
  // In any other segment, compaction may have changed the positions since the mark was written.
  if (is_last_segment && contradicts_end(sync_mark_.segment, sync_mark_.position, sync_mark_.end)) return false;
  return !contradicts_epochs(sync_mark_.last_epochs, sync_mark_.end) && !contradicts_checkpoint(recovery_point_) &&
         !contradicts_checkpoint(hint_);
}

// Returns false if the segment ends in a torn write.
Result<bool> LogLoader::replay_active_segment(bool is_last) {
  Segment& segment = log_.get_active_segment();
  const auto file = MQ_TRY(segment.open_log());
  const std::uint64_t size = MQ_TRY(file->size());
  SegmentScanner scanner(*file, segment.size(), size, SegmentScanner::sequential_read_size);
  scanner.expect_offsets(segment.get_end_offset(), segment.get_base_offset() + max_relative_offset + 1);
  if (has_resumed_ && size > segment.size()) raise_last_append(segment, resumed_last_append_);
  if (sync_mark_.segment == segment.get_base_offset() && size > segment.size())
    raise_last_append(segment, sync_mark_.last_append);
  ScanResult scan_result;
  while ((scan_result = MQ_TRY(scanner.read_batch()))) {
    if (!has_expected_position(scan_result, is_last)) {
      return make_error(
          ErrorCode::corrupt_data,
          "{} is corrupt at byte {}: offset {} or leader epoch {} contradicts a checkpoint or the sync mark",
          quote(segment.get_log_file().get_path()), scan_result.position, scan_result.batch.get_base_offset(),
          scan_result.batch.get_leader_epoch());
    }
    appender_.apply_batch(scan_result.batch, segment.last_append);
    log_.producers.on_high_watermark(log_.high_watermark);
    if (!is_stop_requested()) continue;
    MQ_TRY(flusher_.create_checkpoint_task(CheckpointType::durable)->run_synchronously());
    return make_cancelled_error();
  }
  if (scan_result.status == ScanStatus::end) return true;
  const auto corruption = make_corruption_error(segment.get_log_file().get_path(), scanner, scan_result);
  if (scan_result.status != ScanStatus::bad_crc && MQ_TRY(scanner.has_only_zeros_from(scan_result.position))) {
    has_zero_tail_ = true;
    return true;
  }

  // Writes reach the disk in any order, so valid batches can follow an unsynced batch, which then has a zeroed sector
  // or is incomplete. In any other case, later valid batches prove that the invalid batch was once complete.
  if (segment.get_end_offset() < known_durable_offset_) return corruption;
  // A file that ends before the sync mark was copied while it grew, which find_discarded_end_offset() reports.
  if (segment.get_end_offset() < sync_mark_.end &&
      (segment.get_base_offset() < sync_mark_.segment || size >= sync_mark_.position))
    return corruption;
  const bool is_unwritten =
      scan_result.status != ScanStatus::incomplete && MQ_TRY(scanner.has_unwritten_sector(scan_result));
  // A hint is valid only until the machine restarts, so if `hint_` is set, no write was lost.
  if (is_unwritten && !hint_) return false;
  const bool was_complete = scan_result.status == ScanStatus::bad_offset ||
                            scan_result.status == ScanStatus::old_format ||
                            (!is_last && scan_result.status != ScanStatus::incomplete);
  if (was_complete || MQ_TRY(scanner.skip_corrupt_bytes())) return corruption;
  return false;
}

// The process may have crashed between a write and the correction of the mtime that a wrong clock gave it.
void LogLoader::raise_last_append(Segment& segment, Timestamp min_timestamp) {
  if (segment.last_append >= min_timestamp) return;
  if (segment.size() == 0) segment.first_append = min_timestamp;
  segment.last_append = min_timestamp;
  segment.is_modification_time_stale = true;
}

// After a power failure, valid batches after a torn batch were probably never synced, but nothing proves it.
Result<> LogLoader::find_discarded_end_offset() {
  Offset end = sync_mark_.end;
  for (const Offset base_offset : std::span(base_offsets_).subspan(log_.segments.size() - 1)) {
    const auto file =
        MQ_TRY(directory_.disk.open(directory_.get_file_path(base_offset, suffix::log), env::OpenMode::read));
    const std::uint64_t start_position =
        base_offset == log_.get_active_segment().get_base_offset() ? log_.get_active_segment().size() : 0;
    SegmentScanner scanner(*file, start_position, MQ_TRY(file->size()), SegmentScanner::sequential_read_size);
    scanner.expect_offsets(std::max(base_offset, log_.get_active_segment().get_end_offset()),
                           base_offset + max_relative_offset + 1);
    do {
      while (const ScanResult scan_result = MQ_TRY(scanner.read_batch()))
        end = std::max(end, scan_result.batch.get_end_offset());
    } while (MQ_TRY(scanner.skip_corrupt_bytes()));
  }
  if (end <= log_.get_log_end_offset()) return {};
  owner_.discarded_end_offset_ = end;
  log::warn("{} ends at offset {}; records up to offset {} were written and may have been acknowledged",
            quote(directory_.path), log_.get_log_end_offset(), end - 1);
  return {};
}

// Truncates the log where replay_segments() stopped, keeps a copy of those bytes, and removes files that a crash has
// left.
Result<> LogLoader::remove_crash_artifacts() {
  const std::span retained_bases = std::span(base_offsets_).first(log_.segments.size());
  bool needs_sync =
      is_hint_stale_ && std::ranges::binary_search(files_, Checkpoint::hint_file, {}, &env::DirectoryEntry::name);
  for (const env::DirectoryEntry& entry : files_) {
    const auto name = SegmentFileName::parse(entry.name);
    if (!name || name->suffix.ends_with(suffix::torn)) continue;
    if (std::ranges::binary_search(retained_bases, name->base) && !name->suffix.ends_with(suffix::cleaned)) continue;
    if (!std::exchange(needs_sync, true)) directory_.invalidate_recovery_hint();
    const env::Path path = directory_.get_file_path(entry.name);
    if (name->suffix == suffix::log && name->base > retained_bases[0]) {
      log::warn("renamed {} to a .torn file: it follows writes that never reached the disk", quote(path));
      MQ_TRY(directory_.disk.rename(path, get_torn_path(name->base, 0)));
    } else {
      MQ_TRY(directory_.disk.remove(path));
    }
  }
  MQ_TRY(remove_zero_tail());
  Segment& segment = log_.get_active_segment();
  const auto file = MQ_TRY(segment.open_log());
  if (const std::uint64_t size = MQ_TRY(file->size()); size > segment.size()) {
    if (!std::exchange(needs_sync, true)) directory_.invalidate_recovery_hint();
    keep_torn_tail(*file, size);
  }
  if (!needs_sync) return {};
  // Truncate even if the size already matches: a failed sync may have lost an earlier truncation.
  MQ_TRY(file->truncate(segment.size()));
  if (segment.size() > 0) std::ignore = file->set_modified_time(segment.last_append);
  MQ_TRY(directory_.execute_work({.file_syncs = {{segment.get_log_file().get_path(), file, 0}}, .sync_directory = true},
                                 directory_.get_generation()));
  return directory_.disk.remove(directory_.get_file_path(Checkpoint::hint_file));
}

// A power failure can leave zeros, and data format 1 padded the active segment with them. Recovery ignores them, so
// their removal needs no sync.
Result<> LogLoader::remove_zero_tail() {
  if (!std::exchange(has_zero_tail_, false)) return {};
  Segment& segment = log_.get_active_segment();
  const auto file = MQ_TRY(segment.open_log());
  MQ_TRY(file->truncate(segment.size()));
  std::ignore = file->set_modified_time(segment.last_append);  // Retention uses the mtime after a restart.
  return {};
}

void LogLoader::keep_torn_tail(env::File& file, std::uint64_t size) {
  Segment& segment = log_.get_active_segment();
  const env::Path path = get_torn_path(segment.get_base_offset(), segment.size());
  const auto torn_file = directory_.disk.open(path, env::OpenMode::replace);
  // A full disk must not stop the broker from starting.
  const bool is_copied = torn_file && copy_range(file, segment.size(), size, **torn_file, 0);
  log::warn("truncated a torn tail of {} bytes from {} at offset {}; {}", size - segment.size(),
            quote(segment.get_log_file().get_path()), segment.get_end_offset(),
            is_copied ? "they are kept in " + quote(path) : "they could not be kept");
}

Result<> LogLoader::sync_recovered_state() {
  if (log_.get_active_segment().get_end_offset() < log_.state.start)
    return owner_.recreate_at(log_.state.start, log_.state.start);
  log_.increment_log_start_offset(log_.segments[0]->get_base_offset());
  log_.epochs.truncate_from_start(log_.state.start);
  Offset synced_offset(0);
  if (has_resumed_ && recovery_point_) {
    directory_.mark_created_durably();
    flusher_.resume_from(*recovery_point_);
    synced_offset = recovery_point_->end;
  }
  bool has_pending_index_changes = false;
  for (const auto& segment : log_.segments) {
    if (segment->get_end_offset() <= synced_offset) segment->synced_size = segment->size();
    for (const IndexFile* index : segment->get_indexes())
      has_pending_index_changes = has_pending_index_changes || index->has_pending_changes();
  }
  if (!is_at_recovery_point_ && log_.segments.get_size_bytes() > 0) ++log_.progress.changes;
  if (has_pending_index_changes) {
    ++log_.progress.changes;
    const auto save_result = flusher_.create_checkpoint_task(CheckpointType::hint)->run_synchronously();
    if (get_error_code(save_result) != ErrorCode::disk_full) MQ_TRY(save_result);
  }
  // A killed process may have changed the directory without syncing it, as at the end of a full truncation. No record
  // sync follows here, and an append through the write-ahead log does not sync the directory either.
  if (log_.get_active_segment().size() == 0 &&
      (log_.segments.size() > 1 ||
       std::ranges::binary_search(files_, PersistentLogState::file, {}, &env::DirectoryEntry::name))) {
    MQ_TRY(directory_.sync_directory());
  }
  if (log_.segments.get_size_bytes() == 0) flusher_.set_synced_offset(log_.get_log_end_offset());
  if (flusher_.get_synced_offset() < log_.get_log_end_offset())
    MQ_TRY(flusher_.create_record_sync_task()->run_synchronously());
  for (const auto& segment : log_.segments) segment->release_files();
  log_.get_active_segment().clear_recent_boundaries();
  return {};
}

env::Path LogLoader::get_torn_path(Offset base_offset, std::uint64_t position) const {
  return directory_.get_torn_path(base_offset, position, log_.context.clock.get_wall_time());
}

bool LogLoader::is_stop_requested() const {
  return stop_flag_ != nullptr && stop_flag_->load(std::memory_order_relaxed);
}

std::unexpected<Error> LogLoader::make_cancelled_error() const {
  return make_error(ErrorCode::cancelled, "the recovery of {} was stopped", quote(directory_.path));
}

}  // namespace mq::storage
