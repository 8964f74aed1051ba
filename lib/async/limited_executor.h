#pragma once
#include <deque>
#include <mutex>
#include <utility>

#include "env/loop.h"

namespace mq::async {

// Starts jobs in order on another executor, at most `max_running_jobs` at a time. It must outlive its jobs.
class LimitedExecutor final : public env::Executor {
 public:
  LimitedExecutor(env::Executor& executor, std::size_t max_running_jobs)
      : executor_(executor), free_slot_count_(max_running_jobs) {}

  void post(Job job) override {
    const std::lock_guard lock(mutex_);
    queued_jobs_.push_back(std::move(job));
    if (free_slot_count_ == 0) return;
    --free_slot_count_;
    start_next_job();
  }

 private:
  void start_next_job() {
    executor_.post([this, job = std::move(queued_jobs_.front())]() mutable {
      job();
      const std::lock_guard lock(mutex_);
      if (queued_jobs_.empty()) return void(++free_slot_count_);
      start_next_job();
    });
    queued_jobs_.pop_front();
  }

  env::Executor& executor_;
  std::mutex mutex_;
  std::deque<Job> queued_jobs_;
  std::size_t free_slot_count_;
};

}  // namespace mq::async
