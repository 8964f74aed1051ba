#pragma once
#include <memory>
#include <vector>

#include "async/backoff.h"
#include "async/task.h"
#include "env/loop.h"

namespace mq::async {

// Posts jobs for an owner that they may outlive. After the scope is destroyed, its jobs are discarded, and tasks that
// await them are destroyed.
class Scope {
 public:
  explicit Scope(env::Loop& loop) : loop_(loop) {}
  Scope(const Scope&) = delete;

  [[nodiscard]] env::Loop& get_loop() const { return loop_; }
  [[nodiscard]] Instant now() const { return loop_.now(); }

  template <class Function>
  [[nodiscard]] auto guard_callback(Function function) const {
    return [weak_is_alive = std::weak_ptr(is_alive_), function = std::move(function)](auto&&... arguments) mutable {
      if (!weak_is_alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }
  void post(Job job) const { loop_.post(guard_callback(std::move(job))); }
  void post_after(Duration delay, Job job) const { loop_.post_after(delay, guard_callback(std::move(job))); }

  [[nodiscard]] auto sleep(Duration delay) const {
    return await_callback<bool>([this, delay](Callback<bool> on_complete) {
      post_after(delay, [on_complete = std::move(on_complete)]() mutable { on_complete(true); });
    });
  }
  // Lets the loop serve its sockets and other jobs.
  [[nodiscard]] auto yield() const {
    return await_callback<bool>([this](Callback<bool> on_complete) {
      post([on_complete = std::move(on_complete)]() mutable { on_complete(true); });
    });
  }

 private:
  env::Loop& loop_;
  std::shared_ptr<bool> is_alive_ = std::make_shared<bool>();
};

// Lets tasks wait for a change: `while (!ready()) co_await changed.wait();`
class Event {
 public:
  explicit Event(env::Loop& loop) : scope_(loop) {}

  [[nodiscard]] auto wait() {
    return await_callback<bool>([this](Callback<bool> on_complete) { waiters_.push_back(std::move(on_complete)); });
  }
  // Resumes the waiting tasks in a later loop iteration.
  void notify_all() {
    for (Callback<bool>& waiter : waiters_)
      scope_.post([on_complete = std::move(waiter)]() mutable { on_complete(true); });
    waiters_.clear();
  }

 private:
  Scope scope_;
  std::vector<Callback<bool>> waiters_;
};

// Like when_all(), but a caller that has to wait resumes in a later iteration of `loop`.
template <class T>
Task<std::vector<T>> gather_results(env::Loop& loop, std::vector<Task<T>> tasks) {
  std::vector<T> results(tasks.size());
  std::size_t running_count = tasks.size();
  const Scope scope(loop);
  Event all_tasks_finished(loop);
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    spawn(std::move(tasks[i]), scope.guard_callback([&, i](T result) {
      results[i] = std::move(result);
      if (--running_count == 0) all_tasks_finished.notify_all();
    }));
  }
  if (running_count > 0) co_await all_tasks_finished.wait();
  co_return results;
}

}  // namespace mq::async
