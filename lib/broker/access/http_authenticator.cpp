#include "broker/access/http_authenticator.h"

namespace mq::broker {

HttpAuthenticator::HttpAuthenticator(BrokerServer& server, env::Loop& loop, std::size_t max_pending_authentications)
    : server_(server), loop_(loop), max_pending_authentications_(max_pending_authentications) {
  // Prefers a listener without SASL, on which a client certificate identifies the user.
  for (const ListenerConfig& listener : server.get_config().listeners) {
    if (listener.tls && (!tls_listener_ || !listener.sasl)) tls_listener_ = &listener;
  }
}

Access HttpAuthenticator::make_access(const http::Connection& connection) const {
  const auto& subject = connection.certificate_subject;
  const bool is_certificate_user = subject && !subject->empty() && !tls_listener_->sasl;
  return {server_.get_authentication_context(), is_certificate_user ? *tls_listener_ : password_listener_,
          connection.remote_host, subject};
}

Task<Result<>> HttpAuthenticator::authenticate_request(Access& access, const http::Request& request) {
  if (access.needs_authentication()) {
    const auto credentials = http::parse_basic_credentials(request);
    const auto access_token = http::find_bearer_token(request);
    if (!credentials && !access_token) co_return make_error(ErrorCode::sasl_authentication_failed);
    // A pending authentication outlives its connection, so the connection limit does not bound this count. The limit
    // applies to cached passwords too, or the cache would let a client test passwords at any rate.
    if (pending_authentication_count_ == max_pending_authentications_) {
      co_return make_error(ErrorCode::broker_not_available, "{} authentications are pending",
                           max_pending_authentications_);
    }
    ++pending_authentication_count_;
    Result<> result;
    if (credentials) {
      result = co_await access.sasl.authenticate_user(loop_, credentials->user, credentials->password);
    } else {
      result = co_await access.sasl.authenticate_bearer(loop_, std::string(*access_token));
    }
    --pending_authentication_count_;
    if (!result) co_return result;
  }
  co_return access.refresh_authorization().transform([](bool /*has_changed*/) {});
}

}  // namespace mq::broker
