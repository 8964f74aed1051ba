#include "broker/share/share_partition_runtime.h"

#include <algorithm>

#include "async/await.h"
#include "async/backoff.h"

namespace mq::broker {
namespace {

using coordinator::SharePartitionConfig;
using ShareOperation = coordinator::ShareStateRequest::Operation;

// A replaced leader must not deliver records that its successor has seen acknowledged. So a leader serves only requests
// that arrive within this time after the start of a successful write, and a new leader waits this long after loading.
constexpr Duration share_lease_duration = 50ms;

ErrorCode get_single_error(const coordinator::ShareStateResponse& response) {
  return response.error == ErrorCode::none ? response.partitions.at(0).error : response.error;
}

}  // namespace

SharePartitionRuntime::SharePartitionRuntime(const CoordinatorDependencies& dependencies, ShareChannel& channel,
                                             env::Loop& loop, ShareSource source)
    : dependencies_(dependencies),
      channel_(channel),
      loop_(loop),
      source_(std::move(source)),
      reader_(dependencies.replicas, *source_.replica, source_.epoch) {}

void SharePartitionRuntime::start_loading() {
  loop_.post([self = shared_from_this()] { spawn(self->load_state(self)); });
}

// Applies share.auto.offset.reset. The result is invalid while the high watermark is unknown. Blocks on the disk.
Result<Offset> SharePartitionRuntime::find_reset_offset() const {
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  const std::string_view strategy = image->get_group_config(source_.group, dependencies_.broker.config.static_configs)
                                        .get<"group.share.auto.offset.reset">();
  const std::optional<Millis> max_age = parse_reset_duration(strategy);
  const auto find_offset = [&](storage::Log& log, const replication::LogOffsetSnapshot& offsets) -> Result<Offset> {
    if (strategy == "earliest") return offsets.log_start;
    if (!offsets.is_high_watermark_current) return Offset();
    if (!max_age) return offsets.high_watermark;
    const auto match = MQ_TRY(
        log.find_offset_by_timestamp(std::max<Timestamp>(0, loop_.get_clock().get_wall_time() - max_age->count())));
    return match ? std::min(match->offset, offsets.high_watermark) : offsets.high_watermark;
  };
  return env::run_with_prefetch(
      [&] { return source_.replica->inspect_log(replication::Replica::Role::leader, source_.epoch, find_offset); });
}

Task<> SharePartitionRuntime::load_state(std::shared_ptr<SharePartitionRuntime> self) {
  ErrorCode error = ErrorCode::none;
  coordinator::ShareSnapshotValue snapshot;
  Instant start_time;
  // The loading ends when no session uses this runtime any more.
  for (async::Backoff backoff; self.use_count() > 1;) {
    const Result<Offset> reset_offset =
        co_await async::run_on_executor(loop_, dependencies_.environment.pool, [&] { return find_reset_offset(); });
    error = to_wire(get_error_code(reset_offset));
    if (!reset_offset) break;
    coordinator::ShareStateRequest request{
        ShareOperation::load,
        source_.group,
        {{source_.replica->get_id(), {.leader_epoch = source_.epoch, .start_offset = *reset_offset}}}};
    start_time = loop_.now();
    coordinator::ShareStateResponse response = co_await channel_.call_coordinator(loop_, std::move(request));
    error = get_single_error(response);
    if (error == ErrorCode::none) snapshot = std::move(response.partitions.front().snapshot);
    if (snapshot.start_offset.is_valid() || (error != ErrorCode::none && response.error == ErrorCode::none)) break;
    co_await async::sleep(loop_, backoff.get_next_delay());
  }
  if (snapshot.start_offset.is_valid() && source_.epoch > LeaderEpoch(0))
    co_await async::sleep(loop_, share_lease_duration);

  const metadata::ImagePtr image = dependencies_.broker.get_image();
  const std::lock_guard lock(mutex_);
  if (!snapshot.start_offset.is_valid()) co_return end_runtime(error);
  state_.emplace(SharePartitionConfig::from_configs(
                     image->get_group_config(source_.group, dependencies_.broker.config.static_configs)),
                 snapshot);
  state_epoch_ = snapshot.state_epoch;
  lease_end_time_ = start_time + share_lease_duration;
  watchers_.notify_and_clear();
  process_change({});
}

void SharePartitionRuntime::end_runtime(ErrorCode error) {
  const bool is_client_error =
      error == ErrorCode::unknown_topic_or_partition || error == ErrorCode::kafka_storage_error;
  end_error_ = is_client_error ? error : ErrorCode::not_leader_or_follower;
  state_.reset();
  watchers_.notify_and_clear();
}

ErrorCode SharePartitionRuntime::get_end_error() const {
  const std::lock_guard lock(mutex_);
  return end_error_;
}

void SharePartitionRuntime::revalidate_state() {
  const std::lock_guard lock(mutex_);
  if (!state_) return;
  lease_end_time_ = Instant::min();
  is_write_requested_ = true;
  process_change(state_->find_fetch_offset());
}

Result<> SharePartitionRuntime::acquire_records(const SharePartitionConfig& config, ShareRead& read) {
  const std::lock_guard lock(mutex_);
  if (end_error_ != ErrorCode::none) return make_error(end_error_);
  read.is_preparing = !state_;
  Result<> result;
  if (state_) {
    const Offset fetch_offset = state_->find_fetch_offset();
    state_->set_config(config);
    if (read.request_time < lease_end_time_) {
      result = reader_.acquire_records(*state_, config.is_read_committed, read);
    } else {
      source_.replica->add_fetch_watcher(read.watcher);
      const replication::LogOffsetSnapshot offsets = source_.replica->get_offsets();
      const Offset end_offset = config.is_read_committed ? offsets.last_stable : offsets.high_watermark;
      // An idle partition does not renew its lease.
      read.is_preparing = (fetch_offset.is_valid() && fetch_offset < end_offset) || lease_end_time_ == Instant::min();
      is_write_requested_ |= read.is_preparing;
    }
    read.blocking_lock_time = state_->find_blocking_lock_time(read.acquisition.owner);
    process_change(fetch_offset);
  }
  if (read.acquisition.records.empty()) watchers_.add_watcher(read.watcher);
  return result;
}

Result<SharePartitionRuntime::PendingWrite> SharePartitionRuntime::acknowledge_records(
    const SharePartitionConfig& config, coordinator::LockOwner owner,
    std::span<const protocol::AcknowledgementBatch> batches) {
  const std::lock_guard lock(mutex_);
  if (end_error_ != ErrorCode::none) return make_error(end_error_);
  if (!state_)
    return make_error(ErrorCode::invalid_record_state, "the member holds no acquisition lock in this leader epoch");
  const Offset fetch_offset = state_->find_fetch_offset();
  state_->set_config(config);
  MQ_TRY(state_->acknowledge_records(owner, batches, loop_.now()));
  PendingWrite write = begin_write();
  process_change(fetch_offset);
  return write;
}

void SharePartitionRuntime::release_locks(coordinator::LockOwner owner) {
  const std::lock_guard lock(mutex_);
  if (!state_) return;
  const Offset fetch_offset = state_->find_fetch_offset();
  state_->release_locks(owner);
  process_change(fetch_offset);
}

bool SharePartitionRuntime::has_locks(coordinator::LockOwner owner) const {
  const std::lock_guard lock(mutex_);
  return state_ && state_->has_locks(owner);
}

SharePartitionRuntime::PendingWrite SharePartitionRuntime::begin_write() {
  is_write_requested_ = false;
  PendingWrite write{{source_.replica->get_id(), state_->make_snapshot()}, loop_.now()};
  write.state.snapshot.snapshot_epoch = static_cast<std::int32_t>(++snapshot_epoch_);
  write.state.snapshot.state_epoch = state_epoch_;
  write.state.snapshot.leader_epoch = source_.epoch;
  return write;
}

ErrorCode SharePartitionRuntime::finish_write(Instant start_time, ErrorCode error) {
  const std::lock_guard lock(mutex_);
  if (error == ErrorCode::none) {
    const Instant previous_end_time =
        std::exchange(lease_end_time_, std::max(lease_end_time_, start_time + share_lease_duration));
    if (!state_ || previous_end_time > loop_.now()) return error;
    // A needless wake-up would queue the waiting fetches behind that of the member that has just acknowledged, which
    // would then get every record.
    const Offset fetch_offset = state_->find_fetch_offset();
    if (previous_end_time == Instant::min() ||
        (fetch_offset.is_valid() && fetch_offset < source_.replica->get_offsets().high_watermark))
      watchers_.notify_and_clear();
  } else if (error != ErrorCode::coordinator_not_available) {
    end_runtime(error);
    return end_error_;
  } else if (state_) {
    is_write_requested_ = true;
    process_change(state_->find_fetch_offset());
  }
  return error;
}

// Wakes the waiting fetches, and schedules the work that the change has made necessary.
void SharePartitionRuntime::process_change(Offset previous_fetch_offset) {
  const Offset fetch_offset = state_->find_fetch_offset();
  if (fetch_offset.is_valid() && (!previous_fetch_offset.is_valid() || fetch_offset < previous_fetch_offset))
    watchers_.notify_and_clear();
  if (!is_writing_in_background_ &&
      (is_write_requested_ || state_->has_unstored_changes() || !state_->get_dead_letters().empty())) {
    is_writing_in_background_ = true;
    loop_.post([self = shared_from_this()] { spawn(self->run_background_writes(self)); });
  }
  // An earlier deadline gets its own timer, and the later timer then has no effect.
  const Instant deadline = state_->get_next_expiry();
  if (deadline >= timer_deadline_) return;
  timer_deadline_ = deadline;
  loop_.post([&loop = loop_, weak_self = weak_from_this(), deadline] {
    loop.post_after(deadline - loop.now(), [weak_self, deadline] {
      if (const auto self = weak_self.lock()) self->on_timer(deadline);
    });
  });
}

void SharePartitionRuntime::on_timer(Instant deadline) {
  const std::lock_guard lock(mutex_);
  if (deadline != timer_deadline_ || !state_) return;
  timer_deadline_ = coordinator::no_deadline;
  const Offset fetch_offset = state_->find_fetch_offset();
  state_->expire_locks(loop_.now());
  process_change(fetch_offset);
}

// Dead letters are written only after their state is stored, so a failover can repeat them but cannot deliver them
// again.
Task<> SharePartitionRuntime::run_background_writes(std::shared_ptr<SharePartitionRuntime> /*self*/) {
  for (async::Backoff backoff(10ms, 1s);;) {
    std::unique_lock lock(mutex_);
    if (!state_) co_return;
    const std::vector<coordinator::DeadLetterRange> dead_letters = state_->get_dead_letters();
    is_writing_in_background_ = is_write_requested_ || state_->has_unstored_changes() || !dead_letters.empty();
    if (!is_writing_in_background_) co_return;
    PendingWrite write = begin_write();
    lock.unlock();

    coordinator::ShareStateRequest request{ShareOperation::write, source_.group, {std::move(write.state)}};
    const auto response = co_await channel_.call_coordinator(loop_, std::move(request));
    if (finish_write(write.start_time, get_single_error(response)) != ErrorCode::none || dead_letters.empty()) continue;
    if (source_.replica->get_offsets().epoch != source_.epoch) {
      lock.lock();
      co_return end_runtime(ErrorCode::fenced_leader_epoch);
    }
    const Offset end_offset = co_await write_dead_letters(loop_, dependencies_, channel_, source_, dead_letters);
    if (end_offset == dead_letters.front().first_offset) {
      co_await async::sleep(loop_, backoff.get_next_delay());
      continue;
    }
    backoff.reset();
    lock.lock();
    if (!state_) co_return;
    const Offset fetch_offset = state_->find_fetch_offset();
    for (const coordinator::DeadLetterRange& range : dead_letters) {
      if (range.first_offset < end_offset)
        state_->archive_dead_letters(range.first_offset, std::min(range.last_offset, end_offset - 1));
    }
    process_change(fetch_offset);
  }
}

}  // namespace mq::broker
