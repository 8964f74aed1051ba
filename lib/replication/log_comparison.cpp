#include "replication/log_comparison.h"

#include "replication/compacted_epochs.h"

namespace mq::replication {

// A replica that was filled from a compacted log knows only the epochs that still had a batch.
bool LogComparison::may_have_compacted_away(LeaderEpoch epoch, Offset offset) const {
  if (!is_compacted || !epoch.is_valid()) return false;
  const storage::EpochEnd epoch_end = log.find_epoch_end(epoch);
  return epoch_end.epoch != epoch && epoch_end.end >= offset && epoch_end.end < log.get_log_end_offset();
}

// An uncommitted tail may diverge if the epoch of its last offset is uncertain.
Result<bool> LogComparison::has_unverifiable_tail(const Subscribe& request) const {
  if (!is_compacted || !request.last_epoch.is_valid() ||
      request.log_end <= std::max(request.high_watermark, log.get_log_start_offset())) {
    return false;
  }
  return may_have_later_epoch(log, request.log_end - 1, request.last_epoch);
}

bool LogComparison::lacks_committed_records(const Subscribe& request) const {
  // After an unclean election the operator has accepted the loss.
  if (last_unclean_leader_epoch > request.committed_epoch) return false;
  if (request.high_watermark > log.get_log_end_offset()) return true;
  if (!request.committed_epoch.is_valid() || request.high_watermark <= log.get_log_start_offset()) return false;
  if (may_have_compacted_away(request.committed_epoch, request.high_watermark)) return false;
  const storage::EpochEnd epoch_end = log.find_epoch_end(request.committed_epoch);
  return epoch_end.epoch != request.committed_epoch || epoch_end.end < request.high_watermark;
}

std::optional<LeaderMessage> LogComparison::find_correction(const Subscribe& request) const {
  if (may_have_compacted_away(request.committed_epoch, request.high_watermark)) {
    return ResetLog{log.get_log_start_offset(), log.get_producers_before_start()};
  }

  const bool has_records = request.last_epoch.is_valid();
  if (has_records) {
    const storage::EpochEnd epoch_end = log.find_epoch_end(request.last_epoch);
    if (epoch_end.epoch != request.last_epoch || epoch_end.end < request.log_end)
      return LogDivergence{epoch_end.epoch, epoch_end.end};
  }
  // A follower that has missed a purged tombstone or marker would retain the records that it deleted or aborted.
  if (request.log_end < log.get_log_start_offset() || request.log_end > log.get_log_end_offset() ||
      (has_records && request.log_end < log.get_purged_offset())) {
    return ResetLog{log.get_log_start_offset(), log.get_producers_before_start()};
  }
  const Result<bool> is_unverifiable = has_unverifiable_tail(request);
  if (!is_unverifiable) return SubscriptionRejection{ErrorCode::kafka_storage_error};
  if (*is_unverifiable) return ResetLog{log.get_log_start_offset(), log.get_producers_before_start()};
  return std::nullopt;
}

}  // namespace mq::replication
