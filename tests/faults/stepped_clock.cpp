// A preloaded library that offsets the wall clock by the modification time, in seconds, of the file $CLOCK_STEP.
// libfaketime is unsuitable: it also moves the deadlines of monotonic timerfds, which then never fire.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const char* const path = std::getenv("CLOCK_STEP");
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  struct stat step = {};
  if (clock == CLOCK_REALTIME && path != nullptr && stat(path, &step) == 0) time->tv_sec += step.st_mtime;
  return result;
}
