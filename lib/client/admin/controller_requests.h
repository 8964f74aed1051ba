#pragma once
#include "client/cluster.h"

// Helpers for admin requests that go to the controller.
namespace mq::client {

// Options for optional requests. A broker that does not respond within this timeout is skipped.
inline constexpr Connection::RequestOptions short_request_options{1500ms};

// Returns the first error in the response `part`, at any nesting level.
template <class Part>
[[nodiscard]] Result<> check_response(const Part& part) {
  if constexpr (requires { part.error; }) {
    const bool is_success = part.error == ErrorCode::none || part.error == ErrorCode::election_not_needed;
    if constexpr (requires { part.message; }) {
      if (!is_success) return make_error(make_broker_error(part.error, part.message));
    }
    if (!is_success) return make_error(make_broker_error(part.error));
  }
  const auto check_all_parts = [](const auto& parts) -> Result<> {
    for (const auto& nested_part : parts) {
      if (Result<> result = check_response(nested_part); !result) return result;
    }
    return {};
  };
  if constexpr (requires { part.topics; }) return check_all_parts(part.topics);
  if constexpr (requires { part.results; }) return check_all_parts(part.results);
  if constexpr (requires { part.resources; }) return check_all_parts(part.resources);
  if constexpr (requires { part.partitions.begin(); }) return check_all_parts(part.partitions);
  return {};
}

// Returns a connection to a controller that has just responded, because on Kafka a change is not safe to retry. If
// `target_broker` is in the metadata, the connection is to `target_broker` instead.
Task<Result<Connection*>> find_controller(Cluster& cluster, RetryState& retry, NodeId target_broker = {});

// The maximum time for which a request is retried while it exceeds a quota such as controller_mutation_rate (KIP-599).
inline constexpr Duration quota_retry_timeout = 5min;

// Sends `request` to the controller, and fails with the first error in the response. `target_broker` overrides the
// destination, because Kafka accepts changes to a broker's configs only through that broker.
template <class Request>
Task<ResponseResult<Request>> call_controller(Cluster& cluster, Request request, NodeId target_broker = {}) {
  Connection::RequestOptions request_options = cluster.get_request_options();
  if constexpr (requires { request.timeout_ms; }) {
    request.timeout_ms = std::chrono::duration_cast<Millis>(request_options.timeout).count();
    request_options.timeout += short_request_options.timeout;
  }
  if constexpr (requires { request.request_id; })
    request.request_id = cluster.get_scope().get_loop().get_clock().generate_uuid();
  RetryState quota_retry(cluster, quota_retry_timeout);
  for (std::optional<RetryState> retry(std::in_place, cluster);;) {
    MQ_AWAIT(controller, find_controller(cluster, *retry, target_broker));
    ResponseResult<Request> response = co_await (*controller)->send_request(request, request_options);
    const Result<> result = response ? check_response(*response) : make_error(response.error());
    if (result) co_return response;
    const ErrorCode code = result.error().code;
    if (code == ErrorCode::throttling_quota_exceeded && !quota_retry.should_stop()) {
      // The request was not executed. The connection delays the next request by the throttle time.
      co_await quota_retry.wait_for_backoff();
      retry.emplace(cluster);
      // The same id would get the same result.
      if constexpr (requires { request.request_id; })
        request.request_id = cluster.get_scope().get_loop().get_clock().generate_uuid();
      continue;
    }
    const bool controller_changed = code == ErrorCode::not_controller || (!response && is_transient(code));
    if (!controller_changed || retry->should_stop()) co_return make_error(result.error());
    cluster.refresh_metadata();
    co_await retry->wait_for_backoff();
  }
}

// Sends `request` to every live broker until `is_applied` is true for every response.
template <class Request, class Predicate>
Task<Result<>> wait_for_all_brokers(Cluster& cluster, Request request, Predicate is_applied) {
  for (RetryState retry(cluster);;) {
    const auto responses = co_await cluster.call_all_brokers(request, short_request_options);
    if (std::ranges::all_of(responses, [&](const auto& response) { return !response || is_applied(*response); }))
      co_return Result<>();
    if (retry.should_stop())
      co_return make_error(ErrorCode::request_timed_out,
                           "the change was accepted, but has not yet propagated to every broker");
    co_await retry.wait_for_backoff();
  }
}

// Waits until `is_applied` is true for the metadata of topic `name` on every reachable broker.
Task<Result<>> wait_for_topic_metadata(Cluster& cluster, const std::string& name,
                                       std::function<bool(const protocol::MetadataResponse::Topic&)> is_applied);

// Returns a response from every broker, because a broker knows only the groups or transactions that it coordinates.
template <class Request>
Task<Result<std::vector<typename Request::Response>>> query_all_coordinators(Cluster& cluster, Request request) {
  for (RetryState retry(cluster);;) {
    MQ_AWAIT(load_result, cluster.load_brokers());
    auto results = co_await cluster.call_all_brokers(request, retry.next_request_options());
    std::vector<typename Request::Response> responses;
    Error last_error;
    for (auto& response : results) {
      const Result<> result = response ? check_response(*response) : make_error(response.error());
      result ? responses.push_back(std::move(*response)) : void(last_error = result.error());
    }
    if (responses.size() == results.size()) co_return responses;
    if (retry.should_stop(last_error.code)) co_return make_error(last_error);
    co_await retry.wait_for_backoff();
  }
}

}  // namespace mq::client
