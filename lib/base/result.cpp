#include "base/result.h"

#include <cstdlib>

namespace mq {

void abort_on_failed_check(const char* condition, const char* file, int line) {
  fmt::print(stderr, "mq: internal error at {}:{}: assertion failed: {}\n", file, line, condition);
  std::abort();
}

}  // namespace mq
