#include "broker/access/access.h"

#include "base/text.h"

namespace mq::broker {

Access::Access(AuthenticationContext& context, const ListenerConfig& listener, std::string host,
               std::shared_ptr<const std::string> subject)
    : listener(listener),
      sasl(context, listener.sasl),
      authorizer(context.broker, context.counters),
      broker_(context.broker),
      host_(std::move(host)),
      subject_(std::move(subject)) {}

Result<bool> Access::refresh_authorization() {
  const Security& security_config = broker_.config.security;
  if (!security_config.is_enabled || needs_authentication()) return false;
  auto security_image = broker_.get_image()->get_security_image();
  if (authorizer.is_current(*security_image)) return false;
  const bool is_user = sasl.get_stage() == SaslExchange::Stage::authenticated_user;
  const bool is_admin = is_user && sasl.get_user() == admin_user && !security_config.admin_credentials.empty();
  const auto is_credential_current = [&](const security::Credential& entry) {
    return metadata::contains(security_image->get_credentials(sasl.get_user()), entry);
  };
  // A password change replaces one credential at a time, possibly through this connection.
  if (is_user && !is_admin && !sasl.is_token_user() &&
      std::ranges::none_of(sasl.get_credentials(), is_credential_current)) {
    return make_error(ErrorCode::sasl_authentication_failed, "the user {} is deleted or has a new password",
                      quote(sasl.get_user()));
  }
  std::string principal_name = "User:" + (is_user                          ? sasl.get_user()
                                          : subject_ && !subject_->empty() ? *subject_
                                                                           : std::string(anonymous_user));
  // A broker applies its manifest as a client. The cluster secret already allows any inter-broker request.
  const bool is_broker = sasl.get_stage() == SaslExchange::Stage::authenticated_broker;
  authorizer.update_principal({std::move(principal_name), host_, is_admin || is_broker}, std::move(security_image));
  return true;
}

}  // namespace mq::broker
