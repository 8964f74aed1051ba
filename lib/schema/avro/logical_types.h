#pragma once
#include <array>
#include <string>
#include <string_view>

#include "schema/avro/node.h"

namespace mq::schema::avro {

// The time to convert a decimal is quadratic in its digits.
inline constexpr int max_decimal_precision = 1000;
inline constexpr std::array<std::string_view, 3> duration_field_names{"months", "days", "milliseconds"};

// Sets the logical type, precision and scale of `node` from its definition. An invalid logical type is ignored.
void resolve_logical_type(Node& node);
// Returns the name of the type for an error message, such as "long", "decimal(9,2)" or "record shop.Order".
[[nodiscard]] std::string describe_type(const Node& node);

}  // namespace mq::schema::avro
