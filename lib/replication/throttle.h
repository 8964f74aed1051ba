#pragma once
#include <mutex>
#include <utility>

#include "base/types.h"

namespace mq::replication {

// Limits the total rate at which a leader sends to the adding replicas of reassignments. Thread-safe.
class Throttle {
 public:
  // Zero means unlimited.
  void set_rate(std::int64_t bytes_per_second) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(rate_, bytes_per_second) != rate_) next_send_time_ = {};
  }
  [[nodiscard]] std::int64_t get_rate() const {
    const std::lock_guard lock(mutex_);
    return rate_;
  }
  [[nodiscard]] Instant get_next_send_time() const {
    const std::lock_guard lock(mutex_);
    return next_send_time_;
  }
  void record_bytes(std::size_t byte_count, Instant now) {
    const std::lock_guard lock(mutex_);
    if (rate_ > 0)
      next_send_time_ = std::max(next_send_time_, now) + Duration(1s) * static_cast<std::int64_t>(byte_count) / rate_;
  }

 private:
  mutable std::mutex mutex_;
  std::int64_t rate_ = 0;
  Instant next_send_time_;
};

}  // namespace mq::replication
