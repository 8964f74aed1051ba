#pragma once
#include <atomic>
#include <mutex>
#include <vector>

#include "storage/segment.h"

namespace mq::storage {

// The byte ranges of a segment file that this process wrote or verified recently. Thread-safe.
//
// A range expires because its pages can be evicted and read from the disk again, by any process, without notice.
class VerifiedRanges {
 public:
  static constexpr Duration lifetime = 30s;
  static constexpr std::size_t max_range_count = 64;

  void add_range(std::uint64_t start_position, Boundary end_boundary, Instant now);
  // Returns the end of the verified batches that follow `start_boundary` without a gap, or `start_boundary` if there
  // are none.
  [[nodiscard]] Boundary skip_verified_ranges(Boundary start_boundary, Instant now) const;
  [[nodiscard]] bool is_empty(Instant now) const;

  // Held during a deferred verification, so that concurrent readers of one range verify it once.
  std::mutex verification_mutex;
  // A deferred verification failed. The next read repeats it under the log's lock, where the result is conclusive.
  std::atomic<bool> has_failed = false;

 private:
  struct Range {
    std::uint64_t start = 0;
    Boundary end;
    Instant verification_time;
  };

  mutable std::mutex mutex_;
  std::vector<Range> ranges_;  // Sorted by `start`. They may overlap.
};

}  // namespace mq::storage
