#include "mirror/progress_view.h"

#include <unistd.h>

#include "base/diagnostics.h"
#include "base/units.h"

namespace mq::mirror {

ProgressView::~ProgressView() { erase_status_line(); }

void ProgressView::set_lag(std::int64_t offset_count, Instant now) {
  lag_ = offset_count;
  if (is_following_) return print_lag(now);
  reporter_.emplace("copied", tools::ProgressReporter::Unit::records, offset_count);
}

void ProgressView::add_progress(std::int64_t offset_count, std::int64_t record_count, std::size_t byte_count,
                                Instant now) {
  lag_ = std::max<std::int64_t>(lag_ - offset_count, 0);
  record_count_ += record_count;
  byte_count_ += byte_count;
  if (is_following_) return print_lag(now);
  if (reporter_) reporter_->add_progress(offset_count);
}

void ProgressView::print_lag(Instant now) {
  const bool is_first_zero = lag_ == 0 && !std::exchange(has_caught_up_, true);
  if (now < next_print_time_ && !is_first_zero) return;
  const bool is_terminal = isatty(STDERR_FILENO) == 1;
  next_print_time_ = now + (is_terminal ? Duration(200ms) : log_interval);
  std::string line =
      fmt::format("lag {}, copied {} ({})", lag_, format_count(record_count_, "record"), format_size(byte_count_));
  if (is_terminal) {
    draw_status_line(line);
  } else if (line != last_line_) {
    print_diagnostic(line);
  }
  last_line_ = std::move(line);
}

}  // namespace mq::mirror
