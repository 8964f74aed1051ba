#include "record/legacy_message.h"

#include <isa-l/crc.h>

#include <array>
#include <bit>
#include <string>
#include <vector>

namespace mq::record {
namespace {

constexpr std::size_t crc_position = 12;
constexpr std::size_t attributes_position = 17;
constexpr std::size_t max_converted_fetch_size = std::size_t{64} << 20;

struct Message {
  LegacyHeader header;
  std::string_view bytes;
  Timestamp timestamp = -1;
  NullableBytes key;
  NullableBytes value;
};

bool take_sized_field(std::string_view& remaining_bytes, NullableBytes& field) {
  if (remaining_bytes.size() < 4) return false;
  const auto size = load_big_endian<std::int32_t>(remaining_bytes.data());
  remaining_bytes.remove_prefix(4);
  if (size < 0) return size == -1;
  if (std::cmp_greater(size, remaining_bytes.size())) return false;
  field = remaining_bytes.substr(0, size);
  remaining_bytes.remove_prefix(size);
  return true;
}

// Parses the first message in `bytes`.
std::optional<Message> parse_message(std::string_view bytes) {
  const auto header = parse_legacy_header(bytes);
  if (!header || header->size > bytes.size()) return std::nullopt;
  Message message{*header, bytes.substr(0, header->size)};
  std::string_view remaining_bytes = message.bytes.substr(attributes_position + 1);
  if (header->magic == 1) {
    message.timestamp = load_big_endian<Timestamp>(remaining_bytes.data());
    remaining_bytes.remove_prefix(sizeof(Timestamp));
  }
  if (!take_sized_field(remaining_bytes, message.key) || !take_sized_field(remaining_bytes, message.value) ||
      !remaining_bytes.empty()) {
    return std::nullopt;
  }
  return message;
}

Result<> check_crc(const Message& message, CrcCheck crc_check) {
  if (crc_check == CrcCheck::disabled || compute_legacy_crc(message.bytes) == message.header.crc) return {};
  return make_error(ErrorCode::corrupt_message, "the contents do not match CRC {}", message.header.crc);
}

// XXH32 with seed 0, for fewer than 16 bytes. liblz4 does not export its implementation.
std::uint32_t compute_short_xxh32(std::string_view bytes) {
  constexpr std::uint32_t primes[] = {2654435761U, 2246822519U, 3266489917U, 668265263U, 374761393U};
  std::uint32_t hash = primes[4] + bytes.size();
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    hash = std::rotl(hash + std::byteswap(load_big_endian<std::uint32_t>(bytes.data())) * primes[2], 17) * primes[3];
  }
  for (const unsigned char byte : bytes) hash = std::rotl(hash + byte * primes[4], 11) * primes[0];
  hash = (hash ^ (hash >> 15)) * primes[1];
  hash = (hash ^ (hash >> 13)) * primes[2];
  return hash ^ (hash >> 16);
}

// In format 0, Kafka includes the magic number in the header checksum of an lz4 frame, which liblz4 rejects (KIP-57).
// The message's CRC covers the header, so the checksum can be replaced without being checked.
std::string replace_lz4_header_checksum(std::string frame) {
  constexpr std::size_t descriptor_position = 4;
  constexpr int has_content_size = 0x08;
  constexpr int has_dictionary_id = 0x01;
  if (frame.size() <= descriptor_position) return frame;
  const int flags = static_cast<unsigned char>(frame[descriptor_position]);
  const std::size_t size = 2 + ((flags & has_content_size) != 0 ? 8 : 0) + ((flags & has_dictionary_id) != 0 ? 4 : 0);
  if (frame.size() <= descriptor_position + size) return frame;
  frame[descriptor_position + size] =
      static_cast<char>(compute_short_xxh32(std::string_view(frame).substr(descriptor_position, size)) >> 8);
  return frame;
}

// Returns the inner messages of `wrapper` with absolute, increasing offsets. The messages are views of
// `decompressed_bytes`.
Result<std::vector<Message>> unwrap_messages(const Message& wrapper, CrcCheck crc_check, Buffer& decompressed_bytes) {
  const LegacyHeader& wrapper_header = wrapper.header;
  const std::string_view compressed_bytes = wrapper.value.value_or("");
  if (wrapper_header.magic == 0 && wrapper_header.compression == Compression::lz4) {
    MQ_TRY(decompress_records(wrapper_header.compression, replace_lz4_header_checksum(std::string(compressed_bytes)),
                              decompressed_bytes));
  } else {
    MQ_TRY(decompress_records(wrapper_header.compression, compressed_bytes, decompressed_bytes));
  }

  std::vector<Message> messages;
  for (std::string_view remaining_bytes = decompressed_bytes.view(); !remaining_bytes.empty();
       remaining_bytes.remove_prefix(messages.back().bytes.size())) {
    const auto inner_message = parse_message(remaining_bytes);
    if (!inner_message || inner_message->header.magic != wrapper_header.magic ||
        inner_message->header.compression != Compression::none) {
      return make_error(ErrorCode::corrupt_message, "inner message {} is not an uncompressed message of format {}",
                        messages.size(), wrapper_header.magic);
    }
    MQ_TRY(check_crc(*inner_message, crc_check));
    if (!messages.empty() && inner_message->header.offset <= messages.back().header.offset) {
      return make_error(ErrorCode::corrupt_message, "inner offset {} follows inner offset {}",
                        inner_message->header.offset, messages.back().header.offset);
    }
    messages.push_back(*inner_message);
  }
  if (messages.empty()) return make_error(ErrorCode::corrupt_message, "the compressed wrapper has 0 inner messages");

  // Inner offsets are absolute in format 0. In format 1 they are relative, and compaction leaves gaps in them (KIP-31).
  const Offset first_inner_offset = messages.front().header.offset;
  const Offset last_inner_offset = messages.back().header.offset;
  const std::int64_t offset_shift = wrapper_header.offset - last_inner_offset;
  if (offset_shift < 0 || (wrapper_header.magic == 0 && offset_shift != 0) ||
      last_inner_offset - first_inner_offset > std::numeric_limits<std::int32_t>::max()) {
    return make_error(ErrorCode::corrupt_message, "inner offsets {} to {} do not fit wrapper offset {}",
                      first_inner_offset, last_inner_offset, wrapper_header.offset);
  }
  for (Message& message : messages) message.header.offset = message.header.offset + offset_shift;
  return messages;
}

// Builds a batch of `messages` with `builder`. For an uncompressed message, `outer_message` is that message.
Batch build_batch(const Message& outer_message, std::span<const Message> messages, BatchBuilder& builder) {
  const Offset first_offset = messages.front().header.offset;
  std::array<char, batch_header_size> header{};
  header[field::magic] = 2;
  set_position(header, first_offset, LeaderEpoch());
  store_big_endian(&header[field::last_offset_delta],
                   static_cast<std::int32_t>(outer_message.header.offset - first_offset));
  store_big_endian(&header[field::base_timestamp], messages.front().timestamp);
  if (outer_message.header.has_log_append_time)
    store_big_endian(&header[field::attributes], attribute::log_append_time);
  set_producer_state(header, {});

  builder.begin_rewrite(Batch::wrap_unchecked({header.data(), header.size()}), std::nullopt);
  for (const Message& message : messages) {
    // With LogAppendTime, the wrapper's timestamp overrides the timestamps of the inner messages.
    const Timestamp timestamp = outer_message.header.has_log_append_time ? outer_message.timestamp : message.timestamp;
    builder.append_retained({message.header.offset, timestamp, message.key, message.value});
  }
  return builder.finish_rewrite();
}

}  // namespace

