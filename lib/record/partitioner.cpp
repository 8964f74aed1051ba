#include "record/partitioner.h"

#include <libdeflate.h>

namespace mq::record {
namespace {

std::uint32_t load_little_endian_word(std::string_view bytes) {
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) word |= std::uint32_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return word;
}

std::uint32_t compute_murmur2(std::string_view bytes) {
  constexpr std::uint32_t seed = 0x9747b28c;
  constexpr std::uint32_t multiplier = 0x5bd1e995;
  std::uint32_t hash = seed ^ static_cast<std::uint32_t>(bytes.size());
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    const std::uint32_t word = load_little_endian_word({bytes.data(), 4}) * multiplier;
    hash = (hash * multiplier) ^ ((word ^ (word >> 24)) * multiplier);
  }
  if (!bytes.empty()) hash = (hash ^ load_little_endian_word(bytes)) * multiplier;
  hash = (hash ^ (hash >> 13)) * multiplier;
  return hash ^ (hash >> 15);
}

}  // namespace

std::int32_t compute_murmur2_partition(std::string_view key, std::int32_t partition_count) {
  return static_cast<std::int32_t>(compute_murmur2(key) & 0x7fffffff) % partition_count;
}

std::int32_t compute_crc32_partition(std::string_view key, std::int32_t partition_count) {
  return libdeflate_crc32(0, key.data(), key.size()) % static_cast<std::uint32_t>(partition_count);
}

}  // namespace mq::record
