#include "coordinator/group/classic_protocol_adapter.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "base/text.h"

namespace mq::coordinator {
namespace {

// Only the list of topics is required, because some clients omit fields of the version that they declare.
std::optional<protocol::ConsumerSubscription> parse_subscription(const Blob& metadata) {
  if (!protocol::decode_blob<std::vector<std::string>>(metadata)) return std::nullopt;
  codec::Reader reader(std::string_view(metadata.bytes), {});
  codec::Version version = 0;
  reader(version);
  reader.set_wire_format({.version = version, .is_flexible = false});
  protocol::ConsumerSubscription subscription;
  if (!reader(subscription).is_ok()) subscription.rack.reset();
  return subscription;
}

// Omits the partitions that do not exist.
PartitionIds resolve_partitions(const std::vector<protocol::TopicIndexes>& topics, const metadata::Image& image) {
  PartitionIds partitions;
  for (const auto& [name, indexes] : topics) {
    const metadata::Topic* topic = image.find_topic(name);
    for (const std::int32_t index : indexes) {
      if (topic && topic->find_partition(index)) partitions.push_back({topic->id, index});
    }
  }
  std::ranges::sort(partitions);
  return partitions;
}

MemberValue make_member_metadata(const ClassicGroupValue::Member& member,
                                 const std::vector<protocol::JoinGroupRequest::Protocol>& protocols,
                                 const protocol::ConsumerSubscription& subscription) {
  MemberValue value{
      .instance = member.instance,
      .rack = subscription.rack,
      .client_id = member.client_id,
      .client_host = member.client_host,
      .topics = subscription.topics,
      .rebalance_timeout_ms = member.rebalance_timeout_ms < 0 ? member.session_timeout_ms : member.rebalance_timeout_ms,
      .classic_metadata = {member.session_timeout_ms}};
  std::ranges::sort(value.topics);
  for (const auto& [name, metadata] : protocols) value.classic_metadata.protocols.push_back({name, metadata});
  return value;
}

Result<PartitionIds> parse_assigned_partitions(const ClassicGroupSnapshot::Member& member,
                                               const metadata::Image& image) {
  if (member.stored_member.assignment.bytes.empty()) return PartitionIds{};
  const auto assignment = protocol::decode_blob<protocol::ConsumerAssignment>(member.stored_member.assignment);
  if (!assignment) {
    return make_error(ErrorCode::group_id_not_found, "the assignment of member {} is malformed",
                      quote(member.stored_member.member));
  }
  // Some clients put the state of the standard sticky assignors in the user data. It only repeats the assignment.
  const std::string& assignor = member.protocols.front().name;
  const bool has_user_data = assignment->user_data && !assignment->user_data->bytes.empty();
  if (has_user_data && assignor != "sticky" && assignor != "cooperative-sticky") {
    return make_error(ErrorCode::group_id_not_found, "the user data of its custom assignor {} would be lost",
                      quote(assignor));
  }
  return resolve_partitions(assignment->topics, image);
}

}  // namespace

Result<ConsumerMember*> ClassicProtocolAdapter::find_member(const std::string& id, const OptionalString& instance) {
  // An empty id is not fenced: see ClassicGroup::handle_heartbeat().
  if (id.empty()) return make_error(ErrorCode::unknown_member_id);
  ConsumerMember* member = MQ_TRY(group_.find_member(id, instance));
  if (!member->is_classic()) return make_error(ErrorCode::unknown_member_id);
  return member;
}

// A downgrade needs a protocol that all classic members support.
bool ClassicProtocolAdapter::has_common_protocol(const protocol::JoinGroupRequest& request) const {
  std::set<std::string_view> common_names;
  for (const auto& protocol : request.protocols) common_names.insert(protocol.name);
  for (const auto& [id, member] : group_.members_) {
    const bool is_sender =
        id == request.member || (request.instance && request.instance == member.member_metadata.instance);
    if (is_sender || !member.is_classic()) continue;
    std::set<std::string_view> remaining_names;
    for (const auto& protocol : member.member_metadata.classic_metadata.protocols)
      remaining_names.insert(common_names.extract(protocol.name));
    common_names = std::move(remaining_names);
  }
  return !common_names.empty();
}

// Sets `request.member` if that is empty. Issued member ids are not tracked, so a dynamic member may join with any id.
Result<ConsumerMember*> ClassicProtocolAdapter::join_member(const Caller& caller, protocol::JoinGroupRequest& request) {
  if (request.member.empty()) {
    request.member = generate_member_id(group_.context_.clock, request.instance.value_or(caller.client_id));
    if (!request.instance && caller.version >= member_id_required_version)
      return make_error(ErrorCode::member_id_required);
  } else if (request.instance || group_.members_.contains(request.member)) {
    return find_member(request.member, request.instance);
  }
  return group_.join_member(request.member, request.instance, /*is_classic=*/true);
}

protocol::JoinGroupResponse ClassicProtocolAdapter::handle_join(const Caller& caller,
                                                                protocol::JoinGroupRequest request) {
  const auto subscription = request.protocol_type == group_.get_protocol_type() && has_common_protocol(request)
                                ? parse_subscription(request.protocols.front().metadata)
                                : std::nullopt;
  if (!subscription) return {.error = ErrorCode::inconsistent_group_protocol, .member = request.member};
  const auto member_result = join_member(caller, request);
  if (!member_result) return {.error = get_error_code(member_result), .member = request.member};

