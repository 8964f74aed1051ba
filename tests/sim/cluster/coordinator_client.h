#pragma once
#include "protocol/messages/cluster.h"
#include "protocol/messages/groups.h"
#include "sim/cluster/workload.h"

namespace mq::sim {

// Returns the first error code in a response or in one of its nested structures.
template <class ResponseType>
[[nodiscard]] ErrorCode find_first_error(const ResponseType& response) {
  ErrorCode error = ErrorCode::none;
  const auto search_elements = [&error](const auto& elements) {
    for (const auto& element : elements) error = error == ErrorCode::none ? find_first_error(element) : error;
  };
  if constexpr (requires { response.single_group; }) error = find_first_error(response.single_group);
  if constexpr (requires { response.error; }) error = response.error;
  if constexpr (requires { response.topics; }) search_elements(response.topics);
  if constexpr (requires { response.partitions; }) search_elements(response.partitions);
  return error;
}

// Sends requests to the current coordinator of one group or transactional id.
class CoordinatorClient {
 public:
  CoordinatorClient(Client& client, protocol::CoordinatorKind kind, std::string key)
      : client_(&client), find_coordinator_request_{.kind = kind, .keys = {std::move(key)}} {}

  // Returns nullopt after a connection failure or a retriable error. `request` may have taken effect, or may do so
  // later.
  template <class Request, class Response = typename Request::Response>
  Task<std::optional<Response>> try_call(const Request& request,
                                         codec::Version version = Request::api.get_client_version()) {
    while (!coordinator_.is_valid()) {
      const auto coordinator_response =
          co_await client_->exchange_request(client_->choose_broker(), find_coordinator_request_);
      if (coordinator_response) coordinator_ = coordinator_response->coordinators.at(0).id;
      if (!coordinator_.is_valid()) co_await client_->sleep_random_duration(60ms);
    }
    Result<Response> response = co_await client_->exchange_request(coordinator_, request, version);
    if (response && !is_retriable(find_first_error(*response))) co_return std::move(*response);
    coordinator_ = {};
    co_await client_->sleep_random_duration(60ms);
    co_return std::nullopt;
  }

  template <class Request, class Response = typename Request::Response>
  Task<Response> call_with_retries(const Request& request, codec::Version version = Request::api.get_client_version()) {
    while (true) {
      std::optional<Response> response = co_await try_call(request, version);
      if (response) co_return std::move(*response);
    }
  }

  // Returns an invalid node id after a failed try_call().
  [[nodiscard]] NodeId get_coordinator() const { return coordinator_; }
  // Later requests use the connections of `client`.
  void set_client(Client& client) { client_ = &client; }

 private:
  Client* client_;
  protocol::FindCoordinatorRequest find_coordinator_request_;
  NodeId coordinator_;
};

// The last version of OffsetFetch that has a single group.
inline constexpr codec::Version single_group_fetch_version = 7;

[[nodiscard]] protocol::OffsetFetchRequest make_offset_fetch_request(const std::string& group,
                                                                     const TopicPartition& partition);
[[nodiscard]] protocol::OffsetCommitRequest make_offset_commit_request(const std::string& group,
                                                                       const TopicPartition& partition,
                                                                       std::int64_t offset);

// Triggers the creation of the internal topic for `kind`, and registers its partitions with `checker`.
void watch_coordinators(Cluster& cluster, InvariantChecker& checker, protocol::CoordinatorKind kind);

}  // namespace mq::sim
