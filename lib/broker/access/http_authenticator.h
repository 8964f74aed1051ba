#pragma once
#include "broker/access/access.h"
#include "broker/broker_server.h"
#include "http/server.h"

namespace mq::broker {

// Authenticates HTTP requests, on one loop, by a client certificate, an OAuth token, or the name and password of a
// user.
class HttpAuthenticator {
 public:
  HttpAuthenticator(BrokerServer& server, env::Loop& loop, std::size_t max_pending_authentications);

  // Returns null if no listener uses TLS.
  [[nodiscard]] std::shared_ptr<const security::Tls> get_tls() const {
    return tls_listener_ ? tls_listener_->tls : nullptr;
  }
  [[nodiscard]] Access make_access(const http::Connection& connection) const;
  // Fails with sasl_authentication_failed if the credentials are missing or wrong.
  Task<Result<>> authenticate_request(Access& access, const http::Request& request);

 private:
  BrokerServer& server_;
  env::Loop& loop_;
  const ListenerConfig* tls_listener_ = nullptr;
  const ListenerConfig password_listener_{.sasl = true};
  const std::size_t max_pending_authentications_;
  std::size_t pending_authentication_count_ = 0;
};

}  // namespace mq::broker
