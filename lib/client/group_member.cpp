#include "client/group_member.h"

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/units.h"
#include "client/sticky_assignor.h"

namespace mq::client {
namespace {

constexpr Millis heartbeat_interval = 250ms;
constexpr Duration partition_count_check_interval = 5s;
constexpr Duration leave_timeout = 2s;
// A broker that has just started reports existing topics as unknown for a moment.
constexpr Duration unknown_topic_timeout = 2s;

const protocol::OffsetFetchResponse::Group& get_single_group(const protocol::OffsetFetchResponse& response) {
  return response.groups.empty() ? response.single_group : response.groups.front();
}

Task<Result<EpochOffsets>> send_offset_fetch(Cluster& cluster, Coordinator& group, PendingOffsetPolicy pending_policy,
                                             std::vector<TopicPartition> partitions) {
  protocol::OffsetFetchRequest request{.single_group = {group.get_key()},
                                       .require_stable = pending_policy == PendingOffsetPolicy::wait};
  if (!partitions.empty()) request.single_group.topics.emplace();
  for (const auto& [topic, index] : partitions)
    get_or_add_partitions(*request.single_group.topics, topic).push_back(index);
  request.groups = {request.single_group};
  const auto get_error = [](const protocol::OffsetFetchResponse& response) {
    const auto& group_response = get_single_group(response);
    return group_response.error != ErrorCode::none ? group_response.error : find_first_error(group_response.topics);
  };
  const auto response = co_await group.send_checked_request(request, cluster.get_request_options(), get_error);
  if (!response) co_return make_action_error("read the offsets of group " + quote(group.get_key()), response.error());
  EpochOffsets offsets;
  for (const auto& topic : get_single_group(*response).topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.offset.is_valid()) offsets[{topic.name, partition.index}] = {partition.offset, partition.epoch};
    }
  }
  co_return offsets;
}

Task<Result<>> send_offset_commit(Cluster& cluster, Coordinator& group, ConsumerGroupMetadata group_metadata,
                                  EpochOffsets offsets) {
  protocol::OffsetCommitRequest request{group_metadata.group, group_metadata.generation, group_metadata.member};
  for (const auto& [topic_partition, position] : offsets) {
    get_or_add_partitions(request.topics, topic_partition.topic)
        .push_back(
            {.index = topic_partition.partition, .offset = position.offset, .epoch = position.epoch, .metadata = ""});
  }
  const auto response = co_await group.send_checked_request(request, cluster.get_request_options());
  if (!response)
    co_return make_action_error("commit the offsets of group " + quote(group_metadata.group), response.error());
  co_return Result<>();
}

}  // namespace

Task<Result<Offsets>> fetch_committed_offsets(Cluster& cluster, Coordinator& group, PendingOffsetPolicy pending_policy,
                                              std::vector<TopicPartition> partitions) {
  MQ_AWAIT(positions, send_offset_fetch(cluster, group, pending_policy, std::move(partitions)));
  Offsets offsets;
  for (const auto& [partition, position] : *positions) offsets[partition] = position.offset;
  co_return offsets;
}

// Without a generation, the coordinator accepts the commit only while the group has no members.
Task<Result<>> commit_offsets(Cluster& cluster, Coordinator& group, ConsumerGroupMetadata group_metadata,
                              Offsets offsets) {
  EpochOffsets positions;
  for (const auto& [partition, offset] : offsets) positions[partition] = {offset};
  return send_offset_commit(cluster, group, std::move(group_metadata), std::move(positions));
}

bool is_loss_of_membership(ErrorCode code) {
  using enum ErrorCode;
  return code == rebalance_in_progress || code == illegal_generation || code == unknown_member_id ||
         code == group_id_not_found || code == fenced_member_epoch || code == stale_member_epoch;
}

