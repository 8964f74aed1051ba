#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "coordinator/share/share_partition.h"
#include "replication/replica_manager.h"

namespace mq::broker {

// One attempt to acquire records of one partition.
struct ShareRead {
  const metadata::Topic* topic = nullptr;
  std::size_t max_bytes = 0;
  bool min_one_batch = false;
  Instant request_time;  // When the request arrived.
  int cache_miss_count = 0;
  std::shared_ptr<replication::Watcher> watcher;  // If nothing is acquired, it is notified when a retry may succeed.
  coordinator::Acquisition acquisition;

  env::FileSlice batches;  // The batches that hold the acquired records.
  std::function<void()> read_ahead;
  std::vector<env::DeferredRead> deferred_reads;  // If not empty, the caller must prefetch them and retry.
  std::optional<Instant> blocking_lock_time;      // See SharePartition::find_blocking_lock_time().
  bool is_preparing = false;  // The partition's state is being loaded or confirmed, which usually takes milliseconds.
  bool should_retry = false;  // Nothing was acquired, but unread batches remain.
};

// Offers the batches of a log to a SharePartition. It reads only their headers, and never blocks on the disk.
class ShareLogReader {
 public:
  ShareLogReader(replication::ReplicaManager& replicas, const replication::Replica& replica, LeaderEpoch epoch)
      : replicas_(replicas), replica_(replica), epoch_(epoch) {}

  [[nodiscard]] Result<> acquire_records(coordinator::SharePartition& state, bool is_read_committed, ShareRead& read);

 private:
  [[nodiscard]] Result<> offer_batches(coordinator::SharePartition& state, Offset fetch_offset,
                                       const replication::LogReadInfo& read_info, ShareRead& read);

  replication::ReplicaManager& replicas_;
  const replication::Replica& replica_;
  LeaderEpoch epoch_;
  // The averages of the last read, which size the next one.
  std::size_t record_size_ = 1024;
  std::size_t batch_size_ = 0;
};

}  // namespace mq::broker
