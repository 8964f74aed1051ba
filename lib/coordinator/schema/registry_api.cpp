#include "coordinator/schema/registry_api.h"

#include <algorithm>

#include "base/text.h"
#include "coordinator/schema/api_handlers.h"
#include "schema/json_tree.h"

namespace mq::coordinator {
namespace {

constexpr std::size_t max_subject_size = 1024;
// An HTTP method cannot contain a space.
constexpr std::string_view definition_method = "GET DEFINITION";

JsonResult get_root(ApiCall& /*call*/) { return boost::json::object(); }

JsonResult list_schema_types(ApiCall& /*call*/) { return boost::json::array{"JSON", "PROTOBUF", "AVRO"}; }

struct RegistryRoute {
  std::string_view method;
  std::string_view pattern;
  JsonResult (*handle)(ApiCall& call);
  // The operation on the subject, which is the first variable segment. Without one, the handler filters its results.
  std::optional<security::Operation> operation;
};

std::span<const RegistryRoute> get_registry_routes() {
  using namespace registry;
  using enum security::Operation;
  static constexpr RegistryRoute routes[] = {
      {"GET", "", get_root},
      {"POST", "", get_root},
      {"GET", "contexts", list_contexts},
      {"GET", "schemas", list_schemas},
      {"GET", "schemas/types", list_schema_types},
      {"GET", "schemas/ids/*", get_schema},
      {"GET", "schemas/ids/*/schema", get_schema_as_text},
      {"GET", "schemas/ids/*/subjects", list_schema_subjects},
      {"GET", "schemas/ids/*/versions", list_schema_versions},
      {"GET", "schemas/guids/*", get_schema},
      {"GET", "schemas/guids/*/ids", list_guid_ids},
      {"GET", "subjects", list_subjects},
      {"POST", "subjects/*", look_up_schema, describe},
      {"DELETE", "subjects/*", delete_subject, erase},
      {"GET", "subjects/*/metadata", get_version_by_metadata, describe},
      {"GET", "subjects/*/versions", list_subject_versions, describe},
      {"POST", "subjects/*/versions", register_schema, write},
      {"GET", "subjects/*/versions/*", get_version, describe},
      {"DELETE", "subjects/*/versions/*", delete_version, erase},
      {"GET", "subjects/*/versions/*/schema", get_version_as_text, describe},
      {"GET", "subjects/*/versions/*/referencedby", list_referrer_ids, describe},
      {"POST", "compatibility/subjects/*/versions", check_compatibility, describe},
      {"POST", "compatibility/subjects/*/versions/*", check_compatibility, describe},
      {"GET", "config", get_config, describe},
      {"PUT", "config", update_config, alter_configs},
      {"DELETE", "config", delete_config, alter_configs},
      {"GET", "config/*", get_config, describe},
      {"PUT", "config/*", update_config, alter_configs},
      {"DELETE", "config/*", delete_config, alter_configs},
      {"GET", "mode", get_mode, describe},
      {"PUT", "mode", update_mode, alter_configs},
      {"DELETE", "mode", delete_mode, alter_configs},
      {"GET", "mode/*", get_mode, describe},
      {"PUT", "mode/*", update_mode, alter_configs},
      {"DELETE", "mode/*", delete_mode, alter_configs},
  };
  return routes;
}

ApiResult<std::string> parse_subject(const RegistryRoute& route, const std::string& text) {
  std::string subject = qualify_reference({text}, "").subject;
  const auto is_control = [](unsigned char character) { return character < ' ' || character == 0x7f; };
  const bool lacks_name = subject == get_context_prefix(subject) && route.pattern.contains("subjects");
  if (subject.size() <= max_subject_size && !lacks_name && std::ranges::none_of(subject, is_control)) return subject;
  return make_api_error(ApiErrorCode::invalid_subject,
                        "The specified subject {} is not valid: it must have 1 to {} bytes and no control characters",
                        quote(text), max_subject_size);
}

JsonResult route_request(ApiCall& call, const RegistryRequest& request) {
  const auto segments = http::parse_path(request.path);
  auto parameters = http::parse_query(request.query);
  if (!segments || !parameters || !std::ranges::all_of(*segments, is_json_encodable))
    return make_api_error(ApiErrorCode::bad_request, "The URL is not percent-encoded UTF-8");
  call.parameters = std::move(*parameters);
  bool is_path_known = false;
  for (const RegistryRoute& route : get_registry_routes()) {
    auto arguments = http::match_route(route.pattern, *segments);
    is_path_known |= arguments.has_value();
    if (!arguments || route.method != request.method) continue;
    call.arguments = std::move(*arguments);
    if (route.operation && !call.arguments.empty()) call.subject = MQ_TRY_API(parse_subject(route, call.arguments[0]));
    if (route.operation) MQ_TRY_API(call.authorize_subject(*route.operation, call.subject));
    return route.handle(call);
  }
  if (is_path_known) return make_api_error(ApiErrorCode::method_not_allowed, "HTTP 405 Method Not Allowed");
  return make_api_error(ApiErrorCode::not_found, "HTTP 404 Not Found");
}

// The path of `request` is the subject, and its query is the id or the GUID.
JsonResult get_definition(ApiCall& call, const RegistryRequest& request) {
  std::optional<schema::SchemaId> id = parse_integer<std::int32_t>(request.query);
  if (!id) id = schema::parse_guid(request.query);
  const StoredSchema* stored_schema = id ? call.store.find_in_subject(*id, request.path) : nullptr;
  if (!stored_schema) return make_api_error(ApiErrorCode::schema_not_found, "Schema not found");
  const schema::SchemaDefinition definition = MQ_TRY_API(
      convert_schema_error(call.store.resolve_references(stored_schema->content, stored_schema->context_prefix)));
  boost::json::array references;
  for (const auto& [name, text] : definition.references)
    references.push_back(boost::json::object{{"name", name}, {"schema", text}});
  call.is_immutable = true;
  return boost::json::object{{"schemaType", get_type_name(definition.type)},
                             {"schema", definition.text},
                             {"definitions", std::move(references)}};
}

}  // namespace

RegistryResponse make_registry_error(std::int32_t error_code, std::string_view message) {
  return {error_code < 1000 ? error_code : error_code / 100,
          {schema::serialize_json_tree(boost::json::object{{"error_code", error_code}, {"message", message}})}};
}

RegistryResult execute_registry_request(const SchemaStore& store, const RegistryRequest& request,
                                        const RegistryAuthorizer& is_authorized) {
  ApiCall call{store, is_authorized, request.body.bytes};
  const JsonResult result =
      request.method == definition_method ? get_definition(call, request) : route_request(call, request);
  if (!result) return {make_registry_error(std::to_underlying(result.error().code), result.error().message)};
  std::string body = call.is_raw_text ? std::string(result->get_string()) : schema::serialize_json_tree(*result);
  return {{.body = {std::move(body)}}, std::move(call.records), call.is_immutable};
}

RegistryRequest make_definition_request(std::string_view subject, const schema::SchemaId& id) {
  const auto* guid = std::get_if<schema::SchemaGuid>(&id);
  return {std::string(definition_method), std::string(subject),
          guid ? schema::format_guid(*guid) : std::to_string(std::get<std::int32_t>(id))};
}

Result<schema::SchemaDefinition> parse_definition_response(const RegistryResponse& response) {
  const boost::json::value body = MQ_TRY(schema::parse_json_tree(response.body.bytes, 4));
  if (const auto message = find_string_field(body, "message")) return make_error(ErrorCode::bad_input, "{}", *message);
  SchemaContent content = MQ_TRY(parse_schema_content(body));
  schema::SchemaDefinition definition{content.type, std::move(content.text)};
  const boost::json::array* references = get_field(body, "definitions").if_array();
  if (!references) return make_error(ErrorCode::bad_input, "the response lacks the field definitions");
  for (const boost::json::value& entry : *references) {
    definition.references.push_back({std::string(find_string_field(entry, "name").value_or("")),
                                     std::string(find_string_field(entry, "schema").value_or(""))});
  }
  return definition;
}

}  // namespace mq::coordinator
