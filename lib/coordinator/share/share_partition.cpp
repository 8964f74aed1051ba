#include "coordinator/share/share_partition.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace mq::coordinator {
namespace {

using protocol::AcknowledgementBatch;
using protocol::AcknowledgeType;

bool is_finished(DeliveryState state) {
  return state == DeliveryState::acknowledged || state == DeliveryState::archived;
}

// Returns how many of `count` consecutive records `acquisition` may take from the current batch.
std::int64_t limit_record_count(const Acquisition& acquisition, std::int64_t count) {
  if (acquisition.mode == protocol::AcquireMode::batch_optimized) return count;
  return std::min(count, acquisition.max_records - acquisition.record_count);
}

void add_acquired_records(Acquisition& acquisition, const protocol::AcquiredRecords& records) {
  acquisition.record_count += records.last_offset - records.first_offset + 1;
  if (!acquisition.records.empty()) {
    protocol::AcquiredRecords& previous = acquisition.records.back();
    const bool is_full = acquisition.mode == protocol::AcquireMode::batch_optimized &&
                         records.first_offset - previous.first_offset >= acquisition.batch_size;
    if (!is_full && previous.last_offset + 1 == records.first_offset &&
        previous.delivery_count == records.delivery_count) {
      previous.last_offset = records.last_offset;
      return;
    }
  }
  acquisition.records.push_back(records);
}

}  // namespace

SharePartitionConfig SharePartitionConfig::from_configs(const LayeredConfig& group_configs) {
  return {.lock_duration = group_configs.get<"group.share.record.lock.duration.ms">(),
          .delivery_count_limit = group_configs.get<"group.share.delivery.count.limit">(),
          .max_record_locks = group_configs.get<"group.share.partition.max.record.locks">(),
          .is_read_committed = group_configs.get<"group.share.isolation.level">() == "read_committed",
          .allows_renewal = group_configs.get<"group.share.renew.acknowledge.enable">(),
          .has_dead_letter_topic = !group_configs.get<"group.errors.deadletterqueue.topic.name">().empty()};
}

SharePartition::SharePartition(const SharePartitionConfig& config, const ShareSnapshotValue& snapshot)
    : config_(config), start_offset_(snapshot.start_offset), end_offset_(snapshot.start_offset) {
  for (const auto& [first_offset, last_offset, state, delivery_count] : snapshot.batches) {
    if (first_offset > end_offset_) append_range(first_offset - 1, {});
    if (last_offset < end_offset_) continue;
    if (is_finished(state)) {
      append_range(last_offset, {DeliveryState::archived});
    } else if (state == DeliveryState::archiving) {
      append_range(last_offset, {state, delivery_count < config.delivery_count_limit, delivery_count});
    } else {
      append_range(last_offset, {.delivery_count = delivery_count});
    }
  }
  merge_ranges();
}

void SharePartition::append_range(Offset last_offset, const Status& status) {
  const Range range{std::exchange(end_offset_, last_offset + 1), last_offset, status};
  if (status.state != DeliveryState::archived) unfinished_count_ += range.size();
  if (!ranges_.empty() && ranges_.back().status == status) {
    ranges_.back().last_offset = last_offset;
  } else {
    ranges_.push_back(range);
  }
}

// Returns the index of the first range that ends at or after `offset`.
std::size_t SharePartition::find_range(Offset offset) const {
  return std::ranges::lower_bound(ranges_, offset, {}, &Range::last_offset) - ranges_.begin();
}

// Returns the index of the first range that starts at or after `offset`.
std::size_t SharePartition::split_before(Offset offset) {
  const std::size_t index = find_range(offset);
  if (index == ranges_.size() || ranges_[index].first_offset >= offset) return index;
  const Range upper_part{offset, std::exchange(ranges_[index].last_offset, offset - 1), ranges_[index].status};
  ranges_.insert(ranges_.begin() + index + 1, upper_part);
  return index + 1;
}

