#pragma once
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

// Parsing and formatting of durations, sizes and counts. Parse errors are ErrorCode::bad_input and quote the text.
namespace mq {

// Parses durations such as "500ms", "10s", "15m", "168h", "7d", "1.5h" or "1h30m". Only "0" may omit the unit.
[[nodiscard]] Result<Millis> parse_duration(std::string_view text);
// Parses sizes such as "4096", "64MiB" or "1.5G". K, M, G and T are powers of 1024, like KiB. kB, MB, GB and TB are
// powers of 1000.
[[nodiscard]] Result<std::int64_t> parse_size(std::string_view text);

[[nodiscard]] std::string format_duration(Millis duration);  // Returns a string such as "1h30m".
[[nodiscard]] std::string format_size(std::uint64_t bytes);  // Returns a string such as "1.5 MiB".
// Returns `count` with the singular or plural of `noun`, such as "1 record" or "2 records".
[[nodiscard]] std::string format_count(std::int64_t count, std::string_view noun);

}  // namespace mq
