#include "http/url.h"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

namespace mq::http {

Result<Url> Url::parse(std::string_view text) {
  const std::string absolute_text = fmt::format("{}{}", text.contains("://") ? "" : "http://", text);
  const auto parts = boost::urls::parse_absolute_uri(absolute_text);
  const bool is_https = parts && parts->scheme_id() == boost::urls::scheme::https;
  // An unencoded / or ? in a password would make the user the host, and the password a part of the target.
  if (!parts || parts->encoded_target().contains('@') ||
      (!is_https && parts->scheme_id() != boost::urls::scheme::http) || parts->encoded_host().empty() ||
      (parts->has_port() && parts->port_number() == 0)) {
    return make_error(ErrorCode::bad_input,
                      "expected a URL like http://HOST:PORT or https://USER:PASSWORD@HOST, with the special characters "
                      "of a password percent-encoded");
  }
  const std::uint16_t default_port = is_https ? 443 : 80;
  return Url{is_https,
             {parts->host_address(), parts->has_port() ? parts->port_number() : default_port},
             std::string(parts->encoded_target()),
             parts->userinfo()};
}

std::string Url::to_string() const {
  return fmt::format("{}://{}{}", is_https ? "https" : "http", address.to_string(), target);
}

Result<std::string> parse_file_url(std::string_view text) {
  const auto parts = boost::urls::parse_absolute_uri(text);
  if (parts && parts->scheme_id() == boost::urls::scheme::file && parts->encoded_authority().empty() &&
      parts->is_path_absolute() && !parts->has_query())
    return parts->path();
  return make_error(
      ErrorCode::bad_input,
      "expected a URL like file:/PATH, with an absolute path whose special characters are percent-encoded");
}

bool is_loopback_name(std::string_view host) { return host == "localhost" || host == "127.0.0.1" || host == "::1"; }

std::string encode_url_component(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

}  // namespace mq::http
