#include "storage/write_ahead_replay.h"

#include "base/log.h"
#include "base/text.h"
#include "storage/leader_epoch_cache.h"
#include "storage/log_sync.h"
#include "storage/scanner.h"

namespace mq::storage {
namespace {

env::Path get_segment_path(const env::Path& log_directory, Offset base_offset) {
  return log_directory + '/' + SegmentFileName{base_offset, suffix::log}.to_string();
}

Offset get_end_offset(std::string_view batches) {
  Offset end_offset;
  for (record::BatchReader reader(batches); const auto batch = reader.read_next_batch();)
    end_offset = batch->get_end_offset();
  return end_offset;
}

struct BatchEnd {
  Offset end_offset;
  std::uint64_t position = 0;
  LeaderEpoch epoch;
  std::uint32_t crc = 0;
};

// Returns nothing if there is no valid batch at `location`.
Result<std::optional<BatchEnd>> find_batch_end(const LogDirectory& directory, BatchLocation location) {
  const auto file = directory.disk.open(get_segment_path(directory.path, location.segment), env::OpenMode::read);
  if (get_error_code(file) == ErrorCode::not_found) return std::nullopt;
  const std::uint64_t file_size = MQ_TRY(MQ_TRY(file)->size());
  if (location.position >= file_size) return std::nullopt;
  SegmentScanner scanner(**file, location.position, file_size, SegmentScanner::header_read_size);
  const ScanResult scan_result = MQ_TRY(scanner.read_batch());
  if (!scan_result) return std::nullopt;
  return BatchEnd{scan_result.batch.get_end_offset(), scanner.get_position(), scan_result.batch.get_leader_epoch(),
                  scan_result.batch.get_crc()};
}

// Returns true if the files of `directory` hold the batch that preceded `append`.
Result<bool> continues_log(const LogDirectory& directory, const AppendEntry& append) {
  const auto metadata_text = directory.disk.read_file(directory.get_file_path(metadata_file));
  const Uuid topic_id = get_error_code(metadata_text) == ErrorCode::not_found
                            ? Uuid{}
                            : parse_partition_metadata(MQ_TRY(metadata_text)).value_or(Uuid{});
  if (topic_id.is_valid() && topic_id != append.topic_id) return false;
  if (!append.previous_batch.segment.is_valid()) return append.location.position == 0;
  const auto batch_end = MQ_TRY(find_batch_end(directory, append.previous_batch));
  // Logs that have the same epoch at an offset are equal up to that offset.
  const bool has_previous_batch = batch_end && batch_end->end_offset == append.previous_end &&
                                  (!append.previous_epoch.is_valid() || batch_end->epoch == append.previous_epoch);
  if (append.location.position > 0) return has_previous_batch && batch_end->position == append.location.position;
  // Retention or compaction may have changed the previous segment, but only after syncing the directory.
  return has_previous_batch ||
         directory.disk.get_file_size(get_segment_path(directory.path, append.location.segment)).has_value();
}

// Creates the directory and its partition.metadata, which a power failure may have lost.
Result<> restore_directory(const LogDirectory& directory, Uuid topic_id) {
  MQ_TRY(directory.disk.make_directory(directory.path));
  const env::Path path = directory.get_file_path(metadata_file);
  const auto text = directory.disk.read_file(path);
  if (text && parse_partition_metadata(*text)) return {};
  return FileWrite{path, 0, encode_partition_metadata(topic_id), true}.execute_write(directory.disk);
}

// Writes `append` to its segment. Returns false, and changes nothing, if the segment belongs to another history.
Result<bool> replay_append(const LogDirectory& directory, const AppendEntry& append, std::string_view missing_batches) {
  const std::string& batches = append.batches.bytes;
  const auto [segment, position] = append.location;
  if (!MQ_TRY(continues_log(directory, append))) return false;
  if (const auto batch = record::BatchReader(missing_batches).read_next_batch()) {
    // A batch that is torn or corrupt only in its base offset or epoch has a valid CRC, and is overwritten.
    const auto stored_batch =
        MQ_TRY(find_batch_end(directory, {segment, position + batches.size() - missing_batches.size()}));
    if (stored_batch && stored_batch->crc != batch->get_crc()) return false;
  }
  MQ_TRY(restore_directory(directory, append.topic_id));
  const auto file = MQ_TRY(directory.disk.open(get_segment_path(directory.path, segment), env::OpenMode::write));
  const Timestamp modified_time = MQ_TRY(file->size()) > 0 ? MQ_TRY(file->get_modified_time()) : 0;
  // Even bytes that are present are written, since after a failed sync they may be only in the page cache.
  MQ_TRY(file->write(position, batches));
  std::ignore = file->set_modified_time(std::max(modified_time, append.append_time));
  return true;
}

// Moves `mark` to the end of `append`, if that is later.
void advance_sync_mark(SyncMark& mark, const AppendEntry& append) {
  if (get_end_offset(append.batches.bytes) <= mark.end) return;
  // An epoch may have begun in batches between the mark and `append`.
  const bool has_all_epochs = mark.end >= append.previous_end ||
                              (!mark.last_epochs.empty() && mark.last_epochs.back().epoch == append.previous_epoch);
  LeaderEpochCache epochs(has_all_epochs ? mark.last_epochs : std::vector<EpochStart>());
  epochs.truncate_from_end(append.previous_end);
  for (record::BatchReader reader(append.batches.bytes); const auto batch = reader.read_next_batch();)
    epochs.assign_epoch(batch->get_leader_epoch(), batch->get_base_offset());
  mark = {append.location.segment,
          append.location.position + append.batches.bytes.size(),
          get_end_offset(append.batches.bytes),
          SyncMark::select_last_epochs(epochs.get_entries()),
          append.append_time,
          append.topic_id};
}

// If a valid batch ends where `append` begins, but has another offset or epoch, neither of which its CRC covers,
// returns the mark by which recovery detects that.
Result<std::optional<SyncMark>> find_contradicted_mark(const LogDirectory& directory, const AppendEntry& append) {
  if (!append.previous_batch.segment.is_valid()) return std::nullopt;
  const auto batch_end = MQ_TRY(find_batch_end(directory, append.previous_batch));
  if (!batch_end || (append.location.position > 0 && batch_end->position != append.location.position) ||
      (batch_end->end_offset == append.previous_end && batch_end->epoch == append.previous_epoch) ||
      !append.previous_epoch.is_valid()) {
    return std::nullopt;
  }
  return SyncMark{.segment = append.previous_batch.segment,
                  .position = batch_end->position,
                  .end = append.previous_end,
                  .last_epochs = {{append.previous_epoch, append.previous_end - 1}}};
}

// Returns the batches that could not be written, and adds the written segments to `log_sync`.
Result<std::string> replay_log(LogSync& log_sync, const std::vector<AppendEntry>& appends) {
  const LogDirectory& directory = *log_sync.directory;
  std::string rejected_batches;
  std::size_t restored_bytes = 0;
  SyncMark mark = directory.read_state<SyncMark>(SyncMark::file).value_or(std::nullopt).value_or(SyncMark{});
  for (const AppendEntry& append : appends) {
    const std::string_view missing_batches = MQ_TRY(find_missing_batches(directory.disk, directory.path, append));
    const bool is_replayed = rejected_batches.empty() && MQ_TRY(replay_append(directory, append, missing_batches));
    if (is_replayed) {
      restored_bytes += missing_batches.size();
      advance_sync_mark(mark, append);
      log_sync.mark = mark;
    } else {
      if (rejected_batches.empty() && mark.end < append.previous_end) {
        if (auto contradicted_mark = MQ_TRY(find_contradicted_mark(directory, append)))
          log_sync.mark = std::move(contradicted_mark);
      }
      rejected_batches += missing_batches;
      if (missing_batches.size() == append.batches.bytes.size()) continue;
    }
    log_sync.files.push_back({get_segment_path(directory.path, append.location.segment), {}, append.location.position});
  }
  if (restored_bytes > 0)
    log::info("restored {} bytes of {} from the write-ahead log", restored_bytes, quote(directory.path));
  return rejected_batches;
}

// The copy has the topic's id, so it is deleted with the topic.
Result<> store_rejected_batches(const LogDirectory& directory, Uuid topic_id, std::string_view batches, Uuid copy_id) {
  LogDirectory copy(directory.disk, env::get_parent_path(directory.path) + '/' +
                                        format_copy_name(directory.get_name(), copy_id, ".damaged"));
  const auto first_batch = record::BatchReader(batches).read_next_batch();
  MQ_TRY(restore_directory(copy, topic_id));
  MQ_TRY(copy.disk.replace_file(get_segment_path(copy.path, first_batch ? first_batch->get_base_offset() : Offset(0)),
                                batches));
  log::warn("{} was removed or replaced; its last {} bytes were in the write-ahead log, and are kept in {}",
            quote(directory.path), batches.size(), quote(copy.path));
  return copy.sync_directory();
}

std::unexpected<Error> make_replay_error(const Error& cause, const WriteAheadContents& contents,
                                         const env::Path& log_directory) {
  std::size_t total_bytes = 0;
  for (const auto& [partition, appends] : contents.appends) {
    for (const AppendEntry& append : appends) total_bytes += append.batches.bytes.size() + write_ahead_alignment;
  }
  return make_error(cause.code, "cannot replay the write-ahead log: {}; {}", cause.message,
                    cause.code == ErrorCode::disk_full
                        ? fmt::format("it needs up to {} free bytes", total_bytes)
                        : fmt::format("repair the disk, or move {} away", quote(log_directory)));
}

}  // namespace

Result<WriteAheadContents> read_pending_appends(env::Disk& disk, const env::Path& data_directory,
                                                const AppendFilter& filter) {
  auto contents = read_write_ahead_log(disk, get_write_ahead_directory(data_directory), filter);
  if (get_error_code(contents) == ErrorCode::not_found) return WriteAheadContents{};
  if (!contents) return contents;
  for (auto& [partition, appends] : contents->appends) {
    const auto recovery_point = LogDirectory(disk, fmt::format("{}/{}", data_directory, partition))
                                    .read_checkpoint(Checkpoint::durable_file)
                                    .value_or(std::nullopt);
    // In an old copy of the write-ahead log, such appends may belong to segments that compaction has since merged.
    std::erase_if(appends, [&](const AppendEntry& append) {
      return recovery_point && recovery_point->topic_id == append.topic_id &&
             get_end_offset(append.batches.bytes) <= recovery_point->end;
    });
  }
  return contents;
}

Result<std::string_view> find_missing_batches(env::Disk& disk, const env::Path& log_directory,
                                              const AppendEntry& append) {
  const std::string_view batches = append.batches.bytes;
  const auto file = disk.open(get_segment_path(log_directory, append.location.segment), env::OpenMode::read);
  if (get_error_code(file) == ErrorCode::not_found) return batches;
  std::string stored_bytes(batches.size(), '\0');
  stored_bytes.resize(MQ_TRY(MQ_TRY(file)->read(append.location.position, stored_bytes)));
  std::size_t present_size = 0;
  for (record::BatchReader reader(batches); const auto batch = reader.read_next_batch();
       present_size += batch->size()) {
    if (!std::string_view(stored_bytes).substr(present_size).starts_with(batch->get_bytes())) break;
  }
  return batches.substr(present_size);
}

Result<std::vector<IncompleteLog>> replay_write_ahead_log(env::Disk& disk, env::Clock& clock,
                                                          const env::Path& data_directory) {
  const env::Path directory = get_write_ahead_directory(data_directory);
  const auto contents = read_pending_appends(disk, data_directory);
  if (get_error_code(contents) == ErrorCode::corrupt_data) {
    return make_error(ErrorCode::corrupt_data,
                      "{}. Unless the machine has crashed or lost power, the segments hold all its records. To start "
                      "without it, move {} away; after a restart of the machine, this broker's replicas then count as "
                      "having lost records",
                      contents.error().message, quote(directory));
  }
  if (!contents) return make_error(contents.error());

  std::vector<IncompleteLog> incomplete_logs;
  if (contents->paths.empty() && contents->spare_paths.empty()) return incomplete_logs;
  // The spare files go first, since the disk may be full.
  MQ_TRY(disk.sync_directory(directory));
  for (const env::Path& path : contents->spare_paths) MQ_TRY(disk.remove(path));

  std::vector<LogSync> log_syncs;
  for (const auto& [partition, appends] : contents->appends) {
    LogSync log_sync{.directory = std::make_shared<LogDirectory>(disk, fmt::format("{}/{}", data_directory, partition)),
                     .syncs_directory = true};
    const auto result = replay_log(log_sync, appends).and_then([&](const std::string& rejected_batches) -> Result<> {
      if (rejected_batches.empty()) return {};
      incomplete_logs.push_back({partition, appends.back().topic_id, get_end_offset(rejected_batches)});
      return store_rejected_batches(*log_sync.directory, appends.back().topic_id, rejected_batches,
                                    clock.generate_uuid());
    });
    if (!result) return make_replay_error(result.error(), *contents, log_sync.directory->path);
    if (!log_sync.files.empty() || log_sync.mark) log_syncs.push_back(std::move(log_sync));
  }
  MQ_TRY(sync_logs(disk, log_syncs));
  // An append that outlived its discard entry would be replayed, so the oldest file is durably removed first.
  for (const env::Path& path : contents->paths) {
    MQ_TRY(disk.remove(path));
    MQ_TRY(disk.sync_directory(directory));
  }
  return incomplete_logs;
}

}  // namespace mq::storage
