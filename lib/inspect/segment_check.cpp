#include "inspect/segment_check.h"

#include "inspect/index_reader.h"
#include "inspect/partition_batch_reader.h"

namespace mq::inspect {
namespace {

using record::Batch;
using storage::AbortedTransaction;
using storage::OffsetEntry;
using storage::TimeEntry;

// An index and its first invalid entry. One finding is enough for a file that has to be rebuilt.
template <class Entry>
struct CheckedIndex : IndexReader<Entry> {
  std::optional<Finding> first_error;
  bool has_valid_entry_after_error = false;

  void record_error(std::uint64_t file_position, std::string message) {
    if (!first_error) first_error = {Severity::index, this->get_path(), file_position, std::move(message)};
  }
  template <class... Args>
  Result<> reject_entry(fmt::format_string<Args...> format, Args&&... args) {
    if (!first_error) record_error(this->get_position(), fmt::format(format, std::forward<Args>(args)...));
    return this->advance_entry();
  }
  Result<> accept_entry() {
    has_valid_entry_after_error = first_error.has_value();
    return this->advance_entry();
  }
};

class SegmentChecker {
 public:
  SegmentChecker(env::Disk& disk, const Partition& partition, std::size_t segment)
      : disk_(disk),
        partition_(partition),
        files_(partition.segments[segment]),
        segment_(segment),
        is_newest_(segment + 1 == partition.segments.size()) {}

  Result<SegmentCheckResult> check_indexes(const std::function<void(std::uint64_t)>& on_progress) {
    // A broker writes the log before its indexes, so the index sizes are read first.
    MQ_TRY(open_index(offset_index_));
    MQ_TRY(open_index(time_index_));
    MQ_TRY(open_index(abort_index_));
    PartitionBatchReader batch_reader(
        disk_, partition_, [this](const InvalidByteRange& invalid_range) { record_invalid_range(invalid_range); });
    batch_reader.set_segment_range(segment_, segment_ + 1);
    result_.end = std::max(files_.base, Offset(0));
    std::uint64_t reported_bytes = 0;
    while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
      MQ_TRY(check_batch(*batch, batch_reader));
      if (result_.bytes - reported_bytes >= 8 << 20)
        on_progress(result_.bytes - std::exchange(reported_bytes, result_.bytes));
    }
    on_progress(result_.bytes - reported_bytes);
    if (batch_reader.has_missing_segment()) return SegmentCheckResult{.is_deleted = true};
    MQ_TRY(check_ends());
    report_index_error(offset_index_);
    report_index_error(time_index_);
    report_index_error(abort_index_);
    return std::move(result_);
  }

 private:
  static constexpr std::size_t max_finding_count = 100;
  static constexpr std::uint64_t default_index_interval = 4096;

  template <class Entry>
  Result<> open_index(CheckedIndex<Entry>& index) {
    // After an interrupted compaction, the indexes may belong to the old or the new segment.
    if (partition_.swap && partition_.swap->base == files_.base) should_check_indexes_ = false;
    if (partition_.is_metadata_snapshot) should_check_indexes_ = false;
    index = {MQ_TRY(IndexReader<Entry>::open(disk_, files_.get_path_with_suffix(Entry::suffix), files_.base))};
    return {};
  }

  // Returns true if the indexes are required to cover `offset`.
  [[nodiscard]] bool is_indexed(Offset offset) const { return offset < partition_.indexed_end; }

  void record_invalid_range(const InvalidByteRange& invalid_range) {
    result_.has_invalid_range = follows_invalid_range_ = true;
    has_torn_tail_ = invalid_range.is_torn;
    invalid_range_start_ = invalid_range.finding.position;
    if (invalid_range.is_torn && partition_.is_live_partition) return;
    if (result_.findings.size() < max_finding_count) result_.findings.push_back(invalid_range.finding);
  }

