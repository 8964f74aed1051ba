#pragma once
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/types.h"
#include "env/descriptor.h"

// Creating, signalling and reaping child processes. The calling process must be single-threaded.
namespace mq::launcher {

// Called once, when a broker is ready for clients.
using ReadyCallback = std::function<void()>;

// Blocks the signals that a supervisor handles, so that it can read them synchronously.
class SignalReader {
 public:
  struct CaughtSignal {
    int number = 0;
    bool is_from_terminal = false;  // If true, the whole foreground process group has received it.
  };

  SignalReader();
  [[nodiscard]] CaughtSignal wait_for_signal();
  [[nodiscard]] int get_descriptor() const { return descriptor_.get(); }

 private:
  env::Descriptor descriptor_;
};

class ChildProcess {
 public:
  enum class ChildLifetime {
    detached,   // The child has its own session, and outlives this process.
    dependent,  // The child gets SIGTERM when this process exits, even if it is paused, and no terminal signal.
  };

  // Runs `body` in a copy of this process.
  [[nodiscard]] static Result<ChildProcess> fork_process(ChildLifetime lifetime,
                                                         const std::function<Result<>(const ReadyCallback&)>& body);
  // Runs `command` in this process's group, with the same standard streams. As in a shell, the exit status is 127 if
  // the program is not found.
  [[nodiscard]] static Result<ChildProcess> execute_command(const std::vector<std::string>& command);

  // Waits until all `children` are ready. If a child exits first, fails with that child's error. If a signal arrives
  // first, fails with ErrorCode::interrupted and stores the signal number in `signal`.
  [[nodiscard]] static Result<> wait_until_ready(std::vector<ChildProcess>& children, SignalReader& signals,
                                                 int& signal);

  // Returns false if neither the child's startup status nor a signal arrives within `timeout`. It does not consume the
  // status or the signal.
  [[nodiscard]] bool wait_for_status(const SignalReader& signals, Millis timeout) const;
  // Blocks until the child is ready, or fails with its error.
  [[nodiscard]] Result<> read_startup_status();
  [[nodiscard]] pid_t get_pid() const { return pid_; }
  void send_signal(int signal_number) const;
  // Returns the child's exit status, which is 128 + N after signal N, or nothing while the child is running.
  [[nodiscard]] std::optional<int> poll_exit_status();
  int wait_for_exit();

 private:
  ChildProcess(pid_t pid, env::Descriptor startup_status) : pid_(pid), status_pipe_(std::move(startup_status)) {}
  std::optional<int> reap_process(int options);

  pid_t pid_;
  env::Descriptor status_pipe_;
  std::optional<int> exit_status_;
};

// Refers to one process, which need not be a child, even after its id has been reused.
class ProcessHandle {
 public:
  // Returns nullopt if there is no such process.
  [[nodiscard]] static Result<std::optional<ProcessHandle>> open(pid_t pid);

  // Succeeds if the process has exited.
  [[nodiscard]] Result<> send_signal(int signal_number) const;
  // Sends SIGTERM, and resumes the process if it is paused.
  [[nodiscard]] Result<> request_shutdown() const;
  [[nodiscard]] Result<> wait_for_shutdown() const;
  // Waits for at most `timeout`.
  [[nodiscard]] bool has_exited(Millis timeout) const;
  // Returns true if a signal has stopped every thread.
  [[nodiscard]] bool is_paused() const;

 private:
  ProcessHandle(pid_t pid, env::Descriptor descriptor) : pid_(pid), descriptor_(std::move(descriptor)) {}

  pid_t pid_;
  env::Descriptor descriptor_;
};

// Sends SIGTERM to `processes`, which need not be children, and waits until they have exited.
[[nodiscard]] Result<> terminate_processes(const std::vector<pid_t>& processes);

// Redirects standard input from /dev/null, and appends standard output and standard error to `log_file`.
[[nodiscard]] Result<> redirect_streams(const std::string& log_file);

}  // namespace mq::launcher
