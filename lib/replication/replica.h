#pragma once
#include <memory>
#include <mutex>
#include <optional>

#include "replication/cursor.h"
#include "replication/delayed_operations.h"
#include "replication/isr_tracker.h"
#include "replication/leader_verification.h"
#include "replication/log_comparison.h"
#include "replication/mirrored_range.h"
#include "replication/topic_config.h"
#include "replication/watcher_list.h"
#include "replication/write_health.h"
#include "storage/log.h"

namespace mq::replication {

class Replica;
using ReplicaPtr = std::shared_ptr<Replica>;

// The broker services that a replica uses. They are called under the replica's lock, so they may only queue work.
class ReplicaHost {
 public:
  virtual ~ReplicaHost() = default;
  virtual void schedule_sync(ReplicaPtr replica, storage::SyncTarget target) = 0;
  virtual void schedule_isr_check(ReplicaPtr replica) = 0;
  virtual void propose_isr_change(controller::IsrChange change) = 0;
  // The replica is offline. `reason` is for the operator.
  virtual void on_failed(PartitionId id, std::string reason) = 0;
  virtual void on_unwritable(PartitionId id, std::string reason) = 0;
  // The high watermark is now above zero, so a missing log would be data loss.
  virtual void on_first_commit() = 0;

  NodeId self;
  env::Clock* clock = nullptr;
  const metadata::CurrentImage* image = nullptr;
  Duration max_lag{};
  Duration session_timeout{};
  std::optional<BrokerEpochs> previous_down_peers;  // WatermarkFile::down_peers of the previous process.
  std::atomic<bool> have_watermarks_changed = false;
};

// The condition for acknowledging an append.
enum class Durability {
  append_result,
  synced_offset,  // On the leader's disk.
  committed,      // On the disk of every in-sync replica, and of at least min.insync.replicas.
};

// With `forbidden`, an append that has to create or look up a file fails with ErrorCode::would_block and has no effect.
enum class Blocking { allowed, forbidden };

struct AppendResult {
  Offset base;
  Offset end;
  Offset log_start;
  LeaderEpoch epoch;
  bool is_durable = false;  // The requested durability has been reached.
};

struct LogOffsetSnapshot {
  Offset log_start;
  Offset last_stable;
  Offset high_watermark;
  Offset log_end;
  LeaderEpoch epoch;
  // False while a new leader's high watermark may be below a high watermark that the previous leader has exposed
  // (KIP-207).
  bool is_high_watermark_current = false;
};

struct ReadRequest {
  Offset start_offset;
  LeaderEpoch current_epoch;  // The leader epoch that the client expects; invalid if it sent none.
  bool is_read_committed = false;
  std::size_t max_bytes = 0;
  bool min_one_batch = false;
  bool allows_follower = false;  // An in-sync follower serves the records below its own high watermark.
  bool omits_records = false;
};

struct LogReadInfo {
  LogOffsetSnapshot offsets;
  storage::Slice slice;
  std::vector<storage::AbortedTransaction> aborted_transactions;
};

// This broker's replica of one partition: its log, its role and its pending requests. Thread-safe. Callbacks are called
// under the replica's lock, so they may only post a job.
class Replica : public std::enable_shared_from_this<Replica> {
 public:
  // `is_new_partition` is true if no log of the partition can hold a record yet.
  Replica(ReplicaHost& host, PartitionId id, TopicPartition name, std::unique_ptr<storage::Log> log,
          Offset high_watermark, bool is_new_partition);

  [[nodiscard]] PartitionId get_id() const { return id_; }
  [[nodiscard]] const TopicPartition& get_name() const { return name_; }
  [[nodiscard]] std::shared_ptr<const TopicConfig> get_config() const;
  // Valid in any role.
  [[nodiscard]] LogOffsetSnapshot get_offsets() const;

  // Returns true if the replica may be elected at once, but has neither led nor caught up since it was opened.
  [[nodiscard]] bool is_unverified_candidate() const;

