#include "broker/share/dead_letter_writer.h"

#include <algorithm>

#include "async/await.h"
#include "base/log.h"
#include "base/text.h"
#include "broker/controller_client.h"
#include "coordinator/share/dead_letter_builder.h"

namespace mq::broker {
namespace {

constexpr Duration dead_letter_topic_creation_timeout = 5s;
constexpr std::size_t dead_letter_read_size = 64 << 10;
constexpr std::int64_t max_dead_letter_batch_size = 16 << 20;

// Succeeds if `name` exists and may be used as a dead-letter topic. Creates it if the broker's config allows that.
Task<Result<>> prepare_dead_letter_topic(env::Loop& loop, const CoordinatorDependencies& dependencies,
                                         const std::string& name) {
  const BrokerState& broker = dependencies.broker;
  const LayeredConfig broker_config = broker.get_static_config();
  if (const auto prefix = broker_config.get<"errors.deadletterqueue.topic.name.prefix">(); !name.starts_with(prefix))
    co_return make_error(ErrorCode::invalid_config, "its name lacks errors.deadletterqueue.topic.name.prefix={}",
                         prefix);
  const metadata::ImagePtr image = broker.get_image();
  if (const metadata::Topic* topic = image->find_topic(name)) {
    if (image->get_config(broker.get_self(), broker.config.static_configs, topic)
            .get<"errors.deadletterqueue.group.enable">())
      co_return Result<>();
    co_return make_error(ErrorCode::invalid_config, "it does not have errors.deadletterqueue.group.enable=true");
  }
  if (!broker_config.get<"errors.deadletterqueue.auto.create.topics.enable">())
    co_return make_error(ErrorCode::invalid_config, "it does not exist");
  controller::Commands commands{
      {controller::CreateTopic{.id = loop.get_clock().generate_uuid(),
                               .name = name,
                               .configs = {{"errors.deadletterqueue.group.enable", "true"}}}}};
  const auto results =
      co_await dependencies.controller.submit_commands(loop, std::move(commands), dead_letter_topic_creation_timeout);
  const ErrorCode error = results.front().error;
  // The retry finds the new topic.
  const bool exists = error == ErrorCode::none || error == ErrorCode::topic_already_exists;
  co_return make_error(exists ? ErrorCode::leader_not_available : error, "{}", results.front().message);
}

// Blocks on the disk.
Result<> copy_source_records(const ShareSource& source, coordinator::DeadLetterBuilder& builder) {
  Buffer bytes;
  while (!builder.is_complete()) {
    const Offset start_offset = builder.get_next_offset();
    if (const Offset log_start = source.replica->get_offsets().log_start; start_offset < log_start) {
      builder.add_positions(log_start);
      continue;
    }
    const auto read_chunk = [&](storage::Log& log, const replication::LogOffsetSnapshot& offsets) {
      return log.read(start_offset, offsets.log_end, dead_letter_read_size, true);
    };
    const storage::Slice slice = MQ_TRY(env::run_with_prefetch(
        [&] { return source.replica->inspect_log(replication::Replica::Role::leader, source.epoch, read_chunk); }));
    bytes.resize(slice.bytes.size);
    if (slice.bytes.size > 0) bytes.resize(MQ_TRY(slice.bytes.file->read(slice.bytes.position, bytes.span())));
    for (record::BatchReader batches(bytes.view()); const auto batch = batches.read_next_batch();)
      MQ_TRY(builder.copy_records(*batch));
    builder.add_positions(std::max(slice.end, start_offset + 1));
  }
  return {};
}

}  // namespace

Task<Offset> write_dead_letters(env::Loop& loop, const CoordinatorDependencies& dependencies, ShareChannel& channel,
                                const ShareSource& source, const std::vector<coordinator::DeadLetterRange>& ranges) {
  const BrokerState& broker = dependencies.broker;
  const metadata::ImagePtr config_image = broker.get_image();
  const LayeredConfig group_config = config_image->get_group_config(source.group, broker.config.static_configs);
  const std::string name(group_config.get<"group.errors.deadletterqueue.topic.name">());
  const Offset first_offset = ranges.front().first_offset;
  Offset end_offset = ranges.back().last_offset + 1;
  if (name.empty()) co_return end_offset;

  Result<> status = co_await prepare_dead_letter_topic(loop, dependencies, name);
  const metadata::ImagePtr image = broker.get_image();
  const metadata::Topic* topic = image->find_topic(name);
  if (status && !topic) co_return first_offset;
  if (status) {
    const std::int64_t max_batch_size =
        image->get_config(broker.get_self(), broker.config.static_configs, topic).get<"message.max.bytes">();
    coordinator::DeadLetterBuilder builder(
        {source.group, source.replica->get_name(), loop.get_clock().get_wall_time(),
         static_cast<std::size_t>(std::min(max_batch_size, max_dead_letter_batch_size))},
        ranges);
    const bool copies_records = group_config.get<"group.errors.deadletterqueue.copy.record.enable">();
    const Result<> read_result = co_await async::run_on_executor(loop, dependencies.environment.pool, [&] {
      return copies_records ? copy_source_records(source, builder) : (builder.add_positions(end_offset), Result<>());
    });
    if (!read_result) co_return first_offset;
    end_offset = builder.get_next_offset();
    const metadata::PartitionId destination{topic->id, source.replica->get_id().index % topic->size()};
    std::string batch(builder.finish_batch().view());
    const ErrorCode error = co_await channel.append_dead_letters(loop, destination, std::move(batch));
    if (error != ErrorCode::none) status = make_error(error, "{}", get_error_name(error));
  }
  if (status) co_return end_offset;
  if (is_retriable(status.error().code)) co_return first_offset;
  log::warn("share group {} cannot write records of {} from offset {} to {} to the dead-letter topic {}: {}",
            quote(source.group), source.replica->get_name().to_string(), first_offset, end_offset - 1, quote(name),
            status.error().message);
  co_return end_offset;
}

}  // namespace mq::broker
