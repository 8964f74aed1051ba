#include "broker/coordination/coordinator_runtimes.h"

#include "base/log.h"
#include "broker/controller_client.h"
#include "broker/coordination/internal_log.h"

namespace mq::broker {
namespace {

constexpr Duration reload_backoff = 500ms;
constexpr Duration topic_creation_timeout = 3s;
constexpr Duration creation_warning_interval = 1min;

}  // namespace

template <class Runtime>
CoordinatorRuntimes<Runtime>::~CoordinatorRuntimes() {
  for (const auto& runtime : get_all()) runtime->discard_operations();
}

template <class Runtime>
void CoordinatorRuntimes<Runtime>::apply_image(metadata::ImagePtr image) {
  const std::lock_guard lock(mutex_);
  image_ = std::move(image);
  update_runtimes();
}

template <class Runtime>
void CoordinatorRuntimes<Runtime>::update_runtimes() {
  const metadata::Topic* topic = image_->find_topic(Runtime::topic);
  if (!topic) return;
  const BrokerEnvironment& environment = dependencies_.environment;
  runtimes_.resize(topic->size());
  for (std::int32_t index = 0; index < topic->size(); ++index) {
    const metadata::Partition& partition = *topic->find_partition(index);
    std::shared_ptr<Runtime>& runtime = runtimes_[index];
    if (runtime && (runtime->get_epoch() != partition.leader_epoch || runtime->has_ended()))
      std::exchange(runtime, {})->resign_leadership();
    const bool is_new = !runtime;
    if (is_new) {
      auto replica = partition.leader == dependencies_.broker.get_self()
                         ? dependencies_.replicas.find({topic->id, index})
                         : nullptr;
      if (!replica) continue;
      env::Loop& loop = *environment.network[index % environment.network.size()];
      const auto reload_runtimes = [this] {
        const std::lock_guard lock(mutex_);
        update_runtimes();
      };
      const auto on_failed = [&loop, reload_runtimes] {
        loop.post([&loop, reload_runtimes] { loop.post_after(reload_backoff, reload_runtimes); });
      };
      runtime =
          std::make_shared<Runtime>(dependencies_,
                                    CoordinatorRuntime::CoordinatorContext{std::move(replica), partition.leader_epoch,
                                                                           loop, environment.pool, on_failed},
                                    image_);
    }
    runtime->set_image(image_);
    if (is_new) runtime->start_loading();
  }
}

template <class Runtime>
Task<metadata::ImagePtr> CoordinatorRuntimes<Runtime>::ensure_topic_exists(env::Loop& loop) {
  if (!dependencies_.broker.get_image()->find_topic(Runtime::topic)) {
    controller::Commands commands{
        {make_internal_topic_command(Runtime::topic, dependencies_.broker.get_static_config(), loop.get_clock())}};
    const std::vector<controller::CommandResult> results =
        co_await dependencies_.controller.submit_commands(loop, std::move(commands), topic_creation_timeout);
    if (const auto& result = results.front();
        result.error != ErrorCode::topic_already_exists && result.error != ErrorCode::none) {
      const std::lock_guard lock(mutex_);
      creation_error_ = fmt::format("cannot create {}: {}", Runtime::topic, result.message);
      // Each client retries several times a second.
      if (loop.now() >= next_creation_warning_) {
        next_creation_warning_ = loop.now() + creation_warning_interval;
        log::warn("{}", creation_error_);
      }
    }
  }
  metadata::ImagePtr image = dependencies_.broker.get_image();
  co_return image->find_topic(Runtime::topic) ? image : nullptr;
}

template <class Runtime>
std::shared_ptr<Runtime> CoordinatorRuntimes<Runtime>::get_runtime(std::int32_t partition) const {
  const std::lock_guard lock(mutex_);
  return partition >= 0 && partition < std::ssize(runtimes_) ? runtimes_[partition] : nullptr;
}

template <class Runtime>
std::shared_ptr<Runtime> CoordinatorRuntimes<Runtime>::find(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  return runtimes_.empty() ? nullptr : runtimes_[coordinator::get_coordinator_partition(key, runtimes_.size())];
}

template <class Runtime>
std::vector<std::shared_ptr<Runtime>> CoordinatorRuntimes<Runtime>::get_all() const {
  const std::lock_guard lock(mutex_);
  auto led_runtimes = runtimes_;
  std::erase(led_runtimes, nullptr);
  return led_runtimes;
}

template class CoordinatorRuntimes<GroupRuntime>;
template class CoordinatorRuntimes<ShareRuntime>;
template class CoordinatorRuntimes<TransactionRuntime>;

}  // namespace mq::broker
