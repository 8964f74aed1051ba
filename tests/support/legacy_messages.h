#pragma once
#include <string>

#include "record/legacy_message.h"

// Encoders of message formats 0 and 1, which mq itself only reads.
namespace mq::record {

// Recomputes the CRC of `message`, which has at least `min_legacy_message_size` bytes.
inline void write_legacy_crc(std::span<char> message) {
  store_big_endian(message.data() + batch_prefix_size, compute_legacy_crc({message.data(), message.size()}));
}

[[nodiscard]] inline std::string encode_legacy_message(int magic, const Record& record, int attributes = 0) {
  Buffer message;
  message.append_big_endian(record.offset.value);
  message.append_big_endian<std::int64_t>(0);  // The length and the CRC.
  message.append_big_endian(static_cast<std::int8_t>(magic));
  message.append_big_endian(static_cast<std::int8_t>(attributes));
  if (magic == 1) message.append_big_endian(record.timestamp);
  for (const NullableBytes& bytes : {record.key, record.value}) {
    message.append_big_endian(bytes ? static_cast<std::int32_t>(bytes->size()) : -1);
    message.append(bytes.value_or(""));
  }
  store_big_endian(message.data() + field::length, static_cast<std::int32_t>(message.size() - batch_prefix_size));
  write_legacy_crc(message.span());
  return std::string(message.view());
}

// `wrapper.value` is the uncompressed inner messages, and `attributes` include the codec.
[[nodiscard]] inline std::string encode_legacy_wrapper(int magic, Record wrapper, int attributes) {
  Buffer compressed_messages;
  compress_records(static_cast<Compression>(attributes & attribute::codec), wrapper.value.value_or(""),
                   compressed_messages);
  wrapper.value = compressed_messages.view();
  return encode_legacy_message(magic, wrapper, attributes);
}

}  // namespace mq::record
