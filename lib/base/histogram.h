#pragma once
#include <algorithm>
#include <array>
#include <atomic>

#include "base/types.h"

namespace mq {

// A histogram of durations. Thread-safe.
struct Histogram {
  static constexpr std::array<Duration, 12> bounds{100us, 250us, 500us, 1ms,   2500us, 5ms,
                                                   10ms,  25ms,  100ms, 500ms, 2s,     10s};

  void record_duration(Duration elapsed) {
    counts[std::ranges::lower_bound(bounds, elapsed) - bounds.begin()].fetch_add(1, std::memory_order_relaxed);
    total.fetch_add(elapsed.count(), std::memory_order_relaxed);
  }

  std::array<std::atomic<std::uint64_t>, bounds.size() + 1> counts{};  // The last bucket has no upper bound.
  std::atomic<Duration::rep> total = 0;
};

}  // namespace mq
