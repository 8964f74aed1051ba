#pragma once
#include <span>
#include <string>
#include <vector>

#include "coordinator/share/share_partition.h"
#include "record/builder.h"

namespace mq::coordinator {

// Builds one batch for a dead-letter topic, with the headers of KIP-1191, from a prefix of `ranges`.
class DeadLetterBuilder {
 public:
  struct Options {
    std::string group;
    TopicPartition source;
    Timestamp timestamp = -1;
    std::size_t max_batch_size = 0;
  };

  // `ranges` must be sorted and not empty, and must outlive this object.
  DeadLetterBuilder(Options options, std::span<const DeadLetterRange> ranges)
      : options_(std::move(options)), ranges_(ranges), next_offset_(ranges.front().first_offset) {}

  // Returns the first offset of `ranges` that has not been added, or the end offset of the last range.
  [[nodiscard]] Offset get_next_offset() const { return next_offset_; }
  [[nodiscard]] bool is_complete() const { return is_full_ || ranges_.empty(); }

  // Adds a record without key and value for each offset below `end_offset`.
  void add_positions(Offset end_offset);
  // Copies the selected records of the source's `batch`. One that would exceed `max_batch_size` alone is added as a
  // position.
  [[nodiscard]] Result<> copy_records(record::Batch batch);
  // At least one offset must have been added.
  [[nodiscard]] Buffer finish_batch() { return builder_.finish_batch(); }

 private:
  void add_record(const record::Record& original);

  Options options_;
  std::span<const DeadLetterRange> ranges_;
  Offset next_offset_;
  bool is_full_ = false;
  record::BatchBuilder builder_;
  Buffer scratch_;
};

}  // namespace mq::coordinator
