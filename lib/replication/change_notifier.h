#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "env/loop.h"

namespace mq::replication {

// A watcher is notified of replica changes, on any thread and under the replica's lock, so notify_change() may only
// post a job.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void notify_change() = 0;
};

using Token = std::int32_t;

// Batches the notifications of many replicas into one call on a loop, so that a connection's work is proportional to
// the partitions that changed.
class ChangeNotifier : public std::enable_shared_from_this<ChangeNotifier> {
 public:
  class PartitionWatcher final : public Watcher {
   public:
    PartitionWatcher(std::shared_ptr<ChangeNotifier> notifier, Token token)
        : notifier_(std::move(notifier)), token_(token) {}
    void notify_change() override {
      if (!is_signaled_.exchange(true)) notifier_->add_token(token_);
    }
    // Must be called before reading the replica, so that no change is missed.
    void reset_signal() { is_signaled_ = false; }

   private:
    std::shared_ptr<ChangeNotifier> notifier_;
    Token token_;
    std::atomic<bool> is_signaled_ = false;
  };

  ChangeNotifier(env::Loop& loop, std::function<void(std::vector<Token>)> on_change)
      : loop_(loop), on_change_(std::move(on_change)) {}

  [[nodiscard]] std::shared_ptr<PartitionWatcher> make_watcher(Token token) {
    return std::make_shared<PartitionWatcher>(shared_from_this(), token);
  }

 private:
  void add_token(Token token) {
    const std::lock_guard lock(mutex_);
    tokens_.push_back(token);
    if (tokens_.size() == 1) loop_.post([self = shared_from_this()] { self->on_change_(self->take_tokens()); });
  }

  std::vector<Token> take_tokens() {
    const std::lock_guard lock(mutex_);
    return std::exchange(tokens_, {});
  }

  env::Loop& loop_;
  std::function<void(std::vector<Token>)> on_change_;
  std::mutex mutex_;
  std::vector<Token> tokens_;
};

}  // namespace mq::replication
