#pragma once
#include <span>

#include "storage/log.h"

namespace mq::replication {

// The records of another log from `start` up to the exclusive `end`. Offsets without a record are gaps.
struct MirroredRange {
  Offset start;
  Offset end;
  std::span<char> batches;  // They get their leader epoch in place.
};

// Checks that `range` has only whole data batches without a producer id, in offset order and within its offsets. It
// checks no CRC, and decompresses nothing.
[[nodiscard]] Result<> validate_mirrored_range(const MirroredRange& range);

// Appends the part of a valid `range` that is beyond the end of `log`. After an error, a prefix may have been appended.
[[nodiscard]] Result<> append_mirrored_range(storage::Log& log, const MirroredRange& range, LeaderEpoch epoch);

}  // namespace mq::replication
