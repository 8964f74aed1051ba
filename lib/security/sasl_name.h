#pragma once
#include <string>
#include <string_view>

// The escapes for commas and equals signs in the names of SASL messages (RFC 5801).
namespace mq::security {

[[nodiscard]] std::string escape_name(std::string_view name);
[[nodiscard]] std::string unescape_name(std::string_view text);

}  // namespace mq::security
