#pragma once
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "broker/quotas/quota_manager.h"
#include "env/loop.h"

namespace mq::broker {

// A waiting fetch with another request behind it cannot detect that the client has disconnected.
inline constexpr Millis max_fetch_wait = 30s;

// The limits that all Fetch and ShareFetch requests of one broker share. Thread-safe.
struct FetchResources {
  // A response above the rate of the fetch quota would throttle the client for longer than a second.
  [[nodiscard]] std::int64_t get_max_response_bytes(ConnectionQuotas& quotas) const {
    const TokenBucket* bucket = quotas.find_bucket(QuotaType::fetch);
    if (!bucket) return max_response_bytes;
    return static_cast<std::int64_t>(std::min(static_cast<double>(max_response_bytes), bucket->get_rate()));
  }

  void start_read_aheads(env::Executor& pool, std::vector<std::function<void()>> read_aheads) {
    constexpr int max_job_count = 2;  // The pool's other threads stay free for syncs.
    if (read_aheads.empty() || read_ahead_job_count >= max_job_count) return;
    ++read_ahead_job_count;
    pool.post([this, read_aheads = std::move(read_aheads)] {
      for (const auto& read_ahead : read_aheads) read_ahead();
      --read_ahead_job_count;
    });
  }

  const std::int64_t max_response_bytes;  // fetch.max.bytes.
  // The number of partitions that can still be added to fetch sessions, at about 400 bytes each.
  std::atomic<std::int64_t> session_capacity = 250'000;
  std::atomic<int> read_ahead_job_count = 0;
};

}  // namespace mq::broker
