#include "replication/replica.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "env/nonblocking_read_scope.h"
#include "replication/compacted_epochs.h"

namespace mq::replication {

Replica::Replica(ReplicaHost& host, PartitionId id, TopicPartition name, std::unique_ptr<storage::Log> log,
                 Offset high_watermark, bool is_new_partition)
    : host_(host),
      id_(id),
      name_(std::move(name)),
      log_(std::move(log)),
      is_verified_(is_new_partition),
      has_been_verified_(is_new_partition),
      high_watermark_(std::clamp(high_watermark, log_->get_log_start_offset(), log_->get_log_end_offset())) {
  log_->on_high_watermark(high_watermark_);
}

std::shared_ptr<const TopicConfig> Replica::get_config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

LogOffsetSnapshot Replica::get_offsets() const {
  const std::lock_guard lock(mutex_);
  return get_offsets_locked();
}

bool Replica::is_unverified_candidate() const {
  const std::lock_guard lock(mutex_);
  return !has_been_verified_ && partition_->is_eligible(host_.self) && partition_->awaited_replicas.empty();
}

LogOffsetSnapshot Replica::get_offsets_locked() const {
  return {.log_start = log_->get_log_start_offset(),
          .last_stable = log_->get_last_stable_offset(high_watermark_),
          .high_watermark = high_watermark_,
          .log_end = log_->get_log_end_offset(),
          .epoch = epoch_,
          .is_high_watermark_current =
              isr_tracker_ ? high_watermark_ >= isr_tracker_->get_epoch_start() : !verification_ && !resignation_};
}

bool Replica::apply_partition_state(std::shared_ptr<const metadata::Partition> partition,
                                    std::shared_ptr<const TopicConfig> config) {
  const std::lock_guard lock(mutex_);
  if (shutdown_error_ != ErrorCode::none) return false;
  config_ = std::move(config);
  apply_log_config();

  const bool is_new_epoch = partition->leader_epoch != epoch_;
  const bool was_in_sync = !partition_ || metadata::contains(partition_->isr, host_.self);
  partition_ = std::move(partition);
  epoch_ = partition_->leader_epoch;
  if (is_new_epoch) end_role(ErrorCode::not_leader_or_follower);
  if (isr_tracker_) {
    isr_tracker_->update_partition(*partition_, host_.clock->now());
  } else if (partition_->leader == host_.self && !resignation_) {
    if (!verification_) {
      // A replica that is elected from outside the ISR is its only member.
      if ((!was_in_sync && partition_->isr.size() == 1) || partition_->last_unclean_leader_epoch == epoch_)
        is_verified_ = false;
      verification_ = std::make_unique<LeaderVerification>(host_.self, id_, host_.clock->now());
    }
    lead_if_verified();
  }
  process_state_change();
  return is_new_epoch && partition_->leader.is_valid() && partition_->leader != host_.self;
}

// The age of a backup's records counts only from the time at which the log was opened.
void Replica::apply_log_config() {
  storage::LogConfig log_config = config_->log;
  if (config_->is_backup && std::chrono::floor<Millis>(host_.clock->now() - open_time_) < log_config.retention_time)
    log_config.retention_time = -1ms;
  log_->set_config(log_config);
}

void Replica::lead_if_verified() {
  const Instant now = host_.clock->now();
  const LeaderVerification::Timeouts timeouts{.live_replica = host_.max_lag, .fenced_replica = host_.session_timeout};
  if (!is_verified_ && !verification_->is_complete(*partition_, *host_.image->get(), timeouts, now)) return;
  if (!has_been_verified_ && host_.previous_down_peers) {
    auto awaited_replicas = verification_->get_awaited_replicas(*partition_, *host_.image->get(),
                                                                *host_.previous_down_peers, log_->get_log_end_offset());
    if (!awaited_replicas.empty()) {
      log::error(
          "{} is offline until broker {} is back: it may hold records that this log lacks. If it is lost, run `mq "
          "topic elect {} --unclean`",
          name_.to_string(), fmt::join(awaited_replicas, " or "), name_.topic);
      return resign_leadership({.awaited_replicas = std::move(awaited_replicas)});
    }
  }
  mark_verified();
  verification_.reset();
  log_->begin_epoch(epoch_);
  isr_tracker_ = std::make_unique<IsrTracker>(host_.self, id_, *partition_, log_->get_log_end_offset(), now);
  // A roll creates files, which would fail in the nonblocking scope that encloses accept_follower().
  std::vector<env::DeferredRead> deferred_reads;
  const env::NonblockingReadScope blocking_scope(deferred_reads, env::NonblockingReadScope::max_attempts);
  std::ignore = skip_used_offsets();  // The next append tries again.
}

void Replica::mark_verified() {
  if (std::exchange(is_verified_, true)) return;
  has_been_verified_ = true;
  host_.have_watermarks_changed = true;
}

void Replica::resign_leadership(controller::IsrChange change) {
  end_role(ErrorCode::not_leader_or_follower);
  is_verified_ = false;
  change.id = id_;
  change.partition_epoch = partition_->partition_epoch;
  change.isr = partition_->isr;
  resignation_ = std::make_unique<controller::IsrChange>(std::move(change));
  host_.propose_isr_change(*resignation_);
}

Result<> Replica::skip_used_offsets() {
  const Offset log_end = log_->get_log_end_offset();
  // If this is the only replica, no other replica can supply the records that recovery had to discard.
  const Offset discarded_end = partition_->replicas.size() == 1 ? log_->get_discarded_end_offset() : Offset();
  const Offset first_unused_offset = std::max(partition_->min_append_offset, discarded_end);
  if (log_end >= first_unused_offset) return {};
  auto skip_result = log_->skip_to(first_unused_offset, epoch_);
  record_write_result(skip_result, 0);
  isr_tracker_->on_append(log_->get_log_end_offset(), host_.clock->now());
  if (skip_result) {
    log::warn("{}: offsets continue at {} instead of {}, because lost records may have used those between",
              name_.to_string(), log_->get_log_end_offset(), log_end);
  }
  return skip_result;
}

void Replica::end_role(ErrorCode cause) {
  verification_.reset();
  isr_tracker_.reset();
  resignation_.reset();
  leader_high_watermark_ = leader_log_start_ = {};
  delayed_operations_.fail_all_operations(cause);
  fetch_watchers_.notify_and_clear();
  replication_watchers_.notify_and_clear();
}

void Replica::abandon_log() {
  const std::lock_guard lock(mutex_);
  shutdown_error_ = ErrorCode::not_leader_or_follower;
  end_role(shutdown_error_);
  log_->abandon_directory();
}

Result<> Replica::close(CloseStep step) {
  const std::lock_guard lock(mutex_);
  is_closing_ |= std::exchange(shutdown_error_, ErrorCode::not_leader_or_follower) == ErrorCode::none;
  if (!is_closing_) return {};
  end_role(shutdown_error_);
  return std::invoke(step, *log_);
}

ErrorCode Replica::check_role(LeaderEpoch current_epoch, Role role) const {
  if (shutdown_error_ != ErrorCode::none) return shutdown_error_;
  if (current_epoch.is_valid() && current_epoch < epoch_) return ErrorCode::fenced_leader_epoch;
  if (current_epoch > epoch_) return ErrorCode::unknown_leader_epoch;
  return isr_tracker_ || role == Role::any ? ErrorCode::none : ErrorCode::not_leader_or_follower;
}

Result<> Replica::check_min_isr() const {
  if (!isr_tracker_->is_below_min_isr()) return {};
  return make_error(ErrorCode::not_enough_replicas, "the ISR of {} has size {}, below min.insync.replicas={}",
                    name_.to_string(), partition_->isr.size(), partition_->min_isr);
}

Result<AppendResult> Replica::append_mirrored(const MirroredRange& range) {
  const std::lock_guard lock(mutex_);
  if (const ErrorCode error = check_role({}); error != ErrorCode::none) return make_error(error);
  if (!config_->is_mirror_destination)
    return make_error(ErrorCode::policy_violation, "topic {} does not have mirror.state=copying", name_.topic);
  MQ_TRY(check_min_isr());
  const Offset previous_end = log_->get_log_end_offset();
  const Result<> result = append_mirrored_range(*log_, range, epoch_);
  const Offset log_end = log_->get_log_end_offset();
  if (!result || log_end > previous_end) record_write_result(result, range.batches.size());
  if (log_end > previous_end) isr_tracker_->on_append(log_end, host_.clock->now());
  process_state_change();
  MQ_TRY(result);
  return AppendResult{previous_end, log_end, log_->get_log_start_offset(), epoch_};
}

Result<AppendResult> Replica::append_batch(std::span<char> batch, const AppendOptions& options) {
  const std::lock_guard lock(mutex_);
  if (const ErrorCode error = check_role(options.epoch); error != ErrorCode::none) return make_error(error);
  if (options.durability == Durability::committed) MQ_TRY(check_min_isr());
  if (config_->is_mirror_destination) [[unlikely]] {
    const auto header = record::Batch::wrap_unchecked({batch.data(), batch.size()});
    if (!header.is_control()) {
      return make_error(ErrorCode::policy_violation,
                        "mq mirror is copying into topic {}, which has mirror.state=copying", name_.topic);
    }
    // The marker of a transaction without records here would take the offset of a mirrored record.
    if (!log_->find_producer(header.get_producer_id()))
      return AppendResult{high_watermark_, high_watermark_, log_->get_log_start_offset(), epoch_, true};
  }
  if (options.min_rejected_marker_offset.is_valid()) {
    const auto producer =
        log_->find_producer(record::Batch::wrap_unchecked({batch.data(), batch.size()}).get_producer_id());
    if (producer && producer->last_marker >= options.min_rejected_marker_offset) {
      return make_error(ErrorCode::invalid_txn_state, "the transaction has ended with the marker at offset {}",
                        producer->last_marker);
    }
  }
  // A failed append truncates and syncs the segment.
  if (options.blocking == Blocking::forbidden &&
      (write_health_.is_unwritable() || log_->would_append_block(batch.size())))
    return make_error(ErrorCode::would_block);
  if (auto skip_result = skip_used_offsets(); !skip_result) {
    process_state_change();
    return make_error(std::move(skip_result.error()));
  }
  const auto append_info = log_->append_as_leader(batch, epoch_, options.transaction_version);
  if (!append_info || !append_info->is_duplicate)
    record_write_result(append_info.transform([](const auto&) {}), batch.size());
  if (append_info && !append_info->is_duplicate) isr_tracker_->on_append(append_info->end, host_.clock->now());
  process_state_change();
  if (!append_info) return make_error(append_info.error());

  const Offset reached_offset =
      options.durability == Durability::committed ? high_watermark_ : log_->get_synced_offset();
  return AppendResult{
      .base = append_info->base,
      .end = append_info->end,
      .log_start = log_->get_log_start_offset(),
      .epoch = epoch_,
      .is_durable = options.durability == Durability::append_result || reached_offset >= append_info->end};
}

void Replica::await_durability(Offset end_offset, LeaderEpoch epoch, Durability durability, Instant deadline,
                               Callback<ErrorCode> on_complete) {
  const std::lock_guard lock(mutex_);
  if (check_role(epoch) != ErrorCode::none) return on_complete(ErrorCode::not_leader_or_follower);
  using enum DelayedOperations::Condition;
  delayed_operations_.add_operation(
      {durability == Durability::committed ? committed : synced_offset, end_offset, deadline, std::move(on_complete)},
      get_leader_state());
  if (!delayed_operations_.empty() && !std::exchange(is_isr_check_scheduled_, true))
    host_.schedule_isr_check(shared_from_this());
}

void Replica::delete_records(Offset new_start_offset, Instant deadline, Callback<ErrorCode> on_complete) {
  const std::lock_guard lock(mutex_);
  if (const ErrorCode error = check_role({}); error != ErrorCode::none) return on_complete(error);
  if (new_start_offset == Offset{}) new_start_offset = high_watermark_;
  if (!new_start_offset.is_valid() || new_start_offset > high_watermark_)
    return on_complete(ErrorCode::offset_out_of_range);
  if (new_start_offset > log_->get_log_start_offset()) log_->increment_log_start_offset(new_start_offset);
  delayed_operations_.add_operation(
      {DelayedOperations::Condition::records_deleted, new_start_offset, deadline, std::move(on_complete)},
      get_leader_state());
  process_state_change();
}

Result<LogReadInfo> Replica::read(const ReadRequest& request, const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  const bool is_follower_read = request.allows_follower && partition_ && partition_->leader.is_valid() &&
                                partition_->leader != host_.self && metadata::contains(partition_->isr, host_.self);
  if (const ErrorCode error = check_role(request.current_epoch, is_follower_read ? Role::any : Role::leader);
      error != ErrorCode::none)
    return make_error(error);
  LogReadInfo read_info{.offsets = get_offsets_locked(), .slice = {.end = request.start_offset}};
  if (request.start_offset < read_info.offsets.log_start || request.start_offset > read_info.offsets.log_end) {
    // Only the leader knows the range, and a wrong offset_out_of_range would reset the consumer's position.
    return make_error(is_follower_read ? ErrorCode::not_leader_or_follower : ErrorCode::offset_out_of_range);
  }
  if (request.omits_records) return read_info;
  const Offset limit_offset = request.is_read_committed ? read_info.offsets.last_stable : high_watermark_;
  if (request.start_offset < limit_offset) {
    auto slice = log_->read(request.start_offset, limit_offset, request.max_bytes, request.min_one_batch);
    if (!slice) on_read_error(slice.error());
    read_info.slice = MQ_TRY(std::move(slice));
  }
  if (request.is_read_committed && read_info.slice.bytes.size > 0) {
    read_info.aborted_transactions =
        MQ_TRY(log_->collect_aborted_transactions(request.start_offset, read_info.slice.end));
  }
  if (watcher && (read_info.slice.bytes.size == 0 || read_info.slice.end >= limit_offset))
    fetch_watchers_.add_watcher(watcher);
  return read_info;
}

void Replica::add_fetch_watcher(const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  fetch_watchers_.add_watcher(watcher);
}

void Replica::check_isr_and_timeouts() {
  const std::lock_guard lock(mutex_);
  is_isr_check_scheduled_ = false;
  if (verification_) lead_if_verified();
  if (resignation_) {
    resignation_->partition_epoch = partition_->partition_epoch;
    host_.propose_isr_change(*resignation_);
  }
  if (!isr_tracker_) return process_state_change();
  delayed_operations_.complete_expired_operations(*log_, host_.clock->now());
  check_isr();
  process_state_change();
}

void Replica::check_isr() {
  auto change =
      isr_tracker_->compute_isr_change(*host_.image->get(), high_watermark_, host_.max_lag, host_.clock->now());
  if (change) host_.propose_isr_change(std::move(*change));
}

void Replica::record_write_result(const Result<>& result, std::size_t byte_count) {
  if (result) return write_health_.record_append();
  const ErrorCode code = result.error().code;
  const bool is_disk_error =
      code == ErrorCode::io_error || code == ErrorCode::disk_full || code == ErrorCode::not_found;
  if (!is_disk_error || log_->has_failed() || !write_health_.record_failure(byte_count, host_.clock->now())) return;
  host_.on_unwritable(id_, fmt::format("{} cannot be written: {}", name_.to_string(), result.error().message));
}

// A read error moves leadership to another replica, as a write error does.
void Replica::on_read_error(const Error& error) {
  if (error.code == ErrorCode::io_error) record_write_result(make_error(error), 0);
  if (log_->has_failed()) process_state_change();
}

std::size_t Replica::get_due_probe_size() const {
  const std::lock_guard lock(mutex_);
  return write_health_.get_due_probe_size(host_.clock->now());
}

void Replica::record_probe_success(const std::function<void()>& call_under_lock) {
  const std::lock_guard lock(mutex_);
  write_health_.record_probe_success();
  call_under_lock();
}

storage::LogFault Replica::get_log_fault() const {
  const std::lock_guard lock(mutex_);
  return log_->get_fault();
}

void Replica::take_offline(std::string reason) {
  shutdown_error_ = ErrorCode::kafka_storage_error;
  end_role(shutdown_error_);
  host_.on_failed(id_, std::move(reason));
}

// Every change of the log or the role calls this, so that all delayed operations and watchers are notified.
void Replica::process_state_change() {
  if (shutdown_error_ != ErrorCode::none) return;
  if (log_->has_failed()) {
    const storage::LogFault fault = log_->get_fault();
    const char* recovery_hint =
        fault == storage::LogFault::io_failure ? "repair the disk and restart this broker"
        : fault == storage::LogFault::missing
            ? "it is restored if another replica leads; otherwise restart this broker to serve the remaining records"
            : "it is restored if another replica leads; otherwise see `mq dump-log --salvage-to`";
    return take_offline(fmt::format("{} is offline: {}; {}", name_.to_string(), log_->describe_fault(), recovery_hint));
  }

  const Offset synced_offset = log_->get_synced_offset();
  if (const Offset new_start_offset = std::min(leader_log_start_, synced_offset);
      new_start_offset > log_->get_log_start_offset())
    log_->increment_log_start_offset(new_start_offset);
  const Offset committed_offset = isr_tracker_ ? isr_tracker_->get_max_high_watermark(synced_offset)
                                               : std::min(leader_high_watermark_, synced_offset);
  if (committed_offset > high_watermark_) {
    if (std::exchange(high_watermark_, committed_offset) == Offset(0)) host_.on_first_commit();
    log_->on_high_watermark(high_watermark_);
    if (!host_.have_watermarks_changed.load(std::memory_order_relaxed)) host_.have_watermarks_changed = true;
    fetch_watchers_.notify_and_clear();
  }
  if (isr_tracker_) delayed_operations_.complete_satisfied_operations(get_leader_state());

  const auto stream_offsets =
      isr_tracker_ ? std::array{log_->get_log_end_offset(), high_watermark_, log_->get_log_start_offset()}
                   : std::array{synced_offset, Offset{}, log_->get_durable_start_offset()};
  if (std::exchange(last_notified_offsets_, stream_offsets) != stream_offsets) replication_watchers_.notify_all();

  if (!is_sync_scheduled_ && log_->needs_sync()) {
    is_sync_scheduled_ = true;
    host_.schedule_sync(shared_from_this(), log_->get_sync_target());
  }
  if (!is_isr_check_scheduled_ && (isr_tracker_ ? !delayed_operations_.empty() || isr_tracker_->needs_isr_check()
                                                : verification_ || resignation_)) {
    is_isr_check_scheduled_ = true;
    host_.schedule_isr_check(shared_from_this());
  }
}

std::optional<storage::WriteAheadPosition> Replica::begin_write_ahead() {
  const std::lock_guard lock(mutex_);
  return shutdown_error_ == ErrorCode::none ? log_->begin_write_ahead() : std::nullopt;
}

void Replica::finish_write_ahead(const storage::WriteAheadPosition& position) {
  const std::lock_guard lock(mutex_);
  log_->finish_write_ahead(position);
  is_sync_scheduled_ = false;
  process_state_change();
}

std::unique_ptr<storage::MaintenanceTask> Replica::begin_sync() {
  const std::lock_guard lock(mutex_);
  auto task = shutdown_error_ == ErrorCode::none ? log_->create_sync_task() : nullptr;
  is_sync_scheduled_ = task != nullptr;
  return task;
}

void Replica::finish_sync(storage::MaintenanceTask& task) {
  const std::lock_guard lock(mutex_);
  const auto result = task.apply_result();
  if (!result && shutdown_error_ == ErrorCode::none) record_write_result(result, 0);
  // After a recoverable error, such as a full disk, the next maintenance round retries.
  is_sync_scheduled_ = !result;
  process_state_change();
  if (!result) is_sync_scheduled_ = false;
}

std::unique_ptr<storage::MaintenanceTask> Replica::begin_maintenance(storage::MaintenanceScope scope) {
  const std::lock_guard lock(mutex_);
  if (shutdown_error_ != ErrorCode::none || is_in_maintenance_) return nullptr;
  if (config_ && config_->is_backup) apply_log_config();
  auto task = log_->create_maintenance_task(high_watermark_, scope);
  is_in_maintenance_ = task != nullptr;
  process_state_change();
  return task;
}

Result<> Replica::finish_maintenance(storage::MaintenanceTask& task) {
  const std::lock_guard lock(mutex_);
  is_in_maintenance_ = false;
  auto result = task.apply_result();
  process_state_change();
  return shutdown_error_ == ErrorCode::not_leader_or_follower ? Result<>() : result;
}

std::unique_ptr<storage::MaintenanceTask> Replica::begin_scrub(std::uint64_t max_bytes) {
  const std::lock_guard lock(mutex_);
  return shutdown_error_ == ErrorCode::none ? log_->create_scrub_task(max_bytes) : nullptr;
}

Result<> Replica::finish_scrub(storage::MaintenanceTask& task) {
  const std::lock_guard lock(mutex_);
  auto result = task.apply_result();
  if (!result && shutdown_error_ == ErrorCode::none && !log_->has_failed()) {
    log::warn("cannot verify {}: {}", name_.to_string(), result.error().message);
  }
  process_state_change();
  return result;
}

void Replica::compare_logs(controller::IsrChange::AddedReplica follower, const Subscribe& request) {
  if (!metadata::contains(partition_->replicas, follower.node)) return;
  const Offset log_end = log_->get_log_end_offset();
  const bool lacks_follower_commits = get_log_comparison().lacks_committed_records(request);
  if (verification_ && !lacks_follower_commits &&
      !LeaderVerification::is_more_complete(*partition_, follower.node, request, log_->get_last_epoch(), log_end)) {
    verification_->record_comparison(follower.node);
    return lead_if_verified();
  }
  if (isr_tracker_) {
    // If each log has committed records that the other log lacks, this replica stays the leader and the follower goes
    // offline.
    const Offset committed_end = std::max(high_watermark_, isr_tracker_->get_epoch_start());
    const Offset shared_end = request.last_epoch.is_valid() ? log_->find_epoch_end(request.last_epoch).end : log_end;
    if (!lacks_follower_commits || committed_end > shared_end) return;
  }

  if (lacks_follower_commits) {
    log::warn(
        "{}: resigning as leader, because broker {} has committed records up to offset {} that this log, which "
        "ends at offset {}, lacks, as after a restore from an old copy",
        name_.to_string(), follower.node, request.high_watermark, log_end);
  } else {
    log::info(
        "{}: resigning as leader, because the log of broker {} is more complete: it ends at offset {}, and this "
        "one at {}",
        name_.to_string(), follower.node, request.log_end, log_end);
  }
  resign_leadership(
      {.added_replicas = {follower}, .successor = follower.node, .lacks_committed_records = lacks_follower_commits});
}

std::optional<LeaderMessage> Replica::accept_follower(const Subscribe& request, BrokerEpoch epoch, Cursor& cursor,
                                                      const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  if (request.leader_epoch == epoch_ && (verification_ || isr_tracker_)) {
    compare_logs({cursor.follower, epoch}, request);
    process_state_change();
  }
  if (const ErrorCode error = check_role(request.leader_epoch); error != ErrorCode::none)
    return SubscriptionRejection{error};
  if (auto correction = get_log_comparison().find_correction(request)) return correction;
  if (!isr_tracker_->on_follow(cursor.follower, epoch, cursor.stream, host_.clock->now())) {
    return SubscriptionRejection{ErrorCode::not_leader_or_follower};
  }
  cursor.epoch = epoch_;
  cursor.next_offset = request.log_end;
  cursor.known_purged_offset = log_->get_purged_offset();
  // `request` may be a delayed one from a closed connection. The stream that it replaces must then learn of that.
  replication_watchers_.notify_all();
  replication_watchers_.add_watcher(watcher);
  process_state_change();
  return std::nullopt;
}

std::optional<LeaderMessage> Replica::get_next_message(Cursor& cursor, std::size_t max_bytes) {
  const std::lock_guard lock(mutex_);
  if (check_role(cursor.epoch) != ErrorCode::none || !isr_tracker_->is_following(cursor.follower, cursor.stream)) {
    return SubscriptionRejection{ErrorCode::not_leader_or_follower};
  }
  auto message = cursor.read_next_message(*log_, high_watermark_, isr_tracker_->get_epoch_start(), max_bytes);
  if (message) return std::move(*message);
  on_read_error(message.error());
  return SubscriptionRejection{ErrorCode::kafka_storage_error};
}

void Replica::on_progress(const Cursor& cursor, const Progress& progress) {
  const std::lock_guard lock(mutex_);
  if (check_role(cursor.epoch) != ErrorCode::none) return;
  isr_tracker_->on_progress(cursor.follower, cursor.stream, progress.synced_offset, progress.log_start,
                            host_.clock->now());
  if (!isr_tracker_->is_in_sync(cursor.follower)) check_isr();
  process_state_change();
}

void Replica::on_stream_closed(const Cursor& cursor) {
  const std::lock_guard lock(mutex_);
  if (check_role(cursor.epoch) != ErrorCode::none) return;
  isr_tracker_->on_stream_closed(cursor.follower, cursor.stream);
  process_state_change();
}

Result<> Replica::check_follower_role(LeaderEpoch epoch) const {
  if (shutdown_error_ != ErrorCode::none || epoch != epoch_) return make_error(ErrorCode::fenced_leader_epoch);
  return {};
}

Result<Subscribe> Replica::start_following(LeaderEpoch epoch, const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  MQ_TRY(check_follower_role(epoch));
  replication_watchers_.clear();
  replication_watchers_.add_watcher(watcher);
  // With an epoch that is too low, the leader would appear to lack committed records.
  LeaderEpoch committed_epoch = get_committed_epoch();
  if (config_->log.compact && committed_epoch.is_valid() && high_watermark_ > log_->get_log_start_offset()) {
    const Result<bool> is_uncertain = may_have_later_epoch(*log_, high_watermark_ - 1, committed_epoch);
    if (get_error_code(is_uncertain) == ErrorCode::would_block) return make_error(ErrorCode::would_block);
    if (is_uncertain.value_or(true)) committed_epoch = {};
  }
  return Subscribe{.id = id_,
                   .leader_epoch = epoch,
                   .log_end = log_->get_log_end_offset(),
                   .last_epoch = log_->get_last_epoch(),
                   .synced_offset = log_->get_synced_offset(),
                   .high_watermark = high_watermark_,
                   .committed_epoch = committed_epoch};
}

LeaderEpoch Replica::get_committed_epoch() const { return log_->get_epoch_at(high_watermark_ - 1); }

Result<Progress> Replica::get_progress(LeaderEpoch epoch) const {
  const std::lock_guard lock(mutex_);
  MQ_TRY(check_follower_role(epoch));
  return Progress{.synced_offset = log_->get_synced_offset(), .log_start = log_->get_durable_start_offset()};
}

Result<> Replica::finish_log_change(Result<> result) {
  // Only a full truncation or an unclean election can remove committed records.
  high_watermark_ = std::clamp(high_watermark_, log_->get_log_start_offset(), log_->get_log_end_offset());
  process_state_change();
  return result;
}

Result<> Replica::apply_update(LeaderEpoch epoch, const Update& update, Blocking blocking) {
  const std::lock_guard lock(mutex_);
  MQ_TRY(check_follower_role(epoch));
  const std::size_t byte_count = update.records.size();
  if (blocking == Blocking::forbidden && byte_count > 0 &&
      (write_health_.is_unwritable() || log_->would_append_block(byte_count)))
    return make_error(ErrorCode::would_block);
  if (update.purged_offset > log_->get_purged_offset()) log_->update_purged_offset(update.purged_offset);
  if (byte_count > 0) {
    auto append_result = log_->append_as_follower(update.records.get_memory().view(), epoch_, Millis(update.age_ms));
    record_write_result(append_result, byte_count);
    if (!append_result) return finish_log_change(std::move(append_result));
  }
  if (log_->get_log_end_offset() >= std::max(update.high_watermark, update.epoch_start)) mark_verified();
  leader_high_watermark_ = update.high_watermark;
  leader_log_start_ = update.log_start;
  return finish_log_change({});
}

Result<> Replica::truncate_log(LeaderEpoch epoch, const LeaderMessage& correction) {
  const std::lock_guard lock(mutex_);
  MQ_TRY(check_follower_role(epoch));
  if (const auto* divergence = std::get_if<LogDivergence>(&correction))
    return finish_log_change(truncate_diverged_tail(*divergence));
  const auto& reset_request = std::get<ResetLog>(correction);
  log::info("{}: the leader cannot continue from offset {}; truncating fully and restarting at offset {}",
            name_.to_string(), log_->get_log_end_offset(), reset_request.start);
  is_verified_ = false;
  return finish_log_change(log_->truncate_fully_and_start_at(reset_request.start, reset_request.producers));
}

// Truncates by leader epoch. Truncating to the follower's high watermark, which lags, could drop acknowledged records.
Result<> Replica::truncate_diverged_tail(const LogDivergence& divergence) {
  const Offset local_offset = log_->find_epoch_end(divergence.epoch).end;
  const Offset truncation_offset =
      std::max(Offset(0), local_offset.is_valid() ? std::min(local_offset, divergence.end) : divergence.end);
  if (truncation_offset < high_watermark_ && high_watermark_ > log_->get_log_start_offset() &&
      partition_->last_unclean_leader_epoch <= get_committed_epoch()) {
    take_offline(
        fmt::format("{} is offline: it has committed records from offset {} to {} that leader {} lacks, as "
                    "after a restore from an old copy. Read them with mq dump-log; to restore this replica from "
                    "the leader, stop this broker and move the directory away",
                    name_.to_string(), truncation_offset, high_watermark_ - 1, partition_->leader));
    return make_error(ErrorCode::fenced_leader_epoch);
  }
  // After a restart the high watermark may be seconds old, and a leader that was restored from a copy of that age is
  // indistinguishable from a leader that lost only unacknowledged records in a power failure.
  const Offset copy_start = std::max(truncation_offset, high_watermark_);
  if (const env::Path path = MQ_TRY(log_->copy_loaded_tail(copy_start)); !path.empty()) {
    log::warn(
        "{}: leader {} lacks records from offset {} on, which are kept in {}. They were never acknowledged with "
        "acks=all, unless that broker was restored from a copy or elected uncleanly",
        name_.to_string(), partition_->leader, copy_start, quote(path));
  }
  log::info("{}: truncating offsets {} to {}, which diverge from the leader's log", name_.to_string(),
            truncation_offset, log_->get_log_end_offset() - 1);
  return truncation_offset < log_->get_log_start_offset() ? log_->truncate_fully_and_start_at(truncation_offset)
                                                          : log_->truncate_to(truncation_offset);
}

}  // namespace mq::replication
