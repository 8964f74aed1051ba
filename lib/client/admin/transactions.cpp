#include "client/admin/transactions.h"

#include "base/text.h"
#include "client/admin/controller_requests.h"
#include "client/offsets.h"

namespace mq::client {
namespace {

Error add_version_hint(Error error) {
  if (error.code == ErrorCode::unsupported_version) error.message += ", which needs Kafka 3.0 or later";
  return error;
}

}  // namespace

using TransactionListing = protocol::ListTransactionsResponse::Transaction;

Task<Result<std::vector<TransactionListing>>> list_transactions(Cluster& cluster) {
  const protocol::ListTransactionsRequest request;
  auto responses = co_await query_all_coordinators(cluster, request);
  if (!responses) co_return make_action_error("list transactions", add_version_hint(responses.error()));
  std::vector<TransactionListing> transactions;
  for (auto& response : *responses) std::ranges::move(response.transactions, std::back_inserter(transactions));
  std::ranges::sort(transactions, {}, &TransactionListing::transactional_id);
  co_return transactions;
}

Task<Result<std::vector<OpenTransaction>>> find_open_transactions(Cluster& cluster, PartitionSelection selection) {
  MQ_AWAIT(partitions, select_partitions(cluster, selection));
  co_return co_await find_partition_transactions(cluster, std::move(*partitions));
}

Task<Result<std::vector<OpenTransaction>>> find_partition_transactions(Cluster& cluster,
                                                                       std::vector<TopicPartition> partitions) {
  std::map<TopicPartition, std::int32_t> queries;
  for (const TopicPartition& topic_partition : partitions) queries[topic_partition] = topic_partition.partition;
  const protocol::DescribeProducersRequest request_template;
  auto description = co_await query_leaders(cluster, request_template, std::move(queries));
  if (!description)
    co_return make_error(description.error().code, "cannot describe the producers of {}", description.error().message);
  MQ_AWAIT(end_offsets, list_offsets(cluster, partitions, protocol::ListOffsetsRequest::latest_timestamp));
  // Kafka 2.8 describes producers, but cannot list their transactional ids.
  const auto list_result = co_await list_transactions(cluster);
  if (!list_result && list_result.error().code != ErrorCode::unsupported_version)
    co_return make_error(list_result.error());
  std::map<ProducerId, std::optional<std::string>> transactional_ids;
  for (const TransactionListing& transaction : list_result.value_or(std::vector<TransactionListing>()))
    transactional_ids[transaction.producer] = transaction.transactional_id;

  std::vector<OpenTransaction> open_transactions;
  for (auto& [topic_partition, result] : *description) {
    std::erase_if(result.producers, [](const auto& producer) { return !producer.transaction_start.is_valid(); });
    std::ranges::sort(result.producers, {}, &protocol::DescribeProducersResponse::Producer::transaction_start);
    for (const auto& producer : result.producers) {
      open_transactions.push_back({topic_partition, producer.id, transactional_ids[producer.id],
                                   producer.transaction_start, end_offsets->at(topic_partition),
                                   producer.last_timestamp, &producer == result.producers.data()});
    }
  }
  co_return open_transactions;
}

Task<Result<protocol::DescribeTransactionsResponse::Transaction>> describe_transaction(Cluster& cluster,
                                                                                       std::string transactional_id) {
  MQ_AWAIT(load_brokers_result, cluster.load_brokers());
  Coordinator coordinator(cluster, protocol::CoordinatorKind::transaction, transactional_id);
  const protocol::DescribeTransactionsRequest request{{transactional_id}};
  const auto get_error = [](const protocol::DescribeTransactionsResponse& response) {
    return response.transactions.empty() ? ErrorCode::transactional_id_not_found : response.transactions.front().error;
  };
  const auto response = co_await coordinator.send_checked_request(request, cluster.get_request_options(), get_error);
  if (get_error_code(response) == ErrorCode::transactional_id_not_found) {
    co_return make_error(response.error().code,
                         "there is no transactional id {}; 'mq transaction list' shows those that exist",
                         quote(transactional_id));
  }
  if (!response)
    co_return make_action_error("describe transaction " + quote(transactional_id), add_version_hint(response.error()));
  co_return response->transactions.front();
}

Task<Result<>> abort_transaction(Cluster& cluster, std::string transactional_id) {
  MQ_AWAIT(description, describe_transaction(cluster, transactional_id));
  TransactionManager transaction_manager(cluster, transactional_id, Millis(description->timeout_ms));
  MQ_AWAIT(init_result, transaction_manager.init_producer_id());
  co_return co_await transaction_manager.wait_for_markers();
}

}  // namespace mq::client
