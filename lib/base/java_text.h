#pragma once
#include <string>
#include <string_view>

#include "base/bytes.h"

// Java's conversions to text, for output that has to equal that of Kafka's tools.
namespace mq {

// Appends `bytes` as Java decodes them from UTF-8: each malformed sequence becomes U+FFFD.
void append_java_string(Buffer& output, std::string_view bytes);

// Returns `number` as Double.toString() or Float.toString() does: "12.0", "1.5E-7", "NaN".
[[nodiscard]] std::string format_java_number(double number);
[[nodiscard]] std::string format_java_number(float number);

}  // namespace mq
