#include "oauth/token_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iomanip>
#include <sstream>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "env/pipes.h"
#include "oauth/jwt.h"

namespace mq::oauth {
namespace {

Result<pid_t> spawn_command(const std::vector<std::string>& arguments, const env::Descriptor& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  // Standard input may hold the records of mq produce.
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  sigset_t default_signals;
  sigemptyset(&default_signals);
  sigaddset(&default_signals, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &default_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  pid_t pid = 0;
  const int cause = posix_spawnp(&pid, pointers.front(), &actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) return env::make_system_error(cause, "run", "it");
  return pid;
}

// Appends the bytes that can be read without blocking, until `output` exceeds the size of a token.
void read_available_output(env::Input& input, std::string& output) {
  for (char block[4096]; output.size() <= max_token_size && input.wait_until_readable(0ms);) {
    const std::size_t count = input.read(block).value_or(0);
    if (count == 0) return;
    output.append(block, count);
  }
}

// Waits for the process instead of the end of its output, because a daemon that it starts may keep the pipe open.
Result<std::string> capture_output(const std::vector<std::string>& arguments, Millis timeout) {
  int pipe_ends[2];
  if (pipe2(pipe_ends, O_CLOEXEC) != 0) return env::make_system_error(errno, "create", "a pipe");
  env::Input input(env::Descriptor{pipe_ends[0]}, "the pipe");
  const pid_t pid = MQ_TRY(spawn_command(arguments, env::Descriptor(pipe_ends[1])));
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  std::string output;
  int status = 0;
  bool has_exited = false;
  while (!has_exited && output.size() <= max_token_size && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(5ms);
    has_exited = waitpid(pid, &status, WNOHANG) != 0;
    read_available_output(input, output);
  }
  if (!has_exited) {
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
  }
  if (output.size() > max_token_size)
    return make_error(ErrorCode::bad_input, "it printed more than {}", format_size(max_token_size));
  if (!has_exited)
    return make_error(ErrorCode::request_timed_out, "it did not finish within {}", format_duration(timeout));
  if (status == 0) return output;
  return make_error(ErrorCode::io_error, "it exited with status {}",
                    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

Result<std::vector<std::string>> parse_command_line(std::string_view text) {
  std::vector<std::string> arguments;
  std::istringstream input{std::string(text)};
  while (!(input >> std::ws).eof()) {
    if (!(input >> std::quoted(arguments.emplace_back())))
      return make_error(ErrorCode::bad_input, "the command has an unbalanced quote");
  }
  if (arguments.empty() || text.contains('\0')) return make_error(ErrorCode::bad_input, "expected a command");
  return arguments;
}

Result<IssuedToken> run_token_command(const std::vector<std::string>& arguments, Millis timeout) {
  const Result<std::string> output = capture_output(arguments, timeout);
  if (output) return IssuedToken{std::string(trim_whitespace(*output))};
  // A command has no way to report that a failure is permanent.
  return make_error(ErrorCode::network_exception, "cannot get a token from the command {}: {}",
                    quote(arguments.front()), output.error().message);
}

}  // namespace mq::oauth
