#pragma once
#include <type_traits>

#include "async/task.h"
#include "env/loop.h"

// Awaitables for tasks that run on a loop.
namespace mq::async {

inline auto sleep(env::Loop& loop, Duration delay) {
  return await_callback<bool>([&loop, delay](Callback<bool> on_complete) {
    loop.post_after(delay, [on_complete = std::move(on_complete)]() mutable { on_complete(true); });
  });
}

// Lets the other jobs of `loop` run.
inline auto yield(env::Loop& loop) {
  return await_callback<bool>(
      [&loop](Callback<bool> on_complete) { loop.bind_callback<bool>(std::move(on_complete))(true); });
}

// Calls start(on_complete), and resumes on `loop` with the argument of `on_complete`, which any thread may call.
template <class T, class Start>
auto wait_for(env::Loop& loop, Start start) {
  return await_callback<T>(
      [&loop, start](Callback<T> on_complete) { start(loop.bind_callback<T>(std::move(on_complete))); });
}

// Like wait_for(), but calls start(on_complete) on `executor`.
template <class T, class Start>
auto call_on_executor(env::Loop& loop, env::Executor& executor, Start start) {
  return wait_for<T>(loop, [&executor, start](Callback<T> on_complete) {
    executor.post([start, on_complete = std::move(on_complete)]() mutable { start(std::move(on_complete)); });
  });
}

// Runs work() on `executor`, and resumes on `loop` with its result.
template <class Work, class T = std::invoke_result_t<Work>>
auto run_on_executor(env::Loop& loop, env::Executor& executor, Work work) {
  return call_on_executor<T>(loop, executor, [work](Callback<T> on_complete) { on_complete(work()); });
}

}  // namespace mq::async
