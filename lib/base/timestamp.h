#pragma once
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

namespace mq {

// Parses RFC 3339, a date, "15m ago", "now", or "@" and epoch milliseconds. The default zone is UTC. Fails with
// ErrorCode::bad_input.
[[nodiscard]] Result<Timestamp> parse_time(std::string_view text, Timestamp now);
[[nodiscard]] std::string format_time(Timestamp time);  // Returns a string such as "2023-11-14T22:13:20.000Z".

}  // namespace mq
