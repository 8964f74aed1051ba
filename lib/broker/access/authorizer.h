#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "broker/broker_state.h"
#include "broker/monitoring/counters.h"
#include "metadata/security_image.h"
#include "security/acl.h"

namespace mq::broker {

struct Principal {
  std::string name;  // Such as "User:alice".
  std::string host;
  bool is_admin = false;  // The principal has authenticated with the admin password or the cluster secret.

  void visit_fields(auto& f) { f(name)(host)(is_admin); }
};

// Decides which operations one principal may perform, whichever protocol it uses. If security is disabled, every
// operation is allowed. Otherwise no operation is allowed until update_principal() is called.
class Authorizer {
 public:
  using Operation = security::Operation;
  using Resource = security::Resource;

  Authorizer(const BrokerState& broker, Counters& counters);

  // Evaluates later operations for `principal`, with the ACLs of `security_image`.
  void update_principal(Principal principal, std::shared_ptr<const metadata::SecurityImage> security_image);
  [[nodiscard]] bool is_current(const metadata::SecurityImage& security_image) const {
    return &security_image == security_image_.get();
  }

  // Unless `error` is ErrorCode::none, denies every operation with it, so that an API's authorization function builds
  // the response for an injected error.
  void set_injected_error(ErrorCode error) { injected_error_ = error; }

  [[nodiscard]] bool is_unrestricted() const { return is_unrestricted_; }
  // The name is empty before update_principal() is called.
  [[nodiscard]] const std::string& get_principal() const { return principal_.name; }

  // Returns the principal for which another broker's Authorizer makes the same decisions.
  [[nodiscard]] Principal export_principal() const { return {principal_.name, principal_.host, is_unrestricted_}; }

  [[nodiscard]] bool is_authorized(Operation operation, Resource type, std::string_view name) const {
    // Topics stay visible, so that a request for all topics gets an injected error for each.
    if (injected_error_ != ErrorCode::none && (operation != Operation::describe || type != Resource::topic))
      return false;
    return is_unrestricted_ || acls_.is_allowed(operation, type, name);
  }
  [[nodiscard]] bool is_authorized_for_any(Operation operation, Resource type) const {
    return injected_error_ == ErrorCode::none && (is_unrestricted_ || acls_.is_allowed_on_any(operation, type));
  }
  // Authorizes access to a resource that the request names. Returns ErrorCode::none or the authorization error, which
  // is logged.
  [[nodiscard]] ErrorCode authorize_operation(Operation operation, Resource type,
                                              std::string_view name = security::cluster_resource);

 private:
  const BrokerState& broker_;
  Counters& counters_;
  Principal principal_;
  bool is_unrestricted_;
  std::shared_ptr<const metadata::SecurityImage> security_image_;  // Owns the ACLs that `acls_` points to.
  security::PrincipalAcls acls_;
  int denial_count_ = 0;
  ErrorCode injected_error_ = ErrorCode::none;
};

}  // namespace mq::broker
