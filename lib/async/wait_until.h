#pragma once
#include <utility>

#include "async/await.h"
#include "async/backoff.h"

// Polling, for a condition that has no event because other threads or several components change it.
namespace mq::async {

// Calls is_satisfied() now and after each delay of `backoff`. Returns true once is_satisfied() returns true, or false
// after `deadline`.
template <class Condition>
Task<bool> wait_until(env::Loop& loop, Backoff backoff, Condition is_satisfied, Instant deadline = Instant::max()) {
  while (!is_satisfied()) {
    if (loop.now() >= deadline) co_return false;
    co_await sleep(loop, backoff.get_next_delay());
  }
  co_return true;
}

// Like the overload above, but with a fixed `poll_interval`.
template <class Condition>
Task<bool> wait_until(env::Loop& loop, Duration poll_interval, Condition is_satisfied,
                      Instant deadline = Instant::max()) {
  return wait_until(loop, Backoff(poll_interval, poll_interval), std::move(is_satisfied), deadline);
}

}  // namespace mq::async
