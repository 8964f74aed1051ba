#pragma once
#include "broker/access/authorizer.h"
#include "broker/access/sasl.h"

namespace mq::broker {

// Authenticates one client, by SASL or its certificate, and keeps `authorizer` current for the resulting principal.
class Access {
 public:
  // The TLS handshake sets `subject`.
  Access(AuthenticationContext& context, const ListenerConfig& listener, std::string host,
         std::shared_ptr<const std::string> subject);

  [[nodiscard]] bool needs_authentication() const {
    return listener.sasl && sasl.get_stage() < SaslExchange::Stage::authenticated_user;
  }
  // Must be called before each request. Returns true if the ACLs may have changed, and fails if the credential that the
  // client authenticated with has been removed.
  [[nodiscard]] Result<bool> refresh_authorization();

  const ListenerConfig& listener;
  SaslExchange sasl;
  Authorizer authorizer;

 private:
  const BrokerState& broker_;
  std::string host_;
  std::shared_ptr<const std::string> subject_;
};

}  // namespace mq::broker
