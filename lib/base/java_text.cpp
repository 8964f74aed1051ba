#include "base/java_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace mq {
namespace {

struct DecodedSequence {
  std::size_t length = 1;
  bool is_valid = false;
};

// A malformed sequence ends before the first byte that cannot continue it. Java reads a surrogate as one sequence.
DecodedSequence decode_sequence(std::string_view bytes) {
  const auto get_byte = [&](std::size_t index) -> unsigned char { return index < bytes.size() ? bytes[index] : 0; };
  const unsigned lead_byte = get_byte(0);
  if (lead_byte < 0xc2 || lead_byte > 0xf4) return {};
  const unsigned min_second_byte = lead_byte == 0xe0 ? 0xa0 : lead_byte == 0xf0 ? 0x90 : 0x80;
  if (get_byte(1) < min_second_byte || get_byte(1) > (lead_byte == 0xf4 ? 0x8f : 0xbf)) return {};
  const std::size_t expected_length = lead_byte < 0xe0 ? 2 : lead_byte < 0xf0 ? 3 : 4;
  std::size_t length = 2;
  while (length < expected_length && (get_byte(length) & 0xc0) == 0x80) ++length;
  const bool is_surrogate = lead_byte == 0xed && get_byte(1) > 0x9f;
  return {length, length == expected_length && !is_surrogate};
}

template <class Number>
std::string format_floating_point(Number number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  const bool is_fixed = number == 0 || (std::abs(number) >= static_cast<Number>(1e-3) && std::abs(number) < 1e7);
  std::array<char, 32> digits{};
  const auto notation = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string_view text(digits.data(),
                              std::to_chars(digits.data(), digits.data() + digits.size(), number, notation).ptr);
  const std::string_view significand = text.substr(0, text.find('e'));
  std::string java_text = fmt::format("{}{}", significand, significand.contains('.') ? "" : ".0");
  if (is_fixed) return java_text;
  const int exponent = parse_integer<int>(text.substr(significand.size() + 2)).value_or(0);
  return fmt::format("{}E{}", java_text, text[significand.size() + 1] == '-' ? -exponent : exponent);
}

}  // namespace

void append_java_string(Buffer& output, std::string_view bytes) {
  while (true) {
    const auto* const ascii_end = std::ranges::find_if(bytes, [](unsigned char byte) { return byte >= 0x80; });
    output.append(std::string_view(bytes.begin(), ascii_end));
    bytes = {ascii_end, bytes.end()};
    if (bytes.empty()) return;
    const auto [length, is_valid] = decode_sequence(bytes);
    output.append(is_valid ? bytes.substr(0, length) : "\xef\xbf\xbd");
    bytes.remove_prefix(length);
  }
}

std::string format_java_number(double number) { return format_floating_point(number); }
std::string format_java_number(float number) { return format_floating_point(number); }

}  // namespace mq
