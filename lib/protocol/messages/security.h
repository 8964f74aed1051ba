#pragma once
#include "protocol/messages/common.h"
#include "security/acl.h"
#include "security/scram.h"

// Messages for SASL authentication, SCRAM credentials and ACLs.
namespace mq::protocol {

struct SaslHandshakeResponse {
  ErrorCode error = ErrorCode::none;
  std::vector<std::string> mechanisms;
  void visit_fields(auto& f) { f(error)(mechanisms); }
};

// After a version 0 handshake, SASL tokens are sent as frames without a Kafka header.
struct SaslHandshakeRequest {
  static constexpr Api api{.key = 17, .name = "SaslHandshake", .versions = until(1)};
  using Response = SaslHandshakeResponse;
  std::string mechanism;
  void visit_fields(auto& f) { f(mechanism); }
};

struct SaslAuthenticateResponse {
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  Blob token;
  std::int64_t session_lifetime_ms = 0;
  void visit_fields(auto& f) { f(error)(message)(token)(session_lifetime_ms, since(1)); }
};

struct SaslAuthenticateRequest {
  static constexpr Api api{.key = 36, .name = "SaslAuthenticate", .versions = until(2), .first_flexible_version = 2};
  using Response = SaslAuthenticateResponse;
  Blob token;
  void visit_fields(auto& f) { f(token); }
};

// Adds the wire encoding to an ACL or an ACL filter.
template <class AclType>
struct AclWireAdapter : AclType {
  void visit_fields(auto& f) {
    f(this->type)(this->name)(this->pattern, since(1))(this->principal)(this->host)(this->operation)(this->permission);
  }
};

struct DescribeAclsResponse {
  struct Entry {
    std::string principal;
    std::string host;
    security::Operation operation{};
    security::Permission permission{};
    void visit_fields(auto& f) { f(principal)(host)(operation)(permission); }
  };
  struct Resource {
    security::Resource type{};
    std::string name;
    security::Pattern pattern = security::Pattern::literal;
    std::vector<Entry> entries;
    void visit_fields(auto& f) { f(type)(name)(pattern, since(1))(entries); }
  };
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<Resource> resources;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(resources); }
};

struct DescribeAclsRequest {
  static constexpr Api api{.key = 29, .name = "DescribeAcls", .versions = until(3), .first_flexible_version = 2};
  using Response = DescribeAclsResponse;
  AclWireAdapter<security::AclFilter> filter;
  void visit_fields(auto& f) { filter.visit_fields(f); }
};

struct CreateAclsResponse {
  struct EntryResult {
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(error)(message); }
  };
  std::int32_t throttle_ms = 0;
  std::vector<EntryResult> results;
  void visit_fields(auto& f) { f(throttle_ms)(results); }
};

struct CreateAclsRequest {
  static constexpr Api api{.key = 30, .name = "CreateAcls", .versions = until(3), .first_flexible_version = 2};
  using Response = CreateAclsResponse;
  std::vector<AclWireAdapter<security::Acl>> acl_entries;
  Uuid request_id;
  void visit_fields(auto& f) { f(acl_entries).tagged(request_id_tag, request_id); }
};

struct DeleteAclsResponse {
  struct DeletedAcl {
    AclWireAdapter<security::Acl> acl;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { acl.visit_fields(f(error)(message)); }
  };
  struct EntryResult {
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::vector<DeletedAcl> matching_acls;
    void visit_fields(auto& f) { f(error)(message)(matching_acls); }
  };
  std::int32_t throttle_ms = 0;
  std::vector<EntryResult> results;
  void visit_fields(auto& f) { f(throttle_ms)(results); }
};

struct DeleteAclsRequest {
  static constexpr Api api{.key = 31, .name = "DeleteAcls", .versions = until(3), .first_flexible_version = 2};
  using Response = DeleteAclsResponse;
  std::vector<AclWireAdapter<security::AclFilter>> acl_entries;
  Uuid request_id;
  void visit_fields(auto& f) { f(acl_entries).tagged(request_id_tag, request_id); }
};

struct DescribeUserScramCredentialsResponse {
  struct Credential {
    security::Hash hash{};
    std::int32_t iterations = 0;
    void visit_fields(auto& f) { f(hash)(iterations); }
  };
  struct User {
    std::string name;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::vector<Credential> credentials;
    void visit_fields(auto& f) { f(name)(error)(message)(credentials); }
  };
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<User> users;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(users); }
};

struct DescribeUserScramCredentialsRequest {
  static constexpr Api api{
      .key = 50, .name = "DescribeUserScramCredentials", .versions = until(0), .first_flexible_version = 0};
  using Response = DescribeUserScramCredentialsResponse;
  struct User {
    std::string name;
    void visit_fields(auto& f) { f(name); }
  };
  std::optional<std::vector<User>> users;  // Null or empty selects all users.
  void visit_fields(auto& f) { f(users); }
};

struct AlterUserScramCredentialsResponse {
  struct EntryResult {
    std::string name;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(name)(error)(message); }
  };
  std::int32_t throttle_ms = 0;
  std::vector<EntryResult> results;
  void visit_fields(auto& f) { f(throttle_ms)(results); }
};

struct AlterUserScramCredentialsRequest {
  static constexpr Api api{
      .key = 51, .name = "AlterUserScramCredentials", .versions = until(0), .first_flexible_version = 0};
  using Response = AlterUserScramCredentialsResponse;
  struct Deletion {
    std::string name;
    security::Hash hash{};
    void visit_fields(auto& f) { f(name)(hash); }
  };
  struct Upsertion {
    std::string name;
    security::Hash hash{};
    std::int32_t iterations = 0;
    Blob salt;
    Blob salted_password;
    void visit_fields(auto& f) { f(name)(hash)(iterations)(salt)(salted_password); }
  };
  std::vector<Deletion> deletions;
  std::vector<Upsertion> upsertions;
  Uuid request_id;
  void visit_fields(auto& f) { f(deletions)(upsertions).tagged(request_id_tag, request_id); }
};

}  // namespace mq::protocol
