#include "broker/schema/schema_registry.h"

#include <algorithm>
#include <ranges>

#include "async/await.h"
#include "async/backoff.h"
#include "async/when_all.h"
#include "broker/coordination/internal_log.h"

namespace mq::broker {
namespace {

constexpr Duration registry_retry_timeout = 15s;
constexpr Duration registry_forward_timeout = 10s;
constexpr Duration registry_commit_timeout = 5s;
constexpr Duration epoch_request_timeout = 1s;
constexpr std::size_t max_queued_registry_requests = 1024;
// Confluent's error codes.
constexpr std::int32_t store_error_code = 50001;
constexpr std::int32_t timeout_error_code = 50002;

std::string describe_store_error(const Error& error) {
  return fmt::format("{}: {}", metadata::schemas_topic,
                     error.message.empty() ? get_error_name(error.code) : error.message);
}

}  // namespace

SchemaRegistry::SchemaRegistry(Dependencies dependencies)
    : dependencies_(dependencies),
      loop_(dependencies.environment.control_loop),
      executor_(dependencies.environment.pool, 1) {
  dependencies_.peers.register_request_handler<ForwardedRequest>(
      PeerMessageType::schema_request, [this](ForwardedRequest message, Callback<Attempt> respond) {
        spawn(execute_as_leader(std::move(message)), std::move(respond));
      });
  dependencies_.peers.register_request_handler<EpochMessage>(
      PeerMessageType::schemas_epoch, [this](EpochMessage /*request*/, Callback<EpochMessage> respond) {
        // A broker that is starting does not know the epoch yet.
        if (dependencies_.broker.is_serving()) respond({get_local_epoch()});
      });
}

Task<coordinator::RegistryResponse> SchemaRegistry::submit_request(env::Loop& loop,
                                                                   coordinator::RegistryRequest request,
                                                                   Principal principal) {
  using coordinator::RegistryResponse;
  ++dependencies_.counters.schema_registry_requests;
  RegistryResponse response =
      co_await async::call_on_executor<RegistryResponse>(loop, loop_, [&](Callback<RegistryResponse> on_complete) {
        spawn(submit_with_retries({std::move(request), std::move(principal)}), std::move(on_complete));
      });
  if (response.status >= 500) ++dependencies_.counters.schema_registry_failures;
  co_return response;
}

Task<coordinator::RegistryResponse> SchemaRegistry::submit_with_retries(ForwardedRequest message) {
  const Instant deadline = loop_.now() + registry_retry_timeout;
  for (async::Backoff backoff;;) {
    Attempt attempt = co_await route_request(message);
    if (attempt.state == Attempt::State::completed) co_return std::move(attempt.response);
    // The other methods are idempotent, but a repeated deletion of the latest version would delete another version.
    if (attempt.state == Attempt::State::unknown && message.request.method == "DELETE") {
      co_return coordinator::make_registry_error(
          timeout_error_code, "The deletion may or may not have been executed: " + attempt.response.body.bytes);
    }
    if (loop_.now() >= deadline)
      co_return coordinator::make_registry_error(timeout_error_code,
                                                 "Operation timed out: " + attempt.response.body.bytes);
    co_await async::sleep(loop_, backoff.get_next_delay());
  }
}

Task<SchemaRegistry::Attempt> SchemaRegistry::route_request(const ForwardedRequest& message) {
  using enum Attempt::State;
  if (!dependencies_.broker.is_serving()) co_return make_failed_attempt(not_executed, "this broker is still starting");
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  const metadata::Topic* topic = image->find_topic(metadata::schemas_topic);
  if (!topic) co_return co_await execute_without_topic(message);
  const NodeId leader = topic->partitions.front()->leader;
  if (leader == dependencies_.broker.get_self()) co_return co_await execute_as_leader(message);
  if (!leader.is_valid() || !dependencies_.peers.is_connected(leader))
    co_return make_failed_attempt(not_executed, "_schemas has no reachable leader");
  auto attempt = co_await await_callback<Result<Attempt>>([&](Callback<Result<Attempt>> on_complete) {
    dependencies_.peers.send_request(leader, PeerMessageType::schema_request, message, registry_forward_timeout,
                                     std::move(on_complete));
  });
  co_return attempt ? std::move(*attempt) : make_failed_attempt(unknown, attempt.error().message);
}

// The first request that writes a record creates the topic, and is then retried.
Task<SchemaRegistry::Attempt> SchemaRegistry::execute_without_topic(const ForwardedRequest& message) {
  using enum Attempt::State;
  Execution execution = co_await execute_on_pool(message, {}, {});
  if (execution.has_records) {
    controller::Commands commands{{make_internal_topic_command(
        metadata::schemas_topic, dependencies_.broker.get_static_config(), loop_.get_clock())}};
    const std::vector<controller::CommandResult> results =
        co_await dependencies_.controller.submit_commands(loop_, std::move(commands), registry_commit_timeout);
    const controller::CommandResult& result = results.front();
    co_return make_failed_attempt(not_executed, result.error == ErrorCode::none
                                                    ? "_schemas is being created"
                                                    : "cannot create _schemas: " + result.message);
  }
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  std::vector<NodeId> live_nodes;
  for (const auto& [node, broker] : image->get_brokers())
    if (broker.is_alive()) live_nodes.push_back(node);
  if (co_await confirm_epoch(std::move(live_nodes), {})) co_return std::move(execution.attempt);
  co_return make_failed_attempt(not_executed, "another broker may have created _schemas");
}

Task<SchemaRegistry::Attempt> SchemaRegistry::execute_as_leader(ForwardedRequest message) {
  using enum Attempt::State;
  const BrokerState& broker = dependencies_.broker;
  const metadata::ImagePtr image = broker.get_image();
  const metadata::Topic* topic = image->find_topic(metadata::schemas_topic);
  const replication::ReplicaPtr replica = topic ? dependencies_.replicas.find({topic->id, 0}) : nullptr;
  if (!replica || !broker.is_serving() || topic->partitions.front()->leader != broker.get_self())
    co_return make_failed_attempt(not_executed, "the leader of _schemas is changing");
  const metadata::Partition& partition = *topic->partitions.front();
  const LeaderEpoch epoch = partition.leader_epoch;
  if (topic->size() != 1) {
    co_return Attempt{
        completed, coordinator::make_registry_error(
                       store_error_code,
                       fmt::format("_schemas has {} partitions, expected 1: delete it while the schema registry is off",
                                   topic->size()))};
  }

  Result<> writability = check_topic_config(*image, *topic);
  if (writability && partition.is_below_min_isr()) writability = make_error(ErrorCode::not_enough_replicas);
  Execution execution = co_await execute_on_pool(message, {replica, epoch}, std::move(writability));
  if (execution.attempt.state != completed || !execution.end_offset.is_valid()) co_return std::move(execution.attempt);
  const ErrorCode error =
      co_await wait_until_committed(loop_, *replica, epoch, execution.end_offset, registry_commit_timeout);
  if (error != ErrorCode::none)
    co_return make_failed_attempt(execution.has_records ? unknown : not_executed, describe_store_error({error}));
  if (execution.has_records || execution.is_immutable) co_return std::move(execution.attempt);

  // A read must not come from a leader that has been replaced. The next leader is in the ISR, unless the controller has
  // fenced this broker while the ISR was too small or had no other member.
  const bool is_isr_sufficient =
      partition.replicas.size() == 1 || (partition.isr.size() > 1 && !partition.is_below_min_isr());
  if (is_isr_sufficient || broker.quorum_contact.is_valid(loop_.now())) {
    if (co_await confirm_epoch({partition.isr.begin(), partition.isr.end()}, epoch))
      co_return std::move(execution.attempt);
  }
  co_return make_failed_attempt(not_executed, "the leader of _schemas cannot confirm its leadership");
}

Result<> SchemaRegistry::check_topic_config(const metadata::Image& image, const metadata::Topic& topic) const {
  const BrokerState& broker = dependencies_.broker;
  const std::string_view policy =
      image.get_config(broker.get_self(), broker.config.static_configs, &topic).get<"log.cleanup.policy">();
  if (policy == "compact") return {};
  return make_error(ErrorCode::invalid_config,
                    "its cleanup.policy is {}, so retention would delete schemas; set it to compact", policy);
}

// If `writability` is an error, a request that would write a record fails with it.
Task<SchemaRegistry::Execution> SchemaRegistry::execute_on_pool(const ForwardedRequest& message,
                                                                RegistryLog::Leadership leadership,
                                                                Result<> writability) {
  using enum Attempt::State;
  if (queued_request_count_ == max_queued_registry_requests)
    co_return Execution{make_failed_attempt(not_executed, "too many requests are queued")};
  const auto fail_execution = [](const Error& error) -> Execution {
    const std::string cause = describe_store_error(error);
    if (is_retriable(error.code)) return {make_failed_attempt(not_executed, cause)};
    return {{completed, coordinator::make_registry_error(store_error_code, cause)}};
  };
  const Timestamp now = loop_.get_clock().get_wall_time();
  const auto execute = [&]() -> Execution {
    Authorizer authorizer(dependencies_.broker, dependencies_.counters);
    authorizer.update_principal(message.principal, dependencies_.broker.get_image()->get_security_image());
    auto result =
        log_.execute_request(leadership, message.request, std::bind_front(&Authorizer::is_authorized, &authorizer));
    if (!result) return fail_execution(result.error());
    if (result->response.status == 403) ++dependencies_.counters.denials;
    Execution execution{{completed, std::move(result->response)},
                        log_.get_end_offset(),
                        !result->records.empty(),
                        result->is_immutable};
    if (!execution.has_records || !leadership.replica) return execution;
    const Result<Offset> end_offset =
        writability.and_then([&] { return log_.append_records(leadership, result->records, now); });
    if (!end_offset) return fail_execution(end_offset.error());
    execution.end_offset = *end_offset;
    return execution;
  };
  ++queued_request_count_;
  Execution execution = co_await async::run_on_executor(loop_, executor_, execute);
  --queued_request_count_;
  co_return execution;
}

Task<bool> SchemaRegistry::confirm_epoch(std::vector<NodeId> nodes, LeaderEpoch epoch) {
  std::vector<Task<Result<EpochMessage>>> requests;
  for (const NodeId node : nodes)
    if (node != dependencies_.broker.get_self()) requests.push_back(fetch_epoch(node));
  const std::vector<Result<EpochMessage>> responses = co_await async::when_all(std::move(requests));
  co_return get_local_epoch() == epoch&& std::ranges::all_of(responses, [epoch](const auto& response) {
    return response && response->epoch <= epoch;
  });
}

Task<Result<SchemaRegistry::EpochMessage>> SchemaRegistry::fetch_epoch(NodeId node) {
  co_return co_await await_callback<Result<EpochMessage>>([&](Callback<Result<EpochMessage>> on_complete) {
    dependencies_.peers.send_request(node, PeerMessageType::schemas_epoch, EpochMessage{}, epoch_request_timeout,
                                     std::move(on_complete));
  });
}

// A replica learns of a new epoch before the image with that epoch is published.
LeaderEpoch SchemaRegistry::get_local_epoch() const {
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  const metadata::Topic* topic = image->find_topic(metadata::schemas_topic);
  if (!topic) return {};
  const replication::ReplicaPtr replica = dependencies_.replicas.find({topic->id, 0});
  return std::max(topic->partitions.front()->leader_epoch, replica ? replica->get_offsets().epoch : LeaderEpoch());
}

}  // namespace mq::broker
