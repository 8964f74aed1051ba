#include "sim/cluster/checker.h"

#include "record/records.h"

namespace mq::sim {
namespace {

using replication::LogOffsetSnapshot;
using replication::Replica;

// Returns nullopt if `replica` is offline or a disk read fails.
std::optional<Entries> read_range(Replica& replica, Offset start_offset, Offset end_offset) {
  const auto read_result =
      replica.inspect_log(Replica::Role::any, {}, [&](storage::Log& log, const LogOffsetSnapshot&) -> Result<Entries> {
        Entries entries;
        for (Offset next_offset = start_offset; next_offset < end_offset;) {
          const storage::Slice slice = MQ_TRY(log.read(next_offset, end_offset, 1 << 20, true));
          if (slice.bytes.size == 0) break;
          std::string bytes(slice.bytes.size, '\0');
          MQ_TRY(slice.bytes.file->read(slice.bytes.position, bytes));
          entries.merge(parse_entries(bytes));
          next_offset = slice.end;
        }
        entries.erase(entries.begin(), entries.lower_bound(start_offset));
        return entries;
      });
  return read_result ? std::optional(*read_result) : std::nullopt;
}

bool is_leader_replica(Replica& replica) {
  return replica
      .inspect_log(Replica::Role::leader, {}, [](storage::Log&, const LogOffsetSnapshot&) { return Result<>(); })
      .has_value();
}

// A log fails as soon as its sync does, one step before its replica goes offline.
bool is_serving(Replica& replica) {
  const auto check_log = [](storage::Log& log, const LogOffsetSnapshot&) { return Result<bool>(!log.has_failed()); };
  return replica.inspect_log(Replica::Role::any, {}, check_log).value_or(false);
}

// Returns the latest committed value of each key, as a consumer that reads from the start would compute it.
std::map<std::string, std::string> compute_latest_values(const Entries& entries) {
  std::map<std::string, std::string> values;
  std::map<ProducerId, std::vector<const Entry*>> open_transactions;
  std::set<const Entry*> aborted_entries;
  for (const auto& [offset, entry] : entries) {
    if (!entry.is_control) {
      open_transactions[entry.producer].push_back(&entry);
    } else if (const auto transaction = std::exchange(open_transactions[entry.producer], {}); entry.key->back() == 0) {
      aborted_entries.insert(transaction.begin(), transaction.end());
    }
  }
  for (const auto& [offset, entry] : entries) {
    if (entry.is_control || aborted_entries.contains(&entry)) continue;
    values.erase(*entry.key);
    if (entry.value) values[*entry.key] = *entry.value;
  }
  return values;
}

}  // namespace

Entries parse_entries(std::string_view bytes) {
  Entries entries;
  Buffer scratch;
  for (record::BatchReader batches(bytes); const auto batch = batches.read_next_batch();) {
    const auto add_entry = [&](const record::Record& record) {
      entries[record.offset] = {std::optional<std::string>(record.key), std::optional<std::string>(record.value),
                                batch->get_producer_id(), batch->is_control()};
    };
    // No record compares equal to this entry, so corruption is detected wherever it is read.
    if (!batch->is_crc_valid() || !record::for_each_record(*batch, scratch, add_entry)) {
      entries[batch->get_last_offset()] = {"corrupt", std::string(batch->get_bytes())};
    }
  }
  return entries;
}

InvariantChecker::InvariantChecker(Cluster& cluster) : cluster_(cluster) {
  cluster.after_step = [this](NodeId node) { after_step(node); };
}

std::vector<TopicPartition> InvariantChecker::list_watched_partitions() const {
  std::vector<TopicPartition> topic_partitions;
  topic_partitions.reserve(partitions_.size());
  for (const auto& [name, partition_state] : partitions_) topic_partitions.push_back(name);
  return topic_partitions;
}

void InvariantChecker::check_client_result(const TopicPartition& name, Offset offset, const Entry& entry) {
  PartitionState& partition_state = partitions_.at(name);
  if (offset >= partition_state.end && offset < partition_state.unreadable_end) {
    partition_state.deferred_results.emplace_back(offset, entry);
    return;
  }
  const Entries& entries = partition_state.committed_entries;
  if (const auto committed_entry = entries.find(offset);
      committed_entry == entries.end() || committed_entry->second != entry) {
    report_violation(
        fmt::format("a client received {}@{}, which differs from the committed record", name.to_string(), offset));
  }
}

void InvariantChecker::after_step(NodeId node) {
  require_invariant(!violation_, "{}", violation_.value_or(""));
  for (auto& [name, partition_state] : partitions_) {
    ReplicaState& replica_state = partition_state.replicas[node];
    auto replica = replica_state.replica.lock();
    if (!replica || cluster_.get_node(node)->get_replicas().find(replica->get_id()) != replica) {
      replica = cluster_.find_replica(node, name);
      replica_state = {replica};
    }
    if (replica) check_replica(node, name, partition_state, *replica);
  }
}

void InvariantChecker::check_replica(NodeId node, const TopicPartition& name, PartitionState& partition_state,
                                     Replica& replica) {
  ReplicaState& replica_state = partition_state.replicas[node];
  const LogOffsetSnapshot offsets = replica.get_offsets();
  const bool is_leader = offsets.epoch >= partition_state.epoch && offsets.epoch != replica_state.last_leader_epoch &&
                         is_leader_replica(replica);
  if (is_leader) {
    require_invariant(offsets.log_end >= partition_state.end,
                      "node {} leads {} with a log that ends at {}, but {} is committed", node, name.to_string(),
                      offsets.log_end, partition_state.end);
    if (const auto stored_entries = read_range(replica, offsets.log_start, partition_state.end)) {
      check_range(node, name, partition_state, *stored_entries, offsets.log_start, partition_state.end);
      replica_state.last_leader_epoch = offsets.epoch;
    }
  }

  if (offsets.high_watermark < replica_state.checked_end_offset) {
    require_invariant(offsets.log_start == offsets.log_end && !is_leader_replica(replica),
                      "node {} has truncated {} below the committed offset", node, name.to_string());
    replica_state.checked_end_offset = {};
  }
  const Offset start_offset = std::max(replica_state.checked_end_offset, offsets.log_start);
  if (offsets.high_watermark <= start_offset) return;
  const auto stored_entries = read_range(replica, start_offset, offsets.high_watermark);
  if (!stored_entries) {
    partition_state.unreadable_end = std::max(partition_state.unreadable_end, offsets.high_watermark);
    return;
  }
  check_range(node, name, partition_state, *stored_entries, start_offset,
              std::min(partition_state.end, offsets.high_watermark));
  replica_state.checked_end_offset = offsets.high_watermark;
  if (offsets.high_watermark <= partition_state.end) return;
  partition_state.committed_entries.insert(stored_entries->lower_bound(partition_state.end), stored_entries->end());
  partition_state.end = offsets.high_watermark;
  partition_state.epoch = std::max(partition_state.epoch, offsets.epoch);
  for (const auto& [offset, entry] : std::exchange(partition_state.deferred_results, {}))
    check_client_result(name, offset, entry);
}

void InvariantChecker::check_range(NodeId node, const TopicPartition& name, const PartitionState& partition_state,
                                   const Entries& stored_entries, Offset start_offset, Offset end_offset) {
  for (Offset offset = start_offset; offset < end_offset; offset = offset + 1) {
    const auto actual_entry = stored_entries.find(offset);
    const auto expected_entry = partition_state.committed_entries.find(offset);
    const bool is_valid = actual_entry == stored_entries.end()
                              ? partition_state.retention_policy != RetentionPolicy::everything
                              : expected_entry != partition_state.committed_entries.end() &&
                                    actual_entry->second == expected_entry->second;
    require_invariant(is_valid, "node {} lacks the committed record at {}@{}", node, name.to_string(), offset);
  }
}

bool InvariantChecker::has_converged(std::string& reason) {
  for (const auto& [name, partition_state] : partitions_) {
    const auto partition = cluster_.find_partition(name);
    reason = fmt::format("{} lacks in-sync replicas", name.to_string());
    if (!partition || partition->isr.size() != partition->replicas.size()) return false;
    for (const NodeId node : partition->replicas) {
      const auto replica = cluster_.find_replica(node, name);
      reason = fmt::format("node {} is not at the end of {}", node, name.to_string());
      if (!replica || replica->get_offsets().log_end != partition_state.end ||
          replica->get_offsets().last_stable != partition_state.end) {
        return false;
      }
      reason = fmt::format("node {} cannot serve {}", node, name.to_string());
      if (!is_serving(*replica)) return false;
    }
  }
  return true;
}

void InvariantChecker::check_final_state() {
  require_invariant(!violation_, "{}", violation_.value_or(""));
  for (const auto& [name, partition_state] : partitions_) {
    require_invariant(partition_state.deferred_results.empty(), "a client received a record that {} has lost",
                      name.to_string());
    const metadata::Partition partition = *cluster_.find_partition(name);
    for (const NodeId node : partition.replicas) {
      const auto replica = cluster_.find_replica(node, name);
      const Offset log_start_offset = replica->get_offsets().log_start;
      const auto stored_entries = read_range(*replica, log_start_offset, partition_state.end);
      require_invariant(stored_entries.has_value(), "node {} cannot read {}", node, name.to_string());
      check_range(node, name, partition_state, *stored_entries, log_start_offset, partition_state.end);
      const storage::LogConfig config = replica->get_config()->log;
      require_invariant(log_start_offset == Offset(0) || (config.is_delete_enabled && config.retention_time < 1h),
                        "node {} has dropped the start of {}", node, name.to_string());
      require_invariant(
          partition_state.retention_policy == RetentionPolicy::everything ||
              compute_latest_values(*stored_entries) == compute_latest_values(partition_state.committed_entries),
          "on node {}, {} has lost a key's latest value or restored a deleted key", node, name.to_string());
    }
  }
}

}  // namespace mq::sim
