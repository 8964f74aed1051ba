#include "tools/registry_client.h"

#include <algorithm>
#include <boost/json/value_to.hpp>
#include <future>

#include "async/await.h"
#include "async/wait_until.h"
#include "base/json.h"
#include "base/text.h"
#include "env/pipes.h"
#include "http/client.h"
#include "schema/json_tree.h"
#include "tools/session.h"

namespace mq::tools {
namespace {

namespace json = boost::json;

constexpr Duration registry_request_timeout = 15s;
// Servers that are unreachable or unavailable are tried again for this long.
constexpr Duration registry_retry_timeout = 3s;
constexpr std::string_view registry_content_type = "application/vnd.schemaregistry.v1+json";
constexpr std::size_t max_server_message_size = 2000;

std::string make_subject_path(const std::string& subject) { return "/subjects/" + http::encode_url_component(subject); }

std::string make_version_path(const SubjectVersion& name) {
  return fmt::format("{}/versions/{}", make_subject_path(name.subject),
                     name.version ? std::to_string(*name.version) : "latest");
}

std::string make_policy_path(RegistryPolicy policy, const std::string& subject) {
  return fmt::format("/{}{}{}", policy == RegistryPolicy::mode ? "mode" : "config", subject.empty() ? "" : "/",
                     http::encode_url_component(subject));
}

std::string serialize_schema(const RegistrySchema& schema) {
  json::object body{{"schema", schema.text}, {"schemaType", schema::get_type_name(schema.type)}};
  json::array references;
  for (const auto& [name, target] : schema.references)
    references.push_back({{"name", name}, {"subject", target.subject}, {"version", target.version.value_or(-1)}});
  if (!references.empty()) body["references"] = std::move(references);
  return schema::serialize_json_tree(body);
}

template <class T>
std::optional<T> find_json_field(const json::value& object, std::string_view name) {
  const json::value* field = object.as_object().if_contains(name);
  return field && !field->is_null() ? std::optional(json::value_to<T>(*field)) : std::nullopt;
}

RegistrySchema convert_schema(const json::value& response) {
  RegistrySchema schema{
      .type = schema::parse_type_name(find_json_field<std::string>(response, "schemaType").value_or("AVRO")).value(),
      .text = json::value_to<std::string>(response.at("schema")),
      .id = find_json_field<std::int32_t>(response, "id"),
      .version = find_json_field<std::int32_t>(response, "version")};
  for (const json::value& reference : find_json_field<json::array>(response, "references").value_or(json::array())) {
    const auto version = json::value_to<std::int32_t>(reference.at("version"));
    schema.references.push_back(
        {json::value_to<std::string>(reference.at("name")),
         {json::value_to<std::string>(reference.at("subject")), version > 0 ? std::optional(version) : std::nullopt}});
  }
  return schema;
}

std::vector<std::int32_t> convert_versions(const json::value& response) {
  if (response.is_array()) return json::value_to<std::vector<std::int32_t>>(response);
  return {json::value_to<std::int32_t>(response)};
}

std::unexpected<Error> make_response_error(const http::Url& url, std::string_view path,
                                           const http::ClientResponse& response) {
  const auto body = schema::parse_json_tree(response.body, schema::max_schema_nesting);
  const json::object* object = body ? body->if_object() : nullptr;
  const json::value* message = object && object->contains("error_code") ? object->if_contains("message") : nullptr;
  if (response.status == 401) {
    return make_error(ErrorCode::sasl_authentication_failed, "the schema registry at {} {}", url.to_string(),
                      url.user_info.empty() ? "requires a user: see schema.registry.username in 'mq schema --help'"
                                            : "rejected the user name or the password");
  }
  if (!message || !message->is_string()) {
    return make_error(ErrorCode::unknown_server_error, "{} responded with HTTP status {}, and not as a schema registry",
                      url.to_string(), response.status);
  }
  // The error code 404 is that of an unknown route, not of a missing subject or schema. Older registries lack the
  // routes for GUIDs and modes.
  if (object->at("error_code") == 404 && !path.starts_with("/schemas/guids/") && !path.starts_with("/mode")) {
    return make_error(ErrorCode::unknown_server_error,
                      "{} has no route {}: check the path of the schema registry's URL", url.to_string(), path);
  }
  const ErrorCode code = response.status == 404                             ? ErrorCode::not_found
                         : response.status == 422 || response.status == 413 ? ErrorCode::bad_input
                                                                            : ErrorCode::unknown_server_error;
  return make_error(code, "schema registry: {}",
                    escape_unprintable(message->get_string().subview(0, max_server_message_size)));
}

Task<Result<http::ClientResponse>> send_with_token(env::Loop& loop, http::ClientRequest request,
                                                   std::shared_ptr<security::TokenSource> token_source) {
  if (token_source) {
    // The task polls, so that the loop owns it, and cancels the worker when it is destroyed.
    std::optional<Result<std::string>> token;
    env::BlockingWorker worker(loop);
    worker.run_blocking_job(
        [token_source, &token]() -> Job { return [&token, result = token_source->get_token()] { token = result; }; });
    co_await async::wait_until(loop, async::Backoff(), [&] { return token.has_value(); });
    if (!*token) co_return make_error(token->error());
    request.headers.push_back({"Authorization", "Bearer " + **token});
  }
  co_return co_await http::send_request(loop, std::move(request));
}

// Moves the first endpoint to the back of `endpoints` whenever it fails.
Task<Result<std::string>> send_with_failover(env::Loop& loop, RegistryEndpoints& endpoints, http::ClientRequest request,
                                             std::string path) {
  const Instant deadline = loop.now() + registry_retry_timeout;
  async::Backoff backoff(10ms, 500ms);
  for (std::size_t attempt_count = 1;; ++attempt_count) {
    const RegistryEndpoint endpoint = endpoints.front();
    request.url = endpoint.url;
    request.url.target += path;
    request.tls = endpoint.tls;
    Result<http::ClientResponse> response = co_await send_with_token(loop, request, endpoint.token_source);
    if (response && response->status == 401 && endpoint.token_source) {
      co_return make_error(ErrorCode::sasl_authentication_failed, "the schema registry at {} rejected the OAuth token",
                           endpoint.url.to_string());
    }
    if (response && response->status / 100 == 2) co_return std::move(response->body);
    if (response && response->status < 500 && response->status != 429)
      co_return make_response_error(endpoint.url, path, *response);
    const ErrorCode code = get_error_code(response);
    const bool is_permanent = code == ErrorCode::sasl_authentication_failed || code == ErrorCode::corrupt_message;
    if (attempt_count >= endpoints.size() && (is_permanent || loop.now() >= deadline)) {
      if (response) co_return make_response_error(endpoint.url, path, *response);
      co_return make_error(ErrorCode::io_error, "cannot reach the schema registry at {}: {}", endpoint.url.to_string(),
                           response.error().message);
    }
    std::ranges::rotate(endpoints, endpoints.begin() + 1);
    if (attempt_count % endpoints.size() == 0) co_await async::sleep(loop, backoff.get_next_delay());
  }
}

}  // namespace

Result<SubjectVersion> SubjectVersion::parse(std::string_view text) {
  SubjectVersion name{std::string(text)};
  // A subject in a context has colons too, as in :.staging:orders-value.
  if (const std::size_t colon_index = text.rfind(':'); colon_index != std::string_view::npos) {
    const std::string_view suffix = text.substr(colon_index + 1);
    const auto number = parse_integer<std::int64_t>(suffix);
    if (suffix.empty() || (number && (*number < 1 || !std::in_range<std::int32_t>(*number))))
      return make_error(ErrorCode::bad_input, "the version in {} must be 'latest' or at least 1", quote(text));
    if (number || suffix == "latest") name.subject.resize(colon_index);
    name.version = number;
  }
  if (name.subject.empty()) return make_error(ErrorCode::bad_input, "a subject cannot be empty");
  return name;
}

std::string SubjectVersion::to_string() const {
  return fmt::format("{}subject {}", version ? fmt::format("version {} of ", *version) : "", quote(subject));
}

Result<std::string> RegistryClient::send_request(const std::string& method, const std::string& path,
                                                 const std::string& body) {
  http::ClientRequest request{.method = method, .body = body, .timeout = registry_request_timeout};
  request.headers.push_back({"Accept", fmt::format("{}, application/json", registry_content_type)});
  if (!body.empty()) request.headers.push_back({"Content-Type", std::string(registry_content_type)});
  const auto run_request = [&] {
    const auto loop = env::SystemLoop::make();
    const WaitNotice wait_notice(*loop, "the schema registry at " + endpoints_.front().url.to_string());
    return run_until_complete(*loop, send_with_failover(*loop, endpoints_, std::move(request), path));
  };
  // A thread runs only one loop, and the caller may be in another.
  return std::async(std::launch::async, run_request).get();
}

template <class Convert>
auto RegistryClient::call_api(const std::string& method, const std::string& path, const std::string& body,
                              Convert convert) {
  using ConvertedResult = Result<std::invoke_result_t<Convert, const json::value&>>;
  const Result<std::string> text = send_request(method, path, body);
  if (!text) return ConvertedResult(make_error(text.error()));
  try {
    return ConvertedResult(convert(schema::parse_json_tree(*text, schema::max_schema_nesting).value_or(nullptr)));
  } catch (const std::exception&) {
    return ConvertedResult(make_error(ErrorCode::unknown_server_error, "unexpected response of {} to {} {}: {}",
                                      endpoints_.front().url.to_string(), method, path, quote(*text)));
  }
}

Result<std::vector<std::string>> RegistryClient::list_subjects(bool includes_deleted) {
  return call_api("GET", fmt::format("/subjects?deleted={}", includes_deleted), "",
                  [](const json::value& response) { return json::value_to<std::vector<std::string>>(response); });
}

Result<std::vector<std::int32_t>> RegistryClient::list_versions(const std::string& subject, bool includes_deleted) {
  return call_api("GET", fmt::format("{}/versions?deleted={}", make_subject_path(subject), includes_deleted), "",
                  convert_versions);
}

Result<RegistrySchema> RegistryClient::fetch_version(const SubjectVersion& name, bool includes_deleted) {
  return call_api("GET", fmt::format("{}?deleted={}", make_version_path(name), includes_deleted), "", convert_schema);
}

Result<RegistrySchema> RegistryClient::fetch_schema(const schema::SchemaId& id) {
  const auto* number = std::get_if<std::int32_t>(&id);
  const std::string path = number ? fmt::format("/schemas/ids/{}", *number)
                                  : "/schemas/guids/" + schema::format_guid(std::get<schema::SchemaGuid>(id));
  RegistrySchema schema = MQ_TRY(call_api("GET", path, "", convert_schema));
  if (number) schema.id = *number;
  return schema;
}

Result<> RegistryClient::add_references(const RegistrySchema& schema, int depth, schema::SchemaDefinition& definition) {
  for (const auto& [name, target] : schema.references) {
    if (std::ranges::contains(definition.references, name, &schema::ReferencedSchema::name)) continue;
    if (depth >= schema::max_reference_depth || std::ssize(definition.references) >= schema::max_reference_count) {
      return make_error(ErrorCode::bad_input, "the schema exceeds the limit of {} references, or of {} in a chain",
                        schema::max_reference_count, schema::max_reference_depth);
    }
    const ReferenceKey key{target.subject, target.version};
    if (!referenced_schemas_.contains(key))
      referenced_schemas_.emplace(key, MQ_TRY(fetch_version(target, target.version.has_value())));
    const RegistrySchema& referenced_schema = referenced_schemas_.at(key);
    MQ_TRY(add_references(referenced_schema, depth + 1, definition));
    definition.references.push_back({name, referenced_schema.text});
  }
  return {};
}

Result<schema::SchemaPointer> RegistryClient::load_schema(const RegistrySchema& schema) {
  schema::SchemaDefinition definition{schema.type, schema.text};
  MQ_TRY(add_references(schema, 0, definition));
  return schema::parse_schema(definition);
}

Result<RegistrySchema> RegistryClient::register_schema(const std::string& subject, const RegistrySchema& schema,
                                                       bool normalizes) {
  const std::string body = serialize_schema(schema);
  const std::string query = normalizes ? "?normalize=true" : "";
  RegistrySchema registered_schema = schema;
  MQ_TRY(call_api("POST", make_subject_path(subject) + "/versions" + query, body, [&](const json::value& response) {
    registered_schema.version = find_json_field<std::int32_t>(response, "version");
    return registered_schema.id = json::value_to<std::int32_t>(response.at("id"));
  }));
  // Older registries return only the id.
  if (registered_schema.version) return registered_schema;
  return call_api("POST", make_subject_path(subject) + query, body, convert_schema);
}

Result<std::vector<std::string>> RegistryClient::find_incompatibilities(const SubjectVersion& name,
                                                                        const RegistrySchema& schema) {
  const std::string path = name.version ? make_version_path(name) : make_subject_path(name.subject) + "/versions";
  return call_api("POST", "/compatibility" + path + "?verbose=true", serialize_schema(schema),
                  [](const json::value& response) {
                    using Messages = std::vector<std::string>;
                    if (response.at("is_compatible").as_bool()) return Messages();
                    Messages messages = find_json_field<Messages>(response, "messages").value_or(Messages());
                    // Confluent's last messages quote the earlier schema and the configs.
                    std::erase_if(messages, [](std::string_view message) {
                      return message.starts_with("{oldSchema") || message.starts_with("{validateFields");
                    });
                    return messages.empty() ? Messages{"the registry gives no reason"} : messages;
                  });
}

Result<std::vector<std::int32_t>> RegistryClient::delete_versions(const SubjectVersion& name, bool is_permanent) {
  const std::string path = name.version ? make_version_path(name) : make_subject_path(name.subject);
  // Only what is soft-deleted can be deleted permanently. Deleting it softly again is reported as not found.
  auto versions = call_api("DELETE", path, "", convert_versions);
  if (!is_permanent || (!versions && versions.error().code != ErrorCode::not_found)) return versions;
  return call_api("DELETE", path + "?permanent=true", "", convert_versions);
}

Result<std::optional<std::string>> RegistryClient::fetch_policy(RegistryPolicy policy, const std::string& subject) {
  auto value = call_api("GET", make_policy_path(policy, subject), "", [&](const json::value& response) {
    return find_json_field<std::string>(response, policy == RegistryPolicy::mode ? "mode" : "compatibilityLevel");
  });
  if (get_error_code(value) == ErrorCode::not_found) return std::nullopt;
  return value;
}

Result<> RegistryClient::set_policy(RegistryPolicy policy, const std::string& subject, const std::string& value) {
  const json::object body{{policy == RegistryPolicy::mode ? "mode" : "compatibility", value}};
  const std::string path = make_policy_path(policy, subject);
  const auto response =
      value.empty() ? send_request("DELETE", path, "") : send_request("PUT", path, schema::serialize_json_tree(body));
  if (response || (value.empty() && response.error().code == ErrorCode::not_found)) return {};
  return make_error(response.error());
}

}  // namespace mq::tools
