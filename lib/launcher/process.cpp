#include "launcher/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <cstring>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/units.h"
#include "codec/codec.h"
#include "env/pipes.h"

namespace mq::launcher {
namespace {

// A child sends this message once, to report either readiness or the error with which it exits.
struct StartupStatus {
  ErrorCode error = ErrorCode::none;
  std::string message;
  void visit_fields(auto& f) { f(error)(message); }
};

sigset_t get_supervised_signals() {
  sigset_t signal_set;
  sigemptyset(&signal_set);
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD})
    sigaddset(&signal_set, signal_number);
  return signal_set;
}

void unblock_signals() {
  const sigset_t signal_set = get_supervised_signals();
  sigprocmask(SIG_UNBLOCK, &signal_set, nullptr);
}

void signal_at_parent_exit(pid_t parent_pid, int signal_number) {
  prctl(PR_SET_PDEATHSIG, signal_number);
  if (getppid() != parent_pid) _exit(1);
}

// A paused process does not handle SIGTERM, so the kernel sends SIGCONT, whose handler sends SIGTERM.
void terminate_at_parent_exit(pid_t parent_pid) {
  static std::atomic<pid_t> expected_parent_pid;
  expected_parent_pid = parent_pid;
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    if (getppid() != expected_parent_pid) kill(getpid(), SIGTERM);
  };
  sigaction(SIGCONT, &action, nullptr);
  signal_at_parent_exit(parent_pid, SIGCONT);
}

}  // namespace

SignalReader::SignalReader() {
  std::signal(SIGCHLD, SIG_DFL);  // If SIGCHLD were inherited as ignored, there would be no exit status to collect.
  const sigset_t signal_set = get_supervised_signals();
  sigprocmask(SIG_BLOCK, &signal_set, nullptr);
  descriptor_ = env::Descriptor(signalfd(-1, &signal_set, SFD_CLOEXEC));
}

SignalReader::CaughtSignal SignalReader::wait_for_signal() {
  signalfd_siginfo info{};
  MQ_CHECK(TEMP_FAILURE_RETRY(read(get_descriptor(), &info, sizeof info)) == sizeof info);
  return {static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

Result<ChildProcess> ChildProcess::fork_process(ChildLifetime lifetime,
                                                const std::function<Result<>(const ReadyCallback&)>& body) {
  int pipe_ends[2];
  if (pipe2(pipe_ends, O_CLOEXEC) != 0) return env::make_system_error(errno, "start", "a broker");
  env::Descriptor read_end(pipe_ends[0]);
  env::Descriptor write_end(pipe_ends[1]);
  const pid_t parent_pid = getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return env::make_system_error(errno, "start", "a broker");
  if (pid > 0) return ChildProcess(pid, std::move(read_end));

  setsid();
  if (lifetime == ChildLifetime::dependent) terminate_at_parent_exit(parent_pid);
  unblock_signals();
  const auto send_status = [&](const StartupStatus& startup_status) {
    const std::string bytes = codec::encode_message(startup_status);
    std::ignore = write(write_end.get(), bytes.data(), bytes.size());
    write_end = env::Descriptor();
  };
  const Result<> result = body([&] { send_status({}); });
  if (!result && write_end) {
    send_status({result.error().code, result.error().message.substr(0, PIPE_BUF / 2)});
  } else if (!result) {
    fmt::print(stderr, "mq: {}\n", result.error().message);
  }
  _exit(result ? 0 : 1);
}

Result<ChildProcess> ChildProcess::execute_command(const std::vector<std::string>& command) {
  const pid_t parent_pid = getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return env::make_system_error(errno, "start", "the command");
  if (pid > 0) return ChildProcess(pid, env::Descriptor());

  signal_at_parent_exit(parent_pid, SIGTERM);
  unblock_signals();
  std::signal(SIGPIPE, SIG_DFL);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](const auto& argument) { return const_cast<char*>(argument.c_str()); });
  execvp(arguments.front(), arguments.data());
  const int cause = errno;
  fmt::print(stderr, "mq: cannot run {}: {}\n", quote(command.front()), std::strerror(cause));
  _exit(cause == ENOENT ? 127 : 126);
}

