#include "storage/log_directory.h"

#include "base/text.h"

namespace mq::storage {
namespace {

constexpr std::array rewritten_suffixes{OffsetEntry::suffix, TimeEntry::suffix, AbortedTransaction::suffix,
                                        suffix::log};

}  // namespace

std::string format_copy_name(std::string_view directory_name, Uuid copy_id, std::string_view suffix) {
  constexpr std::size_t max_prefix_length = 200;
  return fmt::format("{}.{}{}", directory_name.substr(0, max_prefix_length), copy_id.to_string(), suffix);
}

Result<> copy_range(env::File& source, std::uint64_t start_position, std::uint64_t end_position, env::File& destination,
                    std::uint64_t position) {
  constexpr std::uint64_t chunk_size = 256 << 10;
  Buffer buffer(std::min(chunk_size, end_position - std::min(end_position, start_position)));
  for (std::uint64_t source_position = start_position; source_position < end_position; source_position += chunk_size) {
    const std::size_t size =
        MQ_TRY(source.read(source_position, {buffer.data(), std::min(chunk_size, end_position - source_position)}));
    MQ_TRY(destination.write(position + source_position - start_position, {buffer.data(), size}));
  }
  return {};
}

void LogDirectory::interrupt_tasks() {
  const std::lock_guard lock(step_mutex_);
  ++generation_;
}

Result<> LogDirectory::run_guarded(Generation generation, const std::function<Result<>()>& step) {
  const std::lock_guard lock(step_mutex_);
  if (generation != generation_) return make_error(ErrorCode::cancelled);
  return step();
}

std::string LogDirectory::describe_fault() const {
  const std::lock_guard lock(fault_mutex_);
  return fault_description_;
}

void LogDirectory::set_fault(LogFault fault, const std::string& description) {
  const std::lock_guard lock(fault_mutex_);
  if (fault_ != LogFault::none && (fault_ != LogFault::io_failure || fault == LogFault::io_failure)) return;
  fault_description_ = description;
  fault_ = fault;
}

Result<> LogDirectory::record_sync_result(Result<> result) {
  if (!result) {
    has_sync_failed_ = true;
    set_fault(get_error_code(result) == ErrorCode::not_found ? LogFault::missing : LogFault::io_failure,
              result.error().message);
  }
  if (result && has_sync_failed_) return make_error(ErrorCode::io_error, "an earlier sync in {} failed", quote(path));
  return result;
}

Result<> LogDirectory::sync_file(const FileSync& target) {
  std::shared_ptr<env::File> file = target.open.lock();
  if (!file) {
    const auto reopened_file = disk.open(target.path, env::OpenMode::read);
    if (get_error_code(reopened_file) == ErrorCode::not_found && !target.unsynced_position) return {};
    file = MQ_TRY(reopened_file);
  }
  std::unique_lock lock(sync_mutex_);
  const Result<> sync_result = file->sync();
  auto result = record_sync_result(sync_result);
  lock.unlock();
  if (!sync_result) std::ignore = rewrite_file(target);
  return result;
}

// After a failed sync the kernel marks the pages clean, so a restarted broker would read them from the cache and
// consider them synced. The log stays failed regardless of the result.
Result<> LogDirectory::rewrite_file(const FileSync& target) {
  const std::lock_guard lock(step_mutex_);
  if (is_abandoned_) return {};
  invalidate_recovery_hint();
  const std::uint64_t size = MQ_TRY(MQ_TRY(disk.open(target.path, env::OpenMode::read))->size());
  const auto writable_file = MQ_TRY(disk.open(target.path, env::OpenMode::write));
  const std::uint64_t start_position = target.unsynced_position.value_or(0);
  auto tail_lock = lock_tail();
  MQ_TRY(copy_range(*writable_file, start_position, size, *writable_file, start_position));
  tail_lock.unlock();
  return writable_file->sync();
}

void LogDirectory::invalidate_recovery_hint() {
  // If the disk is too full to create the file, no hint exists that could be invalidated in place.
  if (!disk.open(get_file_path(Checkpoint::hint_file), env::OpenMode::replace))
    std::ignore = disk.remove(get_file_path(Checkpoint::hint_file));
}

void LogDirectory::store_sync_mark(const SyncMark& mark) {
  const std::lock_guard lock(sync_mark_mutex_);
  if (mark.end < sync_mark_end_) return;
  sync_mark_end_ = mark.end;
  std::ignore = FileWrite{get_file_path(SyncMark::file), 0, encode_state(mark)}.execute_write(disk);
}

void LogDirectory::reset_sync_mark() {
  const std::lock_guard lock(sync_mark_mutex_);
  sync_mark_end_ = {};
}

Result<> LogDirectory::sync_directory() {
  if (!is_created_durably_) {
    MQ_TRY(sync_file({get_file_path(metadata_file)}));
    MQ_TRY(record_sync_result(disk.sync_directory(env::get_parent_path(path))));
  }
  MQ_TRY(record_sync_result(disk.sync_directory(path)));
  is_created_durably_ = true;
  return {};
}

Result<> LogDirectory::store_state(const DiskWork& work) {
  if (work.log_state && work.state_version > state_version_) {
    MQ_TRY(disk.replace_file(get_file_path(PersistentLogState::file), encode_state(*work.log_state)));
    state_version_ = work.state_version;
  }
  if (!work.epochs.empty()) {
    const env::Path temporary_path = get_file_path(epochs_file) + ".tmp";
    const auto temporary_file = MQ_TRY(disk.open(temporary_path, env::OpenMode::replace));
    MQ_TRY(temporary_file->write(0, work.epochs));
    if (!work.recovery_point.empty()) MQ_TRY(temporary_file->sync());
    MQ_TRY(disk.rename(temporary_path, get_file_path(epochs_file)));
  }
  if (!work.hint.empty() && !has_sync_failed_)
    MQ_TRY(FileWrite{get_file_path(Checkpoint::hint_file), 0, work.hint}.execute_write(disk));
  if (work.recovery_point.empty()) return {};
  MQ_TRY(disk.remove(get_file_path(Checkpoint::hint_file)));
  return disk.replace_file(get_file_path(Checkpoint::durable_file), work.recovery_point);
}

Result<> LogDirectory::execute_work(const DiskWork& work, Generation generation) {
  for (const FileWrite& write : work.file_writes)
    MQ_TRY(run_guarded(generation, [&] { return write.execute_write(disk); }));
  for (const FileSync& target : work.file_syncs) MQ_TRY(sync_file(target));
  if (work.sync_directory) MQ_TRY(sync_directory());
  if (!work.log_state && work.epochs.empty() && work.hint.empty() && work.recovery_point.empty()) return {};
  return run_guarded(generation, [&] { return store_state(work); });
}

std::unexpected<Error> LogDirectory::make_crc_error(std::string_view name) const {
  return make_error(ErrorCode::corrupt_data, "{} is corrupt: it does not match its CRC", quote(get_file_path(name)));
}

Result<std::optional<Checkpoint>> LogDirectory::read_checkpoint(std::string_view name) const {
  auto checkpoint = read_state<Checkpoint>(name);
  if (get_error_code(checkpoint) == ErrorCode::corrupt_data) return std::nullopt;
  if (checkpoint && *checkpoint && name == Checkpoint::hint_file &&
      (disk.get_boot_id() == 0 || (*checkpoint)->boot_id != disk.get_boot_id())) {
    return std::nullopt;
  }
  return checkpoint;
}

Result<bool> LogDirectory::remove_files(const std::function<bool(const SegmentFileName&)>& should_delete_file) {
  bool has_removed_file = false;
  for (const auto entries = MQ_TRY(disk.list_directory(path)); const env::DirectoryEntry& entry : entries) {
    if (const auto name = SegmentFileName::parse(entry.name); !name || !should_delete_file(*name)) continue;
    MQ_TRY(disk.remove(get_file_path(entry.name)));
    has_removed_file = true;
  }
  return has_removed_file;
}

Result<> LogDirectory::remove_segments_below(Offset end_offset, Generation generation) {
  for (const auto entries = MQ_TRY(disk.list_directory(path)); const env::DirectoryEntry& entry : entries) {
    const auto name = SegmentFileName::parse(entry.name);
    if (!name || name->base >= end_offset) continue;
    // Freeing the blocks is the slow part. The open file defers it until the guard is released.
    const auto open_file = disk.open(get_file_path(entry.name), env::OpenMode::update);
    MQ_TRY(run_guarded(generation, [&] { return disk.remove(get_file_path(entry.name)); }));
    if (name->suffix == suffix::log) MQ_TRY(record_sync_result(disk.sync_directory(path)));
    if (open_file) (*open_file)->release_blocks();
  }
  return {};
}

// A swap names its files instead of listing the directory, whose cost would make a compaction quadratic.
Result<> LogDirectory::apply_swap(Offset base_offset, std::span<const Offset> merged_bases) {
  for (const std::string_view file_suffix : rewritten_suffixes) {
    const env::Path target = get_file_path(base_offset, file_suffix);
    const auto rename_result = disk.rename(target + std::string(suffix::cleaned), target);
    if (get_error_code(rename_result) != ErrorCode::not_found) MQ_TRY(rename_result);
  }
  for (const Offset merged_base : merged_bases) {
    MQ_TRY(disk.remove(get_file_path(merged_base, suffix::snapshot)));
    for (const std::string_view file_suffix : rewritten_suffixes)
      MQ_TRY(disk.remove(get_file_path(merged_base, file_suffix)));
  }
  return {};
}

Result<> LogDirectory::complete_swap(Offset base_offset) {
  MQ_TRY(record_sync_result(disk.sync_directory(path)));
  MQ_TRY(disk.remove(get_file_path(Swap::file)));
  MQ_TRY(record_sync_result(disk.sync_directory(path)));
  for (const std::string_view file_suffix : rewritten_suffixes)
    MQ_TRY(disk.remove(get_file_path(base_offset, file_suffix) + std::string(suffix::cleaned)));
  return {};
}

Result<> LogDirectory::remove_all_files() {
  reset_sync_mark();
  for (const std::string_view name :
       {Checkpoint::hint_file, Checkpoint::durable_file, SyncMark::file, Swap::file, epochs_file}) {
    MQ_TRY(disk.remove(get_file_path(name)));
  }
  MQ_TRY(remove_files([](const SegmentFileName& name) { return !name.suffix.ends_with(suffix::torn); }));
  return {};
}

}  // namespace mq::storage
