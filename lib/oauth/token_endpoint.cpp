#include "oauth/token_endpoint.h"

#include <algorithm>

#include "base/text.h"
#include "oauth/json_object.h"
#include "oauth/jwt.h"

namespace mq::oauth {
namespace {

// RFC 6749, section 5.2.
constexpr std::string_view token_error_codes[] = {"invalid_request",     "invalid_client",         "invalid_grant",
                                                  "unauthorized_client", "unsupported_grant_type", "invalid_scope"};

Result<IssuedToken> send_token_request(const Endpoint& endpoint, const ClientCredentials& credentials) {
  http::ClientRequest request{.method = "POST",
                              .url = {.user_info = credentials.client_id + ':' + credentials.client_secret},
                              .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                              .body = "grant_type=client_credentials"};
  if (!credentials.scope.empty()) request.body += "&scope=" + http::encode_url_component(credentials.scope);
  return endpoint.send_request(std::move(request)).and_then(parse_token_response);
}

Result<IssuedToken> read_token_file(const Endpoint& endpoint) {
  return IssuedToken{std::string(trim_whitespace(MQ_TRY(endpoint.read_document())))};
}

}  // namespace

Result<IssuedToken> request_token(const Endpoint& endpoint, const ClientCredentials& credentials) {
  Result<IssuedToken> token =
      endpoint.path.empty() ? send_token_request(endpoint, credentials) : read_token_file(endpoint);
  if (token) return token;
  return make_error(token.error().code, "cannot get a token from {}: {}", endpoint.to_string(), token.error().message);
}

Result<IssuedToken> parse_token_response(const http::ClientResponse& response) {
  const boost::json::object body = parse_json_object(response.body).value_or(boost::json::object());
  if (response.status != 200) {
    const std::string_view code = find_string(body, "error").value_or("");
    const bool is_transient = response.status >= 500 || response.status == 429 || response.status == 408;
    return make_error(is_transient ? ErrorCode::network_exception : ErrorCode::sasl_authentication_failed,
                      "HTTP status {}{}", response.status,
                      std::ranges::contains(token_error_codes, code) ? fmt::format(" ({})", code) : "");
  }
  const auto token = find_string(body, "access_token");
  if (!token) return make_error(ErrorCode::sasl_authentication_failed, "the response has no access_token");
  return IssuedToken{std::string(*token), find_number(body, "expires_in").transform([](double seconds) {
                       return Millis(convert_seconds_to_millis(seconds));
                     })};
}

}  // namespace mq::oauth
