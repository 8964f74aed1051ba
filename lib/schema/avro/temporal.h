#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "schema/avro/node.h"

// ISO 8601 text for dates, times and timestamps. Unlike base/timestamp.h, it keeps nanoseconds and never truncates.
namespace mq::schema::avro {

// Appends `value` of `type` as a JSON string. Appends nothing and returns false if it is outside the years 0 to 9999,
// or is a time outside the day.
[[nodiscard]] bool append_temporal(const Node& type, std::int64_t value, Buffer& output);
// Fails if `text` is more precise than `type`, or overflows it. A timestamp without a UTC offset is in UTC.
[[nodiscard]] std::optional<std::int64_t> parse_temporal(const Node& type, std::string_view text);

}  // namespace mq::schema::avro
