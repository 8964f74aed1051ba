#pragma once
#include <map>
#include <optional>
#include <set>

#include "record/builder.h"
#include "storage/log_directory.h"
#include "storage/offset_map.h"
#include "storage/producer_state_manager.h"

namespace mq::storage {

// Writes a whole segment and its indexes, from batches that already have their offsets.
class SegmentWriter {
 public:
  // `extra_suffix` is appended to each file name.
  SegmentWriter(LogDirectory& directory, Offset base_offset, std::string_view extra_suffix,
                std::uint64_t index_interval)
      : directory_(directory),
        generation_(directory.get_generation()),
        extra_suffix_(extra_suffix),
        index_interval_(index_interval),
        indexer_{base_offset} {}

  [[nodiscard]] std::uint64_t size() const { return written_bytes_ + write_buffer_.size(); }
  [[nodiscard]] Result<> add_batch(record::Batch batch);
  void add_abort(const AbortedTransaction& abort) { abort.append_to(transaction_index_, indexer_.base); }
  // Syncs the files, but not the directory. Writes a .txnindex if there were aborts or `has_aborts` is true.
  [[nodiscard]] Result<> finish_segment(Timestamp modified_time, bool has_aborts);

 private:
  [[nodiscard]] Result<std::shared_ptr<env::File>> create_file(std::string_view file_suffix);
  [[nodiscard]] Result<> flush_write_buffer();

  LogDirectory& directory_;
  LogDirectory::Generation generation_;
  std::string_view extra_suffix_;
  std::uint64_t index_interval_;
  Indexer indexer_;
  std::shared_ptr<env::File> log_;
  std::uint64_t written_bytes_ = 0;
  Buffer write_buffer_;
  std::string offset_index_, time_index_, transaction_index_;
};

// One compaction pass, in steps that each read a few segments and need no lock: first build_offset_map() for each dirty
// segment, then rewrite_segment() for each group of segments, oldest first.
class Compaction {
 public:
  struct Source {
    std::shared_ptr<env::File> file;
    env::Path path;
    std::uint64_t size = 0;
    Offset end;
    Offset base{0};
  };

  struct Plan {
    Offset start;               // Base offset of the first segment.
    Offset first_dirty_offset;  // Keys are unique below this offset.
    Offset limit;               // Exclusive end of the pass, at a segment boundary.
    Timestamp now = 0;
    Timestamp new_horizon = 0;
    std::size_t memory_bytes = 0;
    Uuid hash_key;
    std::vector<AbortedTransaction> aborted_transactions;
    std::vector<ProducerSummary> producers;  // Sorted by producer id.
  };

  explicit Compaction(Plan plan);

  [[nodiscard]] bool is_building_offset_map() const { return mapped_end_offset_ < plan_.limit && !is_full_; }
  [[nodiscard]] bool is_offset_map_full() const { return is_full_; }
  [[nodiscard]] Offset get_mapped_end_offset() const { return mapped_end_offset_; }
  [[nodiscard]] Result<> build_offset_map(const Source& segment, const std::function<bool()>& is_cancelled);

  [[nodiscard]] Offset get_rewritten_end_offset() const { return rewritten_end_offset_; }
  // Returns true if rewriting `segment`, which must be the next segment, would change it. Otherwise `segment` counts as
  // rewritten.
  [[nodiscard]] Result<bool> would_change(const Source& segment, const std::function<bool()>& is_cancelled);
  [[nodiscard]] Result<> rewrite_segment(const Source& segment, SegmentWriter& writer, bool ends_group,
                                         const std::function<bool()>& is_cancelled);

  [[nodiscard]] Offset get_purged_offset() const { return purged_offset_; }
  [[nodiscard]] Timestamp get_next_horizon() const { return next_horizon_; }

 private:
  using BatchVisitor = std::function<Result<bool>(record::Batch)>;

  [[nodiscard]] static Result<> for_each_batch(const Source& segment, const std::function<bool()>& is_cancelled,
                                               const BatchVisitor& visit);
  [[nodiscard]] const AbortedTransaction* find_aborted_transaction(record::Batch batch) const;
  [[nodiscard]] bool is_last_batch_of_producer(record::Batch batch) const;
  // Returns `batch`, a rewritten batch, or nullopt. If `must_retain` is true, even an empty batch is returned.
  [[nodiscard]] Result<std::optional<record::Batch>> clean_batch(record::Batch batch, bool must_retain);
  [[nodiscard]] Result<std::optional<record::Batch>> clean_marker(record::Batch batch, bool must_retain);
  [[nodiscard]] Result<std::optional<record::Batch>> clean_data(record::Batch batch, bool must_retain);
  [[nodiscard]] Result<record::Batch> rebuild_batch(record::Batch batch, std::optional<Timestamp> horizon);
  void update_next_horizon(Timestamp horizon);

  Plan plan_;
  std::optional<OffsetMap> offset_map_;
  Offset mapped_end_offset_;
  bool is_full_ = false;
  Offset rewritten_end_offset_;
  std::set<ProducerId> producers_with_data_;  // Producers whose current transaction has a retained batch.
  Offset purged_offset_{0};
  Timestamp next_horizon_ = PersistentLogState::no_horizon;
  std::vector<bool> retained_record_flags_;  // One flag for each record of the current batch.
  record::RecordReader records_;
  Buffer scratch_;
  record::BatchBuilder builder_;
};

}  // namespace mq::storage
