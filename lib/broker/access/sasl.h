#pragma once
#include "async/task.h"
#include "broker/access/password_cache.h"
#include "broker/broker_state.h"
#include "broker/monitoring/counters.h"
#include "protocol/messages/security.h"

namespace mq::broker {

// Shared by all authentications of one broker.
struct AuthenticationContext {
  const BrokerState& broker;
  Counters& counters;
  env::Executor& pool;
  std::atomic<bool> is_verifying_password = false;
  PasswordCache verified_passwords;  // For HTTP, which sends the password with each request.
};

inline constexpr std::string_view admin_user = "admin";
inline constexpr std::string_view anonymous_user = "ANONYMOUS";

[[nodiscard]] constexpr bool is_sasl_api(std::int16_t key) {
  return key == protocol::SaslHandshakeRequest::api.key || key == protocol::SaslAuthenticateRequest::api.key;
}

// The server side of one connection's SASL authentication.
class SaslExchange {
 public:
  enum class Stage {
    awaiting_handshake,
    exchanging_tokens,
    exchanging_unframed_tokens,
    authenticated_user,
    authenticated_broker
  };

  SaslExchange(AuthenticationContext& context, bool accepts_users) : context_(context), accepts_users_(accepts_users) {}

  [[nodiscard]] Stage get_stage() const { return stage_; }
  // The user name is unverified until the authentication is complete.
  [[nodiscard]] const std::string& get_user() const { return user_; }
  // Returns all credentials of the user at the time of authentication.
  [[nodiscard]] const std::vector<security::Credential>& get_credentials() const { return credentials_; }

  // Stays true during a re-authentication.
  [[nodiscard]] bool has_authenticated() const { return stage_ >= Stage::authenticated_user || previous_user_; }
  // Returns whether the user is the subject of an OAuth token, and so has no credentials.
  [[nodiscard]] bool is_token_user() const { return mechanism_ == security::oauth_mechanism; }
  // Returns the lifetime that the last authentication has granted, or zero if the session does not expire.
  [[nodiscard]] Millis get_session_lifetime() const { return session_lifetime_; }
  [[nodiscard]] bool is_session_expired(env::Loop& loop) const {
    return session_lifetime_ > 0ms && loop.now() >= session_expiry_time_;
  }

  // A session that expires may be renewed by another handshake, with the same mechanism and user (KIP-368).
  [[nodiscard]] protocol::SaslHandshakeResponse handle_handshake(const std::string& mechanism, codec::Version version);
  // Returns the response token. After an error the connection must be closed.
  Task<Result<std::string>> evaluate_token(env::Loop& loop, std::string token);
  // Authenticates without a SASL handshake, for HTTP Basic authentication.
  Task<Result<>> authenticate_user(env::Loop& loop, std::string user, std::string password);
  // Authenticates without a SASL handshake, for HTTP Bearer authentication.
  Task<Result<>> authenticate_bearer(env::Loop& loop, std::string access_token);

 private:
  Task<Result<>> wait_for_metadata(env::Loop& loop);
  // `cache` may be null.
  Task<Result<>> verify_password(env::Loop& loop, std::string password, PasswordCache* cache = nullptr);
  Task<Result<std::string>> evaluate_plain_token(env::Loop& loop, std::string token);
  Task<Result<std::string>> evaluate_bearer_message(env::Loop& loop, std::string message);
  Task<Result<>> verify_access_token(env::Loop& loop, security::BearerMessage message);
  Task<> record_failure(env::Loop& loop);
  [[nodiscard]] Result<> start_session(Instant now);
  [[nodiscard]] Result<std::string> evaluate_scram_token(const std::string& token);
  [[nodiscard]] security::Credential find_credential(std::optional<security::Hash> hash);

  AuthenticationContext& context_;
  bool accepts_users_;
  Stage stage_ = Stage::awaiting_handshake;
  std::string mechanism_;
  std::string user_;
  std::vector<security::Credential> credentials_;
  std::optional<security::ScramServer> scram_;
  std::optional<std::string> previous_user_;  // Set by a re-authentication.
  std::optional<Error> token_rejection_;      // Reported once the client has acknowledged the challenge.
  Millis token_lifetime_ = Millis::max();
  Millis session_lifetime_{};
  Instant session_expiry_time_;
};

}  // namespace mq::broker
