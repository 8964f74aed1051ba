#pragma once
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.h"
#include "record/varint.h"

// The primitives of Avro's binary encoding.
namespace mq::schema::avro {

[[gnu::always_inline]] inline void append_long(Buffer& output, std::int64_t value) {
  char* const start = output.prepare_write(record::max_varint_size + 1);
  output.commit_write(static_cast<std::size_t>(record::put_varint(start, value) - start));
}

// Like record::take_varint(), but also fails if the value has more than 64 bits.
[[nodiscard, gnu::always_inline]] inline bool take_long(const char*& cursor, const char* end, std::int64_t& value) {
  const char* const start = cursor;
  return record::take_varint(cursor, end, value) &&
         (cursor - start < std::ptrdiff_t{record::max_varint_size} || cursor[-1] <= 1);
}

// Like Buffer::append(), but copies up to 16 bytes without a function call, in two moves that may overlap.
[[gnu::always_inline]] inline void append_short_text(Buffer& output, std::string_view text) {
  const std::size_t size = text.size();
  char* const start = output.prepare_write(size);
  const auto copy_both_ends = [&](std::size_t width) __attribute__((always_inline)) {
    std::memcpy(start, text.data(), width);
    std::memcpy(start + size - width, text.data() + size - width, width);
  };
  if (size > 16)
    std::memcpy(start, text.data(), size);
  else if (size >= 8)
    copy_both_ends(8);
  else if (size >= 4)
    copy_both_ends(4);
  else if (size >= 2)
    copy_both_ends(2);
  else if (size == 1)
    *start = text.front();
  output.commit_write(size);
}

inline void append_sized_bytes(Buffer& output, std::string_view bytes) {
  append_long(output, std::ssize(bytes));
  append_short_text(output, bytes);
}

template <class Number>
void append_little_endian(Buffer& output, Number value) {
  auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  if (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
  output.append({bytes.data(), bytes.size()});
}

template <class Number>
[[nodiscard]] Number load_little_endian(const char* cursor) {
  std::array<char, sizeof(Number)> bytes;
  std::copy_n(cursor, bytes.size(), bytes.data());
  if (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
  return std::bit_cast<Number>(bytes);
}

}  // namespace mq::schema::avro
