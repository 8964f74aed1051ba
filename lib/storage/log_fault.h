#pragma once

namespace mq::storage {

// The reason that a log is offline.
enum class LogFault {
  none,
  io_failure,  // A sync failed, or a failed change could not be undone.
  corrupt,     // The stored bytes differ from the written bytes.
  missing,     // The directory or a segment was removed or replaced while the log was open.
};

}  // namespace mq::storage
