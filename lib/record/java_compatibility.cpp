#include "record/java_compatibility.h"

#define ZSTD_STATIC_LINKING_ONLY  // For ZSTD_getFrameHeader; the library is linked statically.
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace mq::record {
namespace {

constexpr std::uint32_t lz4_magic = 0x184d2204;
constexpr std::uint32_t skippable_frame_magic = 0x184d2a50;  // The low four bits may have any value.
// The default limit of zstd's streaming decoder, which zstd-jni uses.
constexpr std::uint64_t max_zstd_window_size = std::uint64_t{1} << 27;

// Reads `size` <= 4 bytes at `position`. Bytes beyond the end of `bytes` count as zero.
std::uint32_t read_little_endian(std::string_view bytes, std::size_t position, std::size_t size) {
  std::uint32_t value = 0;
  for (std::size_t index = 0; index < size && position + index < bytes.size(); ++index) {
    value |= std::uint32_t{static_cast<unsigned char>(bytes[position + index])} << (8 * index);
  }
  return value;
}

std::unexpected<Error> make_compatibility_error(std::string_view cause) {
  return make_error(ErrorCode::invalid_record, "Java consumers cannot decompress this batch: {}", cause);
}

// Kafka's Lz4BlockInputStream decodes one frame, up to its first empty block, and ignores the remaining bytes.
Result<> check_lz4_frames(std::string_view compressed_bytes) {
  enum Flag : std::uint32_t {
    dictionary_id = 1,
    content_checksum = 4,
    content_size = 8,
    block_checksum = 16,
    independent_blocks = 32,
  };
  constexpr std::uint32_t stored_block_bit = 1U << 31;

  if (read_little_endian(compressed_bytes, 0, 4) != lz4_magic) return make_compatibility_error("skippable lz4 frame");
  const std::uint32_t first_flags = read_little_endian(compressed_bytes, 4, 1);
  if ((first_flags & independent_blocks) == 0) return make_compatibility_error("linked lz4 blocks");
  if ((first_flags & dictionary_id) != 0) return make_compatibility_error("lz4 dictionary id");

  bool has_java_decoder_stopped = false;
  std::size_t position = 0;
  while (position < compressed_bytes.size() && has_lz4_magic(compressed_bytes.substr(position))) {
    if (read_little_endian(compressed_bytes, position, 4) != lz4_magic) {
      position += std::size_t{8} + read_little_endian(compressed_bytes, position + 4, 4);
      continue;
    }
    const std::uint32_t flags = read_little_endian(compressed_bytes, position + 4, 1);
    position += 7 + ((flags & content_size) != 0 ? 8 : 0) + ((flags & dictionary_id) != 0 ? 4 : 0);
    while (const std::uint32_t block_header = read_little_endian(compressed_bytes, position, 4)) {
      const std::size_t block_size = block_header & ~stored_block_bit;
      // A compressed block of one byte decompresses to nothing.
      if (block_header == 1) return make_compatibility_error("empty compressed lz4 block");
      if (block_size > 0 && has_java_decoder_stopped) {
        return make_compatibility_error("data after the first lz4 frame or after an empty block");
      }
      has_java_decoder_stopped |= block_size == 0;
      position += 4 + block_size + ((flags & block_checksum) != 0 ? 4 : 0);
    }
    position += (flags & content_checksum) != 0 ? 8 : 4;
    has_java_decoder_stopped = true;
  }
  return {};
}

// The streaming decoder keeps only one window of history, whereas decompress_records() can refer to all earlier output.
bool is_zstd_stream_equal(std::string_view compressed_bytes, std::string_view expected_output) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  MQ_CHECK(context != nullptr);
  char chunk[16 << 10];
  ZSTD_inBuffer input{compressed_bytes.data(), compressed_bytes.size(), 0};
  while (input.pos < input.size) {
    ZSTD_outBuffer output{chunk, sizeof chunk, 0};
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &output, &input))) return false;
    if (!expected_output.starts_with({chunk, output.pos})) return false;
    expected_output.remove_prefix(output.pos);
  }
  return expected_output.empty();
}

Result<> check_zstd_frames(std::string_view compressed_bytes, std::string_view decompressed_bytes) {
  bool may_exceed_window = false;
  for (std::string_view remaining_frames = compressed_bytes; !remaining_frames.empty();) {
    ZSTD_frameHeader header{};
    const std::size_t frame_size = ZSTD_findFrameCompressedSize(remaining_frames.data(), remaining_frames.size());
    if (ZSTD_isError(frame_size) ||
        ZSTD_getFrameHeader(&header, remaining_frames.data(), remaining_frames.size()) != 0) {
      return make_compatibility_error("zstd frame in a format older than version 0.8");
    }
    remaining_frames.remove_prefix(frame_size);
    if (header.frameType == ZSTD_skippableFrame) continue;
    if (header.windowSize > max_zstd_window_size) {
      return make_compatibility_error(
          fmt::format("zstd window of {} bytes, above the limit of {}", header.windowSize, max_zstd_window_size));
    }
    may_exceed_window |=
        std::min<std::uint64_t>(header.frameContentSize, decompressed_bytes.size()) > header.windowSize;
  }
  if (may_exceed_window && !is_zstd_stream_equal(compressed_bytes, decompressed_bytes)) {
    return make_compatibility_error("a zstd block or match exceeds the window size of its frame");
  }
  return {};
}

}  // namespace

GzipHeaderStatus check_gzip_header(std::string_view bytes) {
  enum Flag : std::uint32_t { header_crc = 2, extra_field = 4, file_name = 8, comment = 16 };

  if (!bytes.starts_with("\x1f\x8b\x08")) return GzipHeaderStatus::invalid;
  const std::uint32_t flags = read_little_endian(bytes, 3, 1);
  std::size_t size = 10;
  if ((flags & extra_field) != 0) size += 2 + read_little_endian(bytes, size, 2);
  for (const Flag string_field : {file_name, comment}) {
    if ((flags & string_field) != 0) size = std::min(bytes.find('\0', size), bytes.size()) + 1;
  }
  const bool has_crc = (flags & header_crc) != 0;
  if (size + (has_crc ? 2 : 0) > bytes.size()) return GzipHeaderStatus::invalid;
  if (has_crc && read_little_endian(bytes, size, 2) != (libdeflate_crc32(0, bytes.data(), size) & 0xffff)) {
    return GzipHeaderStatus::crc_mismatch;
  }
  return GzipHeaderStatus::valid;
}

bool has_lz4_magic(std::string_view bytes) {
  const std::uint32_t magic = read_little_endian(bytes, 0, 4);
  return magic == lz4_magic || (magic & ~0xfU) == skippable_frame_magic;
}

Result<> check_java_compatibility(Compression codec, std::string_view compressed_bytes,
                                  std::string_view decompressed_bytes) {
  if (codec == Compression::lz4) return check_lz4_frames(compressed_bytes);
  if (codec == Compression::zstd) return check_zstd_frames(compressed_bytes, decompressed_bytes);
  if (codec == Compression::gzip && check_gzip_header(compressed_bytes) == GzipHeaderStatus::crc_mismatch) {
    return make_compatibility_error("the CRC-16 field of the gzip header does not match the header bytes");
  }
  return {};
}

}  // namespace mq::record
