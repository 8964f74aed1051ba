#pragma once
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.h"
#include "schema/protobuf/message_table.h"
#include "schema/schema.h"

// Protobuf's wire format.
namespace mq::schema::protobuf {

static_assert(std::endian::native == std::endian::little);

struct WireField {
  std::uint32_t number = 0;
  WireType wire_type = WireType::varint;
  std::uint64_t bits = 0;  // The value of a number.
  std::string_view bytes;  // The contents of a length-delimited field or a group.
};

// Each function returns false if the input is malformed or truncated.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : cursor_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[nodiscard]] bool is_at_end() const { return cursor_ == end_; }
  [[nodiscard]] const char* get_cursor() const { return cursor_; }

  [[nodiscard]] bool read_number(WireType wire_type, std::uint64_t& bits) {
    bits = 0;
    if (wire_type == WireType::varint) {
      for (int shift = 0; shift < 64 && cursor_ != end_; shift += 7) {
        const std::uint64_t byte = static_cast<std::uint8_t>(*cursor_++);
        bits |= (byte & 0x7f) << shift;
        if (byte < 0x80) return true;
      }
      return false;
    }
    const std::ptrdiff_t size = wire_type == WireType::fixed32 ? 4 : 8;
    if (end_ - cursor_ < size) return false;
    std::memcpy(&bits, cursor_, size);
    cursor_ += size;
    return true;
  }

  [[nodiscard]] bool read_field(WireField& field, int group_depth = 0) {
    std::uint64_t tag = 0;
    if (!read_number(WireType::varint, tag) || tag < 8 || tag >> 32 != 0) return false;
    field = {static_cast<std::uint32_t>(tag >> 3), static_cast<WireType>(tag & 7)};
    switch (field.wire_type) {
      case WireType::varint:
      case WireType::fixed64:
      case WireType::fixed32:
        return read_number(field.wire_type, field.bits);
      case WireType::length_delimited:
        if (!read_number(WireType::varint, field.bits) || field.bits > static_cast<std::size_t>(end_ - cursor_))
          return false;
        field.bytes = {cursor_, field.bits};
        cursor_ += field.bits;
        return true;
      case WireType::start_group:
        return read_group(field, group_depth + 1);
      case WireType::end_group:
        return group_depth > 0;
    }
    return false;
  }

 private:
  bool read_group(WireField& group, int group_depth) {
    const char* const start = cursor_;
    for (WireField field; group_depth <= max_value_nesting;) {
      group.bytes = {start, cursor_};
      if (!read_field(field, group_depth)) return false;
      if (field.wire_type == WireType::end_group) return field.number == group.number;
    }
    return false;
  }

  const char* cursor_;
  const char* end_;
};

inline void write_number(Buffer& output, WireType wire_type, std::uint64_t bits) {
  char* const start = output.prepare_write(10);
  char* cursor = start;
  if (wire_type == WireType::varint) {
    for (; bits >= 0x80; bits >>= 7) *cursor++ = static_cast<char>(bits | 0x80);
    *cursor++ = static_cast<char>(bits);
  } else {
    std::memcpy(cursor, &bits, sizeof bits);
    cursor += wire_type == WireType::fixed32 ? 4 : 8;
  }
  output.commit_write(cursor - start);
}

inline void write_tag(Buffer& output, std::uint32_t number, WireType wire_type) {
  write_number(output, WireType::varint, number << 3 | static_cast<std::uint32_t>(wire_type));
}

inline void write_bytes_field(Buffer& output, std::uint32_t number, std::string_view bytes) {
  write_tag(output, number, WireType::length_delimited);
  write_number(output, WireType::varint, bytes.size());
  output.append(bytes);
}

// Writes a tag and one byte for the length. Returns the position of the contents, for end_delimited_field().
[[nodiscard]] inline std::size_t begin_delimited_field(Buffer& output, std::uint32_t number) {
  write_bytes_field(output, number, {});
  return output.size();
}

inline void end_delimited_field(Buffer& output, std::size_t start) {
  const std::size_t size = output.size() - start;
  const std::size_t extra_size = (std::bit_width(size | 1) - 1) / 7;
  if (extra_size > 0) {
    char* const contents = output.prepare_write(extra_size) - size;
    std::memmove(contents + extra_size, contents, size);
    output.commit_write(extra_size);
  }
  for (std::size_t index = 0; index <= extra_size; ++index)
    output.data()[start - 1 + index] = static_cast<char>(size >> 7 * index | (index < extra_size ? 0x80 : 0));
}

}  // namespace mq::schema::protobuf
