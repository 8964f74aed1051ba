#include "schema/avro/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace mq::schema::avro {
namespace {

bool take_character(std::string_view& text, char character) {
  const bool has_character = text.starts_with(character);
  text.remove_prefix(has_character);
  return has_character;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(
      text.begin(), std::ranges::find_if(text, [](char character) { return character < '0' || character > '9'; }));
  text.remove_prefix(digits.size());
  return digits;
}

// Returns false if `text` is an integer whose significant digits differ from those of `value`.
bool preserves_integer_digits(std::string_view text, double value) {
  take_character(text, '-');
  std::string_view digits = take_digits(text);
  if (!text.empty() || value == 0) return true;
  digits = digits.substr(0, digits.find_last_not_of('0') + 1).substr(digits.find_first_not_of('0'));
  std::string stored_digits = fmt::format("{:.{}e}", std::abs(value), digits.size() - 1);
  std::erase(stored_digits, '.');
  return stored_digits.starts_with(digits);
}

}  // namespace

std::optional<NumberText> split_number(std::string_view text) {
  NumberText number;
  number.is_negative = take_character(text, '-');
  number.integer_digits = take_digits(text);
  if (take_character(text, '.')) number.fraction_digits = take_digits(text);
  if (number.integer_digits.empty() && number.fraction_digits.empty()) return std::nullopt;
  if (take_character(text, 'e') || take_character(text, 'E')) {
    const bool is_exponent_negative = !take_character(text, '+') && take_character(text, '-');
    const auto magnitude = parse_integer<std::uint32_t>(take_digits(text));
    if (!magnitude) return std::nullopt;
    number.exponent = is_exponent_negative ? -std::int64_t{*magnitude} : *magnitude;
  }
  return text.empty() ? std::optional(number) : std::nullopt;
}

bool scale_to_integer(const NumberText& number, std::int64_t scale, int max_digit_count, std::string& integer_text) {
  integer_text.assign(number.integer_digits).append(number.fraction_digits);
  const std::size_t leading_zero_count = integer_text.find_first_not_of('0');
  if (leading_zero_count == std::string::npos) {
    integer_text = "0";
    return true;
  }
  if (leading_zero_count > 0) integer_text.erase(0, leading_zero_count);
  const std::int64_t digit_count = std::ssize(integer_text) + scale - number.get_scale();
  if (digit_count <= 0 || digit_count > max_digit_count ||
      integer_text.find_first_not_of('0', static_cast<std::size_t>(digit_count)) != std::string::npos)
    return false;
  integer_text.resize(static_cast<std::size_t>(digit_count), '0');
  if (number.is_negative) integer_text.insert(integer_text.begin(), '-');
  return true;
}

std::optional<std::int64_t> parse_exact_integer(std::string_view text) {
  if (const auto value = parse_integer<std::int64_t>(text)) [[likely]]
    return value;
  const std::optional<NumberText> number = split_number(text);
  std::string integer_text;
  if (!number || !scale_to_integer(*number, 0, std::numeric_limits<std::int64_t>::digits10 + 1, integer_text))
    return std::nullopt;
  return parse_integer<std::int64_t>(integer_text);
}

template <class Number>
std::optional<Number> parse_floating_point(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  if (!std::isfinite(value))
    return text == "NaN" || text == "Infinity" || text == "-Infinity" ? std::optional(value) : std::nullopt;
  constexpr auto exact_integer_limit = static_cast<Number>(std::int64_t{1} << std::numeric_limits<Number>::digits);
  if (std::abs(value) >= exact_integer_limit && !preserves_integer_digits(text, value)) return std::nullopt;
  return value;
}

template <class Number>
void append_floating_point(Buffer& output, Number value) {
  if (!std::isfinite(value)) [[unlikely]] {
    output.append(std::isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
    return;
  }
  constexpr std::size_t max_size = 32;
  char* const start = output.prepare_write(max_size);
  char* const end = std::to_chars(start, start + max_size, value).ptr;
  output.commit_write(static_cast<std::size_t>(end - start));
  if (std::none_of(start, end, [](char character) { return character == '.' || character == 'e'; }))
    output.append(".0");
}

template std::optional<float> parse_floating_point(std::string_view);
template std::optional<double> parse_floating_point(std::string_view);
template void append_floating_point(Buffer&, float);
template void append_floating_point(Buffer&, double);

}  // namespace mq::schema::avro
