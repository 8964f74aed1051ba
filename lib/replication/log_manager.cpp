#include "replication/log_manager.h"

#include <ranges>

#include "base/log.h"
#include "base/text.h"
#include "replication/disk_work.h"

namespace mq::replication {
namespace {

constexpr std::string_view deleted_suffix = ".deleted";

bool is_segment(const env::DirectoryEntry& entry) { return entry.name.ends_with(storage::suffix::log); }

// Matches only names that rename_log_directory() generates, not a name that an operator has chosen.
bool is_deleted_directory(std::string_view name) {
  const auto parts = split_text(name, '.');
  return name.ends_with(deleted_suffix) && parts.size() >= 3 && Uuid::parse(parts[parts.size() - 2]);
}

Result<> remove_log_directory(env::Disk& disk, const env::Path& directory) {
  for (const env::DirectoryEntry& entry : disk.list_directory(directory).value_or({})) {
    if (!is_segment(entry)) continue;
    const env::Path path = directory + '/' + entry.name;
    if (const auto file = disk.open(path, env::OpenMode::update); file && disk.remove(path)) (*file)->release_blocks();
  }
  return disk.remove(directory);
}

}  // namespace

LogManager::LogManager(env::Disk& disk, env::Clock& clock, env::Executor& pool, env::Path directory,
                       std::size_t max_open_files, std::uint64_t write_ahead_log_bytes,
                       const env::ClockSkew& clock_skew)
    : disk_(disk),
      pool_(pool),
      directory_(std::move(directory)),
      file_cache_(disk, max_open_files),
      write_ahead_log_(disk, clock, storage::get_write_ahead_directory(directory_), write_ahead_log_bytes),
      context_{.disk = disk,
               .clock = clock,
               .files = file_cache_,
               .write_ahead_log = &write_ahead_log_,
               .clock_skew = &clock_skew},
      retained_copies_(disk, directory_) {}

Result<> LogManager::load_watermarks() {
  stored_watermark_file_ = MQ_TRY(WatermarkFile::read(disk_, directory_));
  return {};
}

Result<std::vector<TopicPartition>> LogManager::list_partitions() {
  std::vector<TopicPartition> names;
  for (const env::DirectoryEntry& entry : MQ_TRY(disk_.list_directory(directory_))) {
    if (!entry.is_directory) continue;
    if (is_deleted_directory(entry.name)) schedule_removal(directory_ + '/' + entry.name);
    retained_copies_.add_copy(entry.name);
    if (auto name = parse_directory_name(entry.name)) names.push_back(std::move(*name));
  }
  return names;
}

void LogManager::recover_logs(RecoveryOptions recovery, Callback<Result<std::vector<PartitionId>>> on_complete) {
  auto incomplete_logs = storage::replay_write_ahead_log(disk_, context_.clock, directory_);
  if (!incomplete_logs) return on_complete(make_error(incomplete_logs.error()));
  auto names = list_partitions();
  if (!names) return on_complete(make_error(names.error()));
  for (const TopicPartition& name : *names) recovered_logs_[name];

  const std::size_t partition_count = names->size();
  const auto open_log = [this, recovery, names = std::move(*names)](std::size_t index) {
    const TopicPartition& name = names[index];
    const auto watermark_entry = stored_watermark_file_.watermarks.find(name);
    const Offset known_synced_offset =
        watermark_entry == stored_watermark_file_.watermarks.end() || recovery.has_lost_unsynced_data
            ? Offset{}
            : watermark_entry->second.offset;
    auto& log = recovered_logs_.at(name) = storage::Log::open(context_, get_partition_path(name), recovery.config,
                                                              known_synced_offset, &recovery.stop_flag);
    if (get_error_code(log) != ErrorCode::corrupt_data) return;
    // An old copy of the directory is short rather than corrupt, which find_lost_replicas() reports.
    const auto sync_mark =
        storage::LogDirectory(disk_, get_partition_path(name)).read_state<storage::SyncMark>(storage::SyncMark::file);
    if (sync_mark && sync_mark->value_or(storage::SyncMark{}).end < known_synced_offset) {
      log = storage::Log::open(context_, get_partition_path(name), recovery.config, Offset{}, &recovery.stop_flag);
    }
  };
  run_in_parallel(
      pool_, partition_count, open_log,
      [this, recovery, incomplete_logs = std::move(*incomplete_logs), on_complete = std::move(on_complete)]() mutable {
        if (recovery.stop_flag) return on_complete(make_error(ErrorCode::cancelled));
        on_complete(lost_replicas_ = find_lost_replicas(recovery, incomplete_logs));
      });
}

std::vector<PartitionId> LogManager::find_lost_replicas(
    const RecoveryOptions& recovery, const std::vector<storage::IncompleteLog>& incomplete_logs) const {
  std::vector<PartitionId> lost_replicas;
  for (const auto& [name, watermark] : stored_watermark_file_.watermarks) {
    const auto log_entry = recovered_logs_.find(name);
    const bool is_missing =
        log_entry == recovered_logs_.end() || get_error_code(log_entry->second) == ErrorCode::not_found;
    // After a crash with log.sync=false every replica may have lost records, and one of them must still lead.
    if (!is_missing && (!log_entry->second || recovery.has_lost_unsynced_data)) continue;
    if (watermark.offset > (is_missing ? Offset(0) : (*log_entry->second)->get_log_end_offset())) {
      lost_replicas.push_back({watermark.topic, name.partition});
    }
  }
  for (const auto& [directory_name, topic_id, expected_end_offset] : incomplete_logs) {
    const auto name = parse_directory_name(directory_name);
    if (!name) continue;
    const auto log_entry = recovered_logs_.find(*name);
    if (log_entry == recovered_logs_.end() || !log_entry->second ||
        (*log_entry->second)->get_log_end_offset() < expected_end_offset) {
      lost_replicas.push_back({topic_id, name->partition});
    }
  }
  // Unless the machine has restarted, the segments hold all that the write-ahead log held.
  if (recovery.has_lost_write_ahead_log && stored_watermark_file_.boot_id != disk_.get_boot_id()) {
    for (const auto& [name, watermark] : stored_watermark_file_.watermarks)
      lost_replicas.push_back({watermark.topic, name.partition});
  }
  std::ranges::sort(lost_replicas);
  lost_replicas.erase(std::ranges::unique(lost_replicas).begin(), lost_replicas.end());
  return lost_replicas;
}

void LogManager::report_lost_replicas(const metadata::Image& image, NodeId own_node_id) const {
  for (const auto& [name, watermark] : stored_watermark_file_.watermarks) {
    const PartitionId id{watermark.topic, name.partition};
    const metadata::Partition* partition =
        std::ranges::binary_search(lost_replicas_, id) ? image.find_partition(id) : nullptr;
    if (!partition || !metadata::contains(partition->replicas, own_node_id)) continue;
    log::error(
        "{} has lost records: its high watermark was {}. It is restored from another replica; if there is none, the "
        "partition stays offline until `mq topic elect --unclean` accepts the loss",
        name.to_string(), watermark.offset);
  }
}

Result<> LogManager::check_metadata_is_current(const metadata::Image& image, std::uint64_t metadata_index,
                                               NodeId own_node_id) const {
  const auto make_rollback_error = [](std::string_view reason) {
    return make_error(
        ErrorCode::diverged,
        "the metadata of the cluster has been rolled back: {}. This node's data is unchanged. To continue from "
        "it, stop all nodes and run `mq broker --recover-quorum` here",
        reason);
  };
  if (stored_watermark_file_.metadata_index >= metadata_index) {
    return make_rollback_error(fmt::format("it ends at index {}, but this node had applied index {} before it started",
                                           metadata_index, stored_watermark_file_.metadata_index));
  }
  for (const auto& [name, log] : recovered_logs_) {
    const metadata::Partition* partition =
        log ? image.find_partition({(*log)->get_topic_id(), name.partition}) : nullptr;
    // A registration starts a new epoch in each partition that the broker leads.
    if (!partition || (*log)->get_last_epoch() < partition->leader_epoch + (partition->leader == own_node_id ? 0 : 1))
      continue;
    return make_rollback_error(
        fmt::format("it would start leader epoch {} of {}, which already has records of epoch {}",
                    partition->leader_epoch, name.to_string(), (*log)->get_last_epoch()));
  }
  return {};
}

void LogManager::remove_stray_directories(const metadata::Image& image, NodeId own_node_id,
                                          const std::set<Uuid>& deleted_topics) {
  for (env::Path& path : retained_copies_.take_topic_copies(deleted_topics)) schedule_removal(std::move(path));
  std::vector<PartitionId> stray_ids;
  std::vector<TopicPartition> stray_partitions;
  for (const auto& [name, log] : recovered_logs_) {
    const metadata::Topic* topic = image.find_topic(name.topic);
    const metadata::Partition* partition = topic ? topic->find_partition(name.partition) : nullptr;
    Uuid id = log ? (*log)->get_topic_id() : read_topic_id(disk_, get_partition_path(name));
    if (!log && stored_watermark_file_.watermarks.contains(name) && !deleted_topics.contains(id))
      id = stored_watermark_file_.watermarks.at(name).topic;
    if (!partition || !metadata::contains(partition->replicas, own_node_id) || (id.is_valid() && id != topic->id)) {
      stray_partitions.push_back(name);
      stray_ids.push_back({id, name.partition});
    }
  }
  for (const auto& [name, id] : std::views::zip(stray_partitions, stray_ids)) {
    const auto& log = recovered_logs_.at(name);
    const metadata::Partition* partition = image.find_partition(id);
    const bool was_reassigned = partition && metadata::contains(partition->former_replicas, own_node_id);
    if (was_reassigned || deleted_topics.contains(id.topic) || (log && (*log)->get_size_bytes() == 0)) {
      remove_log(name);
    } else if (get_error_code(log) == ErrorCode::not_found) {
      recovered_logs_.erase(name);  // The directory is not a log, so it may belong to another program.
    } else {
      rename_stray_directory(name);
    }
  }
}

bool LogManager::has_unopened_log(const TopicPartition& name) const {
  const auto log_entry = recovered_logs_.find(name);
  return log_entry != recovered_logs_.end() && get_error_code(log_entry->second) != ErrorCode::not_found;
}

bool LogManager::has_lost_all_segments(const TopicPartition& name) {
  const auto entries = disk_.list_directory(get_partition_path(name));
  return entries ? std::ranges::none_of(*entries, is_segment) : entries.error().code == ErrorCode::not_found;
}

void LogManager::record_fault(const TopicPartition& name, std::string fault) {
  recovered_logs_[name] = make_error(Error{ErrorCode::corrupt_data, std::move(fault)});
}

Result<LogManager::OpenedLog> LogManager::open(const TopicPartition& name, Uuid topic,
                                               const storage::LogConfig& config) {
  // The operator may have put a directory at this path since the broker started.
  if (!recovered_logs_.contains(name) && disk_.list_directory(get_partition_path(name))) {
    auto log = storage::Log::open(context_, get_partition_path(name), config, Offset{});
    if (get_error_code(log) == ErrorCode::io_error || get_error_code(log) == ErrorCode::disk_full)
      return make_error(log.error());
    recovered_logs_[name] = std::move(log);
  }
  if (const auto log_entry = recovered_logs_.find(name); log_entry != recovered_logs_.end()) {
    auto& log = log_entry->second;
    if (log && (*log)->get_topic_id() == topic) {
      OpenedLog opened_log{std::move(*log), stored_watermark_file_.watermarks.contains(name)
                                                ? stored_watermark_file_.watermarks.at(name).offset
                                                : Offset{}};
      recovered_logs_.erase(log_entry);
      return opened_log;
    }
    if (log)
      return make_error(ErrorCode::corrupt_data, "{} contains a topic with the same name and another topic id",
                        quote(get_partition_path(name)));
    if (log.error().code != ErrorCode::not_found) return make_error(ErrorCode::corrupt_data, "{}", log.error().message);
    // A crash leaves no subdirectory in a log directory, so the operator must have created it.
    const auto entries = disk_.list_directory(get_partition_path(name)).value_or({});
    if (std::ranges::any_of(entries, &env::DirectoryEntry::is_directory)) {
      return make_error(ErrorCode::corrupt_data, "{} contains a directory instead of a log",
                        quote(get_partition_path(name)));
    }
    has_unsynced_removal_ = true;
    MQ_TRY(disk_.remove(get_partition_path(name)));
    recovered_logs_.erase(log_entry);
  }
  // A power failure must restore neither the directory nor the write-ahead entries of an earlier log of this name.
  if (has_unsynced_removal_) MQ_TRY(disk_.sync_directory(directory_));
  has_unsynced_removal_ = false;
  MQ_TRY(write_ahead_log_.sync_discards(name.to_string()));
  // An earlier log's high watermark would make the new log appear corrupt after a crash. One write covers all
  // deleted logs, because many may be recreated together.
  if (stored_watermark_file_.watermarks.contains(name)) {
    WatermarkFile remaining_file = stored_watermark_file_;
    std::erase_if(remaining_file.watermarks, [&](const auto& entry) {
      return entry.first == name || removed_logs_.contains(entry.first) ||
             (entry.first.topic == name.topic && entry.second.topic != topic);
    });
    MQ_TRY(remaining_file.write(disk_, directory_));
    stored_watermark_file_ = std::move(remaining_file);
    removed_logs_.clear();
  }
  return OpenedLog{MQ_TRY(storage::Log::create(context_, get_partition_path(name), topic, config)), Offset{}};
}

Result<env::Path> LogManager::rename_log_directory(const TopicPartition& name, std::string_view suffix, Uuid topic) {
  if (const auto log_entry = recovered_logs_.find(name); log_entry != recovered_logs_.end() && log_entry->second)
    (*log_entry->second)->abandon_directory();
  const std::string new_name = storage::format_copy_name(name.to_string(), context_.clock.generate_uuid(), suffix);
  env::Path path = directory_ + '/' + new_name;
  // A directory that is kept gets all its records, unless its disk has failed.
  if (suffix != deleted_suffix) std::ignore = write_ahead_log_.release_segments(name.to_string());
  const auto rename_result = disk_.rename(get_partition_path(name), path);
  if (!rename_result && rename_result.error().code != ErrorCode::not_found) {
    log::error("{}", rename_result.error().message);
    recovered_logs_[name] = make_error(rename_result.error());  // Prevents the creation of a new log at that path.
  } else {
    recovered_logs_.erase(name);
    write_ahead_log_.discard_entries(name.to_string());
    has_unsynced_removal_ = true;
  }
  if (!rename_result) return make_error(rename_result.error());
  retained_copies_.add_copy(new_name, topic);
  return path;
}

void LogManager::remove_log(const TopicPartition& name) {
  auto path = rename_log_directory(name, deleted_suffix);
  if (!path) return;
  removed_logs_.insert(name);
  schedule_removal(std::move(*path));
}

void LogManager::rename_corrupt_directory(const TopicPartition& name, Uuid topic) {
  if (const auto path = rename_log_directory(name, RetainedCopies::corrupt_suffix, topic)) {
    log::warn("recreating {}; its corrupt directory is kept as {}", name.to_string(), quote(*path));
  }
}

void LogManager::rename_stray_directory(const TopicPartition& name) {
  if (const auto path = rename_log_directory(name, RetainedCopies::stray_suffix)) {
    log::warn("{} is not assigned to this broker; its directory is kept as {}", name.to_string(), quote(*path));
  }
}

void LogManager::remove_topic_copies(const metadata::Topic& deleted_topic) {
  for (env::Path& path : retained_copies_.take_topic_copies(deleted_topic.id, deleted_topic.name))
    schedule_removal(std::move(path));
}

Result<> LogManager::probe_write(const TopicPartition& name, std::size_t byte_count) {
  const env::Path directory = get_partition_path(name);
  const std::vector<env::DirectoryEntry> entries = MQ_TRY(disk_.list_directory(directory));
  // The probe writes at the size of the active segment, because a limit on the file size rejects only such a write.
  const auto last_segment = std::ranges::find_last_if(entries, is_segment);
  const std::uint64_t position =
      last_segment.empty() ? 0 : MQ_TRY(disk_.get_file_size(directory + '/' + last_segment.front().name));
  const env::Path path = directory + "/write-probe";
  const auto write_result =
      MQ_TRY(disk_.open(path, env::OpenMode::replace))->write(position, std::string(byte_count, 'x'));
  MQ_TRY(disk_.remove(path));
  return write_result;
}

void LogManager::schedule_removal(env::Path path) {
  pool_.post([this, path = std::move(path)] {
    std::ignore = write_ahead_log_.sync_entries();  // So that a replay does not restore the deleted records.
    // The rename must be durable first, or a crash could restore the old name with files missing.
    auto remove_result = disk_.sync_directory(directory_);
    if (remove_result) remove_result = remove_log_directory(disk_, path);
    if (!remove_result) log::warn("{}", remove_result.error().message);
  });
}

Result<> LogManager::store_watermarks(WatermarkFile file) {
  removed_logs_.clear();
  for (const auto& [name, log] : recovered_logs_) {
    if (stored_watermark_file_.watermarks.contains(name))
      file.watermarks.emplace(name, stored_watermark_file_.watermarks.at(name));
  }
  file.generation = std::max(file.generation, stored_watermark_file_.generation +
                                                  (file.watermarks == stored_watermark_file_.watermarks ? 0 : 1));
  const Timestamp write_time = std::exchange(file.write_time, stored_watermark_file_.write_time);
  if (file == stored_watermark_file_) return {};
  file.write_time = write_time;
  MQ_TRY(file.write(disk_, directory_));
  stored_watermark_file_ = std::move(file);
  return {};
}

Result<> LogManager::close() {
  for (const auto& [name, log] : recovered_logs_) {
    if (log && *log) MQ_TRY((*log)->close());
  }
  return write_ahead_log_.close();
}

}  // namespace mq::replication
