#include "inspect/partition_batch_reader.h"

#include "inspect/index_reader.h"
#include "inspect/metadata_records.h"
#include "record/records.h"

namespace mq::inspect {

using storage::ScanResult;
using storage::ScanStatus;

constexpr Offset no_limit{std::numeric_limits<std::int64_t>::max()};

Offset PartitionBatchReader::get_offset_limit() const {
  const Offset base_offset = partition_.segments[segment_].base;
  const Offset max_end_offset = base_offset.is_valid() ? base_offset + storage::max_relative_offset + 1 : no_limit;
  return segment_ + 1 < partition_.segments.size() ? std::min(max_end_offset, partition_.segments[segment_ + 1].base)
                                                   : max_end_offset;
}

Result<> PartitionBatchReader::open_segment() {
  scanner_.reset();
  const auto open_result = disk_.open(get_file_path(), env::OpenMode::read);
  if (get_error_code(open_result) == ErrorCode::not_found && partition_.is_live_partition) {
    has_missing_segment_ = true;
    return {};
  }
  file_ = MQ_TRY(open_result);
  size_ = MQ_TRY(file_->size());
  scanner_.emplace(*file_, 0, size_, storage::SegmentScanner::sequential_read_size);
  scanner_->expect_offsets(std::max(partition_.segments[segment_].base, Offset(0)), get_offset_limit());
  return {};
}

Result<SeekResult> PartitionBatchReader::seek_to_offset(Offset offset) {
  SeekResult seek_result{segment_ = partition_.find_segment_index(offset)};
  if (segment_ >= end_segment_) return seek_result;
  const SegmentFiles& segment = partition_.segments[segment_];
  auto index = MQ_TRY(IndexReader<storage::OffsetEntry>::open(
      disk_, segment.get_path_with_suffix(storage::OffsetEntry::suffix), segment.base));
  MQ_TRY(open_segment());
  if (!scanner_ || !MQ_TRY(index.seek_last_entry([&](const auto& entry) { return entry.offset <= offset; })))
    return seek_result;

  seek_result.entry = index.get_entry();
  seek_result.entry_position = index.get_position();
  LogScanner probe(*file_, seek_result.entry->position, size_, storage::SegmentScanner::header_read_size);
  const ScanResult scan_result = MQ_TRY(probe.scan_next_batch());
  seek_result.is_entry_invalid = !scan_result || scan_result.batch.get_base_offset() > seek_result.entry->offset ||
                                 scan_result.batch.get_base_offset() < segment.base;
  if (seek_result.is_entry_invalid) return seek_result;
  scanner_->seek_to(scan_result.position);
  scanner_->expect_offsets(scan_result.batch.get_base_offset(), get_offset_limit());
  return seek_result;
}

Result<std::optional<record::Batch>> PartitionBatchReader::read_next_batch() {
  for (; segment_ < end_segment_; ++segment_, scanner_.reset()) {
    if (!scanner_) MQ_TRY(open_segment());
    while (scanner_) {
      const ScanResult scan_result = MQ_TRY(scanner_->scan_next_batch());
      position_ = scan_result.position;
      follows_invalid_range_ = follows_invalid_range_ && !scan_result;
      if (scan_result) {
        follows_snapshot_footer_ = partition_.is_complete_snapshot && is_snapshot_footer(scan_result.batch);
        return scan_result.batch;
      }
      if (scan_result.status == ScanStatus::end) {
        check_snapshot_footer();
        check_segment_continuity();
        break;
      }
      MQ_TRY(skip_invalid_range(scan_result));
    }
  }
  return std::nullopt;
}

void PartitionBatchReader::check_snapshot_footer() {
  if (!partition_.is_complete_snapshot || follows_snapshot_footer_ || follows_invalid_range_) return;
  on_invalid_range_(
      {{Severity::corruption, get_file_path(), size_, "expected a snapshot footer record, found the end of the file"},
       size_,
       scanner_->get_next_offset()});
}

// Kafka's compaction leaves offset gaps between segments, but mq's compaction does not.
void PartitionBatchReader::check_segment_continuity() {
  if (std::exchange(follows_invalid_range_, false) || !partition_.is_mq || segment_ + 1 == partition_.segments.size())
    return;
  const Offset end_offset = scanner_->get_next_offset();
  const Offset next_base_offset = partition_.segments[segment_ + 1].base;
  if (end_offset == next_base_offset || end_offset >= partition_.indexed_end) return;
  on_invalid_range_({{Severity::corruption, get_file_path(), size_,
                      fmt::format("expected offsets {} to {} before the next segment, found the end of the file",
                                  end_offset, next_base_offset - 1)},
                     size_,
                     end_offset});
}

// Returns true if the first batch is below the base offset in the file name and the second batch is contiguous with it.
Result<bool> PartitionBatchReader::is_misnamed(const ScanResult& failed_scan) {
  if (failed_scan.status != ScanStatus::bad_offset || failed_scan.position > 0 ||
      failed_scan.batch.get_base_offset() >= scanner_->get_next_offset()) {
    return false;
  }
  LogScanner probe(*file_, scanner_->get_stored_size(failed_scan.batch), size_,
                   storage::SegmentScanner::header_read_size);
  const ScanResult second_scan = MQ_TRY(probe.scan_next_batch());
  return second_scan && second_scan.batch.get_base_offset() == failed_scan.batch.get_end_offset();
}

// A running broker overwrites its padding, so an apparent fault may be a batch that was appended after the scan began.
Result<bool> PartitionBatchReader::has_valid_batch_at(std::uint64_t position, Offset offset) {
  LogScanner probe(*file_, position, MQ_TRY(file_->size()), storage::SegmentScanner::header_read_size);
  probe.expect_offsets(offset, get_offset_limit());
  return static_cast<bool>(MQ_TRY(probe.scan_next_batch()));
}

// Decides whether `invalid_range`, which no valid batch follows, is a torn write or corruption.
void PartitionBatchReader::classify_tail(InvalidByteRange& invalid_range, ScanStatus scan_status,
                                         std::size_t declared_size, bool has_unwritten_sector) const {
  const bool is_newest = segment_ + 1 == partition_.segments.size();
  if (partition_.is_complete_snapshot || scan_status == ScanStatus::old_format) return;
  if (!is_newest || scan_status == ScanStatus::bad_offset ||
      (scan_status == ScanStatus::bad_crc && !has_unwritten_sector))
    return;
  if (const auto& sync_mark = partition_.sync_mark;
      sync_mark && sync_mark->segment == partition_.segments[segment_].base &&
      invalid_range.finding.position < sync_mark->position && size_ >= sync_mark->position) {
    return;
  }
  const auto& checkpoint = partition_.recovery_point;
  const std::uint64_t synced_size =
      checkpoint && checkpoint->segment == partition_.segments[segment_].base ? checkpoint->sizes.log_size : 0;
  const bool was_synced = invalid_range.finding.position < synced_size;
  if (was_synced &&
      (size_ >= synced_size || (declared_size > 0 && invalid_range.finding.position + declared_size < synced_size)))
    return;
  invalid_range.is_torn = true;
  invalid_range.finding.severity = Severity::note;
  invalid_range.finding.message = "the last batch is torn: " + invalid_range.finding.message;
  if (was_synced)
    invalid_range.finding.message += "; it had been synced, so mq needs a valid replica or `mq dump-log --salvage-to`";
}

Result<> PartitionBatchReader::skip_invalid_range(const ScanResult& failed_scan) {
  InvalidByteRange invalid_range{
      {Severity::corruption, get_file_path(), failed_scan.position, scanner_->describe_error(failed_scan)},
      size_,
      scanner_->get_next_offset()};
  if (MQ_TRY(is_misnamed(failed_scan))) {
    invalid_range.finding.message =
        fmt::format("expected a first offset of at least {}, as the file's name says, found {}", invalid_range.offset,
                    failed_scan.batch.get_base_offset());
    invalid_range.end = 0;
    scanner_->expect_offsets(failed_scan.batch.get_base_offset(), get_offset_limit());
    on_invalid_range_(invalid_range);
    return {};
  }

  if (failed_scan.status == ScanStatus::bad_crc && !scanner_->get_legacy_header())
    invalid_range.header = failed_scan.batch.get_bytes().substr(0, record::batch_header_size);
  const bool has_declared_size = failed_scan.status == ScanStatus::incomplete && !failed_scan.batch.get_bytes().empty();
  const std::size_t declared_size = has_declared_size ? failed_scan.batch.size() : 0;
  const bool has_unwritten_sector = MQ_TRY(scanner_->has_unwritten_sector(failed_scan));
  if (failed_scan.status != ScanStatus::bad_crc && MQ_TRY(scanner_->has_only_zeros_from(failed_scan.position))) {
    scanner_->seek_to(size_);  // mq and Kafka can preallocate a log with zeros.
    return {};
  }
  if (!MQ_TRY(scanner_->skip_corruption()))
    classify_tail(invalid_range, failed_scan.status, declared_size, has_unwritten_sector);
  invalid_range.end = scanner_->get_position();
  if (partition_.is_live_partition && MQ_TRY(has_valid_batch_at(failed_scan.position, invalid_range.offset))) {
    scanner_->seek_to(size_);
    return {};
  }
  follows_invalid_range_ = true;
  invalid_range.finding.message += fmt::format("; skipped bytes {} to {}", failed_scan.position, invalid_range.end - 1);
  on_invalid_range_(invalid_range);
  return {};
}

Result<Offset> find_log_end_offset(env::Disk& disk, const Partition& partition, const FindingCallback& report) {
  PartitionBatchReader batch_reader(disk, partition, [&](const InvalidByteRange& invalid_range) {
    if (report) report(invalid_range.finding);
  });
  const SeekResult seek_result = MQ_TRY(batch_reader.seek_to_offset(no_limit));
  Offset end_offset(seek_result.segment < partition.end_segment_index
                        ? std::max<std::int64_t>(partition.segments[seek_result.segment].base.value, 0)
                        : 0);
  while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) end_offset = batch->get_end_offset();
  return end_offset;
}

