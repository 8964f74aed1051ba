#include "broker/access/authorization_filters.h"
#include "broker/controller_client.h"
#include "broker/coordination/add_partitions_to_txn_manager.h"
#include "broker/coordination/transaction_marker_channel.h"
#include "broker/handlers/lookup.h"

// Producer ids and transactions.
namespace mq::broker {
namespace {

using namespace protocol;

constexpr Version first_init_version_with_fenced = 4;
constexpr Version first_version_with_fenced = 2;
constexpr Version first_commit_version_adding_partitions = 5;
constexpr Version first_commit_version_with_abortable = 4;

// Appears in the log when the connection is closed: see coordinator::ConnectionFence.
constexpr std::string_view fenced_connection_reason =
    "its transactional request may be a delayed duplicate of one that was retried on a newer connection";

// Runs `operation` on the coordinator of `id`, for a response with a single error code. Versions before
// `first_fenced_version` get INVALID_PRODUCER_EPOCH instead of PRODUCER_FENCED.
template <class Response, class Operation>
Task<Response> run_transaction_operation(RequestContext& context, TransactionRuntimes& runtimes, const std::string& id,
                                         Version first_fenced_version, Operation operation) {
  if (id.empty()) co_return Response{.error = ErrorCode::invalid_request};
  Response response;
  const ErrorCode error = co_await runtimes.run_operation(
      context.get_loop(), id, [&](auto& transactions) { return (response = operation(transactions)).error; });
  if (response.error == coordinator::ConnectionFence::error) context.close_reason = fenced_connection_reason;
  if (error != ErrorCode::none) response = {.error = error};
  if (response.error == ErrorCode::producer_fenced && context.get_version() < first_fenced_version) {
    response.error = ErrorCode::invalid_producer_epoch;
  }
  co_return response;
}

Task<InitProducerIdResponse> init_producer_id(RequestContext& context, InitProducerIdRequest& request,
                                              TransactionRuntimes& runtimes, ControllerClient& controller_client) {
  if (request.producer.is_valid() != (request.epoch >= 0)) {
    co_return InitProducerIdResponse{.error = ErrorCode::invalid_request};
  }
  if (request.transactional_id) {
    co_return co_await run_transaction_operation<InitProducerIdResponse>(
        context, runtimes, *request.transactional_id, first_init_version_with_fenced,
        [&](auto& transactions) { return transactions.init_producer_id(request, context.connection->get_number()); });
  }
  const Result<ProducerId> id = co_await controller_client.allocate_producer_id(context.get_loop());
  if (!id) co_return InitProducerIdResponse{.error = id.error().code};
  co_return InitProducerIdResponse{.producer = *id, .epoch = 0};
}

bool authorize_request(RequestContext& context, InitProducerIdRequest& request, auto& denied_response) {
  if (request.transactional_id)
    return set_error_if_denied(authorize_transactional_id(context, Operation::write, *request.transactional_id),
                               denied_response);
  return context.get_authorizer().is_authorized_for_any(Operation::write, Resource::topic) ||
         set_error_if_denied(authorize_cluster(context, Operation::idempotent_write), denied_response);
}

Task<AddOffsetsToTxnResponse> add_to_transaction(RequestContext& context, TransactionRuntimes& runtimes,
                                                 const auto& request, const std::vector<TopicPartition>& partitions) {
  return run_transaction_operation<AddOffsetsToTxnResponse>(
      context, runtimes, request.transactional_id, first_version_with_fenced, [&](auto& transactions) {
        const coordinator::Producer producer{request.transactional_id, request.producer, request.epoch,
                                             context.connection->get_number()};
        return AddOffsetsToTxnResponse{.error = transactions.add_partitions(producer, partitions)};
      });
}

Task<AddPartitionsToTxnResponse> add_partitions(RequestContext& context, AddPartitionsToTxnRequest& request,
                                                TransactionRuntimes& runtimes) {
  const metadata::ImagePtr image = context.broker.get_image();
  const std::vector<TopicPartition> partitions = flatten_partitions(request.topics);
  const auto check_partition = [&](const TopicPartition& partition) {
    const metadata::Topic* topic = image->find_topic(partition.topic);
    if (!topic || !topic->find_partition(partition.partition)) return ErrorCode::unknown_topic_or_partition;
    return context.broker.is_managed_topic(topic->name) ? ErrorCode::invalid_topic_exception : ErrorCode::none;
  };
  ErrorCode error = ErrorCode::operation_not_attempted;
  if (std::ranges::all_of(partitions, [&](const auto& entry) { return check_partition(entry) == ErrorCode::none; })) {
    error = (co_await add_to_transaction(context, runtimes, request, partitions)).error;
  }
  AddPartitionsToTxnResponse response;
  for (const TopicPartition& partition : partitions) {
    const ErrorCode partition_error = check_partition(partition);
    get_or_add_partitions(response.topics, partition.topic)
        .push_back({partition.partition, partition_error == ErrorCode::none ? error : partition_error});
  }
  co_return response;
}

// If any partition is denied, the other partitions get OPERATION_NOT_ATTEMPTED.
bool authorize_request(RequestContext& context, AddPartitionsToTxnRequest& request,
                       PartitionErrorsResponse& denied_response) {
  if (!remove_unauthorized_topics(context, Operation::write, request, denied_response,
                                  authorize_transactional_id(context, Operation::write, request.transactional_id)))
    return false;
  if (denied_response.topics.empty()) return true;
  return remove_unauthorized_topics(context, Operation::write, request, denied_response,
                                    ErrorCode::operation_not_attempted);
}

std::vector<TopicPartition> get_offsets_partition(const metadata::Image& image, const std::string& group) {
  const metadata::Topic& topic = *image.find_topic(metadata::offsets_topic);
  return {{topic.name, coordinator::get_coordinator_partition(group, topic.size())}};
}

Task<AddOffsetsToTxnResponse> add_offsets(RequestContext& context, AddOffsetsToTxnRequest& request,
                                          TransactionRuntimes& runtimes, GroupRuntimes& groups) {
  const metadata::ImagePtr image = co_await groups.ensure_topic_exists(context.get_loop());
  if (!image) co_return AddOffsetsToTxnResponse{.error = ErrorCode::coordinator_not_available};
  const std::vector<TopicPartition> partitions = get_offsets_partition(*image, request.group);
  co_return co_await add_to_transaction(context, runtimes, request, partitions);
}

bool authorize_request(RequestContext& context, AddOffsetsToTxnRequest& request, auto& denied_response) {
  return set_error_if_denied(authorize_transactional_id(context, Operation::write, request.transactional_id),
                             denied_response) &&
         set_error_if_denied(authorize_group(context, Operation::read, request.group), denied_response);
}

Task<EndTxnResponse> end_transaction(RequestContext& context, EndTxnRequest& request, TransactionRuntimes& runtimes) {
  return run_transaction_operation<EndTxnResponse>(
      context, runtimes, request.transactional_id, first_version_with_fenced, [&](auto& transactions) {
        return transactions.end_transaction(request, context.get_version(), context.connection->get_number());
      });
}

bool authorize_request(RequestContext& context, EndTxnRequest& request, auto& denied_response) {
  return set_error_if_denied(authorize_transactional_id(context, Operation::write, request.transactional_id),
                             denied_response);
}

// Maps a partition error to the equivalent coordinator error.
ErrorCode to_coordinator_error(ErrorCode error) {
  if (error == ErrorCode::not_enough_replicas) return ErrorCode::coordinator_load_in_progress;
  return is_retriable(to_wire(error)) ? ErrorCode::not_coordinator : error;
}

Task<ErrorCode> write_offsets(RequestContext& context, const TxnOffsetCommitRequest& request,
                              TxnOffsetCommitResponse& response, GroupRuntimes& runtimes,
                              AddPartitionsToTxnManager& add_partitions_manager) {
  const std::shared_ptr<GroupRuntime> runtime = runtimes.find(request.group);
  if (!runtime) co_return ErrorCode::not_coordinator;
  const coordinator::Producer producer{request.transactional_id, request.producer, request.epoch};
  const std::vector<TopicPartition> partitions = get_offsets_partition(*runtimes.get_image(), request.group);
  const AddPartitionsMode add_mode = context.get_version() >= first_commit_version_adding_partitions
                                         ? AddPartitionsMode::by_leader
                                         : AddPartitionsMode::by_producer;
  const VerifiedAppendOptions append_options =
      co_await add_partitions_manager.verify_transactional_writes(context.get_loop(), producer, partitions, add_mode);
  const auto& partition_options = append_options.front();
  if (get_error_code(partition_options) == ErrorCode::invalid_txn_state &&
      context.get_version() >= first_commit_version_with_abortable) {
    co_return ErrorCode::transaction_abortable;
  }
  if (!partition_options) co_return to_coordinator_error(partition_options.error().code);
  if (partition_options->epoch.is_valid() && partition_options->epoch != runtime->get_epoch())
    co_return ErrorCode::not_coordinator;

  Result<> write_result;
  const ErrorCode error = co_await runtime->run_operation(context.get_loop(), [&](auto& groups) {
    if (add_mode == AddPartitionsMode::by_producer &&
        !runtime->admit_connection(request.producer, context.connection->get_number())) {
      context.close_reason = fenced_connection_reason;
      write_result = make_error(coordinator::ConnectionFence::error);
      return;
    }
    std::vector<Buffer> batches;
    std::tie(response, batches) = groups.get_offset_manager().prepare_commit(request);
    for (Buffer& batch : batches) {
      if (write_result) write_result = runtime->write(batch, *partition_options);
    }
  });
  co_return error == ErrorCode::none ? to_coordinator_error(get_error_code(write_result)) : error;
}

Task<TxnOffsetCommitResponse> commit_offsets_in_transaction(RequestContext& context, TxnOffsetCommitRequest& request,
                                                            GroupRuntimes& runtimes,
                                                            AddPartitionsToTxnManager& add_partitions_manager) {
  TxnOffsetCommitResponse response;
  const ErrorCode error = co_await write_offsets(context, request, response, runtimes, add_partitions_manager);
  if (error != ErrorCode::none) response.topics = make_partition_errors(request.topics, error);
  if (TxnOffsetCommitRequest::api.has_topic_ids(context.get_version())) co_return response;
  // The earlier versions have neither error code.
  for (auto& topic : response.topics) {
    for (PartitionError& partition : topic.partitions) {
      if (partition.error == ErrorCode::group_id_not_found || partition.error == ErrorCode::stale_member_epoch)
        partition.error = ErrorCode::illegal_generation;
    }
  }
  co_return response;
}

bool authorize_request(RequestContext& context, TxnOffsetCommitRequest& request, auto& denied_response) {
  const ErrorCode transactional_id_error =
      authorize_transactional_id(context, Operation::write, request.transactional_id);
  return remove_unauthorized_topics(
      context, Operation::read, request, denied_response,
      get_first_error(transactional_id_error, authorize_group(context, Operation::read, request.group)));
}

// Only an administrator sends WriteTxnMarkers, to abort a hanging transaction.
Task<WriteTxnMarkersResponse> write_transaction_markers(RequestContext& context, WriteTxnMarkersRequest& request,
                                                        TransactionMarkerChannel& marker_channel) {
  WriteTxnMarkersResponse response;
  for (Marker& marker : request.markers) {
    MarkerResults results = co_await marker_channel.write_markers(context.get_loop(), std::move(marker));
    response.markers.push_back(std::move(results));
  }
  co_return response;
}

bool authorize_request(RequestContext& context, WriteTxnMarkersRequest& request,
                       WriteTxnMarkersResponse& denied_response) {
  if (context.get_authorizer().is_authorized(Operation::cluster_action, Resource::cluster, security::cluster_resource))
    return true;
  const ErrorCode authorization_error = authorize_cluster(context, Operation::alter);
  if (authorization_error == ErrorCode::none) return true;
  for (auto& marker : request.markers)
    remove_unauthorized_topics(context, Operation::write, marker, denied_response.markers.emplace_back(marker.producer),
                               authorization_error);
  return false;
}

Task<DescribeTransactionsResponse> describe_transactions(RequestContext& context, DescribeTransactionsRequest& request,
                                                         TransactionRuntimes& runtimes) {
  using ItemResult = DescribeTransactionsResponse::Transaction;
  remove_duplicates(request.transactional_ids);
  DescribeTransactionsResponse response;
  for (const std::string& id : request.transactional_ids) {
    ItemResult result = co_await run_transaction_operation<ItemResult>(
        context, runtimes, id, 0, [&](auto& transactions) { return transactions.describe_transaction(id); });
    if (result.error != ErrorCode::none)
      result = {.error = result.error, .start_time = 0, .producer = ProducerId(0), .epoch = 0};
    result.transactional_id = id;
    response.transactions.push_back(std::move(result));
  }
  co_return response;
}

bool authorize_request(RequestContext& context, DescribeTransactionsRequest& request,
                       DescribeTransactionsResponse& denied_response) {
  return remove_unauthorized_items(
      request.transactional_ids, denied_response.transactions,
      [&](const std::string& id) { return authorize_transactional_id(context, Operation::describe, id); },
      [](const std::string& id) { return DescribeTransactionsResponse::Transaction{id}; });
}

void filter_response(RequestContext& context, const DescribeTransactionsRequest& /*request*/,
                     DescribeTransactionsResponse& response) {
  for (auto& entry : response.transactions)
    std::erase_if(entry.topics, [&](const auto& topic) { return !can_describe(context, topic.name); });
}

Task<ListTransactionsResponse> list_transactions(RequestContext& context, ListTransactionsRequest& request,
                                                 TransactionRuntimes& runtimes) {
  ListTransactionsResponse response;
  const auto led_runtimes = runtimes.get_all();
  for (const auto& runtime : led_runtimes) {
    ListTransactionsResponse partial_response;
    ErrorCode error = co_await runtime->run_operation(
        context.get_loop(), [&](auto& transactions) { partial_response = transactions.list_transactions(request); });
    if (error == ErrorCode::not_coordinator) continue;
    if (error == ErrorCode::none) error = partial_response.error;
    if (error != ErrorCode::none) co_return ListTransactionsResponse{.error = error};
    response.unknown_states = std::move(partial_response.unknown_states);
    std::ranges::move(partial_response.transactions, std::back_inserter(response.transactions));
  }
  co_return response;
}

void filter_response(RequestContext& context, const ListTransactionsRequest& /*request*/,
                     ListTransactionsResponse& response) {
  std::erase_if(response.transactions, [&](const auto& entry) {
    return !context.get_authorizer().is_authorized(Operation::describe, Resource::transactional_id,
                                                   entry.transactional_id);
  });
}

}  // namespace

Handler apis::bind_handler(ApiTag<InitProducerIdRequest> api) {
  return make_handler(api, init_producer_id, authorize_request, whole_request);
}

Handler apis::bind_handler(ApiTag<AddPartitionsToTxnRequest> api) {
  return make_handler(api, add_partitions, authorize_request, whole_request);
}

Handler apis::bind_handler(ApiTag<AddOffsetsToTxnRequest> api) {
  return make_handler(api, add_offsets, authorize_request, whole_request);
}

Handler apis::bind_handler(ApiTag<EndTxnRequest> api) {
  return make_handler(api, end_transaction, authorize_request, whole_request);
}

Handler apis::bind_handler(ApiTag<TxnOffsetCommitRequest> api) {
  return make_handler(api, commit_offsets_in_transaction, authorize_request, &TxnOffsetCommitResponse::topics);
}

Handler apis::bind_handler(ApiTag<WriteTxnMarkersRequest> api) {
  return make_handler(api, write_transaction_markers, authorize_request, whole_request);
}

Handler apis::bind_handler(ApiTag<DescribeTransactionsRequest> api) {
  return make_handler(api, describe_transactions, authorize_request, &DescribeTransactionsResponse::transactions,
                      filter_response);
}

Handler apis::bind_handler(ApiTag<ListTransactionsRequest> api) {
  return make_handler(api, list_transactions, allow_all, whole_request, filter_response);
}

}  // namespace mq::broker
