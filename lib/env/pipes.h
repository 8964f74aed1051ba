#pragma once
#include <memory>

#include "env/descriptor.h"
#include "env/loop.h"

// File and pipe streaming for commands, without blocking a loop.
namespace mq::env {

// A file, a pipe, or "-" for standard input.
class Input {
 public:
  // Checks that `path` is readable without opening it. Returns its size, or 0 if that is unknown.
  [[nodiscard]] static Result<std::uint64_t> get_readable_size(const std::string& path);
  [[nodiscard]] static Result<std::shared_ptr<Input>> open(const std::string& path);
  [[nodiscard]] static Result<std::string> read_all(const std::string& path, std::size_t limit);
  Input(Descriptor descriptor, std::string name) : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

  [[nodiscard]] const std::string& get_name() const { return name_; }
  // Returns whether read() would return without blocking. A negative `timeout` waits indefinitely.
  [[nodiscard]] bool wait_until_readable(Millis timeout) const;
  // Returns 0 at the end of the input.
  [[nodiscard]] Result<std::size_t> read(std::span<char> destination);

 private:
  Descriptor descriptor_;
  std::string name_;
};

// Returns whether standard output is a pipe whose reader has closed it.
[[nodiscard]] bool is_stdout_closed();
// Returns whether standard output is a pipe or socket that holds unread bytes, or whose reader closed it without
// reading all bytes.
[[nodiscard]] bool has_unread_stdout();
// Increases the capacity of standard output if it is a pipe, to reduce wakeups.
void enlarge_stdout_pipe();

// A thread for calls that may block indefinitely. It starts on first use, and is detached rather than joined.
class BlockingWorker {
 public:
  explicit BlockingWorker(Loop& loop);
  BlockingWorker(const BlockingWorker&) = delete;
  ~BlockingWorker();

  // Queues `work` on the thread, and posts the job that `work` returns to the loop. `work` must own all data that it
  // uses.
  void run_blocking_job(std::move_only_function<Job()> work);

 private:
  struct SharedState;
  std::shared_ptr<SharedState> shared_state_;
  bool is_started_ = false;
};

}  // namespace mq::env
