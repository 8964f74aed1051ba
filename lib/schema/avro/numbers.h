#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

// Conversions between numbers and their text.
namespace mq::schema::avro {

// The parts of a number such as -12.50e3.
struct NumberText {
  bool is_negative = false;
  std::string_view integer_digits;
  std::string_view fraction_digits;
  std::int64_t exponent = 0;

  [[nodiscard]] std::int64_t get_scale() const { return std::ssize(fraction_digits) - exponent; }
};

[[nodiscard]] std::optional<NumberText> split_number(std::string_view text);
// Replaces `integer_text` with `number` times 10^`scale`, without leading zeros. Returns false if that is not an
// integer or has more than `max_digit_count` digits.
[[nodiscard]] bool scale_to_integer(const NumberText& number, std::int64_t scale, int max_digit_count,
                                    std::string& integer_text);
// Parses any spelling of a 64-bit integer, including 1.0 and 1e3.
[[nodiscard]] std::optional<std::int64_t> parse_exact_integer(std::string_view text);

// Parses a number, NaN, Infinity or -Infinity as a float or a double. Fails on overflow and underflow, and for an
// integer whose digits would change.
template <class Number>
[[nodiscard]] std::optional<Number> parse_floating_point(std::string_view text);
// Appends the shortest JSON that restores `value`. It is a fractional number, or a string if `value` is not finite.
template <class Number>
void append_floating_point(Buffer& output, Number value);

}  // namespace mq::schema::avro
