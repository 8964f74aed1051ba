#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/types.h"
#include "security/public_key.h"

// Signed JSON Web Tokens (RFC 7519). Errors have the code sasl_authentication_failed.
namespace mq::oauth {

inline constexpr std::size_t max_token_size = 64 << 10;

// An asymmetric JWS algorithm (RFC 7518).
struct Algorithm {
  std::string_view name;
  std::string_view key_type;  // "RSA", or the key's curve. Empty for EdDSA, which has two curves.
  security::PublicKey::Scheme scheme;
  const char* digest;
};

// The claims that a token must have.
struct ClaimRequirements {
  std::string issuer;
  std::vector<std::string> audiences;  // One of them is sufficient.
  std::string subject_claim = "sub";
  Millis clock_skew{};
};

struct TokenIdentity {
  std::string subject;
  Millis remaining_lifetime;  // Positive, and includes the clock skew.
};

struct Jwt {
  const Algorithm* algorithm = nullptr;
  std::optional<std::string> key_id;
  std::string signed_text;
  std::string payload;
  std::string signature;

  // Fails for an unsigned token, a symmetric algorithm and any critical extension. No error contains a part of `token`.
  [[nodiscard]] static Result<Jwt> parse(std::string_view token);

  // Must be called only after the signature has been verified, because its errors name the expected values.
  [[nodiscard]] Result<TokenIdentity> check_claims(const ClaimRequirements& requirements, Timestamp now) const;
};

// Returns the unverified claim "exp", or nothing if `token` is not a JWT that has it.
[[nodiscard]] std::optional<Timestamp> find_expiry_time(std::string_view token);
// Converts a time or a duration from JSON, and limits it so that sums cannot overflow.
[[nodiscard]] std::int64_t convert_seconds_to_millis(double seconds);

}  // namespace mq::oauth
