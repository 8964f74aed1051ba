#include "async/await.h"
#include "broker/access/authorization_filters.h"
#include "broker/coordination/add_partitions_to_txn_manager.h"
#include "broker/handlers/lookup.h"
#include "broker/retry_guard.h"
#include "broker/schema/record_validator.h"
#include "record/decompressed_bytes.h"
#include "record/rejected_records.h"

namespace mq::broker {
namespace {

using protocol::ProduceRequest;
using protocol::ProduceResponse;
using replication::Blocking;
using replication::Durability;
using AppendOptions = replication::Replica::AppendOptions;

constexpr codec::Version first_version_with_batches = 3;
constexpr codec::Version first_version_with_zstd = 7;
constexpr codec::Version first_version_with_abortable = 11;
constexpr codec::Version first_version_adding_partitions = 12;
constexpr std::uint64_t max_decompressed_request_bytes = 1 << 30;
// A larger request is appended in several jobs, so that it does not stall the other connections of its loop.
constexpr std::size_t max_partitions_per_job = 64;
constexpr std::uint64_t max_bytes_per_job = 4 << 20;
// This limit applies per request, since a few compressed bytes can hold any number of invalid records.
constexpr std::size_t max_record_errors = 10'000;

Result<Durability> get_durability(const RequestContext& context, std::int16_t acks) {
  if (context.get_version() < first_version_with_batches) {
    return make_error(ErrorCode::unsupported_version, "message formats 0 and 1 are not supported");
  }
  if (acks < -1 || acks > 1) return make_error(ErrorCode::invalid_required_acks);
  return acks == 0 ? Durability::append_result : acks == 1 ? Durability::synced_offset : Durability::committed;
}

// Maps each partition to its transaction verification result. All transactional batches must have the same producer id
// and epoch.
using TransactionVerifications = std::map<const ProduceRequest::Partition*, VerifiedAppendOptions::value_type>;

// The connection's next request waits during the verification, so that no later batch is appended before the batches of
// this request.
Task<TransactionVerifications> verify_transactional_partitions(const RequestContext& context,
                                                               const ProduceRequest& request,
                                                               AddPartitionsToTxnManager& add_partitions_manager) {
  coordinator::Producer producer{*request.transactional_id};
  std::vector<TopicPartition> topic_partitions;
  std::vector<const ProduceRequest::Partition*> partitions;
  for (const ProduceRequest::Topic& topic : request.topics) {
    for (const ProduceRequest::Partition& partition : topic.partitions) {
      const auto batch = record::Batch::parse(partition.records.get_memory().view());
      if (!batch || !batch->is_transactional() || context.broker.is_managed_topic(topic.name) || topic.has_unknown_id)
        continue;
      if (topic_partitions.empty())
        std::tie(producer.id, producer.epoch) = std::pair(batch->get_producer_id(), batch->get_producer_epoch());
      if (batch->get_producer_id() != producer.id || batch->get_producer_epoch() != producer.epoch) continue;
      topic_partitions.push_back({topic.name, partition.index});
      partitions.push_back(&partition);
    }
  }
  const AddPartitionsMode add_mode = context.get_version() >= first_version_adding_partitions
                                         ? AddPartitionsMode::by_leader
                                         : AddPartitionsMode::by_producer;
  VerifiedAppendOptions append_options = co_await add_partitions_manager.verify_transactional_writes(
      context.get_loop(), producer, topic_partitions, add_mode);
  TransactionVerifications verifications;
  for (std::size_t index = 0; index < append_options.size(); ++index) {
    if (get_error_code(append_options[index]) == ErrorCode::invalid_txn_state &&
        context.get_version() >= first_version_with_abortable) {
      append_options[index].error().code = ErrorCode::transaction_abortable;
    }
    verifications.emplace(partitions[index], std::move(append_options[index]));
  }
  co_return verifications;
}

// The checks of one partition's batch that depend on its request and connection.
class ProduceBatchVerifier final : public replication::BatchVerifier {
 public:
  ProduceBatchVerifier(const ProduceRequest& request, const ProduceRequest::Partition& partition,
                       const TransactionVerifications& verifications, const RetryGuard& guard)
      : request_(request), partition_(partition), verifications_(verifications), guard_(guard) {}

