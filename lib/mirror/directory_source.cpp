#include "mirror/directory_source.h"

#include "async/await.h"
#include "mirror/chunk_builder.h"

namespace mq::mirror {
namespace {

// The batch that reaches a chunk's limit usually fits in this much more capacity.
constexpr std::size_t spare_chunk_capacity = 1 << 20;

}  // namespace

Task<Result<std::vector<Topic>>> DirectorySource::list_topics() {
  co_return co_await async::run_on_executor(loop_, *thread_, [&] { return catalog_->list_topics(); });
}

Task<Result<Configs>> DirectorySource::read_configs(std::string topic) {
  co_return co_await async::run_on_executor(loop_, *thread_, [&] { return catalog_->get_configs(topic); });
}

Task<Result<LogRanges>> DirectorySource::list_ranges(std::vector<TopicPartition> partitions) {
  const auto open_logs = [&]() -> Result<LogRanges> {
    LogRanges ranges;
    for (const TopicPartition& partition : partitions) {
      const StoredLog* log = MQ_TRY(catalog_->get_log(partition));
      ranges[partition] = {log->start, log->end, log->end, log->last_epoch};
    }
    return ranges;
  };
  co_return co_await async::run_on_executor(loop_, *thread_, open_logs);
}

Task<Result<Offsets>> DirectorySource::find_truncations(EpochOffsets positions) {
  const auto compare_epochs = [&]() -> Result<Offsets> {
    Offsets truncations;
    for (const auto& [partition, position] : positions) {
      const StoredLog* log = MQ_TRY(catalog_->get_log(partition));
      if (!position.epoch.is_valid() || position.epoch >= log->last_epoch) continue;
      const ReplicaLocation& location = log->replicas.front().location;
      const std::vector<storage::EpochStart> epochs =
          MQ_TRY(location.open_partition()).read_leader_epochs(location.directory->get_disk());
      const auto next_epoch = std::ranges::upper_bound(epochs, position.epoch, {}, &storage::EpochStart::epoch);
      if (next_epoch != epochs.end() && next_epoch->start < position.offset) truncations[partition] = next_epoch->start;
    }
    return truncations;
  };
  co_return co_await async::run_on_executor(loop_, *thread_, compare_epochs);
}

Result<Chunk> DirectorySource::read_chunk(const TopicPartition& partition, Offset position, std::size_t max_bytes) {
  const StoredLog& log = *MQ_TRY(catalog_->get_log(partition));
  ChunkBuilder builder(partition, position, log.start, max_bytes + spare_chunk_capacity);
  if (!reader_ || reader_position_ != std::pair(partition, position))
    reader_.emplace(log, builder.get_end(), catalog_->get_committing_producers());
  reader_position_ = {};
  while (builder.size() < max_bytes && builder.get_end() < log.end) {
    const auto batch = MQ_TRY(reader_->read_next_batch());
    if (!batch) {
      builder.skip_to(log.end);
    } else if (const auto add_result = builder.add_batch(*batch); !add_result) {
      return reader_->locate_error(add_result.error());
    }
  }
  const Offset offset = reader_->get_first_undecided_offset();
  if (offset.is_valid()) {
    if (log.replicas.front().location.directory->is_live) {
      return make_error(ErrorCode::io_error,
                        "{} has an open transaction at offset {} and a running broker; give its address as the source",
                        partition.to_string(), offset);
    }
    notices_.print_once(fmt::format("{}: not copying the records of transactions that were still open, from offset {}",
                                    partition.to_string(), offset));
  }
  reader_position_ = {partition, builder.get_end()};
  Chunk chunk = std::move(builder).finish_chunk(log.last_epoch);
  chunk.undecided_offset = offset;
  if (offset.is_valid()) chunk.undecided_distance = log.end - offset;
  return chunk;
}

Task<Result<Chunks>> DirectorySource::read_chunks(EpochOffsets positions, ReadLimits limits) {
  const auto read_partitions = [&]() -> Result<Chunks> {
    Chunks chunks;
    std::size_t byte_count = 0;
    for (const auto& [partition, position] : positions) {
      if (byte_count >= limits.total_bytes) break;
      Chunk chunk = MQ_TRY(
          read_chunk(partition, position.offset, std::min(limits.partition_bytes, limits.total_bytes - byte_count)));
      byte_count += chunk.batches.size();
      if (chunk.end > chunk.start) chunks.push_back(std::move(chunk));
    }
    return chunks;
  };
  co_return co_await async::run_on_executor(loop_, *thread_, read_partitions);
}

Task<Result<GroupCommits>> DirectorySource::read_commits() {
  co_return co_await async::run_on_executor(loop_, *thread_, [&] { return catalog_->read_commits(); });
}

Task<Result<std::vector<security::Acl>>> DirectorySource::read_acls() {
  const auto get_acls = [&]() -> Result<std::vector<security::Acl>> {
    if (catalog_->get_metadata()) return catalog_->get_metadata()->acls;
    return make_error(ErrorCode::not_found, "the source has no metadata log, so its ACLs are unknown");
  };
  co_return co_await async::run_on_executor(loop_, *thread_, get_acls);
}

}  // namespace mq::mirror
