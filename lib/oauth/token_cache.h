#pragma once
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "env/clock.h"
#include "security/oauth_bearer.h"

namespace mq::oauth {

struct IssuedToken {
  std::string token;
  std::optional<Millis> lifetime;  // If it is empty, the token's claim "exp" applies.
};

// Fails with sasl_authentication_failed, unless a retry may succeed.
using TokenRetriever = std::function<Result<IssuedToken>()>;

// Reuses a token for half of its lifetime, so that a re-authentication, which follows at three quarters of the session,
// gets a new one. If a refresh fails, the previous token is used until it expires. Without a previous token, every
// error is permanent.
class TokenCache final : public security::TokenSource {
 public:
  TokenCache(env::Clock& clock, TokenRetriever retrieve_token);

  [[nodiscard]] Result<std::string> get_token() override;

 private:
  [[nodiscard]] Result<> refresh_token();

  env::Clock& clock_;
  const TokenRetriever retrieve_token_;
  std::mutex mutex_;
  std::string token_;
  Result<> refresh_result_;
  // Wall-clock times, because the monotonic clock stops while the host is suspended.
  Timestamp refresh_time_ = 0;
  Timestamp expiry_time_ = 0;
};

}  // namespace mq::oauth
