#include "client/coordinator.h"

namespace mq::client {

Coordinator::Coordinator(Cluster& cluster, protocol::CoordinatorKind kind, std::string key)
    : cluster_(cluster), scope_(cluster.get_scope().get_loop()), kind_(kind), key_(std::move(key)) {}

Task<Result<Connection*>> Coordinator::get_or_find_connection() {
  if (!cluster_.get_status()) co_return make_error(cluster_.get_status().error());
  if (is_located_) co_return current_connection_;
  const Result<Connection*> connection = co_await find_coordinator();
  lookup_error_ = connection ? "" : connection.error().message;
  co_return connection;
}

Task<Result<>> Coordinator::wait_until_located(Duration timeout) {
  for (RetryState retry(cluster_, timeout);;) {
    const Result<Connection*> connection = co_await get_or_find_connection();
    if (connection) co_return Result<>();
    if (retry.should_stop(connection.error().code)) co_return make_error(connection.error());
    co_await retry.wait_for_backoff();
  }
}

Task<Result<Connection*>> Coordinator::find_coordinator() {
  using Request = protocol::FindCoordinatorRequest;
  const Request request{.key = key_, .kind = kind_, .keys = {key_}};
  // The callback is guarded because `cluster_` may outlive this Coordinator.
  MQ_AWAIT(response, await_callback<ResponseResult<Request>>([&](Callback<ResponseResult<Request>> on_complete) {
             cluster_.send_to_any(request, scope_.guard_callback(std::move(on_complete)));
           }));
  const auto& coordinator =
      response->coordinators.empty() ? response->single_coordinator : response->coordinators.front();
  if (coordinator.error != ErrorCode::none) {
    cluster_.refresh_metadata();
    co_return make_error(make_broker_error(coordinator.error, coordinator.message));
  }

  const env::Address address{coordinator.host, static_cast<std::uint16_t>(coordinator.port)};
  auto& connection = connections_[address];
  if (!connection) connection = cluster_.make_connection(address);
  if (current_connection_ && current_connection_ != connection.get())
    current_connection_->abort_connection("the broker is no longer the coordinator");
  is_located_ = true;
  co_return current_connection_ = connection.get();
}

void Coordinator::start_monitoring() {
  if (!std::exchange(is_monitoring_, true)) spawn(monitor_coordinator());
}

Task<> Coordinator::monitor_coordinator() {
  do {
    co_await scope_.sleep(metadata_refresh_threshold);
    if (current_connection_->get_response_wait_time() < metadata_refresh_threshold) continue;
    is_located_ = false;
    cluster_.refresh_metadata();
    const auto ignored_result = co_await get_or_find_connection();
  } while (current_connection_->get_pending_count() > 0);
  is_monitoring_ = false;
}

}  // namespace mq::client
