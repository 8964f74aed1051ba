#pragma once
#include "inspect/log_scanner.h"
#include "inspect/partition.h"

namespace mq::inspect {

// A byte range of a .log file that holds no valid batch.
struct InvalidByteRange {
  Finding finding;
  std::uint64_t end = 0;
  Offset offset;         // The first offset that the range might have held.
  bool is_torn = false;  // True if the range is an incomplete last write.
  std::string header;    // The header of a complete batch that fails its CRC check.
};

// The result of an offset index lookup.
struct SeekResult {
  std::size_t segment = 0;
  std::optional<storage::OffsetEntry> entry;
  std::uint64_t entry_position = 0;
  bool is_entry_invalid = false;  // If true, the segment is read from its start.
};

// Reads the valid batches of a range of segments in order, and skips corrupt bytes. A message of format 0 or 1 is
// returned as a batch of format 2.
class PartitionBatchReader {
 public:
  PartitionBatchReader(env::Disk& disk, const Partition& partition,
                       std::function<void(const InvalidByteRange&)> on_invalid_range)
      : disk_(disk),
        partition_(partition),
        on_invalid_range_(std::move(on_invalid_range)),
        segment_(partition.first_segment_index),
        end_segment_(partition.end_segment_index) {}

  void set_segment_range(std::size_t first_segment, std::size_t end_segment) {
    segment_ = first_segment;
    end_segment_ = end_segment;
  }
  // Moves to a batch at or shortly before `offset`.
  [[nodiscard]] Result<SeekResult> seek_to_offset(Offset offset);

  // The batch is valid until the next call. Returns nullopt at the end.
  [[nodiscard]] Result<std::optional<record::Batch>> read_next_batch();
  // These accessors describe the batch that read_next_batch() returned last.
  [[nodiscard]] std::size_t get_segment_index() const { return segment_; }
  [[nodiscard]] const env::Path& get_file_path() const { return partition_.segments[segment_].log; }
  [[nodiscard]] std::uint64_t get_position() const { return position_; }
  [[nodiscard]] std::size_t get_stored_size(record::Batch batch) const { return scanner_->get_stored_size(batch); }
  [[nodiscard]] const std::optional<record::LegacyHeader>& get_legacy_header() const {
    return scanner_->get_legacy_header();
  }
  // Returns true if a broker has deleted a segment since it was listed.
  [[nodiscard]] bool has_missing_segment() const { return has_missing_segment_; }

 private:
  [[nodiscard]] Result<> open_segment();
  [[nodiscard]] Offset get_offset_limit() const;
  void check_segment_continuity();
  void check_snapshot_footer();
  [[nodiscard]] Result<> skip_invalid_range(const storage::ScanResult& failed_scan);
  [[nodiscard]] Result<bool> is_misnamed(const storage::ScanResult& failed_scan);
  [[nodiscard]] Result<bool> has_valid_batch_at(std::uint64_t position, Offset offset);
  void classify_tail(InvalidByteRange& invalid_range, storage::ScanStatus scan_status, std::size_t declared_size,
                     bool has_unwritten_sector) const;

  env::Disk& disk_;
  const Partition& partition_;
  std::function<void(const InvalidByteRange&)> on_invalid_range_;
  std::size_t segment_;
  std::size_t end_segment_;
  std::shared_ptr<env::File> file_;
  std::uint64_t size_ = 0;
  std::optional<LogScanner> scanner_;
  std::uint64_t position_ = 0;
  bool follows_invalid_range_ = false;
  bool has_missing_segment_ = false;
  bool follows_snapshot_footer_ = false;
};

// Returns the offset after the last batch. `report` receives the findings in the part of the last segment that is read.
[[nodiscard]] Result<Offset> find_log_end_offset(env::Disk& disk, const Partition& partition,
                                                 const FindingCallback& report = {});
// Returns the offset of the first record with a timestamp of at least `time`, or the log end offset if there is none.
[[nodiscard]] Result<Offset> find_offset_at_time(env::Disk& disk, const Partition& partition, Timestamp time);

}  // namespace mq::inspect
