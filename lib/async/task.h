#pragma once
#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "base/types.h"

// Coroutines over callbacks. A suspended chain of tasks is owned by the callback that will resume it. Destroying that
// callback without calling it destroys the chain, which cancels the tasks.
namespace mq {
namespace detail {

struct PromiseBase {
  std::coroutine_handle<> root;
  std::coroutine_handle<> caller;

  struct FinalAwaiter : std::suspend_always {
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> self) noexcept {
      if (const auto caller_handle = self.promise().caller) return caller_handle;
      self.destroy();
      return std::noop_coroutine();
    }
  };

  std::suspend_always initial_suspend() { return {}; }
  FinalAwaiter final_suspend() noexcept { return {}; }
  [[noreturn]] void unhandled_exception() { std::terminate(); }
};

template <class T>
struct Promise : PromiseBase {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
  T take_result() { return std::move(*value); }
};

template <>
struct Promise<void> : PromiseBase {
  void return_void() {}
  void take_result() {}
};

class SuspendedChain {
 public:
  SuspendedChain(std::coroutine_handle<> root, std::coroutine_handle<> leaf) : root_(root), leaf_(leaf) {}
  SuspendedChain(SuspendedChain&& other) noexcept : root_(std::exchange(other.root_, {})), leaf_(other.leaf_) {}
  ~SuspendedChain() {
    if (root_) root_.destroy();
  }
  void resume() {
    root_ = {};
    leaf_.resume();
  }

 private:
  std::coroutine_handle<> root_;
  std::coroutine_handle<> leaf_;
};

}  // namespace detail

// A lazy coroutine: it starts when it is awaited or spawned.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::Promise<T> {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> caller) {
    // A task that ends without suspending returns here, so a loop over such tasks needs no stack.
    promise_type& promise = handle_.promise();
    promise.root = caller.promise().root;
    promise.caller = std::noop_coroutine();
    handle_.resume();
    promise.caller = caller;
    return !handle_.done();
  }
  T await_resume() { return handle_.promise().take_result(); }

  // Starts the task, which then owns itself.
  friend void spawn(Task task) {
    const Handle handle = std::exchange(task.handle_, {});
    handle.promise().root = handle;
    handle.resume();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// co_await await_callback<T>([&](Callback<T> on_complete) { ... }) evaluates to the argument of `on_complete`.
// `on_complete` must be called or destroyed on the task's loop, after the lambda has returned; env::Loop::bind_callback
// guarantees this.
template <class T, class Start>
class [[nodiscard]] CallbackAwaiter {
 public:
  explicit CallbackAwaiter(Start start) : start_(std::move(start)) {}

  bool await_ready() const { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> self) {
    start_(Callback<T>([this, chain = detail::SuspendedChain(self.promise().root, self)](T value) mutable {
      value_.emplace(std::move(value));
      chain.resume();
    }));
  }
  T await_resume() { return std::move(*value_); }

 private:
  Start start_;
  std::optional<T> value_;
};

template <class T, class Start>
CallbackAwaiter<T, Start> await_callback(Start start) {
  return CallbackAwaiter<T, Start>(std::move(start));
}

// Starts `task`, and calls `on_complete` with its result.
template <class T>
void spawn(Task<T> task, std::type_identity_t<Callback<T>> on_complete) {
  constexpr auto await_and_notify = [](Task<T> awaited_task, Callback<T> on_result) -> Task<> {
    T result = co_await awaited_task;
    on_result(std::move(result));
  };
  spawn(await_and_notify(std::move(task), std::move(on_complete)));
}

}  // namespace mq

// NOLINTBEGIN(bugprone-macro-parentheses)
// Declares `name` as the Result of a task. On failure, the enclosing coroutine returns the error.
#define MQ_AWAIT(name, ...)           \
  auto name = co_await (__VA_ARGS__); \
  if (!(name)) co_return std::unexpected(std::move((name).error()))
// NOLINTEND(bugprone-macro-parentheses)
