#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "config/layered_config.h"
#include "coordinator/deadlines.h"
#include "coordinator/records.h"
#include "protocol/messages/share_fetch.h"

namespace mq::coordinator {

struct SharePartitionConfig {
  Millis lock_duration = 30s;
  std::int64_t delivery_count_limit = 5;
  std::int64_t max_record_locks = 2000;
  bool is_read_committed = false;
  bool allows_renewal = true;
  bool has_dead_letter_topic = false;

  [[nodiscard]] static SharePartitionConfig from_configs(const LayeredConfig& group_configs);
};

using LockOwner = std::uint64_t;  // Identifies a share session.

// One fetch from one partition.
struct Acquisition {
  LockOwner owner = 0;
  Instant now;
  std::int64_t max_records = 0;
  std::int64_t batch_size = 0;  // An element of `records` ends at the first batch boundary after this many records.
  protocol::AcquireMode mode = protocol::AcquireMode::batch_optimized;

  std::vector<protocol::AcquiredRecords> records;
  std::int64_t record_count = 0;
  bool is_complete = false;  // No further batch may be offered.
};

// Records that have yet to be written to the dead-letter topic.
struct DeadLetterRange {
  Offset first_offset;
  Offset last_offset;
  std::int16_t delivery_count = 0;
  bool is_rejected = false;  // Otherwise the records have reached the delivery count limit.
};

// The delivery state of one partition for one share group (KIP-932). Performs no I/O and reads no clock.
//
// The state is a list of offset ranges. Adjacent finished records form one range, and new records are acquired only
// while fewer than `max_record_locks` are unfinished, so the size of the list is bounded.
class SharePartition {
 public:
  // The number of records by which a whole batch may exceed `max_record_locks`.
  static constexpr std::int64_t max_batch_excess = 20'000;

  SharePartition(const SharePartitionConfig& config, const ShareSnapshotValue& snapshot);
  void set_config(const SharePartitionConfig& config) { config_ = config; }

  // Returns the lowest offset that can be acquired, or an invalid offset while the limit on locks is reached.
  [[nodiscard]] Offset find_fetch_offset() const;
  // From find_fetch_offset() on, each offset must be passed in order to acquire_batch() or skip_offsets().
  // Returns true if any record of the batch was acquired.
  bool acquire_batch(Acquisition& acquisition, Offset first_offset, Offset last_offset);
  // Finishes offsets that have nothing to deliver: deleted or aborted records, and control batches.
  void skip_offsets(Offset first_offset, Offset last_offset);

  // Checks the order, sizes and types of `batches`.
  [[nodiscard]] static Result<> validate_acknowledgements(std::span<const protocol::AcknowledgementBatch> batches,
                                                          bool has_renewals);
  // Applies all of the validated `batches`, or none. Offsets below the start offset are ignored.
  [[nodiscard]] Result<> acknowledge_records(LockOwner owner, std::span<const protocol::AcknowledgementBatch> batches,
                                             Instant now);
  void release_locks(LockOwner owner);
  void expire_locks(Instant now);
  [[nodiscard]] bool has_locks(LockOwner owner) const;
  // While the limit on locks stops new records, returns when `owner` last acquired or renewed one of its locks.
  [[nodiscard]] std::optional<Instant> find_blocking_lock_time(LockOwner owner) const;
  [[nodiscard]] Instant get_next_expiry() const;

  [[nodiscard]] std::vector<DeadLetterRange> get_dead_letters() const;
  void archive_dead_letters(Offset first_offset, Offset last_offset);

  // Returns true if the result of make_snapshot() may have changed since that function was last called.
  [[nodiscard]] bool has_unstored_changes() const { return has_unstored_changes_; }
  // Sets the start offset, the batches and their count. A current delivery is not counted.
  [[nodiscard]] ShareSnapshotValue make_snapshot();

 private:
  struct Status {
    DeliveryState state = DeliveryState::available;  // Every finished record is `archived`.
    bool is_rejected = false;
    std::int16_t delivery_count = 0;
    LockOwner owner = 0;
    Instant expiry = no_deadline;
    friend bool operator==(const Status&, const Status&) = default;
  };
  struct Range {
    Offset first_offset;
    Offset last_offset;
    Status status;
    [[nodiscard]] std::int64_t size() const { return last_offset - first_offset + 1; }
  };

  void append_range(Offset last_offset, const Status& status);
  [[nodiscard]] std::size_t find_range(Offset offset) const;
  std::size_t split_before(Offset offset);
  [[nodiscard]] std::span<Range> isolate_ranges(Offset first_offset, Offset last_offset);
  void merge_ranges();
  void set_state(Range& range, DeliveryState state);
  void release_range(Range& range);
  void apply_acknowledgement(Range& range, protocol::AcknowledgeType type, Instant now);
  void redeliver_records(Acquisition& acquisition, Offset first_offset, Offset last_offset);
  [[nodiscard]] Status make_lock(const Acquisition& acquisition, std::int16_t previous_delivery_count) const;
  [[nodiscard]] Result<> check_locks(LockOwner owner, const protocol::AcknowledgementBatch& batch, Instant now) const;

  SharePartitionConfig config_;
  Offset start_offset_;        // All lower offsets are finished.
  Offset end_offset_;          // No offset from here on has been acquired.
  std::vector<Range> ranges_;  // Covers the offsets from `start_offset_` to `end_offset_`, in order.
  std::int64_t unfinished_count_ = 0;
  bool has_unstored_changes_ = false;
};

// Returns the number of offsets from the start offset of `snapshot` on that are finished.
[[nodiscard]] std::int64_t count_finished_offsets(const ShareSnapshotValue& snapshot);

}  // namespace mq::coordinator
