#include "tools/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/diagnostics.h"
#include "base/units.h"
#include "env/clock.h"
#include "env/descriptor.h"

namespace mq::tools {
namespace {

bool supports_escape_sequences(int descriptor) {
  const char* terminal_type = std::getenv("TERM");
  return isatty(descriptor) && (!terminal_type || std::string_view(terminal_type) != "dumb");
}

// Removes a style sequence or a UTF-8 character from the front of `text`, and returns it with its width.
std::pair<std::string_view, std::size_t> consume_glyph(std::string_view& text) {
  const bool is_style = text.starts_with('\x1b');
  std::size_t size = is_style ? std::min(text.find('m'), text.size() - 1) + 1 : 1;
  while (!is_style && size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  const std::string_view glyph = text.substr(0, size);
  text.remove_prefix(size);
  if (is_style || size == 1) return {glyph, is_style ? 0 : 1};
  // fmt pads a narrow character to two columns, and a wide character not at all.
  return {glyph, fmt::formatted_size("{:2}", glyph) > size ? 1 : 2};
}

}  // namespace

bool is_stdout_terminal() {
  static const bool is_terminal = isatty(STDOUT_FILENO);
  return is_terminal;
}

bool should_color_stdout() {
  const char* no_color = std::getenv("NO_COLOR");
  return is_stdout_full_screen_capable() && (!no_color || *no_color == '\0');
}

bool is_stdout_full_screen_capable() {
  static const bool is_capable = supports_escape_sequences(STDOUT_FILENO);
  return is_capable;
}

bool is_utf8_locale() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* locale = std::getenv(name);
    if (locale && *locale != '\0')
      return strcasestr(locale, "UTF-8") != nullptr || strcasestr(locale, "UTF8") != nullptr;
  }
  return false;
}

TerminalSize get_terminal_size(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return {24, 80};
  return {size.ws_row, size.ws_col};
}

std::string apply_style(std::string_view text, TextStyle style) {
  return should_color_stdout() ? fmt::format("\x1b[{}m{}\x1b[0m", std::to_underlying(style), text) : std::string(text);
}

std::size_t get_display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += consume_glyph(text).second;
  return width;
}

std::string truncate_text(std::string_view text, std::size_t width) {
  if (get_display_width(text) <= width) return std::string(text);
  std::string prefix;
  for (std::size_t used_width = 0; !text.empty();) {
    const auto [glyph, glyph_width] = consume_glyph(text);
    const bool had_capacity = used_width < width;
    used_width += glyph_width;
    if (glyph_width == 0 || used_width < width) {
      prefix += glyph;
    } else if (had_capacity) {
      prefix += is_utf8_locale() ? "…" : "~";
    }
  }
  return prefix;
}

Result<> write_stdout(std::string_view bytes) {
  const auto lock = is_stdout_terminal() ? erase_status_line() : std::unique_lock<std::mutex>();
  const int cause = write_fully(STDOUT_FILENO, bytes);
  if (cause == EPIPE) return make_error(ErrorCode::broken_pipe);
  if (cause != 0) return env::make_system_error(cause, "write to", "standard output");
  return {};
}

void print_confirmation(std::string_view message) {
  if (is_stdout_terminal() && isatty(STDERR_FILENO) != 0) print_diagnostic(message);
}

ProgressReporter::ProgressReporter(std::string_view label, Unit unit, std::uint64_t total)
    : label_(label),
      unit_(unit),
      total_amount_(total),
      is_enabled_(supports_escape_sequences(STDERR_FILENO)),
      start_time_(env::get_system_clock().now()),
      next_draw_time_(start_time_ + 1s) {}

ProgressReporter::~ProgressReporter() { erase_status_line(); }

void ProgressReporter::set_total(std::uint64_t total) {
  const std::scoped_lock lock(mutex_);
  total_amount_ = total;
}

std::string ProgressReporter::format_amount(std::uint64_t amount) const {
  return unit_ == Unit::bytes ? format_size(amount) : format_count(amount, "record");
}

void ProgressReporter::add_progress(std::uint64_t amount) {
  if (!is_enabled_) return;
  const std::scoped_lock lock(mutex_);
  completed_amount_ += amount;
  const Instant now = env::get_system_clock().now();
  if (now < next_draw_time_ || completed_amount_ == 0) return;
  next_draw_time_ = now + 200ms;

  const double rate = completed_amount_ / std::chrono::duration<double>(now - start_time_).count();
  std::string line = fmt::format("{} {}, {}/s", label_, format_amount(completed_amount_), format_amount(rate));
  if (total_amount_ >= completed_amount_) {
    const std::chrono::seconds remaining_time(static_cast<std::int64_t>((total_amount_ - completed_amount_) / rate) +
                                              1);
    line += fmt::format(", {}%, {} left", static_cast<int>(100.0 * completed_amount_ / total_amount_),
                        format_duration(remaining_time));
  }
  // A line that wraps cannot be overwritten.
  draw_status_line(truncate_text(line, get_terminal_size(STDERR_FILENO).column_count - 1));
}

}  // namespace mq::tools
