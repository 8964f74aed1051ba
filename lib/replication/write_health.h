#pragma once
#include <algorithm>
#include <utility>

#include "base/types.h"

namespace mq::replication {

// Tracks whether appends to a replica fail, and when to probe the replica again. An unwritable replica gets no appends
// once it has lost its leadership, so only a probe can show that it has recovered. Performs no I/O and reads no clock.
class WriteHealth {
 public:
  [[nodiscard]] bool is_unwritable() const { return is_unwritable_; }

  // Returns true if the replica was writable until now.
  bool record_failure(std::size_t byte_count, Instant now) {
    probe_size_ = std::clamp(byte_count, min_probe_size, max_probe_size);
    if (std::exchange(is_unwritable_, true)) return false;
    // A probe can succeed where appends still fail, so each repeated failure doubles the delay.
    next_probe_time_ = now + std::min<Duration>(500ms * (1 << std::min(repeated_failure_count_++, 6)), 30s);
    return true;
  }
  void record_append() {
    repeated_failure_count_ = 0;
    next_probe_time_ = {};
  }
  void record_probe_success() { is_unwritable_ = false; }

  // Returns zero if no probe is due.
  [[nodiscard]] std::size_t get_due_probe_size(Instant now) const {
    return is_unwritable_ && now >= next_probe_time_ ? probe_size_ : 0;
  }

 private:
  static constexpr std::size_t min_probe_size = 16 << 10;
  static constexpr std::size_t max_probe_size = 1 << 20;

  bool is_unwritable_ = false;
  int repeated_failure_count_ = 0;
  std::size_t probe_size_ = 0;
  Instant next_probe_time_;
};

}  // namespace mq::replication
