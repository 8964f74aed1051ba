#pragma once
#include <set>
#include <vector>

#include "base/types.h"

namespace mq::mirror {

// Maps the offsets of a source partition to those of a destination that has no gaps, in bounded memory. A translation
// is exact for recent and for pinned offsets. Any other may be too low, so that a consumer reads records again.
class OffsetTranslator {
 public:
  static constexpr std::size_t max_anchor_count = 256;  // In addition to those of the pinned offsets.

  // The next record goes to `destination_end`, and has at least the offset `source_position`.
  OffsetTranslator(Offset source_position, Offset destination_start, Offset destination_end)
      : destination_start_(destination_start), anchors_{{source_position, destination_end}} {}

  // Records the next `count` records, which have consecutive offsets from `source_offset` on.
  void add_records(Offset source_offset, std::int64_t count);
  void set_pinned_offsets(std::set<Offset> source_offsets) { pinned_offsets_ = std::move(source_offsets); }
  [[nodiscard]] Offset translate_offset(Offset source_offset) const;
  [[nodiscard]] std::size_t get_anchor_count() const { return anchors_.size(); }

 private:
  // The first record at or after the offset `source` has the offset `destination`.
  struct Anchor {
    Offset source;
    Offset destination;
    friend auto operator<=>(const Anchor&, const Anchor&) = default;
  };

  void drop_old_anchors();

  Offset destination_start_;
  std::vector<Anchor> anchors_;  // Ascending, and never empty.
  std::set<Offset> pinned_offsets_;
};

}  // namespace mq::mirror
