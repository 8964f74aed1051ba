#include "coordinator/transaction/transaction_coordinator.h"

#include <algorithm>

#include "base/log.h"
#include "base/pattern.h"
#include "base/text.h"

namespace mq::coordinator {
namespace {

using enum TransactionState;

constexpr codec::Version epoch_bump_version = 5;
// Reserved for markers, so that a producer can always be fenced.
constexpr ProducerEpoch max_producer_epoch = std::numeric_limits<ProducerEpoch>::max();
constexpr Duration clock_check_interval = 100ms;

bool is_completing(const TransactionValue& value) {
  return value.state == prepare_commit || value.state == prepare_abort;
}

bool was_decided(const TransactionValue& value, bool commit) {
  return commit ? value.state == prepare_commit || value.state == complete_commit
                : value.state == prepare_abort || value.state == complete_abort;
}

// Returns true if `id` and `epoch` are the producer id and epoch from before the last epoch bump.
bool is_previous_epoch(const TransactionValue& value, ProducerId id, ProducerEpoch epoch) {
  return value.previous_producer == id && value.previous_epoch == epoch;
}

void store_previous_epoch(TransactionValue& value, bool may_continue) {
  value.previous_producer = may_continue ? std::optional(value.producer) : std::nullopt;
  value.previous_epoch = may_continue ? std::optional(value.epoch) : std::nullopt;
}

std::vector<protocol::TopicIndexes> get_topics(const std::set<TopicPartition>& partitions) {
  std::vector<protocol::TopicIndexes> topics;
  for (const auto& [topic, index] : partitions) protocol::get_or_add_partitions(topics, topic).push_back(index);
  return topics;
}

}  // namespace

TransactionCoordinator::TransactionCoordinator(const env::CorrectedClock& clock, TransactionConfig config,
                                               LeaderEpoch epoch, ConnectionNumber next_connection)
    : clock_(clock), config_(config), epoch_(epoch), first_connection_(next_connection), changes_(clock_) {}

Result<> TransactionCoordinator::replay_batch(record::Batch batch) {
  if (batch.is_control()) return {};
  record::RecordReader reader = MQ_TRY(record::RecordReader::open(batch, scratch_));
  for (record::Record record; reader.read_next_record(record);) {
    TransactionRecord decoded_record = MQ_TRY(decode_transaction_record(record.key, record.value));
    auto* stored_record = std::get_if<StoredRecord<TransactionKey>>(&decoded_record);
    if (!stored_record) continue;
    transactions_.erase(stored_record->key.transactional_id);
    if (!stored_record->value) continue;
    Transaction& transaction = transactions_[stored_record->key.transactional_id];
    if (const auto& topics = stored_record->value->topics) {
      for (TopicPartition& partition : protocol::flatten_partitions(*topics))
        transaction.partitions.insert(std::move(partition));
    }
    transaction.value = std::move(*stored_record->value);
  }
  return reader.check_end_of_input();
}

void TransactionCoordinator::finish_loading() {
  for (auto& [id, transaction] : transactions_) {
    set_deadline(id, transaction);
    transaction.is_age_pending = true;
    // Any open connection may carry a late copy of an EndTxn that an earlier coordinator has executed.
    if (transaction.value.version == 0) transaction.end_fence.raise_to(first_connection_);
    if (is_completing(transaction.value)) queue_markers(id, transaction);
  }
  apply_loaded_ages();
}

// Subtracts the time that passed before loading from the deadlines. The subtraction needs the wall clock, so it is
// postponed until the clock is trusted.
void TransactionCoordinator::apply_loaded_ages() {
  next_clock_check_ = clock_.is_trusted() || transactions_.empty() ? no_deadline : clock_.now() + clock_check_interval;
  if (next_clock_check_ != no_deadline) return;
  for (auto& [id, transaction] : transactions_) {
    if (!transaction.is_age_pending) continue;
    const TransactionValue& value = transaction.value;
    const Millis age(clock_.get_wall_time() - (value.state == ongoing ? value.start_time : value.update_time));
    const Instant initial_deadline = transaction.deadline;
    set_deadline(id, transaction, age);
    transaction.deadline = std::min(transaction.deadline, initial_deadline);
  }
}

void TransactionCoordinator::set_deadline(const std::string& id, Transaction& transaction, Millis age) {
  const TransactionValue& value = transaction.value;
  const Millis timeout = value.state == ongoing ? Millis(value.timeout_ms) : config_.id_expiration;
  transaction.deadline = is_completing(value) ? no_deadline : clock_.now() + timeout - std::clamp(age, 0ms, timeout);
  transaction.is_age_pending = false;
  deadlines_.schedule_deadline(transaction.deadline, id);
}

void TransactionCoordinator::store_transaction(const std::string& id, Transaction& transaction,
                                               TransactionState state) {
  TransactionValue& value = transaction.value;
  const bool is_still_open = std::exchange(value.state, state) == ongoing && state == ongoing;
  value.update_time = clock_.get_wall_time();
  value.topics = get_topics(transaction.partitions);
  changes_.put_record(TransactionKey{id}, value);
  value.topics.reset();
  if (!is_still_open) set_deadline(id, transaction);
}

void TransactionCoordinator::handle_tick() {
  if (next_clock_check_ <= clock_.now()) apply_loaded_ages();
  const Instant now = clock_.now();
  while (const auto id = deadlines_.take_due_entry(now)) {
    const auto entry = transactions_.find(*id);
    if (entry == transactions_.end()) continue;
    Transaction& transaction = entry->second;
    if (transaction.deadline > now) {
      deadlines_.schedule_deadline(transaction.deadline, *id);
    } else if (transaction.value.state == ongoing) {
      log::info("aborting the transaction of {}: it has been open for {} ms", quote(*id), transaction.value.timeout_ms);
      prepare_completion(*id, transaction, false, EpochBump::keeping_producer);
    } else {
      log::info("expiring the transactional id {}: it has been unused for transactional.id.expiration.ms={}",
                quote(*id), config_.id_expiration.count());
      changes_.erase(TransactionKey{*id});
      transactions_.erase(entry);
    }
  }
}

void TransactionCoordinator::prepare_completion(const std::string& id, Transaction& transaction, bool commit,
                                                EpochBump epoch_bump) {
  TransactionValue& value = transaction.value;
  store_previous_epoch(value, epoch_bump == EpochBump::keeping_producer);
  value.version = epoch_bump == EpochBump::none ? 0 : 2;
  if (epoch_bump != EpochBump::none) ++value.epoch;
  store_transaction(id, transaction, commit ? prepare_commit : prepare_abort);
  queue_markers(id, transaction);
}

void TransactionCoordinator::queue_markers(const std::string& id, const Transaction& transaction) {
  const TransactionValue& value = transaction.value;
  decisions_.push_back({id,
                        {value.producer, value.epoch, value.state == prepare_commit, get_topics(transaction.partitions),
                         epoch_.value, static_cast<std::int8_t>(value.version.value_or(0))}});
}

void TransactionCoordinator::complete_transaction(const std::string& transactional_id) {
  Transaction& transaction = transactions_.at(transactional_id);
  TransactionValue& value = transaction.value;
  MQ_CHECK(is_completing(value));
  if (const auto next_producer_id = std::exchange(value.next_producer, std::nullopt)) {
    value.producer = *next_producer_id;
    value.epoch = 0;
  }
  transaction.partitions.clear();
  store_transaction(transactional_id, transaction, value.state == prepare_commit ? complete_commit : complete_abort);
}

ProducerId TransactionCoordinator::take_spare_producer_id() {
  const ProducerId id = spare_producer_ids_.front();
  spare_producer_ids_.pop_front();
  return id;
}

protocol::InitProducerIdResponse TransactionCoordinator::init_producer_id(
    const protocol::InitProducerIdRequest& request, std::optional<ConnectionNumber> connection) {
  const std::string id = request.transactional_id.value_or("");
  if (id.empty() || request.producer.is_valid() != (request.epoch >= 0)) return {.error = ErrorCode::invalid_request};
  if (request.timeout_ms <= 0 || Millis(request.timeout_ms) > config_.max_timeout) {
    return {.error = ErrorCode::invalid_transaction_timeout};
  }
  if (!transactions_.contains(id) &&
      !id_limit_.check_capacity(transactions_.size(), config_.max_ids, "transactional ids")) {
    return {.error = ErrorCode::policy_violation};
  }
  if (needs_producer_id() && !transactions_.contains(id)) return {.error = ErrorCode::concurrent_transactions};
  Transaction& transaction = transactions_[id];
  const TransactionValue& value = transaction.value;
  // A delayed duplicate would fence the producer that sent it. A request with a producer id is checked by its epoch.
  if (!request.producer.is_valid()) {
    if (transaction.init_fence.is_fenced(connection)) return {.error = ConnectionFence::error};
    transaction.init_fence.raise_to(connection);
  }
  if (is_completing(value)) return {.error = ErrorCode::concurrent_transactions};

  // A producer that sends its id is recovering from an error (KIP-360), and must not fence a successor.
  const bool is_recovering = request.producer.is_valid() && value.producer.is_valid();
  const bool is_retry = is_recovering && is_previous_epoch(value, request.producer, request.epoch);
  if (is_recovering && !is_retry && (request.producer != value.producer || request.epoch != value.epoch)) {
    return {.error = ErrorCode::producer_fenced};
  }
  if (!is_retry || value.epoch == max_producer_epoch) {
    const auto bump_result = bump_producer_epoch(
        id, transaction, request.timeout_ms, is_recovering ? EpochBump::keeping_producer : EpochBump::fencing_producer);
    if (!bump_result) return {.error = get_error_code(bump_result)};
  }
  return {.producer = value.producer, .epoch = value.epoch};
}

Result<> TransactionCoordinator::bump_producer_epoch(const std::string& id, Transaction& transaction,
                                                     std::int32_t timeout_ms, EpochBump epoch_bump) {
  TransactionValue& value = transaction.value;
  if (value.state == ongoing) {
    prepare_completion(id, transaction, false, epoch_bump);
    return make_error(ErrorCode::concurrent_transactions);
  }
  const bool needs_id = !value.producer.is_valid() || value.epoch >= max_producer_epoch - 1;
  if (needs_id && needs_producer_id()) return make_error(ErrorCode::concurrent_transactions);
  if (value.epoch != max_producer_epoch || epoch_bump == EpochBump::fencing_producer) {
    store_previous_epoch(value, epoch_bump == EpochBump::keeping_producer);
  }
  if (needs_id) value.producer = take_spare_producer_id();
  value.epoch = needs_id ? 0 : value.epoch + 1;
  value.timeout_ms = timeout_ms;
  value.start_time = -1;
  value.version.reset();
  transaction.end_fence = {};  // The new epoch rejects every earlier request.
  store_transaction(id, transaction, empty);
  return {};
}

Result<TransactionCoordinator::Transaction*> TransactionCoordinator::find_transaction(const Producer& producer) {
  const auto entry = transactions_.find(producer.transactional_id);
  if (entry == transactions_.end()) return make_error(ErrorCode::invalid_producer_id_mapping);
  const TransactionValue& value = entry->second.value;
  if (value.next_producer == producer.id) return make_error(ErrorCode::concurrent_transactions);
  if (producer.id != value.producer && producer.id != value.previous_producer) {
    return make_error(ErrorCode::invalid_producer_id_mapping);
  }
  if (producer.id != value.producer || producer.epoch != value.epoch || producer.epoch == max_producer_epoch) {
    return make_error(ErrorCode::producer_fenced);
  }
  return &entry->second;
}

ErrorCode TransactionCoordinator::add_partitions(const Producer& producer,
                                                 const std::vector<TopicPartition>& partitions) {
  const auto transaction_result = find_transaction(producer);
  if (!transaction_result) return get_error_code(transaction_result);
  Transaction& transaction = **transaction_result;
  if (transaction.end_fence.is_fenced(producer.connection)) return ConnectionFence::error;
  if (is_completing(transaction.value)) return ErrorCode::concurrent_transactions;
  const std::size_t previous_count = transaction.partitions.size();
  transaction.partitions.insert(partitions.begin(), partitions.end());
  if (transaction.partitions.size() == previous_count) return ErrorCode::none;
  if (transaction.value.state != ongoing) {
    transaction.value.start_time = clock_.get_wall_time();
    store_previous_epoch(transaction.value, false);
  }
  store_transaction(producer.transactional_id, transaction, ongoing);
  return ErrorCode::none;
}

ErrorCode TransactionCoordinator::verify_partitions(const Producer& producer,
                                                    const std::vector<TopicPartition>& partitions) {
  const auto transaction_result = find_transaction(producer);
  if (!transaction_result) return get_error_code(transaction_result);
  const auto was_added = [&](const TopicPartition& partition) {
    return (*transaction_result)->partitions.contains(partition);
  };
  const bool is_verified = (*transaction_result)->value.state == ongoing && std::ranges::all_of(partitions, was_added);
  return is_verified ? ErrorCode::none : ErrorCode::invalid_txn_state;
}

protocol::EndTxnResponse TransactionCoordinator::end_transaction(const protocol::EndTxnRequest& request,
                                                                 codec::Version version,
                                                                 std::optional<ConnectionNumber> connection) {
  if (const auto prepare_result = prepare_requested_completion(request, version >= epoch_bump_version, connection);
      !prepare_result) {
    return {.error = get_error_code(prepare_result)};
  }
  const TransactionValue& value = transactions_.at(request.transactional_id).value;
  if (value.next_producer) return {.producer = *value.next_producer, .epoch = 0};
  return {.producer = value.producer, .epoch = value.epoch};
}

Result<> TransactionCoordinator::prepare_requested_completion(const protocol::EndTxnRequest& request, bool bumps_epoch,
                                                              std::optional<ConnectionNumber> connection) {
  const std::string& id = request.transactional_id;
  if (const auto entry = transactions_.find(id); bumps_epoch && entry != transactions_.end()) {
    const TransactionValue& value = entry->second.value;
    const bool can_continue = value.epoch != max_producer_epoch || value.next_producer;
    if (is_previous_epoch(value, request.producer, request.epoch) && was_decided(value, request.commit) && can_continue)
      return {};
    if (is_previous_epoch(value, request.producer, request.epoch) && was_decided(value, true) && can_continue)
      return make_error(ErrorCode::invalid_txn_state);
  }
  Transaction& transaction = *MQ_TRY(find_transaction({id, request.producer, request.epoch}));
  TransactionValue& value = transaction.value;
  if (!bumps_epoch && value.state != ongoing) {
    transaction.end_fence.raise_to(connection);
    return was_decided(value, request.commit) ? Result<>{} : make_error(ErrorCode::invalid_txn_state);
  }
  if (!bumps_epoch) {
    if (transaction.end_fence.is_fenced(connection)) return make_error(ConnectionFence::error);
    transaction.end_fence.raise_to(connection);
  }
  if (is_completing(value)) return make_error(ErrorCode::concurrent_transactions);
  // A producer that does not know whether any of its writes arrived still aborts, to fence them.
  if (value.state != ongoing && request.commit) return make_error(ErrorCode::invalid_txn_state);
  if (bumps_epoch && value.epoch == max_producer_epoch - 1) {
    if (needs_producer_id()) return make_error(ErrorCode::concurrent_transactions);
    value.next_producer = take_spare_producer_id();
  }
  prepare_completion(id, transaction, request.commit, bumps_epoch ? EpochBump::keeping_producer : EpochBump::none);
  return {};
}

protocol::DescribeTransactionsResponse::Transaction TransactionCoordinator::describe_transaction(
    const std::string& id) const {
  const auto entry = transactions_.find(id);
  if (entry == transactions_.end()) return {id, ErrorCode::transactional_id_not_found};
  const TransactionValue& value = entry->second.value;
  return {id,
          ErrorCode::none,
          std::string(get_state_name(value.state)),
          value.timeout_ms,
          value.start_time,
          value.producer,
          value.epoch,
          get_topics(entry->second.partitions)};
}

protocol::ListTransactionsResponse TransactionCoordinator::list_transactions(
    const protocol::ListTransactionsRequest& filter) const {
  const auto pattern = Pattern::compile_pattern(filter.pattern.value_or(""));
  if (!pattern) return {.error = get_error_code(pattern)};
  const bool matches_any_id = filter.pattern.value_or("").empty();  // No pattern matches an id that is not UTF-8.
  protocol::ListTransactionsResponse response;
  std::set<std::string> states(filter.states.begin(), filter.states.end());
  const std::set<ProducerId> producers(filter.producers.begin(), filter.producers.end());
  for (const auto& [id, transaction] : transactions_) {
    const TransactionValue& value = transaction.value;
    const std::string state(get_state_name(value.state));
    const bool exceeds_duration =
        filter.min_duration_ms < 0 || clock_.get_wall_time() - value.start_time > filter.min_duration_ms;
    if ((states.empty() || states.contains(state)) && (producers.empty() || producers.contains(value.producer)) &&
        exceeds_duration && (matches_any_id || pattern->is_full_match(id))) {
      response.transactions.push_back({id, value.producer, state});
    }
  }
  for (const char* state_name : state_names) states.erase(state_name);
  response.unknown_states.assign(states.begin(), states.end());
  return response;
}

}  // namespace mq::coordinator
