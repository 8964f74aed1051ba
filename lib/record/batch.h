#pragma once
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "base/types.h"
#include "record/compression.h"

namespace mq::record {

// The byte position of each field in a batch header.
namespace field {
inline constexpr std::size_t base_offset = 0, length = 8, leader_epoch = 12, magic = 16, crc = 17, attributes = 21,
                             last_offset_delta = 23, base_timestamp = 27, max_timestamp = 35, producer_id = 43,
                             producer_epoch = 51, base_sequence = 53, count = 57;
}

namespace attribute {
inline constexpr std::int16_t codec = 0x07, log_append_time = 0x08, is_transactional = 0x10, control = 0x20,
                              delete_horizon = 0x40;
}

inline constexpr std::size_t batch_header_size = 61;
// The size of the base offset and length fields, which the length field excludes.
inline constexpr std::size_t batch_prefix_size = 12;

// Computes the CRC-32C of `bytes`, continuing from `previous_crc`.
[[nodiscard]] std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous_crc = 0);

// Sequence numbers wrap from the largest int32 to 0.
[[nodiscard]] constexpr std::int32_t advance_sequence(std::int32_t sequence, std::int64_t increment) {
  return static_cast<std::int32_t>((sequence + increment) & std::numeric_limits<std::int32_t>::max());
}

// A view of one batch in message format 2, valid as long as its bytes are.
class Batch {
 public:
  // Parses the first batch in `bytes`. It validates the header, but not the CRC.
  [[nodiscard]] static Result<Batch> parse(std::string_view bytes);
  // Wraps `bytes` without validation. If `bytes` holds only a header, get_bytes(), get_body() and the CRC check must
  // not be used.
  [[nodiscard]] static Batch wrap_unchecked(std::string_view bytes) { return Batch(bytes); }

  [[nodiscard]] std::string_view get_bytes() const { return bytes_; }
  // Returns the encoded records without decompressing them.
  [[nodiscard]] std::string_view get_body() const { return bytes_.substr(batch_header_size); }
  // Returns the batch size that the header states.
  [[nodiscard]] std::size_t size() const { return batch_prefix_size + read_field<std::uint32_t>(field::length); }
  // Returns whether the header fields are in range. It reads only the header.
  [[nodiscard]] bool is_header_valid() const {
    return get_magic() == 2 &&
           read_field<std::int32_t>(field::length) >= std::int32_t{batch_header_size - batch_prefix_size} &&
           get_base_offset().is_valid() && get_base_offset().value < std::int64_t{1} << 62 &&
           get_last_offset_delta() >= 0 && get_record_count() >= 0 && get_compression() <= Compression::zstd;
  }

  [[nodiscard]] Offset get_base_offset() const { return Offset(read_field<std::int64_t>(field::base_offset)); }
  [[nodiscard]] std::int32_t get_last_offset_delta() const {
    return read_field<std::int32_t>(field::last_offset_delta);
  }
  [[nodiscard]] Offset get_last_offset() const { return get_base_offset() + get_last_offset_delta(); }
  [[nodiscard]] Offset get_end_offset() const { return get_last_offset() + 1; }
  [[nodiscard]] LeaderEpoch get_leader_epoch() const {
    return LeaderEpoch(read_field<std::int32_t>(field::leader_epoch));
  }
  [[nodiscard]] std::int8_t get_magic() const { return read_field<std::int8_t>(field::magic); }
  [[nodiscard]] std::uint32_t get_crc() const { return read_field<std::uint32_t>(field::crc); }
  [[nodiscard]] std::int16_t get_attributes() const { return read_field<std::int16_t>(field::attributes); }
  [[nodiscard]] Timestamp get_base_timestamp() const { return read_field<Timestamp>(field::base_timestamp); }
  [[nodiscard]] Timestamp get_max_timestamp() const { return read_field<Timestamp>(field::max_timestamp); }
  [[nodiscard]] ProducerId get_producer_id() const { return ProducerId(read_field<std::int64_t>(field::producer_id)); }
  [[nodiscard]] ProducerEpoch get_producer_epoch() const { return read_field<ProducerEpoch>(field::producer_epoch); }
  [[nodiscard]] std::int32_t get_base_sequence() const { return read_field<std::int32_t>(field::base_sequence); }
  [[nodiscard]] std::int32_t get_last_sequence() const {
    return get_base_sequence() < 0 ? -1 : advance_sequence(get_base_sequence(), get_last_offset_delta());
  }
  [[nodiscard]] std::int32_t get_record_count() const { return read_field<std::int32_t>(field::count); }

