#pragma once
#include <deque>
#include <map>

#include "broker/coordination/coordinator_dependencies.h"
#include "broker/coordination/typed_coordinator_runtime.h"
#include "coordinator/group/group_coordinator.h"
#include "coordinator/transaction/connection_fence.h"

namespace mq::broker {

class GroupRuntime final : public TypedCoordinatorRuntime<coordinator::GroupCoordinator> {
 public:
  static constexpr std::string_view topic = metadata::offsets_topic;
  GroupRuntime(const CoordinatorDependencies& dependencies, CoordinatorContext context, metadata::ImagePtr image);

  // May be called only by a step. Appends a marker or a transactional batch, which the log may reject, and then replays
  // it.
  [[nodiscard]] Result<> write(Buffer& batch, const replication::Replica::AppendOptions& options);
  // May be called only by a step. Returns false if a TxnOffsetCommit of this producer has arrived on a newer
  // connection. A late copy would overwrite the offsets of the next transaction.
  [[nodiscard]] bool admit_connection(ProducerId producer, coordinator::ConnectionNumber connection);

 private:
  void on_image(const metadata::ImagePtr& image) override { coordinator_.set_image(image); }

  std::map<ProducerId, coordinator::ConnectionFence> commit_fences_;
  std::deque<ProducerId> fenced_producers_;  // The keys of commit_fences_, in the order of eviction.
};

}  // namespace mq::broker
