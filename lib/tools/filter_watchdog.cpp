#include "tools/filter_watchdog.h"

#include <cstdlib>
#include <utility>

#include "base/diagnostics.h"
#include "base/units.h"

namespace mq::tools {

FilterWatchdog::FilterWatchdog(std::optional<Millis> deadline)
    : interrupt_handler_(
          *loop_, [this] { schedule_exit(stop_grace_period, interrupt_handler_.get_exit_status(), "interrupted"); }) {
  if (deadline)
    schedule_exit(*deadline + stop_grace_period, 1,
                  fmt::format("the deadline of {} passed", format_duration(*deadline)));
  thread_ = std::thread([this] { loop_->run(); });
}

FilterWatchdog::~FilterWatchdog() {
  loop_->post([this] { loop_->stop(); });
  thread_.join();
}

void FilterWatchdog::schedule_exit(Duration delay, int exit_status, std::string cause) {
  loop_->post_after(delay, [this, exit_status, cause = std::move(cause)] {
    if (!is_filter_running_) return schedule_exit(10ms, exit_status, cause);
    print_diagnostic(
        cause +
        " while a filter or a schema lookup was still running; the records since the last commit may not be written");
    std::_Exit(exit_status);
  });
}

}  // namespace mq::tools
