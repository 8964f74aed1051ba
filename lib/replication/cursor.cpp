#include "replication/cursor.h"

namespace mq::replication {

Result<std::optional<LeaderMessage>> Cursor::read_next_message(storage::Log& log, Offset leader_high_watermark,
                                                               Offset epoch_start, std::size_t max_bytes) {
  const Offset purged_offset = log.get_purged_offset();
  if (next_offset < log.get_log_start_offset() ||
      (purged_offset > known_purged_offset && next_offset < purged_offset)) {
    return ResetLog{log.get_log_start_offset(), log.get_producers_before_start()};
  }

  Update update{.high_watermark = leader_high_watermark,
                .log_start = log.get_log_start_offset(),
                .purged_offset = next_offset < purged_offset ? purged_offset : Offset{}};
  if (epoch_start > leader_high_watermark) update.epoch_start = epoch_start;
  if (next_offset < log.get_log_end_offset()) {
    auto slice = log.read(next_offset, log.get_log_end_offset(), max_bytes, true);
    if (get_error_code(slice) == ErrorCode::would_block) return std::nullopt;  // See env::NonblockingReadScope.
    if (!slice) return make_error(std::move(slice.error()));
    if (slice->bytes.size > 0) {
      next_offset = slice->end;
      update.age_ms = slice->age.count();
      update.records.source = std::move(slice->bytes);
    }
  }
  has_pending_records = next_offset < log.get_log_end_offset();
  const bool has_changed = high_watermark != update.high_watermark || log_start != update.log_start;
  if (!has_changed && update.records.size() == 0) return std::nullopt;
  high_watermark = update.high_watermark;
  log_start = update.log_start;
  return update;
}

}  // namespace mq::replication