std::map<std::string, protocol::ConsumerAssignment> assign_partitions(
    std::string_view assignor, const std::map<std::string, std::set<std::string>>& subscriptions,
    const std::map<std::string, std::int32_t>& partition_counts) {
  std::map<std::string, protocol::ConsumerAssignment> assignments;
  std::size_t rotation_index = 0;
  for (const auto& [topic, partition_count] : partition_counts) {
    std::vector<protocol::ConsumerAssignment*> subscribers;
    for (const auto& [member, topics] : subscriptions) {
      if (topics.contains(topic)) subscribers.push_back(&assignments[member]);
    }
    std::int32_t next_index = 0;
    for (std::int32_t rank = 0; assignor == "range" && rank < std::ssize(subscribers); ++rank) {
      const std::int32_t end_index =
          next_index + partition_count / std::ssize(subscribers) + (rank < partition_count % std::ssize(subscribers));
      while (next_index < end_index) get_or_add_partitions(subscribers[rank]->topics, topic).push_back(next_index++);
    }
    while (next_index < partition_count && !subscribers.empty())
      get_or_add_partitions(subscribers[rotation_index++ % subscribers.size()]->topics, topic).push_back(next_index++);
  }
  return assignments;
}

GroupMember::GroupMember(Cluster& cluster, std::string group, Cluster::Names topics, GroupOptions options)
    : cluster_(cluster),
      topics_(std::move(topics)),
      options_(options),
      group_metadata_{group},
      coordinator_(cluster, protocol::CoordinatorKind::group, group),
      leave_group_coordinator_(cluster, protocol::CoordinatorKind::group, group),
      heartbeat_member_(cluster, coordinator_, group_metadata_, topic_ids_, on_rebalance_) {}

Task<Result<std::vector<TopicPartition>>> GroupMember::join_group() {
  heartbeat_member_.release_partitions();
  for (const std::string& topic : topics_) topic_ids_.try_emplace(topic, cluster_.get_topics().at(topic).id);
  if (membership_epoch_++ == 0) {
    const Result<> lookup_result = co_await coordinator_.wait_until_located(options_.lookup_timeout);
    if (!lookup_result)
      co_return make_action_error("find the coordinator of group " + quote(group_metadata_.group),
                                  lookup_result.error());
  }
  const std::string action = "join group " + quote(group_metadata_.group);
  std::optional<Error> protocol_error;
  for (async::Backoff backoff;;) {
    const bool is_member = protocol_ == GroupProtocol::classic ? !protocol_error : heartbeat_member_.is_joined();
    if (!is_member) {
      const Result<GroupProtocol> selected_protocol = co_await select_protocol();
      if (!selected_protocol) co_return make_action_error(action, selected_protocol.error());
      if (protocol_error && *selected_protocol == protocol_) co_return make_action_error(action, *protocol_error);
      if (*selected_protocol == GroupProtocol::consumer && protocol_ != *selected_protocol &&
          options_.has_explicit_session_timeout) {
        print_diagnostic(
            fmt::format("session.timeout.ms has no effect: group {} uses the consumer protocol "
                        "(KIP-848), so the broker's group.consumer.session.timeout.ms applies",
                        quote(group_metadata_.group)));
      }
      protocol_ = *selected_protocol;
      protocol_error.reset();
      group_metadata_.member.clear();
    }
    if (has_left_) co_return make_action_error(action, {ErrorCode::cancelled, "the member has left the group"});

    const bool was_joined = heartbeat_member_.is_joined();
    auto join_task = protocol_ == GroupProtocol::classic ? join_classic_group() : join_consumer_group();
    auto assignment = co_await std::move(join_task);
    if (assignment) co_return assignment;
    const ErrorCode code = assignment.error().code;
    if (code == ErrorCode::inconsistent_group_protocol || (code == ErrorCode::group_id_not_found && !was_joined)) {
      // Another member may have started the group with the other protocol since select_protocol().
      protocol_error = assignment.error();
      protocol_error->message += "; 'mq group list --json' shows the group's type";
    } else if (!is_loss_of_membership(code)) {
      co_return make_action_error(action, assignment.error());
    }
    co_await cluster_.get_scope().sleep(backoff.get_next_delay());
  }
}