  Result<> check_batch(Batch batch, const PartitionBatchReader& batch_reader) {
    const std::uint64_t position = batch_reader.get_position();
    MQ_TRY(check_times(batch));
    MQ_TRY(check_offsets(batch, position));
    if (batch.is_transactional()) MQ_TRY(check_transaction(batch));
    auto& epochs = result_.epochs;
    const bool has_epoch = !batch_reader.get_legacy_header();
    if (has_epoch && (epochs.empty() || epochs.back().epoch != batch.get_leader_epoch())) {
      if (!epochs.empty() && batch.get_leader_epoch() < epochs.back().epoch &&
          result_.findings.size() < max_finding_count) {
        result_.findings.push_back({Severity::corruption, files_.log, position,
                                    fmt::format("expected a leader epoch of at least {}, found {}", epochs.back().epoch,
                                                batch.get_leader_epoch())});
      }
      epochs.push_back({batch.get_leader_epoch(), batch.get_base_offset()});
    }
    ++result_.batches;
    result_.end = batch.get_end_offset();
    result_.bytes = position + batch_reader.get_stored_size(batch);
    last_position_ = position;
    follows_invalid_range_ = false;
    return {};
  }

  // An entry may name any offset from the first offset of its batch to just before the next entry's batch. Old versions
  // of Kafka wrote the first offset, or the last offset of several batches that were appended together.
  Result<> check_offsets(Batch batch, std::uint64_t position) {
    while (offset_index_.get_entry() && offset_index_.get_entry()->position <= position) {
      const OffsetEntry entry = *offset_index_.get_entry();
      if (entry.position < position && follows_invalid_range_ && entry.position >= result_.bytes) {
        MQ_TRY(offset_index_.advance_entry());
      } else if (entry.position < position) {
        MQ_TRY(offset_index_.reject_entry("expected the position of a batch after the previous entry's, found {}",
                                          entry.position));
      } else if (entry.offset < batch.get_base_offset() ||
                 (offset_index_.get_position() > 0 && entry.position == last_entry_.position)) {
        MQ_TRY(offset_index_.reject_entry("expected offset {}, which ends the batch at position {}, found {}",
                                          batch.get_last_offset(), position, entry.offset));
      } else {
        check_last_entry_is_below(batch.get_base_offset());
        last_entry_ = entry;
        last_entry_position_ = offset_index_.get_position();
        last_entry_batch_end_ = batch.get_last_offset();
        if (is_indexed(batch.get_last_offset())) expected_timestamp_ = max_timestamp_;
        MQ_TRY(offset_index_.accept_entry());
      }
    }
    return {};
  }

  void check_last_entry_is_below(Offset limit) {
    if (last_entry_.offset < limit) return;
    offset_index_.record_error(last_entry_position_,
                               fmt::format("expected offset {}, which ends the batch at position {}, found {}",
                                           last_entry_batch_end_, last_entry_.position, last_entry_.offset));
  }

  Result<> check_times(Batch batch) {
    while (time_index_.get_entry() && time_index_.get_entry()->offset <= batch.get_last_offset()) {
      const TimeEntry entry = *time_index_.get_entry();
      if (entry.offset < batch.get_base_offset() && follows_invalid_range_) {
        indexed_timestamp_ = entry.timestamp;
        MQ_TRY(time_index_.advance_entry());
      } else if (entry.offset < batch.get_base_offset()) {
        MQ_TRY(time_index_.reject_entry("expected an offset in a batch after the previous entry's, found {}",
                                        entry.offset));
      } else if (entry.timestamp != batch.get_max_timestamp()) {
        MQ_TRY(time_index_.reject_entry("expected timestamp {}, the largest in the batch at offset {}, found {}",
                                        batch.get_max_timestamp(), entry.offset, entry.timestamp));
      } else if (const Timestamp previous_max_timestamp = std::max(max_timestamp_, indexed_timestamp_);
                 entry.timestamp <= previous_max_timestamp) {
        MQ_TRY(time_index_.reject_entry("expected a timestamp above {}, which comes before offset {}, found {}",
                                        previous_max_timestamp, entry.offset, entry.timestamp));
      } else {
        indexed_timestamp_ = entry.timestamp;
        MQ_TRY(time_index_.accept_entry());
      }
    }
    if (batch.get_record_count() > 0) max_timestamp_ = std::max(max_timestamp_, batch.get_max_timestamp());
    return {};
  }

