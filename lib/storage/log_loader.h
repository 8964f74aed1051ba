#pragma once
#include "storage/log.h"

namespace mq::storage {

// Recovers a Log from its directory, after a clean shutdown or a crash. See Log::open().
class LogLoader {
 public:
  LogLoader(Log& log, const std::atomic<bool>* stop_flag)
      : owner_(log),
        log_(log.log_),
        flusher_(log.flusher_),
        appender_(log.appender_),
        directory_(*log_.directory),
        stop_flag_(stop_flag) {}

  [[nodiscard]] Result<> load_log(Offset known_synced_offset);

 private:
  [[nodiscard]] Result<> finish_interrupted_changes();
  [[nodiscard]] Result<> list_segments();
  [[nodiscard]] Result<> repair_topic_id();
  [[nodiscard]] Result<> read_topic_id();
  [[nodiscard]] Result<bool> resume_from(const std::optional<Checkpoint>& checkpoint);
  [[nodiscard]] static bool matches_abort_checksum(const Checkpoint& checkpoint, const Segment& segment);
  [[nodiscard]] Result<> start_from_first_segment();
  [[nodiscard]] Result<> replay_segments();
  [[nodiscard]] bool has_expected_position(const ScanResult& scan_result, bool is_last_segment) const;
  [[nodiscard]] Result<bool> replay_active_segment(bool is_last);
  static void raise_last_append(Segment& segment, Timestamp min_timestamp);
  [[nodiscard]] Result<> find_discarded_end_offset();
  [[nodiscard]] Result<> remove_crash_artifacts();
  [[nodiscard]] Result<> remove_zero_tail();
  void keep_torn_tail(env::File& file, std::uint64_t size);
  [[nodiscard]] Result<> sync_recovered_state();
  [[nodiscard]] env::Path get_torn_path(Offset base_offset, std::uint64_t position) const;
  [[nodiscard]] bool is_stop_requested() const;
  [[nodiscard]] std::unexpected<Error> make_cancelled_error() const;

  Log& owner_;
  LocalLog& log_;
  LogFlusher& flusher_;
  LogAppender& appender_;
  LogDirectory& directory_;
  const std::atomic<bool>* stop_flag_;
  std::vector<env::DirectoryEntry> files_;
  std::vector<Offset> base_offsets_;
  std::optional<Checkpoint> recovery_point_;
  std::optional<Checkpoint> hint_;
  SyncMark sync_mark_;  // The offsets in `sync_mark_` are invalid if the log has no sync mark.
  Timestamp resumed_last_append_ = 0;
  Offset known_durable_offset_;  // All records below this offset have been synced.
  bool has_resumed_ = false;
  bool is_hint_stale_ = false;
  bool has_zero_tail_ = false;  // Only zeros follow the batches of the active segment.
  bool is_at_recovery_point_ = false;
};

}  // namespace mq::storage