std::string GroupMember::describe_join_wait() const {
  if (const std::string& cause = coordinator_.get_lookup_error(); !cause.empty()) return cause;
  const std::string& member = heartbeat_member_.get_awaited_member();
  if (member.empty()) return "it is rebalancing";
  return fmt::format("member {} owns partitions, and has to acknowledge the rebalance or exceed its session timeout",
                     quote(member));
}

// A KIP-848 group, or a classic group with members, keeps its protocol. Any other group gets KIP-848 only on Apache
// Kafka. An older mq broker would reject classic members that join later, and mq's broker is recognized by having no
// finalized metadata.version.
Task<Result<GroupProtocol>> GroupMember::select_protocol() {
  using enum ErrorCode;
  if (options_.protocol != GroupProtocol::automatic) co_return options_.protocol;
  const auto get_error = [](const auto& response) {
    return response.groups.empty() ? unknown_server_error : response.groups.front().error;
  };
  // This is the same timeout as for JoinGroup, because the coordinator may be loading.
  const Connection::RequestOptions request_options{rebalance_timeout};
  const protocol::ConsumerGroupDescribeRequest consumer_request{{group_metadata_.group}};
  const auto consumer_group = co_await coordinator_.send_checked_request(consumer_request, request_options, get_error);
  const ErrorCode code = get_error_code(consumer_group);
  if (code == none || code == topic_authorization_failed) co_return GroupProtocol::consumer;
  if (code == unsupported_version) co_return GroupProtocol::classic;
  if (code != group_id_not_found) co_return make_error(consumer_group.error());

  const bool accepts_both_protocols =
      coordinator_.get_feature_level("group.version") >= 1 && coordinator_.get_feature_level("metadata.version") >= 1;
  if (!accepts_both_protocols || options_.has_explicit_session_timeout) co_return GroupProtocol::classic;
  const protocol::DescribeGroupsRequest classic_request{{group_metadata_.group}};
  const auto classic_group = co_await coordinator_.send_checked_request(classic_request, request_options, get_error);
  if (!classic_group && classic_group.error().code != group_id_not_found) co_return make_error(classic_group.error());
  const bool has_members = classic_group && !classic_group->groups.front().members.empty();
  co_return has_members ? GroupProtocol::classic : GroupProtocol::consumer;
}

// Until the assignment has arrived, heartbeats are sent more often than at the coordinator's heartbeat interval, which
// is 5 seconds on Kafka.
Task<Result<std::vector<TopicPartition>>> GroupMember::join_consumer_group() {
  for (RetryState retry(cluster_, rebalance_timeout + cluster_.get_options().request_timeout); !retry.should_stop();) {
    MQ_AWAIT(send_result, heartbeat_member_.send_heartbeat(rebalance_timeout));
    bool is_ready = heartbeat_member_.has_assignment() && !options_.waits_for_complete_assignment;
    if (!is_ready) {
      MQ_AWAIT(is_complete, heartbeat_member_.is_assignment_complete(options_.waits_for_complete_assignment));
      is_ready = *is_complete;
    }
    if (is_ready) co_return heartbeat_member_.acquire_partitions();
    // The partitions of a deleted topic would never arrive.
    MQ_AWAIT(check_result, check_topic_ids());
    co_await retry.wait_for_backoff();
  }
  co_return make_error(ErrorCode::request_timed_out, "its rebalance has not completed within {}",
                       format_duration(rebalance_timeout));
}

Task<Result<std::vector<TopicPartition>>> GroupMember::join_classic_group() {
  for (async::Backoff backoff;;) {
    auto assigned_partitions = co_await attempt_join();
    if (assigned_partitions) {
      spawn(send_heartbeats(membership_epoch_));
      co_return assigned_partitions;
    }
    const ErrorCode code = assigned_partitions.error().code;
    if (has_left_ || (code != ErrorCode::member_id_required && !is_loss_of_membership(code)))
      co_return assigned_partitions;
    if (code == ErrorCode::unknown_member_id) group_metadata_.member.clear();
    if (code != ErrorCode::member_id_required) co_await cluster_.get_scope().sleep(backoff.get_next_delay());
  }
}