Result<Offset> find_offset_at_time(env::Disk& disk, const Partition& partition, Timestamp time) {
  Buffer scratch;
  for (std::size_t segment_index = partition.first_segment_index; segment_index < partition.end_segment_index;
       ++segment_index) {
    const SegmentFiles& segment = partition.segments[segment_index];
    auto index = MQ_TRY(IndexReader<storage::TimeEntry>::open(
        disk, segment.get_path_with_suffix(storage::TimeEntry::suffix), segment.base));
    PartitionBatchReader batch_reader(disk, partition, [](const InvalidByteRange&) {});
    batch_reader.set_segment_range(segment_index, segment_index + 1);
    if (MQ_TRY(index.seek_last_entry([&](const auto& entry) { return entry.timestamp < time; })) &&
        partition.find_segment_index(index.get_entry()->offset) == segment_index) {
      MQ_TRY(batch_reader.seek_to_offset(index.get_entry()->offset));
    }
    while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
      if (batch->get_max_timestamp() < time) continue;
      Offset matching_offset;
      // A malformed batch is reported when the caller reads from the returned offset.
      std::ignore = record::for_each_record(*batch, scratch, [&](const record::Record& record) {
        if (!matching_offset.is_valid() && record.timestamp >= time) matching_offset = record.offset;
      });
      if (matching_offset.is_valid()) return matching_offset;
    }
  }
  return find_log_end_offset(disk, partition);
}

}  // namespace mq::inspect
