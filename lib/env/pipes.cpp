#include "env/pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/json.h"
#include "base/units.h"

namespace mq::env {
namespace {

constexpr int pipe_capacity = 1 << 20;

std::string get_input_name(const std::string& path) {
  return path == "-" ? "standard input" : escape_unprintable(path);
}

std::unexpected<Error> make_input_error(int cause, const std::string& path) {
  return make_error(
      Error{ErrorCode::bad_input, make_system_error(cause, "read", get_input_name(path)).error().message});
}

}  // namespace

Result<std::uint64_t> Input::get_readable_size(const std::string& path) {
  struct stat file_status{};
  const bool is_found = path == "-" ? fstat(STDIN_FILENO, &file_status) == 0
                                    : stat(path.c_str(), &file_status) == 0 && access(path.c_str(), R_OK) == 0;
  if (!is_found) return make_input_error(errno, path);
  if (S_ISDIR(file_status.st_mode)) return make_input_error(EISDIR, path);
  return S_ISREG(file_status.st_mode) ? file_status.st_size : 0;
}

Result<std::shared_ptr<Input>> Input::open(const std::string& path) {
  // A named pipe would otherwise block here until it has a writer.
  Descriptor descriptor(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor) return make_input_error(errno, path);
  fcntl(descriptor.get(), F_SETPIPE_SZ, pipe_capacity);
  return std::make_shared<Input>(std::move(descriptor), get_input_name(path));
}

Result<std::string> Input::read_all(const std::string& path, std::size_t limit) {
  MQ_TRY(get_readable_size(path));
  const auto input = MQ_TRY(open(path));
  std::string text;
  for (char block[16384]; text.size() <= limit;) {
    std::ignore = input->wait_until_readable(-1ms);
    const std::size_t count = MQ_TRY(input->read(block));
    if (count == 0) return text;
    text.append(block, count);
  }
  return make_error(ErrorCode::bad_input, "{} is over the limit of {}", input->get_name(), format_size(limit));
}

bool Input::wait_until_readable(Millis timeout) const {
  pollfd poll_request{descriptor_.get(), POLLIN, 0};
  return poll(&poll_request, 1, timeout.count()) > 0;
}

Result<std::size_t> Input::read(std::span<char> destination) {
  while (true) {
    const ssize_t count = ::read(descriptor_.get(), destination.data(), destination.size());
    if (count >= 0) return count;
    if (errno != EINTR && errno != EAGAIN) return make_system_error(errno, "read", name_);
    std::ignore = wait_until_readable(-1ms);
  }
}

bool is_stdout_closed() {
  pollfd poll_request{STDOUT_FILENO, 0, 0};
  return poll(&poll_request, 1, 0) > 0 && (poll_request.revents & (POLLERR | POLLHUP)) != 0;
}

bool has_unread_stdout() {
  struct stat status{};
  if (fstat(STDOUT_FILENO, &status) != 0) return false;
  int byte_count = 0;
  if (S_ISFIFO(status.st_mode)) return ioctl(STDOUT_FILENO, FIONREAD, &byte_count) == 0 && byte_count > 0;
  if (!S_ISSOCK(status.st_mode)) return false;
  if (ioctl(STDOUT_FILENO, TIOCOUTQ, &byte_count) == 0 && byte_count > 0) return true;
  // Closing a socket discards its unread bytes, and leaves ECONNRESET pending on its peer if there were any.
  pollfd poll_request{STDOUT_FILENO, 0, 0};
  return poll(&poll_request, 1, 0) > 0 && (poll_request.revents & POLLERR) != 0;
}

void enlarge_stdout_pipe() { fcntl(STDOUT_FILENO, F_SETPIPE_SZ, pipe_capacity); }

struct BlockingWorker::SharedState {
  Loop* loop;  // Null after the owner has been destroyed.
  std::mutex mutex;
  std::condition_variable queue_changed;
  std::deque<std::move_only_function<Job()>> queue;
};

BlockingWorker::BlockingWorker(Loop& loop) : shared_state_(std::make_shared<SharedState>()) {
  shared_state_->loop = &loop;
}

BlockingWorker::~BlockingWorker() {
  const std::scoped_lock lock(shared_state_->mutex);
  shared_state_->loop = nullptr;
  shared_state_->queue_changed.notify_one();
}

void BlockingWorker::run_blocking_job(std::move_only_function<Job()> work) {
  {
    const std::scoped_lock lock(shared_state_->mutex);
    shared_state_->queue.push_back(std::move(work));
  }
  shared_state_->queue_changed.notify_one();
  if (std::exchange(is_started_, true)) return;
  std::thread([state = shared_state_] {
    std::unique_lock lock(state->mutex);
    while (true) {
      state->queue_changed.wait(lock, [&] { return !state->loop || !state->queue.empty(); });
      if (!state->loop) return;
      auto next_work = std::move(state->queue.front());
      state->queue.pop_front();
      lock.unlock();
      Job continuation = next_work();
      lock.lock();
      if (!state->loop) return;
      state->loop->post([state, continuation = std::move(continuation)]() mutable {
        if (state->loop) continuation();
      });
    }
  }).detach();
}

}  // namespace mq::env