Task<Result<std::vector<TopicPartition>>> GroupMember::attempt_join() {
  const codec::Blob subscription = protocol::encode_blob(protocol::ConsumerSubscription{topics_});
  // Version 1 lists the owned partitions, without which a librdkafka leader crashes. The list is empty, because all
  // partitions have been revoked.
  const codec::Blob cooperative_subscription = protocol::encode_blob(protocol::ConsumerSubscription{topics_}, 1);
  const protocol::JoinGroupRequest join_request{
      .group = group_metadata_.group,
      .session_timeout_ms = static_cast<std::int32_t>(options_.session_timeout.count()),
      .rebalance_timeout_ms = static_cast<std::int32_t>(rebalance_timeout.count()),
      .member = group_metadata_.member,
      .protocol_type = "consumer",
      .protocols = {{"range", subscription},
                    {"roundrobin", subscription},
                    {std::string(cooperative_sticky_assignor), cooperative_subscription}}};
  const Connection::RequestOptions request_options{rebalance_timeout + cluster_.get_options().request_timeout};
  MQ_AWAIT(join_response, coordinator_.send_request(join_request, request_options));
  if (!join_response->member.empty()) group_metadata_.member = join_response->member;
  if (join_response->error != ErrorCode::none) co_return make_error(make_broker_error(join_response->error));
  group_metadata_.generation = join_response->generation;

  protocol::SyncGroupRequest sync_request{
      group_metadata_.group,  group_metadata_.generation, group_metadata_.member, {}, "consumer",
      join_response->protocol};
  if (join_response->leader == join_response->member) {
    MQ_AWAIT(assignments, compute_assignments(*join_response));
    sync_request.assignments = std::move(*assignments);
  }
  MQ_AWAIT(sync_result, coordinator_.send_checked_request(sync_request, request_options));
  std::vector<TopicPartition> assigned_partitions;
  if (sync_result->assignment.bytes.empty()) co_return assigned_partitions;
  const auto assignment = protocol::decode_blob<protocol::ConsumerAssignment>(sync_result->assignment);
  if (!assignment) co_return make_error(assignment.error());
  for (const auto& topic : assignment->topics) {
    for (const std::int32_t index : topic.partitions) assigned_partitions.push_back({topic.name, index});
  }
  co_return assigned_partitions;
}

Task<Result<std::vector<protocol::SyncGroupRequest::Assignment>>> GroupMember::compute_assignments(
    protocol::JoinGroupResponse join_response) {
  std::map<std::string, std::set<std::string>> subscriptions;
  std::map<std::string, protocol::ConsumerSubscription> full_subscriptions;
  std::map<std::string, std::int32_t> partition_counts;
  for (const auto& member : join_response.members) {
    auto& topics = subscriptions[member.member];
    if (const auto member_subscription = protocol::decode_blob<protocol::ConsumerSubscription>(member.metadata)) {
      topics.insert(member_subscription->topics.begin(), member_subscription->topics.end());
      full_subscriptions[member.member] = *member_subscription;
    }
    for (const std::string& topic : topics) partition_counts[topic] = 0;
  }
  for (auto& [topic, count] : partition_counts) count = co_await load_partition_count(topic);
  spawn(watch_partition_counts(membership_epoch_, partition_counts));
  auto member_assignments =
      join_response.protocol == cooperative_sticky_assignor
          ? assign_cooperatively(full_subscriptions, partition_counts)
          : assign_partitions(join_response.protocol.value_or(""), subscriptions, partition_counts);
  std::vector<protocol::SyncGroupRequest::Assignment> assignments;
  assignments.reserve(join_response.members.size());
  for (const auto& member : join_response.members)
    assignments.push_back({member.member, protocol::encode_blob(member_assignments[member.member])});
  co_return assignments;
}

// Returns 0 if `topic` does not exist, which is possible because another member may subscribe to any name.
Task<std::int32_t> GroupMember::load_partition_count(std::string topic) {
  const Result<> ignored_result = co_await cluster_.load_topic(topic);
  const auto metadata = cluster_.get_topics().find(topic);
  co_return metadata == cluster_.get_topics().end() ? 0 : static_cast<std::int32_t>(metadata->second.partitions.size());
}

