#pragma once
#include <bit>
#include <cstddef>
#include <cstdint>

// Zigzag varint encoding, as used in records.
namespace mq::record {

inline constexpr std::size_t max_varint_size = 10;
// Most lengths are below this limit. One-byte and two-byte encodings are equally likely, so the code does not branch
// between them.
inline constexpr std::uint64_t two_byte_limit = 1 << 14;

[[nodiscard]] constexpr std::uint64_t encode_zigzag(std::int64_t value) {
  return (static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63);
}

[[nodiscard]] constexpr std::int64_t decode_zigzag(std::uint64_t bits) {
  return static_cast<std::int64_t>((bits >> 1) ^ (0 - (bits & 1)));
}

[[nodiscard, gnu::always_inline]] constexpr std::size_t get_varint_size(std::int64_t value) {
  if (encode_zigzag(value) < two_byte_limit) [[likely]]
    return 1 + (encode_zigzag(value) >= 0x80);
  // For every bit width up to 64, multiplying by 9/64 is equivalent to dividing by 7.
  return (static_cast<std::size_t>(std::bit_width(encode_zigzag(value) | 1)) * 9 + 64) / 64;
}

// Writes `value` at `cursor`, and returns the end of the encoding. It may overwrite the byte at the returned position.
[[nodiscard, gnu::always_inline]] inline char* put_varint(char* cursor, std::int64_t value) {
  std::uint64_t bits = encode_zigzag(value);
  for (; bits >= two_byte_limit; bits >>= 7) [[unlikely]]
    *cursor++ = static_cast<char>(bits | 0x80);
  const bool has_second_byte = bits >= 0x80;
  cursor[0] = static_cast<char>(bits | (has_second_byte << 7));
  cursor[1] = static_cast<char>(bits >> 7);
  return cursor + 1 + has_second_byte;
}

// Decodes a varint into `value` and advances `cursor`. Returns false if the varint is truncated at `end` or is too
// long.
[[nodiscard, gnu::always_inline]] inline bool take_varint(const char*& cursor, const char* end, std::int64_t& value) {
  if (cursor == end) [[unlikely]]
    return false;
  std::uint64_t bits = static_cast<std::uint8_t>(*cursor++);
  if (bits >= 0x80) {
    bits &= 0x7f;
    for (int shift = 7;; shift += 7) {
      if (cursor == end || shift > 63) [[unlikely]]
        return false;
      const std::uint64_t byte = static_cast<std::uint8_t>(*cursor++);
      bits |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
  }
  value = decode_zigzag(bits);
  return true;
}

}  // namespace mq::record
