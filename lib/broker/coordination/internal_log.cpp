#include "broker/coordination/internal_log.h"

#include <algorithm>

#include "async/await.h"
#include "env/nonblocking_read_scope.h"

namespace mq::broker {

controller::CreateTopic make_internal_topic_command(std::string_view topic, const LayeredConfig& broker_configs,
                                                    env::Clock& clock) {
  const metadata::InternalTopicConfig config = metadata::get_internal_topic_config(topic, broker_configs);
  controller::CreateTopic command{clock.generate_uuid(), std::string(topic)};
  command.partitions = config.partition_count;
  command.replication_factor = config.replication_factor.value_or(-1);
  command.configs = {{"cleanup.policy", "compact"},
                     {"compression.type", "producer"},
                     {"segment.bytes", std::to_string(config.segment_bytes)},
                     {"unclean.leader.election.enable", "false"}};
  if (config.min_isr) command.configs.push_back({"min.insync.replicas", std::to_string(*config.min_isr)});
  return command;
}

Result<Offset> replay_log(replication::Replica& replica, LeaderEpoch epoch, Offset start_offset,
                          const std::function<Result<>(record::Batch)>& replay_batch) {
  constexpr std::size_t load_chunk_size = 1 << 20;
  const replication::LogOffsetSnapshot offsets = replica.get_offsets();
  Buffer bytes;
  for (Offset next_offset = std::max(start_offset, offsets.log_start); next_offset < offsets.log_end;) {
    const auto read_chunk = [&](storage::Log& log, const auto&) {
      return log.read(next_offset, offsets.log_end, load_chunk_size, true);
    };
    const storage::Slice slice = MQ_TRY(env::run_with_prefetch(
        [&] { return replica.inspect_log(replication::Replica::Role::leader, epoch, read_chunk); }));
    if (slice.bytes.size == 0) break;
    bytes.resize(slice.bytes.size);
    bytes.resize(MQ_TRY(slice.bytes.file->read(slice.bytes.position, bytes.span())));
    record::BatchReader batch_reader(bytes.view());
    while (const auto batch = batch_reader.read_next_batch()) {
      if (!batch->is_crc_valid()) break;
      MQ_TRY(replay_batch(*batch));
      next_offset = batch->get_end_offset();
    }
    if (next_offset < slice.end)
      return make_error(ErrorCode::corrupt_data, "the batch at offset {} is corrupt", next_offset);
  }
  return offsets.log_end;
}

Task<ErrorCode> wait_until_committed(env::Loop& loop, replication::Replica& replica, LeaderEpoch epoch,
                                     Offset end_offset, Duration timeout) {
  const replication::LogOffsetSnapshot offsets = replica.get_offsets();
  if (offsets.epoch == epoch && offsets.high_watermark >= end_offset) co_return ErrorCode::none;
  co_return co_await async::wait_for<ErrorCode>(loop, [&](Callback<ErrorCode> on_replicated) {
    replica.await_durability(end_offset, epoch, replication::Durability::committed, loop.now() + timeout,
                             std::move(on_replicated));
  });
}

}  // namespace mq::broker
