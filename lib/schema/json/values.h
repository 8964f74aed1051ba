#pragma once
#include <boost/json/value.hpp>
#include <string>

// JSON values as JSON Schema defines them: 1 equals 1.0, and the order of keys has no meaning.
namespace mq::schema::json_schema {

// Returns the value of a number without rounding.
[[nodiscard]] long double get_number(const boost::json::value& number);
[[nodiscard]] bool is_integral(const boost::json::value& value);
// Compares decimal digits, so that 19.99 is a multiple of 0.01. `divisor` must be positive and finite.
[[nodiscard]] bool is_multiple(const boost::json::value& number, const boost::json::value& divisor);
// Appends bytes that are equal for two values only if the values are.
void append_equality_key(const boost::json::value& value, std::string& key);

}  // namespace mq::schema::json_schema
