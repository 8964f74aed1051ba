#include "env/signals.h"

#include <csignal>

namespace mq::env {

bool is_signal_ignored(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace mq::env
