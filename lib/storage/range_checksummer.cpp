#include "storage/range_checksummer.h"

#include <array>

#include "record/batch.h"

namespace mq::storage {
namespace {

constexpr std::size_t checksum_block_size = 2048;

// Multiplies two polynomials modulo the CRC-32C polynomial. The highest bit is the coefficient of x^0.
constexpr std::uint32_t multiply_polynomials(std::uint32_t left, std::uint32_t right) {
  constexpr std::uint32_t reflected_polynomial = 0x82f63b78;
  std::uint32_t product = 0;
  for (; left != 0; left <<= 1) {
    product ^= (left >> 31) * right;
    right = (right >> 1) ^ ((right & 1) * reflected_polynomial);
  }
  return product;
}

// Element i is x^(8 * 2^i).
constexpr auto byte_shifts = [] {
  std::array<std::uint32_t, 64> powers{1U << 23};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = multiply_polynomials(powers[i - 1], powers[i - 1]);
  return powers;
}();

// crc(A + B) equals shift_crc(crc(A), size(B)) ^ crc(B).
std::uint32_t shift_crc(std::uint32_t crc, std::uint64_t byte_count) {
  for (std::size_t i = 0; byte_count != 0; ++i, byte_count >>= 1) {
    if (byte_count & 1) crc = multiply_polynomials(crc, byte_shifts[i]);
  }
  return crc;
}

}  // namespace

Result<std::uint32_t> RangeChecksummer::compute_crc(std::uint64_t start_position, std::uint64_t end_position) {
  const std::uint32_t preceding_crc = MQ_TRY(compute_prefix_crc(start_position));
  return MQ_TRY(compute_prefix_crc(end_position)) ^ shift_crc(preceding_crc, end_position - start_position);
}

Result<std::uint32_t> RangeChecksummer::compute_prefix_crc(std::uint64_t end_position) {
  const auto extend_crc = [&](std::size_t block_index, std::size_t size) -> Result<std::uint32_t> {
    std::array<char, checksum_block_size> block;
    const std::size_t read_size =
        MQ_TRY(file_.read(start_position_ + block_index * checksum_block_size, {block.data(), size}));
    return record::crc32c({block.data(), read_size}, prefix_crcs_[block_index]);
  };
  const std::size_t block_count = (end_position - start_position_) / checksum_block_size;
  while (prefix_crcs_.size() <= block_count) {
    const std::uint32_t crc = MQ_TRY(extend_crc(prefix_crcs_.size() - 1, checksum_block_size));
    prefix_crcs_.push_back(crc);
  }
  return extend_crc(block_count, (end_position - start_position_) % checksum_block_size);
}

}  // namespace mq::storage
