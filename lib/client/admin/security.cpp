#include "client/admin/security.h"

#include "base/text.h"
#include "client/admin/controller_requests.h"

namespace mq::client {

Task<Result<std::vector<User>>> list_users(Cluster& cluster) {
  const protocol::DescribeUserScramCredentialsRequest request;
  auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("list users", response.error());
  std::ranges::sort(response->users, {}, &User::name);
  co_return std::move(response->users);
}

// Kafka accepts only one alteration per user in a request.
Task<Result<>> set_password(Cluster& cluster, std::string user, std::string password) {
  using namespace security;
  for (const Hash hash : all_hashes) {
    const std::string salt = generate_random_token();
    protocol::AlterUserScramCredentialsRequest request;
    request.upsertions.push_back(
        {user, hash, min_iterations, {salt}, {salt_password(hash, password, salt, min_iterations)}});
    const auto response = co_await call_controller(cluster, request);
    if (!response) co_return make_action_error("set the password of " + quote(user), response.error());
  }
  co_return Result<>();
}

Task<Result<>> delete_user(Cluster& cluster, std::string user) {
  bool is_found = false;
  for (const security::Hash hash : security::all_hashes) {
    protocol::AlterUserScramCredentialsRequest request;
    request.deletions.push_back({user, hash});
    const auto response = co_await call_controller(cluster, request);
    if (!response && response.error().code != ErrorCode::resource_not_found)
      co_return make_action_error("delete " + quote(user), response.error());
    is_found |= response.has_value();
  }
  if (is_found) co_return Result<>();
  co_return make_error(ErrorCode::resource_not_found, "there is no user {}; 'mq user list' shows those that exist",
                       quote(user));
}

Task<Result<std::vector<security::Acl>>> list_acls(Cluster& cluster, security::AclFilter filter) {
  const protocol::DescribeAclsRequest request{{filter}};
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("list ACLs", response.error());
  std::vector<security::Acl> acls;
  for (const auto& [type, name, pattern, entries] : response->resources) {
    for (const auto& entry : entries)
      acls.push_back({type, name, pattern, entry.principal, entry.host, entry.operation, entry.permission});
  }
  std::ranges::sort(acls);
  co_return acls;
}

Task<Result<>> add_acls(Cluster& cluster, std::vector<security::Acl> acls) {
  protocol::CreateAclsRequest request;
  for (const security::Acl& acl : acls) request.acl_entries.push_back({acl});
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("add ACLs", response.error());
  co_return Result<>();
}

Task<Result<std::vector<security::Acl>>> delete_acls(Cluster& cluster, std::vector<security::AclFilter> filters) {
  protocol::DeleteAclsRequest request;
  for (const security::AclFilter& filter : filters) request.acl_entries.push_back({filter});
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("delete ACLs", response.error());
  std::vector<security::Acl> acls;
  for (const auto& result : response->results) {
    for (const auto& deletion : result.matching_acls) acls.push_back(deletion.acl);
  }
  std::ranges::sort(acls);
  co_return acls;
}

}  // namespace mq::client
