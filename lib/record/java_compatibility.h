#pragma once
#include "record/compression.h"

namespace mq::record {

// Each codec's format allows streams that the Java consumer cannot decode, and such a batch blocks that consumer
// permanently. Fails with invalid_record if `compressed_bytes` is such a stream. `decompressed_bytes` is the output of
// decompress_records() for `compressed_bytes`.
[[nodiscard]] Result<> check_java_compatibility(Compression codec, std::string_view compressed_bytes,
                                                std::string_view decompressed_bytes);

enum class GzipHeaderStatus { valid, crc_mismatch, invalid };

// Classifies the start of `bytes` as java.util.zip.GZIPInputStream does.
[[nodiscard]] GzipHeaderStatus check_gzip_header(std::string_view bytes);

// Returns whether `bytes` starts with the magic number of an lz4 frame or of a skippable frame.
[[nodiscard]] bool has_lz4_magic(std::string_view bytes);

}  // namespace mq::record
