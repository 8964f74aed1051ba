#include "inspect/transaction_resolver.h"

#include "inspect/index_reader.h"

namespace mq::inspect {

TransactionResolver::TransactionResolver(env::Disk& disk, const Partition& partition)
    : disk_(disk),
      partition_(partition),
      lookahead_reader_(disk, partition_, std::bind_front(&TransactionResolver::record_invalid_range, this)) {
  lookahead_reader_.set_segment_range(partition_.first_segment_index,
                                      partition_.end_segment_index = partition_.segments.size());
}

void TransactionResolver::record_invalid_range(const InvalidByteRange& invalid_range) {
  last_invalid_offset_ = std::max(last_invalid_offset_, invalid_range.offset);
  if (!invalid_range.is_torn && (!last_corruption_ || last_corruption_->offset < invalid_range.offset))
    last_corruption_ = invalid_range;
}

Result<std::optional<TransactionResolver::MarkerEntry>> TransactionResolver::find_next_marker(record::Batch batch) {
  const ProducerId producer = batch.get_producer_id();
  const Offset offset = batch.get_base_offset();
  if (!std::exchange(has_started_, true)) MQ_TRY(lookahead_reader_.seek_to_offset(offset));
  for (; !marker_keys_.empty() && marker_keys_.front().second < offset; marker_keys_.pop_front())
    markers_.erase(marker_keys_.front());
  if (const auto entry = markers_.lower_bound({producer, offset});
      entry != markers_.end() && entry->first.first == producer)
    return MarkerEntry{entry->first.second, entry->second};
  while (marker_keys_.size() < max_buffered_marker_count) {
    const auto next_batch = MQ_TRY(lookahead_reader_.read_next_batch());
    if (!next_batch) return std::nullopt;
    const auto marker = record::parse_marker(*next_batch);
    if (!marker || next_batch->get_base_offset() <= offset) continue;
    markers_[marker_keys_.emplace_back(marker->producer, next_batch->get_base_offset())] = marker->commit;
    if (marker->producer == producer) return MarkerEntry{next_batch->get_base_offset(), marker->commit};
  }
  return find_distant_marker(batch);
}

Result<std::optional<TransactionResolver::MarkerEntry>> TransactionResolver::find_distant_marker(record::Batch batch) {
  const ProducerId producer = batch.get_producer_id();
  const Offset offset = batch.get_base_offset();
  std::erase_if(distant_markers_, [&](const auto& entry) { return entry.second && entry.second->offset < offset; });
  if (const auto entry = distant_markers_.find(producer); entry != distant_markers_.end()) return entry->second;
  PartitionBatchReader reader(disk_, partition_, std::bind_front(&TransactionResolver::record_invalid_range, this));
  MQ_TRY(reader.seek_to_offset(marker_keys_.back().second));
  while (const auto next_batch = MQ_TRY(reader.read_next_batch())) {
    const auto marker = record::parse_marker(*next_batch);
    if (marker && marker->producer == producer && next_batch->get_base_offset() > offset)
      return distant_markers_[producer] = MarkerEntry{next_batch->get_base_offset(), marker->commit};
  }
  return distant_markers_[producer] = std::nullopt;
}

Result<> TransactionResolver::read_indexes() {
  using storage::AbortedTransaction;
  abort_starts_.emplace();
  for (const std::string& name : partition_.file_names) {
    if (!name.ends_with(AbortedTransaction::suffix)) continue;
    auto index = MQ_TRY(IndexReader<AbortedTransaction>::open(disk_, partition_.get_file_path(name), {}));
    while (const auto& aborted_transaction = index.get_entry()) {
      (*abort_starts_)[{aborted_transaction->producer, aborted_transaction->marker_offset}] =
          aborted_transaction->first_offset;
      MQ_TRY(index.advance_entry());
    }
  }
  return {};
}

Result<TransactionResolution> TransactionResolver::resolve_transaction(record::Batch batch) {
  if (!batch.is_transactional()) return TransactionResolution{};
  const auto marker = MQ_TRY(find_next_marker(batch));
  const TransactionResolution marker_resolution{!marker          ? TransactionResult::undecided
                                                : marker->commit ? TransactionResult::committed
                                                                 : TransactionResult::aborted};
  if (last_invalid_offset_ < batch.get_end_offset()) return marker_resolution;

  // The marker of `batch` may have been in the invalid range, in which case `marker` belongs to a later transaction.
  if (!abort_starts_) MQ_TRY(read_indexes());
  const auto abort_entry = abort_starts_->lower_bound({batch.get_producer_id(), batch.get_base_offset()});
  if (abort_entry == abort_starts_->end() || abort_entry->first.first != batch.get_producer_id())
    return marker_resolution;
  const auto [abort_marker, abort_start] = std::pair(abort_entry->first.second, abort_entry->second);
  if (marker && marker->offset < abort_marker) return marker_resolution;
  if (abort_start > batch.get_last_offset()) return TransactionResolution{TransactionResult::committed, true};
  return TransactionResolution{TransactionResult::aborted, !marker || marker->offset != abort_marker};
}

}  // namespace mq::inspect
