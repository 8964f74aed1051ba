#pragma once
#include <memory>

#include "client/cluster.h"
#include "config/layered_config.h"
#include "env/disk.h"
#include "launcher/process.h"

namespace mq::launcher {

// A broker in a child process that serves a data directory to this process only: it listens on a loopback port, and
// requires a random secret. It is killed when this process exits.
class PrivateBroker {
 public:
  // Creates `directory` if it is missing. The calling process must be single-threaded. Later brokers keep the
  // retention configs among `configs`, and none of `run_configs`.
  [[nodiscard]] static Result<std::unique_ptr<PrivateBroker>> start_broker(const env::Path& directory,
                                                                           ConfigValues configs,
                                                                           ConfigValues run_configs);
  PrivateBroker(ChildProcess process, client::ClusterOptions client_options)
      : process_(std::move(process)), client_options_(std::move(client_options)) {}
  PrivateBroker(const PrivateBroker&) = delete;
  ~PrivateBroker();

  [[nodiscard]] const client::ClusterOptions& get_client_options() const { return client_options_; }
  [[nodiscard]] Result<> check_running();
  // Returns once the broker has closed its logs and released the directory.
  [[nodiscard]] Result<> stop_broker();

 private:
  ChildProcess process_;
  client::ClusterOptions client_options_;
};

}  // namespace mq::launcher
