#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/types.h"
#include "base/uuid.h"

namespace mq::storage {

// SipHash-1-3 with a result of 128 bits.
[[nodiscard]] Uuid compute_keyed_hash(Uuid hash_key, std::string_view bytes);

// Maps each key to its latest offset, in a fixed amount of memory. It stores keyed hashes instead of keys, so that a
// client cannot construct a collision by which one key deletes another.
class OffsetMap {
 public:
  OffsetMap(std::size_t memory_bytes, std::uint64_t max_key_count, Uuid hash_key);

  // Returns false if `key` is new and the map is full.
  [[nodiscard]] bool put_offset(std::string_view key, Offset offset);
  // Returns an invalid offset for an unknown key.
  [[nodiscard]] Offset get(std::string_view key) const {
    return slots_[find_slot_index(compute_keyed_hash(hash_key_, key))].offset;
  }

 private:
  struct Slot {
    Uuid hash;
    Offset offset;
  };

  [[nodiscard]] std::size_t find_slot_index(Uuid hash) const;

  Uuid hash_key_;
  std::vector<Slot> slots_;
  std::size_t free_slot_count_;
};

}  // namespace mq::storage
