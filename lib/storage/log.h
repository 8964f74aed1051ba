#pragma once
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "storage/log_cleaner.h"

namespace mq::storage {

// Whole batches of one segment.
struct Slice {
  env::FileSlice bytes;  // The size is 0 if there was nothing to read.
  Offset end;            // Exclusive end offset of the last batch.
  Millis age{};          // The time since the last append to the segment. Zero while the clock offset is unknown.
  // If set, verifies the batches that a sequential reader needs next. The call blocks on the disk, and is optional.
  std::function<void()> read_ahead;
};

// Each scope includes the previous ones.
enum class MaintenanceScope {
  checkpoints,  // Writes indexes and checkpoints.
  retention,    // Rolls by time, expires producers and deletes old segments.
  compaction,
};

// One replica's records on disk. The caller holds one lock around every call. An idle log has no open file or timer.
class Log {
 public:
  // Does not sync: the directory becomes durable with its first records.
  [[nodiscard]] static Result<std::unique_ptr<Log>> create(Context& context, env::Path directory, Uuid topic_id,
                                                           LogConfig config);
  // Recovers the log from its last checkpoint; all recovered records count as synced. `known_synced_offset` is a stored
  // high watermark, if any: an invalid batch below `known_synced_offset` is corruption. Fails with
  // ErrorCode::corrupt_data, leaving the records unchanged; not_found, if the directory's creation never became
  // durable; or cancelled, if
  // `*stop_flag` becomes true.
  [[nodiscard]] static Result<std::unique_ptr<Log>> open(Context& context, env::Path directory, LogConfig config,
                                                         Offset known_synced_offset,
                                                         const std::atomic<bool>* stop_flag = nullptr);
  ~Log();

  [[nodiscard]] Uuid get_topic_id() const { return log_.topic_id; }
  void set_config(LogConfig config);
  [[nodiscard]] Offset get_log_start_offset() const { return log_.get_log_start_offset(); }
  [[nodiscard]] Offset get_log_end_offset() const { return log_.get_log_end_offset(); }
  [[nodiscard]] Offset get_synced_offset() const { return flusher_.get_synced_offset(); }
  [[nodiscard]] std::uint64_t get_size_bytes() const { return log_.segments.get_size_bytes(); }
  // A fault is permanent. Any call that uses the disk can set a fault, but a write that was rejected and undone does
  // not.
  [[nodiscard]] LogFault get_fault() const { return log_.directory->get_fault(); }
  // Returns the file name and the cause of the fault, or an empty string if there is no fault.
  [[nodiscard]] std::string describe_fault() const { return log_.directory->describe_fault(); }
  [[nodiscard]] bool has_failed() const { return get_fault() != LogFault::none; }
  // The end offset of the records that open() discarded or did not find although they may have been acknowledged.
  // Invalid if there were none. The next open() does not report them again.
  [[nodiscard]] Offset get_discarded_end_offset() const { return discarded_end_offset_; }

  // Appends one validated batch or marker: checks the producer state, and sets its offset and epoch in place.
  // `transaction_version` 2 adds the checks of KIP-890.
  [[nodiscard]] Result<LogAppendInfo> append_as_leader(std::span<char> batch, LeaderEpoch epoch,
                                                       int transaction_version = 0);
  // Appends whole batches at their own offsets, which may have gaps, and may start below the log end offset only in an
  // empty log. Stops without error at an incomplete batch or a batch with an epoch above `max_epoch`. `age` is the
  // leader's Slice::age.
  [[nodiscard]] Result<> append_as_follower(std::string_view batches, LeaderEpoch max_epoch, Millis age = {});
  // Returns true if an append of `byte_count` bytes would roll the active segment, or look up its file on the disk.
  [[nodiscard]] bool would_append_block(std::uint64_t byte_count) {
    return log_.is_usable() && appender_.would_block(byte_count);
  }
  // As leader: advances the log end offset to `end_offset`, if it is lower, by appending batches without records.
  [[nodiscard]] Result<> skip_to(Offset end_offset, LeaderEpoch epoch);
  // Reads from the batch that contains `start_offset`, or the next batch, up to `limit_offset`. Only the first batch
  // may exceed `max_bytes`, and only if `min_one_batch`. The batches are verified and in the page cache; see
  // env::NonblockingReadScope for ErrorCode::would_block.
  [[nodiscard]] Result<Slice> read(Offset start_offset, Offset limit_offset, std::size_t max_bytes, bool min_one_batch);
  [[nodiscard]] Result<std::optional<TimedOffset>> find_offset_by_timestamp(Timestamp min_timestamp);
  [[nodiscard]] Result<std::optional<TimedOffset>> find_max_timestamp();

  // `epoch` becomes durable with its first batch, whose header stores it.
  void begin_epoch(LeaderEpoch epoch) { log_.epochs.assign_epoch(epoch, get_log_end_offset()); }
  // The leader epoch of the last batch; invalid if the log is empty.
  [[nodiscard]] LeaderEpoch get_last_epoch() const { return log_.epochs.get_epoch_at(get_log_end_offset() - 1); }
  [[nodiscard]] LeaderEpoch get_epoch_at(Offset offset) const { return log_.epochs.get_epoch_at(offset); }
  // Returns the largest known epoch up to `epoch`, and its end offset. If `epoch` precedes all known epochs, it ends at
  // the start offset of the earliest known epoch.
  [[nodiscard]] EpochEnd find_epoch_end(LeaderEpoch epoch) const {
    return log_.epochs.find_epoch_end(epoch, get_log_end_offset());
  }