std::optional<LegacyHeader> parse_legacy_header(std::string_view bytes) {
  if (bytes.size() < min_legacy_message_size || !has_legacy_magic(bytes)) return std::nullopt;
  const Batch prefix =
      Batch::wrap_unchecked(bytes);  // The offset, length and magic byte have the same positions as in a batch.
  const auto attributes = static_cast<unsigned char>(bytes[attributes_position]);
  const LegacyHeader header{
      .offset = prefix.get_base_offset(),
      .size = prefix.size(),
      .crc = load_big_endian<std::uint32_t>(bytes.data() + crc_position),
      .magic = prefix.get_magic(),
      .compression = static_cast<Compression>(attributes & attribute::codec),
      .has_log_append_time = prefix.get_magic() == 1 && (attributes & attribute::log_append_time) != 0};
  const bool is_valid = header.offset.is_valid() && header.offset.value < std::int64_t{1} << 62 &&
                        header.size >= min_legacy_message_size + (header.magic == 1 ? sizeof(Timestamp) : 0) &&
                        header.size <= max_decompressed_size && header.compression <= Compression::lz4;
  return is_valid ? std::optional(header) : std::nullopt;
}

bool is_legacy_message(std::string_view message) {
  const auto parsed_message = parse_message(message);
  return parsed_message && parsed_message->bytes.size() == message.size();
}

std::uint32_t compute_legacy_crc(std::string_view message) {
  const std::string_view crc_input = message.substr(field::magic);
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(crc_input.data()), crc_input.size());
}

Result<Batch> LegacyConverter::convert_message(std::string_view message) {
  const auto outer_message = parse_message(message);
  if (!outer_message)
    return make_error(ErrorCode::corrupt_message, "invalid header, key length or value length in {} bytes",
                      message.size());
  MQ_TRY(check_crc(*outer_message, crc_check_));
  if (outer_message->header.compression == Compression::none)
    return build_batch(*outer_message, {&*outer_message, 1}, builder_);
  return build_batch(*outer_message, MQ_TRY(unwrap_messages(*outer_message, crc_check_, decompression_buffer_)),
                     builder_);
}

Result<Buffer> LegacyConverter::convert_fetched_records(std::string_view records) {
  Buffer batches;
  while (records.size() >= min_legacy_message_size && has_legacy_magic(records) &&
         batches.size() < max_converted_fetch_size) {
    const auto header = parse_legacy_header(records);
    if (header && header->size > records.size()) break;
    const auto batch = convert_message(records);
    if (!batch && !batches.empty()) break;
    if (!batch) {
      const Batch prefix = Batch::wrap_unchecked(records);
      return make_error(batch.error().code, "the message of format {} at offset {} is corrupt: {}", prefix.get_magic(),
                        prefix.get_base_offset(), batch.error().message);
    }
    batches.append(batch->get_bytes());
    records.remove_prefix(Batch::wrap_unchecked(records).size());
  }
  return batches;
}

}  // namespace mq::record
