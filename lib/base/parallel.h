#pragma once
#include <cstddef>
#include <functional>

#include "base/result.h"

namespace mq {

[[nodiscard]] unsigned get_core_count();

// Calls `work` for each index below `count`, on up to `thread_count` threads. Returns the error with the lowest index.
[[nodiscard]] Result<> for_each_in_parallel(std::size_t count, unsigned thread_count,
                                            const std::function<Result<>(std::size_t)>& work);

}  // namespace mq
