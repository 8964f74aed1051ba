#pragma once
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "env/disk.h"
#include "metadata/image.h"

namespace mq::replication {

// The replica status that the heartbeat reports. Each list is sorted.
struct ReplicaStatus {
  std::vector<metadata::PartitionId> offline_replicas;
  std::vector<metadata::PartitionId> unwritable_replicas;
  std::vector<metadata::PartitionId> lost_replicas;  // Replicas that are offline because their files were removed.
  std::int64_t generation = 0;
  std::vector<metadata::Alert> alerts;
};

// The replicas and directories of a broker that need an operator. Thread-safe, and may be called under a replica's
// lock.
class ReplicaFaults {
 public:
  explicit ReplicaFaults(std::function<void()> on_change) : on_change_(std::move(on_change)) {}

  [[nodiscard]] ReplicaStatus get_status(std::int64_t generation) const;
  // Returns nothing if the replica is not offline.
  [[nodiscard]] std::optional<std::string> find_offline_reason(metadata::PartitionId id) const;

  void set_offline(metadata::PartitionId id, std::string reason);
  void set_lost(metadata::PartitionId id);
  void set_write_error(metadata::PartitionId id, std::string reason);
  void clear_write_error(metadata::PartitionId id);
  void clear_faults(metadata::PartitionId id);
  void set_stray_directories(std::vector<env::Path> paths);

 private:
  const std::function<void()> on_change_;
  mutable std::mutex mutex_;
  std::map<metadata::PartitionId, std::string> offline_reasons_;
  std::map<metadata::PartitionId, std::string> write_errors_;
  std::set<metadata::PartitionId> lost_partitions_;
  std::vector<env::Path> stray_directories_;
};

}  // namespace mq::replication
