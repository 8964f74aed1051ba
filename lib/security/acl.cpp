#include "security/acl.h"

#include <algorithm>

#include "base/text.h"

namespace mq::security {
namespace {

constexpr std::size_t max_acl_field_length = 1024;

bool implies_operation(Operation granted_operation, Operation requested_operation) {
  using enum Operation;
  if (granted_operation == all || granted_operation == requested_operation) return true;
  if (requested_operation == describe_configs) return granted_operation == alter_configs;
  return requested_operation == describe && (granted_operation == read || granted_operation == write ||
                                             granted_operation == erase || granted_operation == alter);
}

// Returns whether each enum field of `acl` is known, and not below its value in `lower_bounds`.
bool has_known_codes(const auto& acl, const Acl& lower_bounds) {
  return lower_bounds.type <= acl.type && acl.type <= Resource::user && lower_bounds.pattern <= acl.pattern &&
         acl.pattern <= Pattern::prefixed && lower_bounds.operation <= acl.operation &&
         acl.operation <= Operation::two_phase_commit && lower_bounds.permission <= acl.permission &&
         acl.permission <= Permission::allow;
}

}  // namespace

Result<> Acl::validate_fields() const {
  const Acl lower_bounds{.type = Resource::topic, .operation = Operation::all, .permission = Permission::deny};
  if (!has_known_codes(*this, lower_bounds)) {
    return make_error(ErrorCode::invalid_request,
                      "an ACL requires a specific resource type, pattern, operation and permission");
  }
  if (name.empty() || (type == Resource::cluster && name != cluster_resource)) {
    return make_error(ErrorCode::invalid_request, "an ACL needs its resource's name, which for the cluster is {}",
                      cluster_resource);
  }
  if (!principal.contains(':')) {
    return make_error(ErrorCode::invalid_request, "{} is not a principal: write User:NAME", quote(principal));
  }
  if (std::max({name.size(), principal.size(), host.size()}) > max_acl_field_length) {
    return make_error(ErrorCode::invalid_request, "an ACL's name, principal and host have at most {} bytes",
                      max_acl_field_length);
  }
  return {};
}

bool Acl::matches_resource(std::string_view resource) const {
  return pattern == Pattern::prefixed ? resource.starts_with(name) : resource == name || name == wildcard;
}

Result<> AclFilter::validate_fields() const {
  const Acl lower_bounds{
      .type = Resource::any, .pattern = Pattern::any, .operation = Operation::any, .permission = Permission::any};
  if (has_known_codes(*this, lower_bounds)) return {};
  return make_error(ErrorCode::invalid_request,
                    "the filter has an unknown resource type, pattern, operation or permission");
}

bool AclFilter::matches_acl(const Acl& acl) const {
  const bool matches_name = !name || (pattern == Pattern::match ? acl.matches_resource(*name) : acl.name == *name);
  return matches_name && (type == Resource::any || type == acl.type) &&
         (pattern == Pattern::any || pattern == Pattern::match || pattern == acl.pattern) &&
         (!principal || principal == acl.principal) && (!host || host == acl.host) &&
         (operation == Operation::any || operation == acl.operation) &&
         (permission == Permission::any || permission == acl.permission);
}

PrincipalAcls::PrincipalAcls(const std::set<Acl>& acls, std::string_view principal, std::string_view host) {
  for (const Acl& acl : acls) {
    if ((acl.principal != principal && acl.principal != "User:*") || (acl.host != host && acl.host != wildcard))
      continue;
    acls_by_resource_.emplace(std::pair(acl.type, std::string_view(acl.name)), &acl);
    if (acl.pattern == Pattern::prefixed) prefix_lengths_.insert(acl.name.size());
  }
}

bool PrincipalAcls::is_allowed(Operation operation, Resource type, std::string_view name) const {
  bool has_allow_acl = false;
  bool has_deny_acl = false;
  const auto apply_acls = [&](std::string_view key) {
    for (auto [entry, end] = acls_by_resource_.equal_range({type, key}); entry != end; ++entry) {
      const Acl& acl = *entry->second;
      if (!acl.matches_resource(name)) continue;
      // Unlike an allow ACL, a deny ACL does not extend to implied operations.
      has_deny_acl |=
          acl.permission == Permission::deny && (acl.operation == operation || acl.operation == Operation::all);
      has_allow_acl |= acl.permission == Permission::allow && implies_operation(acl.operation, operation);
    }
  };
  apply_acls(name);
  apply_acls(wildcard);
  for (const std::size_t length : prefix_lengths_) {
    if (length < name.size()) apply_acls(name.substr(0, length));
  }
  return has_allow_acl && !has_deny_acl;
}

bool PrincipalAcls::is_allowed_on_any(Operation operation, Resource type) const {
  return std::ranges::any_of(acls_by_resource_, [&](const auto& entry) {
    return entry.first.first == type && is_allowed(operation, type, entry.first.second);
  });
}

}  // namespace mq::security
