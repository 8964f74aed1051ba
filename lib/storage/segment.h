#pragma once
#include <array>
#include <functional>
#include <vector>

#include "storage/checkpoint.h"
#include "storage/index.h"
#include "storage/scanner.h"
#include "storage/transaction_index.h"

namespace mq::storage {

// The offset and byte position after a batch.
struct Boundary {
  Offset end;
  std::uint64_t position = 0;
};

struct TimedOffset {
  Offset offset;
  Timestamp timestamp = -1;
  LeaderEpoch epoch;
};

class VerifiedRanges;

// A .log file and its indexes. Each segment starts at the end offset of the previous segment, also after compaction, so
// that a lost file or tail is detectable. Lookups fail with ErrorCode::corrupt_data if an index and the log disagree.
class Segment {
 public:
  Segment(FileCache& cache, const env::Path& directory, Offset base_offset);

  [[nodiscard]] Offset get_base_offset() const { return indexer_.base; }
  [[nodiscard]] Offset get_end_offset() const { return end_.end; }
  [[nodiscard]] std::uint64_t size() const { return end_.position; }
  // Valid only if the segment is not empty.
  [[nodiscard]] std::uint64_t get_last_batch_position() const { return last_batch_position_; }
  [[nodiscard]] SegmentSizes get_sizes() const;
  [[nodiscard]] bool has_aborts() const { return transaction_index_.exists(); }
  [[nodiscard]] std::uint32_t get_abort_checksum() const { return transaction_index_.get_checksum(); }
  [[nodiscard]] CachedFile& get_log_file() { return log_; }
  // Never creates the file. Fails with ErrorCode::not_found if it is missing, or shorter than size().
  [[nodiscard]] Result<std::shared_ptr<env::File>> open_log();
  [[nodiscard]] std::array<IndexFile*, 3> get_indexes() { return {&offset_index_, &time_index_, &transaction_index_}; }
  void release_files();

  // Creates the files of an empty segment.
  [[nodiscard]] Result<> create_files();
  // Loads the files up to `sizes`, reading only their ends. An offset or time index that does not match the log is
  // rebuilt in memory.
  [[nodiscard]] Result<> load_files(const SegmentSizes& sizes, std::uint64_t index_interval);
  // Loads the files as if they were empty, so that recovery can add their batches again.
  [[nodiscard]] Result<> load_for_replay();
  [[nodiscard]] Result<> rebuild_indexes(std::uint64_t index_interval);

  // Indexes a batch that has been appended to the file.
  void add_batch(record::Batch batch, std::uint64_t index_interval);
  void add_abort(const AbortedTransaction& abort) { transaction_index_.append_entry(abort); }
  void add_final_time_entry() { indexer_.append_max_time_entry(time_index_.get_pending_entries()); }
  // Discards the in-memory state after `boundary`. The caller truncates the files.
  [[nodiscard]] Result<> truncate_to(Boundary boundary);
  void clear_recent_boundaries() { recent_boundaries_ = std::vector<Boundary>(); }

  // Returns the last boundary that exceeds neither `offset` nor `position`.
  [[nodiscard]] Result<Boundary> find_last_boundary(Offset offset, std::uint64_t position = SegmentSizes::entire_file);
  [[nodiscard]] Result<Boundary> find_next_boundary(Boundary boundary);
  // Visits the batches from `start_position` up to `end_position`, after checking their CRCs, until `visit` returns
  // false.
  using BatchVisitor = std::function<bool(record::Batch, std::uint64_t position)>;
  [[nodiscard]] Result<> for_each_batch(std::uint64_t start_position, std::uint64_t end_position,
                                        const BatchVisitor& visit);

  [[nodiscard]] Result<std::optional<TimedOffset>> find_offset_by_timestamp(Timestamp min_timestamp,
                                                                            Offset start_offset);
  [[nodiscard]] Result<Timestamp> get_max_timestamp(Offset start_offset);
  // Adds the aborted transactions that overlap [start_offset, end_offset) to `aborted_transactions`. Returns true if no
  // later segment can have any.
  [[nodiscard]] Result<bool> collect_aborts(Offset start_offset, Offset end_offset,
                                            std::vector<AbortedTransaction>& aborted_transactions);

  // These append times are measured by the broker's clock.
  Timestamp first_append = -1;
  Timestamp last_append = -1;
  bool is_modification_time_stale = false;          // The file's mtime has yet to be set to `last_append`.
  std::shared_ptr<VerifiedRanges> verified_ranges;  // Null if nothing was written or verified recently.
  std::uint64_t synced_size = 0;
  bool is_durable = false;       // The segment is closed, and all its files are synced.
  std::string pending_snapshot;  // The producer snapshot at the base offset, until it is written.

 private:
  // Like for_each_batch(), but `visit` may get only a header, which is unverified.
  [[nodiscard]] Result<> for_each_header(std::uint64_t start_position, std::uint64_t end_position,
                                         const BatchVisitor& visit);
  [[nodiscard]] Result<> check_time_entry(const TimeEntry& entry);
  [[nodiscard]] Result<std::uint64_t> load_file_attributes();
  [[nodiscard]] Result<> load_tail(std::uint64_t size, std::uint64_t max_tail_bytes);
  [[nodiscard]] Result<Boundary> search_index(Offset offset, std::uint64_t position);
  [[nodiscard]] std::unexpected<Error> make_index_mismatch_error() const;

  CachedFile log_;
  Index<OffsetEntry> offset_index_;
  Index<TimeEntry> time_index_;
  TransactionIndex transaction_index_;
  Indexer indexer_;
  Boundary end_;
  std::uint64_t last_batch_position_ = 0;
  std::vector<Boundary> recent_boundaries_;  // The latest boundaries, so that reading the tail needs no system call.
  Boundary last_lookup_boundary_;            // The position at which a sequential reader continues.
};

// Returns the error for an invalid batch in a .log file.
[[nodiscard]] std::unexpected<Error> make_corruption_error(const env::Path& path, SegmentScanner& scanner,
                                                           const ScanResult& scan_error);

}  // namespace mq::storage
