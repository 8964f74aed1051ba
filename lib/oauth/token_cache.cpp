#include "oauth/token_cache.h"

#include <utility>

#include "oauth/jwt.h"

namespace mq::oauth {
namespace {

constexpr Millis token_retry_backoff = 1s;
constexpr Millis opaque_token_lifetime = 10s;

}  // namespace

TokenCache::TokenCache(env::Clock& clock, TokenRetriever retrieve_token)
    : clock_(clock), retrieve_token_(std::move(retrieve_token)) {}

Result<std::string> TokenCache::get_token() {
  const std::scoped_lock lock(mutex_);
  if (clock_.get_wall_time() >= refresh_time_) {
    refresh_result_ = refresh_token();
    if (!refresh_result_) refresh_time_ = clock_.get_wall_time() + token_retry_backoff.count();
  }
  if (refresh_result_ || clock_.get_wall_time() < expiry_time_) return token_;
  const Error& error = refresh_result_.error();
  return make_error(token_.empty() ? ErrorCode::sasl_authentication_failed : error.code, "{}", error.message);
}

Result<> TokenCache::refresh_token() {
  const Timestamp start_time = clock_.get_wall_time();
  IssuedToken issued_token = MQ_TRY(retrieve_token_());
  if (!security::is_valid_bearer_token(issued_token.token)) {
    return make_error(ErrorCode::sasl_authentication_failed,
                      "expected an OAuth token, which is one word of letters, digits and -._~+/=");
  }
  token_ = std::move(issued_token.token);
  expiry_time_ = issued_token.lifetime
                     ? start_time + issued_token.lifetime->count()
                     : find_expiry_time(token_).value_or(clock_.get_wall_time() + opaque_token_lifetime.count());
  refresh_time_ = start_time + (expiry_time_ - start_time) / 2;
  return {};
}

}  // namespace mq::oauth
