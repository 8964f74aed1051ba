#include "record/compression.h"

#include <libdeflate.h>
#include <lz4frame.h>
#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <memory>

#include "record/decompressed_bytes.h"
#include "record/java_compatibility.h"

namespace mq::record {
namespace {

constexpr std::array<std::string_view, 5> codec_names{"none", "gzip", "snappy", "lz4", "zstd"};

// Java's snappy stream format starts with this magic and two version numbers, followed by size-prefixed blocks.
constexpr std::string_view xerial_magic{"\x82SNAPPY\0", 8};
constexpr std::size_t xerial_header_size = 16;

thread_local std::uint64_t thread_decompressed_bytes = 0;

template <auto destroy>
struct ContextDeleter {
  void operator()(auto* context) const { destroy(context); }
};

template <auto destroy, class T>
std::unique_ptr<T, ContextDeleter<destroy>> make_owner(T* context) {
  MQ_CHECK(context != nullptr);
  return std::unique_ptr<T, ContextDeleter<destroy>>(context);
}

void compress_gzip(std::string_view uncompressed_bytes, Buffer& output, int level) {
  thread_local std::array<std::unique_ptr<libdeflate_compressor, ContextDeleter<libdeflate_free_compressor>>, 10>
      contexts_by_level;
  auto& context = contexts_by_level.at(level);
  if (!context) context = make_owner<libdeflate_free_compressor>(libdeflate_alloc_compressor(level));
  const std::size_t max_compressed_size = libdeflate_gzip_compress_bound(context.get(), uncompressed_bytes.size());
  output.commit_write(libdeflate_gzip_compress(context.get(), uncompressed_bytes.data(), uncompressed_bytes.size(),
                                               output.prepare_write(max_compressed_size), max_compressed_size));
}

// Writes a single raw block, which every client can read and which compresses better than the framed format.
void compress_snappy(std::string_view uncompressed_bytes, Buffer& output) {
  std::size_t size = 0;
  snappy::RawCompress(uncompressed_bytes.data(), uncompressed_bytes.size(),
                      output.prepare_write(snappy::MaxCompressedLength(uncompressed_bytes.size())), &size);
  output.commit_write(size);
}

void compress_lz4(std::string_view uncompressed_bytes, Buffer& output, int level) {
  LZ4F_preferences_t preferences{};
  preferences.compressionLevel = level;
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // Java cannot read linked blocks.
  preferences.frameInfo.blockSizeID = LZ4F_max64KB;
  const std::size_t max_compressed_size = LZ4F_compressFrameBound(uncompressed_bytes.size(), &preferences);
  const std::size_t size = LZ4F_compressFrame(output.prepare_write(max_compressed_size), max_compressed_size,
                                              uncompressed_bytes.data(), uncompressed_bytes.size(), &preferences);
  MQ_CHECK(!LZ4F_isError(size));
  output.commit_write(size);
}

void compress_zstd(std::string_view uncompressed_bytes, Buffer& output, int level) {
  thread_local const auto context = make_owner<ZSTD_freeCCtx>(ZSTD_createCCtx());
  const std::size_t max_compressed_size = ZSTD_compressBound(uncompressed_bytes.size());
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), output.prepare_write(max_compressed_size), max_compressed_size,
                        uncompressed_bytes.data(), uncompressed_bytes.size(), level);
  MQ_CHECK(!ZSTD_isError(size));
  output.commit_write(size);
}

// Each decoder writes to the start of `free_space` and advances it past the output.
enum class DecodeStatus { success, output_full, corrupt };

// Like Kafka, each decoder except zstd's ignores trailing bytes that do not start another member, block or frame.
DecodeStatus decode_gzip(std::string_view compressed_bytes, std::span<char>& free_space) {
  thread_local const auto context = make_owner<libdeflate_free_decompressor>(libdeflate_alloc_decompressor());
  while (!compressed_bytes.empty()) {
    std::size_t consumed_bytes = 0;
    std::size_t produced_bytes = 0;
    const auto result =
        libdeflate_gzip_decompress_ex(context.get(), compressed_bytes.data(), compressed_bytes.size(),
                                      free_space.data(), free_space.size(), &consumed_bytes, &produced_bytes);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return DecodeStatus::output_full;
    if (result != LIBDEFLATE_SUCCESS) return DecodeStatus::corrupt;
    compressed_bytes.remove_prefix(consumed_bytes);
    free_space = free_space.subspan(produced_bytes);
    if (check_gzip_header(compressed_bytes) != GzipHeaderStatus::valid) break;
  }
  return DecodeStatus::success;
}

DecodeStatus decode_snappy_block(std::string_view block, std::span<char>& free_space) {
  std::size_t size = 0;
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &size)) return DecodeStatus::corrupt;
  if (size > free_space.size()) return DecodeStatus::output_full;
  if (!snappy::RawUncompress(block.data(), block.size(), free_space.data())) return DecodeStatus::corrupt;
  free_space = free_space.subspan(size);
  return DecodeStatus::success;
}

DecodeStatus decode_snappy(std::string_view compressed_bytes, std::span<char>& free_space) {
  if (!compressed_bytes.starts_with(xerial_magic)) return decode_snappy_block(compressed_bytes, free_space);
  while (compressed_bytes.size() >= 4) {
    if (compressed_bytes.starts_with(xerial_magic) && compressed_bytes.size() >= xerial_header_size) {
      compressed_bytes.remove_prefix(xerial_header_size);
      continue;
    }
    const std::size_t size = load_big_endian<std::uint32_t>(compressed_bytes.data());
    if (size > compressed_bytes.size() - 4) return DecodeStatus::corrupt;
    if (const DecodeStatus result = decode_snappy_block(compressed_bytes.substr(4, size), free_space);
        result != DecodeStatus::success)
      return result;
    compressed_bytes.remove_prefix(4 + size);
  }
  return DecodeStatus::success;
}

