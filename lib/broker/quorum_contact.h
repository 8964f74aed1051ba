#pragma once
#include <atomic>

#include "base/types.h"

namespace mq::broker {

// The interval in which this broker cannot have lost a leadership without knowing it. Thread-safe.
struct QuorumContact {
  std::atomic<Instant> start_time;
  std::atomic<Instant> deadline;

  [[nodiscard]] bool is_valid(Instant now) const { return now < deadline.load() && now >= start_time.load(); }
};

}  // namespace mq::broker
