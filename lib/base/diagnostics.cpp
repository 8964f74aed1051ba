#include "base/diagnostics.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace mq {
namespace {

std::mutex stderr_mutex;
bool is_status_line_shown = false;
std::uint64_t diagnostic_count = 0;

}  // namespace

void print_diagnostic(std::string_view message) {
  const auto lock = erase_status_line();
  ++diagnostic_count;
  write_fully(STDERR_FILENO, fmt::format("mq: {}\n", message));
}

std::uint64_t get_diagnostic_count() {
  const std::scoped_lock lock(stderr_mutex);
  return diagnostic_count;
}

void draw_status_line(std::string_view text) {
  const std::scoped_lock lock(stderr_mutex);
  write_fully(STDERR_FILENO, fmt::format("\r{}\x1b[K", text));
  is_status_line_shown = true;
}

std::unique_lock<std::mutex> erase_status_line() {
  std::unique_lock lock(stderr_mutex);
  if (std::exchange(is_status_line_shown, false)) write_fully(STDERR_FILENO, "\r\x1b[K");
  return lock;
}

int write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      // Another process that shares the stream has made it non-blocking.
      pollfd poll_request{descriptor, POLLOUT, 0};
      poll(&poll_request, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace mq
