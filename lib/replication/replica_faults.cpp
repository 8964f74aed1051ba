#include "replication/replica_faults.h"

#include <ranges>

#include "base/log.h"
#include "base/text.h"

namespace mq::replication {
namespace {

using metadata::PartitionId;

std::string summarize_reasons(std::string_view first_reason, std::size_t reason_count) {
  return reason_count == 1 ? std::string(first_reason)
                           : fmt::format("{} (and {} more)", first_reason, reason_count - 1);
}

}  // namespace

ReplicaStatus ReplicaFaults::get_status(std::int64_t generation) const {
  const std::lock_guard lock(mutex_);
  ReplicaStatus status{.offline_replicas = {std::from_range, offline_reasons_ | std::views::keys},
                       .unwritable_replicas = {std::from_range, write_errors_ | std::views::keys},
                       .lost_replicas = {std::from_range, lost_partitions_},
                       .generation = generation};
  if (!offline_reasons_.empty())
    status.alerts.emplace_back("replica_offline",
                               summarize_reasons(offline_reasons_.begin()->second, offline_reasons_.size()));
  if (!write_errors_.empty()) {
    status.alerts.emplace_back("replica_unwritable",
                               summarize_reasons(write_errors_.begin()->second, write_errors_.size()));
  }
  if (!stray_directories_.empty()) {
    status.alerts.emplace_back("stray_directory",
                               summarize_reasons(quote(stray_directories_.front()), stray_directories_.size()) +
                                   " holds records of no known partition: read them with mq dump-log, then remove it");
  }
  return status;
}

std::optional<std::string> ReplicaFaults::find_offline_reason(PartitionId id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = offline_reasons_.find(id);
  return entry == offline_reasons_.end() ? std::nullopt : std::optional(entry->second);
}

void ReplicaFaults::set_lost(PartitionId id) {
  const std::lock_guard lock(mutex_);
  if (lost_partitions_.insert(id).second) on_change_();
}

void ReplicaFaults::set_offline(PartitionId id, std::string reason) {
  const std::lock_guard lock(mutex_);
  if (offline_reasons_.contains(id)) return;
  log::error("{}", reason);
  offline_reasons_.emplace(id, std::move(reason));
  write_errors_.erase(id);
  on_change_();
}

void ReplicaFaults::set_write_error(PartitionId id, std::string reason) {
  const std::lock_guard lock(mutex_);
  log::error("{}; leadership moves if another in-sync replica can be written", reason);
  write_errors_[id] = std::move(reason);
  on_change_();
}

void ReplicaFaults::clear_faults(PartitionId id) {
  const std::lock_guard lock(mutex_);
  if (offline_reasons_.erase(id) + write_errors_.erase(id) + lost_partitions_.erase(id) > 0) on_change_();
}

void ReplicaFaults::clear_write_error(PartitionId id) {
  const std::lock_guard lock(mutex_);
  write_errors_.erase(id);
  on_change_();
}

void ReplicaFaults::set_stray_directories(std::vector<env::Path> paths) {
  const std::lock_guard lock(mutex_);
  stray_directories_ = std::move(paths);
}

}  // namespace mq::replication
