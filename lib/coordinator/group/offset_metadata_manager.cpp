#include "coordinator/group/offset_metadata_manager.h"

#include "base/log.h"
#include "base/text.h"

namespace mq::coordinator {
namespace {

constexpr std::size_t max_commit_bytes = 64 << 20;

// Each partition's record repeats the group's name, so the records can be far larger than the request.
bool is_too_large(const auto& request) {
  std::size_t total_bytes = 0;
  for (const auto& topic : request.topics)
    total_bytes += topic.partitions.size() * (request.group.size() + topic.name.size());
  return total_bytes > max_commit_bytes;
}

const metadata::Topic* find_topic_with_partition(const metadata::Image& image, const std::string& name,
                                                 std::int32_t index) {
  const metadata::Topic* topic = image.find_topic(name);
  return topic && topic->find_partition(index) ? topic : nullptr;
}

std::optional<TopicNames> get_topics(const auto& members) {
  return std::visit([](const auto& typed_group) { return typed_group.get_subscribed_topics(); }, members);
}

}  // namespace

// Calls `accept(OffsetKey, OffsetValue)` for each partition that may be committed.
template <class Request, class Accept>
decltype(Request::Response::topics) OffsetMetadataManager::check_commits(const Request& request, Accept accept) {
  if (is_too_large(request))
    return protocol::make_partition_errors(request.topics, ErrorCode::invalid_commit_offset_size);
  if (!groups_.has_capacity_for(request.group))
    return protocol::make_partition_errors(request.topics, ErrorCode::policy_violation);
  if (groups_.find_as<ShareGroup>(request.group))
    return protocol::make_partition_errors(request.topics, ErrorCode::group_id_not_found);
  constexpr bool is_transactional = std::same_as<Request, protocol::TxnOffsetCommitRequest>;
  const Committer committer{request.member, request.instance, request.generation, is_transactional};
  ErrorCode group_error = ErrorCode::none;
  if (ClassicGroup* classic_group = std::get_if<ClassicGroup>(&groups_.get_or_create_group(request.group).members)) {
    const bool is_unknown = classic_group->is_unused() && groups_.get_or_create_group(request.group).offsets.empty();
    group_error =
        is_unknown && request.generation >= 0 ? ErrorCode::group_id_not_found : classic_group->check_commit(committer);
  }
  const ConsumerGroup* consumer_group = groups_.find_as<ConsumerGroup>(request.group);
  const StreamsGroup* streams_group = groups_.find_as<StreamsGroup>(request.group);

  const auto commit_partition = [&](const typename Request::Topic& requested_topic,
                                    const typename Request::Partition& partition) {
    const std::string& name = requested_topic.name;
    if (requested_topic.has_unknown_id ||
        (requested_topic.id.is_valid() && !context_.image->find_topic(requested_topic.id)))
      return ErrorCode::unknown_topic_id;
    const metadata::Topic* topic = find_topic_with_partition(*context_.image, name, partition.index);
    if (!topic) return ErrorCode::unknown_topic_or_partition;
    const ErrorCode error = consumer_group  ? consumer_group->check_commit(committer, *topic, partition.index)
                            : streams_group ? streams_group->check_commit(committer, *topic, partition.index)
                                            : group_error;
    if (error != ErrorCode::none) return error;
    std::string metadata = partition.metadata.value_or("");
    if (metadata.size() > context_.config.max_metadata_size) return ErrorCode::offset_metadata_too_large;
    accept(OffsetKey{request.group, {name, partition.index}},
           OffsetValue{partition.offset, partition.epoch, std::move(metadata), context_.clock.get_wall_time(), -1,
                       topic->id});
    return ErrorCode::none;
  };
  auto results = protocol::make_partition_errors(request.topics, commit_partition);
  groups_.remove_group_if_unused(request.group);
  return results;
}

protocol::OffsetCommitResponse OffsetMetadataManager::commit_offsets(const protocol::OffsetCommitRequest& request) {
  return {.topics = check_commits(request, [&](const OffsetKey& key, OffsetValue value) {
            context_.changes.put_record(key, value);
            groups_.get_or_create_group(key.group).offsets.commit_offset(key.partition, std::move(value));
          })};
}

std::pair<protocol::TxnOffsetCommitResponse, std::vector<Buffer>> OffsetMetadataManager::prepare_commit(
    const protocol::TxnOffsetCommitRequest& request) {
  CoordinatorRecordBuffer changes(context_.clock,
                                  {.id = request.producer, .epoch = request.epoch, .is_transactional = true});
  auto topics =
      check_commits(request, [&](const OffsetKey& key, const OffsetValue& value) { changes.put_record(key, value); });
  return {protocol::TxnOffsetCommitResponse{.topics = std::move(topics)}, changes.take_batches()};
}

protocol::OffsetFetchResponse::Group OffsetMetadataManager::fetch_offsets(
    const protocol::OffsetFetchRequest::Group& request, bool require_stable) const {
  static TopicGroupIndex empty_index;
  static const Offsets no_offsets(empty_index, {});
  const Group* group = groups_.find(request.group);
  const Offsets& offsets = group ? group->offsets : no_offsets;
  protocol::OffsetFetchResponse::Group response{request.group};
  if (group && group->is_share_group()) return {.group = request.group, .error = ErrorCode::group_id_not_found};
  if (group && (request.member_epoch >= 0 || !request.member.value_or("").empty())) {
    const auto check_member = [&](const auto& typed_group) {
      if constexpr (requires { typed_group.check_fetch("", 0); })
        response.error = typed_group.check_fetch(request.member.value_or(""), request.member_epoch);
    };
    std::visit(check_member, group->members);
    if (response.error != ErrorCode::none) return response;
  }

  const auto add_partition = [&](const TopicPartition& partition) {
    auto& partition_response = protocol::get_or_add_partitions(response.topics, partition.topic).emplace_back();
    partition_response.index = partition.partition;
    if (require_stable && offsets.is_pending(partition)) {
      partition_response.error = ErrorCode::unstable_offset_commit;
    } else if (const auto commit_entry = offsets.get_committed_offsets().find(partition);
               commit_entry != offsets.get_committed_offsets().end()) {
      const OffsetValue& value = commit_entry->second.value;
      partition_response = {partition.partition, value.offset, value.epoch, value.metadata};
    }
  };
  if (!request.topics) {
    for (const auto& [partition, commit] : offsets.get_committed_offsets()) add_partition(partition);
    return response;
  }
  for (const TopicPartition& partition : protocol::flatten_partitions(*request.topics)) add_partition(partition);
  return response;
}

protocol::OffsetDeleteResponse OffsetMetadataManager::delete_offsets(const protocol::OffsetDeleteRequest& request) {
  if (request.group.empty()) return {.error = ErrorCode::invalid_group_id};
  if (!groups_.find(request.group) || groups_.find_as<ShareGroup>(request.group))
    return {.error = ErrorCode::group_id_not_found};
  Group& group = groups_.get_or_create_group(request.group);
  const auto subscribed_topics = get_topics(group.members);
  if (!subscribed_topics) return {.error = ErrorCode::non_empty_group};

