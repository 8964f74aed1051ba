#include "mirror/stored_log.h"

#include <ranges>
#include <tuple>

#include "base/diagnostics.h"
#include "base/text.h"
#include "record/records.h"

namespace mq::mirror {
namespace {

std::function<void(const inspect::InvalidByteRange&)> store_first_corruption(std::optional<inspect::Finding>& finding) {
  return [&finding](const inspect::InvalidByteRange& range) {
    if (!range.is_torn && !finding) finding = range.finding;
  };
}

std::unexpected<Error> make_corruption_error(const inspect::Finding& finding) {
  return make_error(ErrorCode::corrupt_data, "{}", finding.to_string());
}

std::unexpected<Error> make_deleted_segment_error(const inspect::Partition& partition) {
  return make_error(ErrorCode::io_error, "the running broker has deleted a segment of {}; run the command again",
                    quote(partition.directory));
}

Offset get_start_offset(const inspect::Partition& partition) {
  return std::max(partition.log_start, partition.segments.empty() ? Offset(0) : partition.segments.front().base);
}

struct ReplicaSummary {
  StoredReplica replica;
  Offset start;
  Offset high_watermark;
  LeaderEpoch last_epoch;
  env::Path last_path;
  std::optional<inspect::Finding> tail_corruption;  // No valid batch follows it.
};

Result<ReplicaSummary> summarize_replica(const ReplicaLocation& location) {
  env::Disk& disk = location.directory->get_disk();
  const inspect::Partition partition = MQ_TRY(location.open_partition());
  const bool has_segments = !partition.segments.empty();
  ReplicaSummary summary{
      .replica = {location, has_segments ? partition.segments.back().base : Offset(0)},
      .start = get_start_offset(partition),
      .high_watermark = location.directory->is_mq ? partition.durable_end : location.target->checkpoint.high_watermark,
      .last_path = has_segments ? partition.segments.back().log : partition.directory};
  for (const storage::EpochStart& entry : partition.read_leader_epochs(disk)) {
    if (entry.start < summary.replica.end) summary.last_epoch = entry.epoch;
  }
  inspect::PartitionBatchReader reader(disk, partition, store_first_corruption(summary.tail_corruption));
  MQ_TRY(reader.seek_to_offset(Offset(std::numeric_limits<std::int64_t>::max())));
  while (const auto batch = MQ_TRY(reader.read_next_batch())) {
    summary.replica.end = batch->get_end_offset();
    summary.last_epoch = batch->get_leader_epoch();
    summary.tail_corruption.reset();
  }
  return summary;
}

}  // namespace

Result<StoredLog> StoredLog::open(std::span<const ReplicaLocation> locations) {
  std::vector<ReplicaSummary> summaries;
  summaries.reserve(locations.size());
  for (const ReplicaLocation& location : locations) summaries.push_back(MQ_TRY(summarize_replica(location)));
  std::ranges::stable_sort(summaries, std::greater(), [](const ReplicaSummary& summary) {
    return std::tuple(summary.last_epoch, summary.replica.end, !summary.tail_corruption);
  });
  const ReplicaSummary& best = summaries.front();
  if (best.tail_corruption) return make_corruption_error(*best.tail_corruption);
  StoredLog log{.start = Offset(0), .last_epoch = best.last_epoch};
  Offset high_watermark;
  for (const ReplicaSummary& summary : summaries) {
    log.start = std::max(log.start, summary.start);
    high_watermark = std::max(high_watermark, summary.high_watermark);
    if (summary.last_epoch == best.last_epoch) log.replicas.push_back(summary.replica);
  }
  log.end = std::max(best.replica.end, log.start);
  if (log.end >= high_watermark) return log;
  return make_corruption_error(
      {inspect::Severity::corruption, best.last_path,
       best.replica.location.directory->get_disk().get_file_size(best.last_path).value_or(0),
       fmt::format("expected records up to the checkpointed high watermark {}, found the end of the log at offset {}",
                   high_watermark, log.end)});
}

CommittedBatchReader::OpenReplica::OpenReplica(env::Disk& disk, inspect::Partition opened_partition,
                                               Offset first_offset)
    : partition(std::move(opened_partition)),
      start_offset(first_offset),
      reader(disk, partition, store_first_corruption(corruption)),
      resolver(disk, partition) {}

Result<> CommittedBatchReader::open_replica() {
  const ReplicaLocation& location = log_.replicas[replica_index_].location;
  inspect::Partition partition = MQ_TRY(location.open_partition());
  if (partition.is_live_partition && get_start_offset(partition) > std::max(next_offset_, log_.start))
    return make_deleted_segment_error(partition);
  replica_ = std::make_unique<OpenReplica>(location.directory->get_disk(), std::move(partition), next_offset_);
  MQ_TRY(replica_->reader.seek_to_offset(next_offset_));
  return {};
}

Result<std::optional<record::Batch>> CommittedBatchReader::read_from_replica() {
  if (!replica_) MQ_TRY(open_replica());
  const Offset end_offset = log_.replicas[replica_index_].end;
  while (next_offset_ < end_offset) {
    const auto batch = MQ_TRY(replica_->reader.read_next_batch());
    // Corruption that a batch at or below `start_offset` follows has none of the requested records.
    if (batch && batch->get_base_offset() <= replica_->start_offset) replica_->corruption.reset();
    if (replica_->corruption) return make_corruption_error(*replica_->corruption);
    if (replica_->reader.has_missing_segment()) return make_deleted_segment_error(replica_->partition);
    if (!batch || batch->get_base_offset() >= end_offset) break;
    if (batch->get_end_offset() <= next_offset_) continue;

    if (batch->is_control()) {
      next_offset_ = batch->get_end_offset();
      continue;
    }
    auto result = MQ_TRY(replica_->resolver.resolve_transaction(*batch)).transaction_result;
    // The marker may have been lost, and a wrong result would stay in the destination when the copy is resumed.
    if (const auto& corruption = replica_->resolver.get_last_corruption();
        corruption && corruption->offset >= batch->get_end_offset())
      return make_corruption_error(corruption->finding);
    if (result == inspect::TransactionResult::undecided) {
      if (!is_replica_complete()) break;
      if (committing_producers_.contains(batch->get_producer_id())) {
        result = inspect::TransactionResult::committed;
      } else if (!first_undecided_offset_.is_valid()) {
        first_undecided_offset_ = batch->get_base_offset();
      }
    }
    next_offset_ = batch->get_end_offset();
    if (result == inspect::TransactionResult::committed) return batch;
  }
  return std::nullopt;
}

Result<std::optional<record::Batch>> CommittedBatchReader::read_next_batch() {
  std::optional<Error> first_error;
  for (std::size_t failed_replica_count = 0; failed_replica_count < log_.replicas.size(); ++failed_replica_count) {
    const Offset previous_offset = next_offset_;
    const auto batch = read_from_replica();
    if (batch && (*batch || is_replica_complete())) {
      if (first_error) print_diagnostic(first_error->message + "; reading another replica instead");
      return batch;
    }
    if (next_offset_ > previous_offset) failed_replica_count = 0;
    if (!batch && !first_error) first_error = batch.error();
    replica_.reset();
    replica_index_ = (replica_index_ + 1) % log_.replicas.size();
  }
  return make_error(std::move(*first_error));
}

std::unexpected<Error> CommittedBatchReader::locate_error(const Error& error) const {
  return make_corruption_error({inspect::Severity::corruption, replica_->reader.get_file_path(),
                                replica_->reader.get_position(), error.message});
}

Result<> visit_committed_records(const StoredLog& log, Offset start_offset,
                                 const std::set<ProducerId>& committing_producers,
                                 const std::function<Result<>(const record::Record&)>& visit) {
  CommittedBatchReader reader(log, start_offset, committing_producers);
  Buffer scratch;
  while (const auto batch = MQ_TRY(reader.read_next_batch())) {
    Result<> visit_result;
    const Result<> read_result = record::for_each_record(*batch, scratch, [&](const record::Record& record) {
      if (visit_result && record.offset >= start_offset) visit_result = visit(record);
    });
    if (!read_result) return reader.locate_error(read_result.error());
    if (!visit_result) return reader.locate_error(visit_result.error());
  }
  return {};
}

}  // namespace mq::mirror