  Result<> check_transaction(Batch batch) {
    if (batch.get_record_count() == 0) return {};
    TransactionBoundaries& boundaries = result_.transactions[batch.get_producer_id()];
    if (!batch.is_control() && !boundaries.open_start_offset.is_valid())
      boundaries.open_start_offset = batch.get_base_offset();
    const auto marker = record::parse_marker(batch);
    if (!marker) return {};

    const Offset offset = batch.get_last_offset();
    MQ_TRY(reject_aborts_below(offset));
    const std::uint64_t file_position = abort_index_.get_position();
    const Offset indexed_start = marker->commit ? Offset() : MQ_TRY(read_abort_entry(marker->producer, offset));
    const bool should_check_abort =
        !marker->commit && should_check_indexes_ && (indexed_start.is_valid() || is_indexed(offset));
    if (!boundaries.first_marker.is_valid()) {
      boundaries = {offset, boundaries.open_start_offset, should_check_abort, indexed_start, file_position};
    } else if (should_check_abort && !result_.has_invalid_range) {
      const auto error = validate_abort_entry(marker->producer, offset, indexed_start, boundaries.last_marker,
                                              boundaries.open_start_offset);
      if (error) abort_index_.record_error(file_position, *error);
    }
    boundaries.last_marker = offset;
    boundaries.open_start_offset = {};
    return {};
  }

  Result<> reject_aborts_below(Offset offset) {
    while (abort_index_.get_entry() && abort_index_.get_entry()->marker_offset < offset) {
      MQ_TRY(result_.has_invalid_range ? abort_index_.advance_entry()
                                       : abort_index_.reject_entry("expected the offset of an abort marker, found {}",
                                                                   abort_index_.get_entry()->marker_offset));
    }
    return {};
  }

  // Returns the first offset of the aborted transaction according to the index, or an invalid offset if it has no
  // entry.
  Result<Offset> read_abort_entry(ProducerId producer, Offset marker) {
    if (!abort_index_.get_entry() || abort_index_.get_entry()->marker_offset != marker) return Offset();
    const AbortedTransaction entry = *abort_index_.get_entry();
    // A search stops at the first last stable offset beyond its range, so no later abort may start below that offset.
    if (entry.version != 0 || entry.producer != producer || !entry.first_offset.is_valid() ||
        entry.first_offset > marker || entry.first_offset < result_.max_last_stable_offset ||
        entry.last_stable_offset > marker + 1) {
      MQ_TRY(abort_index_.reject_entry(
          "expected version 0, producer {}, a first offset from {} and a stable offset up to {}, "
          "found {}, {}, {} and {}",
          producer, std::max(result_.max_last_stable_offset, Offset(0)), marker + 1, entry.version, entry.producer,
          entry.first_offset, entry.last_stable_offset));
      return entry.first_offset;
    }
    result_.min_abort_start = std::min(result_.min_abort_start, entry.first_offset);
    result_.max_last_stable_offset = std::max(result_.max_last_stable_offset, entry.last_stable_offset);
    MQ_TRY(abort_index_.accept_entry());
    return entry.first_offset;
  }

  Result<> check_ends() {
    MQ_TRY(reject_aborts_below(result_.end));
    // Entries for a tail that is lost or still being written cannot be checked.
    if (!follows_invalid_range_ && !(partition_.is_live_partition && is_newest_)) {
      check_last_entry_is_below(result_.end);
      reject_remaining_entries(offset_index_, "position", result_.bytes, &OffsetEntry::position);
      reject_remaining_entries(time_index_, "offset", result_.end, &TimeEntry::offset);
      reject_remaining_entries(abort_index_, "marker offset", result_.end, &AbortedTransaction::marker_offset);
    } else if (has_torn_tail_ && !partition_.is_live_partition) {
      if (offset_index_.get_entry() && offset_index_.get_entry()->position == invalid_range_start_)
        MQ_TRY(offset_index_.advance_entry());
      reject_remaining_entries(offset_index_, "position", result_.bytes, &OffsetEntry::position);
    }
    if (result_.batches == 0) return {};

    const bool is_closed = !is_newest_ && files_.base < partition_.indexed_segment;
    if (const Timestamp expected_timestamp = is_closed ? max_timestamp_ : expected_timestamp_;
        indexed_timestamp_ < expected_timestamp && !time_index_.get_entry()) {
      time_index_.record_error(
          time_index_.get_entries_end(),
          fmt::format("expected an entry for timestamp {}, found the end of the index", expected_timestamp));
    }
    const bool is_index_final = is_closed || (partition_.recovery_point && is_indexed(result_.end - 1));
    if (offset_index_.get_entries_end() == 0 && offset_index_.is_padded() && last_position_ > default_index_interval &&
        is_index_final) {
      offset_index_.record_error(
          0, fmt::format("expected entries for a log of {} bytes, found only zeros", result_.bytes));
    }
    if (!offset_index_.has_file()) offset_index_.first_error = make_missing_index_finding(offset_index_.get_path());
    if (!time_index_.has_file()) time_index_.first_error = make_missing_index_finding(time_index_.get_path());
    return {};
  }

