#pragma once
#include "storage/maintenance_task.h"
#include "storage/write_ahead_format.h"

namespace mq::storage {

enum class CheckpointType { hint, durable };
enum class SyncTarget { segment, write_ahead_log };

// The end of the batches that a log has added to the write-ahead log.
struct WriteAheadPosition {
  LogDirectory::Generation generation = 0;
  Offset end_offset;
};

// Syncs a log's records, writes its indexes and checkpoints, and tracks how much of it is durable.
class LogFlusher {
 public:
  explicit LogFlusher(LocalLog& log) : log_(log) {}

  [[nodiscard]] Offset get_synced_offset() const {
    return log_.config.sync ? synced_offset_ : log_.get_log_end_offset();
  }
  // Segments below this offset precede the segment of the recovery point, and their transactions end before the
  // recovery point.
  [[nodiscard]] Offset get_compactable_end_offset() const { return compactable_end_offset_; }
  [[nodiscard]] std::uint64_t get_bytes_since_recovery_point() const {
    return log_.progress.bytes - recovery_point_progress_.bytes;
  }

  // Must be called after `batches` have been written to the active segment, and before they are added to it.
  void record_append(std::string_view batches);
  [[nodiscard]] bool needs_sync() const;
  [[nodiscard]] SyncTarget get_sync_target() const;
  [[nodiscard]] std::optional<WriteAheadPosition> begin_write_ahead();
  void finish_write_ahead(const WriteAheadPosition& position);
  [[nodiscard]] std::unique_ptr<MaintenanceTask> create_sync_task();
  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> create_record_sync_task();
  [[nodiscard]] Checkpoint make_checkpoint() const;
  [[nodiscard]] std::optional<CheckpointType> get_due_checkpoint_type(Instant now);
  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> create_checkpoint_task(CheckpointType checkpoint_type);

  // These functions block on the disk.
  [[nodiscard]] Result<> store_log_state();
  [[nodiscard]] Result<> remove_sync_mark();
  [[nodiscard]] Result<> sync_first_segment_name();
  [[nodiscard]] Result<> close();
  [[nodiscard]] Result<> prepare_close();
  [[nodiscard]] Result<> promote_hint();

  // These functions update the tracked state after a recovery or a truncation.
  void set_stored_epochs(std::vector<EpochStart> epochs) { stored_epochs_ = std::move(epochs); }
  void set_synced_offset(Offset offset) { synced_offset_ = offset; }
  void resume_from(const Checkpoint& recovery_point);
  void reset_to(Offset start_offset);
  void truncate_to(Offset end_offset);

 private:
  // The batches from `start_offset` to the log end offset.
  struct UnsyncedAppend {
    Offset start_offset;
    AppendEntry entry;
  };

  [[nodiscard]] bool needs_state_sync() const;
  [[nodiscard]] SyncMark make_sync_mark() const;

  LocalLog& log_;
  Offset synced_offset_{0};
  std::unique_ptr<UnsyncedAppend> unsynced_append_;
  bool can_be_recreated_ = false;        // The write-ahead log may hold the first batch of the log.
  Offset last_durably_created_segment_;  // Base offset of the last segment whose directory entry is durable.
  Offset compactable_end_offset_;
  std::vector<EpochStart> stored_epochs_;
  Progress hint_progress_;
  Progress recovery_point_progress_;
  Instant next_hint_;
  Instant next_sync_;
  std::optional<Instant> first_unsaved_change_time_;
};

}  // namespace mq::storage
