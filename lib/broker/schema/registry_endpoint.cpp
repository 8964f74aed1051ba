#include "broker/schema/registry_endpoint.h"

#include <algorithm>

#include "base/text.h"
#include "broker/schema/schema_registry.h"
#include "http/router.h"

namespace mq::broker {
namespace {

using coordinator::make_registry_error;

constexpr std::string_view default_media_type = "application/vnd.schemaregistry.v1+json";
constexpr std::size_t max_registry_connections = 1024;
constexpr std::size_t max_registry_authentications = 256;
// JSON escapes enlarge a schema.
constexpr std::size_t max_registry_body_size = 4 * schema::max_schema_size;

std::vector<std::string_view> list_media_types() {
  return {default_media_type, "application/vnd.schemaregistry+json", "application/json"};
}

http::Server::Limits make_registry_limits(const Config& config) {
  return {.max_connections = std::min(max_registry_connections, config.descriptor_limit / 16),
          .request_timeout = 60s,
          .idle_timeout = 10min,
          .max_body_size = max_registry_body_size,
          .max_total_body_size = 16 * max_registry_body_size};
}

coordinator::RegistryResponse make_unreadable_request_error(http::Status status) {
  const std::int32_t code = std::to_underlying(status);
  switch (status) {
    case http::Status::content_too_large:
      return make_registry_error(code, fmt::format("The body exceeds the limit of {} bytes", max_registry_body_size));
    case http::Status::headers_too_large:
      return make_registry_error(code, fmt::format("The headers exceed the limit of {} bytes", http::max_header_size));
    case http::Status::service_unavailable:
      return make_registry_error(code, "Too many large requests are in progress");
    default:
      return make_registry_error(code, "The request is not valid HTTP");
  }
}

bool has_json_body(const http::Request& request) {
  const std::string content_type = to_lower_case(request.find_header("Content-Type").value_or(""));
  const std::string_view media_type = trim_whitespace(std::string_view(content_type).substr(0, content_type.find(';')));
  return media_type.empty() || media_type == "application/octet-stream" ||
         std::ranges::contains(list_media_types(), media_type);
}

}  // namespace

RegistryEndpoint::RegistryEndpoint(BrokerServer& server, env::Loop& loop)
    : server_(server),
      loop_(loop),
      authenticator_(server, loop, max_registry_authentications),
      http_server_(loop, authenticator_.get_tls(), make_registry_limits(server.get_config()),
                   std::bind_front(&RegistryEndpoint::handle_request, this)) {}

Task<http::Response> RegistryEndpoint::handle_request(const http::Connection& connection,
                                                      const http::RequestResult& request) {
  const std::string_view accept = request ? request->find_header("Accept").value_or("") : "";
  const auto media_type = accept.empty() ? default_media_type : http::select_media_type(accept, list_media_types());
  coordinator::RegistryResponse result;
  if (!request) {
    result = make_unreadable_request_error(request.error());
  } else if (!media_type) {
    result = make_registry_error(406, "HTTP 406 Not Acceptable");
  } else {
    result = co_await submit_request(connection, *request);
  }
  http::Response response{static_cast<http::Status>(result.status),
                          std::string(media_type.value_or(default_media_type)), std::move(result.body.bytes)};
  if (response.status == http::Status::unauthorized)
    response.headers.push_back({"WWW-Authenticate", R"(Basic realm="mq", charset="UTF-8")"});
  co_return response;
}

Task<coordinator::RegistryResponse> RegistryEndpoint::submit_request(const http::Connection& connection,
                                                                     const http::Request& request) {
  if (authenticator_.get_tls() && !connection.certificate_subject)
    co_return make_registry_error(400, "This registry requires TLS: use https");
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  // A browser names the page's origin in each request that is not a GET, even in one that needs no CORS preflight.
  if (method != "GET" && request.find_header("Origin"))
    co_return make_registry_error(403,
                                  "A request with an Origin header must use GET, so that web pages change nothing");
  if (!request.body.empty() && !has_json_body(request))
    co_return make_registry_error(415, "HTTP 415 Unsupported Media Type");

  Access access = authenticator_.make_access(connection);
  if (!access.authorizer.is_unrestricted()) {
    const Result<> result = co_await authenticator_.authenticate_request(access, request);
    if (get_error_code(result) == ErrorCode::sasl_authentication_failed) {
      const std::string cause = access.sasl.is_token_user() ? result.error().message
                                                            : "the registry requires the name and password of a user";
      co_return make_registry_error(401, "Unauthorized: " + cause);
    }
    if (!result) co_return make_registry_error(503, result.error().message);
  }
  coordinator::RegistryRequest registry_request{method, request.path, request.query, {request.body}};
  co_return co_await server_.get_schema_registry().submit_request(loop_, std::move(registry_request),
                                                                  access.authorizer.export_principal());
}

}  // namespace mq::broker