  // Returns true if the replica has become a follower in a new epoch.
  bool apply_partition_state(std::shared_ptr<const metadata::Partition> partition,
                             std::shared_ptr<const TopicConfig> config);
  // Called before the directory of a deleted or reassigned replica is removed.
  void abandon_log();
  // Ends the replica's role, and runs `step` unless the log was offline. See Log::prepare_close() for several steps.
  using CloseStep = Result<> (storage::Log::*)();
  [[nodiscard]] Result<> close(CloseStep step);

  // Leader operations for clients. Each operation fails with Kafka's error code if the role or the leader epoch
  // differs.

  struct AppendOptions {
    Durability durability = Durability::committed;
    LeaderEpoch epoch;  // If valid, the required leader epoch.
    int transaction_version = 0;
    // If valid, the batch is rejected if its producer has a marker at or after this offset (KIP-890).
    Offset min_rejected_marker_offset;
    Blocking blocking = Blocking::allowed;
  };
  [[nodiscard]] Result<AppendResult> append_batch(std::span<char> batch, const AppendOptions& options);
  // Requires mirror.state=copying, and a range that validate_mirrored_range() accepts. Blocks on the disk. The result
  // ends at the log end offset, and needs await_durability().
  [[nodiscard]] Result<AppendResult> append_mirrored(const MirroredRange& range);
  void await_durability(Offset end_offset, LeaderEpoch epoch, Durability durability, Instant deadline,
                        Callback<ErrorCode> on_complete);
  // If the read reaches the last readable offset, `watcher` is notified once when that offset advances.
  [[nodiscard]] Result<LogReadInfo> read(const ReadRequest& request, const std::shared_ptr<Watcher>& watcher = nullptr);
  // `watcher` is notified once, when the last readable offset advances or the role ends.
  void add_fetch_watcher(const std::shared_ptr<Watcher>& watcher);
  // Advances the log start offset to `new_start_offset`, or to the high watermark if `new_start_offset` is invalid.
  // Calls `on_complete` once the live replicas have stored the new log start offset.
  void delete_records(Offset new_start_offset, Instant deadline, Callback<ErrorCode> on_complete);

  enum class Role { leader, any };
  // Calls visitor(log, offsets), which returns a Result, under the lock.
  template <class Visitor>
  auto inspect_log(Role role, LeaderEpoch current_epoch, Visitor visitor)
      -> std::invoke_result_t<Visitor, storage::Log&, LogOffsetSnapshot> {
    const std::lock_guard lock(mutex_);
    if (const ErrorCode error = check_role(current_epoch, role); error != ErrorCode::none) return make_error(error);
    auto result = visitor(*log_, get_offsets_locked());
    if (!result) on_read_error(result.error());
    return result;
  }

  // Leader operations for followers.

  // Returns nothing if the follower's log does not diverge. In that case `cursor` is set, and `watcher` is notified on
  // each change.
  [[nodiscard]] std::optional<LeaderMessage> accept_follower(const Subscribe& request, BrokerEpoch epoch,
                                                             Cursor& cursor, const std::shared_ptr<Watcher>& watcher);
  // Returns nothing if the follower is up to date.
  [[nodiscard]] std::optional<LeaderMessage> get_next_message(Cursor& cursor, std::size_t max_bytes);
  void on_progress(const Cursor& cursor, const Progress& progress);
  void on_stream_closed(const Cursor& cursor);

  // Follower operations. Each operation fails with fenced_leader_epoch once `epoch` is no longer current.

  // `watcher` is notified whenever the result of get_progress() changes.
  [[nodiscard]] Result<Subscribe> start_following(LeaderEpoch epoch, const std::shared_ptr<Watcher>& watcher);
  [[nodiscard]] Result<> apply_update(LeaderEpoch epoch, const Update& update, Blocking blocking);
  // `correction` is a LogDivergence or a ResetLog. Blocks on the disk.
  [[nodiscard]] Result<> truncate_log(LeaderEpoch epoch, const LeaderMessage& correction);
  [[nodiscard]] Result<Progress> get_progress(LeaderEpoch epoch) const;

  // Operations for the ReplicaHost.

