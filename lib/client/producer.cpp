#include "client/producer.h"

#include "base/text.h"
#include "base/units.h"

namespace mq::client {
namespace {

// Brokers retain the metadata of this many batches per producer, and cannot detect duplicates of older batches.
constexpr std::size_t idempotence_window = 5;

ProducerOptions normalize_options(ProducerOptions options) {
  if (options.transactional_id) options.acks = -1;
  options.is_idempotent = options.acks == -1 && (options.is_idempotent || options.transactional_id);
  if (options.is_idempotent) options.max_in_flight = std::min(options.max_in_flight, idempotence_window);
  return options;
}

}  // namespace

Producer::Producer(env::Loop& loop, ClusterOptions cluster_options, ProducerOptions options)
    : options_(normalize_options(std::move(options))),
      cluster_(loop, std::move(cluster_options)),
      transaction_manager_(cluster_, options_.transactional_id, options_.transaction_timeout),
      accumulator_(cluster_, transaction_manager_, options_, [this] { sender_.schedule_drain(); }),
      sender_(cluster_, transaction_manager_, accumulator_, options_) {
  cluster_.on_metadata(
      [this] { cluster_.get_status() ? apply_metadata() : sender_.set_fatal_error(cluster_.get_status().error()); });
}

Task<Result<>> Producer::open(std::string topic) {
  MQ_AWAIT(load_result, cluster_.load_topic(topic, Cluster::MissingTopicPolicy::create));
  if (options_.is_idempotent && !transaction_manager_.get_id().is_valid()) {
    MQ_AWAIT(init_result, transaction_manager_.init_producer_id());
  }
  accumulator_.add_topic(topic);
  apply_metadata();
  co_return Result<>();
}

void Producer::limit_batch_size(const std::string& topic, std::size_t max_batch_size) {
  accumulator_.get_topics().at(topic).limit_batch_size(max_batch_size);
}

void Producer::apply_metadata() {
  accumulator_.apply_metadata();
  sender_.apply_metadata();
}

Task<Result<>> Producer::wait_for_capacity() {
  while (get_status() && !has_capacity()) co_await sender_.wait_for_progress();
  co_return get_status();
}

Task<Result<>> Producer::flush_records() {
  while (get_status() && get_unacknowledged_count() > 0) {
    send_request_now();
    co_await sender_.wait_for_progress();
  }
  if (!get_status() || get_unconfirmed_count() == 0) co_return get_status();
  co_return make_error(ErrorCode::network_exception,
                       "{} may not have been written: {} (with acks=0, a broker rejects records by disconnecting)",
                       format_count(get_unconfirmed_count(), "record"), sender_.get_unconfirmed_cause());
}

Task<Result<>> Producer::add_offsets(ConsumerGroupMetadata group_metadata, EpochOffsets offsets) {
  transaction_manager_.begin_transaction();
  return transaction_manager_.add_offsets(std::move(group_metadata), std::move(offsets));
}

Task<Result<>> Producer::end_transaction(bool should_commit) {
  MQ_CHECK(options_.transactional_id.has_value());
  const Result<> flush_result = co_await flush_records();
  if (!transaction_manager_.is_in_transaction() || (should_commit && !flush_result)) co_return flush_result;
  const auto previous_id_and_epoch = std::pair(transaction_manager_.get_id(), transaction_manager_.get_epoch());
  MQ_AWAIT(end_result, transaction_manager_.end_transaction(should_commit));
  const bool has_new_epoch =
      previous_id_and_epoch != std::pair(transaction_manager_.get_id(), transaction_manager_.get_epoch());
  sender_.reset_transaction_state(has_new_epoch);
  if (has_new_epoch) accumulator_.restart_sequences();
  co_return Result<>();
}

}  // namespace mq::client
