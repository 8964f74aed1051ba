#include "oauth/token_validator.h"

#include <utility>

#include "async/wait_until.h"
#include "base/log.h"
#include "base/units.h"

namespace mq::oauth {
namespace {

// Limits the load that tokens with unknown keys can cause on the issuer.
constexpr Duration min_refresh_interval = 1s;
constexpr Duration max_refresh_backoff = 30s;
constexpr Duration refresh_wait_timeout = 5s;
// A waiting token outlives its connection, so the connection limit does not bound their count.
constexpr int max_waiting_tokens = 1024;

}  // namespace

TokenValidator::TokenValidator(ClaimRequirements requirements, KeyLoader load_keys, Duration refresh_interval)
    : requirements_(std::move(requirements)), load_keys_(std::move(load_keys)), refresh_interval_(refresh_interval) {}

void TokenValidator::start_refreshing() {
  refresh_thread_ = std::jthread([this](const std::stop_token& stop_token) { run_refreshes(stop_token); });
}

TokenValidator::State TokenValidator::get_state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

Task<Result<TokenIdentity>> TokenValidator::validate_token(env::Loop& loop, std::string token) {
  using enum KeySet::Verification;
  const Result<Jwt> jwt = Jwt::parse(token);
  if (!jwt) co_return make_error(jwt.error());
  KeySet::Verification verification = get_state().keys->verify_signature(*jwt);
  if (verification == unknown_key) {
    MQ_AWAIT(keys, wait_for_fresh_keys(loop));
    verification = (*keys)->verify_signature(*jwt);
  }
  if (verification == valid) co_return jwt->check_claims(requirements_, loop.get_clock().get_wall_time());
  co_return make_error(ErrorCode::sasl_authentication_failed, "invalid token: {}",
                       verification == invalid ? "its signature is wrong" : "no key of the issuer has signed it");
}

Task<Result<std::shared_ptr<const KeySet>>> TokenValidator::wait_for_fresh_keys(env::Loop& loop) {
  const std::uint64_t previous_refresh_count = [this] {
    const std::scoped_lock lock(mutex_);
    is_refresh_requested_ = true;
    return state_.started_refresh_count;
  }();
  refresh_requested_.notify_one();
  const auto is_refreshed = [&] { return get_state().finished_refresh_count > previous_refresh_count; };
  if (++waiting_token_count_ <= max_waiting_tokens)
    co_await async::wait_until(loop, 20ms, is_refreshed, loop.now() + refresh_wait_timeout);
  --waiting_token_count_;
  const State state = get_state();
  if (state.finished_refresh_count > previous_refresh_count && !state.has_refresh_failed) co_return state.keys;
  co_return make_error(ErrorCode::broker_not_available,
                       "the key of the token is unknown, and the keys of the issuer are unavailable");
}

void TokenValidator::run_refreshes(const std::stop_token& stop_token) {
  async::Backoff backoff(min_refresh_interval, max_refresh_backoff);
  std::string last_message;
  std::unique_lock lock(mutex_);
  while (!stop_token.stop_requested()) {
    is_refresh_requested_ = false;
    ++state_.started_refresh_count;
    lock.unlock();
    Result<KeySet> keys = load_keys_();
    const std::string message = keys ? "the OAuth issuer has " + format_count(keys->get_key_count(), "key")
                                     : keys.error().message + "; any known keys stay in use";
    if (std::exchange(last_message, message) != message) keys ? log::info("{}", message) : log::warn("{}", message);
    lock.lock();
    if (keys) {
      state_.keys = std::make_shared<KeySet>(std::move(*keys));
      backoff.reset();
    }
    state_.has_refresh_failed = !keys;
    ++state_.finished_refresh_count;
    const Instant refresh_time =
        std::chrono::steady_clock::now() + (keys ? refresh_interval_ : backoff.get_next_delay());
    refresh_requested_.wait_for(lock, stop_token, min_refresh_interval, [] { return false; });
    refresh_requested_.wait_until(lock, stop_token, refresh_time, [this] { return is_refresh_requested_; });
  }
}

}  // namespace mq::oauth
