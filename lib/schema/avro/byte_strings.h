#pragma once
#include <string_view>

#include "base/bytes.h"
#include "schema/avro/node.h"

// Avro's JSON encoding of bytes and fixed values, in which each byte is the character with that code point.
namespace mq::schema::avro {

// Appends `bytes` as a JSON string.
void append_byte_string(Buffer& output, std::string_view bytes);
// Appends the binary encoding of the UTF-8 `text` as a value of the bytes or fixed `type`. Returns false if a
// character is above U+00FF, or the length is not the size of the fixed.
[[nodiscard]] bool encode_byte_string(const Node& type, std::string_view text, Buffer& output);

}  // namespace mq::schema::avro
