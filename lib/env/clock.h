#pragma once
#include <cstdint>

#include "base/types.h"
#include "base/uuid.h"

namespace mq::env {

// Provides monotonic time, wall-clock time and random numbers. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
  // The wall time may step in either direction, so it must not be used to measure durations.
  [[nodiscard]] virtual Timestamp get_wall_time() const = 0;
  [[nodiscard]] virtual std::uint64_t generate_random() = 0;

  // The top bit is clear so that the UUID's text never starts with a dash, which would be parsed as a flag.
  [[nodiscard]] Uuid generate_uuid() {
    return {.high_bits = generate_random() >> 1, .low_bits = generate_random() | 2};
  }
};

[[nodiscard]] Clock& get_system_clock();

}  // namespace mq::env
