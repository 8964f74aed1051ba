#include "security/acl.h"

#include <doctest/doctest.h>

namespace mq::security {
namespace {

using enum Operation;

Acl make_topic_acl(Permission permission, Operation operation, std::string name, Pattern pattern = Pattern::literal) {
  return {Resource::topic, std::move(name), pattern, "User:ann", "*", operation, permission};
}

bool is_ann_authorized(const std::set<Acl>& acls, Operation operation, std::string_view topic) {
  return PrincipalAcls(acls, "User:ann", "10.0.0.1").is_allowed(operation, Resource::topic, topic);
}

TEST_CASE("a resource name matches a literal, prefixed or wildcard pattern") {
  const std::set acls{make_topic_acl(Permission::allow, read, "one"),
                      make_topic_acl(Permission::allow, write, "team.", Pattern::prefixed),
                      make_topic_acl(Permission::allow, create, "*"),
                      make_topic_acl(Permission::allow, erase, "*", Pattern::prefixed)};
  CHECK(is_ann_authorized(acls, read, "one"));
  CHECK(!is_ann_authorized(acls, read, "one2"));
  CHECK(is_ann_authorized(acls, write, "team."));
  CHECK(is_ann_authorized(acls, write, "team.a"));
  CHECK(!is_ann_authorized(acls, write, "team"));
  CHECK(is_ann_authorized(acls, create, "any"));
  CHECK(!is_ann_authorized(acls, erase, "any"));
  CHECK(!PrincipalAcls(acls, "User:ann", "").is_allowed(read, Resource::group, "one"));
}

TEST_CASE("a deny ACL takes precedence, but only for its own operation") {
  const std::set acls{make_topic_acl(Permission::allow, all, "*"),
                      make_topic_acl(Permission::deny, read, "se", Pattern::prefixed)};
  CHECK(!is_ann_authorized(acls, read, "secret"));
  CHECK(is_ann_authorized(acls, describe, "secret"));
  CHECK(!is_ann_authorized({make_topic_acl(Permission::allow, read, "t"), make_topic_acl(Permission::deny, all, "*")},
                           describe, "t"));
}

TEST_CASE("Read, Write, Delete and Alter imply Describe") {
  for (const Operation operation : {read, write, erase, alter})
    CHECK(is_ann_authorized({make_topic_acl(Permission::allow, operation, "t")}, describe, "t"));
  CHECK(!is_ann_authorized({make_topic_acl(Permission::allow, create, "t")}, describe, "t"));
  CHECK(!is_ann_authorized({make_topic_acl(Permission::allow, alter, "t")}, describe_configs, "t"));
}

TEST_CASE("an ACL applies only to its principal and its host") {
  Acl acl = make_topic_acl(Permission::allow, read, "t");
  acl.principal = "User:bob";
  CHECK(!is_ann_authorized({acl}, read, "t"));
  acl.principal = "User:*";
  acl.host = "10.0.0.1";
  CHECK(is_ann_authorized({acl}, read, "t"));
  acl.host = "10.0.0.2";
  CHECK(!is_ann_authorized({acl}, read, "t"));
}

}  // namespace
}  // namespace mq::security
