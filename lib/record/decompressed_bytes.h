#pragma once
#include <cstdint>

namespace mq::record {

// Returns the number of bytes that this thread has decompressed, including failed attempts. Callers use it to limit
// work across batches.
[[nodiscard]] std::uint64_t get_decompressed_bytes();

}  // namespace mq::record
