#include "storage/offset_map.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mq::storage {

Uuid compute_keyed_hash(Uuid hash_key, std::string_view bytes) {
  std::uint64_t v0 = hash_key.low_bits ^ 0x736f6d6570736575;
  std::uint64_t v1 = hash_key.high_bits ^ 0x646f72616e646f6d ^ 0xee;
  std::uint64_t v2 = hash_key.low_bits ^ 0x6c7967656e657261;
  std::uint64_t v3 = hash_key.high_bits ^ 0x7465646279746573;
  const auto run_sip_round = [&] {
    v0 += v1;
    v2 += v3;
    v1 = std::rotl(v1, 13) ^ v0;
    v3 = std::rotl(v3, 16) ^ v2;
    v0 = std::rotl(v0, 32) + v3;
    v2 += v1;
    v1 = std::rotl(v1, 17) ^ v2;
    v3 = std::rotl(v3, 21) ^ v0;
    v2 = std::rotl(v2, 32);
  };
  const auto compress_word = [&](std::uint64_t word) {
    v3 ^= word;
    run_sip_round();
    v0 ^= word;
  };
  const auto finalize_word = [&] {
    for (int i = 0; i < 3; ++i) run_sip_round();
    return v0 ^ v1 ^ v2 ^ v3;
  };

  std::uint64_t last_word = static_cast<std::uint64_t>(bytes.size()) << 56;
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    compress_word(word);
  }
  for (std::size_t i = 0; i < bytes.size(); ++i)
    last_word |= std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
  compress_word(last_word);
  v2 ^= 0xee;
  const std::uint64_t low_bits = finalize_word();
  v1 ^= 0xdd;
  return {.high_bits = finalize_word(), .low_bits = low_bits};
}

OffsetMap::OffsetMap(std::size_t memory_bytes, std::uint64_t max_key_count, Uuid hash_key)
    : hash_key_(hash_key),
      slots_(std::max<std::uint64_t>(std::min(memory_bytes / sizeof(Slot), max_key_count + max_key_count / 2 + 2), 2)),
      free_slot_count_(slots_.size() * 9 / 10) {}

std::size_t OffsetMap::find_slot_index(Uuid hash) const {
  std::size_t index = hash.low_bits % slots_.size();
  while (slots_[index].offset.is_valid() && slots_[index].hash != hash)
    index = index + 1 == slots_.size() ? 0 : index + 1;
  return index;
}

bool OffsetMap::put_offset(std::string_view key, Offset offset) {
  const Uuid hash = compute_keyed_hash(hash_key_, key);
  Slot& slot = slots_[find_slot_index(hash)];
  if (!slot.offset.is_valid()) {
    if (free_slot_count_ == 0) return false;
    --free_slot_count_;
  }
  slot = {hash, offset};
  return true;
}

}  // namespace mq::storage
