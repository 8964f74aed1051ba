#include "tools/session.h"

#include <csignal>
#include <cstdlib>

#include "base/diagnostics.h"
#include "env/signals.h"

namespace mq::tools {

WaitNotice::WaitNotice(env::Loop& loop, std::string subject) : timer_(loop.make_timer()) {
  timer_->set_deadline(loop.now() + wait_notice_delay,
                       [subject = std::move(subject), diagnostic_count = get_diagnostic_count()] {
                         if (get_diagnostic_count() == diagnostic_count) print_diagnostic("waiting for " + subject);
                       });
}

InterruptHandler::InterruptHandler(env::SystemLoop& loop, Job on_first_signal) {
  auto on_signal = [this, on_first_signal = std::move(on_first_signal), first_signal_time = Instant(),
                    &loop](int signal) mutable {
    if (!is_interrupted()) {
      signal_ = signal;
      first_signal_time = loop.now();
      on_first_signal();
    } else if (loop.now() - first_signal_time > 100ms) {
      // A signal within 100 ms of `first_signal_time` is a duplicate, forwarded by a wrapper such as timeout(1).
      std::_Exit(128 + signal);
    }
  };
  if (env::is_signal_ignored(SIGHUP)) {
    loop.on_signals({SIGINT, SIGTERM}, std::move(on_signal));
  } else {
    loop.on_signals({SIGINT, SIGTERM, SIGHUP}, std::move(on_signal));
  }
}

}  // namespace mq::tools
