#include "client/admin/group_offsets.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "base/text.h"
#include "client/admin/group_descriptions.h"
#include "client/admin/share_groups.h"
#include "client/group_member.h"
#include "client/offsets.h"

namespace mq::client {
namespace {

Task<Result<std::set<TopicPartition>>> select_all_partitions(Cluster& cluster,
                                                             std::vector<PartitionSelection> selections) {
  std::set<TopicPartition> partitions;
  for (const PartitionSelection& selection : selections) {
    MQ_AWAIT(selected_partitions, select_partitions(cluster, selection));
    partitions.insert(selected_partitions->begin(), selected_partitions->end());
  }
  co_return partitions;
}

bool has_named_topics(const OffsetReset& reset) {
  return !reset.selections.empty() && !reset.selections.front().topics.empty();
}

// Fails if `selections` name a topic or a partition that `offsets` lack, since it would not be reset.
Result<> check_offsets_cover_selections(const Offsets& offsets, const std::vector<PartitionSelection>& selections,
                                        const std::string& group) {
  const auto make_missing_offset_error = [&group](const std::string& name) {
    return make_error(ErrorCode::bad_input, "there is no new offset of {} for group {}", quote(name), quote(group));
  };
  for (const PartitionSelection& selection : selections) {
    for (const std::string& topic : selection.topics) {
      if (!std::ranges::contains(offsets | std::views::keys, topic, &TopicPartition::topic))
        return make_missing_offset_error(topic);
      for (const std::int64_t index : selection.indexes) {
        const TopicPartition partition{topic, static_cast<std::int32_t>(index)};
        if (!offsets.contains(partition)) return make_missing_offset_error(partition.to_string());
      }
    }
  }
  return {};
}

Task<Result<std::vector<TopicPartition>>> select_reset_partitions(Cluster& cluster, const std::string& group,
                                                                  OffsetReset reset, const Offsets& committed_offsets) {
  const Offsets* explicit_offsets = std::get_if<Offsets>(&reset.target);
  const Offsets& known_offsets = explicit_offsets ? *explicit_offsets : committed_offsets;
  const bool has_topics = has_named_topics(reset);
  if (!has_topics) {
    if (known_offsets.empty() && reset.allows_empty_plan) co_return std::vector<TopicPartition>();
    if (known_offsets.empty())
      co_return make_error(ErrorCode::bad_input, "group {} has no offsets: name a topic with --topic", quote(group));
    reset.selections.resize(1);
    Cluster::Names& topics = reset.selections.front().topics;
    for (const TopicPartition& partition : known_offsets | std::views::keys) {
      if (topics.empty() || topics.back() != partition.topic) topics.push_back(partition.topic);
    }
  }
  MQ_AWAIT(partitions, select_all_partitions(cluster, reset.selections));
  for (const TopicPartition& partition : known_offsets | std::views::keys) {
    if (!explicit_offsets || !cluster.get_topics().contains(partition.topic)) continue;
    if (const auto result = list_selected_partitions(cluster, {partition.topic}, {partition.partition}); !result)
      co_return make_error(result.error());
  }
  if (explicit_offsets && has_topics) {
    if (const Result<> result = check_offsets_cover_selections(*explicit_offsets, reset.selections, group); !result)
      co_return make_error(result.error());
  }
  const bool is_position = std::holds_alternative<OffsetSpec>(reset.target);
  if (explicit_offsets || (!has_topics && (!is_position || reset.is_limited_to_commits)))
    std::erase_if(*partitions, [&](const TopicPartition& partition) { return !known_offsets.contains(partition); });
  if (partitions->empty()) {
    co_return make_error(ErrorCode::bad_input, "there is no offset for any selected partition of group {}",
                         quote(group));
  }
  co_return std::vector(partitions->begin(), partitions->end());
}

Result<Offset> shift_offset(const TopicPartition& partition, Offset committed_offset, OffsetShift shift) {
  if (!committed_offset.is_valid()) {
    return make_error(ErrorCode::bad_input, "{} has no committed offset to shift: select the partitions that have one",
                      partition.to_string());
  }
  return committed_offset + std::min(shift.distance, std::numeric_limits<std::int64_t>::max() - committed_offset.value);
}

Task<Result<Offsets>> fetch_current_offsets(Cluster& cluster, const std::string& group,
                                            const GroupDescription* description, PendingOffsetPolicy pending_policy) {
  if (description && description->is_share_group()) {
    Offsets offsets;
    for (const auto& [partition, position] : description->committed_offsets) offsets[partition] = position.offset;
    co_return offsets;
  }
  Coordinator coordinator(cluster, protocol::CoordinatorKind::group, group);
  co_return co_await fetch_committed_offsets(cluster, coordinator, pending_policy);
}

// A share group's offsets can be deleted only for whole topics.
Task<Result<std::map<TopicPartition, Result<>>>> delete_share_topic_offsets(
    Cluster& cluster, const std::string& group, const std::set<TopicPartition>& partitions) {
  std::map<std::string, std::size_t> partition_counts;
  for (const TopicPartition& partition : partitions) ++partition_counts[partition.topic];
  for (const auto& [topic, count] : partition_counts) {
    if (count < cluster.get_topics().at(topic).partitions.size())
      co_return make_error(ErrorCode::bad_input, "{} is a share group: select all partitions of topic {}", quote(group),
                           quote(topic));
  }
  std::map<TopicPartition, Result<>> results;
  Result<> result;
  for (const TopicPartition& partition : partitions) {
    if (partition.partition == 0) result = co_await delete_share_group_offsets(cluster, group, partition.topic);
    results[partition] = result;
  }
  co_return results;
}

}  // namespace

Task<Result<OffsetResetPlan>> plan_offset_reset(Cluster& cluster, std::string group, OffsetReset reset) {
  const Result<GroupDescription> description = co_await describe_group(cluster, group);
  // An empty name comes from an unset shell variable or an empty cell.
  const bool may_create_group =
      !group.empty() && (has_named_topics(reset) || std::holds_alternative<Offsets>(reset.target));
  if (!description && (description.error().code != ErrorCode::group_id_not_found || !may_create_group))
    co_return make_error(description.error());
  const bool has_members = description && !description->members.empty();
  if (has_members && !reset.allows_members) co_return make_non_empty_group_error(group);
  OffsetResetPlan plan{
      .group = group, .is_new_group = !description, .is_share_group = description && description->is_share_group()};
  // The offsets of a running transactional group may never be stable, and such a group cannot be reset.
  const auto pending_policy = has_members ? PendingOffsetPolicy::ignore : PendingOffsetPolicy::wait;
  MQ_AWAIT(committed_offsets,
           fetch_current_offsets(cluster, group, description ? &*description : nullptr, pending_policy));
  MQ_AWAIT(partitions, select_reset_partitions(cluster, group, reset, *committed_offsets));
  if (partitions->empty()) co_return plan;
  if (const OffsetSpec* position = std::get_if<OffsetSpec>(&reset.target)) {
    MQ_AWAIT(resolved_offsets, resolve_offsets(cluster, *partitions, *position));
    reset.target = std::move(*resolved_offsets);
  }
  MQ_AWAIT(start_offsets, list_offsets(cluster, *partitions, protocol::ListOffsetsRequest::earliest_timestamp));
  MQ_AWAIT(end_offsets, list_offsets(cluster, *partitions, protocol::ListOffsetsRequest::latest_timestamp));
  for (const TopicPartition& partition : *partitions) {
    const Offset old_offset = (*committed_offsets)[partition];
    const Offset end_offset = end_offsets->at(partition);
    if (std::holds_alternative<CurrentOffsets>(reset.target)) {
      plan.changes.push_back({partition, old_offset, old_offset.is_valid() ? old_offset : end_offset});
      continue;
    }
    const OffsetShift* shift = std::get_if<OffsetShift>(&reset.target);
    const Result<Offset> target_offset =
        shift ? shift_offset(partition, old_offset, *shift) : std::get<Offsets>(reset.target).at(partition);
    if (!target_offset) co_return make_error(target_offset.error());
    const Offset new_offset = std::max(start_offsets->at(partition), std::min(*target_offset, end_offset));
    plan.clamped_count += new_offset != *target_offset ? 1 : 0;
    plan.changes.push_back({partition, old_offset, new_offset});
  }
  co_return plan;
}

Task<Result<>> apply_offset_reset(Cluster& cluster, OffsetResetPlan plan) {
  Offsets offsets;
  for (const OffsetChange& change : plan.changes) offsets[change.name] = change.new_offset;
  if (plan.is_share_group) co_return co_await alter_share_group_offsets(cluster, plan.group, std::move(offsets));
  Coordinator coordinator(cluster, protocol::CoordinatorKind::group, plan.group);
  const ConsumerGroupMetadata group_metadata{plan.group};
  co_return co_await commit_offsets(cluster, coordinator, group_metadata, std::move(offsets));
}

Task<Result<Offsets>> fetch_group_offsets(Cluster& cluster, std::string group) {
  MQ_AWAIT(description, describe_group(cluster, group));
  MQ_AWAIT(offsets, fetch_current_offsets(cluster, group, &*description, PendingOffsetPolicy::wait));
  if (offsets->empty()) co_return make_error(ErrorCode::bad_input, "group {} has no offsets", quote(group));
  co_return offsets;
}

Task<Result<std::map<TopicPartition, Result<>>>> delete_group_offsets(Cluster& cluster, std::string group,
                                                                      std::vector<PartitionSelection> selections) {
  MQ_AWAIT(partitions, select_all_partitions(cluster, std::move(selections)));
  protocol::OffsetDeleteRequest request{group};
  for (const auto& [topic, index] : *partitions) get_or_add_partitions(request.topics, topic).push_back(index);
  Coordinator coordinator(cluster, protocol::CoordinatorKind::group, group);
  const auto response = co_await coordinator.send_checked_request(request, cluster.get_request_options());
  if (get_error_code(response) == ErrorCode::group_id_not_found) {
    const Result<GroupDescription> description = co_await describe_group(cluster, group);
    if (!description || !description->is_share_group()) co_return make_unknown_group_error(group);
    co_return co_await delete_share_topic_offsets(cluster, group, *partitions);
  }
  if (get_error_code(response) == ErrorCode::non_empty_group) co_return make_non_empty_group_error(group);
  if (!response) co_return make_action_error("delete the offsets of group " + quote(group), response.error());
  std::map<TopicPartition, Result<>> results;
  for (const auto& topic : response->topics) {
    for (const auto& [index, error] : topic.partitions) {
      Result<>& result = results[{topic.name, index}];
      if (error == ErrorCode::group_subscribed_to_topic) {
        result = make_error(error, "group {} has members that subscribe to topic {}: stop them first", quote(group),
                            quote(topic.name));
      } else if (error != ErrorCode::none) {
        result = make_action_error("delete the offsets of topic " + quote(topic.name), make_broker_error(error));
      }
    }
  }
  co_return results;
}

}  // namespace mq::client
