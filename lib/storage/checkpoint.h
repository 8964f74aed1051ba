#pragma once
#include <limits>
#include <string>
#include <vector>

#include "codec/codec.h"
#include "record/batch.h"
#include "storage/format.h"

// The state files in a partition directory that Apache Kafka does not have.
namespace mq::storage {

// A transaction whose marker is in the log, but is not yet known to be replicated.
struct UnreplicatedTransaction {
  Offset first_offset;
  Offset marker_offset;

  void visit_fields(auto& f) { f(first_offset)(marker_offset); }
};

// The valid size of each file of a segment, in bytes.
struct SegmentSizes {
  static constexpr std::uint64_t entire_file = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t log_size = entire_file;
  std::uint64_t offset_index_size = entire_file;
  std::uint64_t time_index_size = entire_file;
  std::uint64_t transaction_index_size = entire_file;

  void visit_fields(auto& f) { f(log_size)(offset_index_size)(time_index_size)(transaction_index_size); }
};

// Kafka's .txnindex format has no checksum.
struct TransactionIndexChecksum {
  Offset segment;
  std::uint64_t log_size = 0;  // `log_size` differs after a compaction, which also replaces the index.
  std::uint32_t checksum = 0;

  friend bool operator==(const TransactionIndexChecksum&, const TransactionIndexChecksum&) = default;
  void visit_fields(auto& f) { f(segment)(log_size)(checksum); }
};

// The log position that the last sync reached. It is written after that sync and before any acknowledgement, and is not
// synced itself, so after a power failure it is a lower bound.
struct SyncMark {
  static constexpr std::string_view file = "synced-offset";
  static constexpr std::size_t max_epoch_count = 16;

  Offset segment;
  std::uint64_t position = 0;
  Offset end;
  std::vector<EpochStart> last_epochs;  // At most `max_epoch_count`.
  Timestamp last_append = -1;
  Uuid topic_id;

  [[nodiscard]] static std::vector<EpochStart> select_last_epochs(const std::vector<EpochStart>& epochs) {
    return {epochs.end() - std::min(epochs.size(), max_epoch_count), epochs.end()};
  }
  void visit_fields(auto& f) { f(segment)(position)(end)(last_epochs)(last_append)(topic_id); }
};

// A log position, and the state that replaying the log up to that position would produce. Recovery resumes from a
// checkpoint.
struct Checkpoint {
  // Written only after all the data that it covers has been synced.
  static constexpr std::string_view durable_file = "recovery-point";
  // Written often and never synced, so it is valid only until the machine restarts.
  static constexpr std::string_view hint_file = "recovery-hint";

  std::uint64_t boot_id = 0;
  Offset segment;
  SegmentSizes sizes;
  Offset end;
  Timestamp first_append = -1;  // Time of the first append to `segment`.
  std::vector<EpochStart> epochs;
  std::vector<ProducerEntry> producers;
  std::vector<UnreplicatedTransaction> unreplicated_transactions;
  std::vector<Offset> segments_with_aborts;  // Used to detect a missing .txnindex file.
  std::vector<TransactionIndexChecksum> transaction_index_checksums;
  Uuid topic_id;
  Timestamp last_append = 0;

  void visit_fields(auto& f) {
    f(boot_id)(segment)(sizes)(end)(first_append)(epochs)(producers)(unreplicated_transactions)(segments_with_aborts)
        .tagged(0, transaction_index_checksums)
        .tagged(1, topic_id)
        .tagged(2, last_append);
  }
};

// The log state that cannot be derived from its batches.
struct PersistentLogState {
  static constexpr std::string_view file = "log-bounds";
  static constexpr Timestamp no_horizon = std::numeric_limits<Timestamp>::max();

  Offset start{0};
  Offset first_segment{0};  // Segments below this offset are remnants of retention.
  Offset purged_offset{0};
  Offset compacted_end_offset{0};
  Timestamp next_horizon = no_horizon;   // The earliest delete horizon of a tombstone or marker.
  Offset invalidated_high_watermark{0};  // High watermarks up to this offset predate a truncation.
  bool is_truncating_fully = false;      // A full truncation is in progress, so all other files are obsolete.

  friend bool operator==(const PersistentLogState&, const PersistentLogState&) = default;
  void visit_fields(auto& f) {
    f(start)(first_segment)(
        purged_offset)(compacted_end_offset)(next_horizon)(invalidated_high_watermark)(is_truncating_fully);
  }
};

// Commits a compaction: the `.cleaned` files of `base` replace the segments from `base` up to `end`.
struct Swap {
  static constexpr std::string_view file = "compaction-swap";

  Offset base;
  Offset end;
  Offset purged_offset;

  void visit_fields(auto& f) { f(base)(end)(purged_offset); }
};

// A state is stored after its size and CRC. Trailing bytes are ignored, so that it can be overwritten in place.
template <class State>
[[nodiscard]] std::string encode_state(const State& state) {
  const std::string body = codec::encode_message(state);
  std::string bytes(8, '\0');
  store_big_endian<std::uint32_t>(bytes.data(), body.size());
  store_big_endian(bytes.data() + 4, record::crc32c(body));
  return bytes + body;
}

template <class State>
[[nodiscard]] std::optional<State> parse_state(std::string_view bytes) {
  if (bytes.size() < 8) return std::nullopt;
  const std::string_view body = bytes.substr(8, load_big_endian<std::uint32_t>(bytes.data()));
  if (record::crc32c(body) != load_big_endian<std::uint32_t>(bytes.data() + 4)) return std::nullopt;
  auto state = codec::decode_message<State>(body, {}, body.size());
  if (!state) return std::nullopt;
  return std::move(*state);
}

}  // namespace mq::storage
