#include "broker/share/share_session.h"

namespace mq::broker {
namespace {

constexpr std::int64_t max_share_session_partitions = 250'000;

}  // namespace

Result<std::shared_ptr<ShareSession>> ShareSession::open(SharePartitionManager& manager, std::int64_t max_session_count,
                                                         std::string group, std::string member,
                                                         coordinator::LockOwner owner) {
  if (++manager.session_count <= max_session_count)
    return std::make_shared<ShareSession>(manager, std::move(group), std::move(member), owner);
  --manager.session_count;
  return make_error(ErrorCode::share_session_limit_reached, "the broker has group.share.max.share.sessions={} sessions",
                    max_session_count);
}

void ShareSession::close() {
  if (std::exchange(is_closed_, true)) return;
  for (const auto& [id, partition] : partitions) {
    if (partition.runtime) partition.runtime->release_locks(owner);
  }
  manager_.session_partition_count -= std::ssize(partitions);
  --manager_.session_count;
  partitions.clear();
}

Result<> ShareSession::add_partition(metadata::PartitionId partition) {
  if (!partitions.contains(partition) && ++manager_.session_partition_count > max_share_session_partitions) {
    --manager_.session_partition_count;
    return make_error(ErrorCode::share_session_limit_reached, "the broker's share sessions have {} partitions",
                      max_share_session_partitions);
  }
  partitions[partition].is_fetched = true;
  return {};
}

void ShareSession::erase_unused_partitions() {
  manager_.session_partition_count -= std::erase_if(partitions, [&](const auto& entry) {
    const Partition& partition = entry.second;
    return !partition.is_fetched && !(partition.runtime && partition.runtime->has_locks(owner));
  });
}

}  // namespace mq::broker
