#pragma once
#include "client/cluster.h"

namespace mq::client {

// Returns the first partition error in `topics`.
template <class Topic>
[[nodiscard]] ErrorCode find_first_error(const std::vector<Topic>& topics) {
  for (const Topic& topic : topics) {
    for (const auto& partition : topic.partitions) {
      // OPERATION_NOT_ATTEMPTED only indicates that another partition failed.
      if (partition.error != ErrorCode::none && partition.error != ErrorCode::operation_not_attempted)
        return partition.error;
    }
  }
  return ErrorCode::none;
}

struct ResponseErrorGetter {
  ErrorCode operator()(const auto& response) const {
    if constexpr (requires { response.error; }) {
      return response.error;
    } else {
      return find_first_error(response.topics);
    }
  }
};

// Sends requests to the coordinator of a group or a transactional id, and rediscovers it when it moves.
class Coordinator {
 public:
  Coordinator(Cluster& cluster, protocol::CoordinatorKind kind, std::string key);

  // Retries until the timeout of `request_options` while `get_error` returns a transient error. Other responses are
  // returned unchanged.
  template <class Request, class ErrorGetter = ResponseErrorGetter>
  Task<ResponseResult<Request>> send_request(Request request, Connection::RequestOptions request_options,
                                             ErrorGetter get_error = {}) {
    for (RetryState retry(cluster_, request_options.timeout);;) {
      const Result<Connection*> target_connection = co_await get_or_find_connection();
      ResponseResult<Request> response;
      if (target_connection) {
        start_monitoring();
        response = co_await (*target_connection)->send_request(request, request_options);
      } else {
        response = make_error(target_connection.error());
      }
      const ErrorCode code = response ? get_error(*response) : response.error().code;
      if (!is_transient(code)) co_return response;
      if (retry.should_stop()) co_return make_error(response ? make_broker_error(code) : response.error());
      if (code != ErrorCode::concurrent_transactions) is_located_ = false;
      co_await retry.wait_for_backoff();
    }
  }

  // Like send_request(), but converts an error code in the response into a failure.
  template <class Request, class ErrorGetter = ResponseErrorGetter>
  Task<ResponseResult<Request>> send_checked_request(Request request, Connection::RequestOptions request_options,
                                                     ErrorGetter get_error = {}) {
    MQ_AWAIT(response, send_request(std::move(request), request_options, get_error));
    if (const ErrorCode code = get_error(*response); code != ErrorCode::none)
      co_return make_error(make_broker_error(code));
    co_return response;
  }

  // Retries FindCoordinator for `timeout`, and then fails with the last error.
  Task<Result<>> wait_until_located(Duration timeout);
  // Returns the error message of the last FindCoordinator request, or an empty string if it succeeded.
  [[nodiscard]] const std::string& get_lookup_error() const { return lookup_error_; }

  [[nodiscard]] const std::string& get_key() const { return key_; }
  [[nodiscard]] int get_feature_level(std::string_view name) const {
    return current_connection_ ? current_connection_->get_feature_level(name) : 0;
  }

 private:
  Task<Result<Connection*>> get_or_find_connection();
  Task<Result<Connection*>> find_coordinator();
  void start_monitoring();
  Task<> monitor_coordinator();

  Cluster& cluster_;
  async::Scope scope_;
  protocol::CoordinatorKind kind_;
  std::string key_;
  std::string lookup_error_;
  bool is_located_ = false;
  bool is_monitoring_ = false;
  Connection* current_connection_ = nullptr;
  std::map<env::Address, std::shared_ptr<Connection>> connections_;
};

}  // namespace mq::client
