#include "mirror/record_copier.h"

namespace mq::mirror {
namespace {

// The cost of a read grows with its number of partitions, most of which it would not reach.
constexpr std::size_t max_partitions_per_read = 256;
constexpr ReadLimits copy_read_limits{.total_bytes = 2 << 20, .partition_bytes = 2 << 20};
// How long the source may return no records although it has some, as a throttling broker does.
constexpr Duration empty_read_timeout = 60s;

}  // namespace

Task<Result<>> RecordCopier::copy_records(EpochOffsets& positions, const LogRanges& ranges,
                                          std::function<bool()> should_stop) {
  write_result_ = {};
  Result<> read_result = co_await read_and_write(positions, ranges, should_stop);
  while (pending_write_count_ > 0) co_await write_completed_.wait();
  co_return write_result_ ? read_result : write_result_;
}

Task<Result<>> RecordCopier::read_and_write(EpochOffsets& positions, const LogRanges& ranges,
                                            const std::function<bool()>& should_stop) {
  EpochOffsets waiting_positions;
  Chunks log_start_changes;
  for (const auto& [partition, range] : ranges) {
    const auto [offset, epoch] = positions.at(partition);
    if (offset < range.stable_end) {
      waiting_positions[partition] = {offset, epoch};
    } else if (range.start > std::max(written_log_starts_[partition], Offset(0))) {
      log_start_changes.push_back({partition, offset, offset, range.start, epoch});
    }
  }
  if (!log_start_changes.empty()) co_await start_write(std::move(log_start_changes));

  async::Backoff backoff;
  EpochOffsets unfinished_positions;
  for (Instant last_read_time = scope_.now(); write_result_;) {
    while (!waiting_positions.empty() && unfinished_positions.size() < max_partitions_per_read)
      unfinished_positions.insert(waiting_positions.extract(waiting_positions.begin()));
    if (unfinished_positions.empty()) break;
    MQ_AWAIT(chunks, source_.read_chunks(unfinished_positions, copy_read_limits));
    for (const Chunk& chunk : *chunks) {
      client::OffsetAndEpoch& position = positions.at(chunk.partition);
      position = {chunk.end, std::max(position.epoch, chunk.epoch)};
      unfinished_positions[chunk.partition] = position;
      if (chunk.end >= ranges.at(chunk.partition).stable_end) unfinished_positions.erase(chunk.partition);
    }
    if (!chunks->empty()) {
      co_await start_write(std::move(*chunks));
      last_read_time = scope_.now();
      backoff.reset();
    } else if (scope_.now() - last_read_time < empty_read_timeout) {
      co_await scope_.sleep(backoff.get_next_delay());
    } else {
      const auto& [partition, position] = *unfinished_positions.begin();
      co_return make_error(ErrorCode::request_timed_out, "the source returns no records of {} from offset {}",
                           partition.to_string(), position.offset);
    }
    if (should_stop()) break;
  }
  co_return Result<>();
}

Task<> RecordCopier::start_write(Chunks chunks) {
  while (pending_write_count_ >= destination_.get_max_pending_writes()) co_await write_completed_.wait();
  if (!write_result_) co_return;
  ++pending_write_count_;
  for (const Chunk& chunk : chunks) pending_byte_count_ += chunk.batches.size();
  spawn(write_chunks(std::move(chunks)));
  while (pending_byte_count_ >= max_pending_bytes_) co_await write_completed_.wait();
}

Task<> RecordCopier::write_chunks(Chunks chunks) {
  Result<> result = co_await destination_.write_chunks(chunks);
  for (const Chunk& chunk : chunks) pending_byte_count_ -= chunk.batches.size();
  if (result) {
    for (Chunk& chunk : chunks) {
      Offset& log_start = written_log_starts_[chunk.partition];
      log_start = std::max(log_start, chunk.log_start);
      const std::size_t byte_count = std::exchange(chunk.batches, {}).size();
      on_written_(chunk, byte_count);
    }
  } else if (write_result_) {
    write_result_ = std::move(result);
  }
  --pending_write_count_;
  write_completed_.notify_all();
}

}  // namespace mq::mirror
