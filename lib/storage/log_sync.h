#pragma once
#include "storage/log_directory.h"

namespace mq::storage {

// From this many logs on, one sync of the file system is cheaper than the syncs of their files.
inline constexpr std::size_t min_logs_for_file_system_sync = 256;

// The syncs that make a log's segments independent of the write-ahead log. They need no lock.
struct LogSync {
  std::shared_ptr<LogDirectory> directory;
  std::vector<FileSync> files;
  bool syncs_directory = false;
  // Stored after the syncs, unless the log has been truncated since `generation`. Recovery needs the mark to detect
  // corruption in the batches that the write-ahead log can no longer restore.
  std::optional<SyncMark> mark;
  LogDirectory::Generation generation = 0;

  // Succeeds if the files have been removed, since nothing is left to make durable.
  [[nodiscard]] Result<> sync_files() const;
  void store_mark() const;
};

// Syncs a few logs at a time, which leaves the disk available to other syncs. Fails with ErrorCode::cancelled once
// `stop_flag` is set.
[[nodiscard]] Result<> sync_logs_gradually(const std::vector<LogSync>& logs, const std::atomic<bool>& stop_flag);
// Syncs `logs` in the shortest time.
[[nodiscard]] Result<> sync_logs(env::Disk& disk, const std::vector<LogSync>& logs);

}  // namespace mq::storage
