#pragma once
#include "record/builder.h"

namespace mq::fuzz {

// Builds a batch with a tombstone and headers of each kind.
[[nodiscard]] inline std::string make_sample_batch(record::Compression codec,
                                                   const record::BatchProducerState& producer = {}) {
  const record::Header headers[] = {{"a", "1"}, {"null", std::nullopt}, {"", ""}};
  record::BatchBuilder builder;
  builder.append_record("k", "value value value value", 1000, headers);
  builder.append_record("other", std::nullopt, 900);
  builder.append_record("k", "", 1100);
  return std::string(builder.finish_batch(codec, producer).view());
}

// Recomputes the CRC of each batch, so that mutated input reaches the code behind the CRC check.
inline void rewrite_batch_crcs(std::span<char> bytes) {
  for (record::BatchReader batches({bytes.data(), bytes.size()}); const auto batch = batches.read_next_batch();) {
    record::write_length_and_crc(bytes.subspan(batch->get_bytes().data() - bytes.data(), batch->size()));
  }
}

}  // namespace mq::fuzz
