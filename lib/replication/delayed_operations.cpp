#include "replication/delayed_operations.h"

namespace mq::replication {
namespace {

using Condition = DelayedOperations::Condition;

// In Kafka a request's timeout covers only the wait for followers, so it may be shorter than the local sync.
constexpr Duration local_sync_grace_period = 5s;

bool try_complete(DelayedOperations::Operation& operation, const DelayedOperations::LeaderState& state) {
  const Offset reached_offset = operation.condition == Condition::committed ? state.high_watermark
                                : operation.condition == Condition::synced_offset
                                    ? state.log.get_synced_offset()
                                    : state.isr_tracker.get_min_log_start_offset(state.log.get_durable_start_offset());
  if (reached_offset >= operation.offset) {
    operation.on_complete(ErrorCode::none);
  } else if (operation.condition == Condition::committed && state.isr_tracker.is_below_min_isr()) {
    operation.on_complete(ErrorCode::not_enough_replicas_after_append);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void DelayedOperations::add_operation(Operation operation, const LeaderState& state) {
  if (!try_complete(operation, state)) operations_.push_back(std::move(operation));
}

void DelayedOperations::complete_satisfied_operations(const LeaderState& state) {
  std::erase_if(operations_, [&](Operation& operation) { return try_complete(operation, state); });
}

void DelayedOperations::complete_expired_operations(const storage::Log& log, Instant now) {
  std::erase_if(operations_, [&](Operation& operation) {
    const Offset local_offset =
        operation.condition == Condition::records_deleted ? log.get_durable_start_offset() : log.get_synced_offset();
    const bool is_expired =
        operation.deadline <= now - (local_offset < operation.offset ? local_sync_grace_period : Duration{});
    if (is_expired) operation.on_complete(ErrorCode::request_timed_out);
    return is_expired;
  });
}

void DelayedOperations::fail_all_operations(ErrorCode error) {
  for (Operation& operation : std::exchange(operations_, {})) operation.on_complete(error);
}

}  // namespace mq::replication
