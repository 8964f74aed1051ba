#include "coordinator/group/consumer_group.h"

#include <algorithm>
#include <ranges>

#include "base/pattern.h"
#include "base/text.h"
#include "coordinator/group/subscriptions.h"

namespace mq::coordinator {
namespace {

std::vector<AssignedTopic> to_stored_topics(const std::map<PartitionId, std::int32_t>& partition_epochs) {
  auto topics = group_by_topic<AssignedTopic>(std::views::keys(partition_epochs));
  auto entry = partition_epochs.begin();
  for (AssignedTopic& topic : topics) {
    for (std::int32_t& epoch : topic.epochs.emplace(topic.partitions.size())) epoch = entry++->second;
  }
  return topics;
}

std::map<PartitionId, std::int32_t> from_stored_topics(const std::vector<AssignedTopic>& topics,
                                                       std::int32_t member_epoch) {
  std::map<PartitionId, std::int32_t> partition_epochs;
  for (const auto& [id, partitions, epochs] : topics) {
    for (std::size_t index = 0; index < partitions.size(); ++index) {
      partition_epochs[{id, partitions[index]}] = epochs && index < epochs->size() ? (*epochs)[index] : member_epoch;
    }
  }
  return partition_epochs;
}

}  // namespace

void ConsumerGroup::replay_record(StoredRecord<AssignmentKey> record) {
  if (!record.value) return;
  Member& member = members_[record.key.member];
  member.epoch = record.value->epoch;
  member.previous_epoch = record.value->previous_epoch;
  member.state = record.value->state;
  member.assigned_items = from_stored_topics(record.value->assigned_partitions, member.epoch);
  member.revoking_items = from_stored_topics(record.value->revoking_partitions, member.epoch);
}

void ConsumerGroup::store_assignment(const Member& member) {
  store_assignment_value(member, {member.epoch, member.previous_epoch, member.state,
                                  to_stored_topics(member.assigned_items), to_stored_topics(member.revoking_items)});
}

Result<> ConsumerGroup::validate_request(const Caller& caller, const Request& request) {
  const bool is_joining = request.member_epoch == join_group_epoch;
  MQ_TRY(validate_identity(request));
  if (request.member.empty() && (caller.version > 0 || !is_joining))
    return make_invalid_request_error("the member id is empty");
  if (is_joining && !request.topics && !request.regex)
    return make_invalid_request_error("a joining member needs topics or a pattern");
  if (is_joining && request.owned_partitions && !request.owned_partitions->empty())
    return make_invalid_request_error("a joining member cannot own partitions");
  if (request.assignor && request.assignor != "uniform" && request.assignor != "range") {
    return make_error(ErrorCode::unsupported_assignor, "there is no assignor {}; use uniform or range",
                      quote(*request.assignor));
  }
  if (request.regex) MQ_TRY(Pattern::compile_pattern(*request.regex));
  return {};
}

void ConsumerGroup::on_member_replaced(const Member& member) {
  context_.changes.put_record(MemberKey{id_, member.id}, member.member_metadata);
  store_target(member);
}

Result<ConsumerMember*> ConsumerGroup::join_member(const std::string& id, const OptionalString& instance,
                                                   bool is_classic) {
  Member* replaced_member = members_.contains(id) ? nullptr : find_static_member(instance);
  if (replaced_member && (is_classic || replaced_member->is_classic()))
    leave_group(*replaced_member, temporary_leave_epoch);
  return add_member(id, instance, context_.config.max_size, "group.max.size");
}

void ConsumerGroup::update_member_metadata(Member& member, const Caller& caller, Request& request) {
  MemberValue member_metadata = member.member_metadata;
  member_metadata.classic_metadata = {};
  member_metadata.client_id = caller.client_id;
  member_metadata.client_host = caller.host;
  if (request.instance) member_metadata.instance = request.instance;
  if (request.rack) member_metadata.rack = request.rack;
  if (request.assignor) member_metadata.assignor = request.assignor;
  if (request.rebalance_timeout_ms >= 0) member_metadata.rebalance_timeout_ms = request.rebalance_timeout_ms;
  if (request.topics) std::ranges::sort(member_metadata.topics = std::move(*request.topics));
  if (request.regex) member_metadata.regex = request.regex->empty() ? std::nullopt : request.regex;
  set_member_metadata(member, std::move(member_metadata));
}

void ConsumerGroup::set_member_metadata(Member& member, MemberValue member_metadata) {
  if (member_metadata == member.member_metadata) return;

  const auto get_subscription = [](const MemberValue& value) {
    return std::tie(value.topics, value.regex, value.assignor);
  };
  if (member.epoch == join_group_epoch || get_subscription(member_metadata) != get_subscription(member.member_metadata))
    bump_group_epoch();
  member.member_metadata = std::move(member_metadata);
  context_.changes.put_record(MemberKey{id_, member.id}, member.member_metadata);
}

Result<ConsumerGroup::Response> ConsumerGroup::handle_heartbeat(const Caller& caller, Request request) {
  const std::int32_t epoch = request.member_epoch;
  if (request.member.empty()) request.member = context_.clock.generate_uuid().to_string();
  Member& member =
      *MQ_TRY(epoch == join_group_epoch ? join_member(request.member, request.instance, /*is_classic=*/false)
                                        : find_member(request.member, request.instance));
  if (member.is_classic() && epoch != join_group_epoch) return make_unknown_member_error(member.id);
  Response response{.member = member.id, .member_epoch = epoch};
  if (epoch < 0) {
    leave_group(member, epoch);
    return response;
  }

  std::optional<PartitionIds> owned_partitions;
  if (request.owned_partitions) owned_partitions = flatten_topics(*request.owned_partitions);
  if (epoch == join_group_epoch) owned_partitions.emplace();
  const bool has_current_epoch = epoch == member.epoch;
  MQ_TRY(check_epoch(member, epoch, owned_partitions));

  // A client sends every field after it has lost a response.
  const bool is_full_request =
      request.rebalance_timeout_ms >= 0 && (request.topics || request.regex) && request.owned_partitions;
  const bool has_member_metadata =
      request.topics || request.regex || request.assignor || request.rebalance_timeout_ms >= 0;
  if (has_member_metadata) update_member_metadata(member, caller, request);
  renew_session(member);
  update_assignment_if_due();
  if (reconcile_member(member, owned_partitions) || is_full_request || !has_current_epoch) {
    response.assignment = {group_by_topic<protocol::TopicIdIndexes>(std::views::keys(member.assigned_items))};
  }

  response.heartbeat_interval_ms =
      get_heartbeat_interval_ms(member, context_.get_group_config(id_).get<"group.consumer.heartbeat.interval.ms">());
  response.member_epoch = member.epoch;
  return response;
}

ErrorCode ConsumerGroup::check_commit(const Committer& committer, const metadata::Topic& topic,
                                      std::int32_t partition) const {
  const ErrorCode error = check_item_commit(committer, {topic.id, partition});
  return error == ErrorCode::stale_member_epoch && members_.at(committer.member).is_classic()
             ? ErrorCode::illegal_generation
             : error;
}

Millis ConsumerGroup::get_member_session_timeout(const Member& member) const {
  return member.is_classic() ? Millis(member.member_metadata.classic_metadata.session_timeout_ms)
                             : get_session_timeout();
}

Millis ConsumerGroup::get_session_timeout() const {
  return context_.get_group_config(id_).get<"group.consumer.session.timeout.ms">();
}

void ConsumerGroup::update_targets() {
  // Sorting by instance id keeps the ranges of static members when their member ids change.
  std::vector<Member*> sorted_members = list_members();
  std::ranges::stable_sort(sorted_members, {},
                           [](const Member* member) -> auto& { return member->member_metadata.instance; });
  assign_partitions(sorted_members, select_assignor() == "range" ? assign_ranges : assign_uniformly);
}

std::string ConsumerGroup::select_assignor() const {
  const auto count_votes = [&](std::string_view name) {
    return std::ranges::count_if(members_,
                                 [&](const auto& member) { return member.second.member_metadata.assignor == name; });
  };
  return count_votes("range") > count_votes("uniform") ? "range" : "uniform";
}

std::optional<TopicNames> ConsumerGroup::get_subscribed_topics() const {
  Subscriptions subscriptions(*context_.image);
  for (const auto& [id, member] : members_) subscriptions.add_subscription(member.member_metadata);
  TopicNames names;
  for (const SubscribedTopic& topic : subscriptions.get_topics())
    names.insert(context_.image->find_topic(topic.id)->name);
  return names;
}

protocol::ConsumerGroupDescribeResponse::Group ConsumerGroup::describe_group() const {
  using DescribeResponse = protocol::ConsumerGroupDescribeResponse;
  DescribeResponse::Group group{.group = id_,
                                .state = std::string(get_state()),
                                .epoch = epoch_,
                                .assignment_epoch = target_epoch_,
                                .assignor = select_assignor()};
  for (const auto& [id, member] : members_) {
    const MemberValue& member_metadata = member.member_metadata;
    group.members.push_back(
        {id, member_metadata.instance, member_metadata.rack, member.epoch, member_metadata.client_id,
         member_metadata.client_host, member_metadata.topics, member_metadata.regex.value_or(""),
         describe_assignment(std::views::keys(member.assigned_items)), describe_assignment(member.target),
         static_cast<std::int8_t>(member.is_classic() ? 0 : 1)});
  }
  return group;
}

}  // namespace mq::coordinator