  [[nodiscard]] Compression get_compression() const {
    return static_cast<Compression>(get_attributes() & attribute::codec);
  }
  [[nodiscard]] bool has_log_append_time() const { return (get_attributes() & attribute::log_append_time) != 0; }
  [[nodiscard]] bool is_transactional() const { return (get_attributes() & attribute::is_transactional) != 0; }
  [[nodiscard]] bool is_control() const { return (get_attributes() & attribute::control) != 0; }
  // Returns the time at which compaction may remove this batch's tombstones or marker (KIP-534).
  [[nodiscard]] std::optional<Timestamp> get_delete_horizon() const {
    if ((get_attributes() & attribute::delete_horizon) == 0) return std::nullopt;
    return get_base_timestamp();
  }

  [[nodiscard]] std::uint32_t compute_crc() const { return crc32c(bytes_.substr(field::attributes)); }
  [[nodiscard]] bool is_crc_valid() const { return get_crc() == compute_crc(); }

 private:
  explicit Batch(std::string_view bytes) : bytes_(bytes) {}
  template <class T>
  [[nodiscard]] T read_field(std::size_t position) const {
    return load_big_endian<T>(bytes_.data() + position);
  }

  std::string_view bytes_;
};

// Iterates over the batches in a buffer:
//   for (BatchReader batches(bytes); const auto batch = batches.read_next_batch();) ...
class BatchReader {
 public:
  explicit BatchReader(std::string_view bytes) : remaining_bytes_(bytes) {}

  // Returns nothing at the end of the buffer, at an invalid header, or at a truncated batch, which may end a fetch
  // response.
  [[nodiscard]] std::optional<Batch> read_next_batch() {
    if (remaining_bytes_.size() < batch_header_size) return std::nullopt;
    const Batch header = Batch::wrap_unchecked(remaining_bytes_);
    if (!header.is_header_valid() || header.size() > remaining_bytes_.size()) return std::nullopt;
    const Batch batch = Batch::wrap_unchecked(remaining_bytes_.substr(0, header.size()));
    remaining_bytes_.remove_prefix(header.size());
    return batch;
  }
  [[nodiscard]] std::string_view get_remaining() const { return remaining_bytes_; }
  // Call after read_next_batch() has returned nothing. Fails if it stopped at an invalid header or a legacy message
  // format.
  [[nodiscard]] Result<> check_end_of_input() const;

 private:
  std::string_view remaining_bytes_;
};

// Writes the base offset and the leader epoch, which the broker assigns and the CRC does not cover.
inline void set_position(std::span<char> batch, Offset base_offset, LeaderEpoch epoch) {
  store_big_endian(batch.data() + field::base_offset, base_offset.value);
  store_big_endian(batch.data() + field::leader_epoch, epoch.value);
}

// Must be called after any other change to `batch`.
void write_length_and_crc(std::span<char> batch);

struct BatchProducerState {
  ProducerId id;
  ProducerEpoch epoch = -1;
  std::int32_t base_sequence = -1;
  bool is_transactional = false;
};

// Writes `producer` into a finished `batch`, and updates its length and CRC. It may be called again for a retry.
void set_producer_state(std::span<char> batch, const BatchProducerState& producer);

struct ProduceConstraints {
  std::size_t max_batch_size = std::numeric_limits<std::int32_t>::max();
  bool requires_keys = false;
  std::optional<Timestamp> log_append_time;
  Timestamp earliest_timestamp = std::numeric_limits<Timestamp>::min();
  Timestamp latest_timestamp = std::numeric_limits<Timestamp>::max();
  std::size_t max_decompressed_record_size = max_decompressed_size;
};

// Validates in place that `bytes` are exactly one batch that a client may produce, including each record, and corrects
// its max timestamp. Errors have the codes that Kafka returns.
[[nodiscard]] Result<Batch> validate_produced_batch(std::span<char> bytes, const ProduceConstraints& constraints);

// Returns a copy of `batch` that is compressed with `codec`.
[[nodiscard]] Result<Buffer> recompress_batch(Batch batch, Compression codec, std::optional<int> level = {});

// A transaction marker, which commits or aborts a transaction in one partition.
struct Marker {
  ProducerId producer;
  ProducerEpoch epoch = -1;
  bool commit = false;
  std::int32_t coordinator_epoch = -1;

  friend bool operator==(const Marker&, const Marker&) = default;
};

[[nodiscard]] Buffer build_marker(const Marker& marker, Timestamp now);
// Returns nothing for a data batch, another type of control batch, or a marker that compaction has emptied.
[[nodiscard]] std::optional<Marker> parse_marker(Batch batch);

}  // namespace mq::record