  ConsumerMember& member = **member_result;
  const ClassicGroupValue::Member joining_member{member.id,
                                                 request.instance ? request.instance : member.member_metadata.instance,
                                                 caller.client_id,
                                                 caller.host,
                                                 request.rebalance_timeout_ms,
                                                 request.session_timeout_ms};
  group_.set_member_metadata(member, make_member_metadata(joining_member, request.protocols, *subscription));
  group_.renew_session(member);
  group_.update_assignment_if_due();
  // An eager member has revoked all its partitions, and reports none. A restarted static member owns none.
  PartitionIds owned_partitions;
  if (member.epoch != temporary_leave_epoch)
    owned_partitions = resolve_partitions(subscription->owned_partitions, *group_.context_.image);
  std::ignore = group_.reconcile_member(member, std::move(owned_partitions));
  group_.await_revocation(member);  // The deadline of the SyncGroup.
  return {.generation = member.epoch,
          .protocol_type = std::move(request.protocol_type),
          .protocol = std::move(request.protocols.front().name),
          .member = member.id};
}

Result<ConsumerMember*> ClassicProtocolAdapter::refresh_member(const auto& request) {
  ConsumerMember* member = MQ_TRY(find_member(request.member, request.instance));
  if (request.generation != member->epoch) return make_error(ErrorCode::illegal_generation);
  group_.renew_session(*member);
  group_.update_assignment_if_due();
  return member;
}

protocol::SyncGroupResponse ClassicProtocolAdapter::handle_sync(const protocol::SyncGroupRequest& request) {
  const auto member_result = refresh_member(request);
  if (!member_result) return {.error = get_error_code(member_result)};
  ConsumerMember& member = **member_result;
  const std::string protocol_type = group_.get_protocol_type();
  const std::string& protocol = member.member_metadata.classic_metadata.protocols.front().name;
  if (request.protocol_type.value_or(protocol_type) != protocol_type || request.protocol.value_or(protocol) != protocol)
    return {.error = ErrorCode::inconsistent_group_protocol};
  // A member that has to revoke partitions keeps its epoch, and learns from this response which those are.
  if (member.state != MemberState::unrevoked_partitions) {
    if (member.epoch != group_.target_epoch_) return {.error = ErrorCode::rebalance_in_progress};
    member.revocation_deadline = no_deadline;
  }
  return {.protocol_type = protocol_type, .protocol = protocol, .assignment = encode_assignment(member)};
}

bool ClassicProtocolAdapter::must_rejoin(const ConsumerMember& member) const {
  if (member.epoch != group_.target_epoch_ || member.state == MemberState::unrevoked_partitions) return true;
  // Waiting for all partitions saves the member a rebalance for each former owner.
  return member.state == MemberState::unreleased_partitions &&
         std::ranges::all_of(member.target, [&](const PartitionId& partition) {
           return member.assigned_items.contains(partition) || group_.can_acquire_item(member, partition);
         });
}

ErrorCode ClassicProtocolAdapter::handle_heartbeat(const protocol::HeartbeatRequest& request) {
  const auto member_result = refresh_member(request);
  if (!member_result) return get_error_code(member_result);
  ConsumerMember& member = **member_result;
  if (!must_rejoin(member)) return ErrorCode::none;
  if (member.revocation_deadline == no_deadline) group_.await_revocation(member);
  return ErrorCode::rebalance_in_progress;
}

Blob ClassicProtocolAdapter::encode_assignment(const ConsumerMember& member) const {
  protocol::ConsumerAssignment assignment;
  auto assigned_topics = group_.describe_assignment(std::views::keys(member.assigned_items)).topics;
  for (auto& topic : assigned_topics) assignment.topics.push_back({std::move(topic.name), std::move(topic.partitions)});
  return protocol::encode_blob(assignment);
}

Result<std::vector<ConsumerMember>> ClassicProtocolAdapter::convert_members(const ClassicGroupSnapshot& snapshot,
                                                                            const metadata::Image& image) {
  std::vector<ConsumerMember> members;
  std::vector<PartitionIds> reported_partitions;  // For each member, the owned partitions of its last JoinGroup.
  std::set<PartitionId> owned_partitions;
  for (const ClassicGroupSnapshot::Member& classic_member : snapshot.members) {
    const auto subscription = parse_subscription(classic_member.protocols.front().metadata);
    if (!subscription) {
      return make_error(ErrorCode::group_id_not_found, "the subscription of member {} is malformed",
                        quote(classic_member.stored_member.member));
    }
    ConsumerMember& member = members.emplace_back();
    member.id = classic_member.stored_member.member;
    member.epoch = member.previous_epoch = std::max(classic_member.generation, join_group_epoch + 1);
    member.member_metadata =
        make_member_metadata(classic_member.stored_member, classic_member.protocols, *subscription);
    const PartitionIds assigned_partitions = MQ_TRY(parse_assigned_partitions(classic_member, image));
    for (const PartitionId& partition : assigned_partitions) {
      if (!owned_partitions.insert(partition).second) continue;
      member.target.push_back(partition);
      member.assigned_items[partition] = member.epoch;
    }
    reported_partitions.push_back(resolve_partitions(subscription->owned_partitions, image));
  }
  // A cooperative assignor assigns a moving partition to no member, and its former owner may still read it.
  for (std::size_t index = 0; index < members.size(); ++index) {
    for (const PartitionId& partition : reported_partitions[index]) {
      if (!owned_partitions.insert(partition).second) continue;
      members[index].revoking_items[partition] = members[index].epoch;
      members[index].state = MemberState::unrevoked_partitions;
    }
  }
  return members;
}

void ClassicProtocolAdapter::restore_members(std::vector<ConsumerMember> members, std::int32_t generation) {
  CoordinatorRecordBuffer& changes = group_.context_.changes;
  group_.epoch_ = group_.target_epoch_ = std::max(generation, join_group_epoch + 1);
  changes.put_record(ConsumerGroupKeys::TargetEpoch{group_.id_}, {group_.target_epoch_});
  group_.bump_group_epoch();
  for (ConsumerMember& member : members) {
    changes.put_record(MemberKey{group_.id_, member.id}, member.member_metadata);
    group_.store_target(member);
    group_.store_assignment(member);
    ConsumerMember& group_member = group_.members_[member.id];
    group_member = std::move(member);
  }
  group_.finish_loading();
}

bool ClassicProtocolAdapter::has_only_classic_members() const {
  return !group_.empty() && std::ranges::all_of(std::views::values(group_.members_), &ConsumerMember::is_classic);
}

ClassicGroupSnapshot ClassicProtocolAdapter::make_snapshot() const {
  // A classic group is loaded as stable. Its generation exceeds every member epoch, so that the members also rejoin if
  // the coordinator fails over before the first rebalance completes.
  ClassicGroupSnapshot snapshot{group_.epoch_ + 1};
  for (const auto& [id, member] : group_.members_) {
    const MemberValue& value = member.member_metadata;
    snapshot.members.push_back({.stored_member = {.member = id,
                                                  .instance = value.instance,
                                                  .client_id = value.client_id,
                                                  .client_host = value.client_host,
                                                  .rebalance_timeout_ms = value.rebalance_timeout_ms,
                                                  .session_timeout_ms = value.classic_metadata.session_timeout_ms,
                                                  .assignment = encode_assignment(member)},
                                .generation = member.epoch});
    for (const auto& [name, metadata] : value.classic_metadata.protocols)
      snapshot.members.back().protocols.push_back({name, metadata});
  }
  return snapshot;
}

void ClassicProtocolAdapter::erase_records() {
  for (const auto& [id, member] : group_.members_) group_.erase_member_records(member);
  group_.erase_records();
}

}  // namespace mq::coordinator
