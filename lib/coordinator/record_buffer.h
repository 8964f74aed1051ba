#pragma once
#include <vector>

#include "coordinator/records.h"
#include "env/clock.h"
#include "record/builder.h"

namespace mq::coordinator {

// The records for a coordinator's in-memory changes. The runtime appends them to the log after each call, and delays
// every response until the high watermark has passed them. If the append fails or leadership is lost, the coordinator
// is discarded and reloaded.
class CoordinatorRecordBuffer {
 public:
  explicit CoordinatorRecordBuffer(const env::Clock& clock, record::BatchProducerState producer = {})
      : clock_(clock), producer_(producer) {}

  template <class Key>
  void put_record(const Key& key, const typename Key::Value& value) {
    constexpr codec::WireFormat wire_format = Key::Value::wire_format;
    add_record(encode_field(key_bytes_, Key::type, key, {.is_flexible = false}),
               encode_field(value_bytes_, wire_format.version, value, wire_format));
  }
  template <class Key>
  void erase(const Key& key) {
    add_record(encode_field(key_bytes_, Key::type, key, {.is_flexible = false}), std::nullopt);
  }

  // Returns one batch, which is atomic, unless the records exceed what a follower can fetch.
  [[nodiscard]] std::vector<Buffer> take_batches() {
    if (!builder_.empty()) end_batch();
    return std::exchange(batches_, {});
  }

 private:
  static constexpr std::size_t max_batch_bytes = 16 << 20;

  static std::string_view encode_field(codec::Frame& frame, std::int16_t prefix, const auto& body,
                                       codec::WireFormat wire_format) {
    frame.bytes.clear();
    codec::Writer(frame, wire_format)(prefix)(body);
    return frame.bytes.view();
  }
  void end_batch() { batches_.push_back(builder_.finish_batch(record::Compression::none, producer_)); }
  void add_record(std::string_view key, record::NullableBytes value) {
    if (builder_.size() >= max_batch_bytes) end_batch();
    builder_.append_record(key, value, clock_.get_wall_time());
  }

  const env::Clock& clock_;
  record::BatchProducerState producer_;
  codec::Frame key_bytes_;
  codec::Frame value_bytes_;
  record::BatchBuilder builder_;
  std::vector<Buffer> batches_;
};

}  // namespace mq::coordinator
