#pragma once
#include <functional>
#include <map>
#include <shared_mutex>

#include "replication/flush_scheduler.h"
#include "replication/log_manager.h"
#include "replication/record_requests.h"
#include "replication/replica_faults.h"
#include "replication/replica_fetcher.h"
#include "replication/scrubber.h"
#include "replication/throttle.h"

namespace mq::replication {

// Keeps the replicas of one broker consistent with the metadata, and appends to and reads from them. Thread-safe.
class ReplicaManager final : ReplicaHost {
 public:
  struct Dependencies {
    NodeId self;
    env::Path directory;
    const ConfigValues& static_configs;
    std::size_t max_open_files = 0;
    env::Disk& disk;
    env::Executor& pool;
    std::vector<env::Loop*> loops;
    const env::ClockSkew& clock_skew;

    // The following callbacks may be called on any thread and under a lock.
    std::function<network::Link::Route(NodeId leader)> route_to;
    std::function<void(controller::IsrChange)> propose_isr_change;
    std::function<void()> on_status_change;
    // Returns false while this broker may have lost a leadership without knowing it.
    std::function<bool()> has_quorum_contact;
  };

  explicit ReplicaManager(Dependencies dependencies);
  ~ReplicaManager() override;

  // Must be called first. Returns the file that the previous process wrote.
  [[nodiscard]] Result<WatermarkFile> load_watermarks();
  // `on_complete` is called on the pool with the replicas that have lost records.
  void recover_logs(bool has_lost_unsynced_data, bool has_lost_write_ahead_log,
                    Callback<Result<std::vector<PartitionId>>> on_complete);
  // Must be called on the pool and in image order, starting with an image that holds this process's registration.
  // `deleted_topics` holds topics that have a deletion record: all known deletions for the first image, and for each
  // later image the topics that it removes. Fails without changing anything if the first image is older than the data.
  [[nodiscard]] Result<> apply_image(metadata::ImagePtr image, std::uint64_t metadata_index,
                                     const std::set<Uuid>& deleted_topics);
  // Stores the high watermarks now. `on_complete` is called on the pool.
  void checkpoint_watermarks(Job on_complete);
  // Each log syncs its own segments from now on. Must be called before the first image is applied.
  [[nodiscard]] Result<> disable_write_ahead_log() { return log_manager_.get_write_ahead_log().close(); }
  // Cancels a running recovery.
  void interrupt_recovery() { is_stopping_ = true; }
  // Syncs and closes every log. `on_complete` is called on the pool.
  void close(Callback<Result<>> on_complete);

  // Validates a new batch and appends it as the leader. Unless the result is already durable, pass the result to
  // wait_for_durability(). Errors have the codes for a Kafka client, and `on_rejected` is called for each invalid
  // record.
  [[nodiscard]] Result<AppendedRecords> append_records(const AppendRecordsRequest& request,
                                                       const record::OnRejectedRecord& on_rejected = {});
  // Reads as the leader, without blocking on the disk. After would_block, pass `deferred_reads` to
  // env::prefetch_range() on the pool, and retry. For `watcher`, see Replica::read().
  [[nodiscard]] Result<FetchedRecords> fetch_records(const FetchRecordsRequest& request,
                                                     std::vector<env::DeferredRead>& deferred_reads,
                                                     const std::shared_ptr<Watcher>& watcher = nullptr);

  // Returns this broker's replica in any role, or the error for a client. `topic` is null if the topic does not exist.
  [[nodiscard]] Result<ReplicaPtr> get_replica(const metadata::Topic* topic, std::int32_t index) const;
  [[nodiscard]] ReplicaPtr find(PartitionId id) const;
  [[nodiscard]] std::vector<ReplicaPtr> get_replicas() const;
  // Returns the replicas that are assigned to this broker but cannot be read or written, sorted.
  [[nodiscard]] std::vector<PartitionId> get_offline_replicas() const;
  [[nodiscard]] ReplicaStatus get_status() const { return faults_.get_status(generation_); }

