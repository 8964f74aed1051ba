#include "base/text.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/command_batch.h"
#include "broker/handlers/lookup.h"

// SASL authentication, and the administration of users and ACLs.
namespace mq::broker {
namespace {

using namespace protocol;

constexpr std::size_t max_user_name_length = 255;
constexpr std::size_t max_salt_length = 1024;

Task<SaslHandshakeResponse> handle_sasl_handshake(RequestContext& context, SaslHandshakeRequest& request) {
  SaslHandshakeResponse response =
      context.connection->access.sasl.handle_handshake(request.mechanism, context.get_version());
  if (response.error == ErrorCode::unsupported_sasl_mechanism) {
    context.close_reason = fmt::format("{} is not in sasl.enabled.mechanisms", quote(request.mechanism));
  }
  co_return response;
}

Task<SaslAuthenticateResponse> handle_sasl_authenticate(RequestContext& context, SaslAuthenticateRequest& request) {
  const Result<std::string> token = co_await context.connection->evaluate_token(request.token.bytes);
  const Access& access = context.connection->access;
  if (token) {
    const Millis lifetime = access.needs_authentication() ? 0ms : access.sasl.get_session_lifetime();
    co_return SaslAuthenticateResponse{.token = {*token}, .session_lifetime_ms = lifetime.count()};
  }
  if (token.error().code != ErrorCode::illegal_sasl_state || access.needs_authentication())
    context.connection->close_after_responses(token.error().message);
  // A client treats any authentication error as fatal, but retries after a disconnect.
  context.expects_response = token.error().code != ErrorCode::broker_not_available;
  co_return SaslAuthenticateResponse{token.error().code, token.error().message};
}

Result<> check_acl_item(const RequestContext& context, const auto& acl_or_filter) {
  if (context.broker.config.security.is_enabled) return acl_or_filter.validate_fields();
  return make_error(ErrorCode::security_disabled,
                    "ACLs need authentication, and this broker has none: see security.protocol");
}

Task<DescribeAclsResponse> describe_acls(RequestContext& context, DescribeAclsRequest& request) {
  DescribeAclsResponse response;
  if (const Result<> validation_result = check_acl_item(context, request.filter); !validation_result) {
    set_error(response, {validation_result.error().code, validation_result.error().message});
    co_return response;
  }
  const auto security_image = context.broker.get_image()->get_security_image();
  auto& resources = response.resources;
  for (const security::Acl& acl : security_image->acls) {
    if (!request.filter.matches_acl(acl)) continue;
    if (resources.empty() || std::tie(resources.back().type, resources.back().name, resources.back().pattern) !=
                                 std::tie(acl.type, acl.name, acl.pattern)) {
      resources.push_back({acl.type, acl.name, acl.pattern});
    }
    resources.back().entries.push_back({acl.principal, acl.host, acl.operation, acl.permission});
  }
  co_return response;
}

Task<CreateAclsResponse> create_acls(RequestContext& context, CreateAclsRequest& request,
                                     ControllerClient& controller_client) {
  CommandBatch batch(controller_client);
  for (const security::Acl& acl : request.acl_entries) {
    const Result<> validation_result = check_acl_item(context, acl);
    validation_result ? batch.add_command(controller::AlterAcls{.added_acls = {acl}})
                      : batch.add_command(make_error(validation_result.error()));
  }
  CreateAclsResponse response;
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  for (const controller::CommandResult& command_result : command_results)
    set_error(response.results.emplace_back(), command_result);
  co_return response;
}

bool authorize_acl_changes(RequestContext& context, auto& request, auto& denied_response) {
  const ErrorCode error_code = authorize_cluster(context, Operation::alter);
  if (error_code != ErrorCode::none) denied_response.results.resize(request.acl_entries.size(), {error_code});
  return error_code == ErrorCode::none;
}

// The filters are matched here, so that a retried command deletes no newer ACL.
Task<DeleteAclsResponse> delete_acls(RequestContext& context, DeleteAclsRequest& request,
                                     ControllerClient& controller_client) {
  std::set<security::Acl> remaining_acls = context.broker.get_image()->get_security_image()->acls;
  DeleteAclsResponse response;
  CommandBatch batch(controller_client);
  for (const security::AclFilter& filter : request.acl_entries) {
    auto& deleted_acls = response.results.emplace_back().matching_acls;
    const Result<> validation_result = check_acl_item(context, filter);
    controller::AlterAcls command;
    std::erase_if(remaining_acls, [&](const security::Acl& acl) {
      if (!validation_result || !filter.matches_acl(acl)) return false;
      command.removed_acls.push_back(acl);
      deleted_acls.push_back({{acl}});
      return true;
    });
    validation_result ? batch.add_command(std::move(command))
                      : batch.add_command(make_error(validation_result.error()));
  }
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  for (std::size_t i = 0; i < command_results.size(); ++i) {
    set_error(response.results[i], command_results[i]);
    if (command_results[i].error != ErrorCode::none) response.results[i].matching_acls.clear();
  }
  co_return response;
}

Task<DescribeUserScramCredentialsResponse> describe_users(RequestContext& context,
                                                          DescribeUserScramCredentialsRequest& request) {
  const auto security_image = context.broker.get_image()->get_security_image();
  auto requested_users = std::move(request.users).value_or(std::vector<DescribeUserScramCredentialsRequest::User>());
  const auto duplicates = remove_duplicates(requested_users, &DescribeUserScramCredentialsRequest::User::name);
  if (requested_users.empty()) {
    for (const auto& [name, credentials] : security_image->users) requested_users.push_back({name});
  }
  DescribeUserScramCredentialsResponse response;
  for (const auto& [name] : requested_users) {
    auto& user = response.users.emplace_back(name);
    if (duplicates.contains(name)) {
      set_error(user, {ErrorCode::duplicate_resource, "duplicate user " + quote(name) + " in the request"});
    } else if (security_image->get_credentials(name).empty()) {
      set_error(user, {ErrorCode::resource_not_found, "there is no user " + quote(name)});
    } else {
      for (const auto& entry : security_image->get_credentials(name))
        user.credentials.push_back({entry.hash, entry.iterations});
    }
  }
  co_return response;
}

Result<> check_user(const RequestContext& context, const std::string& name, security::Hash hash) {
  if (name.empty() || name.size() > max_user_name_length) {
    return make_error(ErrorCode::unacceptable_credential, "a user name must have 1 to {} bytes", max_user_name_length);
  }
  if (name == admin_user && !context.broker.config.security.admin_credentials.empty()) {
    return make_error(ErrorCode::unacceptable_credential,
                      "the password of admin is the one that the brokers are started with");
  }
  if (std::ranges::count(security::all_hashes, hash) == 0) {
    return make_error(ErrorCode::unsupported_sasl_mechanism, "the mechanism must be SCRAM-SHA-256 or SCRAM-SHA-512");
  }
  return {};
}

Result<controller::Command> make_user_command(const RequestContext& context,
                                              const AlterUserScramCredentialsRequest::Deletion& deletion) {
  MQ_TRY(check_user(context, deletion.name, deletion.hash));
  const auto security_image = context.broker.get_image()->get_security_image();
  if (std::ranges::count(security_image->get_credentials(deletion.name), deletion.hash, &security::Credential::hash) ==
      0) {
    return make_error(ErrorCode::resource_not_found, "user {} has no credential for this mechanism",
                      quote(deletion.name));
  }
  return controller::AlterUser{deletion.name, deletion.hash};
}

Result<controller::Command> make_user_command(const RequestContext& context,
                                              const AlterUserScramCredentialsRequest::Upsertion& upsertion) {
  using namespace security;
  MQ_TRY(check_user(context, upsertion.name, upsertion.hash));
  if (upsertion.iterations < min_iterations || upsertion.iterations > max_iterations) {
    return make_error(ErrorCode::unacceptable_credential, "the iteration count must be from {} to {}", min_iterations,
                      max_iterations);
  }
  if (upsertion.salt.bytes.empty() || upsertion.salt.bytes.size() > max_salt_length ||
      upsertion.salted_password.bytes.empty()) {
    return make_error(ErrorCode::unacceptable_credential,
                      "a credential needs a salted password, and a salt of 1 to {} bytes", max_salt_length);
  }
  return controller::AlterUser{upsertion.name, upsertion.hash,
                               Credential::from_salted_password(upsertion.hash, upsertion.salted_password.bytes,
                                                                upsertion.salt.bytes, upsertion.iterations)};
}

Task<AlterUserScramCredentialsResponse> alter_users(RequestContext& context, AlterUserScramCredentialsRequest& request,
                                                    ControllerClient& controller_client) {
  std::map<std::string, Result<controller::Command>> changes;
  const auto add_change = [&](const auto& requested_change) {
    const auto [change, is_new] = changes.emplace(requested_change.name, make_user_command(context, requested_change));
    if (!is_new)
      change->second = make_error(ErrorCode::duplicate_resource, "a request can alter user {} only once",
                                  quote(requested_change.name));
  };
  std::ranges::for_each(request.deletions, add_change);
  std::ranges::for_each(request.upsertions, add_change);
  CommandBatch batch(controller_client);
  for (auto& [name, change] : changes) batch.add_command(std::move(change));
  AlterUserScramCredentialsResponse response;
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  for (auto command_result = command_results.begin(); const auto& [name, change] : changes) {
    set_error(response.results.emplace_back(name), *command_result++);
  }
  co_return response;
}

bool authorize_request(RequestContext& context, AlterUserScramCredentialsRequest& request,
                       AlterUserScramCredentialsResponse& denied_response) {
  const ErrorCode error_code = authorize_cluster(context, Operation::alter);
  if (error_code == ErrorCode::none) return true;
  for (const auto& entry : request.deletions) denied_response.results.push_back({entry.name, error_code});
  for (const auto& entry : request.upsertions) denied_response.results.push_back({entry.name, error_code});
  return false;
}

}  // namespace

Handler apis::bind_handler(ApiTag<SaslHandshakeRequest> api) {
  return make_handler(api, handle_sasl_handshake, allow_all, whole_request);
}

Handler apis::bind_handler(ApiTag<SaslAuthenticateRequest> api) {
  return make_handler(api, handle_sasl_authenticate, allow_all, whole_request);
}

Handler apis::bind_handler(ApiTag<DescribeAclsRequest> api) {
  return make_handler(api, describe_acls, require_on_cluster<Operation::describe>, whole_request);
}

Handler apis::bind_handler(ApiTag<CreateAclsRequest> api) {
  return make_handler(api, create_acls, authorize_acl_changes, whole_request);
}

Handler apis::bind_handler(ApiTag<DeleteAclsRequest> api) {
  return make_handler(api, delete_acls, authorize_acl_changes, whole_request);
}

Handler apis::bind_handler(ApiTag<DescribeUserScramCredentialsRequest> api) {
  return make_handler(api, describe_users, require_on_cluster<Operation::describe>, whole_request);
}

Handler apis::bind_handler(ApiTag<AlterUserScramCredentialsRequest> api) {
  return make_handler(api, alter_users, authorize_request, whole_request);
}

}  // namespace mq::broker
