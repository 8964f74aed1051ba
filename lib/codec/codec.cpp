#include "codec/codec.h"

namespace mq::codec {
namespace {

// Below this size, copying costs less than an additional I/O vector.
constexpr std::size_t min_splice_size = 2048;
constexpr std::size_t max_string_length = std::numeric_limits<std::int16_t>::max();

}  // namespace

void Writer::put_varint(std::uint32_t value) {
  for (; value >= 0x80; value >>= 7) put_value(static_cast<std::uint8_t>(value | 0x80));
  put_value(static_cast<std::uint8_t>(value));
}

void Writer::put_length(std::int64_t length, int width) {
  if (wire_format_.is_flexible) return put_varint(length + 1);
  width == 2 ? put_value(static_cast<std::int16_t>(length)) : put_value(static_cast<std::int32_t>(length));
}

void Writer::put_value(const std::string& text) {
  // Names are validated on input, so only an error message can exceed the limit.
  const std::string_view truncated_text = std::string_view(text).substr(0, max_string_length);
  put_length(truncated_text.size(), 2);
  frame_.bytes.append(truncated_text);
}

void Writer::put_value(const Blob& blob) {
  put_length(blob.bytes.size(), 4);
  frame_.bytes.append(blob.bytes);
}

void Writer::put_value(const Uuid& id) { (*this)(id.high_bits)(id.low_bits); }

void Writer::put_value(const Records& records) {
  put_length(records.size(), 4);
  if (const auto* shared_bytes = std::get_if<SharedBytes>(&records.source);
      shared_bytes && shared_bytes->size() < min_splice_size) {
    frame_.bytes.append(shared_bytes->view());
  } else if (records.size() > 0) {
    frame_.splices.push_back({frame_.bytes.size(), records});
  }
}

void Reader::set_error(const char* reason) {
  if (is_ok()) error_reason_ = reason;
  remaining_bytes_.bytes = {};
}

std::uint32_t Reader::read_varint() {
  std::uint32_t value = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const auto byte = read_integer<std::uint8_t>();
    value |= static_cast<std::uint32_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  set_error("a varint is longer than 5 bytes");
  return 0;
}

std::int64_t Reader::read_length(int width) {
  if (wire_format_.is_flexible) return std::int64_t{read_varint()} - 1;
  return width == 2 ? read_integer<std::int16_t>() : read_integer<std::int32_t>();
}

void Reader::skip_tagged_fields() {
  for (std::uint32_t count = read_varint(); count > 0 && is_ok(); --count) {
    read_varint();
    read_bytes(read_varint());
  }
}

void Reader::read_value(Uuid& id) { (*this)(id.high_bits)(id.low_bits); }

void Reader::read_value(Records& records) {
  records.source = SharedBytes{remaining_bytes_.owner, read_bytes(std::max<std::int64_t>(read_length(4), 0))};
}

void Reader::read_contents(std::string& text, std::size_t count) {
  if (count > max_string_length) return set_error("a string exceeds the limit of 32767 bytes");
  const std::span<char> bytes = read_bytes(count);
  text.assign(bytes.begin(), bytes.end());
}

void Reader::read_contents(Blob& blob, std::size_t count) {
  const std::span<char> bytes = read_bytes(count);
  blob.bytes.assign(bytes.begin(), bytes.end());
}

}  // namespace mq::codec