Result<> ChildProcess::read_startup_status() {
  char bytes[PIPE_BUF];
  const ssize_t count = read(status_pipe_.get(), bytes, sizeof bytes);
  status_pipe_ = env::Descriptor();
  const auto startup_status =
      codec::decode_message<StartupStatus>({bytes, static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
  if (!startup_status)
    return make_error(ErrorCode::io_error, "a broker exited with status {} before it was ready", wait_for_exit());
  if (startup_status->error != ErrorCode::none)
    return make_error(Error{startup_status->error, startup_status->message});
  return {};
}

Result<> ChildProcess::wait_until_ready(std::vector<ChildProcess>& children, SignalReader& signals, int& signal) {
  while (std::ranges::any_of(children, [](const ChildProcess& child) { return bool(child.status_pipe_); })) {
    std::vector<pollfd> poll_requests{{signals.get_descriptor(), POLLIN}};
    for (const ChildProcess& child : children) poll_requests.push_back({child.status_pipe_.get(), POLLIN});
    if (::poll(poll_requests.data(), poll_requests.size(), -1) < 0) continue;
    for (std::size_t i = 0; i < children.size(); ++i) {
      if (poll_requests[i + 1].revents != 0) MQ_TRY(children[i].read_startup_status());
    }
    if (poll_requests.front().revents == 0) continue;
    if (const int signal_number = signals.wait_for_signal().number; signal_number != SIGCHLD) {
      signal = signal_number;
      return make_error(ErrorCode::interrupted, "stopped before it was ready");
    }
  }
  return {};
}

bool ChildProcess::wait_for_status(const SignalReader& signals, Millis timeout) const {
  std::array<pollfd, 2> poll_requests{{{signals.get_descriptor(), POLLIN}, {status_pipe_.get(), POLLIN}}};
  return ::poll(poll_requests.data(), poll_requests.size(), static_cast<int>(timeout.count())) != 0;
}

void ChildProcess::send_signal(int signal_number) const {
  if (!exit_status_) kill(pid_, signal_number);
}

std::optional<int> ChildProcess::reap_process(int options) {
  if (int status = 0; !exit_status_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, options)) == pid_) {
    exit_status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return exit_status_;
}

std::optional<int> ChildProcess::poll_exit_status() { return reap_process(WNOHANG); }

int ChildProcess::wait_for_exit() { return reap_process(0).value_or(1); }

Result<std::optional<ProcessHandle>> ProcessHandle::open(pid_t pid) {
  if (env::Descriptor descriptor(syscall(SYS_pidfd_open, pid, 0)); descriptor)
    return ProcessHandle(pid, std::move(descriptor));
  if (const int cause = errno; cause != ESRCH)
    return env::make_system_error(cause, "open process", std::to_string(pid));
  return std::nullopt;
}

Result<> ProcessHandle::send_signal(int signal_number) const {
  if (syscall(SYS_pidfd_send_signal, descriptor_.get(), signal_number, nullptr, 0) == 0 || errno == ESRCH) return {};
  const int cause = errno;
  return env::make_system_error(cause, "signal process", std::to_string(pid_));
}

Result<> ProcessHandle::request_shutdown() const {
  MQ_TRY(send_signal(SIGTERM));
  return send_signal(SIGCONT);
}

bool ProcessHandle::has_exited(Millis timeout) const {
  pollfd exit_poll_request{descriptor_.get(), POLLIN};
  return TEMP_FAILURE_RETRY(poll(&exit_poll_request, 1, static_cast<int>(timeout.count()))) > 0;
}

Result<> ProcessHandle::wait_for_shutdown() const {
  constexpr Millis shutdown_timeout = 5min;
  if (has_exited(wait_notice_delay)) return {};
  print_diagnostic(fmt::format("waiting for the broker with process id {} to shut down", pid_));
  if (has_exited(shutdown_timeout - wait_notice_delay)) return {};
  return make_error(ErrorCode::request_timed_out, "the broker with process id {} is still running {} after the signal",
                    pid_, format_duration(shutdown_timeout));
}

bool ProcessHandle::is_paused() const {
  const env::Path task_directory = fmt::format("/proc/{}/task", pid_);
  const auto threads = env::get_system_disk().list_directory(task_directory);
  return threads && !threads->empty() && std::ranges::all_of(*threads, [&](const env::DirectoryEntry& thread) {
           const auto status = env::Input::read_all(fmt::format("{}/{}/status", task_directory, thread.name), 1 << 20);
           return status && status->contains("\nState:\tT");
         });
}

Result<> terminate_processes(const std::vector<pid_t>& processes) {
  std::vector<ProcessHandle> handles;
  for (const pid_t pid : processes) {
    if (auto handle = MQ_TRY(ProcessHandle::open(pid))) handles.push_back(std::move(*handle));
  }
  for (const ProcessHandle& handle : handles) MQ_TRY(handle.request_shutdown());
  for (const ProcessHandle& handle : handles) MQ_TRY(handle.wait_for_shutdown());
  return {};
}

Result<> redirect_streams(const std::string& log_file) {
  const env::Descriptor null_device(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const env::Descriptor log_descriptor(open(log_file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (const int cause = errno; !log_descriptor) return env::make_system_error(cause, "open", quote(log_file));
  dup2(null_device.get(), STDIN_FILENO);
  dup2(log_descriptor.get(), STDOUT_FILENO);
  dup2(log_descriptor.get(), STDERR_FILENO);
  return {};
}

}  // namespace mq::launcher
