#include "async/task.h"

#include <doctest/doctest.h>

#include <memory>

using namespace mq;

namespace {

Task<int> double_callback_value(Callback<int>& pending_callback, std::shared_ptr<int> /*resource*/) {
  const int value =
      co_await await_callback<int>([&](Callback<int> on_complete) { pending_callback = std::move(on_complete); });
  co_return 2 * value;
}

Task<int> return_one() { co_return 1; }

Task<int> sum_ready_tasks(int task_count) {
  int total = 0;
  while (total < task_count) total += co_await return_one();
  co_return total;
}

}  // namespace

TEST_CASE("a task resumes with its callback's value") {
  Callback<int> pending_callback;
  int result = 0;
  spawn(double_callback_value(pending_callback, nullptr), [&](int value) { result = value; });
  CHECK(result == 0);
  pending_callback(21);
  CHECK(result == 42);
}

TEST_CASE("dropping the callback destroys the suspended task and its completion handler") {
  Callback<int> pending_callback;
  const auto resource = std::make_shared<int>();
  spawn(double_callback_value(pending_callback, resource), [resource](int) { FAIL("resumed"); });
  CHECK(resource.use_count() == 3);
  pending_callback = nullptr;
  CHECK(resource.use_count() == 1);
}

TEST_CASE("awaiting tasks that never suspend does not overflow the stack") {
  int result = 0;
  spawn(sum_ready_tasks(500'000), [&](int value) { result = value; });
  CHECK(result == 500'000);
}
