#include "broker/access/authorizer.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace mq::broker {
namespace {

// Limits the log lines of a client that retries after each denial.
constexpr int max_logged_denials = 5;

}  // namespace

Authorizer::Authorizer(const BrokerState& broker, Counters& counters)
    : broker_(broker), counters_(counters), is_unrestricted_(!broker.config.security.is_enabled) {}

void Authorizer::update_principal(Principal principal, std::shared_ptr<const metadata::SecurityImage> security_image) {
  principal_ = std::move(principal);
  acls_ = {security_image->acls, principal_.name, principal_.host};
  security_image_ = std::move(security_image);
  is_unrestricted_ =
      !broker_.config.security.is_enabled || principal_.is_admin ||
      std::ranges::count(split_text(broker_.get_static_config().get<"super.users">(), ';'), principal_.name) > 0;
}

ErrorCode Authorizer::authorize_operation(Operation operation, Resource type, std::string_view name) {
  if (injected_error_ != ErrorCode::none) return injected_error_;
  if (is_authorized(operation, type, name)) return ErrorCode::none;
  ++counters_.denials;
  if (++denial_count_ <= max_logged_denials) {
    log::warn("{} from {} may not {} the {} {}; 'mq acl add' can allow it", quote(principal_.name), principal_.host,
              security::operation_names[std::to_underlying(operation)],
              security::resource_names[std::to_underlying(type)], quote(name));
  }
  return type == Resource::topic     ? ErrorCode::topic_authorization_failed
         : type == Resource::group   ? ErrorCode::group_authorization_failed
         : type == Resource::cluster ? ErrorCode::cluster_authorization_failed
                                     : ErrorCode::transactional_id_authorization_failed;
}

}  // namespace mq::broker
