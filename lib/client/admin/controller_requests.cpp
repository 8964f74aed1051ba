#include "client/admin/controller_requests.h"

#include "base/diagnostics.h"

namespace mq::client {

Task<Result<Connection*>> find_controller(Cluster& cluster, RetryState& retry, NodeId target_broker) {
  if (cluster.get_brokers().empty()) {
    MQ_AWAIT(load_result, cluster.load_brokers());
  }
  const protocol::MetadataRequest probe_request = Cluster::make_metadata_request({});
  // This notice names the cause, so it is printed before the caller's WaitNotice, and suppresses that WaitNotice.
  Instant notice_time = cluster.get_scope().now() + wait_notice_delay - 1s;
  while (true) {
    const NodeId controller = cluster.get_brokers().contains(target_broker) ? target_broker : cluster.get_controller();
    const auto response = co_await cluster.send_request(controller, probe_request, retry.next_request_options());
    if (Connection* connection = cluster.get_connection(controller); response && connection) co_return connection;
    if (!cluster.get_status()) co_return make_error(cluster.get_status().error());
    std::string cause = "the cluster has no controller; a majority of the voters must be running";
    if (!response && cluster.get_brokers().contains(controller)) {
      cause = fmt::format("broker {} is unreachable: {}", controller, response.error().message);
    }
    if (retry.should_stop()) co_return make_error(ErrorCode::not_controller, "{}", cause);
    if (cluster.get_scope().now() >= notice_time) {
      notice_time = Instant::max();
      print_diagnostic("still retrying: " + cause);
    }
    cluster.refresh_metadata();
    co_await retry.wait_for_backoff();
  }
}

Task<Result<>> wait_for_topic_metadata(Cluster& cluster, const std::string& name,
                                       std::function<bool(const protocol::MetadataResponse::Topic&)> is_applied) {
  return wait_for_all_brokers(cluster, Cluster::make_metadata_request({name}),
                              [is_applied = std::move(is_applied)](const protocol::MetadataResponse& response) {
                                return std::ranges::all_of(response.topics, is_applied);
                              });
}

}  // namespace mq::client
