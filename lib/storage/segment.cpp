#include "storage/segment.h"

#include "base/log.h"
#include "base/text.h"
#include "record/records.h"

namespace mq::storage {
namespace {

constexpr std::size_t max_recent_boundaries = 1024;
constexpr std::uint64_t default_index_interval = 4096;

bool matches_time_entry(const TimeEntry& entry, record::Batch batch) {
  return batch.get_max_timestamp() == entry.timestamp && batch.get_base_offset() <= entry.offset &&
         entry.offset <= batch.get_last_offset();
}

}  // namespace

std::unexpected<Error> make_corruption_error(const env::Path& path, SegmentScanner& scanner,
                                             const ScanResult& scan_error) {
  return make_error(ErrorCode::corrupt_data, "{} is corrupt at byte {}: {}", quote(path), scan_error.position,
                    scanner.describe_error(scan_error));
}

Segment::Segment(FileCache& cache, const env::Path& directory, Offset base_offset)
    : log_(cache, directory + '/' + SegmentFileName{base_offset, suffix::log}.to_string()),
      offset_index_(cache, directory, base_offset),
      time_index_(cache, directory, base_offset),
      transaction_index_(cache, directory, base_offset),
      indexer_{base_offset},
      end_{base_offset},
      last_lookup_boundary_{base_offset} {}

SegmentSizes Segment::get_sizes() const {
  return {size(), offset_index_.get_size_bytes(), time_index_.get_size_bytes(), transaction_index_.get_size_bytes()};
}

void Segment::release_files() {
  log_.release_file();
  for (IndexFile* index : get_indexes()) index->get_file().release_file();
}

std::unexpected<Error> Segment::make_index_mismatch_error() const {
  return make_error(ErrorCode::corrupt_data, "{} does not match its indexes", quote(log_.get_path()));
}

Result<std::shared_ptr<env::File>> Segment::open_log() {
  if (auto file = log_.get_open_file().lock()) return file;
  auto file = MQ_TRY(log_.open_file(env::OpenMode::update));
  const auto file_size = file->size();
  if (file_size && *file_size >= size()) return file;
  log_.release_file();
  return make_error(ErrorCode::not_found, "{} was replaced or truncated: expected {} bytes, found {}",
                    quote(log_.get_path()), size(), MQ_TRY(file_size));
}

// The .log file is created last: recovery removes index files that have no .log file.
Result<> Segment::create_files() {
  MQ_TRY(offset_index_.create_file());
  MQ_TRY(time_index_.create_file());
  MQ_TRY(log_.open_file());
  return {};
}

Result<std::uint64_t> Segment::load_file_attributes() {
  const auto file = MQ_TRY(open_log());
  first_append = last_append = MQ_TRY(file->get_modified_time());
  return file->size();
}

Result<> Segment::load_files(const SegmentSizes& sizes, std::uint64_t index_interval) {
  const std::uint64_t file_size = MQ_TRY(load_file_attributes());
  const bool is_entire_file = sizes.log_size == SegmentSizes::entire_file;
  if (!is_entire_file && file_size < sizes.log_size) return make_index_mismatch_error();
  const std::uint64_t size = std::min(file_size, sizes.log_size);

  if ((!MQ_TRY(transaction_index_.load_file(sizes.transaction_index_size)) && !is_entire_file &&
       sizes.transaction_index_size > 0) ||
      transaction_index_.has_partial_entry())
    return make_index_mismatch_error();
  MQ_TRY(transaction_index_.compute_checksums());
  if (transaction_index_.get_entry_count() > 0) {
    const AbortedTransaction last_abort =
        MQ_TRY(transaction_index_.read_entry(transaction_index_.get_entry_count() - 1));
    if (last_abort.marker_offset < get_base_offset() || last_abort.first_offset >= last_abort.marker_offset)
      return make_index_mismatch_error();
  }

  const bool has_offsets = MQ_TRY(offset_index_.load_file(sizes.offset_index_size));
  const bool has_times = MQ_TRY(time_index_.load_file(sizes.time_index_size));
  if (has_offsets && has_times && !offset_index_.has_partial_entry() && !time_index_.has_partial_entry()) {
    auto load_result = load_tail(size, std::max(index_interval, default_index_interval));
    if (get_error_code(load_result) != ErrorCode::corrupt_data) return load_result;
  }
  end_.position = size;
  return rebuild_indexes(index_interval);
}

Result<> Segment::load_for_replay() {
  if (!MQ_TRY(offset_index_.load_file(0))) offset_index_.replace_entries({});
  if (!MQ_TRY(time_index_.load_file(0))) time_index_.replace_entries({});
  MQ_TRY(transaction_index_.load_file(0));
  MQ_TRY(load_file_attributes());
  return {};
}

// Derives the end offset and the maximum timestamp from the last index entries and the few batches after them.
Result<> Segment::load_tail(std::uint64_t size, std::uint64_t max_tail_bytes) {
  Indexer indexer{get_base_offset()};
  OffsetEntry entry;
  if (offset_index_.get_entry_count() > 0)
    entry = MQ_TRY(offset_index_.read_entry(offset_index_.get_entry_count() - 1));
  if (time_index_.get_entry_count() > 0)
    indexer.max_time_entry = MQ_TRY(time_index_.read_entry(time_index_.get_entry_count() - 1));
  indexer.indexed_position = entry.position;
  indexer.indexed_timestamp = indexer.max_time_entry.timestamp;
  bool is_consistent = (offset_index_.get_entry_count() == 0 || (entry.position > 0 && entry.position < size)) &&
                       (time_index_.get_entry_count() < 2 || indexer.indexed_timestamp > 0);
  const TimeEntry last_time_entry = indexer.max_time_entry;
  bool is_time_entry_confirmed = time_index_.get_entry_count() == 0;
  Offset end = get_base_offset();
  MQ_TRY(for_each_header(entry.position, size, [&](record::Batch batch, std::uint64_t position) {
    is_time_entry_confirmed |= matches_time_entry(last_time_entry, batch);
    indexer.update_max_timestamp(batch);
    if (position == entry.position && position > 0) {
      is_consistent = is_consistent && batch.get_last_offset() == entry.offset &&
                      indexer.max_time_entry.timestamp == indexer.indexed_timestamp;
    }
    end = batch.get_end_offset();
    last_batch_position_ = position;
    return is_consistent = is_consistent && position - entry.position <= max_tail_bytes;
  }));
  if (!is_consistent || indexer.max_time_entry.offset >= end) return make_index_mismatch_error();
  indexer_ = indexer;
  end_ = {end, size};
  return is_time_entry_confirmed ? Result<>{} : check_time_entry(last_time_entry);
}

// No checksum covers the time index, so an entry is compared with its batch before it is relied on.
Result<> Segment::check_time_entry(const TimeEntry& entry) {
  bool is_match = false;
  const Boundary start_boundary = MQ_TRY(find_last_boundary(entry.offset));
  MQ_TRY(for_each_header(start_boundary.position, size(), [&](record::Batch batch, std::uint64_t /*position*/) {
    is_match = matches_time_entry(entry, batch);
    return false;
  }));
  if (!is_match) return make_index_mismatch_error();
  return {};
}

Result<> Segment::rebuild_indexes(std::uint64_t index_interval) {
  const auto file = MQ_TRY(open_log());
  SegmentScanner scanner(*file, 0, size(), SegmentScanner::sequential_read_size);
  scanner.expect_offsets(get_base_offset(), get_base_offset() + max_relative_offset + 1);
  Indexer indexer{get_base_offset()};
  std::string offsets;
  std::string time_entries;
  ScanResult scan_result;
  while ((scan_result = MQ_TRY(scanner.read_batch()))) {
    last_batch_position_ = scan_result.position;
    indexer.add_batch(scan_result.batch, scan_result.position, index_interval, offsets, time_entries);
  }
  if (scan_result.status != ScanStatus::end) return make_corruption_error(log_.get_path(), scanner, scan_result);
  if (get_end_offset() != get_base_offset() && scanner.get_next_offset() != get_end_offset()) {
    return make_error(ErrorCode::corrupt_data, "{} is corrupt: expected it to end at offset {}, found {}",
                      quote(log_.get_path()), get_end_offset(), scanner.get_next_offset());
  }
  indexer.append_max_time_entry(time_entries);
  log::warn("rebuilt the indexes of {}", quote(log_.get_path()));
  offset_index_.replace_entries(std::move(offsets));
  time_index_.replace_entries(std::move(time_entries));
  indexer_ = indexer;
  end_.end = scanner.get_next_offset();
  last_lookup_boundary_ = {get_base_offset()};
  is_durable = false;
  return {};
}

void Segment::add_batch(record::Batch batch, std::uint64_t index_interval) {
  indexer_.add_batch(batch, size(), index_interval, offset_index_.get_pending_entries(),
                     time_index_.get_pending_entries());
  if (recent_boundaries_.size() == max_recent_boundaries)
    recent_boundaries_.erase(recent_boundaries_.begin(), recent_boundaries_.begin() + recent_boundaries_.size() / 2);
  recent_boundaries_.push_back(end_);
  last_batch_position_ = size();
  end_ = {batch.get_end_offset(), size() + batch.size()};
}

Result<> Segment::truncate_to(Boundary boundary) {
  MQ_TRY(offset_index_.retain_while([&](const OffsetEntry& entry) { return entry.position < boundary.position; }));
  MQ_TRY(time_index_.retain_while([&](const TimeEntry& entry) { return entry.offset < boundary.end; }));
  MQ_TRY(transaction_index_.truncate_to(boundary.end));
  verified_ranges.reset();
  clear_recent_boundaries();
  last_lookup_boundary_ = {get_base_offset()};
  synced_size = std::min(synced_size, boundary.position);
  is_durable = false;
  end_ = boundary;
  const auto load_result = load_tail(boundary.position, SegmentSizes::entire_file);
  return get_error_code(load_result) == ErrorCode::corrupt_data ? rebuild_indexes(default_index_interval) : load_result;
}

Result<Boundary> Segment::find_last_boundary(Offset offset, std::uint64_t position) {
  const auto is_within_range = [&](const Boundary& boundary) {
    return boundary.end <= offset && boundary.position <= position;
  };
  if (is_within_range(end_)) return end_;
  if (offset <= get_base_offset()) return Boundary{get_base_offset()};
  if (!recent_boundaries_.empty() && is_within_range(recent_boundaries_.front()))
    return *(std::ranges::partition_point(recent_boundaries_, is_within_range) - 1);
  if (last_lookup_boundary_.end != offset || !is_within_range(last_lookup_boundary_))
    last_lookup_boundary_ = MQ_TRY(search_index(offset, position));
  return last_lookup_boundary_;
}

Result<Boundary> Segment::search_index(Offset offset, std::uint64_t position) {
  // The batch of the last index entry before `position` may extend beyond `position`, but the batch of the preceding
  // entry cannot.
  std::size_t entry_count = MQ_TRY(offset_index_.count_while(
      [&](const OffsetEntry& entry) { return entry.offset < offset && entry.position < position; }));
  for (;; --entry_count) {
    const OffsetEntry entry = entry_count > 0 ? MQ_TRY(offset_index_.read_entry(entry_count - 1)) : OffsetEntry{};
    Boundary last_boundary{get_base_offset()};
    std::uint64_t last_batch_position = 0;
    bool is_before_gap = false;
    bool is_consistent = entry_count == 0 || (entry.position > 0 && entry.position < size());
    MQ_TRY(for_each_header(entry.position, size(), [&](record::Batch batch, std::uint64_t batch_position) {
      if (entry_count > 0 && batch_position == entry.position)
        is_consistent = is_consistent && batch.get_last_offset() == entry.offset;
      is_before_gap = last_boundary.position > 0 && batch.get_base_offset() != last_boundary.end;
      if (!is_consistent || batch.get_end_offset() > offset || batch_position + batch.size() > position) return false;
      last_batch_position = batch_position;
      last_boundary = {batch.get_end_offset(), batch_position + batch.size()};
      return true;
    }));
    if (!is_consistent || (last_boundary.position == size() && last_boundary.end != get_end_offset()))
      return make_index_mismatch_error();
    // Compaction leaves gaps, but so does a corrupt last offset delta, which would make a reader skip records.
    if (is_before_gap) {
      MQ_TRY(for_each_batch(last_batch_position, last_boundary.position,
                            [](record::Batch, std::uint64_t) { return false; }));
    }
    if (entry_count == 0 || last_boundary.position > 0) return last_boundary;
  }
}

Result<Boundary> Segment::find_next_boundary(Boundary boundary) {
  if (!recent_boundaries_.empty() && recent_boundaries_.front().position <= boundary.position) {
    const auto next_boundary = std::ranges::upper_bound(recent_boundaries_, boundary.position, {}, &Boundary::position);
    return next_boundary == recent_boundaries_.end() ? end_ : *next_boundary;
  }
  MQ_TRY(for_each_header(boundary.position, size(), [&](record::Batch batch, std::uint64_t batch_position) {
    boundary = {batch.get_end_offset(), batch_position + batch.size()};
    return false;
  }));
  return last_lookup_boundary_ = boundary;
}

Result<> Segment::for_each_header(std::uint64_t start_position, std::uint64_t end_position, const BatchVisitor& visit) {
  const auto file = MQ_TRY(open_log());
  SegmentScanner scanner(*file, start_position, end_position, SegmentScanner::header_read_size);
  scanner.expect_offsets(get_base_offset(), get_base_offset() + max_relative_offset + 1);
  for (;;) {
    const ScanResult scan_result = MQ_TRY(scanner.read_header());
    if (scan_result.status == ScanStatus::end) return {};
    if (!scan_result) return make_corruption_error(log_.get_path(), scanner, scan_result);
    if (!visit(scan_result.batch, scan_result.position)) return {};
  }
}

Result<> Segment::for_each_batch(std::uint64_t start_position, std::uint64_t end_position, const BatchVisitor& visit) {
  const auto file = MQ_TRY(open_log());
  SegmentScanner scanner(*file, start_position, end_position, SegmentScanner::sequential_read_size);
  scanner.expect_offsets(get_base_offset(), get_end_offset());
  for (;;) {
    const ScanResult scan_result = MQ_TRY(scanner.read_batch());
    if (scan_result.status == ScanStatus::end) return {};
    if (!scan_result) return make_corruption_error(log_.get_path(), scanner, scan_result);
    if (!visit(scan_result.batch, scan_result.position)) return {};
  }
}

Result<std::optional<TimedOffset>> Segment::find_offset_by_timestamp(Timestamp min_timestamp, Offset start_offset) {
  if (indexer_.max_time_entry.timestamp < min_timestamp) return std::nullopt;
  const std::size_t earlier_entry_count =
      MQ_TRY(time_index_.count_while([&](const TimeEntry& entry) { return entry.timestamp < min_timestamp; }));
  if (earlier_entry_count > 0) {
    const TimeEntry entry = MQ_TRY(time_index_.read_entry(earlier_entry_count - 1));
    if (entry.timestamp >= min_timestamp) return make_index_mismatch_error();
    MQ_TRY(check_time_entry(entry));
    start_offset = std::max(start_offset, entry.offset);
  }
  const auto file = MQ_TRY(open_log());
  const Boundary start_boundary = MQ_TRY(find_last_boundary(start_offset));
  SegmentScanner scanner(*file, start_boundary.position, size(), SegmentScanner::header_read_size);
  scanner.expect_offsets(start_boundary.end, get_end_offset());
  std::optional<TimedOffset> timed_offset;
  for (Buffer scratch; !timed_offset && scanner.get_position() < size();) {
    const ScanResult scan_result = MQ_TRY(scanner.read_batch());
    if (scan_result && scan_result.batch.get_max_timestamp() < min_timestamp) continue;
    if (!scan_result) return make_corruption_error(log_.get_path(), scanner, scan_result);
    MQ_TRY(record::for_each_record(scan_result.batch, scratch, [&](const record::Record& record) {
      if (timed_offset || record.timestamp < min_timestamp || record.offset < start_offset) return;
      timed_offset = {record.offset, record.timestamp, scan_result.batch.get_leader_epoch()};
    }));
  }
  return timed_offset;
}

Result<Timestamp> Segment::get_max_timestamp(Offset start_offset) {
  if (indexer_.max_time_entry.offset >= start_offset) return indexer_.max_time_entry.timestamp;
  Indexer tail_indexer;
  MQ_TRY(for_each_batch(MQ_TRY(find_last_boundary(start_offset)).position, size(),
                        [&](record::Batch batch, std::uint64_t) {
                          tail_indexer.update_max_timestamp(batch);
                          return true;
                        }));
  return tail_indexer.max_time_entry.timestamp;
}

Result<bool> Segment::collect_aborts(Offset start_offset, Offset end_offset,
                                     std::vector<AbortedTransaction>& aborted_transactions) {
  return transaction_index_.collect_aborts(start_offset, end_offset, aborted_transactions);
}

}  // namespace mq::storage
