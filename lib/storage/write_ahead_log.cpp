#include "storage/write_ahead_log.h"

#include "base/log.h"
#include "storage/maintenance_task.h"

namespace mq::storage {
namespace {

constexpr std::size_t max_append_size = 64 << 10;
// By then the kernel has written most segments back, so their syncs are cheap.
constexpr Duration full_checkpoint_interval = 1min;
// A checkpoint is due once there are this many bytes to recycle for each log that it has to sync.
constexpr std::uint64_t checkpoint_bytes_per_log = 1 << 20;
constexpr Duration retry_backoff = 5s;
// The block that is being written and the pending block may each need another file.
constexpr std::size_t reserved_file_count = 2;

LeaderEpoch get_last_epoch(const SyncMark& mark) {
  return mark.last_epochs.empty() ? LeaderEpoch() : mark.last_epochs.back().epoch;
}

}  // namespace

// Runs `action`, and then `on_success`. After an error, no task is due for `retry_backoff`.
class WriteAheadLog::Task final : public MaintenanceTask {
 public:
  using Step = std::function<Result<>()>;
  Task(WriteAheadLog& owner, Step action, Step on_success = {})
      : owner_(owner), action_(std::move(action)), on_success_(std::move(on_success)) {}

  void run_disk_work() override { result_ = action_(); }
  Result<> apply_result() override {
    if (result_ && on_success_) result_ = on_success_();
    // This task may have added a spare file after close() removed the others.
    if (owner_.is_closed_) std::ignore = owner_.files_.remove_spare_files();
    const std::lock_guard lock(owner_.mutex_);
    if (!result_) owner_.retry_time_ = owner_.clock_.now() + retry_backoff;
    return get_error_code(result_) == ErrorCode::cancelled ? Result<>{} : result_;
  }

