#pragma once
#include <sys/types.h>

#include <optional>

#include "env/descriptor.h"
#include "env/disk.h"

namespace mq::launcher {

// Locks a data directory with the same lock on `.lock` that Kafka takes, and writes the process id to `mq.pid`.
class DirectoryLock {
 public:
  [[nodiscard]] static Result<DirectoryLock> acquire_lock(const env::Path& directory);
  [[nodiscard]] static std::optional<pid_t> find_holder(const env::Path& directory);

  DirectoryLock(DirectoryLock&&) = default;
  ~DirectoryLock();

 private:
  DirectoryLock(env::Descriptor file, env::Path pid_file) : file_(std::move(file)), pid_file_(std::move(pid_file)) {}

  env::Descriptor file_;
  env::Path pid_file_;
};

}  // namespace mq::launcher
