#include "broker/share/share_log_reader.h"

#include <algorithm>

#include "storage/scanner.h"

namespace mq::broker {
namespace {

// Below this average size, reading several whole batches costs less than a call for each header.
constexpr std::size_t small_batch_size = 2 << 10;
constexpr std::size_t min_share_read_size = 16 << 10;

bool is_deliverable(record::Batch header, const std::vector<storage::AbortedTransaction>& aborted_transactions) {
  if (header.is_control() || header.get_record_count() == 0) return false;
  return !header.is_transactional() || std::ranges::none_of(aborted_transactions, [&](const auto& transaction) {
    return transaction.producer == header.get_producer_id() && transaction.first_offset <= header.get_last_offset() &&
           header.get_base_offset() < transaction.marker_offset;
  });
}

}  // namespace

Result<> ShareLogReader::acquire_records(coordinator::SharePartition& state, bool is_read_committed, ShareRead& read) {
  const replication::LogOffsetSnapshot offsets = replica_.get_offsets();
  state.skip_offsets(Offset(0), offsets.log_start - 1);
  const Offset fetch_offset = state.find_fetch_offset();
  if (!fetch_offset.is_valid()) return {};
  // The log verifies all that it returns, so a read is not much larger than the requested records.
  const std::size_t expected_bytes = record_size_ * read.acquisition.max_records;
  const auto fetch_result = replicas_.fetch_records(
      {.topic = read.topic,
       .partition = replica_.get_id().index,
       // A start offset that was reset beyond the log end offset waits for the log to reach it.
       .read = {.start_offset = std::min(fetch_offset, offsets.log_end),
                .current_epoch = epoch_,
                .is_read_committed = is_read_committed,
                .max_bytes = std::min(read.max_bytes, expected_bytes + expected_bytes / 2 + min_share_read_size),
                .min_one_batch = read.min_one_batch},
       .cache_miss_count = read.cache_miss_count},
      read.deferred_reads, read.watcher);
  if (!read.deferred_reads.empty()) return {};
  // The log start offset has just advanced.
  read.should_retry = get_error_code(fetch_result) == ErrorCode::offset_out_of_range;
  if (read.should_retry) return {};
  if (!fetch_result) return make_error(fetch_result.error());
  const storage::Slice& slice = fetch_result->read_info.slice;
  if (slice.bytes.size == 0) return {};
  MQ_TRY(offer_batches(state, fetch_offset, fetch_result->read_info, read));
  read.read_ahead = slice.read_ahead;
  read.should_retry = read.acquisition.records.empty();
  return {};
}

Result<> ShareLogReader::offer_batches(coordinator::SharePartition& state, Offset fetch_offset,
                                       const replication::LogReadInfo& read_info, ShareRead& read) {
  const env::FileSlice& bytes = read_info.slice.bytes;
  storage::SegmentScanner scanner(*bytes.file, bytes.position, bytes.position + bytes.size,
                                  batch_size_ < small_batch_size ? min_share_read_size : record::batch_header_size);
  std::size_t batch_count = 0;
  std::size_t record_count = 0;
  for (Offset next_offset = fetch_offset; !read.acquisition.is_complete;) {
    const storage::ScanResult scan = MQ_TRY(scanner.read_header());
    if (scan.status == storage::ScanStatus::end) break;
    if (!scan) return make_error(ErrorCode::corrupt_data, "{}", scanner.describe_error(scan));
    const record::Batch header = scan.batch;
    ++batch_count;
    record_count += header.get_record_count();
    const bool has_records = is_deliverable(header, read_info.aborted_transactions);
    state.skip_offsets(next_offset, has_records ? header.get_base_offset() - 1 : header.get_last_offset());
    if (has_records && state.acquire_batch(read.acquisition, header.get_base_offset(), header.get_last_offset())) {
      if (!read.batches.file) read.batches = {bytes.file, scan.position};
      read.batches.size = scan.position + header.size() - read.batches.position;
    }
    next_offset = header.get_end_offset();
  }
  const std::size_t scanned_bytes = scanner.get_position() - bytes.position;
  if (record_count > 0) {
    record_size_ = scanned_bytes / record_count + 1;
    batch_size_ = scanned_bytes / batch_count;
  }
  return {};
}

}  // namespace mq::broker
