#pragma once
#include <memory>
#include <utility>
#include <vector>

#include "async/task.h"

namespace mq::async {

// Runs `tasks` concurrently on the caller's loop, and returns their results in order. The last task to finish resumes
// the caller. If any task is cancelled, the caller is cancelled once the others have ended.
template <class T>
Task<std::vector<T>> when_all(std::vector<Task<T>> tasks) {
  struct State {
    std::vector<T> results;
    std::size_t pending_count;
    Callback<bool> on_complete;
  };
  auto shared_state = std::make_shared<State>(std::vector<T>(tasks.size()), tasks.size());
  State& state = *shared_state;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    spawn(std::move(tasks[index]), [shared_state, index](T result) {
      shared_state->results[index] = std::move(result);
      if (--shared_state->pending_count == 0 && shared_state->on_complete)
        std::exchange(shared_state->on_complete, nullptr)(true);
    });
  }
  if (state.pending_count > 0) {
    // The tasks own the suspended caller through `state`, so the caller must release its reference.
    co_await await_callback<bool>(
        [&](Callback<bool> on_complete) { std::exchange(shared_state, {})->on_complete = std::move(on_complete); });
  }
  co_return std::move(state.results);
}

}  // namespace mq::async
