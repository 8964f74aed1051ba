#include "schema/json/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace mq::schema::json_schema {
namespace {

// The magnitude of a number is significand * 10^exponent. The significand does not end in zero unless it is zero.
struct Decimal {
  std::uint64_t significand = 0;
  int exponent = 0;
};

Decimal to_decimal(const boost::json::value& number) {
  Decimal decimal;
  if (const long double magnitude = std::abs(get_number(number)); is_integral(number) && magnitude < 0x1p64L) {
    decimal.significand = static_cast<std::uint64_t>(magnitude);
  } else {
    std::array<char, 32> buffer{};
    const std::string_view text(
        buffer.data(),
        std::to_chars(buffer.begin(), buffer.end(), std::abs(number.get_double()), std::chars_format::scientific).ptr);
    const std::size_t exponent_index = text.find('e');
    const int magnitude_exponent = parse_integer<int>(text.substr(exponent_index + 2)).value_or(0);
    decimal.exponent = 1 + (text[exponent_index + 1] == '-' ? -magnitude_exponent : magnitude_exponent);
    for (const char digit : text.substr(0, exponent_index)) {
      if (digit == '.') continue;
      decimal.significand = decimal.significand * 10 + (digit - '0');
      --decimal.exponent;
    }
  }
  for (; decimal.significand != 0 && decimal.significand % 10 == 0; decimal.significand /= 10) ++decimal.exponent;
  return decimal;
}

void append_sized_string(std::string_view text, std::string& key) {
  key.append("s").append(std::to_string(text.size())).append(":").append(text);
}

}  // namespace

long double get_number(const boost::json::value& number) {
  if (number.is_double()) return number.get_double();
  return number.is_int64() ? static_cast<long double>(number.get_int64()) : number.get_uint64();
}

bool is_integral(const boost::json::value& value) {
  return value.is_double() ? std::trunc(value.get_double()) == value.get_double() : value.is_number();
}

bool is_multiple(const boost::json::value& number, const boost::json::value& divisor) {
  if (!std::isfinite(get_number(number))) return false;
  const Decimal dividend = to_decimal(number);
  const Decimal decimal_divisor = to_decimal(divisor);
  if (dividend.significand == 0) return true;
  if (dividend.exponent < decimal_divisor.exponent) return false;
  // A 64-bit divisor has fewer than 64 factors of 2 or 5, so further powers of ten change nothing.
  __uint128_t remainder = dividend.significand % decimal_divisor.significand;
  for (int count = std::min(dividend.exponent - decimal_divisor.exponent, 64); count > 0; --count)
    remainder = remainder * 10 % decimal_divisor.significand;
  return remainder == 0;
}

void append_equality_key(const boost::json::value& value, std::string& key) {
  if (value.is_string()) {
    append_sized_string(value.get_string(), key);
  } else if (value.is_number()) {
    std::array<char, 48> buffer{};
    const long double number = get_number(value) + 0.0L;  // The addition turns -0 into 0.
    key.append("#").append(buffer.data(),
                           std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::hex).ptr);
    key += ';';
  } else if (value.is_array()) {
    key += '[';
    for (const boost::json::value& element : value.get_array()) append_equality_key(element, key);
    key += ']';
  } else if (value.is_object()) {
    std::vector<const boost::json::key_value_pair*> members;
    for (const auto& member : value.get_object()) members.push_back(&member);
    std::ranges::sort(members, {}, [](const auto* member) { return std::string_view(member->key()); });
    key += '{';
    for (const auto* member : members) {
      append_sized_string(member->key(), key);
      append_equality_key(member->value(), key);
    }
    key += '}';
  } else {
    key += value.is_null() ? 'n' : value.get_bool() ? 't' : 'f';
  }
}

}  // namespace mq::schema::json_schema
