#include "broker/coordination/transaction_marker_channel.h"

#include "async/await.h"
#include "async/when_all.h"
#include "broker/peers.h"

namespace mq::broker {
namespace {

using replication::Replica;

// Longer than the peer's own timeouts, so that only an unresponsive peer causes a timeout.
constexpr Duration marker_request_timeout = 12s;
constexpr Duration marker_timeout = 5s;

Task<ErrorCode> write_data_marker(Result<replication::ReplicaPtr> replica, env::Loop& loop, Buffer batch,
                                  Replica::AppendOptions options) {
  if (!replica) co_return replica.error().code;
  const auto write_result = (*replica)->append_batch(batch.span(), options);
  if (!write_result || write_result->is_durable) co_return to_wire(get_error_code(write_result));
  const std::vector<ErrorCode> errors = co_await replication::wait_for_durability(
      loop, {{*replica, *write_result}}, replication::Durability::committed, loop.now() + marker_timeout);
  co_return errors.front();
}

}  // namespace

// Before KIP-890 a producer keeps its epoch, so a delayed copy of a retried marker could end its next transaction. A
// request is therefore valid only for one leader epoch, and only until a later request has arrived.
struct TransactionMarkerChannel::MarkerRequest {
  using Response = MarkerResults;
  Marker marker;
  std::vector<LeaderEpoch> leader_epochs;  // The leader epoch of each partition in `marker`.
  Uuid sender;
  std::int64_t number = 0;
  void visit_fields(auto& f) { f(marker)(leader_epochs)(sender)(number); }
};

TransactionMarkerChannel::TransactionMarkerChannel(const BrokerState& broker, env::Loop& control_loop,
                                                   replication::ReplicaManager& replicas, Peers& peers,
                                                   GroupRuntimes& groups, const TransactionRuntimes& transactions,
                                                   Uuid incarnation)
    : broker_(broker),
      control_loop_(control_loop),
      replicas_(replicas),
      peers_(peers),
      groups_(groups),
      transactions_(transactions),
      incarnation_(incarnation) {
  peers_.register_request_handler<MarkerRequest>(
      PeerMessageType::markers, [this](MarkerRequest request, Callback<MarkerResults> on_complete) {
        std::int64_t& last_number = last_request_numbers_[request.sender];
        if (request.number <= last_number) return on_complete({});
        last_number = request.number;
        spawn(write_markers(control_loop_, std::move(request.marker), std::move(request.leader_epochs)),
              std::move(on_complete));
      });
}

Task<ErrorCode> TransactionMarkerChannel::write_offsets_marker(env::Loop& loop, std::int32_t index, Buffer batch,
                                                               Replica::AppendOptions options) {
  const std::shared_ptr<GroupRuntime> runtime = groups_.get_runtime(index);
  if (!runtime || (options.epoch.is_valid() && options.epoch != runtime->get_epoch()))
    co_return ErrorCode::not_leader_or_follower;
  ErrorCode write_result = ErrorCode::none;
  const ErrorCode error = co_await runtime->run_operation(
      loop, [&](auto&) { write_result = get_error_code(runtime->write(batch, options)); });
  co_return error == ErrorCode::none ? to_wire(write_result) : ErrorCode::not_leader_or_follower;
}

// Returns the partitions that still need the marker.
Task<std::vector<TopicPartition>> TransactionMarkerChannel::send_markers_to(env::Loop& loop, NodeId leader,
                                                                            MarkerRequest marker_request) {
  Result<MarkerResults> results;
  if (leader == broker_.get_self()) {
    results = co_await write_markers(loop, marker_request.marker, marker_request.leader_epochs);
  } else {
    using ResponseResult = Result<MarkerResults>;
    results = co_await async::call_on_executor<ResponseResult>(
        loop, control_loop_, [&](Callback<ResponseResult> on_complete) {
          marker_request.number = ++request_count_;
          peers_.send_request(leader, PeerMessageType::markers, marker_request, marker_request_timeout,
                              std::move(on_complete));
        });
  }
  if (!results || results->topics.empty()) co_return protocol::flatten_partitions(marker_request.marker.topics);
  std::vector<TopicPartition> remaining_partitions;
  for (const auto& [topic, partitions] : results->topics) {
    for (const auto& [index, error] : partitions) {
      // A partition has a later producer epoch only after a marker for this transaction, so this marker was a
      // duplicate.
      if (error != ErrorCode::none && error != ErrorCode::invalid_producer_epoch)
        remaining_partitions.push_back({topic, index});
    }
  }
  co_return remaining_partitions;
}

Task<MarkerResults> TransactionMarkerChannel::write_markers(env::Loop& loop, Marker marker,
                                                            std::vector<LeaderEpoch> leader_epochs) {
  const metadata::ImagePtr image = broker_.get_image();
  const std::vector<TopicPartition> partitions = protocol::flatten_partitions(marker.topics);
  std::vector<Task<ErrorCode>> write_tasks;
  for (const auto& [topic, index] : partitions) {
    Buffer batch = record::build_marker({marker.producer, marker.epoch, marker.commit, marker.coordinator_epoch},
                                        env::CorrectedClock(loop.get_clock(), broker_.clock_skew).get_wall_time());
    Replica::AppendOptions options{.transaction_version = marker.transaction_version};
    if (write_tasks.size() < leader_epochs.size()) options.epoch = leader_epochs[write_tasks.size()];
    if (!marker.producer.is_valid() || marker.epoch < 0 || topic == metadata::transactions_topic) {
      write_tasks.push_back(write_data_marker(make_error(ErrorCode::invalid_request), loop, {}, options));
    } else if (topic == metadata::offsets_topic) {
      write_tasks.push_back(write_offsets_marker(loop, index, std::move(batch), options));
    } else {
      write_tasks.push_back(
          write_data_marker(replicas_.get_replica(image->find_topic(topic), index), loop, std::move(batch), options));
    }
  }
  const std::vector<ErrorCode> errors = co_await async::when_all(std::move(write_tasks));
  MarkerResults results{marker.producer};
  for (auto error = errors.begin(); const auto& [topic, index] : partitions) {
    protocol::get_or_add_partitions(results.topics, topic).push_back({index, *error++});
  }
  co_return results;
}

Task<> TransactionMarkerChannel::send_markers(env::Loop& loop, Marker& marker) {
  const metadata::ImagePtr image = transactions_.get_image();
  std::map<NodeId, MarkerRequest> requests_by_leader;
  for (const auto& [name, index] : protocol::flatten_partitions(std::exchange(marker.topics, {}))) {
    const metadata::Topic* topic = image->find_topic(name);
    const metadata::Partition* partition = topic ? topic->find_partition(index) : nullptr;
    // The partition was deleted: it was in this broker's metadata when it was added.
    if (!partition) continue;
    MarkerRequest& marker_request = requests_by_leader.try_emplace(partition->leader, marker).first->second;
    protocol::get_or_add_partitions(marker_request.marker.topics, name).push_back(index);
    marker_request.leader_epochs.push_back(partition->leader_epoch);
    marker_request.sender = incarnation_;
  }
  std::vector<Task<std::vector<TopicPartition>>> send_tasks;
  send_tasks.reserve(requests_by_leader.size());
  for (auto& [leader, marker_request] : requests_by_leader)
    send_tasks.push_back(send_markers_to(loop, leader, std::move(marker_request)));
  const std::vector<std::vector<TopicPartition>> remaining_partitions = co_await async::when_all(std::move(send_tasks));
  for (const auto& partitions : remaining_partitions) {
    for (const auto& [topic, index] : partitions)
      protocol::get_or_add_partitions(marker.topics, topic).push_back(index);
  }
}

}  // namespace mq::broker
