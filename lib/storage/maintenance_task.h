#pragma once
#include <functional>

#include "storage/local_log.h"

namespace mq::storage {

// Disk work that runs without the partition's lock. A task is created under the lock. run_disk_work() is called without
// the lock, while the log may change, and apply_result() is called under the lock. After an error the log retries
// later, unless it has failed.
class MaintenanceTask {
 public:
  virtual ~MaintenanceTask() = default;
  // Starts write-back. Call start_writeback() on all tasks of a group commit before calling run_disk_work() on any
  // task.
  virtual void start_writeback() {}
  virtual void run_disk_work() = 0;
  [[nodiscard]] virtual Result<> apply_result() = 0;
  // Valid only for a scrub task, after run_disk_work().
  [[nodiscard]] virtual std::uint64_t get_bytes_read() const { return 0; }
};

// Executes `work` and `action` without the lock, and `on_success` with the lock held.
class LogMaintenanceTask final : public MaintenanceTask {
 public:
  // After an error, `retry_time` is set to delay the retry.
  LogMaintenanceTask(LocalLog& log, Instant& retry_time)
      : directory(log.directory), generation(directory->get_generation()), log_(log), retry_time_(retry_time) {}

  const std::shared_ptr<LogDirectory> directory;
  const LogDirectory::Generation generation;
  DiskWork work;
  std::function<Result<>(LogMaintenanceTask&)> action;
  std::function<Result<>()> on_success;
  std::uint64_t bytes_read = 0;

  [[nodiscard]] bool is_cancelled() const { return generation != directory->get_generation(); }

  void start_writeback() override { std::ranges::for_each(work.file_syncs, &FileSync::start_writeback); }

  void run_disk_work() override {
    result_ = directory->execute_work(work, generation);
    if (result_ && action) result_ = action(*this);
  }

  Result<> apply_result() override {
    // The log may no longer exist, but a failed sync must still be reported.
    if (is_cancelled()) return directory->has_sync_failed() ? result_ : Result<>{};
    if (result_) log_.record_stored_state(work);
    if (result_ && on_success) result_ = on_success();
    if (result_) return {};
    retry_time_ = log_.context.clock.now() + 1s;
    if (result_.error().code != ErrorCode::not_found) {
      log_.record_error(result_.error());
    } else {
      // A compaction may have removed the file since the task was created.
      for (const auto& segment : log_.segments) std::ignore = log_.check_segment_exists(*segment);
    }
    return result_;
  }

  [[nodiscard]] std::uint64_t get_bytes_read() const override { return bytes_read; }

  // Runs and finishes the task, for callers that hold the lock and may block.
  [[nodiscard]] Result<> run_synchronously() {
    run_disk_work();
    return apply_result();
  }

 private:
  LocalLog& log_;
  Instant& retry_time_;
  Result<> result_;
};

}  // namespace mq::storage
