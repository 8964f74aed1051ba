#include "network/authenticate.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "env/pipes.h"
#include "protocol/messages/security.h"

namespace mq::network {
namespace {

// Every broker since Kafka 1.0 supports this version, so no ApiVersions request is needed first.
constexpr codec::Version handshake_version = 1;

class Authenticator final : public Stream::Listener {
 public:
  Authenticator(env::Loop& loop, std::shared_ptr<Stream> stream, env::Address address,
                security::ClientSecurityConfig security_config, codec::Version version,
                Callback<Result<Millis>> on_complete)
      : loop_(loop),
        address_(std::move(address)),
        security_config_(std::move(security_config)),
        version_(version),
        on_complete_(std::move(on_complete)),
        stream_(std::move(stream)) {
    stream_->send_frame(protocol::encode_request(protocol::SaslHandshakeRequest{security_config_.mechanism},
                                                 handshake_version, 0, std::string(sasl_client_id)));
  }

 private:
  void on_frame(SharedBytes frame) override {
    const auto token = response_count_++ == 0 ? handle_handshake_response(std::move(frame))
                                              : handle_authenticate_response(std::move(frame));
    if (!token) return on_closed({ErrorCode::sasl_authentication_failed, token.error().message});
    if (*token) return send_token(**token);
    response_count_ == 1 ? send_bearer_message() : finish_authentication(session_lifetime_);
  }

  void send_token(const std::string& token) {
    stream_->send_frame(
        protocol::encode_request(protocol::SaslAuthenticateRequest{{token}}, version_, 0, std::string(sasl_client_id)));
  }

  void send_bearer_message() {
    token_worker_.emplace(loop_).run_blocking_job([this, source = security_config_.token_source]() -> Job {
      return [this, access_token = source->get_token()] {
        if (!stream_) return;
        if (!access_token) return on_closed(access_token.error());
        send_token(security::BearerMessage{*access_token, security_config_.extensions}.serialize());
      };
    });
  }

  void on_closed(const Error& cause) override {
    const bool may_be_tls = !security_config_.tls && response_count_ == 0;
    finish_authentication(make_error(cause.code, "cannot authenticate to {}: {}{}", address_.to_string(), cause.message,
                                     may_be_tls ? "; if it uses TLS, set security.protocol to SASL_SSL" : ""));
  }

  // Returns the first token to send, or nothing if it has to be retrieved first.
  Result<std::optional<std::string>> handle_handshake_response(SharedBytes frame) {
    const auto handshake_response =
        MQ_TRY(protocol::decode_response<protocol::SaslHandshakeRequest>(std::move(frame), handshake_version));
    if (handshake_response.error == ErrorCode::unsupported_sasl_mechanism) {
      return make_error(handshake_response.error, "the broker does not offer SASL mechanism {}, only {}",
                        security_config_.mechanism,
                        escape_unprintable(fmt::to_string(fmt::join(handshake_response.mechanisms, ", "))));
    }
    if (handshake_response.error != ErrorCode::none)
      return make_error(handshake_response.error, "the broker does not use SASL; check security.protocol");
    if (security_config_.token_source) return std::nullopt;
    if (security_config_.mechanism == security::plain_mechanism)
      return '\0' + security_config_.user + '\0' + security_config_.password;
    const security::Hash hash = security::parse_mechanism(security_config_.mechanism).value_or(security::Hash::sha256);
    return scram_.emplace(hash, security_config_.user, security_config_.password).create_client_first_message();
  }

  // Returns the next token to send, or nothing once authentication is complete.
  Result<std::optional<std::string>> handle_authenticate_response(SharedBytes frame) {
    const auto response =
        MQ_TRY(protocol::decode_response<protocol::SaslAuthenticateRequest>(std::move(frame), version_));
    if (response.error != ErrorCode::none) {
      return make_error(response.error, "{}",
                        response.message ? escape_unprintable(*response.message) : get_error_name(response.error));
    }
    session_lifetime_ = Millis(response.session_lifetime_ms);
    if (security_config_.token_source && !response.token.bytes.empty()) {
      if (response_count_ == 2) return std::string(security::challenge_acknowledgement);
      return make_error(ErrorCode::sasl_authentication_failed, "the broker has rejected the token");
    }
    if (scram_ && response_count_ == 2) return MQ_TRY(scram_->create_client_final_message(response.token.bytes));
    if (scram_) MQ_TRY(scram_->verify_server_signature(response.token.bytes));
    return std::nullopt;
  }

  void finish_authentication(Result<Millis> result) {
    if (const auto stream = std::exchange(stream_, nullptr); stream && !result) stream->close();
    std::exchange(on_complete_, nullptr)(std::move(result));
  }

  env::Loop& loop_;
  env::Address address_;
  security::ClientSecurityConfig security_config_;
  codec::Version version_;
  Callback<Result<Millis>> on_complete_;
  Millis session_lifetime_{};
  std::shared_ptr<Stream> stream_;
  std::optional<security::ScramClient> scram_;
  std::optional<env::BlockingWorker> token_worker_;
  int response_count_ = 0;
};

}  // namespace

std::shared_ptr<void> authenticate_stream(env::Loop& loop, std::shared_ptr<Stream> stream, const env::Address& address,
                                          security::ClientSecurityConfig security_config, codec::Version version,
                                          Callback<Result<Millis>> on_complete) {
  auto authenticator = std::make_shared<Authenticator>(loop, stream, address, std::move(security_config), version,
                                                       std::move(on_complete));
  stream->set_listener(authenticator);
  return authenticator;
}

}  // namespace mq::network
