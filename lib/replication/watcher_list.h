#pragma once
#include <memory>
#include <vector>

#include "replication/change_notifier.h"

namespace mq::replication {

// Weak references to the watchers of one replica. Not thread-safe.
class WatcherList {
 public:
  void add_watcher(const std::shared_ptr<Watcher>& watcher) {
    // Without this, the watchers of timed-out fetches would accumulate on an idle partition.
    if (watchers_.size() == watchers_.capacity())
      std::erase_if(watchers_, [](const auto& entry) { return entry.expired(); });
    watchers_.push_back(watcher);
  }

  void notify_all() {
    std::erase_if(watchers_, [](const auto& entry) {
      const auto watcher = entry.lock();
      if (watcher) watcher->notify_change();
      return !watcher;
    });
  }

  void notify_and_clear() {
    notify_all();
    clear();
  }

  void clear() { watchers_.clear(); }

 private:
  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace mq::replication
