#include "broker/quotas/quota_manager.h"

#include <utility>

namespace mq::broker {
namespace {

// A client waits out a throttle time even if its quota is raised meanwhile, so a quota that was set too low by mistake
// must not stop it for hours. This is the default of a producer's delivery.timeout.ms. The bucket keeps the whole debt.
constexpr Duration max_throttle_duration = 2min;

// A client that was idle may use this much of its quota at once. Kafka allows the same burst of controller mutations.
Duration get_burst_duration(QuotaType type) { return type == QuotaType::controller_mutation ? 11s : 1s; }

}  // namespace

std::shared_ptr<TokenBucket> QuotaManager::get_bucket(QuotaType type, const metadata::ClientQuota& quota, Instant now) {
  const std::lock_guard lock(mutex_);
  if (buckets_.size() >= next_cleanup_size_) {
    std::erase_if(buckets_,
                  [&](const auto& entry) { return entry.second.use_count() == 1 && entry.second->is_full(now); });
    next_cleanup_size_ = 2 * buckets_.size() + 1;
  }
  std::shared_ptr<TokenBucket>& bucket = buckets_[{type, quota.owner, quota.rate}];
  if (!bucket) bucket = std::make_shared<TokenBucket>(quota.rate, get_burst_duration(type));
  return bucket;
}

void ConnectionQuotas::select_quotas(std::shared_ptr<const metadata::QuotaTable> quotas, std::string_view principal,
                                     std::string_view client_id, Instant now) {
  if (quotas != quotas_ || (!quotas->empty() && (principal != principal_ || client_id != client_id_))) {
    quotas_ = std::move(quotas);
    principal_ = principal;
    client_id_ = client_id;
    const std::string user(principal.empty() ? "ANONYMOUS" : principal.substr(principal.find(':') + 1));
    for (std::size_t index = 0; index < buckets_.size(); ++index) {
      const auto type = static_cast<QuotaType>(index);
      const auto quota = metadata::find_client_quota(*quotas_, type, user, client_id_);
      buckets_[index] = quota ? manager_.get_bucket(type, *quota, now) : nullptr;
    }
  }
  if (find_bucket(QuotaType::request)) request_start_time_ = now;
}

void ConnectionQuotas::record_usage(QuotaType type, double amount, Instant now) {
  TokenBucket* bucket = find_bucket(type);
  if (!bucket) return;
  const Instant end_time = std::min(bucket->consume_tokens(amount, now), now + max_throttle_duration);
  throttle_end_time_ = std::max(throttle_end_time_, end_time);
}

void ConnectionQuotas::record_request_time(env::Clock& clock) {
  const std::optional<Instant> start_time = std::exchange(request_start_time_, std::nullopt);
  if (!start_time) return;
  // The quota is a percentage of one thread's time.
  const Instant now = clock.now();
  record_usage(QuotaType::request, 100 * ((now - *start_time) / 1.0s), now);
}

}  // namespace mq::broker
