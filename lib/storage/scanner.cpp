#include "storage/scanner.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace mq::storage {
namespace {

constexpr std::uint64_t sector_size = 512;
constexpr std::size_t min_legacy_message_size = 26;
// A larger size may be corrupt, so such a batch is buffered only after its CRC has been checked.
constexpr std::size_t max_unverified_batch_size = 4 << 20;

bool is_all_zeros(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

}  // namespace

Result<std::string_view> SegmentScanner::fill_buffer(std::uint64_t position, std::size_t size) {
  const std::uint64_t remaining_bytes = end_position_ - std::min(end_position_, position);
  // Reading the following header as well saves a call for each large batch.
  const std::size_t read_size = std::min(remaining_bytes, std::max(size + record::batch_header_size, read_size_));
  std::size_t retained_size = 0;
  if (position >= buffer_start_ && position < buffer_start_ + buffer_.size()) {
    retained_size = std::min(read_size, buffer_start_ + buffer_.size() - position);
    std::memmove(buffer_.data(), buffer_.data() + (position - buffer_start_), retained_size);
  }
  buffer_.resize(retained_size);
  buffer_start_ = position;
  buffer_.commit_write(MQ_TRY(file_.read(
      position + retained_size, {buffer_.prepare_write(read_size - retained_size), read_size - retained_size})));
  return buffer_.view().substr(0, size);
}

Result<std::uint32_t> SegmentScanner::compute_crc_in_chunks(std::uint64_t position, std::size_t size) {
  std::uint32_t crc = 0;
  for (std::size_t processed_bytes = record::field::attributes; processed_bytes < size;
       processed_bytes += sequential_read_size) {
    crc = record::crc32c(
        MQ_TRY(read_bytes_at(position + processed_bytes, std::min(sequential_read_size, size - processed_bytes))), crc);
  }
  return crc;
}

// Formats 0 and 1 start with the same offset and length, and have a plain CRC-32 where the leader epoch now is.
Result<bool> SegmentScanner::is_old_message(std::uint64_t position) {
  const auto header = record::Batch::wrap_unchecked(MQ_TRY(read_bytes_at(position, min_legacy_message_size)));
  if (header.get_bytes().size() < min_legacy_message_size || (header.get_magic() != 0 && header.get_magic() != 1) ||
      header.size() < min_legacy_message_size ||
      header.size() > std::min(end_position_ - position, max_unverified_batch_size)) {
    return false;
  }
  const std::string_view message = MQ_TRY(read_bytes_at(position, header.size()));
  if (message.size() < min_legacy_message_size) return false;
  const std::string_view checksummed_bytes = message.substr(record::field::magic);
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(checksummed_bytes.data()),
                         checksummed_bytes.size()) ==
         load_big_endian<std::uint32_t>(message.data() + record::field::leader_epoch);
}

// Returns true if the base offset of `header` is corrupt: the next batch overlaps it, but would follow it if it began
// at `next_offset_`.
Result<bool> SegmentScanner::has_corrupt_base_offset(std::uint64_t position, record::Batch header) {
  const Offset earliest_end = next_offset_ + header.get_last_offset_delta() + 1;
  const Offset end_offset = header.get_end_offset();
  const auto next_header =
      record::Batch::wrap_unchecked(MQ_TRY(read_bytes_at(position + header.size(), record::batch_header_size)));
  return next_header.get_bytes().size() == record::batch_header_size && next_header.is_header_valid() &&
         next_header.get_base_offset() < end_offset && next_header.get_base_offset() >= earliest_end;
}

Result<ScanResult> SegmentScanner::make_error_result(std::uint64_t position, ScanStatus status) {
  const std::string_view header_bytes = MQ_TRY(read_bytes_at(position, record::batch_header_size));
  if (header_bytes.size() < record::batch_header_size && status != ScanStatus::old_format)
    return ScanResult{ScanStatus::incomplete, position};
  return ScanResult{status, position, record::Batch::wrap_unchecked(header_bytes)};
}

Result<ScanResult> SegmentScanner::inspect_batch(std::uint64_t position, ScanDepth depth) {
  if (position >= end_position_) return ScanResult{ScanStatus::end, position};
  const auto header = record::Batch::wrap_unchecked(MQ_TRY(read_bytes_at(position, record::batch_header_size)));
  if (header.get_bytes().size() < record::batch_header_size || !header.is_header_valid()) [[unlikely]] {
    return make_error_result(position,
                             MQ_TRY(is_old_message(position)) ? ScanStatus::old_format : ScanStatus::bad_header);
  }
  const std::size_t size = header.size();
  if (size > end_position_ - position) return ScanResult{ScanStatus::incomplete, position, header};
  bool is_in_order = header.get_base_offset() >= next_offset_ && header.get_last_offset() < end_offset_;
  if (depth == ScanDepth::header)
    return ScanResult{is_in_order ? ScanStatus::batch : ScanStatus::bad_offset, position, header};

  const std::uint32_t crc = header.get_crc();
  if (is_in_order && header.get_base_offset() > next_offset_)
    is_in_order = !MQ_TRY(has_corrupt_base_offset(position, header));
  if (size > max_unverified_batch_size && MQ_TRY(compute_crc_in_chunks(position, size)) != crc)
    return make_error_result(position, ScanStatus::bad_crc);
  const auto batch = record::Batch::wrap_unchecked(MQ_TRY(read_bytes_at(position, size)));
  if (batch.get_bytes().size() < size) return ScanResult{ScanStatus::incomplete, position};  // The file has shrunk.
  return ScanResult{!batch.is_crc_valid() ? ScanStatus::bad_crc
                    : is_in_order         ? ScanStatus::batch
                                          : ScanStatus::bad_offset,
                    position, batch};
}

