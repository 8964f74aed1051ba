#pragma once
#include <string>
#include <string_view>

#include "base/result.h"

namespace mq {

// Replaces \n, \r, \t, \0, \\ and \xNN. Any other escape sequence fails with ErrorCode::bad_input.
[[nodiscard]] Result<std::string> parse_escapes(std::string_view text);

}  // namespace mq
