#pragma once
#include <optional>
#include <string>
#include <string_view>

namespace mq {

[[nodiscard]] std::string to_base64(std::string_view bytes);
// Accepts the standard and the URL-safe alphabet, with or without padding.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace mq