// In a classic group only the leader can start a rebalance for new partitions, so it also watches topics that it does
// not read.
Task<> GroupMember::watch_partition_counts(std::uint64_t membership_epoch,
                                           std::map<std::string, std::int32_t> partition_counts) {
  const std::int32_t generation = group_metadata_.generation;
  const auto is_current = [&] {
    return membership_epoch == membership_epoch_ && generation == group_metadata_.generation;
  };
  std::erase_if(partition_counts, [this](const auto& entry) { return topic_ids_.contains(entry.first); });
  while (!partition_counts.empty()) {
    co_await cluster_.get_scope().sleep(partition_count_check_interval);
    for (const auto& [topic, assigned_count] : partition_counts) {
      if (!is_current()) co_return;
      const std::int32_t count = co_await load_partition_count(topic);
      if (count != assigned_count && is_current() && on_rebalance_) on_rebalance_();
    }
  }
}

bool GroupMember::is_deleted(const std::string& topic) const {
  const Cluster::Topic& metadata = cluster_.get_topics().at(topic);
  return metadata.id != topic_ids_.at(topic) || metadata.error == ErrorCode::unknown_topic_or_partition;
}

Task<Result<>> GroupMember::check_topic_ids() {
  for (RetryState retry(cluster_, unknown_topic_timeout);;) {
    const Result<> load_result = co_await cluster_.load_metadata(topics_);
    if (!load_result && load_result.error().code != ErrorCode::unknown_topic_or_partition) co_return load_result;
    if (load_result || retry.should_stop()) break;
    co_await retry.wait_for_backoff();
  }
  for (const std::string& topic : topics_) {
    if (is_deleted(topic)) co_return make_error(ErrorCode::unknown_topic_id, "topic {} has been deleted", quote(topic));
  }
  co_return Result<>();
}

Task<Result<EpochOffsets>> GroupMember::fetch_offsets(std::vector<TopicPartition> partitions) {
  MQ_AWAIT(check_result, check_topic_ids());
  co_return co_await send_offset_fetch(cluster_, coordinator_, PendingOffsetPolicy::wait, std::move(partitions));
}

// The coordinator accepts a commit only with the current generation or member epoch, so a member that has lost its
// partitions cannot overwrite the offsets of their next owner.
Task<Result<>> GroupMember::commit_offsets(EpochOffsets offsets) {
  while (true) {
    const std::int32_t member_epoch = group_metadata_.generation;
    Result<> commit_result = co_await commit_by_id(offsets);
    if (get_error_code(commit_result) == ErrorCode::unsupported_version)
      commit_result = co_await commit_by_name(offsets);
    if (!co_await should_retry_commit(get_error_code(commit_result), member_epoch)) co_return commit_result;
  }
}

// The member has continuously reported all partitions in use as owned, so it still owns them after the epoch change.
Task<bool> GroupMember::should_retry_commit(ErrorCode code, std::int32_t member_epoch) {
  // TxnOffsetCommit reports a stale member epoch as ILLEGAL_GENERATION.
  const bool is_stale = code == ErrorCode::stale_member_epoch || code == ErrorCode::illegal_generation;
  if (!is_stale || !heartbeat_member_.is_joined()) co_return false;
  const Result<> send_result = co_await heartbeat_member_.send_heartbeat(cluster_.get_options().request_timeout);
  co_return send_result&& group_metadata_.generation != member_epoch;
}

