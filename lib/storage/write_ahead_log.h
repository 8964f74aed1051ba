#pragma once
#include <limits>
#include <unordered_map>

#include "storage/log_sync.h"
#include "storage/write_ahead_files.h"

namespace mq::storage {

class MaintenanceTask;

// Makes small appends to any number of logs durable with one sync. It holds a copy of each until a checkpoint has
// synced the segment itself. A log whose append it does not accept syncs its own segment. Thread-safe.
class WriteAheadLog {
 public:
  static constexpr Offset all_segments{std::numeric_limits<std::int64_t>::max()};

  // `directory` must hold no file of an earlier process; see replay_write_ahead_log(). If `max_bytes` is too small for
  // one block in each file, no append is accepted.
  WriteAheadLog(env::Disk& disk, env::Clock& clock, const env::Path& directory, std::uint64_t max_bytes);

  // A larger append is cheaper to sync in its segment than to write twice.
  [[nodiscard]] std::size_t get_max_append_size() const { return max_append_size_; }
  // Adds `entry`, which `segment_file` of `directory` already holds, to the next block. `mark` is the position after
  // it. Returns false if this log is full or has failed. Does not block.
  [[nodiscard]] bool add_append(const AppendEntry& entry, const std::shared_ptr<LogDirectory>& directory,
                                const CachedFile& segment_file, SyncMark mark);
  // Makes all entries durable. After a failure, none is accepted until a checkpoint has recycled all files.
  [[nodiscard]] Result<> sync_entries();

  // Syncs the segments of `partition` that start below `end_offset`, and durably discards their entries. Must be called
  // before such a segment is truncated, replaced or removed, since a replay would undo the change.
  [[nodiscard]] Result<> release_segments(const std::string& partition, Offset end_offset = all_segments);
  // Discards the entries of a log that is being deleted, durably with the next sync_discards(). Does not block.
  void discard_entries(const std::string& partition);
  [[nodiscard]] Result<> sync_discards(const std::string& partition);

  // Returns the checkpoint or the file creation that is due, or null. At most one task may exist at a time.
  [[nodiscard]] std::unique_ptr<MaintenanceTask> create_maintenance_task();
  // Syncs all segments that have entries, and removes all files. No append is accepted afterwards.
  [[nodiscard]] Result<> close();

 private:
  class Task;

  struct DirtySegment {
    Offset base_offset;
    FileSync file;
    // The blocks of the segment's first and last entries.
    std::uint64_t first_sequence = 0;
    std::uint64_t last_sequence = 0;
    std::uint64_t last_entry_number = 0;
  };
  // A log that has entries in the live files.
  struct DirtyLog {
    std::shared_ptr<LogDirectory> directory;
    std::vector<DirtySegment> segments;
    SyncMark mark;
    LogDirectory::Generation generation = 0;
    LeaderEpoch durable_mark_epoch;  // The last epoch of a sync mark that a checkpoint has made durable.
  };
  // Once `logs` are synced, the blocks up to `sequence` are obsolete.
  struct PendingCheckpoint {
    std::vector<LogSync> logs;
    std::uint64_t sequence = 0;
  };

  [[nodiscard]] bool is_writable() const { return !has_failed_ && !is_closed_; }
  [[nodiscard]] LogSync make_log_sync(const DirtyLog& log, Offset end_offset) const;
  void add_entry(std::uint32_t type_index, const auto& entry);
  void discard_entries_locked(const std::string& partition, Offset end_offset);
  void complete_discards(std::uint64_t sequence);
  [[nodiscard]] bool is_checkpoint_due() const;
  [[nodiscard]] PendingCheckpoint begin_checkpoint(bool includes_active_file);
  [[nodiscard]] Result<> finish_checkpoint(const PendingCheckpoint& checkpoint);
  [[nodiscard]] Result<> checkpoint_all_entries();

  env::Disk& disk_;
  env::Clock& clock_;
  const std::uint64_t file_size_;
  const std::size_t max_append_size_;
  WriteAheadFiles files_;

  std::mutex write_mutex_;  // Held while a block is written, and taken before `mutex_`.
  Buffer written_block_;

  mutable std::mutex mutex_;
  bool has_failed_ = false;
  std::atomic<bool> is_closed_ = false;
  codec::Frame pending_block_;
  std::uint64_t pending_sequence_ = 1;
  std::uint64_t recycled_sequence_ = 0;
  std::uint64_t entry_count_ = 0;
  std::unordered_map<std::string, std::uint64_t> pending_discards_;  // The block of each that is not durable yet.
  std::unordered_map<std::string, DirtyLog> dirty_logs_;
  Instant next_full_checkpoint_time_;
  Instant retry_time_;  // The earliest time for a task, or for an append, after a failure.
};

}  // namespace mq::storage
