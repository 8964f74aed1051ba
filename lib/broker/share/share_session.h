#pragma once
#include <map>
#include <memory>
#include <string>

#include "broker/share/share_partition_manager.h"

namespace mq::broker {

// The partitions from which one member fetches on this broker. A session belongs to one connection, is confined to its
// loop, and owns the member's acquisition locks.
class ShareSession {
 public:
  struct Partition {
    std::shared_ptr<SharePartitionRuntime> runtime;
    bool is_fetched = false;  // Otherwise the entry remains only while the session has locks in the partition.
  };

  // `owner` must be unique among this broker's open sessions.
  [[nodiscard]] static Result<std::shared_ptr<ShareSession>> open(SharePartitionManager& manager,
                                                                  std::int64_t max_session_count, std::string group,
                                                                  std::string member, coordinator::LockOwner owner);
  ShareSession(SharePartitionManager& manager, std::string group_id, std::string member_id,
               coordinator::LockOwner lock_owner)
      : group(std::move(group_id)), member(std::move(member_id)), owner(lock_owner), manager_(manager) {}

  // Releases the locks. It may be called repeatedly.
  void close();
  [[nodiscard]] bool is_closed() const { return is_closed_; }

  // Fails with share_session_limit_reached if the broker's sessions have too many partitions.
  [[nodiscard]] Result<> add_partition(metadata::PartitionId partition);
  void erase_unused_partitions();

  const std::string group;
  const std::string member;
  const coordinator::LockOwner owner;
  std::int32_t next_epoch = 1;
  std::map<metadata::PartitionId, Partition> partitions;
  metadata::PartitionId last_served_partition;  // The next fetch starts after it, so that no partition starves.

 private:
  SharePartitionManager& manager_;
  bool is_closed_ = false;
};

}  // namespace mq::broker
