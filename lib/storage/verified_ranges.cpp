#include "storage/verified_ranges.h"

namespace mq::storage {

void VerifiedRanges::add_range(std::uint64_t start_position, Boundary end_boundary, Instant now) {
  const std::lock_guard lock(mutex_);
  // An extended range keeps its `verification_time`, so only a recently verified range is extended.
  for (Range& range : ranges_) {
    if (range.end.position != start_position || now - range.verification_time >= lifetime / 4) continue;
    range.end = end_boundary;
    return;
  }
  std::erase_if(ranges_, [&](const Range& range) { return now - range.verification_time >= lifetime; });
  if (ranges_.size() == max_range_count)
    ranges_.erase(std::ranges::min_element(ranges_, {}, &Range::verification_time));
  ranges_.insert(std::ranges::upper_bound(ranges_, start_position, {}, &Range::start),
                 {start_position, end_boundary, now});
}

Boundary VerifiedRanges::skip_verified_ranges(Boundary start_boundary, Instant now) const {
  const std::lock_guard lock(mutex_);
  for (const Range& range : ranges_) {
    if (range.start > start_boundary.position) break;
    if (range.end.position > start_boundary.position && now - range.verification_time < lifetime)
      start_boundary = range.end;
  }
  return start_boundary;
}

bool VerifiedRanges::is_empty(Instant now) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::none_of(ranges_, [&](const Range& range) { return now - range.verification_time < lifetime; });
}

}  // namespace mq::storage
