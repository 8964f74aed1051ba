#include "oauth/endpoint.h"

#include "base/text.h"
#include "base/units.h"
#include "env/system_loop.h"
#include "security/secret.h"

namespace mq::oauth {
namespace {

constexpr Duration issuer_request_timeout = 10s;
constexpr std::size_t max_document_size = 1 << 20;

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view text, const std::string& authorities, PlainHttp plain_http) {
  if (text.starts_with("file:")) return Endpoint{.path = MQ_TRY(http::parse_file_url(text))};
  const Result<http::Url> url = http::Url::parse(text);
  if (!url || !text.contains("://") || !url->user_info.empty()) {
    return make_error(ErrorCode::bad_input,
                      "expected a URL like https://HOST/PATH or file:/PATH, without a user or a password");
  }
  if (url->is_https) {
    return Endpoint{.url = *url,
                    .tls = MQ_TRY(security::Tls::create_for_client({.authorities = authorities},
                                                                   security::HostNameVerification::checked))};
  }
  if (plain_http == PlainHttp::loopback_only && !http::is_loopback_name(url->address.host))
    return make_error(ErrorCode::bad_input, "http is accepted only for localhost, 127.0.0.1 and ::1; use https");
  return Endpoint{.url = *url};
}

std::string Endpoint::to_string() const { return path.empty() ? url.to_string() : quote(path); }

Result<http::ClientResponse> Endpoint::send_request(http::ClientRequest request) const {
  request.url.is_https = url.is_https;
  request.url.address = url.address;
  request.url.target = url.target;
  request.tls = tls;
  request.timeout = issuer_request_timeout;
  request.headers.push_back({"Accept", "application/json"});
  const auto loop = env::SystemLoop::make();
  Result<http::ClientResponse> result;
  spawn(http::send_request(*loop, std::move(request)), [&](Result<http::ClientResponse> response) {
    result = std::move(response);
    loop->stop();
  });
  loop->run();
  if (get_error_code(result) == ErrorCode::sasl_authentication_failed)
    result.error().message += " (for an OAuth issuer, https.ca.location names the CA)";
  if (result && result->body.size() > max_document_size)
    return make_error(ErrorCode::bad_input, "the response exceeds {}", format_size(max_document_size));
  return result;
}

Result<std::string> Endpoint::read_document() const {
  if (!path.empty()) return security::read_text_file(path, max_document_size);
  http::ClientResponse response = MQ_TRY(send_request({.method = "GET"}));
  if (response.status != 200) return make_error(ErrorCode::io_error, "HTTP status {}", response.status);
  return std::move(response.body);
}

}  // namespace mq::oauth
