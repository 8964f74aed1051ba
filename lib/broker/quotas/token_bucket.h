#pragma once
#include <algorithm>
#include <mutex>

#include "base/types.h"

namespace mq::broker {

// A token bucket that may be overdrawn. Thread-safe.
class TokenBucket {
 public:
  // It starts full, with the tokens of `burst_duration`. `rate` is in tokens a second.
  TokenBucket(double rate, Duration burst_duration) : rate_(rate), burst_duration_(burst_duration) {}

  [[nodiscard]] double get_rate() const { return rate_; }

  // Returns the time at which the balance is zero again, which is in the past unless the bucket is overdrawn.
  Instant consume_tokens(double token_count, Instant now) {
    const std::chrono::duration<double> cost(
        std::min(token_count / rate_, std::chrono::duration<double>(max_debt).count()));
    const std::lock_guard lock(mutex_);
    zero_balance_time_ =
        std::max(zero_balance_time_, now - burst_duration_) + std::chrono::duration_cast<Duration>(cost);
    return zero_balance_time_ = std::min(zero_balance_time_, now + max_debt);
  }
  [[nodiscard]] bool is_full(Instant now) { return consume_tokens(0, now) <= now - burst_duration_; }

 private:
  static constexpr Duration max_debt = 24h;

  const double rate_;
  const Duration burst_duration_;
  std::mutex mutex_;
  Instant zero_balance_time_ = Instant::min();
};

}  // namespace mq::broker