 private:
  WriteAheadLog& owner_;
  Step action_;
  Step on_success_;
  Result<> result_;
};

WriteAheadLog::WriteAheadLog(env::Disk& disk, env::Clock& clock, const env::Path& directory, std::uint64_t max_bytes)
    : disk_(disk),
      clock_(clock),
      file_size_(max_bytes / WriteAheadFiles::max_file_count / write_ahead_alignment * write_ahead_alignment),
      max_append_size_(std::min<std::size_t>(max_append_size, file_size_ / 8)),
      files_(disk, clock, directory, file_size_) {}

void WriteAheadLog::add_entry(std::uint32_t type_index, const auto& entry) {
  if (pending_block_.bytes.empty()) pending_block_.bytes.resize(BlockHeader::size);
  codec::Writer writer(pending_block_, {});
  writer.put_varint(type_index);
  writer(entry);
}

bool WriteAheadLog::add_append(const AppendEntry& entry, const std::shared_ptr<LogDirectory>& directory,
                               const CachedFile& segment_file, SyncMark mark) {
  const std::lock_guard lock(mutex_);
  if (!is_writable() || files_.get_live_file_count() + reserved_file_count > WriteAheadFiles::max_file_count ||
      pending_block_.bytes.size() + 2 * max_append_size_ > file_size_) {
    return false;
  }
  if (dirty_logs_.empty()) next_full_checkpoint_time_ = clock_.now() + full_checkpoint_interval;
  add_entry(0, entry);
  DirtyLog& log = dirty_logs_[entry.partition];
  if (!log.directory) log.directory = directory;
  log.mark = std::move(mark);
  log.generation = directory->get_generation();
  if (log.segments.empty() || log.segments.back().base_offset != entry.location.segment)
    log.segments.push_back(
        {entry.location.segment, {segment_file.get_path(), {}, entry.location.position}, pending_sequence_});
  DirtySegment& segment = log.segments.back();
  if (segment.file.open.expired()) segment.file.open = segment_file.get_open_file();
  segment.last_sequence = pending_sequence_;
  segment.last_entry_number = ++entry_count_;
  return true;
}

Result<> WriteAheadLog::sync_entries() {
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(mutex_);
  if (!is_writable()) return make_error(ErrorCode::io_error, "the write-ahead log has failed or is closed");
  if (pending_block_.bytes.empty()) return {};
  written_block_.clear();
  std::swap(written_block_, pending_block_.bytes);
  const std::uint64_t sequence = pending_sequence_++;
  lock.unlock();
  auto result = files_.write_block(written_block_, sequence);
  lock.lock();
  if (result) {
    complete_discards(sequence);
  } else {
    log::warn("{}; each partition syncs its own segments until the write-ahead log recovers", result.error().message);
    has_failed_ = true;
  }
  return result;
}

LogSync WriteAheadLog::make_log_sync(const DirtyLog& log, Offset end_offset) const {
  LogSync log_sync{.directory = log.directory, .generation = log.generation};
  if (log.mark.segment < end_offset) log_sync.mark = log.mark;
  for (const DirtySegment& segment : log.segments) {
    if (segment.base_offset >= end_offset) break;
    log_sync.files.push_back(segment.file);
    // Whatever made the first batch of a segment durable in place has also synced the directory.
    log_sync.syncs_directory |= segment.file.unsynced_position == 0 && segment.first_sequence > recycled_sequence_;
  }
  return log_sync;
}

Result<> WriteAheadLog::release_segments(const std::string& partition, Offset end_offset) {
  // Returns the number of the last entry to discard, and the work that makes all those entries obsolete.
  const auto find_entries = [&]() -> std::optional<std::pair<std::uint64_t, LogSync>> {
    const auto log_entry = dirty_logs_.find(partition);
    if (log_entry == dirty_logs_.end()) return std::nullopt;
    const auto& segments = log_entry->second.segments;
    const auto end = std::ranges::lower_bound(segments, end_offset, {}, &DirtySegment::base_offset);
    if (end == segments.begin()) return std::nullopt;
    return std::pair(std::prev(end)->last_entry_number, make_log_sync(log_entry->second, end_offset));
  };
  std::unique_lock lock(mutex_);
  // The loop repeats only if an entry was added during the sync.
  for (std::uint64_t synced_entry_number = 0; const auto entries = find_entries();) {
    if (std::exchange(synced_entry_number, entries->first) == entries->first) {
      discard_entries_locked(partition, end_offset);
    } else {
      lock.unlock();
      MQ_TRY(entries->second.sync_files());
      lock.lock();
    }
  }
  lock.unlock();
  return sync_discards(partition);
}

void WriteAheadLog::discard_entries(const std::string& partition) {
  const std::lock_guard lock(mutex_);
  if (dirty_logs_.contains(partition)) discard_entries_locked(partition, all_segments);
}

void WriteAheadLog::discard_entries_locked(const std::string& partition, Offset end_offset) {
  add_entry(1, DiscardEntry{partition, end_offset});
  pending_discards_[partition] = pending_sequence_;
  auto& segments = dirty_logs_.at(partition).segments;
  std::erase_if(segments, [&](const DirtySegment& segment) { return segment.base_offset < end_offset; });
  if (segments.empty()) dirty_logs_.erase(partition);
}

void WriteAheadLog::complete_discards(std::uint64_t sequence) {
  std::erase_if(pending_discards_, [&](const auto& entry) { return entry.second <= sequence; });
}

Result<> WriteAheadLog::sync_discards(const std::string& partition) {
  if (const std::lock_guard lock(mutex_); !pending_discards_.contains(partition)) return {};
  return sync_entries() ? Result<>{} : checkpoint_all_entries();
}

WriteAheadLog::PendingCheckpoint WriteAheadLog::begin_checkpoint(bool includes_active_file) {
  std::unique_lock write_lock(write_mutex_, std::defer_lock);
  if (includes_active_file) {
    write_lock.lock();
    files_.seal_active_file();
    written_block_ = {};
  }
  const std::lock_guard lock(mutex_);
  PendingCheckpoint checkpoint{.sequence = includes_active_file ? pending_sequence_ - 1 : files_.get_sealed_sequence()};
  if (includes_active_file) {
    next_full_checkpoint_time_ = clock_.now() + full_checkpoint_interval;
    if (!is_writable()) checkpoint.sequence = pending_sequence_++;
    if (!is_writable() || pending_block_.bytes.empty()) pending_block_ = {};
  }
  checkpoint.logs.reserve(dirty_logs_.size());
  for (const auto& [partition, log] : dirty_logs_) {
    LogSync& log_sync = checkpoint.logs.emplace_back(make_log_sync(log, all_segments));
    // A replay derives the mark from a retained entry, and its epochs from the earlier mark.
    if (log.segments.back().last_sequence > checkpoint.sequence && log.durable_mark_epoch.is_valid() &&
        log.durable_mark_epoch == get_last_epoch(log.mark)) {
      log_sync.mark.reset();
    }
  }
  return checkpoint;
}

Result<> WriteAheadLog::finish_checkpoint(const PendingCheckpoint& checkpoint) {
  const std::uint64_t sequence = checkpoint.sequence;
  MQ_TRY(files_.recycle_files(sequence));
  const std::lock_guard lock(mutex_);
  complete_discards(sequence);
  for (const LogSync& log_sync : checkpoint.logs) {
    const auto entry = dirty_logs_.find(log_sync.directory->get_name());
    if (log_sync.mark && entry != dirty_logs_.end() && entry->second.directory == log_sync.directory &&
        log_sync.generation == log_sync.directory->get_generation()) {
      entry->second.durable_mark_epoch = get_last_epoch(*log_sync.mark);
    }
  }
  recycled_sequence_ = std::max(recycled_sequence_, sequence);
  for (auto& [partition, log] : dirty_logs_)
    std::erase_if(log.segments, [&](const DirtySegment& segment) { return segment.last_sequence <= sequence; });
  std::erase_if(dirty_logs_, [](const auto& entry) { return entry.second.segments.empty(); });
  return {};
}

Result<> WriteAheadLog::checkpoint_all_entries() {
  const PendingCheckpoint checkpoint = begin_checkpoint(true);
  MQ_TRY(sync_logs(disk_, checkpoint.logs));
  return finish_checkpoint(checkpoint);
}

bool WriteAheadLog::is_checkpoint_due() const {
  const std::size_t file_count = files_.get_live_file_count();
  return file_count > 1 && (2 * file_count >= WriteAheadFiles::max_file_count ||
                            (file_count - 1) * file_size_ >= dirty_logs_.size() * checkpoint_bytes_per_log);
}

std::unique_ptr<MaintenanceTask> WriteAheadLog::create_maintenance_task() {
  std::unique_lock lock(mutex_);
  const Instant now = clock_.now();
  if (is_closed_ || now < retry_time_) return nullptr;
  if (has_failed_) {
    if (files_.get_live_file_count() == 0 && dirty_logs_.empty() && pending_block_.bytes.empty()) {
      has_failed_ = false;
      return nullptr;
    }
    retry_time_ = now + retry_backoff;
    // The spare files are removed because the cause may be a full disk.
    return std::make_unique<Task>(
        *this, [this] { return checkpoint_all_entries(); }, [this] { return files_.remove_spare_files(); });
  }
  const bool is_full_checkpoint_due = now >= next_full_checkpoint_time_;
  if (is_full_checkpoint_due && files_.get_live_file_count() == 0) {
    next_full_checkpoint_time_ = now + full_checkpoint_interval;
    return std::make_unique<Task>(*this, [this] { return files_.remove_spare_files(); });
  }
  if (!is_full_checkpoint_due && !is_checkpoint_due()) {
    if (!files_.needs_spare_file()) return nullptr;
    return std::make_unique<Task>(*this, [this] {
      if (const auto result = files_.create_spare_file(); !result) log::debug("{}", result.error().message);
      return Result<>{};
    });
  }
  lock.unlock();
  const auto checkpoint = std::make_shared<PendingCheckpoint>();
  return std::make_unique<Task>(
      *this,
      [this, checkpoint, is_full_checkpoint_due]() -> Result<> {
        *checkpoint = begin_checkpoint(is_full_checkpoint_due);
        MQ_TRY(sync_entries());  // An entry that stands in for a sync mark must be durable.
        return sync_logs_gradually(checkpoint->logs, is_closed_);
      },
      [this, checkpoint] { return finish_checkpoint(*checkpoint); });
}

Result<> WriteAheadLog::close() {
  if (const std::lock_guard lock(mutex_); is_closed_.exchange(true)) return {};
  MQ_TRY(checkpoint_all_entries());
  return files_.remove_spare_files();
}

}  // namespace mq::storage
