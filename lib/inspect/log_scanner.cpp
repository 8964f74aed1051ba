#include "inspect/log_scanner.h"

namespace mq::inspect {

using record::Batch;
using storage::ScanResult;
using storage::ScanStatus;

Result<ScanResult> LogScanner::scan_next_batch() {
  legacy_header_.reset();
  const ScanResult scan_result = MQ_TRY(scanner_.read_batch());
  if (scan_result || scan_result.status == ScanStatus::end) [[likely]]
    return scan_result;

  const auto legacy_result = MQ_TRY(scan_legacy_message(scan_result.position));
  if (!legacy_result)
    return scanner_
        // Returns the same error again, because scan_legacy_message() may have invalidated the view in `scan_result`.
        .read_batch();
  if (*legacy_result) {
    scanner_.seek_to(legacy_result->position + get_stored_size(legacy_result->batch));
    scanner_.expect_offsets(legacy_result->batch.get_end_offset(), end_offset_);
  }
  return *legacy_result;
}

Result<std::optional<record::LegacyHeader>> LogScanner::read_legacy_header(std::uint64_t position) {
  const auto header =
      record::parse_legacy_header(MQ_TRY(scanner_.read_bytes_at(position, record::min_legacy_message_size)));
  return header && position + header->size <= end_position_ ? header : std::nullopt;
}

Result<std::optional<ScanResult>> LogScanner::scan_legacy_message(std::uint64_t position) {
  const auto header = MQ_TRY(read_legacy_header(position));
  if (!header) return std::nullopt;
  const std::string_view message = MQ_TRY(scanner_.read_bytes_at(position, header->size));
  if (!record::is_legacy_message(message)) {
    // A complete message that is shorter than a batch header would otherwise be reported as a torn batch.
    if (message.size() < header->size || header->size >= record::batch_header_size) return std::nullopt;
    legacy_header_ = header;
    conversion_error_ = "the lengths of its key and value do not match its size";
    return ScanResult{ScanStatus::bad_crc, position, Batch::wrap_unchecked(message)};
  }
  legacy_header_ = header;
  const auto batch = converter_.convert_message(message);
  if (!batch) {
    conversion_error_ = batch.error().message;
    const bool is_crc_valid = record::compute_legacy_crc(message) == header->crc;
    return ScanResult{is_crc_valid ? ScanStatus::old_format : ScanStatus::bad_crc, position,
                      Batch::wrap_unchecked(message)};
  }

  bool is_in_order = batch->get_base_offset() >= get_next_offset() && batch->get_last_offset() < end_offset_;
  if (is_in_order && batch->get_base_offset() > get_next_offset()) {
    // No CRC covers the offset. The offset is corrupt if the next message is not above it, but would follow this
    // message if this message began at get_next_offset().
    const auto next_header = MQ_TRY(read_legacy_header(position + header->size));
    is_in_order = !next_header || next_header->offset > header->offset ||
                  next_header->offset <= get_next_offset() + batch->get_last_offset_delta();
  }
  return ScanResult{is_in_order ? ScanStatus::batch : ScanStatus::bad_offset, position, *batch};
}

Result<bool> LogScanner::is_valid_legacy_message(std::uint64_t position) {
  const auto header = MQ_TRY(read_legacy_header(position));
  if (!header || header->offset < get_next_offset() || header->offset >= end_offset_) return false;
  const auto scan_result = MQ_TRY(scan_legacy_message(position));
  return scan_result && *scan_result;
}

Result<bool> LogScanner::skip_corruption() {
  const std::uint64_t start_position = get_position();
  const bool is_legacy = legacy_header_.has_value();
  const Batch prefix = Batch::wrap_unchecked(MQ_TRY(scanner_.read_bytes_at(start_position, record::batch_prefix_size)));
  const std::uint64_t declared_end =
      prefix.get_bytes().size() == record::batch_prefix_size ? start_position + prefix.size() : end_position_;
  const bool is_partial_batch =
      declared_end > end_position_ && MQ_TRY(scanner_.read_header()).status == ScanStatus::incomplete;

  // The stated length is tried first, because a value or an lz4 or snappy literal can look like a message.
  if (MQ_TRY(is_valid_legacy_message(declared_end))) {
    scanner_.seek_to(declared_end);
    return true;
  }
  const bool has_batch = MQ_TRY(scanner_.skip_corrupt_bytes());
  const std::uint64_t limit_position = get_position();
  if (limit_position == declared_end || is_partial_batch) return has_batch;
  for (std::uint64_t position = is_legacy ? declared_end : start_position + 1; position < limit_position; ++position) {
    if (!MQ_TRY(is_valid_legacy_message(position))) continue;
    scanner_.seek_to(position);
    return true;
  }
  return has_batch;
}

std::string LogScanner::describe_error(const ScanResult& failed_scan) {
  if (!legacy_header_ || failed_scan.status == ScanStatus::bad_offset) return scanner_.describe_error(failed_scan);
  return fmt::format("expected a valid message of format {} at offset {}, found that {}", legacy_header_->magic,
                     legacy_header_->offset, conversion_error_);
}

}  // namespace mq::inspect