  [[nodiscard]] env::Executor& get_pool() const { return dependencies_.pool; }
  [[nodiscard]] std::uint64_t allocate_stream_number() { return ++stream_count_; }
  // Returns true if `node` is an adding replica of a reassignment that is not in sync yet.
  [[nodiscard]] bool is_adding_replica(NodeId node, PartitionId id) const;
  [[nodiscard]] const Histogram& get_sync_times() const { return flush_scheduler_.durations; }

  Throttle throttle;
  // These counters cover the partitions that this broker leads.
  std::atomic<std::int64_t> isr_shrinks = 0;
  std::atomic<std::int64_t> isr_expands = 0;

 private:
  using NewEpochs = std::map<NodeId, std::vector<ReplicaFetcher::Assignment>>;

  void schedule_sync(ReplicaPtr replica, storage::SyncTarget target) override {
    flush_scheduler_.schedule_sync(std::move(replica), target);
  }
  void schedule_isr_check(ReplicaPtr replica) override;
  void propose_isr_change(controller::IsrChange change) override {
    dependencies_.propose_isr_change(std::move(change));
  }
  void on_failed(PartitionId id, std::string reason) override { faults_.set_offline(id, std::move(reason)); }
  void on_unwritable(PartitionId id, std::string reason) override { faults_.set_write_error(id, std::move(reason)); }
  void on_first_commit() override { schedule_watermark_checkpoint(); }

  void apply_topic(const metadata::Topic& topic, const metadata::Topic* previous_topic, std::int32_t first_new_index,
                   NewEpochs& new_epochs);
  [[nodiscard]] ReplicaPtr open_replica(const metadata::Topic& topic, std::int32_t index, const TopicConfig& config,
                                        bool is_new_partition);
  void close_faulty_replica(const ReplicaPtr& replica);
  void unregister_replica(PartitionId id);
  void remove_replica(const metadata::Topic& topic, std::int32_t index, bool may_delete);
  [[nodiscard]] bool is_offline(PartitionId id) const { return faults_.find_offline_reason(id).has_value(); }
  void start_fetching(NewEpochs new_epochs);
  // Returns true if `effective_static_configs_` has changed.
  bool update_effective_static_configs();
  void record_isr_changes(const metadata::Topic& previous_topic, const metadata::Topic& current_topic);

  void schedule_maintenance(bool runs_cleaner);
  void retry_offline_replicas();
  void probe_unwritable_replicas();
  void store_watermarks();
  void schedule_watermark_checkpoint();
  [[nodiscard]] LayeredConfig get_static_config() const { return {.static_broker = &dependencies_.static_configs}; }

  Dependencies dependencies_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> is_cleaner_running_ = false;
  std::atomic<std::uint64_t> stream_count_ = 0;
  std::atomic<std::int64_t> generation_ = 0;
  std::atomic<bool> is_store_scheduled_ = false;

  std::mutex log_manager_mutex_;  // Held during disk I/O, so it may be taken only on the pool.
  LogManager log_manager_;
  metadata::ImagePtr applied_image_;
  metadata::CurrentImage image_;  // A thread-safe view of `applied_image_`, for the replicas.
  ConfigValues effective_static_configs_ = dependencies_.static_configs;  // See metadata::extend_retention.
  Instant start_time_;                                                    // The time when the first image was applied.
  std::uint64_t metadata_index_ = 0;
  std::int64_t min_generation_ = 0;
  bool has_store_failed_ = false;
  std::map<NodeId, std::shared_ptr<ReplicaFetcher>> fetchers_;

  FlushScheduler flush_scheduler_;
  Scrubber scrubber_;

  mutable std::shared_mutex replicas_mutex_;
  std::map<PartitionId, ReplicaPtr> replicas_;

  ReplicaFaults faults_{dependencies_.on_status_change};
  std::mutex isr_check_mutex_;  // Taken under a replica's lock.
  std::vector<ReplicaPtr> isr_check_queue_;
};

}  // namespace mq::replication
