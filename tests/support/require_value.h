#pragma once
#include <stdexcept>

#include "base/result.h"

namespace mq {

// Returns the value of `result`. Throws if `result` holds an error, which fails a test case and aborts a fuzzer or a
// benchmark.
template <class T>
T require_value(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(result).value();
}

}  // namespace mq
