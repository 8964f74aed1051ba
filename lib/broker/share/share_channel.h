#pragma once
#include <vector>

#include "broker/coordination/coordinator_runtimes.h"
#include "broker/peers.h"

namespace mq::broker {

// The requests that share groups need between brokers. Its functions may be called on any loop.
class ShareChannel {
 public:
  // Registers the handlers for other brokers' requests with `peers`.
  ShareChannel(const CoordinatorDependencies& dependencies, Peers& peers, ShareRuntimes& coordinators);

  // Sends `request` to the group's share coordinator, and retries for a few seconds. The error of the response is none
  // or coordinator_not_available.
  Task<coordinator::ShareStateResponse> call_coordinator(env::Loop& loop, coordinator::ShareStateRequest request);
  // Returns the high watermark of each of `partitions`, or an invalid offset if its leader is unavailable.
  Task<std::vector<Offset>> fetch_high_watermarks(env::Loop& loop, std::vector<metadata::PartitionId> partitions);
  // Returns ErrorCode::none once `batch` is committed to `partition`.
  Task<ErrorCode> append_dead_letters(env::Loop& loop, metadata::PartitionId partition, std::string batch);

 private:
  struct HighWatermarkRequest;
  struct DeadLetterRequest;

  template <class Request>
  Task<Result<typename Request::Response>> call_peer(env::Loop& loop, NodeId node, PeerMessageType type,
                                                     Request request);
  Task<coordinator::ShareStateResponse> send_state_request(env::Loop& loop,
                                                           const coordinator::ShareStateRequest& request);
  Task<coordinator::ShareStateResponse> execute_locally(env::Loop& loop, coordinator::ShareStateRequest request);
  Task<ErrorCode> append_locally(DeadLetterRequest request);
  [[nodiscard]] Offset find_high_watermark(metadata::PartitionId partition) const;

  const CoordinatorDependencies& dependencies_;
  Peers& peers_;
  ShareRuntimes& coordinators_;
};

}  // namespace mq::broker
