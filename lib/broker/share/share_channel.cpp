#include "broker/share/share_channel.h"

#include <map>

#include "async/await.h"
#include "async/backoff.h"
#include "async/when_all.h"

namespace mq::broker {
namespace {

using coordinator::ShareStateRequest;
using coordinator::ShareStateResponse;

constexpr Duration share_retry_timeout = 5s;
constexpr Duration dead_letter_commit_timeout = 5s;
// Longer than the peer's own timeouts, so that only an unresponsive peer causes a timeout.
constexpr Duration share_peer_timeout = 12s;

}  // namespace

struct ShareChannel::HighWatermarkRequest {
  using Response = std::vector<Offset>;
  std::vector<metadata::PartitionId> partitions;
  void visit_fields(auto& f) { f(partitions); }
};

struct ShareChannel::DeadLetterRequest {
  using Response = ErrorCode;
  metadata::PartitionId partition;
  codec::Blob batch;
  void visit_fields(auto& f) { f(partition)(batch); }
};

ShareChannel::ShareChannel(const CoordinatorDependencies& dependencies, Peers& peers, ShareRuntimes& coordinators)
    : dependencies_(dependencies), peers_(peers), coordinators_(coordinators) {
  peers_.register_request_handler<ShareStateRequest>(
      PeerMessageType::share_state, [this](ShareStateRequest request, Callback<ShareStateResponse> on_complete) {
        spawn(execute_locally(dependencies_.environment.control_loop, std::move(request)), std::move(on_complete));
      });
  peers_.register_request_handler<HighWatermarkRequest>(
      PeerMessageType::high_watermarks,
      [this](const HighWatermarkRequest& request, Callback<std::vector<Offset>> on_complete) {
        std::vector<Offset> offsets;
        offsets.reserve(request.partitions.size());
        for (const metadata::PartitionId partition : request.partitions)
          offsets.push_back(find_high_watermark(partition));
        on_complete(std::move(offsets));
      });
  peers_.register_request_handler<DeadLetterRequest>(
      PeerMessageType::dead_letters, [this](DeadLetterRequest request, Callback<ErrorCode> on_complete) {
        spawn(append_locally(std::move(request)), std::move(on_complete));
      });
}

template <class Request>
Task<Result<typename Request::Response>> ShareChannel::call_peer(env::Loop& loop, NodeId node, PeerMessageType type,
                                                                 Request request) {
  using ResponseResult = Result<typename Request::Response>;
  if (!node.is_valid()) co_return make_error(ErrorCode::leader_not_available);
  co_return co_await async::call_on_executor<ResponseResult>(
      loop, dependencies_.environment.control_loop, [&](Callback<ResponseResult> on_complete) {
        peers_.send_request(node, type, request, share_peer_timeout, std::move(on_complete));
      });
}

Task<ShareStateResponse> ShareChannel::execute_locally(env::Loop& loop, ShareStateRequest request) {
  ShareStateResponse response;
  const ErrorCode error = co_await coordinators_.run_operation(
      loop, request.group, [&](auto& states) { response = states.execute_request(request); });
  if (error != ErrorCode::none) response = {.error = error};
  co_return response;
}

Task<ShareStateResponse> ShareChannel::send_state_request(env::Loop& loop, const ShareStateRequest& request) {
  using enum ShareStateRequest::Operation;
  if (request.operation == initialize || request.operation == reset) {
    const metadata::ImagePtr image_with_topic = co_await coordinators_.ensure_topic_exists(loop);
    if (!image_with_topic) co_return ShareStateResponse{.error = ErrorCode::coordinator_not_available};
  }
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  const metadata::Topic* topic = image->find_topic(metadata::share_state_topic);
  if (!topic) {
    ShareStateResponse response{.partitions = request.partitions};
    for (auto& partition : response.partitions) partition.error = ErrorCode::unknown_topic_or_partition;
    co_return response;
  }
  const NodeId leader =
      topic->find_partition(coordinator::get_coordinator_partition(request.group, topic->size()))->leader;
  if (leader == dependencies_.broker.get_self()) co_return co_await execute_locally(loop, request);
  auto response = co_await call_peer(loop, leader, PeerMessageType::share_state, request);
  co_return response ? std::move(*response) : ShareStateResponse{.error = ErrorCode::coordinator_not_available};
}

Task<ShareStateResponse> ShareChannel::call_coordinator(env::Loop& loop, ShareStateRequest request) {
  const Instant deadline = loop.now() + share_retry_timeout;
  for (async::Backoff backoff; loop.now() < deadline;) {
    ShareStateResponse response = co_await send_state_request(loop, request);
    if (response.error == ErrorCode::none) co_return response;
    co_await async::sleep(loop, backoff.get_next_delay());
  }
  co_return ShareStateResponse{.error = ErrorCode::coordinator_not_available};
}

Offset ShareChannel::find_high_watermark(metadata::PartitionId partition) const {
  const replication::ReplicaPtr replica = dependencies_.replicas.find(partition);
  if (!replica) return {};
  const auto get_high_watermark = [](storage::Log&, const replication::LogOffsetSnapshot& offsets) {
    return Result<Offset>(offsets.is_high_watermark_current ? offsets.high_watermark : Offset());
  };
  return replica->inspect_log(replication::Replica::Role::leader, {}, get_high_watermark).value_or(Offset());
}

Task<std::vector<Offset>> ShareChannel::fetch_high_watermarks(env::Loop& loop,
                                                              std::vector<metadata::PartitionId> partitions) {
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  std::map<NodeId, std::vector<std::size_t>> indexes_by_leader;
  for (std::size_t index = 0; index < partitions.size(); ++index) {
    if (const metadata::Partition* partition = image->find_partition(partitions[index]))
      indexes_by_leader[partition->leader].push_back(index);
  }
  std::vector<Task<Result<std::vector<Offset>>>> calls;
  for (const auto& [leader, indexes] : indexes_by_leader) {
    HighWatermarkRequest request;
    for (const std::size_t index : indexes) request.partitions.push_back(partitions[index]);
    calls.push_back(call_peer(loop, leader, PeerMessageType::high_watermarks, std::move(request)));
  }
  const auto responses = co_await async::when_all(std::move(calls));
  std::vector<Offset> offsets(partitions.size());
  for (auto response = responses.begin(); const auto& [leader, indexes] : indexes_by_leader) {
    for (std::size_t position = 0; *response && position < indexes.size(); ++position)
      offsets[indexes[position]] = (*response)->at(position);
    ++response;
  }
  co_return offsets;
}

Task<ErrorCode> ShareChannel::append_locally(DeadLetterRequest request) {
  env::Loop& loop = dependencies_.environment.control_loop;
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  auto appended_records = co_await async::run_on_executor(loop, dependencies_.environment.pool, [&] {
    return dependencies_.replicas.append_records({.topic = image->find_topic(request.partition.topic),
                                                  .partition = request.partition.index,
                                                  .batch = request.batch.bytes});
  });
  if (!appended_records) co_return to_wire(appended_records.error().code);
  std::vector appends{std::move(*appended_records)};
  const std::vector<ErrorCode> errors = co_await replication::wait_for_durability(
      loop, std::move(appends), replication::Durability::committed, loop.now() + dead_letter_commit_timeout);
  co_return errors.front();
}

Task<ErrorCode> ShareChannel::append_dead_letters(env::Loop& loop, metadata::PartitionId partition, std::string batch) {
  const metadata::ImagePtr image = dependencies_.broker.get_image();
  const metadata::Partition* state = image->find_partition(partition);
  DeadLetterRequest request{partition, {std::move(batch)}};
  const auto response =
      co_await call_peer(loop, state ? state->leader : NodeId(), PeerMessageType::dead_letters, std::move(request));
  co_return response.value_or(ErrorCode::leader_not_available);
}

}  // namespace mq::broker
