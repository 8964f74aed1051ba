#pragma once
#include <optional>

#include "replication/messages.h"
#include "storage/log.h"

namespace mq::replication {

// The leader's position in one follower's stream.
struct Cursor {
  NodeId follower;
  std::uint64_t stream = 0;
  LeaderEpoch epoch;
  Offset next_offset;
  bool has_pending_records = false;  // There are records from `next_offset` on.
  // The purged offset at the time when the follower was last known to have every deletion.
  Offset known_purged_offset;
  Offset high_watermark;
  Offset log_start;

  // Returns the next message of the stream and advances past it, or nothing if the follower is up to date. Fails if the
  // log cannot be read.
  [[nodiscard]] Result<std::optional<LeaderMessage>> read_next_message(storage::Log& log, Offset leader_high_watermark,
                                                                       Offset epoch_start, std::size_t max_bytes);
};

}  // namespace mq::replication
