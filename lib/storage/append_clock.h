#pragma once
#include "env/clock_steps.h"
#include "storage/local_log.h"

namespace mq::storage {

// Maintains the append times that retention and expiry use, which must survive a wrong or stepped wall clock.
class AppendClock {
 public:
  explicit AppendClock(LocalLog& log) : log_(log), clock_steps_(log.context.clock) {}

  // Must be called after the log has been loaded.
  void initialize_append_times();
  [[nodiscard]] Timestamp get_wall_time();
  [[nodiscard]] std::optional<Millis> get_clock_offset() const;
  [[nodiscard]] bool is_clock_trusted() const {
    return !log_.context.clock_skew || log_.context.clock_skew->is_clock_trusted();
  }
  [[nodiscard]] Timestamp get_horizon_time(Timestamp now) const;
  void record_append_time(env::File& file, Timestamp append_time);
  void store_modification_times();
  [[nodiscard]] bool is_from_next_segment(Timestamp append_time, Millis age) const;

  // Batches below this offset were appended by an earlier process.
  [[nodiscard]] Offset get_loaded_end_offset() const { return loaded_end_offset_; }
  void set_loaded_end_offset(Offset offset) { loaded_end_offset_ = offset; }
  [[nodiscard]] Instant get_last_write_time() const { return last_write_; }
  [[nodiscard]] Instant get_last_forward_step_time() const { return last_forward_step_; }

 private:
  void apply_clock_step(std::int64_t step_ms, Timestamp now);

  LocalLog& log_;
  env::ClockStepDetector clock_steps_;
  Offset loaded_end_offset_;
  bool has_known_offset_ = false;
  std::int64_t step_sum_ms_ = 0;  // The sum of the clock steps since the clock offset was first known.
  std::int64_t horizon_lag_ms_ = 0;
  Instant last_forward_step_;
  Instant last_write_;
};

}  // namespace mq::storage
