#pragma once
#include "replication/messages.h"
#include "storage/log.h"

namespace mq::replication {

// Compares a leader's log with the follower's log that a subscription describes.
struct LogComparison {
  storage::Log& log;
  bool is_compacted = false;
  LeaderEpoch last_unclean_leader_epoch;

  // Returns true if the follower has committed records that `log` lacks.
  [[nodiscard]] bool lacks_committed_records(const Subscribe& request) const;
  // Returns the truncation that the follower must perform before it can replicate, if any.
  [[nodiscard]] std::optional<LeaderMessage> find_correction(const Subscribe& request) const;

 private:
  [[nodiscard]] bool may_have_compacted_away(LeaderEpoch epoch, Offset offset) const;
  [[nodiscard]] Result<bool> has_unverifiable_tail(const Subscribe& request) const;
};

}  // namespace mq::replication
