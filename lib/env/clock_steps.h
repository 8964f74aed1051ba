#pragma once
#include "env/clock.h"

namespace mq::env {

// Detects steps of the wall clock relative to the monotonic clock.
class ClockStepDetector {
 public:
  explicit ClockStepDetector(const Clock& clock)
      : clock_(clock), wall_offset_ms_(get_wall_offset_ms(clock.get_wall_time())) {}

  // Returns the sum of the steps since construction or the last take_step_sum_ms(), or 0 if its magnitude is at most
  // `min_step_ms`. `now` is the wall time.
  [[nodiscard]] std::int64_t get_step_sum_ms(Timestamp now) const {
    const std::int64_t step_sum_ms = get_wall_offset_ms(now) - wall_offset_ms_;
    return step_sum_ms > min_step_ms || step_sum_ms < -min_step_ms ? step_sum_ms : 0;
  }
  [[nodiscard]] std::int64_t take_step_sum_ms(Timestamp now) {
    const std::int64_t step_sum_ms = get_step_sum_ms(now);
    wall_offset_ms_ += step_sum_ms;
    return step_sum_ms;
  }

 private:
  static constexpr std::int64_t min_step_ms = 10'000;

  [[nodiscard]] std::int64_t get_wall_offset_ms(Timestamp now) const {
    return now - clock_.now().time_since_epoch() / 1ms;
  }

  const Clock& clock_;
  std::int64_t wall_offset_ms_;
};

}  // namespace mq::env
