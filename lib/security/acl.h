#pragma once
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

// Kafka's access control lists. The enum values match the wire protocol.
namespace mq::security {

enum class Resource : std::int8_t { unknown, any, topic, group, cluster, transactional_id, delegation_token, user };
enum class Pattern : std::int8_t { unknown, any, match, literal, prefixed };
enum class Permission : std::int8_t { unknown, any, deny, allow };
enum class Operation : std::int8_t {
  unknown,
  any,
  all,
  read,
  write,
  create,
  erase,
  alter,
  describe,
  cluster_action,
  describe_configs,
  alter_configs,
  idempotent_write,
  create_tokens,
  describe_tokens,
  two_phase_commit,
};

// These arrays are indexed by enum value.
inline constexpr std::string_view resource_names[] = {
    "unknown", "any", "topic", "group", "cluster", "transactional-id", "delegation-token", "user"};
inline constexpr std::string_view operation_names[] = {"unknown",
                                                       "any",
                                                       "all",
                                                       "read",
                                                       "write",
                                                       "create",
                                                       "delete",
                                                       "alter",
                                                       "describe",
                                                       "cluster-action",
                                                       "describe-configs",
                                                       "alter-configs",
                                                       "idempotent-write",
                                                       "create-tokens",
                                                       "describe-tokens",
                                                       "two-phase-commit"};

inline constexpr std::string_view cluster_resource = "kafka-cluster";
inline constexpr std::string_view wildcard = "*";

struct Acl {
  Resource type = Resource::unknown;
  std::string name;
  Pattern pattern = Pattern::literal;
  std::string principal;  // Such as "User:alice".
  std::string host;
  Operation operation = Operation::unknown;
  Permission permission = Permission::unknown;

  [[nodiscard]] Result<> validate_fields() const;
  [[nodiscard]] bool matches_resource(std::string_view resource) const;

  friend auto operator<=>(const Acl&, const Acl&) = default;
  void visit_fields(auto& f) { f(type)(name)(pattern)(principal)(host)(operation)(permission); }
};

// A field that is null or `any` matches every ACL.
struct AclFilter {
  Resource type = Resource::any;
  std::optional<std::string> name;
  Pattern pattern = Pattern::literal;
  std::optional<std::string> principal;
  std::optional<std::string> host;
  Operation operation = Operation::any;
  Permission permission = Permission::any;

  [[nodiscard]] Result<> validate_fields() const;
  [[nodiscard]] bool matches_acl(const Acl& acl) const;
};

// The ACLs for one principal and host. An operation is allowed if an ACL allows it and none denies it. The ACLs are
// borrowed.
class PrincipalAcls {
 public:
  PrincipalAcls() = default;
  PrincipalAcls(const std::set<Acl>& acls, std::string_view principal, std::string_view host);

  [[nodiscard]] bool is_allowed(Operation operation, Resource type, std::string_view name) const;
  [[nodiscard]] bool is_allowed_on_any(Operation operation, Resource type) const;

 private:
  std::multimap<std::pair<Resource, std::string_view>, const Acl*> acls_by_resource_;
  std::set<std::size_t> prefix_lengths_;
};

}  // namespace mq::security
