#pragma once
#include <vector>

#include "env/disk.h"

namespace mq::storage {

// Computes the CRC-32C of any range of a file from `start_position` on in constant time, after reading the file once. A
// search for a valid batch may test many overlapping ranges of up to the whole file.
class RangeChecksummer {
 public:
  RangeChecksummer(env::File& file, std::uint64_t start_position) : file_(file), start_position_(start_position) {}

  [[nodiscard]] std::uint64_t get_start() const { return start_position_; }
  // Bytes beyond the end of the file are omitted.
  [[nodiscard]] Result<std::uint32_t> compute_crc(std::uint64_t start_position, std::uint64_t end_position);

 private:
  // The CRC of the bytes from `start_position_` up to `end_position`.
  [[nodiscard]] Result<std::uint32_t> compute_prefix_crc(std::uint64_t end_position);

  env::File& file_;
  std::uint64_t start_position_;
  std::vector<std::uint32_t> prefix_crcs_{0};  // Element i covers the first i blocks.
};

}  // namespace mq::storage
