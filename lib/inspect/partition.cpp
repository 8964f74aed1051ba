#include "inspect/partition.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/json.h"
#include "base/text.h"
#include "inspect/kafka_swaps.h"
#include "record/legacy_message.h"
#include "storage/log_directory.h"

namespace mq::inspect {
namespace {

using storage::SegmentFileName;

std::string_view get_base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Accepts "orders-3", and "node-1" of a local cluster. Rejects "metadata" and directories that have been renamed for
// quarantine or deletion.
bool may_hold_partitions(const env::DirectoryEntry& entry) {
  const std::size_t dash_index = entry.name.rfind('-');
  return entry.is_directory && dash_index != std::string::npos &&
         parse_integer<std::uint32_t>(entry.name.substr(dash_index + 1));
}

Result<> find_partitions(env::Disk& disk, const env::Path& directory, int depth, std::vector<Target>& targets) {
  const auto entries = disk.list_directory(directory);
  // A broker has just deleted the directory.
  if (depth > 0 && get_error_code(entries) == ErrorCode::not_found) return {};
  const bool is_partition = std::ranges::any_of(MQ_TRY(entries), [](const env::DirectoryEntry& entry) {
    return !entry.is_directory && (SegmentFileName::parse(entry.name) || entry.name == storage::metadata_file ||
                                   (entry.name.starts_with('0') && entry.name.ends_with(metadata_snapshot_suffix)));
  });
  if (is_partition) targets.push_back({directory, "", depth > 0});
  if (is_partition || depth == 2) return {};
  for (const env::DirectoryEntry& entry : *entries) {
    if (may_hold_partitions(entry)) MQ_TRY(find_partitions(disk, directory + '/' + entry.name, depth + 1, targets));
  }
  return {};
}

bool starts_with_legacy_message(env::Disk& disk, const Partition& partition) {
  const auto first_log_name = std::ranges::find_if(
      partition.file_names, [](std::string_view name) { return name.ends_with(storage::suffix::log); });
  if (first_log_name == partition.file_names.end()) return false;
  const auto log_file = disk.open(partition.get_file_path(*first_log_name), env::OpenMode::read);
  std::array<char, record::min_legacy_message_size> header{};
  return log_file && (*log_file)->read(0, header) == header.size() &&
         record::parse_legacy_header({header.data(), header.size()});
}

Result<> read_state_files(env::Disk& disk, Partition& partition) {
  const storage::LogDirectory directory(disk, partition.directory);
  partition.recovery_point = MQ_TRY(directory.read_checkpoint(storage::Checkpoint::durable_file));
  const auto hint_checkpoint = MQ_TRY(directory.read_checkpoint(storage::Checkpoint::hint_file));
  partition.log_state = directory.read_state<storage::PersistentLogState>(storage::PersistentLogState::file)
                            .value_or(std::nullopt)
                            .value_or(storage::PersistentLogState{});
  partition.sync_mark = directory.read_state<storage::SyncMark>(storage::SyncMark::file).value_or(std::nullopt);
  partition.swap = directory.read_state<storage::Swap>(storage::Swap::file).value_or(std::nullopt);
  for (auto entries = MQ_TRY(disk.list_directory(partition.directory)); env::DirectoryEntry& entry : entries) {
    partition.file_names.push_back(std::move(entry.name));
  }

  // Kafka creates leader-epoch-checkpoint with the directory, and mq with the first indexes. Kafka has no such file for
  // message formats 0 and 1, which mq never writes.
  const bool is_new_partition = partition.has_file(storage::metadata_file) &&
                                !partition.has_file(storage::epochs_file) &&
                                !starts_with_legacy_message(disk, partition);
  if (const auto& latest_checkpoint = hint_checkpoint ? hint_checkpoint : partition.recovery_point) {
    partition.indexed_segment = latest_checkpoint->segment;
    partition.indexed_end = latest_checkpoint->end;
  } else if (is_new_partition || partition.has_file(storage::Checkpoint::hint_file)) {
    partition.indexed_segment = partition.indexed_end = Offset(0);
  }
  partition.is_mq = partition.indexed_end != Partition{}.indexed_end;
  return {};
}

// Lists the segments that the broker will have after it completes any operation that a crash interrupted.
Result<> list_segments(env::Disk& disk, Partition& partition) {
  for (const std::string& file_name : partition.file_names) {
    const auto name = SegmentFileName::parse(file_name);
    if (!name || name->suffix != storage::suffix::log || name->base < partition.log_state.first_segment) continue;
    SegmentFiles segment{name->base, partition.get_file_path(file_name),
                         partition.get_file_path(SegmentFileName{name->base}.to_string())};
    if (const auto& swap = partition.swap; swap && name->base >= swap->base && name->base < swap->end) {
      if (name->base > swap->base) continue;
      if (partition.has_file(file_name + std::string(storage::suffix::cleaned)))
        segment.log += storage::suffix::cleaned;
    }
    partition.segments.push_back(std::move(segment));
  }
  MQ_TRY(apply_kafka_swaps(disk, partition));
  partition.end_segment_index = partition.segments.size();
  return {};
}

void select_file(Partition& partition, const std::string& file) {
  const std::string_view kind = get_file_kind(file);
  const std::string stem = file.substr(0, file.rfind(kind));
  const bool is_log = Target{"", file}.is_log();
  const env::Path log_path = partition.get_file_path(is_log ? file : stem + std::string(storage::suffix::log));
  const auto segment = std::ranges::find(partition.segments, log_path, &SegmentFiles::log);
  partition.first_segment_index = segment == partition.segments.end() ? 0 : segment - partition.segments.begin();
  partition.end_segment_index = partition.first_segment_index + 1;
  if (segment != partition.segments.end()) return;
  partition.is_metadata_snapshot = kind == metadata_snapshot_suffix;
  partition.is_complete_snapshot = partition.is_metadata_snapshot && !file.contains(".part");
  if (partition.is_metadata_snapshot) {
    partition.segments = {{Offset(0), log_path, log_path}};
  } else {
    partition.segments = {
        {SegmentFileName::parse(file).value_or(SegmentFileName{}).base, log_path, partition.get_file_path(stem)}};
  }
  partition.recovery_point.reset();
  partition.sync_mark.reset();
  partition.log_start = Offset(0);  // The file is not part of the log, and was requested by name.
}

// Must run before any segment is listed, so that the logs of a running broker reach the checkpointed offsets.
void add_checkpoints(env::Disk& disk, std::vector<Target>& targets) {
  std::map<env::Path, DirectoryCheckpoints> checkpoints_by_directory;
  const auto find_checkpoint = [&](const env::Path& path) -> const PartitionCheckpoint* {
    const auto [entry, is_new] = checkpoints_by_directory.try_emplace(env::get_parent_path(path));
    if (is_new) entry->second = read_directory_checkpoints(disk, entry->first);
    const auto checkpoint_entry = entry->second.find(get_base_name(path));
    return checkpoint_entry == entry->second.end() ? nullptr : &checkpoint_entry->second;
  };
  for (Target& target : targets) {
    const PartitionCheckpoint* checkpoint = find_checkpoint(target.directory);
    // The path may be "." or a symbolic link into the data directory.
    if (std::error_code error; !checkpoint) {
      const env::Path canonical_path = std::filesystem::canonical(target.directory, error);
      if (!error) checkpoint = find_checkpoint(canonical_path);
    }
    if (checkpoint) target.checkpoint = *checkpoint;
  }
}

void apply_checkpoint(env::Disk& disk, Partition& partition, const PartitionCheckpoint& checkpoint) {
  partition.log_start = std::max(partition.log_state.start, checkpoint.log_start);
  if (checkpoint.durable_end <= partition.log_state.invalidated_high_watermark) return;
  const auto topic_id =
      disk.read_file(partition.get_file_path(storage::metadata_file)).and_then(storage::parse_partition_metadata);
  if (!checkpoint.topic_id.is_valid() || topic_id == checkpoint.topic_id)
    partition.durable_end = checkpoint.durable_end;
}

}  // namespace

std::string Finding::to_string() const {
  return fmt::format("{}: byte {}: {}", escape_unprintable(file), position, message);
}

std::string_view get_file_kind(std::string_view name) {
  using namespace storage;
  for (const std::string_view kind :
       {suffix::log, OffsetEntry::suffix, TimeEntry::suffix, AbortedTransaction::suffix, suffix::snapshot, suffix::torn,
        epochs_file, metadata_file, Checkpoint::durable_file, Checkpoint::hint_file, PersistentLogState::file,
        SyncMark::file, metadata_snapshot_suffix}) {
    for (const std::string_view extra_suffix : {"", ".deleted", ".cleaned", ".swap", ".bak", ".part"}) {
      if (name.ends_with(std::string(kind).append(extra_suffix))) return kind;
    }
  }
  return {};
}

bool Target::is_log() const {
  const std::string_view kind = get_file_kind(file);
  return file.empty() || kind == storage::suffix::log || kind == storage::suffix::torn ||
         kind == metadata_snapshot_suffix;
}

Result<std::vector<Target>> find_targets(env::Disk& disk, std::span<const env::Path> paths) {
  std::vector<Target> targets;
  for (env::Path path : paths) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (disk.list_directory(path)) {
      const std::size_t previous_count = targets.size();
      MQ_TRY(find_partitions(disk, path, 0, targets));
      if (targets.size() == previous_count && !disk.open(path + "/meta.properties", env::OpenMode::read)) {
        return make_error(ErrorCode::bad_input, "{} is neither a partition directory nor a data directory",
                          quote(path));
      }
      continue;
    }
    if (const auto file = MQ_TRY(disk.open(path, env::OpenMode::read)); get_file_kind(get_base_name(path)).empty()) {
      return make_error(ErrorCode::bad_input,
                        "unknown file type of {}: expected a name that ends in .log, .index, .timeindex, .txnindex, "
                        ".snapshot or .checkpoint, or is leader-epoch-checkpoint",
                        quote(path));
    }
    targets.push_back({env::get_parent_path(path), std::string(get_base_name(path))});
  }
  add_checkpoints(disk, targets);
  return targets;
}

