#include "client/transaction_manager.h"

#include "base/text.h"
#include "base/units.h"
#include "protocol/messages/transactions.h"

namespace mq::client {
namespace {

// From this version on, EndTxn and TxnOffsetCommit requests imply transaction version 2.
constexpr codec::Version first_transaction_v2_version = 5;

Connection::RequestOptions get_transaction_request_options(const Cluster& cluster, bool is_transaction_v2) {
  Connection::RequestOptions request_options = cluster.get_request_options();
  if (!is_transaction_v2) request_options.max_version = first_transaction_v2_version - 1;
  return request_options;
}

}  // namespace

TransactionManager::TransactionManager(Cluster& cluster, std::optional<std::string> transactional_id,
                                       Millis transaction_timeout)
    : cluster_(cluster),
      transactional_id_(std::move(transactional_id)),
      transaction_timeout_(transaction_timeout),
      coordinator_(cluster, protocol::CoordinatorKind::transaction, transactional_id_.value_or("")) {}

Error TransactionManager::annotate_error(Error cause) const {
  using enum ErrorCode;
  if (transactional_id_ &&
      (cause.code == producer_fenced || cause.code == invalid_producer_epoch || cause.code == invalid_txn_state)) {
    cause.message += fmt::format(
        ": another producer has the transactional id {}, or the transaction lasted over {} "
        "(-X transaction.timeout.ms)",
        quote(*transactional_id_), format_duration(transaction_timeout_));
  }
  return cause;
}

Task<Result<>> TransactionManager::init_producer_id() {
  const protocol::InitProducerIdRequest request{transactional_id_,
                                                static_cast<std::int32_t>(transaction_timeout_.count())};
  ResponseResult<protocol::InitProducerIdRequest> response;
  if (transactional_id_) {
    response = co_await coordinator_.send_checked_request(request, cluster_.get_request_options());
    is_transaction_v2_ = coordinator_.get_feature_level("transaction.version") >= 2;
  } else {
    for (RetryState retry(cluster_);;) {
      response = co_await cluster_.call_any_broker(request);
      if (response && response->error != ErrorCode::none) response = make_error(make_broker_error(response->error));
      if (response || retry.should_stop(response.error().code)) break;
      cluster_.refresh_metadata();
      co_await retry.wait_for_backoff();
    }
  }
  if (!response) co_return make_action_error("get a producer id", response.error());
  id_ = response->producer;
  epoch_ = response->epoch;
  co_return Result<>();
}

Task<Result<>> TransactionManager::add_partitions_to_transaction(std::vector<protocol::TopicIndexes> partitions) {
  const protocol::AddPartitionsToTxnRequest request{*transactional_id_, id_, epoch_, std::move(partitions)};
  const auto response = co_await coordinator_.send_checked_request(request, cluster_.get_request_options());
  if (!response) co_return make_action_error("add partitions to the transaction", annotate_error(response.error()));
  co_return Result<>();
}

Task<Result<>> TransactionManager::add_offsets(ConsumerGroupMetadata group_metadata, EpochOffsets offsets) {
  constexpr std::string_view action = "add offsets to the transaction";
  if (!is_transaction_v2_) {
    const protocol::AddOffsetsToTxnRequest request{*transactional_id_, id_, epoch_, group_metadata.group};
    const auto add_result = co_await coordinator_.send_checked_request(request, cluster_.get_request_options());
    if (!add_result) co_return make_action_error(action, annotate_error(add_result.error()));
  }
  protocol::TxnOffsetCommitRequest request{*transactional_id_,        group_metadata.group, id_, epoch_,
                                           group_metadata.generation, group_metadata.member};
  for (const auto& [topic_partition, position] : offsets)
    get_or_add_partitions(request.topics, topic_partition.topic)
        .push_back({topic_partition.partition, position.offset, position.epoch});
  Coordinator& group_coordinator =
      group_coordinators_
          .try_emplace(group_metadata.group, cluster_, protocol::CoordinatorKind::group, group_metadata.group)
          .first->second;
  const auto response = co_await group_coordinator.send_checked_request(
      request, get_transaction_request_options(cluster_, is_transaction_v2_));
  if (!response) co_return make_action_error(action, annotate_error(response.error()));
  co_return Result<>();
}

Task<Result<>> TransactionManager::end_transaction(bool should_commit) {
  const protocol::EndTxnRequest request{*transactional_id_, id_, epoch_, should_commit};
  const auto response = co_await coordinator_.send_checked_request(
      request, get_transaction_request_options(cluster_, is_transaction_v2_));
  if (!response)
    co_return make_action_error(should_commit ? "commit the transaction" : "abort the transaction",
                                annotate_error(response.error()));
  is_in_transaction_ = false;
  last_end_was_commit_ = should_commit;
  if (response->producer.is_valid()) {
    id_ = response->producer;
    epoch_ = response->epoch;
  }
  co_return Result<>();
}

Task<Result<>> TransactionManager::wait_for_markers() {
  const protocol::DescribeTransactionsRequest request{{*transactional_id_}};
  const auto get_completion_error = [](const protocol::DescribeTransactionsResponse& response) {
    for (const auto& transaction : response.transactions) {
      return transaction.state.starts_with("Prepare") ? ErrorCode::concurrent_transactions : transaction.error;
    }
    return ErrorCode::none;
  };
  auto result = co_await coordinator_.send_request(request, cluster_.get_request_options(), get_completion_error);
  if (get_error_code(result) == ErrorCode::unsupported_version) {
    if (!last_end_was_commit_) co_return Result<>();
    // Kafka before 3.0 lacks DescribeTransactions, but rejects a repeated EndTxn as concurrent until the markers are
    // written.
    const protocol::EndTxnRequest repeated_request{*transactional_id_, id_, epoch_, *last_end_was_commit_};
    const auto response = co_await coordinator_.send_request(repeated_request, cluster_.get_request_options());
    if (response) co_return Result<>();
    result = make_error(response.error());
  }
  if (result) co_return Result<>();
  co_return make_error(result.error().code, "the transaction has ended, but its markers are not yet written: {}",
                       result.error().message);
}

}  // namespace mq::client
