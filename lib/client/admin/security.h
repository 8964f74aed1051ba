#pragma once
#include "client/cluster.h"
#include "protocol/messages/security.h"

// Administration of SCRAM credentials and ACLs.
namespace mq::client {

using User = protocol::DescribeUserScramCredentialsResponse::User;

Task<Result<std::vector<User>>> list_users(Cluster& cluster);
// Sets the credentials of `user` for SCRAM-SHA-256 and SCRAM-SHA-512. Only salted forms of `password` are sent.
Task<Result<>> set_password(Cluster& cluster, std::string user, std::string password);
Task<Result<>> delete_user(Cluster& cluster, std::string user);

Task<Result<std::vector<security::Acl>>> list_acls(Cluster& cluster, security::AclFilter filter);
Task<Result<>> add_acls(Cluster& cluster, std::vector<security::Acl> acls);
// Returns the deleted ACLs.
Task<Result<std::vector<security::Acl>>> delete_acls(Cluster& cluster, std::vector<security::AclFilter> filters);

}  // namespace mq::client
