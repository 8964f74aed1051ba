#pragma once
#include <set>
#include <span>

#include "inspect/transaction_resolver.h"
#include "mirror/data_directories.h"
#include "record/records.h"

namespace mq::mirror {

struct ReplicaLocation {
  const DataDirectory* directory = nullptr;
  const inspect::Target* target = nullptr;

  // The result lists every file, so it is not retained for a partition that is not being read.
  [[nodiscard]] Result<inspect::Partition> open_partition() const {
    return inspect::Partition::open(directory->get_disk(), *target, directory->is_live);
  }
};

struct StoredReplica {
  ReplicaLocation location;
  Offset end;  // The end of the last batch, which may be above the checkpointed high watermark.
};

// The log of a partition, which its most complete replica defines.
struct StoredLog {
  // The replicas that end in `last_epoch`, longest first, so that each is a prefix of the first. Never empty.
  std::vector<StoredReplica> replicas;
  Offset start;            // The highest log start offset of any replica.
  Offset end;              // At least `start`.
  LeaderEpoch last_epoch;  // The leader epoch of the last batch.

  // Selects the replica that a leader election would: that with the highest last epoch, and then the longest. Fails
  // with corrupt_data if it ends in corruption, or below the high watermark that any replica has checkpointed.
  // `locations` must not be empty.
  [[nodiscard]] static Result<StoredLog> open(std::span<const ReplicaLocation> locations);
};

// Reads the committed data batches of a log, which must outlive the reader. A range that cannot be read in one replica
// is read in the next.
class CommittedBatchReader {
 public:
  // A transaction without a marker is committed if its producer is one of `committing_producers`, which are borrowed.
  CommittedBatchReader(const StoredLog& log, Offset start_offset, const std::set<ProducerId>& committing_producers)
      : log_(log), next_offset_(start_offset), committing_producers_(committing_producers) {}

  // The batch is valid until the next call, and the first one may start below `start_offset`. Returns nothing at the
  // end. Fails with corrupt_data, naming the file and the byte.
  [[nodiscard]] Result<std::optional<record::Batch>> read_next_batch();
  // Returns the offset of the first skipped batch whose transaction is undecided, or an invalid offset.
  [[nodiscard]] Offset get_first_undecided_offset() const { return first_undecided_offset_; }
  // Adds the file and the byte of the last batch to `error`.
  [[nodiscard]] std::unexpected<Error> locate_error(const Error& error) const;

 private:
  struct OpenReplica {
    OpenReplica(env::Disk& disk, inspect::Partition opened_partition, Offset first_offset);

    inspect::Partition partition;
    Offset start_offset;
    std::optional<inspect::Finding> corruption;
    inspect::PartitionBatchReader reader;
    inspect::TransactionResolver resolver;
  };

  [[nodiscard]] Result<> open_replica();
  // Returns nothing at the end of the replica, and at a transaction that only a longer replica can decide.
  [[nodiscard]] Result<std::optional<record::Batch>> read_from_replica();
  [[nodiscard]] bool is_replica_complete() const { return log_.replicas[replica_index_].end == log_.replicas[0].end; }

  const StoredLog& log_;
  Offset next_offset_;  // Every batch that ends at or below this offset has been returned or skipped.
  const std::set<ProducerId>& committing_producers_;
  std::size_t replica_index_ = 0;
  std::unique_ptr<OpenReplica> replica_;
  Offset first_undecided_offset_;
};

// Calls `visit` with each committed record of `log` from `start_offset` on.
[[nodiscard]] Result<> visit_committed_records(const StoredLog& log, Offset start_offset,
                                               const std::set<ProducerId>& committing_producers,
                                               const std::function<Result<>(const record::Record&)>& visit);

}  // namespace mq::mirror
