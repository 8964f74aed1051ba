#include "storage/producer_state_manager.h"

#include <algorithm>

namespace mq::storage {

void ProducerStateManager::Producer::add_batch(BatchMetadata batch) {
  std::shift_right(batches.begin(), batches.end(), 1);
  batches[0] = batch;
}

ProducerSummary ProducerStateManager::Producer::get_summary(ProducerId id) const {
  return {id,
          epoch,
          batches[0].last_sequence,
          last_append_time,
          coordinator_epoch,
          transaction_start,
          batches[0].last_offset,
          last_marker};
}

ProducerStateManager::ProducerStateManager(const std::vector<ProducerEntry>& entries) {
  for (const ProducerEntry& entry : entries) {
    Producer& producer = producers_[entry.id];
    producer = {entry.epoch, entry.coordinator_epoch, entry.timestamp, entry.transaction_start, {}, producer.batches};
    if (entry.last_offset.is_valid()) producer.add_batch({entry.last_offset, entry.last_sequence, entry.offset_delta});
    if (entry.transaction_start.is_valid()) open_transaction_offsets_.insert(entry.transaction_start);
  }
}

std::vector<ProducerEntry> ProducerStateManager::get_entries() const {
  std::vector<ProducerEntry> entries;
  for (const auto& [id, producer] : producers_) {
    for (std::size_t age = retained_batch_count; age-- > 0;) {
      const BatchMetadata& batch = producer.batches[age];
      if (age > 0 && !batch.last_offset.is_valid()) continue;
      entries.push_back({id, producer.epoch, batch.last_sequence, batch.last_offset, batch.offset_delta,
                         producer.last_append_time, producer.coordinator_epoch, producer.transaction_start});
    }
  }
  return entries;
}

Result<std::optional<LogAppendInfo>> ProducerStateManager::validate_batch(record::Batch batch,
                                                                          int transaction_version) const {
  if (!batch.get_producer_id().is_valid()) return std::nullopt;
  static constexpr Producer unknown_producer;
  const auto entry_iterator = producers_.find(batch.get_producer_id());
  const Producer& producer = entry_iterator == producers_.end() ? unknown_producer : entry_iterator->second;
  if (batch.get_producer_epoch() < producer.epoch) {
    return make_error(ErrorCode::invalid_producer_epoch, "producer {} sent epoch {}, but its current epoch is {}",
                      batch.get_producer_id(), batch.get_producer_epoch(), producer.epoch);
  }
  if (!batch.is_control()) return producer.check_data(batch, transaction_version);
  MQ_TRY(producer.check_marker(batch, transaction_version));
  return std::nullopt;
}

Result<> ProducerStateManager::Producer::check_marker(record::Batch batch, int transaction_version) const {
  // Each transaction has its own epoch, so this marker is the previous transaction's, arriving late (KIP-1228).
  if (transaction_version >= 2 && batch.get_producer_epoch() == epoch && transaction_start.is_valid() &&
      epoch != std::numeric_limits<ProducerEpoch>::max()) {
    return make_error(ErrorCode::invalid_producer_epoch, "a marker for producer {} needs an epoch above {}",
                      batch.get_producer_id(), epoch);
  }
  if (const auto marker = record::parse_marker(batch); marker && marker->coordinator_epoch < coordinator_epoch) {
    return make_error(ErrorCode::transaction_coordinator_fenced,
                      "a marker for producer {} has coordinator epoch {}, but the current one is {}",
                      batch.get_producer_id(), marker->coordinator_epoch, coordinator_epoch);
  }
  return {};
}

Result<std::optional<LogAppendInfo>> ProducerStateManager::Producer::check_data(record::Batch batch,
                                                                                int transaction_version) const {
  // Transactional offset commits have no sequence. Client batches without a sequence are rejected earlier.
  if (batch.get_base_sequence() < 0) return std::nullopt;
  const bool is_same_epoch = batch.get_producer_epoch() == epoch;
  const std::int32_t expected_sequence = is_same_epoch ? record::advance_sequence(batches[0].last_sequence, 1) : 0;
  if (is_same_epoch && batch.get_base_sequence() != expected_sequence) {
    for (const BatchMetadata& cached_batch : batches) {
      if (cached_batch.last_sequence == batch.get_last_sequence() &&
          cached_batch.offset_delta == batch.get_last_offset_delta()) {
        return LogAppendInfo{cached_batch.last_offset - cached_batch.offset_delta, cached_batch.last_offset + 1, true};
      }
    }
  }
  // An expired producer may continue at any sequence (KIP-360), unless each transaction starts at 0 (KIP-890).
  const bool accepts_any_sequence = epoch < 0 && (transaction_version < 2 || !batch.is_transactional());
  if (batch.get_base_sequence() != expected_sequence && !accepts_any_sequence) {
    return make_error(ErrorCode::out_of_order_sequence_number, "producer {} sent sequence {} where {} was expected",
                      batch.get_producer_id(), batch.get_base_sequence(), expected_sequence);
  }
  if (transaction_start.is_valid() && !batch.is_transactional()) {
    return make_error(ErrorCode::invalid_txn_state, "producer {} wrote outside its open transaction",
                      batch.get_producer_id());
  }
  return std::nullopt;
}

std::optional<AbortedTransaction> ProducerStateManager::apply_batch(record::Batch batch, Timestamp now) {
  if (!batch.get_producer_id().is_valid()) return std::nullopt;
  Producer& producer = producers_[batch.get_producer_id()];
  if (batch.get_producer_epoch() != producer.epoch) producer.batches = {};
  producer.epoch = batch.get_producer_epoch();
  producer.last_append_time = now;
  if (!batch.is_control()) {
    producer.add_batch({batch.get_last_offset(), batch.get_last_sequence(), batch.get_last_offset_delta()});
    if (batch.is_transactional() && !producer.transaction_start.is_valid()) {
      open_transaction_offsets_.insert(producer.transaction_start = batch.get_base_offset());
    }
    return std::nullopt;
  }

  const auto marker = record::parse_marker(batch);
  if (!marker) return std::nullopt;
  producer.coordinator_epoch = marker->coordinator_epoch;
  producer.last_marker = batch.get_base_offset();
  const Offset first_offset = std::exchange(producer.transaction_start, {});
  if (!first_offset.is_valid()) return std::nullopt;
  open_transaction_offsets_.erase(first_offset);
  unreplicated_transactions.push_back({first_offset, batch.get_last_offset()});
  if (marker->commit) return std::nullopt;
  return AbortedTransaction{
      batch.get_producer_id(), first_offset, batch.get_last_offset(),
      open_transaction_offsets_.empty() ? batch.get_end_offset() : *open_transaction_offsets_.begin()};
}

Offset ProducerStateManager::get_last_stable_offset(Offset high_watermark) const {
  Offset stable_offset =
      open_transaction_offsets_.empty() ? high_watermark : std::min(high_watermark, *open_transaction_offsets_.begin());
  for (const UnreplicatedTransaction& transaction : unreplicated_transactions) {
    if (transaction.marker_offset >= high_watermark) stable_offset = std::min(stable_offset, transaction.first_offset);
  }
  return stable_offset;
}

void ProducerStateManager::on_high_watermark(Offset high_watermark) {
  unreplicated_transactions.erase(
      unreplicated_transactions.begin(),
      std::ranges::lower_bound(unreplicated_transactions, high_watermark, {}, &UnreplicatedTransaction::marker_offset));
}

bool ProducerStateManager::remove_expired_producers(Timestamp expiry_time) {
  return std::erase_if(producers_, [&](const auto& entry) {
           return entry.second.last_append_time < expiry_time && !entry.second.transaction_start.is_valid();
         }) > 0;
}

std::optional<ProducerSummary> ProducerStateManager::find(ProducerId id) const {
  const auto entry_iterator = producers_.find(id);
  if (entry_iterator == producers_.end()) return std::nullopt;
  return entry_iterator->second.get_summary(id);
}

std::vector<ProducerSummary> ProducerStateManager::get_summaries() const {
  std::vector<ProducerSummary> summaries;
  summaries.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) summaries.push_back(producer.get_summary(id));
  return summaries;
}

std::vector<ProducerEntry> select_producers_before(std::vector<ProducerEntry> entries, Offset start_offset) {
  std::erase_if(entries, [&](const ProducerEntry& entry) {
    return !entry.last_offset.is_valid() || entry.last_offset >= start_offset;
  });
  // The remaining batches of a transaction reopen it when they are copied or replayed.
  for (ProducerEntry& entry : entries) entry.transaction_start = {};
  return entries;
}

}  // namespace mq::storage
