#pragma once
#include "storage/append_clock.h"
#include "storage/log_flusher.h"

namespace mq::storage {

// Writes batches to a log's active segment, and rolls it.
class LogAppender {
 public:
  LogAppender(LocalLog& log, AppendClock& clock, LogFlusher& flusher)
      : log_(log), append_clock_(clock), flusher_(flusher) {}

  [[nodiscard]] bool has_capacity(record::Batch batch, std::uint64_t pending_bytes, Timestamp now) const;
  [[nodiscard]] bool would_block(std::uint64_t byte_count);
  [[nodiscard]] bool is_roll_due(Timestamp now) const;
  [[nodiscard]] Result<> roll_segment();
  void activate_segment(std::unique_ptr<Segment> segment);
  [[nodiscard]] Result<> write_batches(std::string_view batches, Timestamp now, Millis age = {});
  // Updates the indexes, epochs and producers for a batch that is in the active segment's file.
  void apply_batch(record::Batch batch, Timestamp now);
  [[nodiscard]] Result<> truncate_active_file();

 private:
  LocalLog& log_;
  AppendClock& append_clock_;
  LogFlusher& flusher_;
  Instant next_unlink_check_;
};

}  // namespace mq::storage
