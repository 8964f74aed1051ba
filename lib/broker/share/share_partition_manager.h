#pragma once
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "broker/share/share_partition_runtime.h"

namespace mq::broker {

// The share partitions that this broker leads, each of which exists only while a share session uses it. Thread-safe.
class SharePartitionManager {
 public:
  SharePartitionManager(const CoordinatorDependencies& dependencies, ShareChannel& channel)
      : dependencies_(dependencies), channel_(channel) {}

  [[nodiscard]] ShareChannel& get_channel() const { return channel_; }
  // Makes `runtime` the current runtime of `partition` for `group`, or returns the error for a client. A new runtime
  // uses `loop`.
  [[nodiscard]] Result<> update_runtime(std::shared_ptr<SharePartitionRuntime>& runtime, env::Loop& loop,
                                        const std::string& group, const metadata::Topic* topic, std::int32_t index);

  // The usage of all share sessions.
  std::atomic<std::int64_t> session_count = 0;
  std::atomic<std::int64_t> session_partition_count = 0;

 private:
  const CoordinatorDependencies& dependencies_;
  ShareChannel& channel_;
  std::mutex mutex_;
  std::map<std::pair<std::string, metadata::PartitionId>, std::weak_ptr<SharePartitionRuntime>> runtimes_;
  std::size_t cleanup_threshold_ = 0;  // The size of `runtimes_` at which its expired entries are erased.
};

}  // namespace mq::broker
