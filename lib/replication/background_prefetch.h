#pragma once
#include "env/loop.h"
#include "env/nonblocking_read_scope.h"

namespace mq::replication {

// Runs `lookup` in an env::NonblockingReadScope, and loads what it could not read on `pool`, for the caller's next
// attempt. `cache_miss_count` counts the consecutive attempts that had to load something.
template <class Lookup>
auto try_without_blocking(env::Executor& pool, int& cache_miss_count, Lookup lookup) {
  std::vector<env::DeferredRead> deferred_reads;
  auto result = [&] {
    const env::NonblockingReadScope scope(deferred_reads, cache_miss_count);
    return lookup();
  }();
  cache_miss_count = deferred_reads.empty() ? 0 : cache_miss_count + 1;
  if (cache_miss_count > 0) pool.post([reads = std::move(deferred_reads)] { env::prefetch_range(reads); });
  return result;
}

}  // namespace mq::replication