// Splits the ranges at both offsets, and returns those in between. The caller must then call merge_ranges().
std::span<SharePartition::Range> SharePartition::isolate_ranges(Offset first_offset, Offset last_offset) {
  const std::size_t first_index = split_before(first_offset);
  const std::size_t end_index = split_before(last_offset + 1);
  return std::span(ranges_).subspan(first_index, end_index - first_index);
}

// Also advances the start offset.
void SharePartition::merge_ranges() {
  std::size_t count = 0;
  for (const Range& range : ranges_) {
    if (count == 0 && range.status.state == DeliveryState::archived) {
      start_offset_ = range.last_offset + 1;
    } else if (count > 0 && ranges_[count - 1].status == range.status) {
      ranges_[count - 1].last_offset = range.last_offset;
    } else {
      ranges_[count++] = range;
    }
  }
  ranges_.resize(count);
}

// `range` must be unfinished, and `state` must not be `acquired`.
void SharePartition::set_state(Range& range, DeliveryState state) {
  has_unstored_changes_ = true;
  range.status = {.state = state, .delivery_count = range.status.delivery_count};
  if (state != DeliveryState::archived) return;
  range.status.delivery_count = 0;
  unfinished_count_ -= range.size();
}

Offset SharePartition::find_fetch_offset() const {
  for (const Range& range : ranges_) {
    if (range.status.state == DeliveryState::available) return range.first_offset;
  }
  return unfinished_count_ < config_.max_record_locks ? end_offset_ : Offset();
}

SharePartition::Status SharePartition::make_lock(const Acquisition& acquisition,
                                                 std::int16_t previous_delivery_count) const {
  return {.state = DeliveryState::acquired,
          .delivery_count = static_cast<std::int16_t>(previous_delivery_count + 1),
          .owner = acquisition.owner,
          .expiry = acquisition.now + config_.lock_duration};
}

bool SharePartition::acquire_batch(Acquisition& acquisition, Offset first_offset, Offset last_offset) {
  const std::int64_t previous_count = acquisition.record_count;
  if (first_offset < end_offset_ && !ranges_.empty()) redeliver_records(acquisition, first_offset, last_offset);
  if (last_offset >= end_offset_ && !acquisition.is_complete) {
    const std::int64_t capacity = config_.max_record_locks - unfinished_count_;
    const bool may_exceed = capacity > 0 && acquisition.mode == protocol::AcquireMode::batch_optimized;
    const std::int64_t count = limit_record_count(
        acquisition, std::min(last_offset - end_offset_ + 1, capacity + (may_exceed ? max_batch_excess : 0)));
    if (count > 0) {
      add_acquired_records(acquisition, {end_offset_, end_offset_ + (count - 1), 1});
      append_range(end_offset_ + (count - 1), make_lock(acquisition, 0));
    }
    acquisition.is_complete = count >= capacity;
  }
  const bool has_acquired = acquisition.record_count > previous_count;
  // A response has consecutive batches, so it ends before a batch that the member would only skip.
  acquisition.is_complete |=
      acquisition.record_count >= acquisition.max_records || (!has_acquired && previous_count > 0);
  return has_acquired;
}

// A record that crashes its consumers would use up the deliveries of the records that are delivered with it. So, as in
// Kafka, each of the later deliveries has half as many records, and the last one has a single record.
void SharePartition::redeliver_records(Acquisition& acquisition, Offset first_offset, Offset last_offset) {
  const std::int64_t halving_threshold = std::max<std::int64_t>(2, (config_.delivery_count_limit + 1) / 2);
  const std::size_t range_count = ranges_.size();
  const std::int64_t previous_count = acquisition.record_count;
  for (std::size_t index = find_range(first_offset);
       index < ranges_.size() && ranges_[index].first_offset <= last_offset && !acquisition.is_complete; ++index) {
    const Range range = ranges_[index];
    if (range.status.state != DeliveryState::available) continue;
    const Offset first_acquired_offset = std::max(first_offset, range.first_offset);
    std::int64_t count =
        limit_record_count(acquisition, std::min(last_offset, range.last_offset) - first_acquired_offset + 1);
    if (const std::int64_t delivery_count = range.status.delivery_count; delivery_count >= halving_threshold) {
      acquisition.is_complete = true;
      if (acquisition.record_count > 0) break;
      const bool is_last_delivery = delivery_count + 1 >= config_.delivery_count_limit;
      count = is_last_delivery ? 1 : std::max<std::int64_t>(1, count >> (delivery_count - halving_threshold + 1));
    }
    if (count <= 0) break;
    Range& acquired_range = isolate_ranges(first_acquired_offset, first_acquired_offset + (count - 1)).front();
    acquired_range.status = make_lock(acquisition, range.status.delivery_count);
    add_acquired_records(
        acquisition, {acquired_range.first_offset, acquired_range.last_offset, acquired_range.status.delivery_count});
  }
  if (ranges_.size() != range_count || acquisition.record_count != previous_count) merge_ranges();
}