  // These two functions block on the disk. truncate_to() truncates at the last batch boundary up to `end_offset`, and
  // drops later epochs even if it removes no bytes. truncate_fully_and_start_at() leaves an empty log with no purged
  // range.
  [[nodiscard]] Result<> truncate_to(Offset end_offset);
  [[nodiscard]] Result<> truncate_fully_and_start_at(Offset start_offset,
                                                     const std::vector<ProducerEntry>& preceding_producer_entries = {});
  // Copies the batches from `start_offset` on to a durable .torn file, if `start_offset` was in the log when the log
  // was opened. Returns the file's path, or an empty path if there was nothing to copy.
  [[nodiscard]] Result<env::Path> copy_loaded_tail(Offset start_offset);
  // Returns the producer state for batches below the log start offset. A fully truncated replica needs it as
  // `preceding_producer_entries`, or as leader it would not detect retries of those batches.
  [[nodiscard]] std::vector<ProducerEntry> get_producers_before_start() const;

  // `start_offset` is limited to the log end offset. The change is durable after the next sync.
  void increment_log_start_offset(Offset start_offset) { log_.increment_log_start_offset(start_offset); }
  [[nodiscard]] Offset get_durable_start_offset() const { return log_.stored_state.start; }
  // Compaction removed a tombstone or marker below this offset, so a follower whose log ends below it must truncate
  // fully. A follower that copies such a range records the offset, durably with the next sync.
  [[nodiscard]] Offset get_purged_offset() const { return log_.state.purged_offset; }
  void update_purged_offset(Offset offset) { log_.update_purged_offset(offset); }

  void on_high_watermark(Offset high_watermark);
  [[nodiscard]] Offset get_last_stable_offset(Offset high_watermark) const {
    return log_.get_last_stable_offset(high_watermark);
  }
  [[nodiscard]] Result<std::vector<AbortedTransaction>> collect_aborted_transactions(Offset start_offset,
                                                                                     Offset end_offset) {
    return log_.collect_aborted_transactions(start_offset, end_offset);
  }
  [[nodiscard]] std::optional<ProducerSummary> find_producer(ProducerId id) const { return log_.producers.find(id); }
  [[nodiscard]] std::vector<ProducerSummary> get_producers() const { return log_.producers.get_summaries(); }

  // At most one sync task and one maintenance task may exist at a time. Null means that nothing is due. After a sync
  // error that does not fail the log, no sync is due for a second.
  [[nodiscard]] bool needs_sync() const { return flusher_.needs_sync(); }
  [[nodiscard]] SyncTarget get_sync_target() const { return flusher_.get_sync_target(); }
  // An alternative to a sync task: adds the unsynced batches to the write-ahead log, or returns nothing if that is not
  // possible. Call finish_write_ahead() if WriteAheadLog::sync_entries() then succeeds.
  [[nodiscard]] std::optional<WriteAheadPosition> begin_write_ahead() { return flusher_.begin_write_ahead(); }
  void finish_write_ahead(const WriteAheadPosition& position) { flusher_.finish_write_ahead(position); }
  [[nodiscard]] std::unique_ptr<MaintenanceTask> create_sync_task() { return flusher_.create_sync_task(); }
  // Call this function about once a second, and after each task.
  [[nodiscard]] std::unique_ptr<MaintenanceTask> create_maintenance_task(Offset high_watermark, MaintenanceScope scope);

  // Verifies about `max_bytes` more of the stored batches, and at least one batch; corruption sets the fault. Returns
  // null, without a system call, if the log is empty or its next pass is not due. The task may run concurrently with
  // sync and maintenance tasks. The caller limits the rate: it charges MaintenanceTask::get_bytes_read() to a budget
  // that all logs share.
  [[nodiscard]] std::unique_ptr<MaintenanceTask> create_scrub_task(std::uint64_t max_bytes) {
    return verifier_.create_scrub_task(max_bytes);
  }

  // Syncs all files, so that the next open() replays no batches.
  [[nodiscard]] Result<> close();
  // Closes many logs at less cost: call prepare_close() on each, then Disk::sync_file_systems(), and then
  // close_synced_log() on each. If either of the first two steps fails, call close() instead.
  [[nodiscard]] Result<> prepare_close();
  [[nodiscard]] Result<> close_synced_log();
  // Must be called before the directory is moved or removed: neither the log nor its tasks access the directory
  // afterwards.
  void abandon_directory();

 private:
  friend class LogLoader;

  Log(Context& context, env::Path directory, LogConfig config);

  void interrupt_tasks();
  [[nodiscard]] Result<> finish_maintenance();
  template <class Lookup>
  [[nodiscard]] auto run_lookup(Segment& segment, Lookup lookup) -> decltype(lookup());
  [[nodiscard]] Result<> recreate_at(Offset base_offset, Offset start_offset,
                                     const std::vector<ProducerEntry>& preceding_producer_entries = {});
  [[nodiscard]] Result<> truncate_segments(std::size_t segment_index, Boundary boundary,
                                           ProducerStateManager producers);

  LocalLog log_;
  AppendClock append_clock_{log_};
  LogFlusher flusher_{log_};
  LogAppender appender_{log_, append_clock_, flusher_};
  LogVerifier verifier_{log_};
  LogCleaner cleaner_{log_, append_clock_, flusher_, appender_, verifier_};
  Offset discarded_end_offset_;
  Instant next_file_release_time_;
  std::uint64_t bytes_at_release_ = 0;
};

}  // namespace mq::storage
