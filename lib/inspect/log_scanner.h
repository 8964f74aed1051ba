#pragma once
#include "record/legacy_message.h"
#include "storage/scanner.h"

namespace mq::inspect {

// A SegmentScanner that also reads message formats 0 and 1, and returns each such message as a batch of format 2.
// ScanStatus::old_format is a message that matches its CRC but is malformed.
class LogScanner {
 public:
  LogScanner(env::File& file, std::uint64_t start_position, std::uint64_t end_position, std::size_t window_size)
      : scanner_(file, start_position, end_position, window_size), end_position_(end_position) {}

  // These functions have the same contracts as in SegmentScanner.
  void expect_offsets(Offset first_offset, Offset end_offset) {
    scanner_.expect_offsets(first_offset, end_offset_ = end_offset);
  }
  void seek_to(std::uint64_t position) { scanner_.seek_to(position); }
  [[nodiscard]] Offset get_next_offset() const { return scanner_.get_next_offset(); }
  [[nodiscard]] std::uint64_t get_position() const { return scanner_.get_position(); }
  [[nodiscard]] Result<storage::ScanResult> scan_next_batch();
  [[nodiscard]] Result<bool> skip_corruption();
  [[nodiscard]] std::string describe_error(const storage::ScanResult& failed_scan);
  [[nodiscard]] Result<bool> has_unwritten_sector(const storage::ScanResult& failed_scan) {
    return scanner_.has_unwritten_sector(failed_scan);
  }
  [[nodiscard]] Result<bool> has_only_zeros_from(std::uint64_t position) {
    return scanner_.has_only_zeros_from(position);
  }

  // Returns the header of the message that scan_next_batch() returned last, if that message has format 0 or 1.
  [[nodiscard]] const std::optional<record::LegacyHeader>& get_legacy_header() const { return legacy_header_; }
  // Returns the size in the file of the `batch` that scan_next_batch() returned last.
  [[nodiscard]] std::size_t get_stored_size(record::Batch batch) const {
    return legacy_header_ ? legacy_header_->size : batch.size();
  }

 private:
  [[nodiscard]] Result<std::optional<record::LegacyHeader>> read_legacy_header(std::uint64_t position);
  // Returns nothing if the bytes at `position` do not have the structure of a message of format 0 or 1.
  [[nodiscard]] Result<std::optional<storage::ScanResult>> scan_legacy_message(std::uint64_t position);
  [[nodiscard]] Result<bool> is_valid_legacy_message(std::uint64_t position);

  storage::SegmentScanner scanner_;
  std::uint64_t end_position_;
  Offset end_offset_{std::numeric_limits<std::int64_t>::max()};
  record::LegacyConverter converter_;
  std::optional<record::LegacyHeader> legacy_header_;
  std::string conversion_error_;
};

}  // namespace mq::inspect
