#pragma once
#include <algorithm>
#include <vector>

#include "storage/format.h"

namespace mq::storage {

struct EpochEnd {
  LeaderEpoch epoch;
  Offset end;

  friend bool operator==(const EpochEnd&, const EpochEnd&) = default;
};

// The start offset of each leader epoch in a log (KIP-101). Epochs and offsets both increase strictly.
class LeaderEpochCache {
 public:
  LeaderEpochCache() = default;
  explicit LeaderEpochCache(std::vector<EpochStart> entries) : entries_(std::move(entries)) {}
  [[nodiscard]] const std::vector<EpochStart>& get_entries() const { return entries_; }

  // Records that `epoch` begins at `start_offset`, replacing any epoch without records.
  void assign_epoch(LeaderEpoch epoch, Offset start_offset) {
    if (!epoch.is_valid() || (!entries_.empty() && entries_.back().epoch == epoch)) return;
    while (!entries_.empty() && (entries_.back().start >= start_offset || entries_.back().epoch > epoch))
      entries_.pop_back();
    if (entries_.empty() || entries_.back().epoch < epoch) entries_.push_back({epoch, start_offset});
  }

  [[nodiscard]] LeaderEpoch get_epoch_at(Offset offset) const {
    const auto next_entry = std::ranges::upper_bound(entries_, offset, {}, &EpochStart::start);
    return next_entry == entries_.begin() ? LeaderEpoch() : (next_entry - 1)->epoch;
  }

  [[nodiscard]] EpochEnd find_epoch_end(LeaderEpoch epoch, Offset log_end) const {
    if (entries_.empty() || !epoch.is_valid()) return {};
    const auto next_entry = std::ranges::upper_bound(entries_, epoch, {}, &EpochStart::epoch);
    return {next_entry == entries_.begin() ? epoch : (next_entry - 1)->epoch,
            next_entry == entries_.end() ? log_end : next_entry->start};
  }

  void truncate_from_end(Offset end_offset) {
    std::erase_if(entries_, [&](const EpochStart& entry) { return entry.start >= end_offset; });
  }

  void truncate_from_start(Offset start_offset) {
    const auto next_entry = std::ranges::upper_bound(entries_, start_offset, {}, &EpochStart::start);
    if (next_entry != entries_.begin()) entries_.erase(entries_.begin(), next_entry - 1)->start = start_offset;
  }

 private:
  std::vector<EpochStart> entries_;
};

}  // namespace mq::storage
