#include "tools/consume_range.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "base/diagnostics.h"
#include "base/offset_spec.h"
#include "env/clock.h"

namespace mq::tools {

Task<Result<>> ConsumeRange::select_partitions() {
  auto selected_partitions = client::list_selected_partitions(cluster_, topics_.get_topics(), job_.partitions);
  if (!selected_partitions) co_return make_error(selected_partitions.error());
  initial_partitions_ = std::move(*selected_partitions);
  co_return co_await check_offset_arguments();
}

Task<Result<>> ConsumeRange::check_offset_arguments() {
  if (const Result<> order_result = job_.end_spec ? check_range_order(job_.start_spec, *job_.end_spec) : Result<>();
      !order_result) {
    co_return order_result;
  }
  const bool has_from_offset = job_.start_spec.kind == OffsetSpec::Kind::offset && job_.start_spec.value > 0;
  const bool has_until_offset = job_.end_spec && job_.end_spec->kind == OffsetSpec::Kind::offset;
  const bool has_large_until_offset = has_until_offset && job_.end_spec->value >= max_until_distance;
  if (!has_from_offset && !has_large_until_offset) co_return Result<>();
  MQ_AWAIT(log_end_offsets,
           client::list_offsets(cluster_, initial_partitions_, protocol::ListOffsetsRequest::latest_timestamp));
  Offset max_end_offset(0);
  for (const auto& [partition, end_offset] : *log_end_offsets) max_end_offset = std::max(max_end_offset, end_offset);
  const Offset from_offset(job_.start_spec.value);
  if (has_from_offset && from_offset > max_end_offset)
    co_return make_offset_beyond_end_error(from_offset, max_end_offset);
  if (has_until_offset && Offset(job_.end_spec->value) - max_end_offset >= max_until_distance) {
    co_return make_offset_beyond_end_error(Offset(job_.end_spec->value), max_end_offset);
  }
  for (const auto& [partition, end_offset] : *log_end_offsets) {
    if (!has_from_offset || from_offset <= end_offset) continue;
    print_diagnostic(fmt::format("{}: offset {} is past the end; continuing from {}", partition.to_string(),
                                 from_offset, end_offset));
    clamped_starts_[partition] = end_offset;
  }
  co_return Result<>();
}

Result<std::vector<TopicPartition>> ConsumeRange::add_new_partitions() {
  std::vector<TopicPartition> added_partitions =
      MQ_TRY(client::list_selected_partitions(cluster_, topics_.get_topics(), job_.partitions));
  std::erase_if(added_partitions, [&](const TopicPartition& partition) {
    return !end_offsets_.try_emplace(partition, unbounded_end_offset).second;
  });
  return added_partitions;
}

std::vector<TopicPartition> ConsumeRange::list_partitions() const {
  return std::views::keys(end_offsets_) | std::ranges::to<std::vector>();
}

void ConsumeRange::remove_topic(const std::string& topic) {
  const auto has_topic = [&](const auto& entry) { return entry.first.topic == topic; };
  std::erase_if(initial_partitions_, [&](const TopicPartition& partition) { return partition.topic == topic; });
  std::erase_if(end_offsets_, has_topic);
  std::erase_if(initial_ends_, has_topic);
  std::erase_if(clamped_starts_, has_topic);
}

Task<Result<client::Offsets>> ConsumeRange::resolve_start_offsets(std::vector<TopicPartition> partitions) {
  // A partition that was added after the job started is read from its earliest offset, regardless of --from. So
  // is a topic that the job has waited for, unless --from names a position in it.
  std::vector<TopicPartition> added_partitions;
  std::ranges::copy_if(partitions, std::back_inserter(added_partitions), [this](const TopicPartition& partition) {
    return !std::ranges::binary_search(initial_partitions_, partition) ||
           (job_.start_spec.kind == OffsetSpec::Kind::latest && topics_.is_new_topic(partition.topic));
  });
  MQ_AWAIT(start_offsets,
           client::list_offsets(cluster_, added_partitions, protocol::ListOffsetsRequest::earliest_timestamp));
  std::erase_if(partitions, [&](const TopicPartition& partition) { return start_offsets->contains(partition); });
  MQ_AWAIT(resolve_result, client::resolve_offsets(cluster_, partitions, job_.start_spec, isolation_));
  for (const auto& [partition, start_offset] : *resolve_result) {
    (*start_offsets)[partition] = clamped_starts_.contains(partition) ? clamped_starts_.at(partition) : start_offset;
  }
  co_return start_offsets;
}

Task<Result<>> ConsumeRange::resolve_end_offsets() {
  for (const TopicPartition& partition : initial_partitions_) end_offsets_[partition] = unbounded_end_offset;
  if (job_.stops_at_log_end) {
    MQ_AWAIT(fetch_result, fetch_initial_ends());
  }
  if (job_.end_spec && job_.end_spec->kind == OffsetSpec::Kind::time &&
      job_.end_spec->value > env::get_system_clock().get_wall_time()) {
    future_end_time_ = job_.end_spec->value;
  } else if (job_.end_spec) {
    MQ_AWAIT(apply_result, apply_until_limit());
  }
  co_return Result<>();
}

Task<Result<>> ConsumeRange::fetch_initial_ends() {
  MQ_AWAIT(high_watermarks,
           client::list_offsets(cluster_, initial_partitions_, protocol::ListOffsetsRequest::latest_timestamp));
  MQ_AWAIT(list_result, client::list_end_offsets(cluster_, initial_partitions_, isolation_));
  initial_ends_ = std::move(*list_result);
  for (const auto& [partition, end] : initial_ends_) end_offsets_[partition] = end.offset;
  for (const auto& [partition, end] : *high_watermarks) {
    if (end <= end_offsets_[partition]) continue;
    print_diagnostic(
        fmt::format("{}: an open transaction hides offsets {} to {}; see 'mq transaction describe --topic {}'",
                    partition.to_string(), end_offsets_[partition], end - 1, partition.topic));
  }
  co_return Result<>();
}

Task<Result<>> ConsumeRange::resolve_future_end_time() {
  const Result<> result = co_await apply_until_limit();
  future_end_time_.reset();
  co_return result;
}

Task<Result<>> ConsumeRange::apply_until_limit() {
  MQ_AWAIT(until_offsets, client::resolve_offsets(cluster_, initial_partitions_, *job_.end_spec, isolation_));
  for (const auto& [partition, end] : *until_offsets) end_offsets_[partition] = std::min(end_offsets_[partition], end);
  co_return Result<>();
}

Offset ConsumeRange::get_end_offset(const TopicPartition& partition) const {
  const auto entry = end_offsets_.find(partition);
  // A partition that was created after `end_offsets_` was resolved has no record in a bounded range.
  return entry != end_offsets_.end() ? entry->second : is_bounded() ? Offset(0) : unbounded_end_offset;
}

bool ConsumeRange::is_end_from_log(const TopicPartition& partition) const {
  return job_.stops_at_log_end || (get_end_offset(partition) != unbounded_end_offset &&
                                   (!job_.end_spec || job_.end_spec->kind != OffsetSpec::Kind::offset));
}

}  // namespace mq::tools
