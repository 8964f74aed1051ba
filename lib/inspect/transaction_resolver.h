#pragma once
#include <deque>
#include <map>

#include "inspect/partition_batch_reader.h"

namespace mq::inspect {

enum class TransactionResult { committed, aborted, undecided };

struct TransactionResolution {
  TransactionResult transaction_result = TransactionResult::committed;
  bool is_marker_lost = false;  // True if the marker is corrupt, so that the result comes from the transaction indexes.
};

// Determines the result of each transaction by reading ahead to its marker, which may be in any later segment.
class TransactionResolver {
 public:
  // Beyond this many markers of other producers, the search for a marker reads the log separately.
  static constexpr std::size_t max_buffered_marker_count = 16 << 10;

  TransactionResolver(env::Disk& disk, const Partition& partition);
  TransactionResolver(const TransactionResolver&) = delete;

  // Must be called with data batches in offset order.
  [[nodiscard]] Result<TransactionResolution> resolve_transaction(record::Batch batch);
  // Returns the corrupt range with the highest offset that has been read. It may have held a marker.
  [[nodiscard]] const std::optional<InvalidByteRange>& get_last_corruption() const { return last_corruption_; }

 private:
  struct MarkerEntry {
    Offset offset;
    bool commit = false;
  };

  [[nodiscard]] Result<std::optional<MarkerEntry>> find_next_marker(record::Batch batch);
  [[nodiscard]] Result<std::optional<MarkerEntry>> find_distant_marker(record::Batch batch);
  [[nodiscard]] Result<> read_indexes();
  void record_invalid_range(const InvalidByteRange& invalid_range);

  env::Disk& disk_;
  Partition partition_;
  PartitionBatchReader lookahead_reader_;
  bool has_started_ = false;
  Offset last_invalid_offset_;
  std::optional<InvalidByteRange> last_corruption_;
  // The markers between the last resolved batch and `lookahead_reader_`. The value is true for a commit.
  std::map<std::pair<ProducerId, Offset>, bool> markers_;
  std::deque<std::pair<ProducerId, Offset>> marker_keys_;  // In offset order.
  // The results of find_distant_marker(). The value is empty if the producer has no further marker.
  std::map<ProducerId, std::optional<MarkerEntry>> distant_markers_;
  // Keyed by producer id and marker offset. Loaded only after corruption is found.
  std::optional<std::map<std::pair<ProducerId, Offset>, Offset>> abort_starts_;
};

}  // namespace mq::inspect
