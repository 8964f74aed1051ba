#pragma once
#include <optional>
#include <string_view>

#include "record/batch.h"
#include "record/varint.h"

namespace mq::record {

// A null value is a tombstone, which differs from an empty value.
using NullableBytes = std::optional<std::string_view>;

struct Header {
  std::string_view name;
  NullableBytes value;

  friend bool operator==(const Header&, const Header&) = default;
};

[[nodiscard, gnu::always_inline]] inline bool take_nullable(const char*& cursor, const char* end,
                                                            NullableBytes& bytes) {
  std::int64_t size = 0;
  if (!take_varint(cursor, end, size) || size < -1 || size > end - cursor) [[unlikely]]
    return false;
  if (size < 0) {
    bytes.reset();
  } else {
    bytes.emplace(cursor, size);
    cursor += size;
  }
  return true;
}

[[nodiscard, gnu::always_inline]] inline bool take_header(const char*& cursor, const char* end, Header& header) {
  NullableBytes name;
  if (!take_nullable(cursor, end, name) || !name) [[unlikely]]
    return false;
  header.name = *name;
  return take_nullable(cursor, end, header.value);
}

// The headers of a record that has been read. They are decoded in order during iteration.
struct Headers {
  std::string_view encoded_headers;  // The encoded headers, without the header count.
  std::size_t count = 0;

  class Iterator {
   public:
    explicit Iterator(std::string_view encoded_headers)
        : cursor_(encoded_headers.data()), end_(cursor_ + encoded_headers.size()) {
      ++*this;
    }
    const Header& operator*() const { return header_; }
    Iterator& operator++() {
      is_at_end_ = !take_header(cursor_, end_, header_);
      return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return is_at_end_; }

   private:
    const char* cursor_;
    const char* end_;
    Header header_;
    bool is_at_end_ = false;
  };

  [[nodiscard]] Iterator begin() const { return Iterator(encoded_headers); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }
  [[nodiscard]] bool empty() const { return count == 0; }
  [[nodiscard]] std::size_t size() const { return count; }
};

// The views are valid while the batch's bytes are valid, and until the scratch buffer is reused.
struct Record {
  Offset offset;
  Timestamp timestamp = -1;
  NullableBytes key;
  NullableBytes value;
  Headers headers;
};

// Iterates over the records of a batch without allocating. It does not check the CRC.
class RecordReader {
 public:
  RecordReader() = default;

  // Decompresses a compressed `batch` into `scratch`, which callers should reuse.
  [[nodiscard]] static Result<RecordReader> open(Batch batch, Buffer& scratch) {
    if (batch.get_compression() == Compression::none) return RecordReader(batch, batch.get_body());
    MQ_TRY(decompress_records(batch.get_compression(), batch.get_body(), scratch));
    return RecordReader(batch, scratch.view());
  }

  // Returns false after the last record or at a malformed record. check_end_of_input() distinguishes the two cases.
  [[nodiscard, gnu::always_inline]] bool read_next_record(Record& record) {
    const char* cursor = cursor_;
    std::int64_t size = 0;
    if (remaining_count_ == 0 || !take_varint(cursor, end_, size) || size < 1 || size > end_ - cursor) [[unlikely]]
      return false;
    const char* const end = cursor + size;
    ++cursor;  // Skips the record attributes, which are unused.
    std::int64_t time_delta = 0;
    std::int64_t offset_delta = 0;
    std::int64_t header_count = 0;
    if (!take_varint(cursor, end, time_delta) || !take_varint(cursor, end, offset_delta) ||
        !take_nullable(cursor, end, record.key) || !take_nullable(cursor, end, record.value) ||
        !take_varint(cursor, end, header_count) || header_count < 0 ||
        static_cast<std::uint64_t>(offset_delta) > last_delta_) [[unlikely]]
      return false;
    record.headers = {{cursor, end}, static_cast<std::size_t>(header_count)};
    for (Header header; header_count > 0; --header_count) {
      if (!take_header(cursor, end, header)) return false;
    }
    if (cursor != end) [[unlikely]]
      return false;
    record.offset = base_offset_ + offset_delta;
    record.timestamp = static_cast<Timestamp>(base_timestamp_ + (static_cast<std::uint64_t>(time_delta) & time_mask_));
    cursor_ = end;
    --remaining_count_;
    return true;
  }

  // Call after read_next_record() has returned false. Fails if records are missing or malformed, or if bytes remain.
  [[nodiscard]] Result<> check_end_of_input() const {
    if (remaining_count_ == 0 && cursor_ == end_) return {};
    return make_malformed_error(base_offset_, remaining_count_);
  }

 private:
  RecordReader(Batch batch, std::string_view uncompressed_bytes)
      : cursor_(uncompressed_bytes.data()),
        end_(cursor_ + uncompressed_bytes.size()),
        remaining_count_(batch.get_record_count()),
        last_delta_(batch.get_last_offset_delta()),
        base_offset_(batch.get_base_offset()),
        base_timestamp_(batch.has_log_append_time() ? batch.get_max_timestamp() : batch.get_base_timestamp()),
        time_mask_(batch.has_log_append_time() ? 0 : ~std::uint64_t{0}) {}

  [[nodiscard]] static std::unexpected<Error> make_malformed_error(Offset base_offset, std::int32_t remaining_count);

  const char* cursor_ = nullptr;
  const char* end_ = nullptr;
  std::int32_t remaining_count_ = 0;
  std::uint32_t last_delta_ = 0;
  Offset base_offset_;
  std::uint64_t base_timestamp_ = 0;
  std::uint64_t time_mask_ = 0;  // Zero with LogAppendTime, which overrides the timestamp deltas.
};

// Calls `visit(const Record&)` for each record of `batch`.
template <class Visit>
[[nodiscard]] Result<> for_each_record(Batch batch, Buffer& scratch, Visit&& visit) {
  RecordReader reader = MQ_TRY(RecordReader::open(batch, scratch));
  for (Record record; reader.read_next_record(record);) visit(std::as_const(record));
  return reader.check_end_of_input();
}

}  // namespace mq::record
