#pragma once
#include "async/await.h"
#include "async/task.h"
#include "network/stream.h"
#include "protocol/api.h"
#include "sim/cluster/network.h"

namespace mq::sim {

// A minimal Kafka client on its own host. The caller chooses the broker for each request, and nothing is retried.
class Client {
 public:
  Client(SimulationScheduler& scheduler, Network& network, std::string host, int broker_count);
  ~Client() { stop_client(); }
  // Destroys every task that is waiting on this client.
  void stop_client();

  // `version` defaults to the latest. Requests to one broker share a connection, and are sent in the order they start.
  template <class Request>
  Task<Result<typename Request::Response>> exchange_request(
      NodeId broker, const Request& request, codec::Version version = Request::api.get_client_version()) {
    Result<SharedBytes> frame = co_await send_frame(broker, protocol::encode_request(request, version, 0, "sim"));
    if (!frame) co_return make_error(frame.error());
    co_return protocol::decode_response<Request>(std::move(*frame), version);
  }

  struct Leader {
    NodeId node;
    LeaderEpoch epoch;
  };
  // Queries random brokers until one reports a leader. The result may be stale.
  Task<Leader> find_leader(const TopicPartition& partition);
  [[nodiscard]] NodeId choose_broker() { return NodeId(1 + scheduler.random.next_below(broker_count_)); }
  [[nodiscard]] auto sleep_random_duration(Duration max_duration) {
    return async::sleep(loop, scheduler.generate_duration(0ms, max_duration));
  }

  SimulationScheduler& scheduler;
  Loop loop;

 private:
  class Channel;
  Task<Result<SharedBytes>> send_frame(NodeId broker, codec::Frame request);

  int broker_count_;
  std::map<NodeId, std::shared_ptr<Channel>> channels_;
};

[[nodiscard]] inline env::Address get_node_address(NodeId node) { return {fmt::format("node{}", node), 9092}; }

}  // namespace mq::sim