void add_bootstrap_snapshots(env::Disk& disk, std::vector<Target>& targets) {
  std::vector<Target> snapshots;
  for (const Target& target : targets) {
    if (!target.is_discovered || get_base_name(target.directory) != metadata_partition_name) continue;
    const Target snapshot{env::get_parent_path(target.directory), "bootstrap.checkpoint", true};
    if (get_error_code(disk.open(snapshot.get_path(), env::OpenMode::read)) != ErrorCode::not_found)
      snapshots.push_back(snapshot);
  }
  targets.append_range(snapshots);
}

Result<Partition> Partition::open(env::Disk& disk, const Target& target, bool is_live_partition) {
  Partition partition{.directory = target.directory, .is_live_partition = is_live_partition};
  MQ_TRY(read_state_files(disk, partition));
  MQ_TRY(list_segments(disk, partition));
  apply_checkpoint(disk, partition, target.checkpoint);
  if (target.first_unreplayed_offset.is_valid()) {
    partition.durable_end = std::min(partition.durable_end, target.first_unreplayed_offset);
    if (partition.sync_mark && partition.sync_mark->end > target.first_unreplayed_offset) partition.sync_mark.reset();
  }
  if (!target.file.empty()) select_file(partition, target.file);
  return partition;
}

std::string_view Partition::get_name() const { return get_base_name(directory); }

