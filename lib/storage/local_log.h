#pragma once
#include "storage/leader_epoch_cache.h"
#include "storage/log_config.h"
#include "storage/log_directory.h"
#include "storage/log_segments.h"
#include "storage/producer_state_manager.h"

namespace mq::storage {

// Change counters, which measure the lag of a checkpoint.
struct Progress {
  std::uint64_t changes = 0;
  std::uint64_t bytes = 0;
};

// The contents of one log, which the components of Log share.
struct LocalLog {
  Context context;
  LogConfig config;
  std::shared_ptr<LogDirectory> directory;
  Uuid topic_id;
  LogSegments segments;
  LeaderEpochCache epochs;
  ProducerStateManager producers;
  Offset high_watermark;  // The maximum high watermark that has been reported.
  Progress progress;
  Instant next_retry;  // The earliest time at which a failed maintenance task is retried.

  PersistentLogState state;
  PersistentLogState stored_state;
  std::uint64_t state_version = 0;
  std::uint64_t stored_state_version = 0;

  [[nodiscard]] Segment& get_active_segment() const { return segments.get_last_segment(); }
  [[nodiscard]] Offset get_log_start_offset() const { return state.start; }
  [[nodiscard]] Offset get_log_end_offset() const {
    return std::max(get_active_segment().get_end_offset(), state.start);
  }
  [[nodiscard]] Offset get_last_stable_offset(Offset reported_high_watermark) const;
  [[nodiscard]] Result<std::vector<AbortedTransaction>> collect_aborted_transactions(Offset start_offset,
                                                                                     Offset end_offset);
  [[nodiscard]] std::unique_ptr<Segment> make_segment(Offset base_offset) const;
  void increment_log_start_offset(Offset start_offset);
  void update_purged_offset(Offset offset) { state.purged_offset = std::max(state.purged_offset, offset); }

  // Adds the write of `state` to `work`. Pass `work` to record_stored_state() after executing `work`.
  void add_log_state(DiskWork& work);
  void record_stored_state(const DiskWork& work);

  [[nodiscard]] Result<ProducerStateManager> read_snapshot(Offset base_offset) const;
  [[nodiscard]] Result<ProducerStateManager> rebuild_producer_state(std::size_t segment_index, Boundary boundary);

  [[nodiscard]] bool is_usable() const {
    return directory->get_fault() == LogFault::none && !directory->is_abandoned();
  }
  [[nodiscard]] Result<> check_usable() const;
  // Takes the log offline if `error` reports a corrupt or missing file.
  void record_error(const Error& error);
  // Takes the log offline after any error.
  [[nodiscard]] Result<> fail_on_error(Result<> result);
  [[nodiscard]] Result<> check_segment_exists(Segment& segment);
};

// Calls WriteAheadLog::release_segments() for the log in `directory`, unless `write_ahead_log` is null.
[[nodiscard]] Result<> release_segments(WriteAheadLog* write_ahead_log, const LogDirectory& directory,
                                        Offset end_offset = Offset(std::numeric_limits<std::int64_t>::max()));

}  // namespace mq::storage
