#pragma once
#include <memory>
#include <span>
#include <string_view>

#include "base/result.h"
#include "base/types.h"
#include "env/address.h"
#include "env/clock.h"
#include "env/disk.h"

namespace mq::env {

// Runs jobs, never from within post(). Thread-safe.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual void post(Job job) = 0;
  // Like post(), for the last action of a job on this executor: the same thread can run `job` without waking another.
  virtual void defer(Job job) { post(std::move(job)); }
  // Runs `step` as the continuation of the current job. The simulator may interleave other events first.
  virtual void continue_with(Job step) { step(); }
};

// Timers and sockets are confined to their loop's thread. Destroying a timer or socket discards its pending callbacks.
class Timer {
 public:
  virtual ~Timer() = default;
  // Replaces any pending job.
  virtual void set_deadline(Instant deadline, Job job) = 0;
  virtual void cancel() = 0;
};

class Socket {
 public:
  virtual ~Socket() = default;
  // Reads at least one byte, or fails with ErrorCode::closed at the end of the stream. Only one read may be pending.
  virtual void read(std::span<char> destination, Callback<Result<std::size_t>> on_complete) = 0;
  // write() and send_file() do not block. They return the number of bytes accepted, which may be 0.
  [[nodiscard]] virtual Result<std::size_t> write(std::span<const std::string_view> buffers) = 0;
  [[nodiscard]] virtual Result<std::size_t> send_file(const FileSlice& slice) = 0;
  virtual void notify_when_writable(Job job) = 0;
  [[nodiscard]] virtual Address get_remote_address() const = 0;
};

// A single-threaded event loop. Jobs posted from one thread run in order.
class Loop : public Executor {
 public:
  [[nodiscard]] virtual Clock& get_clock() = 0;
  [[nodiscard]] virtual std::unique_ptr<Timer> make_timer() = 0;
  // An unresponsive host can delay `on_complete` for minutes, so callers must set their own deadline.
  virtual void connect(const Address& address, Callback<Result<std::unique_ptr<Socket>>> on_complete) = 0;
  // Posts `job` after `delay`. Unlike a Timer, the job cannot be cancelled.
  virtual void post_after(Duration delay, Job job) = 0;

  // Returns the loop that runs on the calling thread, or null.
  [[nodiscard]] static Loop* get_current() { return current_loop_; }
  [[nodiscard]] Instant now() { return get_clock().now(); }

  // Returns a wrapper that any thread may call, and that posts `on_complete` to this loop.
  template <class T>
  [[nodiscard]] Callback<T> bind_callback(Callback<T> on_complete) {
    return [this, on_complete = std::move(on_complete)](T value) mutable {
      post([on_complete = std::move(on_complete), value = std::move(value)]() mutable {
        on_complete(std::move(value));
      });
    };
  }

 protected:
  static inline thread_local Loop* current_loop_ = nullptr;
};

}  // namespace mq::env