void SharePartition::skip_offsets(Offset first_offset, Offset last_offset) {
  if (last_offset < std::max(first_offset, start_offset_)) return;
  for (Range& range : isolate_ranges(first_offset, last_offset)) {
    if (range.status.state == DeliveryState::available) set_state(range, DeliveryState::archived);
  }
  if (last_offset >= end_offset_) {
    append_range(last_offset, {DeliveryState::archived});
    has_unstored_changes_ = true;
  }
  merge_ranges();
}

Result<> SharePartition::validate_acknowledgements(std::span<const AcknowledgementBatch> batches, bool has_renewals) {
  const AcknowledgeType max_type = has_renewals ? AcknowledgeType::renew : AcknowledgeType::reject;
  Offset previous_offset(-1);
  for (const auto& [first_offset, last_offset, types] : batches) {
    if (first_offset <= previous_offset || last_offset < first_offset) {
      return make_error(ErrorCode::invalid_request, "the acknowledged offsets {} to {} are not in ascending order",
                        first_offset, last_offset);
    }
    if (types.size() != 1 && std::ssize(types) - 1 != last_offset - first_offset) {
      return make_error(ErrorCode::invalid_request, "offsets {} to {} have {} acknowledge types", first_offset,
                        last_offset, types.size());
    }
    for (const AcknowledgeType type : types) {
      if (type < AcknowledgeType::gap || type > max_type)
        return make_error(ErrorCode::invalid_request, "acknowledge type {} is invalid in this request",
                          int{std::to_underlying(type)});
    }
    previous_offset = last_offset;
  }
  return {};
}

Result<> SharePartition::check_locks(LockOwner owner, const AcknowledgementBatch& batch, Instant now) const {
  if (batch.last_offset >= end_offset_) {
    return make_error(ranges_.empty() ? ErrorCode::invalid_record_state : ErrorCode::invalid_request,
                      "offset {} has not been acquired", batch.last_offset);
  }
  for (const Range& range : std::span(ranges_).subspan(find_range(batch.first_offset))) {
    if (range.first_offset > batch.last_offset) break;
    if (range.status.state != DeliveryState::acquired || range.status.owner != owner || range.status.expiry <= now) {
      return make_error(ErrorCode::invalid_record_state, "the member does not hold the acquisition lock of offset {}",
                        std::max(range.first_offset, batch.first_offset));
    }
  }
  if (!config_.allows_renewal && std::ranges::contains(batch.types, AcknowledgeType::renew))
    return make_error(ErrorCode::invalid_record_state, "the group has share.renew.acknowledge.enable=false");
  return {};
}

Result<> SharePartition::acknowledge_records(LockOwner owner, std::span<const AcknowledgementBatch> batches,
                                             Instant now) {
  for (const AcknowledgementBatch& batch : batches) MQ_TRY(check_locks(owner, batch, now));
  for (const auto& [first_offset, last_offset, types] : batches) {
    for (auto run_start = types.begin(); run_start != types.end();) {
      const AcknowledgeType type = *run_start;
      const auto run_end =
          std::find_if(run_start, types.end(), [type](AcknowledgeType other) { return other != type; });
      const Offset last_run_offset =
          run_end == types.end() ? last_offset : first_offset + (run_end - types.begin() - 1);
      for (Range& range : isolate_ranges(first_offset + (run_start - types.begin()), last_run_offset))
        apply_acknowledgement(range, type, now);
      run_start = run_end;
    }
  }
  merge_ranges();
  return {};
}

