#include "protocol/messages/quotas.h"

#include <cmath>

#include "base/text.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/command_batch.h"

// Describing and altering client quotas.
namespace mq::broker {
namespace {

using namespace protocol;
using metadata::QuotaEntity;
using QuotaFilter = DescribeClientQuotasRequest::Filter;
using QuotaMatch = DescribeClientQuotasRequest::Match;

std::vector<QuotaEntityPart> list_entity_parts(const QuotaEntity& entity) {
  std::vector<QuotaEntityPart> parts;
  for (const auto& [type, name] : {std::pair{user_entity_type, entity.user}, {client_id_entity_type, entity.client_id}})
    if (name) parts.push_back({std::string(type), name->empty() ? OptionalString() : name});
  return parts;
}

Result<> check_quota_filters(const std::vector<QuotaFilter>& filters) {
  std::set<std::string_view> types;
  for (const auto& [type, match, name] : filters) {
    if (type.empty() || !types.insert(type).second)
      return make_error(ErrorCode::invalid_request, "the entity type {} is empty or repeated", quote(type));
    if (type != user_entity_type && type != client_id_entity_type && type != ip_entity_type)
      return make_error(ErrorCode::unsupported_version, "unknown entity type {}", quote(type));
    if (match < QuotaMatch::exact_name || match > QuotaMatch::any ||
        name.has_value() != (match == QuotaMatch::exact_name))
      return make_error(ErrorCode::invalid_request, "the match type for {} does not fit its name", quote(type));
  }
  if (types.contains(ip_entity_type) && types.size() > 1)
    return make_error(ErrorCode::invalid_request, "the entity type ip cannot be combined with another");
  return {};
}

Task<DescribeClientQuotasResponse> describe_quotas(RequestContext& context, DescribeClientQuotasRequest& request) {
  if (const Result<> check_result = check_quota_filters(request.filters); !check_result)
    co_return DescribeClientQuotasResponse{.error = check_result.error().code, .message = check_result.error().message};
  DescribeClientQuotasResponse response;
  response.entries.emplace();
  for (const auto quotas = context.broker.get_image()->get_quotas(); const auto& [entity, rates] : *quotas) {
    const std::vector<QuotaEntityPart> parts = list_entity_parts(entity);
    const auto matches_filter = [&](const QuotaFilter& filter) {
      const auto part = std::ranges::find(parts, filter.type, &QuotaEntityPart::type);
      return part != parts.end() && (filter.match == QuotaMatch::any || part->name == filter.name);
    };
    if (!std::ranges::all_of(request.filters, matches_filter) ||
        (request.is_strict && parts.size() > request.filters.size()))
      continue;
    auto& entry = response.entries->emplace_back(parts);
    for (const auto& [type, rate] : rates)
      entry.quotas.push_back({std::string(metadata::quota_names[std::to_underlying(type)]), rate});
  }
  co_return response;
}

Result<QuotaEntity> parse_quota_entity(const std::vector<QuotaEntityPart>& parts) {
  QuotaEntity entity;
  for (const auto& [type, name] : parts) {
    if (type != user_entity_type && type != client_id_entity_type)
      return make_error(ErrorCode::invalid_request, "mq has quotas for a user and a client-id, not for {}",
                        quote(type));
    if (name == "") return make_error(ErrorCode::invalid_request, "the {} of a quota entity is empty", type);
    (type == user_entity_type ? entity.user : entity.client_id) = name.value_or("");
  }
  if (parts.empty()) return make_error(ErrorCode::invalid_request, "a quota entity needs a user or a client-id");
  return entity;
}

Result<controller::Command> make_quota_command(const AlterClientQuotasRequest::Entry& entry,
                                               std::set<QuotaEntity>& altered_entities) {
  const QuotaEntity entity = MQ_TRY(parse_quota_entity(entry.entity));
  if (!altered_entities.insert(entity).second) return make_error(ErrorCode::invalid_request, "duplicate quota entity");
  controller::AlterQuotas command;
  for (const auto& [name, rate, is_removal] : entry.changes) {
    const auto* const known_name = std::ranges::find(metadata::quota_names, name);
    if (known_name == metadata::quota_names.end()) {
      return make_error(ErrorCode::invalid_request, "unknown quota {}{}", quote(name),
                        format_suggestion(name, metadata::quota_names));
    }
    const auto type = static_cast<QuotaType>(known_name - metadata::quota_names.begin());
    if (std::ranges::contains(command.changes, type, &metadata::QuotaRecord::type))
      return make_error(ErrorCode::invalid_request, "{} is given twice", name);
    const bool is_byte_rate = name.ends_with("byte_rate");
    if (!is_removal &&
        (!std::isfinite(rate) || rate <= 0 || (is_byte_rate && (rate != std::floor(rate) || rate > 0x1p63)))) {
      return make_error(ErrorCode::invalid_request, "{} must be a positive {}, not {}", name,
                        is_byte_rate ? "64-bit integer" : "number", rate);
    }
    command.changes.push_back({entity, type, is_removal ? 0 : rate});
  }
  return command;
}

Task<AlterClientQuotasResponse> alter_quotas(RequestContext& context, AlterClientQuotasRequest& request,
                                             ControllerClient& controller_client) {
  AlterClientQuotasResponse response;
  CommandBatch batch(controller_client);
  for (std::set<QuotaEntity> altered_entities; const auto& entry : request.entries) {
    response.results.push_back(
        {.entity = parse_quota_entity(entry.entity).transform(list_entity_parts).value_or(entry.entity)});
    batch.add_command(make_quota_command(entry, altered_entities));
  }
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  for (std::size_t index = 0; index < command_results.size(); ++index)
    set_error(response.results[index], command_results[index]);
  co_return response;
}

bool authorize_request(RequestContext& context, AlterClientQuotasRequest& request,
                       AlterClientQuotasResponse& denied_response) {
  const ErrorCode error = authorize_cluster(context, Operation::alter_configs);
  if (error == ErrorCode::none) return true;
  for (const auto& entry : request.entries) denied_response.results.push_back({.error = error, .entity = entry.entity});
  return false;
}

}  // namespace

Handler apis::bind_handler(ApiTag<DescribeClientQuotasRequest> api) {
  return make_handler(api, describe_quotas, require_on_cluster<Operation::describe_configs>, whole_request);
}

Handler apis::bind_handler(ApiTag<AlterClientQuotasRequest> api) {
  return make_handler(api, alter_quotas, authorize_request, whole_request);
}

}  // namespace mq::broker
