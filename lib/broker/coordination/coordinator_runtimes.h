#pragma once
#include <mutex>
#include <string>
#include <vector>

#include "broker/coordination/group_runtime.h"
#include "broker/coordination/share_runtime.h"
#include "broker/coordination/transaction_runtime.h"

namespace mq::broker {

// The coordinator runtimes of the partitions of one internal topic that this broker leads. Thread-safe.
template <class Runtime>
class CoordinatorRuntimes {
 public:
  explicit CoordinatorRuntimes(const CoordinatorDependencies& dependencies) : dependencies_(dependencies) {}
  ~CoordinatorRuntimes();

  // Must be called after the replicas have applied `image`.
  void apply_image(metadata::ImagePtr image);
  // Creates the topic on first use. Returns null if the creation fails.
  Task<metadata::ImagePtr> ensure_topic_exists(env::Loop& loop);
  // Returns the reason why the last attempt to create the topic failed, or an empty string if no attempt has failed.
  [[nodiscard]] std::string get_creation_error() const {
    const std::lock_guard lock(mutex_);
    return creation_error_;
  }

  // Returns the image that the coordinators use, which may be newer than the image that the broker serves from.
  [[nodiscard]] metadata::ImagePtr get_image() const {
    const std::lock_guard lock(mutex_);
    return image_;
  }
  [[nodiscard]] std::shared_ptr<Runtime> get_runtime(std::int32_t partition) const;
  [[nodiscard]] std::shared_ptr<Runtime> find(std::string_view key) const;
  [[nodiscard]] std::vector<std::shared_ptr<Runtime>> get_all() const;

  // See TypedCoordinatorRuntime::run_operation.
  template <class Step>
  Task<ErrorCode> run_operation(env::Loop& loop, std::string_view key, Step step) {
    const std::shared_ptr<Runtime> runtime = find(key);
    if (!runtime) co_return ErrorCode::not_coordinator;
    co_return co_await runtime->run_operation(loop, step);
  }

 private:
  void update_runtimes();

  const CoordinatorDependencies& dependencies_;
  mutable std::mutex mutex_;
  metadata::ImagePtr image_;
  std::vector<std::shared_ptr<Runtime>> runtimes_;  // Indexed by partition.
  std::string creation_error_;
  Instant next_creation_warning_ = Instant::min();
};

using GroupRuntimes = CoordinatorRuntimes<GroupRuntime>;
using ShareRuntimes = CoordinatorRuntimes<ShareRuntime>;
using TransactionRuntimes = CoordinatorRuntimes<TransactionRuntime>;

}  // namespace mq::broker