// The request has the ids of the topics that were read, so no offset can apply to a recreated topic.
Task<Result<>> GroupMember::commit_by_id(EpochOffsets offsets) {
  protocol::OffsetCommitByIdRequest request{
      {group_metadata_.group, group_metadata_.generation, group_metadata_.member}};
  for (const auto& [partition, position] : offsets) {
    const Uuid topic_id = topic_ids_.at(partition.topic);
    if (request.topics.empty() || request.topics.back().id != topic_id) request.topics.push_back({.id = topic_id});
    request.topics.back().partitions.push_back(
        {.index = partition.partition, .offset = position.offset, .epoch = position.epoch, .metadata = ""});
  }
  // UNKNOWN_TOPIC_ID is retried here, and only while the topic exists.
  const auto get_error = [](const protocol::OffsetCommitResponse& response) {
    const ErrorCode code = find_first_error(response.topics);
    return code == ErrorCode::unknown_topic_id ? ErrorCode::none : code;
  };
  const std::string action = "commit the offsets of group " + quote(group_metadata_.group);
  for (RetryState retry(cluster_);;) {
    const auto response =
        co_await coordinator_.send_checked_request(request, cluster_.get_request_options(), get_error);
    if (!response) co_return make_action_error(action, response.error());
    if (find_first_error(response->topics) == ErrorCode::none) co_return Result<>();
    MQ_AWAIT(check_result, check_topic_ids());
    if (retry.should_stop()) co_return make_action_error(action, make_broker_error(ErrorCode::unknown_topic_id));
    co_await retry.wait_for_backoff();
  }
}

// OffsetCommit identifies topics by name up to version 9. If a topic's id is the same after the commit as when reading
// began, the commit applied to that topic. Otherwise the commit may have applied to the recreated topic, of which this
// member has read nothing, so it is replaced by offset 0. The check before the commit makes this case rare.
Task<Result<>> GroupMember::commit_by_name(EpochOffsets offsets) {
  const auto is_of_deleted_topic = [this](const auto& entry) { return is_deleted(entry.first.topic); };
  const Result<> precheck_result = co_await check_topic_ids();
  if (!precheck_result && precheck_result.error().code != ErrorCode::unknown_topic_id) co_return precheck_result;
  std::erase_if(offsets, is_of_deleted_topic);
  if (offsets.empty()) co_return precheck_result;

  const Result<> commit_result = co_await send_offset_commit(cluster_, coordinator_, group_metadata_, offsets);
  if (!commit_result && commit_result.error().code != ErrorCode::unknown_topic_or_partition) co_return commit_result;
  const Result<> postcheck_result = co_await check_topic_ids();
  if (postcheck_result) co_return commit_result;

  EpochOffsets reset_offsets;
  for (const auto& [partition, position] : offsets) {
    const bool partition_exists =
        cluster_.get_topics().at(partition.topic).error == ErrorCode::none && cluster_.find_partition(partition);
    if (partition_exists && is_deleted(partition.topic)) reset_offsets[partition] = {Offset(0)};
  }
  if (reset_offsets.empty()) co_return postcheck_result;
  const Result<> reset_result = co_await send_offset_commit(cluster_, coordinator_, group_metadata_, reset_offsets);
  if (reset_result) co_return postcheck_result;
  co_return make_error(ErrorCode::unknown_topic_id,
                       "{}, and the new topic may have its offsets; run 'mq group reset': {}",
                       postcheck_result.error().message, reset_result.error().message);
}

// Heartbeats continue during a rebalance, so that the session does not expire while the member commits.
Task<> GroupMember::send_heartbeats(std::uint64_t membership_epoch) {
  const protocol::HeartbeatRequest request{group_metadata_.group, group_metadata_.generation, group_metadata_.member};
  const Connection::RequestOptions request_options{options_.session_timeout};
  while (true) {
    co_await cluster_.get_scope().sleep(heartbeat_interval);
    if (membership_epoch != membership_epoch_) co_return;
    const auto response = co_await coordinator_.send_checked_request(request, request_options);
    if (!response && membership_epoch == membership_epoch_ && on_rebalance_) on_rebalance_();
  }
}

Task<> GroupMember::leave_group() {
  ++membership_epoch_;
  has_left_ = true;
  if (protocol_ == GroupProtocol::consumer) co_return co_await heartbeat_member_.leave_group(leave_timeout);
  if (group_metadata_.member.empty()) co_return;
  const protocol::LeaveGroupRequest request{group_metadata_.group, group_metadata_.member, {{group_metadata_.member}}};
  const Connection::RequestOptions request_options{leave_timeout};
  const auto ignored_result = co_await leave_group_coordinator_.send_request(request, request_options);
}

}  // namespace mq::client
