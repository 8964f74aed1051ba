#pragma once
#include <atomic>
#include <set>

#include "replication/replica.h"
#include "replication/retained_copies.h"
#include "replication/watermark_file.h"
#include "storage/write_ahead_log.h"
#include "storage/write_ahead_replay.h"

namespace mq::replication {

// Loads, creates, renames and deletes the partition directories of a data directory. Not thread-safe; it blocks on the
// disk.
class LogManager {
 public:
  LogManager(env::Disk& disk, env::Clock& clock, env::Executor& pool, env::Path directory, std::size_t max_open_files,
             std::uint64_t write_ahead_log_bytes, const env::ClockSkew& clock_skew);

  // Must be called first.
  [[nodiscard]] Result<> load_watermarks();
  [[nodiscard]] const WatermarkFile& get_stored_watermarks() const { return stored_watermark_file_; }
  [[nodiscard]] storage::WriteAheadLog& get_write_ahead_log() { return write_ahead_log_; }

  struct RecoveryOptions {
    storage::LogConfig config;
    bool has_lost_unsynced_data = false;    // The previous process acknowledged without syncing, and crashed.
    bool has_lost_write_ahead_log = false;  // It was removed after a crash.
    const std::atomic<bool>& stop_flag;
  };
  // Replays the write-ahead log, and opens all logs in parallel. `on_complete` receives the replicas that have lost
  // records.
  void recover_logs(RecoveryOptions recovery, Callback<Result<std::vector<PartitionId>>> on_complete);
  // Logs the losses of replicas that `image` assigns to `own_node_id`; other directories were reassigned or deleted.
  void report_lost_replicas(const metadata::Image& image, NodeId own_node_id) const;
  // Fails if the logs or the watermarks show metadata that is newer than `image`, which is at `metadata_index` and
  // holds this process's registration.
  [[nodiscard]] Result<> check_metadata_is_current(const metadata::Image& image, std::uint64_t metadata_index,
                                                   NodeId own_node_id) const;
  // Removes or renames the directories that `image` does not assign to `own_node_id`. Only a record of the deletion or
  // the reassignment permits deleting a directory.
  void remove_stray_directories(const metadata::Image& image, NodeId own_node_id, const std::set<Uuid>& deleted_topics);

  struct OpenedLog {
    std::unique_ptr<storage::Log> log;
    Offset high_watermark;
  };
  // Returns the recovered log, or a new log. Fails with ErrorCode::corrupt_data until a corrupt directory is renamed.
  [[nodiscard]] Result<OpenedLog> open(const TopicPartition& name, Uuid topic, const storage::LogConfig& config);
  [[nodiscard]] bool has_unopened_log(const TopicPartition& name) const;
  [[nodiscard]] bool has_lost_all_segments(const TopicPartition& name);
  // Records that the log that open() returned has been abandoned because of `fault`. open() fails until the log's
  // directory has been renamed.
  void record_fault(const TopicPartition& name, std::string fault);
  void remove_log(const TopicPartition& name);
  void rename_corrupt_directory(const TopicPartition& name, Uuid topic);
  void rename_stray_directory(const TopicPartition& name);
  void remove_topic_copies(const metadata::Topic& deleted_topic);
  [[nodiscard]] std::vector<env::Path> find_stray_replicas() { return retained_copies_.find_stray_replicas(); }
  // Writes `byte_count` bytes to a temporary file in the partition's directory.
  [[nodiscard]] Result<> probe_write(const TopicPartition& name, std::size_t byte_count);

  // `file` lists the open replicas; recovered logs that were never opened keep their entries. The stored generation
  // increases if a watermark has changed, and is at least `file.generation`.
  [[nodiscard]] Result<> store_watermarks(WatermarkFile file);
  // Syncs the logs that were found and never opened, and empties the write-ahead log.
  [[nodiscard]] Result<> close();

 private:
  [[nodiscard]] env::Path get_partition_path(const TopicPartition& name) const {
    return directory_ + '/' + name.to_string();
  }
  [[nodiscard]] Result<std::vector<TopicPartition>> list_partitions();
  [[nodiscard]] std::vector<PartitionId> find_lost_replicas(
      const RecoveryOptions& recovery, const std::vector<storage::IncompleteLog>& incomplete_logs) const;
  [[nodiscard]] Result<env::Path> rename_log_directory(const TopicPartition& name, std::string_view suffix,
                                                       Uuid topic = {});
  void schedule_removal(env::Path path);

  env::Disk& disk_;
  env::Executor& pool_;
  env::Path directory_;
  storage::FileCache file_cache_;
  storage::WriteAheadLog write_ahead_log_;
  storage::Context context_;
  std::map<TopicPartition, Result<std::unique_ptr<storage::Log>>> recovered_logs_;
  WatermarkFile stored_watermark_file_;
  std::set<TopicPartition> removed_logs_;  // Logs that were deleted since the watermarks were last stored.
  RetainedCopies retained_copies_;
  std::vector<PartitionId> lost_replicas_;
  bool has_unsynced_removal_ = false;  // A partition directory was renamed or removed.
};

}  // namespace mq::replication