void SharePartition::apply_acknowledgement(Range& range, AcknowledgeType type, Instant now) {
  if (type == AcknowledgeType::renew) {
    range.status.expiry = now + config_.lock_duration;
  } else if (type == AcknowledgeType::release) {
    release_range(range);
  } else if (type == AcknowledgeType::reject && config_.has_dead_letter_topic) {
    set_state(range, DeliveryState::archiving);
    range.status.is_rejected = true;
  } else {
    set_state(range, DeliveryState::archived);
  }
}

void SharePartition::release_range(Range& range) {
  if (range.status.delivery_count < config_.delivery_count_limit) return set_state(range, DeliveryState::available);
  set_state(range, config_.has_dead_letter_topic ? DeliveryState::archiving : DeliveryState::archived);
}

void SharePartition::release_locks(LockOwner owner) {
  for (Range& range : ranges_) {
    if (range.status.state == DeliveryState::acquired && range.status.owner == owner) release_range(range);
  }
  merge_ranges();
}

void SharePartition::expire_locks(Instant now) {
  for (Range& range : ranges_) {
    if (range.status.expiry <= now) release_range(range);
  }
  merge_ranges();
}

bool SharePartition::has_locks(LockOwner owner) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) {
    return range.status.state == DeliveryState::acquired && range.status.owner == owner;
  });
}

std::optional<Instant> SharePartition::find_blocking_lock_time(LockOwner owner) const {
  if (find_fetch_offset().is_valid()) return {};
  std::optional<Instant> lock_time;
  for (const Range& range : ranges_) {
    if (range.status.state == DeliveryState::acquired && range.status.owner == owner)
      lock_time = std::max(lock_time, std::optional(range.status.expiry - config_.lock_duration));
  }
  return lock_time;
}

Instant SharePartition::get_next_expiry() const {
  Instant expiry = no_deadline;
  for (const Range& range : ranges_) expiry = std::min(expiry, range.status.expiry);
  return expiry;
}

std::vector<DeadLetterRange> SharePartition::get_dead_letters() const {
  std::vector<DeadLetterRange> dead_letters;
  for (const auto& [first_offset, last_offset, status] : ranges_) {
    if (status.state == DeliveryState::archiving)
      dead_letters.push_back({first_offset, last_offset, status.delivery_count, status.is_rejected});
  }
  return dead_letters;
}

void SharePartition::archive_dead_letters(Offset first_offset, Offset last_offset) {
  for (Range& range : isolate_ranges(first_offset, last_offset)) {
    if (range.status.state == DeliveryState::archiving) set_state(range, DeliveryState::archived);
  }
  merge_ranges();
}

ShareSnapshotValue SharePartition::make_snapshot() {
  has_unstored_changes_ = false;
  ShareSnapshotValue snapshot{.start_offset = start_offset_};
  for (const auto& [first_offset, last_offset, status] : ranges_) {
    ShareStateBatch batch{first_offset, last_offset, status.state, status.delivery_count};
    if (batch.state == DeliveryState::acquired) {
      batch.state = DeliveryState::available;
      --batch.delivery_count;
    }
    if (batch.state != DeliveryState::available || batch.delivery_count > 0) snapshot.batches.push_back(batch);
  }
  snapshot.delivery_complete_count = static_cast<std::int32_t>(
      std::min<std::int64_t>(count_finished_offsets(snapshot), std::numeric_limits<std::int32_t>::max()));
  return snapshot;
}

std::int64_t count_finished_offsets(const ShareSnapshotValue& snapshot) {
  std::int64_t count = 0;
  for (const ShareStateBatch& batch : snapshot.batches) {
    if (is_finished(batch.state)) count += batch.last_offset - batch.first_offset + 1;
  }
  return count;
}

}  // namespace mq::coordinator
