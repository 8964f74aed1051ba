#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "env/disk.h"
#include "record/batch.h"
#include "storage/range_checksummer.h"

namespace mq::storage {

enum class ScanStatus { batch, end, incomplete, bad_header, bad_crc, bad_offset, old_format };

struct ScanResult {
  ScanStatus status = ScanStatus::end;
  std::uint64_t position = 0;
  // Valid until the next scanner call. After an error it is at most a header, or empty if too few bytes remain.
  record::Batch batch = record::Batch::wrap_unchecked({});

  explicit operator bool() const { return status == ScanStatus::batch; }
};

// Reads the batches of a .log file in order, in bounded memory. After an error its position does not advance.
class SegmentScanner {
 public:
  // Read sizes for scanning a few headers, and for scanning whole batches.
  static constexpr std::size_t header_read_size = 8 << 10;
  static constexpr std::size_t sequential_read_size = 256 << 10;

  SegmentScanner(env::File& file, std::uint64_t start_position, std::uint64_t end_position, std::size_t read_size)
      : file_(file), position_(start_position), end_position_(end_position), read_size_(read_size) {}

  // Batch offsets, which no CRC covers, must increase within [first_offset, end_offset).
  void expect_offsets(Offset first_offset, Offset end_offset) {
    next_offset_ = first_offset;
    end_offset_ = end_offset;
  }
  [[nodiscard]] Offset get_next_offset() const { return next_offset_; }
  [[nodiscard]] std::uint64_t get_position() const { return position_; }
  void seek_to(std::uint64_t position) { position_ = position; }

  // Returns the next whole batch, after checking its CRC.
  [[nodiscard]] Result<ScanResult> read_batch() { return scan_next_batch(ScanDepth::full_batch); }
  // Returns the next header, without a CRC check.
  [[nodiscard]] Result<ScanResult> read_header() { return scan_next_batch(ScanDepth::header); }
  // Reads the whole batch whose `header` was just returned.
  [[nodiscard]] Result<ScanResult> reread_batch(const ScanResult& header);

  // After an error, moves to the next valid batch. If there is none, moves to the end and returns false.
  [[nodiscard]] Result<bool> skip_corrupt_bytes();
  // Describes the expected and the actual contents. Call this function before the position changes.
  [[nodiscard]] std::string describe_error(const ScanResult& scan_error);
  // Returns true if the invalid batch contains a zeroed sector, as an incomplete write leaves.
  [[nodiscard]] Result<bool> has_unwritten_sector(const ScanResult& scan_error);
  [[nodiscard]] Result<bool> has_only_zeros_from(std::uint64_t position);

  // Returns `size` bytes, or fewer at the end of the scanned range.
  [[nodiscard]] Result<std::string_view> read_bytes_at(std::uint64_t position, std::size_t size) {
    if (position >= buffer_start_ && position + size <= buffer_start_ + buffer_.size()) {
      return std::string_view(buffer_.data() + (position - buffer_start_), size);
    }
    return fill_buffer(position, size);
  }

 private:
  enum class ScanDepth { header, full_batch };

  [[nodiscard]] Result<ScanResult> scan_next_batch(ScanDepth depth);
  [[nodiscard]] Result<ScanResult> inspect_batch(std::uint64_t position, ScanDepth depth);
  [[nodiscard]] Result<ScanResult> make_error_result(std::uint64_t position, ScanStatus status);
  [[nodiscard]] Result<bool> is_old_message(std::uint64_t position);
  [[nodiscard]] Result<bool> has_corrupt_base_offset(std::uint64_t position, record::Batch header);
  [[nodiscard]] Result<std::string_view> fill_buffer(std::uint64_t position, std::size_t size);
  [[nodiscard]] Result<std::uint32_t> compute_crc_in_chunks(std::uint64_t position, std::size_t size);

  env::File& file_;
  std::uint64_t position_;
  std::uint64_t end_position_;
  std::size_t read_size_;
  Offset next_offset_{0};
  Offset end_offset_{std::numeric_limits<std::int64_t>::max()};
  Buffer buffer_;
  std::uint64_t buffer_start_ = 0;
  std::unique_ptr<RangeChecksummer> checksummer_;  // Created by the first search after an error.
};

}  // namespace mq::storage
