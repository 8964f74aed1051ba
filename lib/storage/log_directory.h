#pragma once
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "storage/checkpoint.h"
#include "storage/index.h"
#include "storage/log_fault.h"

namespace mq::storage {

struct FileSync {
  env::Path path;
  std::weak_ptr<env::File> open;
  std::optional<std::uint64_t> unsynced_position;  // Set for a .log; other files can be rebuilt, and may be missing.

  void start_writeback() const {
    if (const auto file = open.lock()) file->start_writeback();
  }
};

// Disk operations of a log, which are executed in the order of the fields.
struct DiskWork {
  std::vector<FileWrite> file_writes;
  std::vector<FileSync> file_syncs;
  bool sync_directory = false;
  std::optional<PersistentLogState> log_state;
  std::uint64_t state_version = 0;  // Orders the writes, since tasks may run out of order.
  std::string epochs;               // If `epochs`, `hint` or `recovery_point` is empty, that file is left unchanged.
  std::string hint;
  std::string recovery_point;
};

// A log's directory, shared with the maintenance tasks that run without the log's lock. A task changes files only
// through run_guarded(), so after interrupt_tasks() has returned, no earlier task changes anything.
class LogDirectory {
 public:
  using Generation = std::uint64_t;

  LogDirectory(env::Disk& disk, env::Path path) : disk(disk), path(std::move(path)) {}

  env::Disk& disk;
  const env::Path path;

  [[nodiscard]] std::string get_name() const { return path.substr(path.rfind('/') + 1); }
  [[nodiscard]] env::Path get_file_path(std::string_view name) const { return path + '/' + std::string(name); }
  [[nodiscard]] env::Path get_file_path(Offset base_offset, std::string_view suffix) const {
    return get_file_path(SegmentFileName{base_offset, suffix}.to_string());
  }
  // Returns the path of the .torn file for the bytes that are truncated at `position` of the segment at `base_offset`.
  [[nodiscard]] env::Path get_torn_path(Offset base_offset, std::uint64_t position, Timestamp now) const {
    return get_file_path(base_offset, fmt::format(".{}-{}{}", position, now, suffix::torn));
  }

  [[nodiscard]] Generation get_generation() const { return generation_; }
  // Waits for at most one step of a task.
  void interrupt_tasks();
  // Interrupts permanently, since another log may reuse the path.
  void abandon_directory() {
    is_abandoned_ = true;
    interrupt_tasks();
  }
  [[nodiscard]] bool is_abandoned() const { return is_abandoned_; }
  // Runs `step`, or fails with ErrorCode::cancelled if `generation` is no longer current.
  [[nodiscard]] Result<> run_guarded(Generation generation, const std::function<Result<>()>& step);

  [[nodiscard]] LogFault get_fault() const { return fault_; }
  [[nodiscard]] std::string describe_fault() const;
  // Keeps the first fault, except that `corrupt` and `missing` replace `io_failure`.
  void set_fault(LogFault fault, const std::string& description);

  [[nodiscard]] bool has_sync_failed() const { return has_sync_failed_; }
  [[nodiscard]] Result<> execute_work(const DiskWork& work, Generation generation);
  // The first call also syncs partition.metadata and the parent directory.
  [[nodiscard]] Result<> sync_directory();
  // Invalidates the recovery hint before a truncation, so that after a crash the next process syncs the truncation.
  void invalidate_recovery_hint();
  // Does nothing if a later mark has been stored. A failed write is ignored: recovery has less information without the
  // mark, but the records are durable.
  void store_sync_mark(const SyncMark& mark);
  // Must be called when the file of the mark is removed.
  void reset_sync_mark();
  void mark_created_durably() { is_created_durably_ = true; }
  // Held while appending, so that the rewrite after a failed sync cannot overwrite a new batch with the bytes of a
  // failed append.
  [[nodiscard]] std::unique_lock<std::mutex> lock_tail() { return std::unique_lock(tail_mutex_); }

  // Returns nothing if the file is missing, and ErrorCode::corrupt_data if its CRC does not match.
  template <class State>
  [[nodiscard]] Result<std::optional<State>> read_state(std::string_view name) const {
    const auto bytes = disk.read_file(get_file_path(name));
    if (get_error_code(bytes) == ErrorCode::not_found) return std::nullopt;
    auto state = parse_state<State>(MQ_TRY(bytes));
    if (!state) return make_crc_error(name);
    return state;
  }
  // Returns the recovery hint or the recovery point, if it is valid. Recovery works without either.
  [[nodiscard]] Result<std::optional<Checkpoint>> read_checkpoint(std::string_view name) const;

  // Removes the segment files that `should_delete_file` selects. Returns true if there were any.
  [[nodiscard]] Result<bool> remove_files(const std::function<bool(const SegmentFileName&)>& should_delete_file);
  // Removes the segments that start below `end_offset`, durably and oldest first, so that a crash leaves no gap.
  [[nodiscard]] Result<> remove_segments_below(Offset end_offset, Generation generation);
  // apply_swap() and remove_all_files() are idempotent after a crash at any step, and neither syncs. `merged_bases` are
  // the base offsets of the other segments that the segment at `base_offset` replaces.
  [[nodiscard]] Result<> apply_swap(Offset base_offset, std::span<const Offset> merged_bases);
  [[nodiscard]] Result<> remove_all_files();
  // Durably ends a swap of the segment at `base_offset` that was applied or aborted.
  [[nodiscard]] Result<> complete_swap(Offset base_offset);

 private:
  [[nodiscard]] std::unexpected<Error> make_crc_error(std::string_view name) const;
  [[nodiscard]] Result<> sync_file(const FileSync& target);
  [[nodiscard]] Result<> rewrite_file(const FileSync& target);
  [[nodiscard]] Result<> record_sync_result(Result<> result);
  [[nodiscard]] Result<> store_state(const DiskWork& work);

  std::mutex step_mutex_;
  std::mutex tail_mutex_;
  std::mutex sync_mark_mutex_;
  Offset sync_mark_end_;
  std::atomic<Generation> generation_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  std::uint64_t state_version_ = 0;
  // The kernel reports a failed write-back to only one of two syncs that overlap.
  std::mutex sync_mutex_;
  std::atomic<bool> has_sync_failed_ = false;
  std::atomic<bool> is_created_durably_ = false;
  mutable std::mutex fault_mutex_;
  std::atomic<LogFault> fault_ = LogFault::none;
  std::string fault_description_;
};

// Returns the name for a renamed or copied log directory, within the file system's limit on the length of a name.
[[nodiscard]] std::string format_copy_name(std::string_view directory_name, Uuid copy_id, std::string_view suffix);

// Copies the bytes [start_position, end_position) of `source` to `position` of `destination`, which may be the same
// file.
[[nodiscard]] Result<> copy_range(env::File& source, std::uint64_t start_position, std::uint64_t end_position,
                                  env::File& destination, std::uint64_t position);

}  // namespace mq::storage
