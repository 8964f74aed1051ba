#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"

namespace mq::record {

enum class Compression : std::int8_t { none, gzip, snappy, lz4, zstd };

// The maximum decompressed size of the records of one batch.
inline constexpr std::size_t max_decompressed_size = std::size_t{256} << 20;

[[nodiscard]] std::string_view get_name(Compression codec);
// Also accepts "uncompressed", the name for none in compression.type.
[[nodiscard]] std::optional<Compression> parse_compression(std::string_view name);

// Appends the compressed bytes to `output`, in a framing that Java clients can read. Each thread has its own codec
// contexts. `level` is that of Kafka's compression.CODEC.level; the default favors speed.
void compress_records(Compression codec, std::string_view uncompressed_bytes, Buffer& output,
                      std::optional<int> level = {});
// Replaces the contents of `output` with the decompressed bytes. Fails with corrupt_message, or with message_too_large
// if they exceed `limit`.
[[nodiscard]] Result<> decompress_records(Compression codec, std::string_view compressed_bytes, Buffer& output,
                                          std::size_t limit = max_decompressed_size);

}  // namespace mq::record
