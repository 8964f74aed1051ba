#include "tools/screen.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/diagnostics.h"
#include "env/signals.h"

namespace mq::tools {
namespace {

// These switch the alternate screen, the cursor and line wrapping.
constexpr std::string_view enter_sequence = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave_sequence = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr std::array screen_signals{SIGTSTP, SIGQUIT, SIGABRT, SIGSEGV, SIGBUS, SIGFPE,
                                    SIGILL,  SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};

// Signal handlers use this state.
termios original_modes;
bool has_keyboard = false;
volatile std::sig_atomic_t was_resumed = 0;

void enter_screen() {
  if (has_keyboard) {
    termios modes = original_modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  write_fully(STDOUT_FILENO, enter_sequence);
}

void leave_screen() {
  write_fully(STDOUT_FILENO, leave_sequence);
  if (has_keyboard) tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
}

void handle_screen_signal(int signal) {
  const int saved_errno = errno;
  leave_screen();
  if (signal == SIGTSTP) {
    raise(SIGSTOP);
    enter_screen();
    was_resumed = 1;
  } else {
    std::signal(signal, SIG_DFL);
    raise(signal);
  }
  errno = saved_errno;
}

void set_screen_signal_handlers(void (*handler)(int)) {
  for (const int signal : screen_signals) {
    if (!env::is_signal_ignored(signal)) std::signal(signal, handler);
  }
}

}  // namespace

Screen::Screen() {
  // A background process, such as one under timeout(1), would be stopped for changing the modes or reading.
  has_keyboard = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &original_modes) == 0;
  set_screen_signal_handlers(handle_screen_signal);
  enter_screen();
}

Screen::~Screen() {
  leave_screen();
  set_screen_signal_handlers(SIG_DFL);
}

bool Screen::needs_redraw() const { return was_resumed != 0 || get_terminal_size() != drawn_size_; }

Result<> Screen::draw_lines(std::vector<std::string> lines) {
  if (needs_redraw()) drawn_lines_.clear();
  was_resumed = 0;
  drawn_size_ = get_terminal_size();
  lines.resize(drawn_size_.row_count);
  std::string output;
  for (std::size_t row = 0; row < lines.size(); ++row) {
    // The last column stays empty, because erasing the rest of a full line would erase its last character.
    lines[row] = truncate_text(lines[row], drawn_size_.column_count - 1);
    if (row >= drawn_lines_.size() || lines[row] != drawn_lines_[row])
      output += fmt::format("\x1b[{};1H{}\x1b[K", row + 1, lines[row]);
  }
  drawn_lines_ = std::move(lines);
  // A terminal that supports synchronized output shows the frame at once.
  return output.empty() ? Result<>() : write_stdout("\x1b[?2026h" + output + "\x1b[?2026l");
}

std::optional<char> Screen::read_key() {
  pollfd poll_request{STDIN_FILENO, POLLIN, 0};
  const auto read_byte = [&poll_request]() -> std::optional<char> {
    char byte = 0;
    if (!has_keyboard || poll(&poll_request, 1, 0) != 1 || read(STDIN_FILENO, &byte, 1) != 1) return std::nullopt;
    return byte;
  };
  const std::optional<char> key = read_byte();
  if (key != '\x1b') return key;
  while (read_byte()) {
  }
  return std::nullopt;
}

}  // namespace mq::tools
