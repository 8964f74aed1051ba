#include "replication/replica_manager.h"

#include "base/log.h"
#include "base/text.h"
#include "metadata/retention_configs.h"
#include "replication/disk_work.h"

namespace mq::replication {
namespace {

using metadata::contains;

constexpr Duration isr_check_interval = 50ms;
constexpr Millis checkpoint_interval = 1s;
// Limits the share of time that early writes of the watermark file take.
constexpr Duration store_delay_per_replica = 20us;

}  // namespace

ReplicaManager::ReplicaManager(Dependencies dependencies)
    : dependencies_(std::move(dependencies)),
      log_manager_(dependencies_.disk, dependencies_.loops.front()->get_clock(), dependencies_.pool,
                   dependencies_.directory, dependencies_.max_open_files,
                   dependencies_.disk.is_durable() ? get_static_config().get<"log.write.ahead.bytes">() : 0,
                   dependencies_.clock_skew),
      flush_scheduler_(dependencies_.pool, dependencies_.loops.front()->get_clock(),
                       log_manager_.get_write_ahead_log()),
      scrubber_(*dependencies_.loops.front(), dependencies_.pool,
                get_static_config().get<"log.scrub.bytes.per.second">(), [this] { return get_replicas(); }) {
  self = dependencies_.self;
  clock = &dependencies_.loops.front()->get_clock();
  image = &image_;
  max_lag = get_static_config().get<"replica.lag.time.max.ms">();
  session_timeout = get_static_config().get<"broker.session.timeout.ms">();
}

ReplicaManager::~ReplicaManager() {
  // Breaks the reference cycle between a replica and its pending requests.
  for (const ReplicaPtr& replica : get_replicas()) replica->abandon_log();
}

Result<WatermarkFile> ReplicaManager::load_watermarks() {
  MQ_TRY(log_manager_.load_watermarks());
  generation_ = log_manager_.get_stored_watermarks().generation;
  previous_down_peers = log_manager_.get_stored_watermarks().down_peers;
  return log_manager_.get_stored_watermarks();
}

void ReplicaManager::recover_logs(bool has_lost_unsynced_data, bool has_lost_write_ahead_log,
                                  Callback<Result<std::vector<PartitionId>>> on_complete) {
  get_pool().post(
      [this, has_lost_unsynced_data, has_lost_write_ahead_log, on_complete = std::move(on_complete)]() mutable {
        log_manager_.recover_logs({TopicConfig::from_configs(get_static_config()).log, has_lost_unsynced_data,
                                   has_lost_write_ahead_log, is_stopping_},
                                  std::move(on_complete));
      });
}

Result<AppendedRecords> ReplicaManager::append_records(const AppendRecordsRequest& request,
                                                       const record::OnRejectedRecord& on_rejected) {
  ReplicaPtr replica = MQ_TRY(get_replica(request.topic, request.partition));
  if (!request.allows_internal_topics && request.topic->name.starts_with('_') &&
      image_.get()->is_broker_managed(request.topic->name)) {
    return make_error(ErrorCode::invalid_topic_exception, "clients cannot write to the internal topic {}",
                      request.topic->name);
  }
  return validate_and_append(std::move(replica), request, *clock, dependencies_.clock_skew, on_rejected);
}

Result<FetchedRecords> ReplicaManager::fetch_records(const FetchRecordsRequest& request,
                                                     std::vector<env::DeferredRead>& deferred_reads,
                                                     const std::shared_ptr<Watcher>& watcher) {
  const ReplicaPtr replica = MQ_TRY(get_replica(request.topic, request.partition));
  // The consumer may have read from the leader what a follower still lacks, which is no divergence.
  const bool is_follower_read =
      request.read.allows_follower && request.topic->find_partition(request.partition)->leader != self;
  if (request.last_fetched_epoch.is_valid() && !is_follower_read) {
    auto divergence = MQ_TRY(find_divergence(*replica, request));
    if (divergence) return std::move(*divergence);
  }
  const env::NonblockingReadScope scope(deferred_reads, request.cache_miss_count);
  Result<LogReadInfo> read_info = replica->read(request.read, watcher);
  if (read_info) return FetchedRecords{.read_info = std::move(*read_info)};
  // The consumer may have read further from a newer leader, and OFFSET_OUT_OF_RANGE would reset its position.
  if (read_info.error().code == ErrorCode::offset_out_of_range &&
      request.read.start_offset > replica->get_offsets().log_end &&
      request.topic->find_partition(request.partition)->replicas.size() > 1 && !dependencies_.has_quorum_contact()) {
    return make_error(ErrorCode::not_leader_or_follower);
  }
  return std::unexpected(std::move(read_info.error()));
}

Result<ReplicaPtr> ReplicaManager::get_replica(const metadata::Topic* topic, std::int32_t index) const {
  if (!topic || !topic->find_partition(index)) return make_error(ErrorCode::unknown_topic_or_partition);
  if (auto replica = find({topic->id, index})) return replica;
  return make_error(is_offline({topic->id, index}) ? ErrorCode::kafka_storage_error
                                                   : ErrorCode::not_leader_or_follower);
}

ReplicaPtr ReplicaManager::find(PartitionId id) const {
  const std::shared_lock lock(replicas_mutex_);
  const auto entry = replicas_.find(id);
  return entry == replicas_.end() ? nullptr : entry->second;
}

std::vector<ReplicaPtr> ReplicaManager::get_replicas() const {
  const std::shared_lock lock(replicas_mutex_);
  std::vector<ReplicaPtr> replicas;
  replicas.reserve(replicas_.size());
  for (const auto& [id, replica] : replicas_) replicas.push_back(replica);
  return replicas;
}

std::vector<PartitionId> ReplicaManager::get_offline_replicas() const { return get_status().offline_replicas; }

Result<> ReplicaManager::apply_image(metadata::ImagePtr next_image, std::uint64_t metadata_index,
                                     const std::set<Uuid>& deleted_topics) {
  const std::lock_guard lock(log_manager_mutex_);
  if (is_stopping_) return {};
  const bool is_first_image = !applied_image_;
  if (is_first_image) {
    MQ_TRY(log_manager_.check_metadata_is_current(*next_image, metadata_index, self));
    log_manager_.report_lost_replicas(*next_image, self);
    log_manager_.remove_stray_directories(*next_image, self, deleted_topics);
    faults_.set_stray_directories(log_manager_.find_stray_replicas());
    applied_image_ = std::make_shared<metadata::Image>();
    start_time_ = clock->now();
    schedule_maintenance(false);
    schedule_maintenance(true);
    scrubber_.start_scrubbing();
    // With this generation, a copy that was made before this start is recognized as old.
    min_generation_ = std::max<std::int64_t>(generation_, next_image->find_broker(self)->generation) + 1;
    if (generation_ > 0) schedule_watermark_checkpoint();
  }
  metadata_index_ = metadata_index;
  image_.set_image(next_image);
  const metadata::ImagePtr previous_image = std::exchange(applied_image_, std::move(next_image));

  for (const metadata::Topic* topic : applied_image_->get_topics_removed_since(*previous_image)) {
    const bool may_delete = deleted_topics.contains(topic->id);
    for (std::int32_t index = 0; index < topic->size(); ++index) remove_replica(*topic, index, may_delete);
    if (may_delete) log_manager_.remove_topic_copies(*topic);
  }
  const bool has_new_defaults =
      update_effective_static_configs() || applied_image_->get_broker_configs() != previous_image->get_broker_configs();
  const std::int64_t rate =
      applied_image_->get_config(self, dependencies_.static_configs).get<"leader.replication.throttled.rate">();
  throttle.set_rate(rate == std::numeric_limits<std::int64_t>::max() ? 0 : rate);
  NewEpochs new_epochs;
  for (const metadata::Topic* topic :
       has_new_defaults ? applied_image_->get_topics() : applied_image_->get_topics_changed_since(*previous_image)) {
    const metadata::Topic* previous_topic = previous_image->find_topic(topic->id);
    const bool has_same_config = previous_topic && !has_new_defaults && previous_topic->configs == topic->configs;
    const std::int32_t first_new_index = is_first_image ? topic->size() : previous_topic ? previous_topic->size() : 0;
    apply_topic(*topic, has_same_config ? previous_topic : nullptr, first_new_index, new_epochs);
    if (previous_topic) record_isr_changes(*previous_topic, *topic);
  }
  start_fetching(std::move(new_epochs));

  // After a broker failure, this broker may have the only current high watermarks.
  const auto has_failed = [&](const auto& broker) {
    return broker.second.is_alive() && !applied_image_->is_alive(broker.first);
  };
  if (std::ranges::any_of(previous_image->get_brokers(), has_failed)) schedule_watermark_checkpoint();
  return {};
}

bool ReplicaManager::update_effective_static_configs() {
  ConfigValues extended_configs = metadata::extend_retention(*applied_image_, self, dependencies_.static_configs);
  if (extended_configs == effective_static_configs_) return false;
  for (const auto& [name, value] : extended_configs) {
    if (value == get_static_config().get_string(name)) continue;
    log::warn(
        "this broker uses {}={} instead of {}, because other brokers were started with that; to retain less, set it on "
        "most brokers",
        name, quote(value), quote(get_static_config().get_string(name)));
  }
  effective_static_configs_ = std::move(extended_configs);
  return true;
}

void ReplicaManager::record_isr_changes(const metadata::Topic& previous_topic, const metadata::Topic& current_topic) {
  for (std::int32_t index = 0; index < previous_topic.size(); ++index) {
    const metadata::Partition& old_partition = *previous_topic.partitions[index];
    const metadata::Partition& new_partition = *current_topic.partitions[index];
    if (new_partition.leader != self || old_partition.isr == new_partition.isr) continue;
    isr_expands +=
        std::ranges::count_if(new_partition.isr, [&](NodeId node) { return !contains(old_partition.isr, node); });
    for (const NodeId node : old_partition.isr) {
      if (contains(new_partition.isr, node) || !contains(new_partition.replicas, node)) continue;
      ++isr_shrinks;
      // The controller logs a fenced broker itself.
      if (!applied_image_->is_alive(node)) continue;
      log::warn("{}-{}: broker {} is out of sync; if this persists, check its log, disk and network",
                current_topic.name, index, node);
    }
  }
}

bool ReplicaManager::is_adding_replica(NodeId node, PartitionId id) const {
  const metadata::ImagePtr current_image = image_.get();
  const metadata::Partition* partition = current_image->find_partition(id);
  // The follower may have applied the reassignment first.
  return partition && !contains(partition->isr, node) &&
         !contains(partition->target_replicas.empty() ? partition->replicas : partition->original_replicas, node);
}

// Skips the partitions that are unchanged since `previous_topic`. The partitions from `first_new_index` on have just
// been created.
void ReplicaManager::apply_topic(const metadata::Topic& topic, const metadata::Topic* previous_topic,
                                 std::int32_t first_new_index, NewEpochs& new_epochs) {
  const auto config = std::make_shared<TopicConfig>(
      TopicConfig::from_configs(applied_image_->get_config(self, effective_static_configs_, &topic)));
  config->log.sync &= dependencies_.disk.is_durable();
  for (std::int32_t index = 0; index < topic.size(); ++index) {
    const metadata::Partition& partition = *topic.partitions[index];
    if (previous_topic && previous_topic->find_partition(index) == &partition) continue;
    if (!contains(partition.replicas, self)) {
      remove_replica(topic, index, true);
      continue;
    }
    if (const ReplicaPtr existing_replica = find({topic.id, index});
        existing_replica && is_offline(existing_replica->get_id()))
      close_faulty_replica(existing_replica);
    ReplicaPtr replica = find({topic.id, index});
    const bool is_new = !replica;
    if (is_new)
      replica =
          open_replica(topic, index, *config, index >= first_new_index && partition.leader_epoch == LeaderEpoch(0));
    if (!replica) continue;
    if (replica->apply_partition_state(topic.partitions[index], config)) {
      new_epochs[partition.leader].push_back({replica, partition.leader_epoch});
    }
    if (is_new) {
      const std::lock_guard lock(replicas_mutex_);
      replicas_[replica->get_id()] = replica;
    }
  }
}

// A corrupt or removed log is closed, so that open_replica() can replace it.
void ReplicaManager::close_faulty_replica(const ReplicaPtr& replica) {
  const storage::LogFault fault = replica->get_log_fault();
  if (fault != storage::LogFault::corrupt && fault != storage::LogFault::missing) return;
  unregister_replica(replica->get_id());
  log_manager_.record_fault(replica->get_name(), faults_.find_offline_reason(replica->get_id()).value_or(""));
}

void ReplicaManager::unregister_replica(PartitionId id) {
  find(id)->abandon_log();
  const std::lock_guard lock(replicas_mutex_);
  replicas_.erase(id);
}

ReplicaPtr ReplicaManager::open_replica(const metadata::Topic& topic, std::int32_t index, const TopicConfig& config,
                                        bool is_new_partition) {
  const PartitionId id{topic.id, index};
  TopicPartition name{topic.name, index};
  const metadata::Partition& partition = *topic.partitions[index];
  // A corrupt or missing log is replaced only once this replica is no longer a candidate for leader.
  const bool is_replaceable = !partition.is_eligible(self) && !contains(partition.last_known_elr, self);
  if (log_manager_.has_unopened_log(name) && log_manager_.has_lost_all_segments(name)) {
    is_replaceable ? log_manager_.rename_corrupt_directory(name, topic.id) : faults_.set_lost(id);
  }
  // Until there is a leader, the operator may put a missing directory back.
  if (!partition.leader.is_valid() && !log_manager_.has_unopened_log(name)) {
    faults_.clear_faults(id);
    return nullptr;
  }

  auto opened_log = log_manager_.open(name, topic.id, config.log);
  // During a full cluster start, the recorded leader may have lost its log too.
  const bool has_proven_leader = partition.leader.is_valid() && clock->now() - start_time_ >= session_timeout;
  if (get_error_code(opened_log) == ErrorCode::corrupt_data && is_replaceable && has_proven_leader) {
    if (!is_offline(id)) log::error("{}: {}", name.to_string(), opened_log.error().message);
    log_manager_.rename_corrupt_directory(name, topic.id);
    opened_log = log_manager_.open(name, topic.id, config.log);
  }
  if (!opened_log) {
    const char* recovery_hint =
        "; if no other replica can lead, replace the directory by a copy from `mq dump-log --salvage-to`";
    faults_.set_offline(id,
                        fmt::format("{} is offline on this broker: {}{}", name.to_string(), opened_log.error().message,
                                    opened_log.error().code == ErrorCode::corrupt_data ? recovery_hint : ""));
    return nullptr;
  }
  faults_.clear_faults(id);
  have_watermarks_changed = true;
  ReplicaHost& host = *this;
  return std::make_shared<Replica>(host, id, std::move(name), std::move(opened_log->log), opened_log->high_watermark,
                                   is_new_partition);
}

void ReplicaManager::remove_replica(const metadata::Topic& topic, std::int32_t index, bool may_delete) {
  const PartitionId id{topic.id, index};
  if (find(id)) {
    unregister_replica(id);
  } else if (!is_offline(id)) {
    return;
  }
  may_delete ? log_manager_.remove_log({topic.name, index}) : log_manager_.rename_stray_directory({topic.name, index});
  faults_.clear_faults(id);
  have_watermarks_changed = true;
}

void ReplicaManager::start_fetching(NewEpochs new_epochs) {
  for (auto& [leader, assignments] : new_epochs) {
    std::shared_ptr<ReplicaFetcher>& fetcher = fetchers_[leader];
    env::Loop& loop = *dependencies_.loops[leader.value % dependencies_.loops.size()];
    if (!fetcher) fetcher = std::make_shared<ReplicaFetcher>(loop, get_pool(), dependencies_.route_to(leader));
    fetcher->add_partitions(std::move(assignments));
  }
}

void ReplicaManager::schedule_isr_check(ReplicaPtr replica) {
  const std::lock_guard lock(isr_check_mutex_);
  isr_check_queue_.push_back(std::move(replica));
  if (isr_check_queue_.size() > 1) return;
  dependencies_.loops.front()->post([this] {
    dependencies_.loops.front()->post_after(isr_check_interval, [this] {
      std::vector<ReplicaPtr> due_replicas;
      {
        const std::lock_guard queue_lock(isr_check_mutex_);
        due_replicas.swap(isr_check_queue_);
      }
      for (const ReplicaPtr& entry : due_replicas) entry->check_isr_and_timeouts();
    });
  });
}

// Checkpoints have their own round, so that a long compaction does not delay them. That round then applies retention
// too.
void ReplicaManager::schedule_maintenance(bool runs_cleaner) {
  const Millis interval = !runs_cleaner ? checkpoint_interval
                                        : std::min(get_static_config().get<"log.retention.check.interval.ms">(),
                                                   get_static_config().get<"log.cleaner.backoff.ms">());
  const auto run_round = [this, runs_cleaner] {
    if (is_stopping_) return;
    using enum storage::MaintenanceScope;
    const auto scope = runs_cleaner ? compaction : is_cleaner_running_ ? retention : checkpoints;
    if (runs_cleaner) is_cleaner_running_ = true;
    run_log_maintenance(get_pool(), get_replicas(), scope, [this, runs_cleaner] {
      if (runs_cleaner) {
        is_cleaner_running_ = false;
      } else {
        flush_scheduler_.maintain_write_ahead_log();
        retry_offline_replicas();
        probe_unwritable_replicas();
        store_watermarks();
      }
      schedule_maintenance(runs_cleaner);
    });
  };
  env::Loop& loop = *dependencies_.loops.front();
  loop.post([this, &loop, interval, run_round] {
    loop.post_after(interval, [this, run_round] { get_pool().post(run_round); });
  });
}

// Retries replicas whose creation failed, as on a full disk, and replaces corrupt replicas.
void ReplicaManager::retry_offline_replicas() {
  const std::lock_guard lock(log_manager_mutex_);
  if (is_stopping_) return;
  std::set<Uuid> topics;
  for (const PartitionId id : get_offline_replicas()) topics.insert(id.topic);
  NewEpochs new_epochs;
  for (const Uuid id : topics)
    apply_topic(*applied_image_->find_topic(id), nullptr, applied_image_->find_topic(id)->size(), new_epochs);
  start_fetching(std::move(new_epochs));
  faults_.set_stray_directories(log_manager_.find_stray_replicas());
}

void ReplicaManager::probe_unwritable_replicas() {
  const std::lock_guard lock(log_manager_mutex_);
  for (const PartitionId id : get_status().unwritable_replicas) {
    const ReplicaPtr replica = find(id);
    const std::size_t byte_count = replica ? replica->get_due_probe_size() : 0;
    if (byte_count == 0 || !log_manager_.probe_write(replica->get_name(), byte_count)) continue;
    log::info("{} can be written again", replica->get_name().to_string());
    replica->record_probe_success([&] { faults_.clear_write_error(id); });
  }
}

void ReplicaManager::checkpoint_watermarks(Job on_complete) {
  get_pool().post([this, on_complete = std::move(on_complete)]() mutable {
    store_watermarks();
    on_complete();
  });
}

void ReplicaManager::schedule_watermark_checkpoint() {
  if (is_store_scheduled_.exchange(true)) return;
  env::Loop& loop = *dependencies_.loops.front();
  loop.post([this, &loop] {
    const std::shared_lock lock(replicas_mutex_);
    loop.post_after(store_delay_per_replica * replicas_.size(), [this] {
      get_pool().post([this] {
        is_store_scheduled_ = false;
        if (!is_stopping_) store_watermarks();
      });
    });
  });
}

void ReplicaManager::store_watermarks() {
  const std::lock_guard lock(log_manager_mutex_);
  if (!applied_image_) return;
  const bool has_newer_metadata = log_manager_.get_stored_watermarks().metadata_index != metadata_index_;
  if (!have_watermarks_changed.exchange(false) && !has_newer_metadata) return;
  WatermarkFile file{.generation = min_generation_,
                     .metadata_index = metadata_index_,
                     .write_time = clock->get_wall_time(),
                     .boot_id = dependencies_.disk.get_boot_id()};
  bool has_unverified_candidate = false;
  for (const ReplicaPtr& replica : get_replicas()) {
    file.watermarks[replica->get_name()] = {replica->get_id().topic, replica->get_offsets().high_watermark};
    has_unverified_candidate |= replica->is_unverified_candidate();
  }
  if (has_unverified_candidate && previous_down_peers) {
    file.down_peers = previous_down_peers;  // The next process has to verify that replica.
  } else if (!is_closed_) {
    file.down_peers.emplace();
    for (const auto& [id, broker] : applied_image_->get_brokers()) {
      if (!broker.is_alive()) file.down_peers->emplace(id, broker.epoch);
    }
  }
  if (const auto store_result = log_manager_.store_watermarks(std::move(file)); !store_result) {
    if (!std::exchange(has_store_failed_, true)) log::warn("{}", store_result.error().message);
    have_watermarks_changed = true;
    return;
  }
  has_store_failed_ = false;
  const std::int64_t generation = log_manager_.get_stored_watermarks().generation;
  if (generation_.exchange(generation) != generation) dependencies_.on_status_change();
}

void ReplicaManager::close(Callback<Result<>> on_complete) {
  is_stopping_ = true;
  get_pool().post([this, on_complete = std::move(on_complete)]() mutable {
    const std::lock_guard lock(log_manager_mutex_);
    close_replicas(get_pool(), dependencies_.disk, dependencies_.directory, get_replicas(),
                   [this, on_complete = std::move(on_complete)](Result<> replica_result) mutable {
                     std::unique_lock close_lock(log_manager_mutex_);
                     const Result<> log_manager_result = log_manager_.close();
                     close_lock.unlock();
                     is_closed_ = true;
                     have_watermarks_changed = true;
                     store_watermarks();
                     on_complete(replica_result ? log_manager_result : replica_result);
                   });
  });
}

}  // namespace mq::replication