Result<ScanResult> SegmentScanner::scan_next_batch(ScanDepth depth) {
  auto scan_result = inspect_batch(position_, depth);
  if (scan_result && *scan_result) {
    position_ += scan_result->batch.size();
    next_offset_ = scan_result->batch.get_end_offset();
  }
  return scan_result;
}

Result<ScanResult> SegmentScanner::reread_batch(const ScanResult& header) {
  position_ = header.position;
  next_offset_ = header.batch.get_base_offset();
  return read_batch();
}

Result<bool> SegmentScanner::skip_corrupt_bytes() {
  // Try the invalid batch's own length first, because a record value inside it could look like a batch.
  if (const ScanResult invalid_batch = MQ_TRY(inspect_batch(position_, ScanDepth::header));
      invalid_batch.batch.get_bytes().size() == record::batch_header_size &&
      invalid_batch.batch.size() >= record::batch_header_size) {
    const std::uint64_t next_position = position_ + invalid_batch.batch.size();
    // A corrupt length can point at a later batch by chance, so that batch must have the next offset.
    const Offset expected_offset = next_offset_ + invalid_batch.batch.get_last_offset_delta() + 1;
    if (const ScanResult next_batch = MQ_TRY(inspect_batch(next_position, ScanDepth::full_batch));
        next_batch && next_batch.batch.get_base_offset() == expected_offset) {
      position_ = next_position;
      return true;
    }
  }
  if (!checksummer_ || checksummer_->get_start() > position_)
    checksummer_ = std::make_unique<RangeChecksummer>(file_, position_);
  for (++position_; position_ + record::batch_header_size <= end_position_;) {
    const std::string_view lookahead = MQ_TRY(read_bytes_at(position_, 2 * sector_size));
    if (lookahead.size() < record::batch_header_size) break;
    const std::size_t magic_index = lookahead.find('\2', record::field::magic);
    position_ += std::min(magic_index, lookahead.size()) - record::field::magic;
    if (magic_index == std::string_view::npos) continue;
    if (const ScanResult candidate = MQ_TRY(inspect_batch(position_, ScanDepth::header))) {
      const std::uint32_t crc =
          MQ_TRY(checksummer_->compute_crc(position_ + record::field::attributes, position_ + candidate.batch.size()));
      if (crc == candidate.batch.get_crc() && MQ_TRY(inspect_batch(position_, ScanDepth::full_batch))) return true;
    }
    ++position_;
  }
  position_ = end_position_;
  return false;
}

std::string SegmentScanner::describe_error(const ScanResult& scan_error) {
  const record::Batch batch = scan_error.batch;
  switch (scan_error.status) {
    case ScanStatus::incomplete:
      return fmt::format("expected {} of {} bytes, found only {} before the end of the file",
                         batch.get_bytes().empty() ? "a batch header" : "a batch",
                         batch.get_bytes().empty() ? record::batch_header_size : batch.size(),
                         end_position_ - scan_error.position);
    case ScanStatus::bad_header:
      return fmt::format("expected a batch header, found magic {}, size {}, offset {}, count {} and codec {}",
                         batch.get_magic(), batch.size(), batch.get_base_offset(), batch.get_record_count(),
                         static_cast<int>(batch.get_compression()));
    case ScanStatus::bad_crc:
      return fmt::format("expected CRC {} for the batch at offset {}, found contents with another CRC", batch.get_crc(),
                         batch.get_base_offset());
    case ScanStatus::bad_offset:
      return fmt::format("expected a batch from offset {} on, and before what follows, found offsets {} to {}",
                         next_offset_, batch.get_base_offset(), batch.get_last_offset());
    case ScanStatus::old_format:
      return fmt::format("expected message format 2, found format {}, from before Kafka 0.11", batch.get_magic());
    case ScanStatus::batch:
    case ScanStatus::end:
      break;
  }
  return "expected a batch, found the end of the file";
}

Result<bool> SegmentScanner::has_unwritten_sector(const ScanResult& scan_error) {
  const std::uint64_t end_position =
      scan_error.position +
      (scan_error.status == ScanStatus::bad_crc ? scan_error.batch.size() : record::batch_header_size);
  for (std::uint64_t read_position = scan_error.position; read_position < end_position;) {
    const std::uint64_t size = std::min(sector_size - read_position % sector_size, end_position - read_position);
    if (is_all_zeros(MQ_TRY(read_bytes_at(read_position, size)))) return true;
    read_position += size;
  }
  // A write over padding can stop at any byte without shortening the file.
  return end_position < end_position_ ? has_only_zeros_from(end_position - 1) : false;
}

Result<bool> SegmentScanner::has_only_zeros_from(std::uint64_t position) {
  for (std::uint64_t read_position = position; read_position < end_position_; read_position += read_size_) {
    if (!is_all_zeros(MQ_TRY(read_bytes_at(read_position, read_size_)))) return false;
  }
  return true;
}

}  // namespace mq::storage
