#pragma once
#include "storage/log_appender.h"
#include "storage/log_verifier.h"

namespace mq::storage {

class Compaction;

// Schedules a log's retention and compaction, and applies their results. A null task means that nothing is due.
class LogCleaner {
 public:
  LogCleaner(LocalLog& log, AppendClock& clock, LogFlusher& flusher, LogAppender& appender, LogVerifier& verifier)
      : log_(log), append_clock_(clock), flusher_(flusher), appender_(appender), verifier_(verifier) {}

  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> delete_old_segments(Offset high_watermark, Timestamp now);

  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> begin_compaction(Offset high_watermark, Timestamp now);
  [[nodiscard]] bool is_compacting() const { return compaction_ != nullptr; }
  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> continue_compaction();
  void cancel_compaction() { compaction_.reset(); }
  // Cancels the compaction and clears its backoff.
  void reset_compaction();

  [[nodiscard]] bool is_swap_pending() const { return pending_swap_base_.is_valid(); }
  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> complete_swap();
  // Records a swap that recovery has applied.
  void set_pending_swap(Offset base_offset) { pending_swap_base_ = base_offset; }
  // Blocks on the disk.
  [[nodiscard]] Result<> complete_pending_swap();
  void discard_pending_swap() { pending_swap_base_ = {}; }

 private:
  [[nodiscard]] std::size_t count_expired_segments(Offset high_watermark, Timestamp now) const;
  [[nodiscard]] bool is_expired_by_time(const Segment& segment, Timestamp now) const;
  void log_deletions(std::size_t segment_count, Timestamp now) const;
  [[nodiscard]] Result<std::unique_ptr<LogMaintenanceTask>> create_offset_map_task(
      const std::shared_ptr<Compaction>& pass);
  [[nodiscard]] Result<std::unique_ptr<LogMaintenanceTask>> create_rewrite_task(
      const std::shared_ptr<Compaction>& pass);
  [[nodiscard]] std::unique_ptr<LogMaintenanceTask> create_failed_task(Error error);
  [[nodiscard]] Result<> install_swap(const Swap& swap);

  LocalLog& log_;
  AppendClock& append_clock_;
  LogFlusher& flusher_;
  LogAppender& appender_;
  LogVerifier& verifier_;
  std::shared_ptr<Compaction> compaction_;
  Instant next_compaction_;
  bool has_checkpoint_for_compaction_ = false;
  Offset pending_swap_base_;  // Valid from the start of a rewrite until its swap is completed.
  std::vector<std::shared_ptr<env::File>> replaced_files_;  // Closing these files frees their blocks, which is slow.
};

}  // namespace mq::storage
