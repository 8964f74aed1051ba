#pragma once
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "broker/quotas/token_bucket.h"
#include "env/clock.h"
#include "metadata/quotas.h"

namespace mq::broker {

using metadata::QuotaType;

// The usage of each quota on this broker. Thread-safe.
class QuotaManager {
 public:
  [[nodiscard]] std::shared_ptr<TokenBucket> get_bucket(QuotaType type, const metadata::ClientQuota& quota,
                                                        Instant now);

 private:
  std::mutex mutex_;
  // The key includes the rate, so that a changed quota starts without the debt of the previous one.
  std::map<std::tuple<QuotaType, metadata::QuotaEntity, double>, std::shared_ptr<TokenBucket>> buckets_;
  std::size_t next_cleanup_size_ = 0;
};

// The quotas of one connection, and the time until which it is throttled (KIP-219).
class ConnectionQuotas {
 public:
  explicit ConnectionQuotas(QuotaManager& manager) : manager_(manager) {}

  // Must be called before each request. `principal` is empty if security is disabled.
  void select_quotas(std::shared_ptr<const metadata::QuotaTable> quotas, std::string_view principal,
                     std::string_view client_id, Instant now);
  // Returns null if the client has no quota of `type`.
  [[nodiscard]] TokenBucket* find_bucket(QuotaType type) const { return buckets_[std::to_underlying(type)].get(); }
  // Throttles the connection for as long as `amount` exceeds its quota.
  void record_usage(QuotaType type, double amount, Instant now);
  // Records the time since select_quotas() as request time, once for each request.
  void record_request_time(env::Clock& clock);
  [[nodiscard]] Instant get_throttle_end_time() const { return throttle_end_time_; }

 private:
  QuotaManager& manager_;
  std::shared_ptr<const metadata::QuotaTable> quotas_;
  std::string principal_;
  std::string client_id_;
  std::array<std::shared_ptr<TokenBucket>, metadata::quota_names.size()> buckets_;
  std::optional<Instant> request_start_time_;
  Instant throttle_end_time_;
};

}  // namespace mq::broker
