#pragma once
#include <optional>
#include <string_view>

#include "record/builder.h"

// Message formats 0 and 1, which Kafka wrote before 0.11, and until 4.0 if a topic was configured to use them. They are
// read by up-conversion to format 2. A message is one record or, if it is compressed, a wrapper around several
// messages.
namespace mq::record {

inline constexpr std::size_t min_legacy_message_size = 26;

struct LegacyHeader {
  Offset offset;         // For a wrapper message, this is the offset of its last record.
  std::size_t size = 0;  // The size of the whole message.
  std::uint32_t crc = 0;
  std::int8_t magic = 0;
  Compression compression = Compression::none;
  bool has_log_append_time = false;
};

enum class CrcCheck : std::uint8_t { enabled, disabled };

// Returns whether `bytes` has the magic byte of format 0 or 1.
[[nodiscard]] inline bool has_legacy_magic(std::string_view bytes) {
  return bytes.size() > field::magic && static_cast<unsigned char>(bytes[field::magic]) < 2;
}

// Parses the first `min_legacy_message_size` bytes. Returns nothing if `bytes` is shorter or a field is out of range.
[[nodiscard]] std::optional<LegacyHeader> parse_legacy_header(std::string_view bytes);
// Returns whether `message` is exactly one message, according to its header and the lengths of its key and value.
[[nodiscard]] bool is_legacy_message(std::string_view message);
// `message` must satisfy is_legacy_message().
[[nodiscard]] std::uint32_t compute_legacy_crc(std::string_view message);

// Converts legacy messages to batches, and reuses its buffers between calls.
class LegacyConverter {
 public:
  explicit LegacyConverter(CrcCheck crc_check = CrcCheck::enabled) : crc_check_(crc_check) {}

  // Returns an uncompressed batch with the offsets, timestamps, keys and values of `message`, without leader epoch or
  // producer. Records of format 0 have timestamp -1. The batch is valid until the next call.
  [[nodiscard]] Result<Batch> convert_message(std::string_view message);

  // Converts the messages at the start of the `records` of a fetch response into a sequence of batches. It stops at a
  // partial message, at format 2, at a corrupt message and at a size limit, so the caller must fetch again from the end
  // of the last batch. It fails only if the first message is corrupt.
  [[nodiscard]] Result<Buffer> convert_fetched_records(std::string_view records);

 private:
  CrcCheck crc_check_;
  Buffer decompression_buffer_;
  BatchBuilder builder_;
};

}  // namespace mq::record
