#pragma once
#include <map>

#include "inspect/partition.h"

namespace mq::inspect {

// The transaction state of one producer at the boundaries of a segment, for checks that span segments.
struct TransactionBoundaries {
  // The offsets of the producer's first marker in the segment, and of its first data batch before that marker.
  Offset first_marker;
  Offset first_data_offset;
  bool is_abort = false;
  Offset indexed_start;  // The first offset in the index entry of the first marker, if that marker is an indexed abort.
  std::uint64_t entry_position = 0;
  // The offsets of the producer's last marker in the segment, and of its first data batch after that marker.
  Offset last_marker;
  Offset open_start_offset;
};

struct SegmentCheckResult {
  std::vector<Finding> findings;
  bool is_deleted = false;  // True if a running broker deleted the segment.
  bool has_invalid_range = false;
  std::uint64_t bytes = 0;
  std::int64_t batches = 0;
  Offset end;
  std::vector<storage::EpochStart> epochs;
  std::map<ProducerId, TransactionBoundaries> transactions;
  // These offsets come from the transaction index of the segment.
  Offset min_abort_start{std::numeric_limits<std::int64_t>::max()};
  Offset max_last_stable_offset;
};

// Checks the three indexes of `segment` against its log in one pass. Calls `on_progress` with the number of bytes read.
[[nodiscard]] Result<SegmentCheckResult> check_segment(env::Disk& disk, const Partition& partition, std::size_t segment,
                                                       const std::function<void(std::uint64_t)>& on_progress);

// Returns an error message if `indexed_start` of the abort at `marker` is inconsistent with the producer's
// `previous_marker` and the transaction's `first_data_offset`.
[[nodiscard]] std::optional<std::string> validate_abort_entry(ProducerId producer, Offset marker, Offset indexed_start,
                                                              Offset previous_marker, Offset first_data_offset);

}  // namespace mq::inspect
