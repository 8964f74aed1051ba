#pragma once
#include <algorithm>
#include <cstring>
#include <span>

#include "record/records.h"

namespace mq::record {

// Encodes records straight into the buffer that becomes their batch.
class BatchBuilder {
 public:
  // Reuses the capacity of `storage`, which avoids an allocation.
  explicit BatchBuilder(Buffer storage = {}) { reset(std::move(storage)); }
  void reset(Buffer storage) {
    bytes_ = std::move(storage);
    bytes_.clear();
    record_count_ = 0;
  }

  [[nodiscard]] bool empty() const { return record_count_ == 0; }
  [[nodiscard]] std::int32_t get_record_count() const { return record_count_; }
  // Returns the current size of the batch before compression.
  [[nodiscard]] std::size_t size() const { return empty() ? batch_header_size : bytes_.size(); }

  // Returns an upper bound on the number of bytes that appending the record adds to size().
  [[nodiscard]] static std::size_t estimate_max_size(NullableBytes key, NullableBytes value,
                                                     std::span<const Header> headers = {}) {
    return max_overhead + key.value_or("").size() + value.value_or("").size() + get_encoded_size(headers);
  }

  [[gnu::always_inline]] void append_record(NullableBytes key, NullableBytes value, Timestamp timestamp,
                                            std::span<const Header> headers = {}) {
    char* cursor = begin_record(record_count_, timestamp, key, value, headers.size(), get_encoded_size(headers));
    for (const Header& header : headers)
      cursor = put_nullable_bytes(put_nullable_bytes(cursor, header.name), header.value);
    end_record(cursor);
  }

  // This overload takes the encoded `headers` of a record that was read from a batch.
  void append_record(NullableBytes key, NullableBytes value, Timestamp timestamp, Headers headers) {
    append_at(record_count_, {.timestamp = timestamp, .key = key, .value = value, .headers = headers});
  }

  // Returns the finished batch with base offset 0, and leaves the builder empty. At least one record must have been
  // appended.
  [[nodiscard]] Buffer finish_batch(Compression codec = Compression::none, const BatchProducerState& producer = {});

  // To rewrite a stored batch, call begin_rewrite(), append_retained() for each retained record, and finish_rewrite().
  // The result has the offsets, producer, epochs and codec of `original_batch`, may be empty, and is valid until the
  // builder's next use.
  void begin_rewrite(Batch original_batch, std::optional<Timestamp> delete_horizon);
  void append_retained(const Record& record) {
    append_at(record.offset - Batch::wrap_unchecked(bytes_.view()).get_base_offset(), record);
  }
  [[nodiscard]] Batch finish_rewrite();

 private:
  // The maximum size of a record's length, attributes, timestamp delta, offset delta, key and value lengths, and header
  // count.
  static constexpr std::size_t max_overhead = 5 + 1 + max_varint_size + 5 + 2 * 5 + 5;

  [[nodiscard, gnu::always_inline]] static std::size_t get_encoded_size(NullableBytes bytes) {
    return bytes ? get_varint_size(bytes->size()) + bytes->size() : 1;
  }
  [[nodiscard]] static std::size_t get_encoded_size(std::span<const Header> headers) {
    std::size_t size = 0;
    for (const Header& header : headers) size += get_encoded_size(header.name) + get_encoded_size(header.value);
    return size;
  }
  [[nodiscard, gnu::always_inline]] static char* put_nullable_bytes(char* cursor, NullableBytes bytes) {
    if (!bytes) return put_varint(cursor, -1);
    return std::copy_n(bytes->data(), bytes->size(), put_varint(cursor, bytes->size()));
  }

  // Writes every field of a record except its headers, and returns the position for the headers.
  [[nodiscard, gnu::always_inline]] char* begin_record(std::int64_t offset_delta, Timestamp timestamp,
                                                       NullableBytes key, NullableBytes value, std::size_t header_count,
                                                       std::size_t headers_size) {
    if (bytes_.empty()) [[unlikely]]
      begin_batch(timestamp);
    max_timestamp_ = std::max(max_timestamp_, timestamp);
    const auto time_delta = static_cast<std::int64_t>(static_cast<std::uint64_t>(timestamp) - base_timestamp_);
    // Fast path for the common case of small values, in which the compiler generates half as much encoding code.
    if (time_delta == 0 && static_cast<std::uint64_t>(offset_delta) < two_byte_limit / 2 &&
        value.value_or("").size() < two_byte_limit / 4 && !key && header_count == 0) [[likely]]
      return encode_record(offset_delta, 0, {}, value, 0, 0);
    return encode_record(offset_delta, time_delta, key, value, header_count, headers_size);
  }
  [[nodiscard, gnu::always_inline]] char* encode_record(std::int64_t offset_delta, std::int64_t time_delta,
                                                        NullableBytes key, NullableBytes value,
                                                        std::size_t header_count, std::size_t headers_size) {
    const std::size_t size = 1 + get_varint_size(time_delta) + get_varint_size(offset_delta) + get_encoded_size(key) +
                             get_encoded_size(value) + get_varint_size(header_count) + headers_size;
    char* cursor = put_varint(bytes_.prepare_write(max_varint_size + size), size);
    *cursor++ = 0;
    cursor = put_varint(put_varint(cursor, time_delta), offset_delta);
    return put_varint(put_nullable_bytes(put_nullable_bytes(cursor, key), value), header_count);
  }
  void end_record(const char* end) {
    bytes_.commit_write(end - (bytes_.data() + bytes_.size()));
    ++record_count_;
  }
  void append_at(std::int64_t offset_delta, const Record& record) {
    const std::string_view headers = record.headers.encoded_headers;
    char* cursor =
        begin_record(offset_delta, record.timestamp, record.key, record.value, record.headers.count, headers.size());
    end_record(std::copy_n(headers.data(), headers.size(), cursor));
  }

  void begin_batch(Timestamp base_timestamp);
  void end_batch(Compression codec);

  Buffer bytes_;
  std::int32_t record_count_ = 0;
  Timestamp base_timestamp_ = -1;
  Timestamp max_timestamp_ = -1;
};

// Compresses an uncompressed, finished `batch` within its own buffer. The caller must then call set_producer_state() or
// write_length_and_crc().
void compress_in_place(Buffer& batch, Compression codec);

}  // namespace mq::record
