#include "coordinator/group/group_coordinator.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "coordinator/group/classic_protocol_adapter.h"
#include "coordinator/group/group_conversion.h"

namespace mq::coordinator {
namespace {

constexpr codec::Version group_not_found_version = 6;
constexpr std::size_t max_recent_deletions = 1000;

bool matches_filter(const std::vector<std::string>& filter, std::string_view name) {
  const auto to_lower = [](unsigned char character) { return std::tolower(character); };
  const auto matches_name = [&](const std::string& filter_value) {
    return std::ranges::equal(trim_whitespace(filter_value), name, {}, to_lower, to_lower);
  };
  return filter.empty() || std::ranges::any_of(filter, matches_name);
}

std::string describe_missing_group(const std::string& id, std::string_view type) {
  return fmt::format("there is no {} group {}", type, quote(id));
}

}  // namespace

GroupCoordinator::GroupCoordinator(const env::CorrectedClock& clock, GroupConfig config, metadata::ImagePtr image)
    : context_{clock, config, std::move(image)},
      next_retention_check_time_(clock.now() + config.retention_check_interval) {}

// An empty group can change between the protocols that commit offsets, and keeps its offsets.
template <class GroupType>
GroupType* GroupCoordinator::convert_group(const std::string& id) {
  const bool is_new = !groups_.find(id);
  Group& group = groups_.get_or_create_group(id);
  const bool can_convert = is_new || (group.empty() && !group.is_share_group() && !std::same_as<GroupType, ShareGroup>);
  if (!std::holds_alternative<GroupType>(group.members) && can_convert) {
    std::visit([](auto& typed_group) { typed_group.erase_records(); }, group.members);
    group.members.emplace<GroupType>(context_, id);
  }
  return std::get_if<GroupType>(&group.members);
}

template <class GroupType>
Result<GroupType*> GroupCoordinator::get_joinable_group(const std::string& id) {
  if (!groups_.has_capacity_for(id)) {
    return make_error(ErrorCode::policy_violation,
                      "cannot create group {}: the coordinator has reached coordinator.max.ids", quote(id));
  }
  if (auto* group = convert_group<GroupType>(id)) return group;
  const Group& group = *groups_.find(id);
  const std::string_view type = std::visit([](const auto& typed_group) { return typed_group.type; }, group.members);
  if (group.is_share_group() || std::same_as<GroupType, ShareGroup>)
    return make_error(ErrorCode::group_id_not_found, "group {} is a {} group, not a {} group", quote(id), type,
                      GroupType::type);
  return make_error(ErrorCode::group_id_not_found,
                    "group {} has members that use the {} protocol; stop them all to change the protocol", quote(id),
                    type);
}

// Passes `record` to the alternative of Group::Members that accepts it.
template <class Key, std::size_t type_index>
void GroupCoordinator::replay_group_record(StoredRecord<Key> record) {
  using GroupType = std::variant_alternative_t<type_index, Group::Members>;
  if constexpr (!requires(GroupType& group) { group.replay_record(record); }) {
    replay_group_record<Key, type_index + 1>(std::move(record));
  } else {
    const std::string id = record.key.group;
    GroupType* group = groups_.find_as<GroupType>(id);
    if (!record.value && std::same_as<Key, typename GroupType::GroupKey>) {
      if (group) groups_.get_or_create_group(id).members.emplace<ClassicGroup>(context_, id);
      return groups_.remove_group_if_unused(id);
    }
    if (!group && record.value) group = &groups_.get_or_create_group(id).members.emplace<GroupType>(context_, id);
    if (group) group->replay_record(std::move(record));
  }
}

Result<> GroupCoordinator::replay_batch(record::Batch batch) {
  if (batch.is_control()) {
    const auto marker = record::parse_marker(batch);
    if (!marker) return {};
    const auto transaction = groups_in_transaction_.extract(marker->producer);
    if (!transaction) return {};
    for (const std::string& id : transaction.mapped()) {
      groups_.get_or_create_group(id).offsets.end_transaction(marker->producer, marker->commit);
      groups_.remove_group_if_unused(id);
    }
    return {};
  }

  const Overloaded apply_record{
      [](UnknownRecord) {},
      [&](StoredRecord<OffsetKey> stored_record) { replay_batch(std::move(stored_record), batch); },
      [&]<class Key>(StoredRecord<Key> stored_record) { replay_group_record(std::move(stored_record)); }};
  record::RecordReader reader = MQ_TRY(record::RecordReader::open(batch, scratch_));
  for (record::Record record; reader.read_next_record(record);) {
    GroupRecord decoded_record = MQ_TRY(decode_group_record(record.key, record.value));
    if (const auto* unknown_record = std::get_if<UnknownRecord>(&decoded_record);
        unknown_record && unknown_record->type == GroupDeletionKey::type) {
      const std::string_view key = record.key->substr(sizeof(GroupDeletionKey::type));
      record_deletion(MQ_TRY(codec::decode_message<GroupDeletionKey>(key, {.is_flexible = false})));
    }
    std::visit(apply_record, std::move(decoded_record));
  }
  return reader.check_end_of_input();
}

void GroupCoordinator::replay_batch(StoredRecord<OffsetKey> record, record::Batch batch) {
  const auto& [id, partition] = record.key;
  Offsets& offsets = groups_.get_or_create_group(id).offsets;
  if (!record.value) {
    offsets.erase(partition);
    groups_.remove_group_if_unused(id);
  } else if (batch.is_transactional()) {
    offsets.commit_in_transaction(batch.get_producer_id(), partition, std::move(*record.value));
    groups_in_transaction_[batch.get_producer_id()].insert(id);
  } else {
    offsets.commit_offset(partition, std::move(*record.value));
  }
}

void GroupCoordinator::finish_loading() {
  for (auto& [id, group] : groups_) std::visit([](auto& typed_group) { typed_group.finish_loading(); }, group.members);
  offsets_.erase_offsets_of_deleted_topics();
}

void GroupCoordinator::set_image(metadata::ImagePtr image) {
  const metadata::ImagePtr previous_image = std::exchange(context_.image, std::move(image));
  const auto is_new_or_larger = [&](const metadata::Topic* topic) {
    const metadata::Topic* previous_topic = previous_image->find_topic(topic->id);
    return !previous_topic || previous_topic->size() != topic->size();
  };
  const auto deleted_topics = context_.image->get_topics_removed_since(*previous_image);
  if (!deleted_topics.empty() ||
      std::ranges::any_of(context_.image->get_topics_changed_since(*previous_image), is_new_or_larger)) {
    ++context_.topics_version;
  }
  for (const metadata::Topic* topic : deleted_topics) offsets_.on_topic_deleted(topic->name);
}

Instant GroupCoordinator::get_next_tick_time() const {
  return groups_.empty() ? no_deadline : std::min(context_.deadlines.get_next_deadline(), next_retention_check_time_);
}

void GroupCoordinator::handle_tick() {
  const Instant now = context_.clock.now();
  while (const auto id = context_.deadlines.take_due_entry(now)) {
    std::visit([](auto& typed_group) { typed_group.handle_tick(); }, groups_.get_or_create_group(*id).members);
    downgrade_group_if_possible(context_, groups_, *id);
    groups_.remove_group_if_unused(*id);
  }
  if (now < next_retention_check_time_) return;
  next_retention_check_time_ = now + context_.config.retention_check_interval;
  offsets_.expire_offsets();
}

void GroupCoordinator::join_group(const Caller& caller, protocol::JoinGroupRequest request,
                                  ClassicGroup::JoinCallback respond) {
  const auto reject_request = [&](ErrorCode error) { respond({.error = error, .member = request.member}); };
  const std::string id = request.group;
  const Millis session_timeout(request.session_timeout_ms);
  if (id.empty()) return reject_request(ErrorCode::invalid_group_id);
  if (session_timeout < context_.config.min_session_timeout || session_timeout > context_.config.max_session_timeout) {
    return reject_request(ErrorCode::invalid_session_timeout);
  }
  if (auto* consumer_group = groups_.find_as<ConsumerGroup>(id); consumer_group && !consumer_group->empty()) {
    respond(ClassicProtocolAdapter(*consumer_group).handle_join(caller, std::move(request)));
    return downgrade_group_if_possible(context_, groups_, id);
  }
  if (!request.member.empty() && !groups_.find_as<ClassicGroup>(id))
    return reject_request(ErrorCode::unknown_member_id);
  if (!groups_.has_capacity_for(id)) return reject_request(ErrorCode::policy_violation);
  ClassicGroup* group = convert_group<ClassicGroup>(id);
  if (!group) return reject_request(ErrorCode::inconsistent_group_protocol);
  group->handle_join(caller, std::move(request), std::move(respond));
  groups_.remove_group_if_unused(id);
}

void GroupCoordinator::sync_group(protocol::SyncGroupRequest request, ClassicGroup::SyncCallback respond) {
  if (request.group.empty()) return respond({.error = ErrorCode::invalid_group_id});
  if (auto* consumer_group = groups_.find_as<ConsumerGroup>(request.group))
    return respond(ClassicProtocolAdapter(*consumer_group).handle_sync(request));
  ClassicGroup* group = groups_.find_as<ClassicGroup>(request.group);
  group ? group->handle_sync(std::move(request), std::move(respond)) : respond({.error = ErrorCode::unknown_member_id});
}

protocol::HeartbeatResponse GroupCoordinator::handle_heartbeat(const protocol::HeartbeatRequest& request) {
  if (request.group.empty()) return {.error = ErrorCode::invalid_group_id};
  if (auto* consumer_group = groups_.find_as<ConsumerGroup>(request.group))
    return {.error = ClassicProtocolAdapter(*consumer_group).handle_heartbeat(request)};
  ClassicGroup* group = groups_.find_as<ClassicGroup>(request.group);
  return {.error = group ? group->handle_heartbeat(request) : ErrorCode::unknown_member_id};
}

protocol::LeaveGroupResponse GroupCoordinator::leave_group(const protocol::LeaveGroupRequest& request) {
  if (request.group.empty()) return {.error = ErrorCode::invalid_group_id};
  const auto remove_member = [&](const std::string& member, const OptionalString& instance) {
    if (!groups_.find(request.group)) return ErrorCode::unknown_member_id;
    return std::visit([&](auto& typed_group) { return typed_group.handle_leave(member, instance); },
                      groups_.get_or_create_group(request.group).members);
  };
  protocol::LeaveGroupResponse response;
  if (request.members.empty()) response.error = remove_member(request.member, std::nullopt);
  for (const auto& [member, instance, reason] : request.members) {
    response.members.push_back({member, instance, remove_member(member, instance)});
  }
  downgrade_group_if_possible(context_, groups_, request.group);
  groups_.remove_group_if_unused(request.group);
  return response;
}

template <class GroupType>
GroupType::Response GroupCoordinator::handle_modern_heartbeat(const Caller& caller, GroupType::Request request) {
  const std::string id = request.group;
  auto response = [&]() -> Result<typename GroupType::Response> {
    MQ_TRY(GroupType::validate_request(caller, request));
    if constexpr (std::same_as<GroupType, ConsumerGroup>) {
      if (request.member_epoch == join_group_epoch) MQ_TRY(upgrade_group_if_classic(context_, groups_, request));
    }
    GroupType* group = groups_.find_as<GroupType>(id);
    if (request.member_epoch == join_group_epoch) group = MQ_TRY(get_joinable_group<GroupType>(id));
    if (group) return group->handle_heartbeat(caller, std::move(request));
    return make_error(
        std::same_as<GroupType, ConsumerGroup> ? ErrorCode::unknown_member_id : ErrorCode::group_id_not_found, "{}",
        describe_missing_group(id, GroupType::type));
  }();
  if (response) return std::move(*response);
  groups_.remove_group_if_unused(id);
  return {.error = response.error().code, .message = response.error().message};
}

ConsumerGroup::Response GroupCoordinator::handle_heartbeat(const Caller& caller, ConsumerGroup::Request request) {
  const std::string id = request.group;
  ConsumerGroup::Response response = handle_modern_heartbeat<ConsumerGroup>(caller, std::move(request));
  downgrade_group_if_possible(context_, groups_, id);
  return response;
}

ShareGroup::Response GroupCoordinator::handle_heartbeat(const Caller& caller, ShareGroup::Request request) {
  return handle_modern_heartbeat<ShareGroup>(caller, std::move(request));
}

StreamsGroup::Response GroupCoordinator::handle_heartbeat(const Caller& caller, StreamsGroup::Request request) {
  return handle_modern_heartbeat<StreamsGroup>(caller, std::move(request));
}

std::vector<protocol::ListGroupsResponse::Group> GroupCoordinator::list_groups(
    const protocol::ListGroupsRequest& filter) const {
  std::vector<protocol::ListGroupsResponse::Group> listed_groups;
  for (const auto& [id, group] : groups_) {
    const auto add_group = [&](const auto& typed_group) {
      if (!matches_filter(filter.states, typed_group.get_state()) || !matches_filter(filter.types, typed_group.type))
        return;
      listed_groups.push_back(
          {id, typed_group.get_protocol_type(), std::string(typed_group.get_state()), std::string(typed_group.type)});
    };
    std::visit(add_group, group.members);
  }
  return listed_groups;
}

protocol::DescribeGroupsResponse::Group GroupCoordinator::describe_classic_group(const Caller& caller,
                                                                                 const std::string& id) const {
  const Group* group = groups_.find(id);
  if (const auto* classic_group = group ? std::get_if<ClassicGroup>(&group->members) : nullptr)
    return classic_group->describe_group();
  if (caller.version < group_not_found_version) return {.group = id, .state = "Dead"};
  return {id, ErrorCode::group_id_not_found, describe_missing_group(id, ClassicGroup::type), "Dead"};
}

template <class GroupType>
auto GroupCoordinator::describe_modern_group(const std::string& id) const {
  const GroupType* group = groups_.find_as<GroupType>(id);
  using Description = decltype(group->describe_group());
  if (id.empty()) return Description{id, ErrorCode::invalid_group_id};
  return group ? group->describe_group()
               : Description{id, ErrorCode::group_id_not_found, describe_missing_group(id, GroupType::type)};
}

protocol::ConsumerGroupDescribeResponse::Group GroupCoordinator::describe_consumer_group(const std::string& id) const {
  return describe_modern_group<ConsumerGroup>(id);
}

protocol::ShareGroupDescribeResponse::Group GroupCoordinator::describe_share_group(const std::string& id) const {
  return describe_modern_group<ShareGroup>(id);
}

protocol::StreamsGroupDescribeResponse::Group GroupCoordinator::describe_streams_group(const std::string& id) const {
  return describe_modern_group<StreamsGroup>(id);
}

Result<> GroupCoordinator::check_share_group_is_empty(const std::string& id) const {
  if (id.empty()) return make_error(ErrorCode::invalid_group_id, "the group id is empty");
  const ShareGroup* group = groups_.find_as<ShareGroup>(id);
  if (!group) return make_error(ErrorCode::group_id_not_found, "{}", describe_missing_group(id, ShareGroup::type));
  if (!group->empty()) return make_error(ErrorCode::non_empty_group, "share group {} has members", quote(id));
  return {};
}

Result<> GroupCoordinator::create_share_group(const std::string& id) {
  if (id.empty()) return make_error(ErrorCode::invalid_group_id, "the group id is empty");
  return get_joinable_group<ShareGroup>(id).transform([](ShareGroup* group) { group->store_if_unused(); });
}

void GroupCoordinator::record_deletion(GroupDeletionKey deletion) {
  recent_deletions_.push_back(std::move(deletion));
  if (recent_deletions_.size() > max_recent_deletions) recent_deletions_.pop_front();
}

bool GroupCoordinator::was_deleted_by(const std::string& id, Uuid request_id) const {
  return request_id.is_valid() && std::ranges::contains(recent_deletions_, GroupDeletionKey{id, request_id});
}

ErrorCode GroupCoordinator::delete_group(const std::string& id, Uuid request_id) {
  const GroupDeletionKey deletion{id, request_id};
  if (was_deleted_by(id, request_id)) return ErrorCode::none;
  if (!groups_.find(id)) return ErrorCode::group_id_not_found;
  Group& group = groups_.get_or_create_group(id);
  if (!group.empty()) return ErrorCode::non_empty_group;
  groups_.erase_group(id);
  if (request_id.is_valid()) {
    context_.changes.erase(deletion);
    record_deletion(deletion);
  }
  return ErrorCode::none;
}

}  // namespace mq::coordinator
