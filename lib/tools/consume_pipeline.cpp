#include "tools/consume_pipeline.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/diagnostics.h"
#include "base/text.h"

namespace mq::tools {

ConsumePipeline::ConsumePipeline(env::Loop& loop, const ConsumeJob& job, const ClientConfig& client_config,
                                 format::RecordFilter filter, format::Printer printer)
    : job_(job),
      isolation_(client_config.consumer.isolation),
      consumer_(loop, client_config.cluster, client_config.consumer, *this),
      cluster_(consumer_.get_cluster()),
      state_changed_(loop),
      writer_(cluster_, job, client_config, std::move(filter), std::move(printer),
              [this] { state_changed_.notify_all(); }),
      topics_(cluster_, job),
      range_(cluster_, job, topics_, isolation_),
      positions_(consumer_, range_, state_changed_),
      data_loss_detector_(cluster_, range_, positions_),
      max_match_count_(job.count.value_or(std::numeric_limits<std::int64_t>::max())) {
  if (job.destination_topic || !is_stdout_terminal()) progress_.emplace("Read", ProgressReporter::Unit::records);
}

Task<Result<>> ConsumePipeline::open(std::function<bool()> should_stop) {
  MQ_AWAIT(load_result, topics_.load_initial_topics(std::move(should_stop)));
  MQ_AWAIT(select_result, range_.select_partitions());
  // Opening the sink aborts a transaction that an earlier run left open, which would block reading the group's offsets.
  MQ_AWAIT(open_result, sink_.open());
  co_return co_await range_.resolve_end_offsets();
}

// A position starts at the group's stable commit, lowered to where the log has diverged from it. Only a partition
// without a commit starts at --from. That start differs from `committed_offsets`, so the next commit stores it.
Task<Result<>> ConsumePipeline::assign_partitions(std::vector<TopicPartition> partitions,
                                                  client::EpochOffsets committed_offsets) {
  std::erase_if(partitions, [&](const TopicPartition& partition) { return committed_offsets.contains(partition); });
  MQ_AWAIT(start_offsets, data_loss_detector_.validate_commits(committed_offsets));
  MQ_AWAIT(uncommitted_starts, range_.resolve_start_offsets(partitions));
  start_offsets->merge(*uncommitted_starts);
  std::int64_t total_count = read_count_;
  for (const auto& [topic_partition, start_offset] : *start_offsets) {
    positions_.assign_partition(topic_partition, start_offset, committed_offsets[topic_partition].offset);
    if (job_.stops_at_log_end)
      total_count += std::max<std::int64_t>(range_.get_end_offset(topic_partition) - start_offset, 0);
  }
  const std::optional<std::int64_t> max_count = writer_.has_filter() ? std::nullopt : job_.count;
  if (progress_)
    progress_->set_total(job_.stops_at_log_end ? std::min(total_count, max_count.value_or(total_count))
                                               : max_count.value_or(0));
  record_activity();
  co_return Result<>();
}

Task<Result<bool>> ConsumePipeline::add_new_partitions() {
  if (range_.is_bounded() || (!job_.partitions.empty() && !topics_.get_poll_interval())) co_return false;
  cluster_.refresh_metadata();
  MQ_AWAIT(load_result, topics_.load_new_topics());
  const auto added_partitions = range_.add_new_partitions();
  if (!added_partitions) co_return make_error(added_partitions.error());
  co_return !added_partitions->empty();
}

Task<client::Cluster::Names> ConsumePipeline::remove_deleted_topics() {
  const client::Cluster::Names deleted_topics = co_await topics_.remove_deleted_topics();
  for (const std::string& topic : deleted_topics) {
    print_diagnostic(fmt::format("topic {} has been deleted; continuing with the other topics", quote(topic)));
    for (const TopicPartition& partition : positions_.list_partitions()) {
      if (partition.topic != topic) continue;
      if (!has_reached_count())
        data_loss_detector_.handle_partition_deletion(partition, consumer_.get_known_end_offset(partition));
      positions_.unassign_partition(partition);
    }
    range_.remove_topic(topic);
  }
  co_return deleted_topics;
}

Task<Result<>> ConsumePipeline::limit_to_current_ends() {
  consumer_.pause_delivery();
  MQ_AWAIT(ends, client::list_end_offsets(cluster_, positions_.list_partitions(), isolation_));
  for (const auto& [partition, end] : *ends) range_.set_end_offset(partition, end.offset);
  positions_.check_end_offsets();
  co_return Result<>();
}

// Every record below a position has been filtered out or passed to the sink, which commits only after all of these
// records are written.
Task<Result<>> ConsumePipeline::commit_positions(client::GroupMember* group) {
  consumer_.pause_delivery();
  const client::EpochOffsets offsets = positions_.get_uncommitted_offsets();
  const Instant start_time = cluster_.get_scope().now();
  MQ_AWAIT(commit_result, sink_.commit_output(group, offsets));
  positions_.mark_offsets_committed(offsets);
  committed_match_count_ = match_count_;
  last_activity_time_ += cluster_.get_scope().now() - start_time;
  co_return Result<>();
}

void ConsumePipeline::roll_back_match_count() { match_count_ = committed_match_count_; }

void ConsumePipeline::on_batch(const TopicPartition& source, record::Batch batch, Offset start_offset) {
  auto reader = record::RecordReader::open(batch, scratch_);
  if (!reader) return fail_partition(source, reader.error());
  data_loss_detector_.check_offset_gap(source, batch);
  sink_.set_source(source);
  sink_.set_batch(batch);
  const Offset end_offset = range_.get_end_offset(source);
  const Timestamp end_time = range_.get_future_end_time().value_or(std::numeric_limits<Timestamp>::max());
  const std::int64_t initial_read_count = read_count_;
  Offset next_offset = start_offset;
  record::Record record;
  bool has_record = true;
  writer_.set_running(true);
  while (!has_reached_count() && (has_record = reader->read_next_record(record))) {
    if (record.offset < start_offset) continue;
    if (record.offset >= end_offset || record.timestamp >= end_time) [[unlikely]] {
      next_offset = std::min(end_offset, record.offset);
      range_.set_end_offset(source, next_offset);
      break;
    }
    next_offset = record.offset + 1;
    ++read_count_;
    const RecordWriter::WriteResult result = writer_.write_record(source, record);
    if (result == RecordWriter::WriteResult::failed) [[unlikely]] {
      next_offset = record.offset;
      fail_partition(source, writer_.get_error());
      break;
    }
    if (result == RecordWriter::WriteResult::matched) ++match_count_;
  }
  writer_.set_running(false);
  if (progress_) progress_->add_progress(read_count_ - initial_read_count);
  record_activity();
  // `next_offset` follows the last record that was filtered out or written to the sink, or is the end offset.
  positions_.set_position(source, next_offset, batch.get_leader_epoch());
  if (const Result<> parse_result = has_record ? Result<>() : reader->check_end_of_input(); !parse_result)
    return fail_partition(source, parse_result.error());
  if (!has_reached_count() && sink_.has_capacity()) return;
  if (has_reached_count()) consumer_.unassign_partition(source);
  consumer_.pause_delivery();
  state_changed_.notify_all();
}

// The consumer has delivered all records below `next_offset`, but on_batch() has dropped the records beyond the end
// offset.
void ConsumePipeline::on_advanced(const TopicPartition& source, Offset next_offset, LeaderEpoch epoch) {
  positions_.set_position(source, std::min(next_offset, range_.get_end_offset(source)), epoch);
}

void ConsumePipeline::on_position_reset(const TopicPartition& source, Offset position, Offset next_offset) {
  data_loss_detector_.handle_position_reset(source, position, next_offset);
}

void ConsumePipeline::on_stalled(const Error& cause) { print_diagnostic("waiting to read " + cause.message); }

void ConsumePipeline::fail_partition(const TopicPartition& source, const Error& cause) {
  consumer_.unassign_partition(source);
  on_failure(client::make_action_error("read " + source.to_string(), cause).error());
}

void ConsumePipeline::on_failure(const Error& cause) {
  if (status_) status_ = make_error(cause);
  consumer_.pause_delivery();
  state_changed_.notify_all();
}

}  // namespace mq::tools
