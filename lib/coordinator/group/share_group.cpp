#include "coordinator/group/share_group.h"

#include <algorithm>

namespace mq::coordinator {
namespace {

// Sending an assignment initializes its share state, which a deletion that raced with the member's join has removed.
constexpr Duration assignment_resend_interval = 30s;

}  // namespace

void ShareGroup::replay_record(StoredRecord<ShareGroupKeys::Assignment> record) {
  if (!record.value) return;
  ShareMember& member = members_[record.key.member];
  member.epoch = record.value->epoch;
  member.previous_epoch = record.value->previous_epoch;
  member.assigned_partitions = flatten_topics(record.value->assigned_partitions);
}

Result<> ShareGroup::validate_request(const Caller& /*caller*/, const Request& request) {
  if (request.group.empty()) return make_error(ErrorCode::invalid_request, "the group id is empty");
  if (request.member.empty()) return make_error(ErrorCode::invalid_request, "the member id is empty");
  if (request.rack == "") return make_error(ErrorCode::invalid_request, "the rack id is empty");
  if (request.member_epoch < leave_group_epoch)
    return make_error(ErrorCode::invalid_request, "the member epoch is below the minimum of -1");
  if (request.member_epoch == join_group_epoch && (!request.topics || request.topics->empty()))
    return make_error(ErrorCode::invalid_request, "a joining member needs topics");
  return {};
}

Result<ShareGroup::Response> ShareGroup::handle_heartbeat(const Caller& caller, Request request) {
  const std::int32_t epoch = request.member_epoch;
  const LayeredConfig config = context_.get_group_config(id_);
  if (!members_.contains(request.member)) {
    if (epoch != join_group_epoch) return make_unknown_member_error(request.member);
    MQ_TRY(insert_member(request.member, config.get<"group.share.max.size">(), "group.share.max.size"));
  }
  ShareMember& member = members_.at(request.member);
  Response response{.member = member.id, .member_epoch = epoch};
  if (epoch == leave_group_epoch) {
    remove_member(member);
    return response;
  }
  if (epoch != join_group_epoch && epoch != member.epoch && epoch != member.previous_epoch)
    return make_fenced_epoch_error(member, epoch);

  const bool is_full_request = request.topics.has_value();
  if (is_full_request || request.rack) update_member_metadata(member, caller, request);
  renew_session(member);
  update_assignment_if_due();
  const bool has_changed = member.assigned_partitions != member.target;
  const bool has_missed_response = epoch != member.epoch;
  if (member.epoch != target_epoch_) {
    member.previous_epoch = epoch;
    member.epoch = target_epoch_;
    member.assigned_partitions = member.target;
    store_assignment_value(
        member, {member.epoch, member.previous_epoch, member.state, group_by_topic<AssignedTopic>(member.target)});
  }
  if (has_changed || has_missed_response || is_full_request || context_.clock.now() >= member.resend_time) {
    response.assignment = {group_by_topic<protocol::TopicIdIndexes>(member.assigned_partitions)};
    member.resend_time = context_.clock.now() + assignment_resend_interval;
  }
  response.heartbeat_interval_ms = get_heartbeat_interval_ms(member, config.get<"group.share.heartbeat.interval.ms">());
  response.member_epoch = member.epoch;
  return response;
}

void ShareGroup::update_member_metadata(ShareMember& member, const Caller& caller, Request& request) {
  ShareMemberValue member_metadata = member.member_metadata;
  member_metadata.client_id = caller.client_id;
  member_metadata.client_host = caller.host;
  if (request.rack) member_metadata.rack = request.rack;
  if (request.topics) std::ranges::sort(member_metadata.topics = std::move(*request.topics));
  if (member_metadata == member.member_metadata) return;
  if (member_metadata.topics != member.member_metadata.topics) bump_group_epoch();
  member.member_metadata = std::move(member_metadata);
  context_.changes.put_record(ShareGroupKeys::Member{id_, member.id}, member.member_metadata);
}

void ShareGroup::store_if_unused() {
  if (!is_unused()) return;
  bump_group_epoch();
  update_assignment_if_due();
}

Millis ShareGroup::get_session_timeout() const {
  return context_.get_group_config(id_).get<"group.share.session.timeout.ms">();
}

protocol::ShareGroupDescribeResponse::Group ShareGroup::describe_group() const {
  protocol::ShareGroupDescribeResponse::Group group{.group = id_,
                                                    .state = std::string(get_state()),
                                                    .epoch = epoch_,
                                                    .assignment_epoch = target_epoch_,
                                                    .assignor = "simple"};
  for (const auto& [id, member] : members_) {
    const auto& [rack, client_id, client_host, topics] = member.member_metadata;
    group.members.push_back(
        {id, rack, member.epoch, client_id, client_host, topics, describe_assignment(member.assigned_partitions)});
  }
  return group;
}

}  // namespace mq::coordinator
