#include "base/base64.h"

#include <array>
#include <cstdint>

namespace mq {
namespace {

constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto digit_values = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::int8_t value = 0; const unsigned char digit : alphabet) values[digit] = value++;
  values['-'] = values['+'];
  values['_'] = values['/'];
  return values;
}();

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  char* cursor = text.data();
  std::uint32_t bits = 0;
  int bit_count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (bit_count += 8; bit_count >= 6; bit_count -= 6) *cursor++ = alphabet[bits >> (bit_count - 6) & 63];
  }
  if (bit_count > 0) *cursor = alphabet[bits << (6 - bit_count) & 63];
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  for (int padding_count = 0; padding_count < 2 && text.ends_with('='); ++padding_count) text.remove_suffix(1);
  if (text.size() % 4 == 1) return std::nullopt;
  std::string bytes;
  bytes.reserve(text.size() * 3 / 4);
  std::uint32_t bits = 0;
  int bit_count = 0;
  for (const unsigned char digit : text) {
    if (digit_values[digit] < 0) return std::nullopt;
    bits = bits << 6 | digit_values[digit];
    bit_count += 6;
    if (bit_count >= 8) {
      bit_count -= 8;
      bytes += static_cast<char>(bits >> bit_count);
    }
  }
  return bytes;
}

}  // namespace mq
