#include "client/heartbeat_member.h"

#include <ranges>

namespace mq::client {
namespace {

constexpr std::int32_t join_member_epoch = 0;
constexpr std::int32_t leave_member_epoch = -1;
constexpr Duration min_heartbeat_interval = 10ms;
constexpr Duration max_session_timeout = 60s;  // Kafka's default for group.consumer.max.session.timeout.ms.

void insert_partitions(auto& partitions, const auto& topics) {
  for (const auto& topic : topics) {
    for (const std::int32_t index : topic.partitions) partitions.emplace(topic.id, index);
  }
}

}  // namespace

HeartbeatMember::HeartbeatMember(Cluster& cluster, Coordinator& coordinator, ConsumerGroupMetadata& group_metadata,
                                 const TopicIds& topic_ids, Job& on_rebalance)
    : cluster_(cluster),
      coordinator_(coordinator),
      group_metadata_(group_metadata),
      topic_ids_(topic_ids),
      on_rebalance_(on_rebalance),
      heartbeat_finished_(cluster.get_scope().get_loop()) {}

void HeartbeatMember::release_partitions() {
  owned_partitions_.reset();
  initial_group_epoch_.reset();
  awaited_member_.clear();
}

std::vector<TopicPartition> HeartbeatMember::acquire_partitions() {
  owned_partitions_ = assigned_partitions_;
  spawn(send_periodic_heartbeats(++acquisition_count_));
  std::vector<TopicPartition> partitions;
  for (const auto& [name, topic_id] : topic_ids_) {
    for (auto entry = assigned_partitions_.lower_bound({topic_id, 0});
         entry != assigned_partitions_.end() && entry->first == topic_id; ++entry) {
      partitions.push_back({name, entry->second});
    }
  }
  return partitions;
}

// Every request has all fields, so it is valid after a lost response, and its response has the assignment.
protocol::ConsumerGroupHeartbeatRequest HeartbeatMember::make_request() const {
  protocol::ConsumerGroupHeartbeatRequest request{
      .group = group_metadata_.group,
      .member = member_id_,
      .member_epoch = is_joined_ ? group_metadata_.generation : join_member_epoch,
      .rebalance_timeout_ms = static_cast<std::int32_t>(rebalance_timeout.count()),
      .topics = std::views::keys(topic_ids_) | std::ranges::to<std::vector>()};
  auto& owned_partitions = request.owned_partitions.emplace();
  if (!is_joined_) return request;
  for (const auto& [topic_id, index] : owned_partitions_ ? *owned_partitions_ : assigned_partitions_) {
    if (owned_partitions.empty() || owned_partitions.back().id != topic_id) owned_partitions.push_back({topic_id});
    owned_partitions.back().partitions.push_back(index);
  }
  return request;
}

Task<Result<>> HeartbeatMember::send_heartbeat(Duration timeout) {
  while (is_heartbeat_in_flight_) co_await heartbeat_finished_.wait();
  // A new epoch would validate commits for partitions that another member may have read meanwhile.
  if (has_left_ || (!is_joined_ && owned_partitions_))
    co_return make_error(make_broker_error(ErrorCode::fenced_member_epoch));
  if (member_id_.empty()) member_id_ = cluster_.get_scope().get_loop().get_clock().generate_uuid().to_string();
  is_heartbeat_in_flight_ = true;
  const Connection::RequestOptions request_options{timeout};
  const auto response = co_await coordinator_.send_request(make_request(), request_options);
  is_heartbeat_in_flight_ = false;
  heartbeat_finished_.notify_all();
  if (!response) co_return make_error(response.error());
  co_return apply_response(*response);
}

Result<> HeartbeatMember::apply_response(const protocol::ConsumerGroupHeartbeatResponse& response) {
  using enum ErrorCode;
  if (response.error != none) {
    const ErrorCode code = response.error;
    if (code == fenced_member_epoch || code == unknown_member_id || code == group_id_not_found) {
      is_joined_ = false;
      assigned_partitions_.clear();
      initial_group_epoch_.reset();
    }
    return make_error(make_broker_error(code, response.message));
  }
  is_joined_ = true;
  heartbeat_interval_ = std::max<Duration>(Millis(response.heartbeat_interval_ms), min_heartbeat_interval);
  group_metadata_.member = member_id_;
  bool has_changed = std::exchange(group_metadata_.generation, response.member_epoch) != response.member_epoch;
  if (response.assignment) {
    // An unknown topic id belongs to a recreated topic, which GroupMember::check_topic_ids() reports.
    const auto has_known_id = [this](const protocol::TopicIdIndexes& topic) { return is_subscribed(topic.id); };
    Partitions assigned_partitions;
    insert_partitions(assigned_partitions,
                      response.assignment->topics | std::views::filter(has_known_id) | std::ranges::to<std::vector>());
    has_changed |= assigned_partitions != assigned_partitions_;
    assigned_partitions_ = std::move(assigned_partitions);
  }
  if (has_changed) last_change_time_ = cluster_.get_scope().now();
  return {};
}

bool HeartbeatMember::is_subscribed(const Uuid& topic_id) const {
  return std::ranges::contains(std::views::values(topic_ids_), topic_id);
}

bool HeartbeatMember::covers_subscription(const Partitions& partitions) const {
  for (const auto& [name, topic_id] : topic_ids_) {
    const auto partition_count = std::ssize(cluster_.get_topics().at(name).partitions);
    for (std::int32_t index = 0; index < partition_count; ++index) {
      if (!partitions.contains({topic_id, index})) return false;
    }
  }
  return true;
}

Task<Result<bool>> HeartbeatMember::is_assignment_complete(bool requires_live_owners) {
  awaited_member_.clear();
  if (covers_subscription(assigned_partitions_)) co_return true;
  using Response = protocol::ConsumerGroupDescribeResponse;
  const protocol::ConsumerGroupDescribeRequest request{{group_metadata_.group}};
  const auto get_error = [](const Response& response) {
    return response.groups.empty() ? ErrorCode::unknown_server_error : response.groups.front().error;
  };
  const auto response = co_await coordinator_.send_checked_request(request, cluster_.get_request_options(), get_error);
  if (get_error_code(response) == ErrorCode::topic_authorization_failed) {
    // Other members read topics that this user may not describe. A live member revokes its partitions within two
    // heartbeats. Killed members may own all partitions of a topic, unless this member has been assigned a partition of
    // that topic.
    const auto has_partition = [this](const Uuid& id) {
      return std::ranges::contains(std::views::keys(assigned_partitions_), id);
    };
    const bool must_await_expiry =
        requires_live_owners && !std::ranges::all_of(std::views::values(topic_ids_), has_partition);
    const Duration wait_time = 2 * heartbeat_interval_ + (must_await_expiry ? max_session_timeout : 0s);
    co_return cluster_.get_scope().now() - last_change_time_ > wait_time;
  }
  if (!response) co_return make_error(response.error());

  const Response::Group& group = response->groups.front();
  // A join raises the group epoch, which a member reaches only by a heartbeat. A killed member never reaches it, and
  // keeps its target assignment until its session expires. Later epochs are not required, so that other joins do not
  // prolong the wait.
  if (!initial_group_epoch_) initial_group_epoch_ = group.epoch;
  const auto has_subscribed_partitions = [this](const Response::Topic& topic) {
    return !topic.partitions.empty() && is_subscribed(topic.id);
  };
  Partitions all_targets;
  Partitions own_target;
  for (const Response::Member& member : group.members) {
    insert_partitions(all_targets, member.target.topics);
    if (member.member == member_id_) {
      insert_partitions(own_target, member.target.topics);
    } else if (requires_live_owners && member.member_epoch < *initial_group_epoch_ &&
               (std::ranges::any_of(member.target.topics, has_subscribed_partitions) ||
                std::ranges::any_of(member.assignment.topics, has_subscribed_partitions))) {
      awaited_member_ = member.member;
    }
  }
  if (!awaited_member_.empty()) co_return false;
  // The coordinator's metadata may still lack a new topic or partition, which is then in no target.
  co_return group.epoch == group.assignment_epoch&& group.assignment_epoch == group_metadata_.generation&& own_target ==
      assigned_partitions_&& covers_subscription(all_targets);
}

// Heartbeats continue while the caller commits, so that the session does not expire.
Task<> HeartbeatMember::send_periodic_heartbeats(std::uint64_t acquisition_count) {
  const auto is_current = [&] { return owned_partitions_ && acquisition_count == acquisition_count_; };
  while (true) {
    co_await cluster_.get_scope().sleep(heartbeat_interval_);
    if (!is_current()) co_return;
    const Result<> result = co_await send_heartbeat(cluster_.get_options().request_timeout);
    if (is_current() && (!result || assigned_partitions_ != *owned_partitions_) && on_rebalance_) on_rebalance_();
  }
}

// The request uses the heartbeat connection, so that it cannot overtake a heartbeat that joins the group.
Task<> HeartbeatMember::leave_group(Duration timeout) {
  has_left_ = true;
  release_partitions();
  if (!is_joined_ && !is_heartbeat_in_flight_) co_return;
  const protocol::ConsumerGroupHeartbeatRequest request{group_metadata_.group, member_id_, leave_member_epoch};
  const Connection::RequestOptions request_options{timeout};
  const auto ignored_result = co_await coordinator_.send_request(request, request_options);
}

}  // namespace mq::client
