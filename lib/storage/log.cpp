#include "storage/log.h"

#include "base/text.h"
#include "storage/log_loader.h"
#include "storage/verified_ranges.h"

namespace mq::storage {
namespace {

constexpr Duration release_interval = 5s;
// A step of only this node's clock is cancelled once the clock offset has been measured, so it need not be written to
// disk.
constexpr Duration clock_step_write_delay = 10s;

// Builds a batch without records, like a batch that compaction has emptied.
std::array<char, record::batch_header_size> build_empty_batch(std::int32_t offset_count) {
  std::array<char, record::batch_header_size> bytes{};
  bytes[record::field::magic] = 2;
  store_big_endian(bytes.data() + record::field::last_offset_delta, offset_count - 1);
  store_big_endian<Timestamp>(bytes.data() + record::field::base_timestamp, -1);
  store_big_endian<Timestamp>(bytes.data() + record::field::max_timestamp, -1);
  record::set_producer_state(bytes, {});
  return bytes;
}

}  // namespace

Log::Log(Context& context, env::Path directory, LogConfig config)
    : log_{context, config, std::make_shared<LogDirectory>(context.disk, std::move(directory))} {}

Log::~Log() { log_.directory->abandon_directory(); }

Result<std::unique_ptr<Log>> Log::create(Context& context, env::Path directory, Uuid topic_id, LogConfig config) {
  std::unique_ptr<Log> log(new Log(context, std::move(directory), config));
  LocalLog& local_log = log->log_;
  local_log.topic_id = topic_id;
  local_log.segments.add_segment(local_log.make_segment(Offset(0)));
  MQ_TRY(context.disk.make_directory(local_log.directory->path));
  const auto partition_metadata_file =
      MQ_TRY(context.disk.open(local_log.directory->get_file_path(metadata_file), env::OpenMode::replace));
  MQ_TRY(partition_metadata_file->write(0, encode_partition_metadata(topic_id)));
  MQ_TRY(local_log.get_active_segment().create_files());
  log->append_clock_.initialize_append_times();
  return log;
}

Result<std::unique_ptr<Log>> Log::open(Context& context, env::Path directory, LogConfig config,
                                       Offset known_synced_offset, const std::atomic<bool>* stop_flag) {
  std::unique_ptr<Log> log(new Log(context, std::move(directory), config));
  MQ_TRY(LogLoader(*log, stop_flag).load_log(known_synced_offset));
  log->append_clock_.initialize_append_times();
  return log;
}

void Log::set_config(LogConfig config) {
  if (log_.config.compact && !config.compact) cleaner_.cancel_compaction();
  log_.config = config;
}

void Log::interrupt_tasks() {
  log_.directory->interrupt_tasks();
  cleaner_.reset_compaction();
  verifier_.restart_segment_scrub();
}

void Log::abandon_directory() {
  log_.directory->abandon_directory();
  cleaner_.cancel_compaction();
  for (const auto& segment : log_.segments) segment->release_files();
}

Result<LogAppendInfo> Log::append_as_leader(std::span<char> bytes, LeaderEpoch epoch, int transaction_version) {
  MQ_TRY(log_.check_usable());
  const auto batch = record::Batch::wrap_unchecked({bytes.data(), bytes.size()});
  if (const auto duplicate = MQ_TRY(log_.producers.validate_batch(batch, transaction_version))) return *duplicate;
  record::set_position(bytes, log_.get_log_end_offset(), epoch);
  const Timestamp now = append_clock_.get_wall_time();
  if (!appender_.has_capacity(batch, 0, now)) MQ_TRY(appender_.roll_segment());
  MQ_TRY(appender_.write_batches(batch.get_bytes(), now));
  return LogAppendInfo{batch.get_base_offset(), batch.get_end_offset()};
}

Result<> Log::skip_to(Offset end_offset, LeaderEpoch epoch) {
  MQ_TRY(log_.check_usable());
  while (log_.get_log_end_offset() < end_offset) {
    auto batch = build_empty_batch(
        static_cast<std::int32_t>(std::min(end_offset - log_.get_log_end_offset(), max_relative_offset)));
    MQ_TRY(append_as_leader(batch, epoch));
  }
  return {};
}

Result<> Log::append_as_follower(std::string_view batches, LeaderEpoch max_epoch, Millis age) {
  MQ_TRY(log_.check_usable());
  const Timestamp now = append_clock_.get_wall_time();
  age = std::clamp(age, 0ms, Millis(std::max<Timestamp>(now, 0)));
  const Timestamp append_time = now - age.count();
  Offset end_offset = log_.get_log_end_offset();
  LeaderEpoch epoch = get_last_epoch();
  std::size_t pending_bytes = 0;  // The size of the validated prefix of `batches`.
  const auto write_pending_batches = [&] {
    const std::string_view pending_batches = batches.substr(0, std::exchange(pending_bytes, 0));
    batches.remove_prefix(pending_batches.size());
    return appender_.write_batches(pending_batches, now, age);
  };

  record::BatchReader batch_reader(batches);
  for (auto batch = batch_reader.read_next_batch(); batch && batch->get_leader_epoch() <= max_epoch;
       batch = batch_reader.read_next_batch()) {
    if (!batch->is_crc_valid()) {
      return make_error(ErrorCode::corrupt_message, "the batch at offset {} does not match its CRC",
                        batch->get_base_offset());
    }
    if (batch->get_base_offset() < end_offset && batch->get_end_offset() > end_offset && pending_bytes == 0 &&
        log_.segments.get_size_bytes() == 0) {
      // The leader's log starts in the middle of this batch.
      MQ_TRY(recreate_at(end_offset = batch->get_base_offset(), log_.get_log_start_offset()));
    }
    if (batch->get_base_offset() < end_offset || batch->get_leader_epoch() < epoch ||
        batch->get_last_offset() - end_offset > max_relative_offset) {
      return make_error(ErrorCode::corrupt_message,
                        "a batch at offset {} of epoch {} cannot follow offset {} of epoch {}",
                        batch->get_base_offset(), batch->get_leader_epoch(), end_offset - 1, epoch);
    }
    if (!appender_.has_capacity(*batch, pending_bytes, append_time) ||
        (pending_bytes == 0 && append_clock_.is_from_next_segment(append_time, age))) {
      MQ_TRY(write_pending_batches());
      MQ_TRY(appender_.roll_segment());
    }
    pending_bytes += batch->size();
    end_offset = batch->get_end_offset();
    epoch = batch->get_leader_epoch();
  }
  MQ_TRY(write_pending_batches());
  return batch_reader.check_end_of_input();
}

// Runs `lookup`, and repeats it after rebuilding the indexes if they are corrupt.
template <class Lookup>
auto Log::run_lookup(Segment& segment, Lookup lookup) -> decltype(lookup()) {
  MQ_TRY(log_.check_usable());
  auto lookup_result = lookup();
  if (get_error_code(lookup_result) == ErrorCode::corrupt_data) {
    if (const auto rebuild_result = segment.rebuild_indexes(log_.config.index_interval_bytes); rebuild_result) {
      interrupt_tasks();
      ++log_.progress.changes;
      lookup_result = lookup();
    } else {
      lookup_result = make_error(rebuild_result.error());
    }
  }
  if (!lookup_result) log_.record_error(lookup_result.error());
  return lookup_result;
}

Result<Slice> Log::read(Offset start_offset, Offset limit_offset, std::size_t max_bytes, bool min_one_batch) {
  if (start_offset >= std::min(limit_offset, log_.get_active_segment().get_end_offset()))
    return Slice{.end = start_offset};
  Segment& segment = *log_.segments[log_.segments.find_index(start_offset)];
  const auto range = run_lookup(segment, [&]() -> Result<std::pair<Boundary, Boundary>> {
    const Boundary start_boundary = MQ_TRY(segment.find_last_boundary(start_offset));
    Boundary end_boundary =
        MQ_TRY(segment.find_last_boundary(limit_offset, start_boundary.position + std::min(max_bytes, segment.size())));
    if (end_boundary.position <= start_boundary.position && min_one_batch)
      end_boundary = MQ_TRY(segment.find_next_boundary(start_boundary));
    return std::pair(start_boundary, end_boundary);
  });
  // The deferred read loads pages from the disk, which would then be mistaken for verified pages.
  if (get_error_code(range) == ErrorCode::would_block) segment.verified_ranges.reset();
  const auto [start_boundary, end_boundary] = MQ_TRY(range);
  if (end_boundary.position <= start_boundary.position) return Slice{.end = start_offset};

  // A batch beyond `limit_offset` is verified too: a corrupt base offset may be the reason that it appears to be beyond
  // `limit_offset`.
  if (const auto verify_result = verifier_.verify_range(segment, start_boundary, end_boundary); !verify_result) {
    log_.record_error(verify_result.error());
    return make_error(verify_result.error());
  }
  if (end_boundary.end > limit_offset) return Slice{.end = start_offset};
  const Timestamp now = append_clock_.get_wall_time();
  const Millis age = append_clock_.get_clock_offset() ? std::max(0ms, Millis(now - segment.last_append)) : 0ms;
  return Slice{{MQ_TRY(segment.open_log()), start_boundary.position, end_boundary.position - start_boundary.position},
               end_boundary.end,
               age,
               verifier_.create_read_ahead(segment, start_boundary, end_boundary)};
}

Result<std::optional<TimedOffset>> Log::find_offset_by_timestamp(Timestamp min_timestamp) {
  for (const auto& segment : log_.segments.get_segments_from(log_.get_log_start_offset())) {
    auto lookup_result = run_lookup(
        *segment, [&] { return segment->find_offset_by_timestamp(min_timestamp, log_.get_log_start_offset()); });
    if (get_error_code(lookup_result) == ErrorCode::would_block) segment->verified_ranges.reset();
    if (!lookup_result) return lookup_result;
    // The leader epoch in a batch has no CRC.
    if (*lookup_result)
      return TimedOffset{(*lookup_result)->offset, (*lookup_result)->timestamp,
                         log_.epochs.get_epoch_at((*lookup_result)->offset)};
  }
  return std::nullopt;
}

Result<std::optional<TimedOffset>> Log::find_max_timestamp() {
  Timestamp max_timestamp = -1;
  for (const auto& segment : log_.segments.get_segments_from(log_.get_log_start_offset())) {
    max_timestamp =
        std::max(max_timestamp,
                 MQ_TRY(run_lookup(*segment, [&] { return segment->get_max_timestamp(log_.get_log_start_offset()); })));
  }
  if (max_timestamp < 0) return std::nullopt;
  return find_offset_by_timestamp(max_timestamp);
}

void Log::on_high_watermark(Offset high_watermark) {
  log_.high_watermark = std::max(log_.high_watermark, high_watermark);
  log_.producers.on_high_watermark(high_watermark);
}

Result<> Log::truncate_fully_and_start_at(Offset start_offset,
                                          const std::vector<ProducerEntry>& preceding_producer_entries) {
  MQ_TRY(log_.check_usable());
  return recreate_at(start_offset, start_offset, preceding_producer_entries);
}

std::vector<ProducerEntry> Log::get_producers_before_start() const {
  return select_producers_before(log_.producers.get_entries(), log_.get_log_start_offset());
}

Result<> Log::recreate_at(Offset base_offset, Offset start_offset,
                          const std::vector<ProducerEntry>& preceding_producer_entries) {
  interrupt_tasks();
  MQ_TRY(release_segments(log_.context.write_ahead_log, *log_.directory));
  const PersistentLogState previous_state = log_.state;
  log_.state = {.start = start_offset,
                .purged_offset = base_offset < start_offset ? previous_state.purged_offset : Offset(0),
                .invalidated_high_watermark = std::max(
                    {previous_state.invalidated_high_watermark, log_.high_watermark, log_.get_log_end_offset()}),
                .is_truncating_fully = true};
  if (auto store_result = flusher_.store_log_state(); !store_result) {
    log_.state = previous_state;
    return get_error_code(store_result) == ErrorCode::disk_full ? store_result : log_.fail_on_error(store_result);
  }

  log_.segments = {};
  log_.segments.add_segment(log_.make_segment(base_offset));
  log_.epochs = {};
  log_.producers = ProducerStateManager(preceding_producer_entries);
  log_.high_watermark = {};
  log_.state.is_truncating_fully = false;
  append_clock_.set_loaded_end_offset(start_offset);
  flusher_.reset_to(start_offset);
  verifier_.end_scrub_pass();
  cleaner_.discard_pending_swap();
  MQ_TRY(log_.fail_on_error(log_.directory->remove_all_files()));
  MQ_TRY(log_.fail_on_error(log_.get_active_segment().create_files()));
  if (!preceding_producer_entries.empty()) {
    MQ_TRY(log_.fail_on_error(log_.context.disk.replace_file(
        log_.directory->get_file_path(base_offset, suffix::snapshot), encode_snapshot(preceding_producer_entries))));
  }
  return log_.fail_on_error(flusher_.store_log_state());
}

Result<env::Path> Log::copy_loaded_tail(Offset start_offset) {
  MQ_TRY(log_.check_usable());
  start_offset = std::max(start_offset, log_.get_log_start_offset());
  if (start_offset >= append_clock_.get_loaded_end_offset()) return env::Path();
  const std::size_t first_index = log_.segments.find_index(start_offset);
  const auto boundary = log_.segments[first_index]->find_last_boundary(start_offset);
  if (!boundary) log_.record_error(boundary.error());
  std::uint64_t position = MQ_TRY(boundary).position;
  env::Path path = log_.directory->get_torn_path(log_.segments[first_index]->get_base_offset(), position,
                                                 log_.context.clock.get_wall_time());
  const auto copy_result = [&]() -> Result<> {
    const auto torn_file = MQ_TRY(log_.context.disk.open(path, env::OpenMode::replace));
    for (const auto& segment : log_.segments.get_segments_from(start_offset)) {
      const auto file = segment->open_log();
      if (!file) log_.record_error(file.error());
      MQ_TRY(copy_range(*MQ_TRY(file), std::exchange(position, 0), segment->size(), *torn_file,
                        MQ_TRY(torn_file->size())));
    }
    MQ_TRY(torn_file->sync());
    return log_.directory->sync_directory();
  }();
  if (copy_result) return path;
  std::ignore = log_.context.disk.remove(path);
  return make_error(copy_result.error());
}

Result<> Log::truncate_to(Offset end_offset) {
  MQ_TRY(log_.check_usable());
  if (end_offset >= log_.get_log_end_offset()) {
    log_.epochs.truncate_from_end(log_.get_log_end_offset());
    return {};
  }
  if (end_offset < log_.get_log_start_offset()) return truncate_fully_and_start_at(std::max(end_offset, Offset(0)));
  interrupt_tasks();
  MQ_TRY(cleaner_.complete_pending_swap());
  const std::size_t segment_index = log_.segments.find_index(end_offset);
  const auto truncate_result = [&]() -> Result<> {
    auto boundary = log_.segments[segment_index]->find_last_boundary(end_offset);
    if (get_error_code(boundary) == ErrorCode::corrupt_data) {
      MQ_TRY(log_.segments[segment_index]->rebuild_indexes(log_.config.index_interval_bytes));
      boundary = log_.segments[segment_index]->find_last_boundary(end_offset);
    }
    if (MQ_TRY(boundary).end < log_.get_log_start_offset())
      return truncate_fully_and_start_at(log_.get_log_start_offset(), get_producers_before_start());
    // A corrupt base offset in the first batch to be removed could have moved the boundary.
    MQ_TRY(log_.segments[segment_index]->for_each_batch(boundary->position, log_.segments[segment_index]->size(),
                                                        [](record::Batch, std::uint64_t) { return false; }));
    return truncate_segments(segment_index, *boundary, MQ_TRY(log_.rebuild_producer_state(segment_index, *boundary)));
  }();
  if (!truncate_result) log_.record_error(truncate_result.error());
  return truncate_result;
}

// Invalidates the high watermark and the checkpoints beyond `boundary.end` before truncating the segment files.
Result<> Log::truncate_segments(std::size_t segment_index, Boundary boundary, ProducerStateManager producers) {
  MQ_TRY(release_segments(log_.context.write_ahead_log, *log_.directory));
  if (log_.high_watermark > boundary.end || log_.state.compacted_end_offset > boundary.end) {
    log_.state.invalidated_high_watermark = std::max(log_.state.invalidated_high_watermark, log_.high_watermark);
    log_.state.compacted_end_offset = std::min(log_.state.compacted_end_offset, boundary.end);
    MQ_TRY(flusher_.store_log_state());
  }
  const auto recovery_point = MQ_TRY(log_.directory->read_checkpoint(Checkpoint::durable_file));
  const Offset base_offset = log_.segments[segment_index]->get_base_offset();
  const bool moves_recovery_point =
      recovery_point && (recovery_point->end > boundary.end || recovery_point->segment > base_offset);
  if (moves_recovery_point) MQ_TRY(flusher_.create_checkpoint_task(CheckpointType::durable)->run_synchronously());
  MQ_TRY(flusher_.remove_sync_mark());

  return log_.fail_on_error([&]() -> Result<> {
    log_.segments.retain_first_segments(segment_index + 1);
    MQ_TRY(log_.get_active_segment().truncate_to(boundary));
    log_.epochs.truncate_from_end(boundary.end);
    log_.producers = std::move(producers);
    log_.high_watermark = std::min(log_.high_watermark, boundary.end);
    append_clock_.set_loaded_end_offset(std::min(append_clock_.get_loaded_end_offset(), boundary.end));
    flusher_.truncate_to(boundary.end);
    MQ_TRY(log_.context.disk.remove(log_.directory->get_file_path(Checkpoint::hint_file)));
    if (moves_recovery_point) {
      MQ_TRY(log_.directory->execute_work({.recovery_point = encode_state(flusher_.make_checkpoint())},
                                          log_.directory->get_generation()));
    }
    log_.directory->invalidate_recovery_hint();
    if (MQ_TRY(log_.directory->remove_files([&](const SegmentFileName& name) {
          return name.base > base_offset && !name.suffix.ends_with(suffix::torn);
        }))) {
      MQ_TRY(log_.directory->sync_directory());
    }
    MQ_TRY(appender_.truncate_active_file());
    DiskWork work;
    for (const IndexFile* index : log_.get_active_segment().get_indexes()) index->plan_truncation(work.file_writes);
    return log_.directory->execute_work(work, log_.directory->get_generation());
  }());
}

std::unique_ptr<MaintenanceTask> Log::create_maintenance_task(Offset high_watermark, MaintenanceScope scope) {
  if (!log_.is_usable()) return nullptr;
  const Instant now = log_.context.clock.now();
  if (now >= next_file_release_time_) {
    // Reopening a file costs less than tracking which files are in use.
    next_file_release_time_ = now + release_interval;
    if (!log_.check_segment_exists(log_.get_active_segment())) return nullptr;
    std::ignore = append_clock_.get_wall_time();
    if (now - append_clock_.get_last_forward_step_time() >= clock_step_write_delay)
      append_clock_.store_modification_times();
    const bool is_idle = std::exchange(bytes_at_release_, log_.progress.bytes) == log_.progress.bytes;
    for (const auto& segment : log_.segments) {
      if (is_idle || segment.get() != &log_.get_active_segment()) segment->release_files();
      if (segment->verified_ranges && segment->verified_ranges->is_empty(now)) segment->verified_ranges.reset();
    }
    if (is_idle) log_.get_active_segment().clear_recent_boundaries();
  }
  if (cleaner_.is_swap_pending()) return now >= log_.next_retry ? cleaner_.complete_swap() : nullptr;
  // Retention runs first, even during a retry backoff, because it frees space on a full disk.
  if (scope >= MaintenanceScope::retention) {
    if (auto task = cleaner_.delete_old_segments(high_watermark, append_clock_.get_wall_time())) return task;
  }
  if (now < log_.next_retry) return nullptr;
  if (const auto checkpoint_type = flusher_.get_due_checkpoint_type(now))
    return flusher_.create_checkpoint_task(*checkpoint_type);
  if (cleaner_.is_compacting()) return cleaner_.continue_compaction();
  return scope == MaintenanceScope::compaction
             ? cleaner_.begin_compaction(high_watermark, append_clock_.get_wall_time())
             : nullptr;
}

Result<> Log::finish_maintenance() {
  MQ_TRY(log_.check_usable());
  interrupt_tasks();
  std::ignore = append_clock_.get_wall_time();
  append_clock_.store_modification_times();
  return cleaner_.complete_pending_swap();
}

Result<> Log::close() {
  MQ_TRY(finish_maintenance());
  return flusher_.close();
}

Result<> Log::prepare_close() {
  MQ_TRY(finish_maintenance());
  return flusher_.prepare_close();
}

Result<> Log::close_synced_log() {
  MQ_TRY(log_.check_usable());
  return flusher_.promote_hint();
}

}  // namespace mq::storage
