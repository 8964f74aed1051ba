#pragma once
#include <vector>

#include "replication/isr_tracker.h"
#include "storage/log.h"

namespace mq::replication {

// The requests that wait for an offset of one leader replica, as in Kafka's purgatory. Not thread-safe.
class DelayedOperations {
 public:
  enum class Condition { synced_offset, committed, records_deleted };
  struct Operation {
    Condition condition;
    Offset offset;
    Instant deadline;
    Callback<ErrorCode> on_complete;
  };
  struct LeaderState {
    const storage::Log& log;
    const IsrTracker& isr_tracker;
    Offset high_watermark;
  };

  [[nodiscard]] bool empty() const { return operations_.empty(); }
  // Completes `operation` immediately if its condition holds.
  void add_operation(Operation operation, const LeaderState& state);
  void complete_satisfied_operations(const LeaderState& state);
  void complete_expired_operations(const storage::Log& log, Instant now);
  void fail_all_operations(ErrorCode error);

 private:
  std::vector<Operation> operations_;
};

}  // namespace mq::replication
