#include "broker/share/share_partition_manager.h"

namespace mq::broker {

Result<> SharePartitionManager::update_runtime(std::shared_ptr<SharePartitionRuntime>& runtime, env::Loop& loop,
                                               const std::string& group, const metadata::Topic* topic,
                                               std::int32_t index) {
  auto previous_runtime = std::exchange(runtime, nullptr);
  if (!topic) return make_error(ErrorCode::unknown_topic_id);
  replication::ReplicaPtr replica = MQ_TRY(dependencies_.replicas.get_replica(topic, index));
  const auto get_epoch = [](storage::Log&, const auto& offsets) { return Result<LeaderEpoch>(offsets.epoch); };
  const LeaderEpoch epoch = MQ_TRY(replica->inspect_log(replication::Replica::Role::leader, {}, get_epoch));
  if (previous_runtime && previous_runtime->get_epoch() == epoch) {
    // A session reports the end of a runtime once, which keeps a failing load from repeating without a pause.
    if (const ErrorCode error = previous_runtime->get_end_error(); error != ErrorCode::none) return make_error(error);
    runtime = std::move(previous_runtime);
    return {};
  }

  const std::lock_guard lock(mutex_);
  if (runtimes_.size() >= cleanup_threshold_) {
    std::erase_if(runtimes_, [](const auto& entry) { return entry.second.expired(); });
    cleanup_threshold_ = 2 * runtimes_.size() + 1;
  }
  std::weak_ptr<SharePartitionRuntime>& entry = runtimes_[{group, replica->get_id()}];
  runtime = entry.lock();
  if (runtime && runtime->get_epoch() >= epoch && runtime->get_end_error() == ErrorCode::none) {
    runtime->revalidate_state();
    return {};
  }
  entry = runtime = std::make_shared<SharePartitionRuntime>(dependencies_, channel_, loop,
                                                            ShareSource{group, std::move(replica), epoch});
  runtime->start_loading();
  return {};
}

}  // namespace mq::broker
