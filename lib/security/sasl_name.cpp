#include "security/sasl_name.h"

namespace mq::security {

std::string escape_name(std::string_view name) {
  std::string escaped_name;
  for (const char character : name)
    escaped_name += character == ',' ? "=2C" : character == '=' ? "=3D" : std::string(1, character);
  return escaped_name;
}

std::string unescape_name(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    const bool is_escape = text.starts_with("=2C") || text.starts_with("=3D");
    name += text.starts_with("=2C") ? ',' : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return name;
}

}  // namespace mq::security
