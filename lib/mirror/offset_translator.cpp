#include "mirror/offset_translator.h"

#include <algorithm>

namespace mq::mirror {

void OffsetTranslator::add_records(Offset source_offset, std::int64_t count) {
  const Anchor last = anchors_.back();
  if (source_offset > last.source) {
    anchors_.push_back({source_offset, last.destination});
  } else if (anchors_.size() > 1) {
    const Anchor previous = anchors_[anchors_.size() - 2];
    if (last.source - previous.source == last.destination - previous.destination) anchors_.pop_back();
  }
  anchors_.push_back({source_offset + count, last.destination + count});
  if (anchors_.size() > max_anchor_count + 2 * pinned_offsets_.size()) drop_old_anchors();
}

Offset OffsetTranslator::translate_offset(Offset source_offset) const {
  const auto next = std::ranges::lower_bound(anchors_, source_offset, {}, &Anchor::source);
  if (next == anchors_.end()) return anchors_.back().destination;
  // There cannot be more records than offsets between `source_offset` and the next anchor.
  return std::max(next->destination - (next->source - source_offset),
                  next == anchors_.begin() ? destination_start_ : std::prev(next)->destination);
}

// Drops every second anchor, except among the newest quarter.
void OffsetTranslator::drop_old_anchors() {
  std::vector<Anchor> retained_anchors;
  for (std::size_t index = 0; index < anchors_.size(); ++index) {
    if (index % 2 == 0 || index + max_anchor_count / 4 >= anchors_.size()) retained_anchors.push_back(anchors_[index]);
  }
  // An inexact translation is safe as an anchor, since it can only lower other translations.
  for (const Offset offset : pinned_offsets_) {
    if (offset > anchors_.front().source && offset < anchors_.back().source)
      retained_anchors.push_back({offset, translate_offset(offset)});
  }
  std::ranges::sort(retained_anchors);
  retained_anchors.erase(std::ranges::unique(retained_anchors).begin(), retained_anchors.end());
  anchors_ = std::move(retained_anchors);
}

}  // namespace mq::mirror
