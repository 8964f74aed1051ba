#include "broker/coordination/add_partitions_to_txn_manager.h"

#include "async/await.h"
#include "broker/peers.h"

namespace mq::broker {
namespace {

using replication::Replica;

// Longer than the peer's own timeouts, so that only an unresponsive peer causes a timeout.
constexpr Duration add_partitions_request_timeout = 12s;

}  // namespace

struct AddPartitionsToTxnManager::AddPartitionsRequest {
  using Response = ErrorCode;
  coordinator::Producer producer;
  std::vector<protocol::TopicIndexes> topics;
  bool verify_only = false;
  void visit_fields(auto& f) { f(producer.transactional_id)(producer.id)(producer.epoch)(topics)(verify_only); }
};

AddPartitionsToTxnManager::AddPartitionsToTxnManager(const BrokerState& broker, env::Loop& control_loop,
                                                     replication::ReplicaManager& replicas, Peers& peers,
                                                     TransactionRuntimes& transactions)
    : broker_(broker), control_loop_(control_loop), replicas_(replicas), peers_(peers), transactions_(transactions) {
  peers_.register_request_handler<AddPartitionsRequest>(
      PeerMessageType::add_partitions, [this](AddPartitionsRequest request, Callback<ErrorCode> on_complete) {
        spawn(add_partitions_locally(control_loop_, std::move(request)), std::move(on_complete));
      });
}

Task<ErrorCode> AddPartitionsToTxnManager::add_partitions_locally(env::Loop& loop, AddPartitionsRequest request) {
  const std::vector<TopicPartition> partitions = protocol::flatten_partitions(request.topics);
  const metadata::ImagePtr image = broker_.get_image();
  for (const auto& [name, index] : partitions) {
    const metadata::Topic* topic = image->find_topic(name);
    if (!topic || !topic->find_partition(index)) co_return ErrorCode::unknown_topic_or_partition;
  }
  ErrorCode result = ErrorCode::none;
  const ErrorCode error =
      co_await transactions_.run_operation(loop, request.producer.transactional_id, [&](auto& transactions) {
        return result = request.verify_only ? transactions.verify_partitions(request.producer, partitions)
                                            : transactions.add_partitions(request.producer, partitions);
      });
  co_return error == ErrorCode::none ? result : error;
}

Task<ErrorCode> AddPartitionsToTxnManager::add_partitions_to_transaction(env::Loop& loop,
                                                                         AddPartitionsRequest request) {
  const metadata::ImagePtr image = broker_.get_image();
  const metadata::Topic* topic = image->find_topic(metadata::transactions_topic);
  if (!topic) co_return ErrorCode::invalid_producer_id_mapping;
  const NodeId leader =
      topic->find_partition(coordinator::get_coordinator_partition(request.producer.transactional_id, topic->size()))
          ->leader;
  if (leader == broker_.get_self()) {
    co_return co_await add_partitions_locally(loop, std::move(request));
  }
  using ResponseResult = Result<ErrorCode>;
  const ResponseResult result =
      co_await async::call_on_executor<ResponseResult>(loop, control_loop_, [&](Callback<ResponseResult> on_complete) {
        peers_.send_request(leader, PeerMessageType::add_partitions, request, add_partitions_request_timeout,
                            std::move(on_complete));
      });
  co_return result.value_or(ErrorCode::coordinator_not_available);
}

Task<VerifiedAppendOptions> AddPartitionsToTxnManager::verify_transactional_writes(
    env::Loop& loop, const coordinator::Producer& producer, const std::vector<TopicPartition>& partitions,
    AddPartitionsMode add_mode) {
  const metadata::ImagePtr image = broker_.get_image();
  const bool verify_only = add_mode == AddPartitionsMode::by_producer;
  AddPartitionsRequest request{producer, {}, verify_only};
  VerifiedAppendOptions append_options;
  std::vector<std::size_t> unconfirmed_indexes;
  for (const TopicPartition& partition : partitions) {
    const auto make_options = [&](storage::Log& log,
                                  const replication::LogOffsetSnapshot& offsets) -> Result<Replica::AppendOptions> {
      const auto producer_state = log.find_producer(producer.id);
      if (!producer_state || !producer_state->transaction_start.is_valid() || producer_state->epoch != producer.epoch) {
        protocol::get_or_add_partitions(request.topics, partition.topic).push_back(partition.partition);
        unconfirmed_indexes.push_back(append_options.size());
      }
      // With KIP-890 a marker bumps the epoch, which rejects a late batch.
      if (!verify_only) return Replica::AppendOptions{.transaction_version = 2};
      return Replica::AppendOptions{.epoch = offsets.epoch, .min_rejected_marker_offset = offsets.log_end};
    };
    const auto replica = replicas_.get_replica(image->find_topic(partition.topic), partition.partition);
    append_options.push_back(replica ? (*replica)->inspect_log(Replica::Role::leader, {}, make_options)
                                     : make_error(replica.error()));
  }
  if (unconfirmed_indexes.empty()) co_return append_options;

  const ErrorCode error = co_await add_partitions_to_transaction(loop, std::move(request));
  if (error == ErrorCode::none) co_return append_options;
  Error partition_error{error, "the partition is not in an open transaction of this producer"};
  if (error == ErrorCode::producer_fenced)
    partition_error = {ErrorCode::invalid_producer_epoch, "the producer has been fenced"};
  // NOT_ENOUGH_REPLICAS is the only error code that every producer retries.
  if (is_retriable(error))
    partition_error = {ErrorCode::not_enough_replicas, "the transaction's coordinator is not ready"};
  for (const std::size_t index : unconfirmed_indexes) append_options[index] = make_error(partition_error);
  co_return append_options;
}

}  // namespace mq::broker
