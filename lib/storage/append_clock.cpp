#include "storage/append_clock.h"

namespace mq::storage {
namespace {

constexpr Millis timestamp_tolerance = 1s;

}  // namespace

std::optional<Millis> AppendClock::get_clock_offset() const {
  return log_.context.clock_skew != nullptr ? log_.context.clock_skew->get_offset() : 0ms;
}

// Returns the wall time of the majority of the brokers, as far as it is known. A step of that time does not change the
// age of any record.
Timestamp AppendClock::get_wall_time() {
  const std::optional<Millis> offset = get_clock_offset();
  const env::ClockSkew* skew = log_.context.clock_skew;
  const Timestamp now = skew ? skew->get_corrected_time(log_.context.clock) : log_.context.clock.get_wall_time();
  if (const std::int64_t step_ms = clock_steps_.take_step_sum_ms(now); step_ms != 0) apply_clock_step(step_ms, now);
  if (offset && !std::exchange(has_known_offset_, true)) {
    for (const auto& segment : log_.segments) {
      if (segment->size() == 0 || segment->last_append <= now) continue;
      if (skew && skew->has_other_clocks) {
        // The majority's time is correct, so the segment's time is from a wrong clock, which would block retention.
        segment->is_modification_time_stale |= segment->last_append - now > timestamp_tolerance.count();
        segment->first_append = std::min(segment->first_append, now);
        segment->last_append = now;
      } else {
        // The local clock is the only clock and may be behind, so a forward step up to `last_append` is a correction.
        step_sum_ms_ = std::min(step_sum_ms_, now - segment->last_append);
      }
    }
  }
  return now;
}

void AppendClock::initialize_append_times() {
  loaded_end_offset_ = log_.get_log_end_offset();
  std::ignore = get_wall_time();
}

// Timestamps that this process assigned are shifted by every clock step. For timestamps loaded from disk, it is unknown
// whether the clock was correct before or after the step, so they are shifted only by a net forward step of a clock
// whose offset was known. In either case no record expires early.
void AppendClock::apply_clock_step(std::int64_t step_ms, Timestamp now) {
  std::int64_t loaded_step_ms = 0;
  if (has_known_offset_) {
    loaded_step_ms = std::max<std::int64_t>(step_sum_ms_ + step_ms, 0) - std::max<std::int64_t>(step_sum_ms_, 0);
    step_sum_ms_ += step_ms;
    if (get_horizon_time(now) == now) horizon_lag_ms_ = 0;
    horizon_lag_ms_ = std::max<std::int64_t>(horizon_lag_ms_ + step_ms, 0);
    if (step_ms > 0) last_forward_step_ = log_.context.clock.now();
  }
  const auto shift_timestamp = [&](Timestamp& time, Offset offset) {
    const bool is_loaded = offset < loaded_end_offset_;
    // An append keeps a loaded timestamp that is in the future.
    const bool was_in_future = time > now - step_ms + timestamp_tolerance.count();
    time = is_loaded || (was_in_future && step_ms > 0) ? std::max(time + loaded_step_ms, is_loaded ? 0 : now)
                                                       : time + step_ms;
  };
  for (const auto& segment : log_.segments) {
    if (segment->size() == 0) continue;
    const Timestamp previous_last_append = segment->last_append;
    shift_timestamp(segment->first_append, segment->get_base_offset());
    shift_timestamp(segment->last_append, segment->get_end_offset() - 1);
    // An mtime is never lowered: after a wrong backward step, the next process would delete the segment early.
    segment->is_modification_time_stale |= segment->last_append > previous_last_append;
  }
  log_.producers.adjust_timestamps(shift_timestamp);
  if (log_.segments.get_size_bytes() > 0 || !log_.producers.empty()) ++log_.progress.changes;
}

// Returns the time that delete horizons are compared with. Delete horizons are stored in batches and cannot be shifted,
// so a forward clock step is ignored until every horizon from before the step has passed.
Timestamp AppendClock::get_horizon_time(Timestamp now) const {
  const auto time_since_step = std::chrono::duration_cast<Millis>(log_.context.clock.now() - last_forward_step_);
  return time_since_step <= log_.config.delete_retention ? now - horizon_lag_ms_ : now;
}

// Must be called after a write to the active segment. The next process takes the time of the last append from the
// file's mtime.
void AppendClock::record_append_time(env::File& file, Timestamp append_time) {
  Segment& segment = log_.get_active_segment();
  if (segment.size() == 0) segment.first_append = segment.last_append = append_time;
  segment.last_append = std::max(segment.last_append, append_time);
  last_write_ = log_.context.clock.now();
  const bool is_mtime_wrong =
      std::abs(segment.last_append - log_.context.clock.get_wall_time()) > timestamp_tolerance.count();
  segment.is_modification_time_stale = is_mtime_wrong && !file.set_modified_time(segment.last_append);
}

void AppendClock::store_modification_times() {
  for (const auto& segment : log_.segments) {
    if (!segment->is_modification_time_stale) continue;
    const auto file = segment->open_log();
    segment->is_modification_time_stale = !file || !(*file)->set_modified_time(segment->last_append);
  }
}

// Returns true if the batches being replicated come from a later segment of the leader than the previous batches, which
// should expire first. If all were in one segment, its last append time would have been known when the previous batches
// were replicated.
bool AppendClock::is_from_next_segment(Timestamp append_time, Millis age) const {
  return log_.get_active_segment().size() > 0 &&
         append_time - log_.get_active_segment().last_append > timestamp_tolerance.count() &&
         std::chrono::duration_cast<Millis>(log_.context.clock.now() - last_write_) + timestamp_tolerance < age;
}

}  // namespace mq::storage
