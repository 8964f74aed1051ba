#pragma once
#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "storage/checkpoint.h"

namespace mq::storage {

struct LogAppendInfo {
  Offset base;
  Offset end;                 // Exclusive.
  bool is_duplicate = false;  // If true, nothing was written, and the offsets belong to the original batch.
};

struct ProducerSummary {
  ProducerId id;
  ProducerEpoch epoch = -1;
  std::int32_t last_sequence = -1;
  Timestamp last_timestamp = -1;  // Measured by the broker's clock.
  std::int32_t coordinator_epoch = -1;
  Offset transaction_start;  // The first offset of the producer's open transaction, if any.
  Offset last_offset;        // The last offset of the producer's last data batch in `epoch`, if any.
  Offset last_marker;        // Invalid if no marker was written since the log was opened or truncated.
};

// The state of idempotent and transactional producers, derived from a log's batches.
class ProducerStateManager {
 public:
  ProducerStateManager() = default;
  explicit ProducerStateManager(const std::vector<ProducerEntry>& entries);
  [[nodiscard]] std::vector<ProducerEntry> get_entries() const;
  [[nodiscard]] bool empty() const { return producers_.empty(); }

  // Checks whether a leader may append `batch`. For a duplicate, returns the offsets of the original batch.
  [[nodiscard]] Result<std::optional<LogAppendInfo>> validate_batch(record::Batch batch, int transaction_version) const;
  // Applies an appended batch without validation. Returns the transaction that it aborts, if any.
  std::optional<AbortedTransaction> apply_batch(record::Batch batch, Timestamp now);

  // The first offset of the oldest transaction that is open, or whose marker is not below `high_watermark`.
  [[nodiscard]] Offset get_last_stable_offset(Offset high_watermark) const;
  void on_high_watermark(Offset high_watermark);
  // Removes producers without an open transaction whose last append precedes `expiry_time`. Returns true if there were
  // any.
  bool remove_expired_producers(Timestamp expiry_time);
  // Calls adjust(time, offset) with the time and offset of each producer's last batch or marker.
  void adjust_timestamps(auto adjust) {
    for (auto& [id, producer] : producers_) {
      adjust(producer.last_append_time, std::max(producer.batches[0].last_offset, producer.last_marker));
    }
  }

  [[nodiscard]] std::optional<ProducerSummary> find(ProducerId id) const;
  [[nodiscard]] std::vector<ProducerSummary> get_summaries() const;

  std::vector<UnreplicatedTransaction> unreplicated_transactions;  // In the order of their markers.

 private:
  // The maximum number of in-flight requests of an idempotent producer.
  static constexpr std::size_t retained_batch_count = 5;

  struct BatchMetadata {
    Offset last_offset;
    std::int32_t last_sequence = -1;
    std::int32_t offset_delta = 0;
  };
  struct Producer {
    ProducerEpoch epoch = -1;
    std::int32_t coordinator_epoch = -1;
    Timestamp last_append_time = -1;
    Offset transaction_start;
    Offset last_marker;
    std::array<BatchMetadata, retained_batch_count> batches;  // Newest first.

    void add_batch(BatchMetadata batch);
    [[nodiscard]] ProducerSummary get_summary(ProducerId id) const;
    [[nodiscard]] Result<> check_marker(record::Batch batch, int transaction_version) const;
    [[nodiscard]] Result<std::optional<LogAppendInfo>> check_data(record::Batch batch, int transaction_version) const;
  };

  std::map<ProducerId, Producer> producers_;
  std::set<Offset> open_transaction_offsets_;  // The first offset of each open transaction.
};

// Returns the entries of the batches below `start_offset`, without their open transactions.
[[nodiscard]] std::vector<ProducerEntry> select_producers_before(std::vector<ProducerEntry> entries,
                                                                 Offset start_offset);

}  // namespace mq::storage
