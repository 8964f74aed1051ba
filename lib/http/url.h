#pragma once
#include <string>
#include <string_view>

#include "env/address.h"

namespace mq::http {

// An http or https URL.
struct Url {
  bool is_https = false;
  env::Address address;
  std::string target;     // The encoded path and query, which may be empty.
  std::string user_info;  // USER:PASSWORD, decoded. Empty if the URL has none.

  // The scheme defaults to http. An error does not quote `text`, which may contain a password.
  [[nodiscard]] static Result<Url> parse(std::string_view text);
  // Omits `user_info`.
  [[nodiscard]] std::string to_string() const;
};

// Returns the decoded path of file:/PATH or file:///PATH.
[[nodiscard]] Result<std::string> parse_file_url(std::string_view text);
[[nodiscard]] bool is_loopback_name(std::string_view host);

// Percent-encodes `text` for one path segment or query value.
[[nodiscard]] std::string encode_url_component(std::string_view text);

}  // namespace mq::http
