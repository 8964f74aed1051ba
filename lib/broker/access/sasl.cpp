#include "broker/access/sasl.h"

#include "async/await.h"
#include "async/wait_until.h"
#include "base/text.h"
#include "oauth/token_validator.h"

namespace mq::broker {
namespace {

// Slows down the guessing of passwords.
constexpr Duration failed_authentication_delay = 100ms;
constexpr Duration authentication_wait_timeout = 5s;
// Keeps the nanoseconds of a session's end from overflowing, also in clients.
constexpr Millis max_session_lifetime = 24h * 365 * 10;

}  // namespace

protocol::SaslHandshakeResponse SaslExchange::handle_handshake(const std::string& mechanism, codec::Version version) {
  const bool is_broker = mechanism == security::broker_mechanism && context_.broker.config.security.broker;
  const bool is_reauthentication =
      stage_ == Stage::authenticated_user && session_lifetime_ > 0ms && version > 0 && mechanism == mechanism_;
  if ((stage_ != Stage::awaiting_handshake && !is_reauthentication) || (!accepts_users_ && !is_broker))
    return {ErrorCode::illegal_sasl_state};
  if (is_reauthentication) previous_user_ = user_;
  protocol::SaslHandshakeResponse response;
  for (const std::string_view entry :
       split_text(context_.broker.get_static_config().get<"sasl.enabled.mechanisms">(), ',')) {
    response.mechanisms.emplace_back(entry);
  }
  if (!is_broker && !metadata::contains(response.mechanisms, mechanism)) {
    response.error = ErrorCode::unsupported_sasl_mechanism;
    return response;
  }
  mechanism_ = mechanism;
  stage_ = version == 0 ? Stage::exchanging_unframed_tokens : Stage::exchanging_tokens;
  return response;
}

Task<Result<std::string>> SaslExchange::evaluate_token(env::Loop& loop, std::string token) {
  if (stage_ != Stage::exchanging_tokens && stage_ != Stage::exchanging_unframed_tokens) {
    co_return make_error(ErrorCode::illegal_sasl_state, "no SASL handshake is in progress");
  }
  if (mechanism_ != security::broker_mechanism) {
    MQ_AWAIT(has_metadata, wait_for_metadata(loop));
  }
  Result<std::string> result;
  if (mechanism_ == security::plain_mechanism) {
    result = co_await evaluate_plain_token(loop, token);
  } else if (is_token_user()) {
    result = co_await evaluate_bearer_message(loop, token);
  } else {
    result = evaluate_scram_token(token);
  }
  if (result && stage_ == Stage::authenticated_user)
    result = start_session(loop.now()).and_then([&] { return result; });
  if (get_error_code(result) != ErrorCode::sasl_authentication_failed) co_return result;
  if (result.error().message.empty()) {
    result.error().message = mechanism_ == security::broker_mechanism
                                 ? "the brokers' cluster secrets differ"
                                 : "wrong password or unknown user " + quote(user_);
  }
  co_await record_failure(loop);
  co_return result;
}

Task<Result<>> SaslExchange::authenticate_user(env::Loop& loop, std::string user, std::string password) {
  user_ = std::move(user);
  // The admin's credential is in the config, so it can be verified while the broker waits for a quorum.
  if (user_ != admin_user || context_.broker.config.security.admin_credentials.empty()) {
    MQ_AWAIT(has_metadata, wait_for_metadata(loop));
  }
  const Result<> result = co_await verify_password(loop, std::move(password), &context_.verified_passwords);
  if (get_error_code(result) == ErrorCode::sasl_authentication_failed) co_await record_failure(loop);
  co_return result;
}

Task<Result<>> SaslExchange::authenticate_bearer(env::Loop& loop, std::string access_token) {
  if (!context_.broker.config.security.token_validator) co_return make_error(ErrorCode::sasl_authentication_failed);
  mechanism_ = security::oauth_mechanism;
  const security::BearerMessage message{std::move(access_token)};
  const Result<> result = co_await verify_access_token(loop, message);
  if (get_error_code(result) == ErrorCode::sasl_authentication_failed) co_await record_failure(loop);
  co_return result;
}

Task<> SaslExchange::record_failure(env::Loop& loop) {
  ++context_.counters.failed_authentications;
  co_await async::sleep(loop, failed_authentication_delay);
}

Result<> SaslExchange::start_session(Instant now) {
  if (previous_user_ && previous_user_ != user_) {
    stage_ = Stage::exchanging_tokens;
    return make_error(ErrorCode::sasl_authentication_failed, "a re-authentication cannot change the user from {} to {}",
                      quote(*previous_user_), quote(user_));
  }
  const Millis max_lifetime = context_.broker.get_static_config().get<"connections.max.reauth.ms">();
  if (max_lifetime == 0ms && !is_token_user()) return {};
  session_lifetime_ =
      std::min({token_lifetime_, max_lifetime > 0ms ? max_lifetime : Millis::max(), max_session_lifetime});
  session_expiry_time_ = now + session_lifetime_;
  return {};
}

// Without the metadata, the broker would reject valid passwords.
Task<Result<>> SaslExchange::wait_for_metadata(env::Loop& loop) {
  const bool is_serving = co_await async::wait_until(
      loop, 2ms, [this] { return context_.broker.is_serving(); }, loop.now() + authentication_wait_timeout);
  if (!is_serving) co_return make_error(ErrorCode::broker_not_available, "this broker is still starting");
  co_return Result<>();
}

// The token is the authorization id, the user and the password, separated by zero bytes (RFC 4616).
Task<Result<std::string>> SaslExchange::evaluate_plain_token(env::Loop& loop, std::string token) {
  if (std::ranges::count(token, '\0') != 2) {
    co_return make_error(ErrorCode::sasl_authentication_failed, "the PLAIN token must contain a user and a password");
  }
  const std::size_t first_separator = token.find('\0');
  const std::size_t second_separator = token.rfind('\0');
  user_ = token.substr(first_separator + 1, second_separator - first_separator - 1);
  if (first_separator > 0 && token.substr(0, first_separator) != user_) {
    co_return make_error(ErrorCode::sasl_authentication_failed,
                         "the authorization id must be empty or equal to the user name");
  }
  MQ_AWAIT(verification, verify_password(loop, token.substr(second_separator + 1)));
  co_return std::string();
}

Task<Result<>> SaslExchange::verify_password(env::Loop& loop, std::string password, PasswordCache* cache) {
  if (cache && cache->contains(find_credential(std::nullopt), password)) {
    stage_ = Stage::authenticated_user;
    co_return Result<>();
  }
  // Verification is deliberately slow, so only one verification runs at a time: unauthenticated clients must not occupy
  // the pool.
  const auto try_lock = [this] { return !context_.is_verifying_password.exchange(true); };
  const bool is_locked = co_await async::wait_until(loop, 5ms, try_lock, loop.now() + authentication_wait_timeout);
  if (!is_locked)
    co_return make_error(ErrorCode::broker_not_available,
                         "other PLAIN authentications were pending for more than {} ms",
                         authentication_wait_timeout / 1ms);
  const security::Credential credential = find_credential(std::nullopt);
  // A concurrent request may have verified the same password meanwhile.
  bool is_password_valid = cache && cache->contains(credential, password);
  if (!is_password_valid) {
    is_password_valid =
        co_await async::run_on_executor(loop, context_.pool, [&] { return credential.matches_password(password); });
  }
  if (is_password_valid && cache) cache->insert(credential, password);
  context_.is_verifying_password = false;
  if (!is_password_valid) co_return make_error(ErrorCode::sasl_authentication_failed);
  stage_ = Stage::authenticated_user;
  co_return Result<>();
}

Task<Result<std::string>> SaslExchange::evaluate_bearer_message(env::Loop& loop, std::string message) {
  if (token_rejection_) co_return make_error(*token_rejection_);
  const Result<security::BearerMessage> bearer_message = security::BearerMessage::parse(message);
  if (!bearer_message) co_return make_error(bearer_message.error());
  const Result<> result = co_await verify_access_token(loop, *bearer_message);
  if (result) co_return std::string();
  if (result.error().code != ErrorCode::sasl_authentication_failed) co_return make_error(result.error());
  token_rejection_ = result.error();
  co_return std::string(security::invalid_token_challenge);
}

Task<Result<>> SaslExchange::verify_access_token(env::Loop& loop, security::BearerMessage message) {
  MQ_AWAIT(identity, context_.broker.config.security.token_validator->validate_token(loop, message.token));
  // super.users and ACLs may name these principals, which the issuer has no authority over.
  if (identity->subject == admin_user || identity->subject == anonymous_user) {
    co_return make_error(ErrorCode::sasl_authentication_failed, "invalid token: the user name {} is reserved",
                         quote(identity->subject));
  }
  if (!message.authorization_id.empty() && message.authorization_id != identity->subject) {
    co_return make_error(ErrorCode::sasl_authentication_failed,
                         "the authorization id must be empty or equal to the subject of the token");
  }
  user_ = identity->subject;
  token_lifetime_ = identity->remaining_lifetime;
  stage_ = Stage::authenticated_user;
  co_return Result<>();
}

Result<std::string> SaslExchange::evaluate_scram_token(const std::string& token) {
  const bool is_broker = mechanism_ == security::broker_mechanism;
  if (!scram_) {
    scram_ = MQ_TRY(security::ScramServer::open(token));
    user_ = scram_->get_user();
    return scram_->create_server_first_message(is_broker ? *context_.broker.config.security.broker
                                                         : find_credential(security::parse_mechanism(mechanism_)));
  }
  std::string final_message = MQ_TRY(std::exchange(scram_, std::nullopt)->verify_client_proof(token));
  stage_ = is_broker ? Stage::authenticated_broker : Stage::authenticated_user;
  return final_message;
}

// Returns the user's credential for `hash`, or for any hash if `hash` is empty.
security::Credential SaslExchange::find_credential(std::optional<security::Hash> hash) {
  const Security& security_config = context_.broker.config.security;
  const metadata::ImagePtr image = context_.broker.get_image();
  credentials_ = user_ == admin_user && !security_config.admin_credentials.empty()
                     ? security_config.admin_credentials
                     : image->get_security_image()->get_credentials(user_);
  const auto credential =
      std::ranges::find_if(credentials_, [&](const auto& entry) { return !hash || entry.hash == hash; });
  if (credential != credentials_.end()) return *credential;
  // The directory id is unknown to clients and, like a real user's salt, the same on every broker and after a restart.
  const std::string seed = image->get_brokers().begin()->second.directory.to_string();
  return security::Credential::make_placeholder(hash.value_or(security::Hash::sha256), user_, seed);
}

}  // namespace mq::broker
