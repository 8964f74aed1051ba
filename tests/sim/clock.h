#pragma once
#include <cstdint>

#include "env/clock.h"

namespace mq::sim {

// A seeded random number generator (SplitMix64) that gives the same sequence with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next_value() {
    std::uint64_t hash = state_ += 0x9e3779b97f4a7c15;
    hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
    return hash ^ (hash >> 31);
  }
  std::uint64_t next_below(std::uint64_t bound) { return next_value() % bound; }
  bool next_bool(double probability) { return static_cast<double>(next_value() >> 11) < probability * 0x1p53; }

 private:
  std::uint64_t state_;
};

// A clock that changes only when the test advances it.
class ManualClock final : public env::Clock {
 public:
  explicit ManualClock(std::uint64_t seed = 1) : random_(seed) {}

  [[nodiscard]] Instant now() const override { return Instant(1h) + elapsed_time_; }
  [[nodiscard]] Timestamp get_wall_time() const override { return wall_start_ + elapsed_time_ / 1ms; }
  [[nodiscard]] std::uint64_t generate_random() override { return random_.next_value(); }

  void advance_time(Duration step) { elapsed_time_ += step; }
  void step_wall_time(Millis step) { wall_start_ += step.count(); }

 private:
  Random random_;
  Duration elapsed_time_{};
  Timestamp wall_start_ = 1'700'000'000'000;
};

// The clock of one host, whose wall time differs from the source by `offset`.
class SkewedClock final : public env::Clock {
 public:
  explicit SkewedClock(env::Clock& source) : source_(source) {}

  [[nodiscard]] Instant now() const override { return source_.now(); }
  [[nodiscard]] Timestamp get_wall_time() const override { return source_.get_wall_time() + offset.count(); }
  [[nodiscard]] std::uint64_t generate_random() override { return source_.generate_random(); }

  Millis offset{};

 private:
  env::Clock& source_;
};

}  // namespace mq::sim
