#pragma once
#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

// The SASL mechanism OAUTHBEARER (RFC 7628), with Kafka's extensions (KIP-342).
namespace mq::security {

inline constexpr std::string_view oauth_mechanism = "OAUTHBEARER";
// A server rejects a token with this challenge, and fails the exchange once the client has acknowledged it.
inline constexpr std::string_view invalid_token_challenge = R"({"status":"invalid_token"})";
inline constexpr std::string_view challenge_acknowledgement = "\x01";

using SaslExtensions = std::map<std::string, std::string, std::less<>>;

// Returns whether `token` has the syntax of RFC 6750, which is safe in a SASL message and in an HTTP header.
[[nodiscard]] bool is_valid_bearer_token(std::string_view token);
[[nodiscard]] bool is_valid_sasl_extension(std::string_view name, std::string_view value);

// The client's initial response.
struct BearerMessage {
  std::string token;
  SaslExtensions extensions;
  std::string authorization_id;

  // Fails with sasl_authentication_failed. No error contains a part of `message`.
  [[nodiscard]] static Result<BearerMessage> parse(std::string_view message);
  [[nodiscard]] std::string serialize() const;

  friend bool operator==(const BearerMessage&, const BearerMessage&) = default;
};

// Supplies a client's access token.
class TokenSource {
 public:
  virtual ~TokenSource() = default;
  // Thread-safe, and may block. An error is permanent if its code is sasl_authentication_failed.
  [[nodiscard]] virtual Result<std::string> get_token() = 0;
};

}  // namespace mq::security