DecodeStatus decode_lz4(std::string_view compressed_bytes, std::span<char>& free_space) {
  thread_local const auto context = [] {
    LZ4F_dctx* new_context = nullptr;
    LZ4F_createDecompressionContext(&new_context, LZ4F_VERSION);
    return make_owner<LZ4F_freeDecompressionContext>(new_context);
  }();
  LZ4F_resetDecompressionContext(context.get());
  const LZ4F_decompressOptions_t options{.stableDst = 1};
  for (;;) {
    std::size_t consumed_bytes = compressed_bytes.size();
    std::size_t produced_bytes = free_space.size();
    const std::size_t next_input_size = LZ4F_decompress(context.get(), free_space.data(), &produced_bytes,
                                                        compressed_bytes.data(), &consumed_bytes, &options);
    if (LZ4F_isError(next_input_size)) return DecodeStatus::corrupt;
    compressed_bytes.remove_prefix(consumed_bytes);
    free_space = free_space.subspan(produced_bytes);
    if (next_input_size == 0 && !has_lz4_magic(compressed_bytes)) return DecodeStatus::success;
    if (consumed_bytes == 0 && produced_bytes == 0)
      return free_space.empty() ? DecodeStatus::output_full : DecodeStatus::corrupt;
  }
}

DecodeStatus decode_zstd(std::string_view compressed_bytes, std::span<char>& free_space) {
  thread_local const auto context = make_owner<ZSTD_freeDCtx>(ZSTD_createDCtx());
  const std::size_t produced_bytes = ZSTD_decompressDCtx(context.get(), free_space.data(), free_space.size(),
                                                         compressed_bytes.data(), compressed_bytes.size());
  if (ZSTD_isError(produced_bytes)) {
    return ZSTD_getErrorCode(produced_bytes) == ZSTD_error_dstSize_tooSmall ? DecodeStatus::output_full
                                                                            : DecodeStatus::corrupt;
  }
  free_space = free_space.subspan(produced_bytes);
  return DecodeStatus::success;
}

DecodeStatus decode_by_codec(Compression codec, std::string_view compressed_bytes, std::span<char>& free_space) {
  switch (codec) {
    case Compression::none:
      if (compressed_bytes.size() > free_space.size()) return DecodeStatus::output_full;
      free_space = free_space.subspan(compressed_bytes.copy(free_space.data(), compressed_bytes.size()));
      return DecodeStatus::success;
    case Compression::gzip:
      return decode_gzip(compressed_bytes, free_space);
    case Compression::snappy:
      return decode_snappy(compressed_bytes, free_space);
    case Compression::lz4:
      return decode_lz4(compressed_bytes, free_space);
    case Compression::zstd:
      return decode_zstd(compressed_bytes, free_space);
  }
  return DecodeStatus::corrupt;
}

}  // namespace

std::uint64_t get_decompressed_bytes() { return thread_decompressed_bytes; }

std::string_view get_name(Compression codec) {
  const auto codec_index = static_cast<std::uint8_t>(codec);
  return codec_index < codec_names.size() ? codec_names[codec_index] : "unknown";
}

std::optional<Compression> parse_compression(std::string_view name) {
  const auto* matching_name = std::ranges::find(codec_names, name == "uncompressed" ? "none" : name);
  if (matching_name == codec_names.end()) return std::nullopt;
  return static_cast<Compression>(matching_name - codec_names.begin());
}

void compress_records(Compression codec, std::string_view uncompressed_bytes, Buffer& output,
                      std::optional<int> level) {
  switch (codec) {
    case Compression::none:
      return output.append(uncompressed_bytes);
    case Compression::gzip:
      return compress_gzip(uncompressed_bytes, output, level >= 0 ? *level : 4);
    case Compression::snappy:
      return compress_snappy(uncompressed_bytes, output);
    case Compression::lz4:
      return compress_lz4(uncompressed_bytes, output, level == 9 ? 0 : level.value_or(0));
    case Compression::zstd:
      return compress_zstd(uncompressed_bytes, output, level.value_or(1));
  }
}

// Few streams state their decompressed size, and a stated size cannot be trusted. Single-pass decoding is fastest, and
// a reused `output` buffer is nearly always large enough for the first attempt.
Result<> decompress_records(Compression codec, std::string_view compressed_bytes, Buffer& output, std::size_t limit) {
  output.clear();
  for (std::size_t size = std::max({output.capacity(), 4 * compressed_bytes.size(), std::size_t{64} << 10});;
       size *= 4) {
    size = std::min(size, limit);
    output.reserve(size);
    std::span<char> free_space(output.data(), size);
    const DecodeStatus result = decode_by_codec(codec, compressed_bytes, free_space);
    // A failed decoder does not report its output size, so all of `size` is counted.
    if (result != DecodeStatus::output_full || size == limit)
      thread_decompressed_bytes += size - (result == DecodeStatus::success ? free_space.size() : 0);
    if (result == DecodeStatus::corrupt) {
      return make_error(ErrorCode::corrupt_message, "the records are not valid {} data", get_name(codec));
    }
    if (result == DecodeStatus::success) {
      output.commit_write(size - free_space.size());
      return {};
    }
    if (size == limit) {
      return make_error(ErrorCode::message_too_large, "the records decompress to more than the limit of {} bytes",
                        limit);
    }
  }
}

}  // namespace mq::record
