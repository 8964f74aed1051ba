#pragma once
#include "env/clock.h"
#include "env/clock_skew.h"

namespace mq::env {

// A clock that follows the wall time of the majority of the brokers: see ClockSkew::get_corrected_time. It is used for
// timestamps that other nodes compare with their own clocks.
class CorrectedClock final : public Clock {
 public:
  CorrectedClock(Clock& local_clock, const ClockSkew& skew) : local_clock_(local_clock), skew_(skew) {}

  [[nodiscard]] Instant now() const override { return local_clock_.now(); }
  [[nodiscard]] Timestamp get_wall_time() const override { return skew_.get_corrected_time(local_clock_); }
  [[nodiscard]] std::uint64_t generate_random() override { return local_clock_.generate_random(); }

  // See ClockSkew::is_clock_trusted.
  [[nodiscard]] bool is_trusted() const { return skew_.is_clock_trusted(); }

 private:
  Clock& local_clock_;
  const ClockSkew& skew_;
};

}  // namespace mq::env
