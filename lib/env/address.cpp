#include "env/address.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace mq::env {

Result<Address> Address::parse(std::string_view text) {
  constexpr std::string_view scheme = "PLAINTEXT://";
  std::string_view host = trim_whitespace(text);
  if (host.starts_with(scheme)) host.remove_prefix(scheme.size());

  std::optional<std::uint16_t> port = 9092;
  if (const std::size_t colon_index = host.rfind(':'); colon_index != std::string_view::npos && !host.ends_with(']')) {
    port = parse_integer<std::uint16_t>(host.substr(colon_index + 1));
    host = host.substr(0, colon_index);
  }
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const auto is_host_character = [&](unsigned char character) {
    return std::isalnum(character) || std::string_view(is_bracketed ? ".:%" : ".-_").contains(character);
  };
  if (!port || host.empty() || !std::ranges::all_of(host, is_host_character)) {
    return make_error(ErrorCode::bad_input, "{} is not an address: write HOST:PORT, such as 127.0.0.1:9092",
                      quote(text));
  }
  return Address{std::string(host), *port};
}

std::string Address::to_string() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace mq::env