  // Expires delayed operations, and proposes any due ISR change.
  void check_isr_and_timeouts();
  // A scheduled sync ends with finish_write_ahead() or finish_sync(), or when begin_sync() returns null.
  [[nodiscard]] std::optional<storage::WriteAheadPosition> begin_write_ahead();
  void finish_write_ahead(const storage::WriteAheadPosition& position);
  [[nodiscard]] std::unique_ptr<storage::MaintenanceTask> begin_sync();
  void finish_sync(storage::MaintenanceTask& task);
  [[nodiscard]] std::unique_ptr<storage::MaintenanceTask> begin_maintenance(storage::MaintenanceScope scope);
  [[nodiscard]] Result<> finish_maintenance(storage::MaintenanceTask& task);
  [[nodiscard]] std::unique_ptr<storage::MaintenanceTask> begin_scrub(std::uint64_t max_bytes);
  [[nodiscard]] Result<> finish_scrub(storage::MaintenanceTask& task);
  [[nodiscard]] storage::LogFault get_log_fault() const;
  // See WriteHealth.
  [[nodiscard]] std::size_t get_due_probe_size() const;
  // After this call, the next write failure calls ReplicaHost::on_unwritable again.
  void record_probe_success(const std::function<void()>& call_under_lock);

 private:
  [[nodiscard]] ErrorCode check_role(LeaderEpoch current_epoch, Role role = Role::leader) const;
  [[nodiscard]] Result<> check_follower_role(LeaderEpoch epoch) const;
  [[nodiscard]] LogOffsetSnapshot get_offsets_locked() const;
  [[nodiscard]] DelayedOperations::LeaderState get_leader_state() const {
    return {*log_, *isr_tracker_, high_watermark_};
  }
  [[nodiscard]] Result<> finish_log_change(Result<> result);
  [[nodiscard]] Result<> truncate_diverged_tail(const LogDivergence& divergence);
  [[nodiscard]] LogComparison get_log_comparison() const {
    return {*log_, config_->log.compact, partition_->last_unclean_leader_epoch};
  }
  [[nodiscard]] LeaderEpoch get_committed_epoch() const;
  // Resigns if `request` shows that the follower has to lead instead.
  void compare_logs(controller::IsrChange::AddedReplica follower, const Subscribe& request);
  void lead_if_verified();
  void mark_verified();
  void resign_leadership(controller::IsrChange change);
  [[nodiscard]] Result<> skip_used_offsets();
  [[nodiscard]] Result<> check_min_isr() const;
  void apply_log_config();
  void check_isr();
  void record_write_result(const Result<>& result, std::size_t byte_count);
  void on_read_error(const Error& error);
  void take_offline(std::string reason);
  void end_role(ErrorCode cause);
  void process_state_change();

  ReplicaHost& host_;
  const PartitionId id_;
  const TopicPartition name_;
  const Instant open_time_ = host_.clock->now();

  mutable std::mutex mutex_;
  std::unique_ptr<storage::Log> log_;
  std::shared_ptr<const TopicConfig> config_;
  LeaderEpoch epoch_;
  std::shared_ptr<const metadata::Partition> partition_;
  bool is_verified_;        // The replica may lead without comparing its log with the logs of the other replicas.
  bool has_been_verified_;  // `is_verified_` has been true since the replica was opened.
  // At most one of the next three members is set, and only if the metadata names this replica as the leader.
  std::unique_ptr<LeaderVerification> verification_;
  std::unique_ptr<IsrTracker> isr_tracker_;
  std::unique_ptr<controller::IsrChange> resignation_;
  WriteHealth write_health_;
  ErrorCode shutdown_error_ = ErrorCode::none;  // The reason why the replica is permanently closed or offline.
  Offset high_watermark_;
  Offset leader_high_watermark_;
  Offset leader_log_start_;

  DelayedOperations delayed_operations_;
  WatcherList fetch_watchers_;
  WatcherList replication_watchers_;
  std::array<Offset, 3> last_notified_offsets_;
  bool is_sync_scheduled_ = false;
  bool is_isr_check_scheduled_ = false;
  bool is_in_maintenance_ = false;
  bool is_closing_ = false;
};

}  // namespace mq::replication
