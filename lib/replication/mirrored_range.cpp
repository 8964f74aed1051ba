#include "replication/mirrored_range.h"

#include "storage/format.h"

namespace mq::replication {
namespace {

// A gap takes one segment for each 2^31 offsets.
constexpr std::int64_t max_range_length = std::int64_t{1} << 44;

}  // namespace

Result<> validate_mirrored_range(const MirroredRange& range) {
  if (!range.start.is_valid() || range.end < range.start || range.end - range.start > max_range_length) {
    return make_error(ErrorCode::invalid_request, "offsets {} to {} are not a range of at most {} offsets", range.start,
                      range.end, max_range_length);
  }
  record::BatchReader reader({range.batches.data(), range.batches.size()});
  for (Offset min_offset = range.start; const auto batch = reader.read_next_batch();
       min_offset = batch->get_end_offset()) {
    if (batch->get_base_offset() < min_offset || batch->get_end_offset() > range.end) {
      return make_error(ErrorCode::invalid_record, "the batch with offsets {} to {} is outside offsets {} to {}",
                        batch->get_base_offset(), batch->get_last_offset(), min_offset, range.end - 1);
    }
    if (batch->get_producer_id().is_valid() || batch->is_transactional() || batch->is_control()) {
      return make_error(ErrorCode::invalid_record, "the batch at offset {} has producer state or is a control batch",
                        batch->get_base_offset());
    }
  }
  if (reader.get_remaining().empty()) return {};
  return make_error(ErrorCode::invalid_record, "the last {} bytes are not a batch", reader.get_remaining().size());
}

Result<> append_mirrored_range(storage::Log& log, const MirroredRange& range, LeaderEpoch epoch) {
  if (log.get_log_end_offset() < range.start) {
    return make_error(ErrorCode::offset_not_available, "the range starts at offset {}, but the log ends at offset {}",
                      range.start, log.get_log_end_offset());
  }
  const std::string_view batches(range.batches.data(), range.batches.size());
  std::size_t pending_start = 0;  // The position of the first batch that has been neither written nor skipped.
  std::size_t position = 0;
  const auto write_pending_batches = [&] {
    const std::size_t start_position = std::exchange(pending_start, position);
    return log.append_as_follower(batches.substr(start_position, position - start_position), epoch);
  };
  Offset end_offset = log.get_log_end_offset();
  for (record::BatchReader reader(batches); const auto batch = reader.read_next_batch(); position += batch->size()) {
    if (batch->get_end_offset() <= end_offset) {
      pending_start = position + batch->size();
      continue;
    }
    if (batch->get_base_offset() < end_offset) {
      return make_error(ErrorCode::invalid_record, "the log ends at offset {}, inside the batch with offsets {} to {}",
                        end_offset, batch->get_base_offset(), batch->get_last_offset());
    }
    if (batch->get_last_offset() - end_offset > storage::max_relative_offset) {
      MQ_TRY(write_pending_batches());
      MQ_TRY(log.skip_to(batch->get_base_offset(), epoch));
    }
    record::set_position(range.batches.subspan(position), batch->get_base_offset(), epoch);
    end_offset = batch->get_end_offset();
  }
  MQ_TRY(write_pending_batches());
  return log.skip_to(range.end, epoch);
}

}  // namespace mq::replication
