#include "broker/retry_guard.h"

namespace mq::broker {
namespace {

constexpr std::size_t max_awaited_retries = 10'000;

}  // namespace

Result<> RetryGuard::check_order(replication::Replica& replica, record::Batch batch) const {
  const auto retry_entry = awaited_retries_.empty() ? awaited_retries_.end() : awaited_retries_.find(make_key(batch));
  if (retry_entry == awaited_retries_.end()) return {};
  const auto [epoch, sequence] = retry_entry->second;
  if (batch.get_producer_epoch() != epoch || batch.get_base_sequence() <= sequence) return {};
  return replica.inspect_log(replication::Replica::Role::leader, {}, [&](storage::Log& log, const auto&) -> Result<> {
    const auto producer_state = log.find_producer(batch.get_producer_id());
    // The retry may have arrived on another connection.
    const std::pair preceding_sequence(epoch, batch.get_base_sequence() - 1);
    if (producer_state && std::pair(producer_state->epoch, producer_state->last_sequence) >= preceding_sequence)
      return {};
    return make_error(ErrorCode::not_enough_replicas, "the batch with sequence {} must be retried before sequence {}",
                      sequence, batch.get_base_sequence());
  });
}

void RetryGuard::record_result(ErrorCode error) {
  if (error == ErrorCode::none && awaited_retries_.empty()) return;
  const auto batch = record::Batch::parse(partition_.records.get_memory().view());
  if (!batch || batch->get_base_sequence() < 0) return;
  const std::pair epoch_and_sequence(batch->get_producer_epoch(), batch->get_base_sequence());
  const auto retry_entry = awaited_retries_.find(make_key(*batch));
  if (!is_retriable(error)) {
    if (retry_entry != awaited_retries_.end() && epoch_and_sequence >= retry_entry->second)
      awaited_retries_.erase(retry_entry);
  } else if (retry_entry == awaited_retries_.end() ? awaited_retries_.size() < max_awaited_retries
                                                   : epoch_and_sequence.first > retry_entry->second.first) {
    awaited_retries_[make_key(*batch)] = epoch_and_sequence;
  }
}

std::pair<ProducerId, TopicPartition> RetryGuard::make_key(record::Batch batch) const {
  return {batch.get_producer_id(), {topic_.substr(0, 255), partition_.index}};
}

}  // namespace mq::broker
