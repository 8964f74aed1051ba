#pragma once
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "env/disk.h"

namespace mq::codec {

// The record batches of a message, which the codec never copies. They are in memory or, for sending only, in a file.
struct Records {
  std::variant<SharedBytes, env::FileSlice> source;

  [[nodiscard]] const SharedBytes& get_memory() const { return std::get<SharedBytes>(source); }
  [[nodiscard]] std::size_t size() const {
    return source.index() == 0 ? get_memory().size() : std::get<env::FileSlice>(source).size;
  }
};

// An encoded message to send. Large record batches are referenced, not copied.
struct Frame {
  struct Splice {
    std::size_t position = 0;  // `records` is inserted before this index of `bytes`.
    Records records;
  };

  Buffer bytes;
  std::vector<Splice> splices;

  [[nodiscard]] std::size_t size() const {
    std::size_t total_size = bytes.size();
    for (const Splice& splice : splices) total_size += splice.records.size();
    return total_size;
  }
};

}  // namespace mq::codec
