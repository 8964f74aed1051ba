#pragma once
#include <functional>
#include <vector>

#include "env/disk.h"

namespace mq::env {

struct DeferredRead {
  FileSlice slice;               // Empty for a deferred open.
  std::function<void()> verify;  // Optional. Runs once `slice` is in memory.
};

// Prevents a thread that holds a lock or runs a loop from blocking on disk reads. Within the scope, a read of uncached
// bytes or an open of an uncached path on this thread fails with ErrorCode::would_block, and is added to
// `deferred_reads` for a later prefetch_range().
class NonblockingReadScope {
 public:
  // A lookup that needs more attempts is rebuilding an index or is under memory pressure, so it may block.
  static constexpr int max_attempts = 12;

  NonblockingReadScope(std::vector<DeferredRead>& deferred_reads, int attempt) {
    deferred_reads_ = attempt < max_attempts ? &deferred_reads : nullptr;
  }
  NonblockingReadScope(const NonblockingReadScope&) = delete;
  ~NonblockingReadScope() { deferred_reads_ = nullptr; }

  // The static members are for implementations of File.
  [[nodiscard]] static bool is_active() { return deferred_reads_ != nullptr; }
  [[nodiscard]] static std::unexpected<Error> defer_read(FileSlice slice, std::function<void()> verify = {}) {
    deferred_reads_->push_back({std::move(slice), std::move(verify)});
    return make_error(ErrorCode::would_block);
  }

 private:
  static inline thread_local std::vector<DeferredRead>* deferred_reads_ = nullptr;
};

inline void prefetch_range(const std::vector<DeferredRead>& reads) {
  for (const auto& [slice, verify] : reads) {
    if (slice.file) slice.file->prefetch_range(slice.position, slice.size);
    if (verify) verify();
  }
}

// Retries `lookup` until its reads are cached, so that the thread blocks only outside the lock that `lookup` takes.
template <class Lookup>
auto run_with_prefetch(Lookup lookup) {
  for (int attempt = 0;; ++attempt) {
    std::vector<DeferredRead> deferred_reads;
    if (const NonblockingReadScope scope(deferred_reads, attempt); true) {
      if (auto result = lookup(); deferred_reads.empty()) return result;
    }
    prefetch_range(deferred_reads);
  }
}

}  // namespace mq::env
