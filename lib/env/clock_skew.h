#pragma once
#include <atomic>
#include <limits>
#include <optional>

#include "base/types.h"
#include "env/clock.h"

namespace mq::env {

// The offset of this node's wall clock from the clocks of a majority of the brokers. Thread-safe.
class ClockSkew {
 public:
  // Returns zero if the clocks agree, a positive offset if the local clock is ahead, and null while no majority is
  // known to agree on the time.
  [[nodiscard]] std::optional<Millis> get_offset() const {
    const std::int64_t offset_ms = offset_ms_.load(std::memory_order_relaxed);
    return offset_ms == unknown_ms ? std::nullopt : std::optional(Millis(offset_ms));
  }
  void set_offset(std::optional<Millis> offset) { offset_ms_ = offset ? offset->count() : unknown_ms; }

  // Nothing may be deleted or expired by wall-clock age unless this is true.
  [[nodiscard]] bool is_clock_trusted() const { return get_offset() == Millis(0) && !is_awaiting_correction; }

  // Returns the offset to subtract from a timestamp that determines an expiration. While no majority agrees, the offset
  // is relative to the latest clock, so that nothing expires early regardless of which clock is correct.
  [[nodiscard]] Millis get_correction_offset() const { return get_offset().value_or(Millis(latest_clock_offset_ms_)); }
  void set_latest_clock_offset(Millis offset) { latest_clock_offset_ms_ = offset.count(); }

  // Returns the wall time minus get_correction_offset(). A backward step of `clock` makes the offset stale until the
  // next clock comparison, so the result then advances with the monotonic clock.
  [[nodiscard]] Timestamp get_corrected_time(const Clock& clock) const {
    const Timestamp time = clock.get_wall_time() - get_correction_offset().count();
    const std::int64_t origin_ms = corrected_origin_ms_.load(std::memory_order_relaxed);
    if (origin_ms == unknown_ms) return time;
    const Timestamp expected_time = origin_ms + clock.now().time_since_epoch() / Millis(1);
    return expected_time - time > step_tolerance_ms ? expected_time : time;
  }
  // `origin_ms` is the corrected time minus the monotonic time at the latest clock comparison, or null for a single
  // broker.
  void set_corrected_origin(std::optional<std::int64_t> origin_ms) {
    corrected_origin_ms_ = origin_ms.value_or(unknown_ms);
  }

  // False for a single broker, whose offset is zero without any comparison.
  std::atomic<bool> has_other_clocks = false;
  // True while a single broker gives NTP or the operator time to correct a clock that may have jumped ahead.
  std::atomic<bool> is_awaiting_correction = false;

 private:
  static constexpr std::int64_t unknown_ms = std::numeric_limits<std::int64_t>::min();
  static constexpr std::int64_t step_tolerance_ms = 1000;
  std::atomic<std::int64_t> offset_ms_ = 0;
  std::atomic<std::int64_t> corrected_origin_ms_ = unknown_ms;
  std::atomic<std::int64_t> latest_clock_offset_ms_ = 0;
};

}  // namespace mq::env