TopicPartition Partition::get_topic_partition() const {
  const std::size_t dash_index = get_name().rfind('-');
  const auto partition_index = parse_integer<std::int32_t>(get_name().substr(dash_index + 1));
  return {std::string(partition_index ? get_name().substr(0, dash_index) : get_name()), partition_index.value_or(0)};
}

bool Partition::has_file(std::string_view name) const { return std::ranges::binary_search(file_names, name); }

std::size_t Partition::find_segment_index(Offset offset) const {
  std::size_t segment_index = first_segment_index;
  while (segment_index + 1 < end_segment_index && segments[segment_index + 1].base <= offset) ++segment_index;
  return segment_index;
}

std::uint64_t Partition::get_size_bytes(env::Disk& disk) const {
  std::uint64_t total_size = 0;
  for (std::size_t segment_index = first_segment_index; segment_index < end_segment_index; ++segment_index) {
    if (const auto log_file = disk.open(segments[segment_index].log, env::OpenMode::read))
      total_size += (*log_file)->size().value_or(0);
  }
  return total_size;
}

std::vector<storage::EpochStart> Partition::read_leader_epochs(env::Disk& disk) const {
  const std::string text = disk.read_file(get_file_path(storage::epochs_file)).value_or("");
  return storage::parse_epochs(text).value_or(std::vector<storage::EpochStart>{});
}

}  // namespace mq::inspect
