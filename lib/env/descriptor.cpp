#include "env/descriptor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <system_error>

namespace mq::env {
namespace {

ErrorCode errno_to_error_code(int cause) {
  switch (cause) {
    case ENOENT:
      return ErrorCode::not_found;
    case ENOSPC:
    case EDQUOT:
      return ErrorCode::disk_full;
    case ECONNREFUSED:
      return ErrorCode::connection_refused;
    case EPIPE:
    case ECONNRESET:
      return ErrorCode::closed;
    default:
      return ErrorCode::io_error;
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::unexpected<Error> make_system_error(int cause, std::string_view action, std::string_view resource_name) {
  return make_error(errno_to_error_code(cause), "cannot {} {}: {}", action, resource_name,
                    std::generic_category().message(cause));
}

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised_limit{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised_limit) == 0 ? raised_limit.rlim_cur : limit.rlim_cur;
}

}  // namespace mq::env
