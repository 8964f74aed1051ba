#pragma once
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/types.h"
#include "env/system_loop.h"
#include "tools/session.h"

namespace mq::tools {

// The time that a job has after its deadline for writing the last records, committing and leaving the group.
inline constexpr Duration stop_grace_period = 3s;

// A filter blocks the job's event loop, possibly forever, and libjq cannot be interrupted. So does a schema lookup,
// until its timeout. If either is running `stop_grace_period` after the deadline or a signal, this class terminates the
// process from its own thread. Nothing is committed then, so a group skips no record.
class FilterWatchdog {
 public:
  explicit FilterWatchdog(std::optional<Millis> deadline);
  ~FilterWatchdog();

  void set_filter_running(bool is_running) { is_filter_running_ = is_running; }

 private:
  void schedule_exit(Duration delay, int exit_status, std::string cause);

  std::unique_ptr<env::SystemLoop> loop_ = env::SystemLoop::make();
  InterruptHandler interrupt_handler_;
  std::atomic<bool> is_filter_running_ = false;
  std::thread thread_;
};

}  // namespace mq::tools
