#pragma once

namespace mq::env {

// Returns whether the disposition of `signal` is SIG_IGN. For example, nohup(1) ignores SIGHUP.
[[nodiscard]] bool is_signal_ignored(int signal);

}  // namespace mq::env
