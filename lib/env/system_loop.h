#pragma once
#include <functional>
#include <initializer_list>
#include <memory>

#include "env/descriptor.h"
#include "env/loop.h"

namespace mq::env {

// A Loop that uses the operating system's sockets and clock.
class SystemLoop : public Loop {
 public:
  [[nodiscard]] static std::unique_ptr<SystemLoop> make();

  // Runs events on the calling thread until stop(), which any thread may call. It can be run again afterwards.
  virtual void run() = 0;
  virtual void stop() = 0;

  // Calls `on_accept` with each connection on `listening_descriptor`. The descriptor can be passed to adopt_socket() of
  // any loop.
  virtual void accept(Descriptor listening_descriptor, std::move_only_function<void(Descriptor)> on_accept) = 0;
  [[nodiscard]] virtual Result<std::unique_ptr<Socket>> adopt_socket(Descriptor connected_socket) = 0;
  virtual void on_signals(std::initializer_list<int> signals, std::move_only_function<void(int)> on_signal) = 0;
};

// Creates a pool for blocking disk I/O. Its jobs run concurrently, in no defined order.
[[nodiscard]] std::unique_ptr<Executor> make_thread_pool(std::size_t thread_count);

}  // namespace mq::env