  protocol::OffsetDeleteResponse response;
  for (const auto& [name, indexes] : request.topics) {
    for (const std::int32_t index : indexes) {
      const TopicPartition partition{name, index};
      ErrorCode error = subscribed_topics->contains(name) ? ErrorCode::group_subscribed_to_topic : ErrorCode::none;
      if (!find_topic_with_partition(*context_.image, name, index)) error = ErrorCode::unknown_topic_or_partition;
      const bool has_offset =
          group.offsets.get_committed_offsets().contains(partition) || group.offsets.is_pending(partition);
      if (error == ErrorCode::none && has_offset) groups_.erase_offsets(request.group, group, {partition});
      protocol::get_or_add_partitions(response.topics, name).push_back({index, error});
    }
  }
  groups_.remove_group_if_unused(request.group);
  return response;
}

void OffsetMetadataManager::erase_offsets_of_deleted_topics() {
  for (auto& [id, group] : groups_) erase_offsets_of_deleted_topics(id, group, std::nullopt);
}

void OffsetMetadataManager::on_topic_deleted(const std::string& name) {
  for (const std::string& id : groups_.list_groups_with_offsets(name))
    erase_offsets_of_deleted_topics(id, groups_.get_or_create_group(id), name);
}

// Compares topic ids, so that a topic that was recreated while no coordinator was loaded inherits nothing.
void OffsetMetadataManager::erase_offsets_of_deleted_topics(const std::string& id, Group& group,
                                                            const std::optional<std::string>& topic_name) {
  const auto is_of_deleted_topic = [&](const TopicPartition& partition, const OffsetValue& value) {
    const metadata::Topic* topic = context_.image->find_topic(partition.topic);
    return !topic || value.topic_id.value_or(topic->id) != topic->id;
  };
  groups_.erase_offsets(id, group, group.offsets.select_offsets(is_of_deleted_topic, topic_name));
}

// An offset is retained while its group subscribes to the topic. Otherwise it expires when the retention time has
// passed since its commit and, for an empty group, since the last member left (KIP-211).
void OffsetMetadataManager::expire_offsets() {
  if (!context_.clock.is_trusted()) return;
  const Timestamp now = context_.clock.get_wall_time();
  const std::int64_t clock_step_ms = std::max<std::int64_t>(0, context_.clock_steps.get_step_sum_ms(now));
  const Timestamp expiration_time = now - clock_step_ms - context_.config.offsets_retention.count();
  for (auto next_group = groups_.begin(); next_group != groups_.end();) {
    auto& [id, group] = *next_group++;
    if (group.is_share_group()) continue;
    const auto subscribed_topics = get_topics(group.members);
    const Timestamp empty_time =
        group.empty()
            ? std::visit([](auto& typed_group) { return typed_group.get_empty_since_timestamp(); }, group.members)
            : -1;
    const auto has_expired = [&](const TopicPartition& partition, const OffsetValue& value) {
      return subscribed_topics && !subscribed_topics->contains(partition.topic) &&
             std::max(value.commit_time, empty_time) <= expiration_time && !group.offsets.is_pending(partition);
    };
    const std::vector<TopicPartition> expired_partitions = group.offsets.select_offsets(has_expired);
    if (!expired_partitions.empty()) {
      log::info("expiring the offsets of group {} in {} partitions: they are older than offsets.retention.minutes={}",
                quote(id), expired_partitions.size(), context_.config.offsets_retention / 1min);
    }
    groups_.erase_offsets(id, group, expired_partitions);
    if (!group.empty() || !group.offsets.empty()) continue;
    log::info("expiring group {}: it has no members and no offsets", quote(id));
    groups_.erase_group(std::string(id));
  }
}

}  // namespace mq::coordinator
