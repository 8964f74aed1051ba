#include "client/admin/faults.h"

#include "base/json.h"

namespace mq::client {
namespace {

using protocol::Fault;
using protocol::SyncFaultsRequest;
using protocol::SyncFaultsResponse;

// A paused broker does not respond. It gets the update from its peers when it resumes.
constexpr Duration unreached_broker_timeout = 1s;

Task<Result<SyncFaultsResponse>> send_to_any_broker(Cluster& cluster, const SyncFaultsRequest& request) {
  for (RetryState retry(cluster, cluster.get_options().bootstrap_timeout);;) {
    auto response = co_await cluster.call_any_broker(request);
    if (get_error_code(response) == ErrorCode::unsupported_version) {
      co_return make_error(ErrorCode::unsupported_version,
                           "the broker has no fault injection, so it is Apache Kafka or an older mq; start a test "
                           "cluster with 'mq broker --fault-injection' or 'mq broker -- COMMAND'");
    }
    if (response || retry.should_stop(response.error().code)) co_return response;
    co_await retry.wait_for_backoff();
  }
}

// Merges `updates` into the faults of every running broker, and returns all faults.
Task<Result<SyncFaultsResponse>> sync_faults(Cluster& cluster, std::vector<Fault> updates) {
  const SyncFaultsRequest request{std::move(updates)};
  MQ_AWAIT(response, send_to_any_broker(cluster, request));
  if (response->error == ErrorCode::cluster_authorization_failed) {
    co_return make_error(response->error, "faults need the Alter permission on the cluster ({})",
                         get_error_name(response->error));
  }
  // A broker that is isolated from the responding broker still serves clients.
  std::vector<Task<ResponseResult<SyncFaultsRequest>>> calls;
  for (const protocol::BrokerEndpoint& broker : response->unreached_brokers) {
    const env::Address address{broker.host, static_cast<std::uint16_t>(broker.port)};
    calls.push_back(cluster.get_connection(address).send_request(request, {unreached_broker_timeout}));
  }
  const auto direct_responses = co_await async::gather_results(cluster.get_scope().get_loop(), std::move(calls));
  for (const auto& direct_response : direct_responses) {
    if (direct_response) protocol::merge_faults(response->faults, direct_response->faults);
  }
  if (response->error != ErrorCode::none)
    co_return make_error(response->error, "{}", escape_unprintable(response->message.value_or("")));
  co_return response;
}

}  // namespace

Task<Result<Fault>> add_fault(Cluster& cluster, protocol::FaultRule rule) {
  MQ_AWAIT(state, sync_faults(cluster, {}));
  if (rule.node.is_valid() && !std::ranges::contains(state->nodes, rule.node))
    co_return make_error(ErrorCode::bad_input, "the cluster has no node {}", rule.node);
  const Fault fault{.id = cluster.get_scope().get_loop().get_clock().generate_uuid(),
                    .sequence = state->faults.empty() ? 1 : state->faults.back().sequence + 1,
                    .rule = std::move(rule)};
  MQ_AWAIT(sync_result, sync_faults(cluster, {fault}));
  co_return fault;
}

Task<Result<std::vector<Fault>>> list_faults(Cluster& cluster) {
  MQ_AWAIT(state, sync_faults(cluster, {}));
  std::erase_if(state->faults, [](const Fault& fault) { return fault.is_cleared; });
  co_return std::move(state->faults);
}

Task<Result<>> clear_faults(Cluster& cluster, std::vector<Fault> faults) {
  for (Fault& fault : faults) fault.is_cleared = true;
  MQ_AWAIT(sync_result, sync_faults(cluster, std::move(faults)));
  co_return Result<>();
}

}  // namespace mq::client
