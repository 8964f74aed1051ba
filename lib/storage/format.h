#pragma once
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/types.h"
#include "base/uuid.h"

// The names and layouts of the files that a partition has in common with Apache Kafka's.
namespace mq::storage {

namespace suffix {
inline constexpr std::string_view log = ".log", snapshot = ".snapshot", cleaned = ".cleaned", torn = ".torn";
}

inline constexpr std::string_view metadata_file = "partition.metadata";
inline constexpr std::string_view epochs_file = "leader-epoch-checkpoint";

// For example "00000000000000000042.log".
struct SegmentFileName {
  Offset base;
  std::string_view suffix;  // The part of the file name after the digits.

  [[nodiscard]] static std::optional<SegmentFileName> parse(std::string_view name);
  [[nodiscard]] std::string to_string() const;
};

// Index entries store offsets relative to the base offset of their segment.
inline constexpr std::int64_t max_relative_offset = 0x7fff'ffff;

struct OffsetEntry {
  static constexpr std::string_view suffix = ".index";
  static constexpr std::size_t size = 8;

  Offset offset;  // Last offset of the batch that starts at `position`.
  std::uint32_t position = 0;

  [[nodiscard]] static OffsetEntry parse(const char* data, Offset base_offset) {
    return {base_offset + load_big_endian<std::int32_t>(data), load_big_endian<std::uint32_t>(data + 4)};
  }
  void append_to(std::string& output, Offset base_offset) const;
};

struct TimeEntry {
  static constexpr std::string_view suffix = ".timeindex";
  static constexpr std::size_t size = 12;

  Timestamp timestamp = -1;  // The maximum timestamp in the segment so far.
  Offset offset;             // Last offset of the batch that has `timestamp`.

  [[nodiscard]] static TimeEntry parse(const char* data, Offset base_offset) {
    return {load_big_endian<Timestamp>(data), base_offset + load_big_endian<std::int32_t>(data + 8)};
  }
  void append_to(std::string& output, Offset base_offset) const;
};

struct AbortedTransaction {
  static constexpr std::string_view suffix = ".txnindex";
  static constexpr std::size_t size = 34;

  ProducerId producer;
  Offset first_offset;
  Offset marker_offset;
  Offset last_stable_offset;  // The last stable offset after this abort.
  std::int16_t version = 0;

  friend bool operator==(const AbortedTransaction&, const AbortedTransaction&) = default;
  [[nodiscard]] static AbortedTransaction parse(const char* data, Offset base_offset);
  void append_to(std::string& output, Offset base_offset) const;
};

// A producer snapshot entry for one batch. Kafka writes one entry per producer; mq writes up to five, oldest first, of
// which Kafka loads the last.
struct ProducerEntry {
  ProducerId id;
  ProducerEpoch epoch = -1;
  std::int32_t last_sequence = -1;
  Offset last_offset;  // Invalid if the producer has no batch in its epoch.
  std::int32_t offset_delta = 0;
  Timestamp timestamp = -1;
  std::int32_t coordinator_epoch = -1;
  Offset transaction_start;

  friend bool operator==(const ProducerEntry&, const ProducerEntry&) = default;
  void visit_fields(auto& f) {
    f(id)(epoch)(last_sequence)(last_offset)(offset_delta)(timestamp)(coordinator_epoch)(transaction_start);
  }
};

struct EpochStart {
  LeaderEpoch epoch;
  Offset start;

  friend bool operator==(const EpochStart&, const EpochStart&) = default;
  void visit_fields(auto& f) { f(epoch)(start); }
};

// The parsers fail with ErrorCode::corrupt_data. The caller adds the file name to the message.
[[nodiscard]] std::string encode_snapshot(const std::vector<ProducerEntry>& entries);
[[nodiscard]] Result<std::vector<ProducerEntry>> parse_snapshot(std::string_view bytes);

[[nodiscard]] std::string encode_epochs(std::span<const EpochStart> epochs);
[[nodiscard]] Result<std::vector<EpochStart>> parse_epochs(std::string_view text);

[[nodiscard]] std::string encode_partition_metadata(Uuid topic_id);
[[nodiscard]] Result<Uuid> parse_partition_metadata(std::string_view text);

}  // namespace mq::storage