  Result<AppendOptions> verify_batch(replication::Replica& replica, record::Batch batch) const override {
    if (batch.is_transactional() && !request_.transactional_id) {
      return make_error(ErrorCode::transactional_id_authorization_failed,
                        "a transactional batch needs a transactional id");
    }
    if (batch.is_transactional() && !verifications_.contains(&partition_)) {
      return make_error(ErrorCode::invalid_record,
                        "all transactional batches of a request must have the same producer id and epoch");
    }
    const AppendOptions options = batch.is_transactional() ? MQ_TRY(verifications_.at(&partition_)) : AppendOptions{};
    MQ_TRY(guard_.check_order(replica, batch));
    return options;
  }

 private:
  const ProduceRequest& request_;
  const ProduceRequest::Partition& partition_;
  const TransactionVerifications& verifications_;
  const RetryGuard& guard_;
};

Task<ProduceResponse> handle_produce(RequestContext& context, ProduceRequest& request,
                                     replication::ReplicaManager& replicas,
                                     AddPartitionsToTxnManager& add_partitions_manager, RecordValidator& validator,
                                     Counters& counters) {
  std::vector<replication::AppendedRecords> awaited_appends;
  std::vector<std::pair<Uuid, ProduceResponse::Partition*>> awaited_results;
  ProduceResponse response;
  ErrorCode last_error = ErrorCode::none;
  std::vector<ProduceResponse::RecordError> record_errors;
  std::size_t record_error_count = 0;
  const record::OnRejectedRecord add_record_error = [&](std::int32_t index, const Error& cause) {
    if (record_error_count++ < max_record_errors) record_errors.push_back({index, cause.message});
    return record_error_count < max_record_errors;
  };
  const auto reject_partition = [&](ProduceResponse::Partition& result, Uuid topic, const Error& error) {
    ++counters.rejected_writes;
    result = {.index = result.index, .error = last_error = to_wire(error.code)};
    result.record_errors = std::exchange(record_errors, {});
    if (!error.message.empty()) result.message = error.message;
    result.current_leader = find_current_leader(context, result.error, topic, result.index, response.brokers);
  };

  TransactionVerifications verifications;
  if (request.transactional_id)
    verifications = co_await verify_transactional_partitions(context, request, add_partitions_manager);
  metadata::ImagePtr image = context.broker.get_image();
  std::uint64_t decompressed_bytes = 0;
  std::size_t job_partition_count = 0;
  std::uint64_t job_bytes = 0;
  const Result<Durability> durability = get_durability(context, request.acks);
  const bool has_topic_ids = ProduceRequest::api.has_topic_ids(context.get_version());
  const auto append_batch = [&](const metadata::Topic* topic, const ProduceRequest::Partition& partition,
                                const RetryGuard& guard, Blocking blocking) -> Result<replication::AppendedRecords> {
    if (decompressed_bytes > max_decompressed_request_bytes) {
      return make_error(ErrorCode::message_too_large, "the request's batches decompress to more than {} bytes",
                        max_decompressed_request_bytes);
    }
    if (!durability) return make_error(durability.error());
    if (has_topic_ids && !topic) return make_error(ErrorCode::unknown_topic_id);
    const ProduceBatchVerifier verifier(request, partition, verifications, guard);
    return replicas.append_records({.topic = topic,
                                    .partition = partition.index,
                                    .batch = partition.records.get_memory().bytes,
                                    .durability = *durability,
                                    .allows_zstd = context.get_version() >= first_version_with_zstd,
                                    .blocking = blocking,
                                    .verifier = &verifier},
                                   add_record_error);
  };
  response.topics.reserve(request.topics.size());
  for (const ProduceRequest::Topic& requested_topic : request.topics) {
    const metadata::Topic* topic = requested_topic.has_unknown_id ? nullptr
                                   : has_topic_ids                ? image->find_topic(requested_topic.id)
                                                                  : image->find_topic(requested_topic.name);
    response.topics.push_back({.name = requested_topic.name, .id = requested_topic.id});
    auto& partition_results = response.topics.back().partitions;
    const ValidatedParts validated_parts = get_validated_parts(context.broker, *image, topic);
    partition_results.reserve(requested_topic.partitions.size());
    for (const ProduceRequest::Partition& partition : requested_topic.partitions) {
      if (job_partition_count == max_partitions_per_job || job_bytes >= max_bytes_per_job) {
        job_partition_count = job_bytes = 0;
        co_await async::yield(context.get_loop());
      }
      ProduceResponse::Partition& result = partition_results.emplace_back(partition.index);
      RetryGuard guard(*context.connection, requested_topic.name, partition);
      Result<> validation_result;
      if ((validated_parts.key || validated_parts.value) && durability && topic->find_partition(partition.index)) {
        validation_result = co_await validator.validate_batch(context.get_loop(), topic->name, validated_parts,
                                                              partition.records.get_memory().view(), add_record_error);
      }
      const std::uint64_t initial_decompressed_bytes = record::get_decompressed_bytes();
      auto appended_records =
          validation_result.and_then([&] { return append_batch(topic, partition, guard, Blocking::forbidden); });
      const std::uint64_t batch_decompressed_bytes = record::get_decompressed_bytes() - initial_decompressed_bytes;
      job_bytes += partition.records.size() + batch_decompressed_bytes;
      ++job_partition_count;
      if (get_error_code(appended_records) == ErrorCode::would_block) {
        appended_records = co_await async::run_on_executor(context.get_loop(), replicas.get_pool(), [&] {
          return append_batch(topic, partition, guard, Blocking::allowed);
        });
      }
      decompressed_bytes += batch_decompressed_bytes;
      guard.record_result(to_wire(get_error_code(appended_records)));
      if (!appended_records) {
        reject_partition(result, topic ? topic->id : Uuid{}, appended_records.error());
        continue;
      }
      counters.produced_records += appended_records->record_count;
      counters.produced_bytes += appended_records->byte_count;
      result.base_offset = appended_records->append_result.base;
      result.log_append_time = appended_records->log_append_time;
      result.log_start_offset = appended_records->append_result.log_start;
      if (appended_records->append_result.is_durable) continue;
      awaited_appends.push_back(std::move(*appended_records));
      awaited_results.emplace_back(topic->id, &result);
    }
  }

  if (request.acks == 0) {
    context.expects_response = false;
    // A disconnect is the only way to report an error with acks=0.
    if (last_error != ErrorCode::none)
      context.connection->close("a Produce request with acks=0 failed with " + get_error_name(last_error));
  }
  if (awaited_appends.empty()) co_return response;

  // Later requests share this request's sync and its round trip to the followers.
  request.topics.clear();
  image.reset();
  context.connection->unblock_next_request(context.sequence);
  const std::vector<ErrorCode> errors =
      co_await replication::wait_for_durability(context.get_loop(), std::move(awaited_appends), *durability,
                                                context.get_loop().now() + Millis(request.timeout_ms));
  for (std::size_t index = 0; index < errors.size(); ++index) {
    const auto [topic_id, result] = awaited_results[index];
    if (errors[index] != ErrorCode::none) reject_partition(*result, topic_id, Error{errors[index]});
  }
  // This broker may have been replaced as the leader. librdkafka requests metadata only from connected brokers, so it
  // needs a disconnect to find the new leader.
  if (std::ranges::contains(errors, ErrorCode::request_timed_out) &&
      !context.broker.quorum_contact.is_valid(context.get_loop().now()))
    context.close_reason = "a Produce request timed out while this broker had no contact with the controller";
  co_return response;
}

bool authorize_request(RequestContext& context, ProduceRequest& request, ProduceResponse& denied_response) {
  const auto& id = request.transactional_id;
  const bool has_remaining_items =
      remove_unauthorized_topics(context, Operation::write, request, denied_response,
                                 id ? authorize_transactional_id(context, Operation::write, *id) : ErrorCode::none);
  context.expects_response = request.acks != 0;
  if (request.acks == 0 && !denied_response.topics.empty())
    context.close_reason = "a Produce request with acks=0 was denied";
  return has_remaining_items;
}

}  // namespace

Handler apis::bind_handler(ApiTag<ProduceRequest> api) {
  return make_handler(api, handle_produce, authorize_request, &ProduceResponse::topics);
}

}  // namespace mq::broker