  static Finding make_missing_index_finding(const env::Path& path) {
    return {Severity::index, path, 0, "expected an index, found no file"};
  }

  static void reject_remaining_entries(auto& index, std::string_view field_name, auto limit, auto field) {
    if (!index.get_entry()) return;
    index.record_error(index.get_position(), fmt::format("expected a {} below {}, where the log ends, found {}",
                                                         field_name, limit, *index.get_entry().*field));
  }

  template <class Entry>
  void report_index_error(CheckedIndex<Entry>& index) {
    if (!should_check_indexes_) return;
    if (!index.first_error && index.has_partial_entry() && !partition_.is_live_partition)
      index.first_error = index.make_partial_entry_finding();
    if (!index.first_error) return;
    // Kafka leaves the entries of a truncated tail in a preallocated index until they are overwritten. A log is
    // truncated only after a leader change.
    const bool may_be_stale = is_newest_ && index.is_padded() && !index.has_valid_entry_after_error &&
                              index.first_error->position < index.get_entries_end() && !partition_.recovery_point &&
                              has_leader_change();
    if (may_be_stale) {
      index.first_error->severity = Severity::note;
      index.first_error->message =
          "stale entries from a truncation, which the broker ignores: " + index.first_error->message;
    }
    result_.findings.push_back(*index.first_error);
  }

  [[nodiscard]] bool has_leader_change() const {
    const auto epochs = partition_.read_leader_epochs(disk_);
    return (!epochs.empty() && epochs.back().epoch > LeaderEpoch(0)) ||
           (!result_.epochs.empty() && result_.epochs.back().epoch > LeaderEpoch(0));
  }

  env::Disk& disk_;
  const Partition& partition_;
  const SegmentFiles& files_;
  std::size_t segment_;
  bool is_newest_;
  bool should_check_indexes_ = true;
  SegmentCheckResult result_;
  CheckedIndex<OffsetEntry> offset_index_;
  CheckedIndex<TimeEntry> time_index_;
  CheckedIndex<AbortedTransaction> abort_index_;

  std::uint64_t last_position_ = 0;
  bool follows_invalid_range_ = false;
  bool has_torn_tail_ = false;
  std::uint64_t invalid_range_start_ = 0;
  OffsetEntry last_entry_;
  std::uint64_t last_entry_position_ = 0;
  Offset last_entry_batch_end_;
  Timestamp max_timestamp_ = -1;
  Timestamp indexed_timestamp_ = -1;
  Timestamp expected_timestamp_ =
      // The max timestamp as of the last offset index entry. A time index entry is written together with that entry.
      -1;
};

}  // namespace

Result<SegmentCheckResult> check_segment(env::Disk& disk, const Partition& partition, std::size_t segment,
                                         const std::function<void(std::uint64_t)>& on_progress) {
  return SegmentChecker(disk, partition, segment).check_indexes(on_progress);
}

// Compaction and retention remove the first records of a transaction, so `indexed_start` may be below
// `first_data_offset`.
std::optional<std::string> validate_abort_entry(ProducerId producer, Offset marker, Offset indexed_start,
                                                Offset previous_marker, Offset first_data_offset) {
  if (!indexed_start.is_valid()) {
    if (!first_data_offset.is_valid()) return std::nullopt;
    return fmt::format("expected an entry for the abort of producer {} at offset {}, found none", producer, marker);
  }
  if (indexed_start > previous_marker && (!first_data_offset.is_valid() || indexed_start <= first_data_offset))
    return std::nullopt;
  return fmt::format("expected the transaction aborted at offset {} to start from {} to {}, found {}", marker,
                     previous_marker + 1, first_data_offset.is_valid() ? first_data_offset : marker, indexed_start);
}

}  // namespace mq::inspect
