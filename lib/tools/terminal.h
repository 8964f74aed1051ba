#pragma once
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

// Standard output and progress reports of commands.
namespace mq::tools {

[[nodiscard]] bool is_stdout_terminal();
[[nodiscard]] bool should_color_stdout();
// Returns whether stdout is a terminal that interprets escape sequences.
[[nodiscard]] bool is_stdout_full_screen_capable();
[[nodiscard]] bool is_utf8_locale();

struct TerminalSize {
  std::size_t row_count = 0;
  std::size_t column_count = 0;
  friend bool operator==(TerminalSize, TerminalSize) = default;
};
// Returns the current size of the terminal on `descriptor`, by default stdout, or 24 by 80 if it reports none.
[[nodiscard]] TerminalSize get_terminal_size(int descriptor = 1);

// The values are SGR parameters.
enum class TextStyle { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };
// Returns `text` unchanged unless should_color_stdout() is true.
[[nodiscard]] std::string apply_style(std::string_view text, TextStyle style);
// Returns the number of terminal columns that the UTF-8 `text` takes. Styles take none.
[[nodiscard]] std::size_t get_display_width(std::string_view text);
// Returns `text`, or if it is wider than `width`, its start and an ellipsis. Styles are kept.
[[nodiscard]] std::string truncate_text(std::string_view text, std::size_t width);

// Writes all of `bytes`, unbuffered. Fails with ErrorCode::broken_pipe if the reader has closed the pipe.
[[nodiscard]] Result<> write_stdout(std::string_view bytes);

// Calls print_diagnostic() only if stdout and stderr are terminals, so that scripts see no confirmation.
void print_confirmation(std::string_view message);

// Shows the rate and the remaining time on stderr, if stderr is a terminal and the job has run for a second.
class ProgressReporter {
 public:
  enum class Unit { bytes, records };

  // `total` is 0 if it is not known.
  ProgressReporter(std::string_view label, Unit unit, std::uint64_t total = 0);
  ProgressReporter(const ProgressReporter&) = delete;
  ~ProgressReporter();

  void set_total(std::uint64_t total);
  // Thread-safe. It takes a lock, so call it per block and not per record.
  void add_progress(std::uint64_t amount);

 private:
  [[nodiscard]] std::string format_amount(std::uint64_t amount) const;

  std::string label_;
  Unit unit_;
  std::uint64_t total_amount_;
  std::uint64_t completed_amount_ = 0;
  bool is_enabled_;
  Instant start_time_;
  Instant next_draw_time_;
  std::mutex mutex_;
};

}  // namespace mq::tools
