#include "schema/avro/byte_strings.h"

#include <algorithm>

#include "schema/avro/binary_encoding.h"

namespace mq::schema::avro {

void append_byte_string(Buffer& output, std::string_view bytes) {
  constexpr std::string_view hex_digits = "0123456789abcdef";
  char* const start = output.prepare_write(6 * bytes.size() + 2);
  char* cursor = start;
  *cursor++ = '"';
  for (const unsigned char byte : bytes) {
    if (byte >= 0x20 && byte < 0x7f) {
      if (byte == '"' || byte == '\\') *cursor++ = '\\';
      *cursor++ = static_cast<char>(byte);
    } else {
      cursor = std::copy_n("\\u00", 4, cursor);
      *cursor++ = hex_digits[byte >> 4];
      *cursor++ = hex_digits[byte & 15];
    }
  }
  *cursor++ = '"';
  output.commit_write(static_cast<std::size_t>(cursor - start));
}

bool encode_byte_string(const Node& type, std::string_view text, Buffer& output) {
  std::size_t size = text.size();
  for (const unsigned char byte : text) {
    if (byte > 0xc3) return false;
    size -= byte >= 0xc0;
  }
  if (type.type == Type::bytes)
    append_long(output, static_cast<std::int64_t>(size));
  else if (size != type.size)
    return false;
  char* cursor = output.prepare_write(size);
  for (std::size_t index = 0; index < text.size(); ++index) {
    const unsigned char byte = text[index];
    *cursor++ = static_cast<char>(byte < 0x80 ? byte : (byte << 6) | (text[++index] & 0x3f));
  }
  output.commit_write(size);
  return true;
}

}  // namespace mq::schema::avro
