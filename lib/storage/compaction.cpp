#include "storage/compaction.h"

#include "storage/segment.h"

namespace mq::storage {

using record::Batch;

constexpr auto get_abort_key = [](const AbortedTransaction& abort) {
  return std::pair(abort.producer, abort.marker_offset);
};

Result<std::shared_ptr<env::File>> SegmentWriter::create_file(std::string_view file_suffix) {
  std::shared_ptr<env::File> file;
  MQ_TRY(directory_.run_guarded(generation_, [&]() -> Result<> {
    file = MQ_TRY(directory_.disk.open(
        directory_.get_file_path(indexer_.base, file_suffix) + std::string(extra_suffix_), env::OpenMode::replace));
    return {};
  }));
  return file;
}

Result<> SegmentWriter::flush_write_buffer() {
  if (!log_) log_ = MQ_TRY(create_file(suffix::log));
  MQ_TRY(log_->write(written_bytes_, write_buffer_.view()));
  written_bytes_ = size();
  write_buffer_.clear();
  return {};
}

Result<> SegmentWriter::add_batch(Batch batch) {
  indexer_.add_batch(batch, size(), index_interval_, offset_index_, time_index_);
  write_buffer_.append(batch.get_bytes());
  return write_buffer_.size() < SegmentScanner::sequential_read_size ? Result<>{} : flush_write_buffer();
}

Result<> SegmentWriter::finish_segment(Timestamp modified_time, bool has_aborts) {
  MQ_TRY(flush_write_buffer());
  MQ_TRY(log_->set_modified_time(modified_time));
  MQ_TRY(log_->sync());
  indexer_.append_max_time_entry(time_index_);
  const auto write_index_file = [&](std::string_view file_suffix, std::string_view entries) -> Result<> {
    const auto file = MQ_TRY(create_file(file_suffix));
    MQ_TRY(file->write(0, entries));
    return file->sync();
  };
  MQ_TRY(write_index_file(OffsetEntry::suffix, offset_index_));
  MQ_TRY(write_index_file(TimeEntry::suffix, time_index_));
  return has_aborts || !transaction_index_.empty() ? write_index_file(AbortedTransaction::suffix, transaction_index_)
                                                   : Result<>{};
}

Compaction::Compaction(Plan plan)
    : plan_(std::move(plan)), mapped_end_offset_(plan_.first_dirty_offset), rewritten_end_offset_(plan_.start) {
  std::ranges::sort(plan_.aborted_transactions, {}, get_abort_key);
}

Result<> Compaction::for_each_batch(const Source& segment, const std::function<bool()>& is_cancelled,
                                    const BatchVisitor& visit) {
  SegmentScanner scanner(*segment.file, 0, segment.size, SegmentScanner::sequential_read_size);
  scanner.expect_offsets(segment.base, segment.end);
  for (;;) {
    const ScanResult scan_result = MQ_TRY(scanner.read_batch());
    if (scan_result.status == ScanStatus::end) return {};
    if (!scan_result) return make_corruption_error(segment.path, scanner, scan_result);
    if (is_cancelled()) return make_error(ErrorCode::cancelled);
    if (!MQ_TRY(visit(scan_result.batch))) return {};
  }
}

const AbortedTransaction* Compaction::find_aborted_transaction(Batch batch) const {
  if (!batch.is_transactional()) return nullptr;
  const auto abort = std::ranges::lower_bound(
      plan_.aborted_transactions, std::pair(batch.get_producer_id(), batch.get_base_offset()), {}, get_abort_key);
  const bool is_in_aborted_range = abort != plan_.aborted_transactions.end() &&
                                   abort->producer == batch.get_producer_id() &&
                                   abort->first_offset <= batch.get_last_offset();
  return is_in_aborted_range ? &*abort : nullptr;
}

// The last batch of a producer is retained to provide the producer's epoch and sequence to an empty replica.
bool Compaction::is_last_batch_of_producer(Batch batch) const {
  const auto producer = std::ranges::lower_bound(plan_.producers, batch.get_producer_id(), {}, &ProducerSummary::id);
  if (producer == plan_.producers.end() || producer->id != batch.get_producer_id()) return false;
  if (producer->last_offset.is_valid()) return producer->last_offset == batch.get_last_offset();
  return batch.is_control() && batch.get_producer_epoch() == producer->epoch;
}

Result<> Compaction::build_offset_map(const Source& segment, const std::function<bool()>& is_cancelled) {
  if (!offset_map_) offset_map_.emplace(plan_.memory_bytes, plan_.limit - plan_.first_dirty_offset, plan_.hash_key);
  MQ_TRY(for_each_batch(segment, is_cancelled, [&](Batch batch) -> Result<bool> {
    if (batch.get_end_offset() <= mapped_end_offset_ || batch.is_control() ||
        find_aborted_transaction(batch) != nullptr)
      return true;
    MQ_TRY(record::for_each_record(batch, scratch_, [&](const record::Record& record) {
      if (is_full_ || !record.key || record.offset < mapped_end_offset_ ||
          offset_map_->put_offset(*record.key, record.offset))
        return;
      is_full_ = true;
      mapped_end_offset_ = record.offset;
    }));
    return !is_full_;
  }));
  if (!is_full_) mapped_end_offset_ = segment.end;
  return {};
}

void Compaction::update_next_horizon(Timestamp horizon) { next_horizon_ = std::min(next_horizon_, horizon); }

// Builds a batch of the records in `records_` that `retained_record_flags_` selects.
Result<Batch> Compaction::rebuild_batch(Batch batch, std::optional<Timestamp> horizon) {
  builder_.begin_rewrite(batch, horizon);
  record::Record record;
  for (std::size_t i = 0; i < retained_record_flags_.size() && records_.read_next_record(record); ++i) {
    if (retained_record_flags_[i]) builder_.append_retained(record);
  }
  return builder_.finish_rewrite();
}

// A marker gets its delete horizon once no batch of its transaction remains.
Result<std::optional<Batch>> Compaction::clean_marker(Batch batch, bool must_retain) {
  if (producers_with_data_.erase(batch.get_producer_id()) > 0 || batch.get_end_offset() > mapped_end_offset_)
    return batch;
  const auto horizon = batch.get_delete_horizon();
  if (horizon && *horizon <= plan_.now) {
    if (must_retain) return batch;
    purged_offset_ = std::max(purged_offset_, batch.get_end_offset());
    return std::nullopt;
  }
  update_next_horizon(horizon.value_or(plan_.new_horizon));
  if (horizon) return batch;
  records_ = MQ_TRY(record::RecordReader::open(batch, scratch_));
  retained_record_flags_.assign(batch.get_record_count(), true);
  return MQ_TRY(rebuild_batch(batch, plan_.new_horizon));
}

Result<std::optional<Batch>> Compaction::clean_data(Batch batch, bool must_retain) {
  // A tombstone may be removed only if its key is in this or an earlier offset map, so that no older record remains.
  const bool is_mapped = batch.get_end_offset() <= mapped_end_offset_;
  const auto horizon = batch.get_delete_horizon();
  const bool drops_tombstones = is_mapped && horizon && *horizon <= plan_.now;
  std::int32_t retained_count = 0;
  bool has_tombstone = false;
  retained_record_flags_.clear();
  if (find_aborted_transaction(batch) == nullptr) {
    record::RecordReader reader = records_ = MQ_TRY(record::RecordReader::open(batch, scratch_));
    for (record::Record record; reader.read_next_record(record);) {
      // Records without a key predate the compact policy. No record can replace them, so they are retained.
      const bool is_latest = !record.key || !offset_map_ || offset_map_->get(*record.key) <= record.offset;
      const bool is_tombstone = is_latest && record.key && !record.value;
      if (is_tombstone && drops_tombstones) purged_offset_ = std::max(purged_offset_, record.offset + 1);
      has_tombstone = has_tombstone || (is_tombstone && !drops_tombstones);
      retained_record_flags_.push_back(is_latest && !(is_tombstone && drops_tombstones));
      retained_count += retained_record_flags_.back() ? 1 : 0;
    }
    MQ_TRY(reader.check_end_of_input());
  }
  if (retained_count == 0 && !must_retain) return std::nullopt;
  if (batch.is_transactional()) producers_with_data_.insert(batch.get_producer_id());
  const bool starts_horizon = has_tombstone && is_mapped && !horizon;
  if (has_tombstone && is_mapped) update_next_horizon(horizon.value_or(plan_.new_horizon));
  if (retained_count == batch.get_record_count() && !starts_horizon) return batch;
  return MQ_TRY(rebuild_batch(batch, starts_horizon ? plan_.new_horizon : horizon));
}

Result<std::optional<Batch>> Compaction::clean_batch(Batch batch, bool must_retain) {
  must_retain = must_retain || is_last_batch_of_producer(batch);
  return batch.is_control() ? clean_marker(batch, must_retain) : clean_data(batch, must_retain);
}

Result<bool> Compaction::would_change(const Source& segment, const std::function<bool()>& is_cancelled) {
  const auto producers_with_data = producers_with_data_;
  bool has_changes = false;
  MQ_TRY(for_each_batch(segment, is_cancelled, [&](Batch batch) -> Result<bool> {
    const auto cleaned_batch = MQ_TRY(clean_batch(batch, batch.get_end_offset() == segment.end));
    has_changes = !cleaned_batch || cleaned_batch->get_bytes().data() != batch.get_bytes().data();
    return !has_changes;
  }));
  if (has_changes) {
    producers_with_data_ = producers_with_data;
  } else {
    rewritten_end_offset_ = segment.end;
  }
  return has_changes;
}

// The last batch of a group is retained, so that the new segment ends at the base offset of the next segment.
Result<> Compaction::rewrite_segment(const Source& segment, SegmentWriter& writer, bool ends_group,
                                     const std::function<bool()>& is_cancelled) {
  MQ_TRY(for_each_batch(segment, is_cancelled, [&](Batch batch) -> Result<bool> {
    const auto cleaned_batch = MQ_TRY(clean_batch(batch, ends_group && batch.get_end_offset() == segment.end));
    if (!cleaned_batch) return true;
    if (const auto* abort = batch.is_control() ? find_aborted_transaction(batch) : nullptr) writer.add_abort(*abort);
    MQ_TRY(writer.add_batch(*cleaned_batch));
    return true;
  }));
  rewritten_end_offset_ = segment.end;
  return {};
}

}  // namespace mq::storage
