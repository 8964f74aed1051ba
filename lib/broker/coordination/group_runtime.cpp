#include "broker/coordination/group_runtime.h"

#include "metadata/retention_configs.h"

namespace mq::broker {
namespace {

constexpr std::size_t max_commit_fences = 10'000;

coordinator::GroupConfig make_group_config(const BrokerState& broker, const metadata::Image& image) {
  const ConfigValues static_configs =
      metadata::extend_retention(image, broker.get_self(), broker.config.static_configs);
  const LayeredConfig configs{.static_broker = &static_configs};
  return {.initial_rebalance_delay = configs.get<"group.initial.rebalance.delay.ms">(),
          .min_session_timeout = configs.get<"group.min.session.timeout.ms">(),
          .max_session_timeout = configs.get<"group.max.session.timeout.ms">(),
          .max_size = static_cast<std::size_t>(configs.get<"group.max.size">()),
          .max_ids = static_cast<std::size_t>(configs.get<"coordinator.max.ids">()),
          .max_metadata_size = static_cast<std::size_t>(configs.get<"offset.metadata.max.bytes">()),
          .offsets_retention = std::chrono::minutes(configs.get<"offsets.retention.minutes">()),
          .retention_check_interval = configs.get<"offsets.retention.check.interval.ms">(),
          .broker_configs = static_configs};
}

}  // namespace

GroupRuntime::GroupRuntime(const CoordinatorDependencies& dependencies, CoordinatorContext context,
                           metadata::ImagePtr image)
    : TypedCoordinatorRuntime(context, env::CorrectedClock(context.loop.get_clock(), dependencies.broker.clock_skew),
                              make_group_config(dependencies.broker, *image), image) {}

Result<> GroupRuntime::write(Buffer& batch, const replication::Replica::AppendOptions& options) {
  MQ_TRY(append_batch(batch, options));
  MQ_CHECK(replay_batch(record::Batch::wrap_unchecked(batch.view())).has_value());
  return {};
}

bool GroupRuntime::admit_connection(ProducerId producer, coordinator::ConnectionNumber connection) {
  if (!commit_fences_.contains(producer)) {
    if (fenced_producers_.size() == max_commit_fences) {
      commit_fences_.erase(fenced_producers_.front());
      fenced_producers_.pop_front();
    }
    fenced_producers_.push_back(producer);
  }
  coordinator::ConnectionFence& fence = commit_fences_[producer];
  fence.raise_to(connection);
  return !fence.is_fenced(connection);
}

}  // namespace mq::broker
