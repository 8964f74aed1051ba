#include "launcher/directory_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

namespace mq::launcher {

Result<DirectoryLock> DirectoryLock::acquire_lock(const env::Path& directory) {
  MQ_TRY(env::get_system_disk().make_directory(directory));
  env::Descriptor file(open((directory + "/.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  struct flock file_lock{.l_type = F_WRLCK};
  if (!file || fcntl(file.get(), F_SETLK, &file_lock) != 0) {
    const int cause = errno;
    const auto holder_pid = find_holder(directory);
    if (!holder_pid) return env::make_system_error(cause, "lock", quote(directory));
    return make_error(ErrorCode::io_error,
                      "{} is in use by process {}; stop that process, or choose another --data-dir", quote(directory),
                      *holder_pid);
  }
  // Restrict a manually created directory to its owner, but not a shared one such as /tmp.
  struct stat status{};
  if (stat(directory.c_str(), &status) == 0 && (status.st_mode & S_ISVTX) == 0 && status.st_uid == geteuid()) {
    chmod(directory.c_str(), status.st_mode & ~(S_IRWXG | S_IRWXO));
  }
  // The pid file is optional, so a full disk must not prevent the start.
  const env::Path pid_file = directory + "/mq.pid";
  std::ignore = env::get_scratch_disk().replace_file(pid_file, fmt::format("{}\n", getpid()));
  return DirectoryLock(std::move(file), pid_file);
}

std::optional<pid_t> DirectoryLock::find_holder(const env::Path& directory) {
  const env::Descriptor file(open((directory + "/.lock").c_str(), O_RDONLY | O_CLOEXEC));
  struct flock file_lock{.l_type = F_WRLCK};
  if (!file || fcntl(file.get(), F_GETLK, &file_lock) != 0 || file_lock.l_type == F_UNLCK) return std::nullopt;
  return file_lock.l_pid;
}

DirectoryLock::~DirectoryLock() {
  if (file_) unlink(pid_file_.c_str());
}

}  // namespace mq::launcher
