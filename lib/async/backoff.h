#pragma once
#include <algorithm>
#include <chrono>

#include "base/types.h"

namespace mq::async {

// Exponential retry backoff.
class Backoff {
 public:
  // The default maximum is short, because a new leader is often ready within milliseconds.
  Backoff() = default;
  Backoff(Duration initial_delay, Duration max_delay, double multiplier = 2)
      : initial_delay_(initial_delay), max_delay_(max_delay), multiplier_(multiplier) {}

  // Returns `initial_delay` first, and then the previous delay times `multiplier`, up to `max_delay`.
  [[nodiscard]] Duration get_next_delay() {
    if (last_delay_ == Duration::zero()) return last_delay_ = initial_delay_;
    return last_delay_ = std::min(std::chrono::duration_cast<Duration>(last_delay_ * multiplier_), max_delay_);
  }
  void reset() { last_delay_ = {}; }

 private:
  Duration initial_delay_ = 2ms;
  Duration max_delay_ = 100ms;
  double multiplier_ = 1.5;
  Duration last_delay_{};
};

}  // namespace mq::async
