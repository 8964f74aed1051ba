#pragma once
#include <optional>
#include <string>
#include <vector>

#include "tools/terminal.h"

namespace mq::tools {

// Takes over the terminal on stdout: the alternate screen, with no cursor and no echo. The terminal is restored by the
// destructor, by a fatal signal and during a suspension. The owner must handle SIGINT, SIGTERM and SIGHUP. Only one
// object may exist at a time.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Returns whether the terminal was resized, or the process resumed, since the last draw_lines().
  [[nodiscard]] bool needs_redraw() const;
  // Shows as much of `lines` as fits. One write replaces only the lines that have changed, so nothing flickers.
  [[nodiscard]] Result<> draw_lines(std::vector<std::string> lines);
  // Returns the next byte that was typed, without blocking. An escape sequence, as of an arrow key, is skipped.
  [[nodiscard]] static std::optional<char> read_key();

 private:
  TerminalSize drawn_size_;
  std::vector<std::string> drawn_lines_;
};

}  // namespace mq::tools
