#pragma once
#include <algorithm>
#include <span>

#include "storage/segment.h"

namespace mq::storage {

// A log's segments in offset order. It is never empty once the log is open.
class LogSegments {
 public:
  using Span = std::span<const std::unique_ptr<Segment>>;

  [[nodiscard]] auto begin() const { return segments_.begin(); }
  [[nodiscard]] auto end() const { return segments_.end(); }
  [[nodiscard]] std::size_t size() const { return segments_.size(); }
  [[nodiscard]] const std::unique_ptr<Segment>& operator[](std::size_t index) const { return segments_[index]; }
  [[nodiscard]] Segment& get_last_segment() const { return *segments_.back(); }
  [[nodiscard]] Span get_all_segments() const { return segments_; }
  // Returns the segment that contains `offset`, and all later segments.
  [[nodiscard]] Span get_segments_from(Offset offset) const { return get_all_segments().subspan(find_index(offset)); }

  // Returns the index of the segment that contains `offset`, or 0 if `offset` precedes all segments.
  [[nodiscard]] std::size_t find_index(Offset offset) const {
    return std::ranges::upper_bound(begin() + 1, end(), offset, {}, &Segment::get_base_offset) - (begin() + 1);
  }
  [[nodiscard]] std::uint64_t get_size_bytes() const {
    std::uint64_t total_bytes = 0;
    for (const auto& segment : segments_) total_bytes += segment->size();
    return total_bytes;
  }

  // Returns the closed segments that have a transaction index, starting at the segment that contains `offset`. The
  // search for aborted transactions would otherwise visit every later segment.
  [[nodiscard]] std::span<Segment* const> get_closed_segments_with_aborts(Offset offset) {
    for (; examined_count_ + 1 < size(); ++examined_count_) {
      if (segments_[examined_count_]->has_aborts()) closed_abort_segments_.push_back(segments_[examined_count_].get());
    }
    return {std::ranges::upper_bound(closed_abort_segments_, offset, {}, &Segment::get_end_offset),
            closed_abort_segments_.end()};
  }

  void add_segment(std::unique_ptr<Segment> segment) { segments_.push_back(std::move(segment)); }
  void remove_first_segment(std::size_t count) {
    reset_abort_index();
    segments_.erase(begin(), begin() + count);
  }
  void retain_first_segments(std::size_t count) {
    reset_abort_index();
    segments_.resize(count);
  }
  // Replaces the segments from the base offset of `segment` up to `end_offset`.
  void replace_range(std::unique_ptr<Segment> segment, Offset end_offset) {
    reset_abort_index();
    const auto replaced_segment =
        segments_.erase(begin() + find_index(segment->get_base_offset()), begin() + find_index(end_offset) - 1);
    *replaced_segment = std::move(segment);
  }

 private:
  void reset_abort_index() {
    closed_abort_segments_.clear();
    examined_count_ = 0;
  }

  std::vector<std::unique_ptr<Segment>> segments_;
  std::vector<Segment*> closed_abort_segments_;  // Covers only the first `examined_count_` segments.
  std::size_t examined_count_ = 0;
};

}  // namespace mq::storage
