#include "coordinator/group/classic_group.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"

namespace mq::coordinator {
namespace {

using protocol::JoinGroupRequest;
using protocol::JoinGroupResponse;

constexpr codec::Version skip_assignment_version = 9;
constexpr std::size_t max_member_id_prefix_length = 255;

// kafka-python 3 joins before it has topic metadata. If it is the group leader at that point, it assigns nothing and
// joins again, and a poll timeout during that second SyncGroup stops its heartbeats permanently. Kafka's default delay
// of 3 s hides this.
Millis get_min_initial_delay(const std::string& client_id) {
  return client_id.starts_with("kafka-python") ? 500ms : 0ms;
}

bool are_protocols_equal(const std::vector<JoinGroupRequest::Protocol>& left_protocols,
                         const std::vector<JoinGroupRequest::Protocol>& right_protocols) {
  return std::ranges::equal(left_protocols, right_protocols, [](auto& left_protocol, auto& right_protocol) {
    return left_protocol.name == right_protocol.name && left_protocol.metadata == right_protocol.metadata;
  });
}

std::set<std::string> get_protocol_names(const std::vector<JoinGroupRequest::Protocol>& protocols) {
  std::set<std::string> names;
  for (const auto& protocol : protocols) names.insert(protocol.name);
  return names;
}

// Only the list of topics is read, because some clients omit fields of the version that they declare.
std::optional<TopicNames> parse_subscribed_topics(const Blob& metadata) {
  const auto topics = protocol::decode_blob<std::vector<std::string>>(metadata);
  return topics ? std::optional(TopicNames(topics->begin(), topics->end())) : std::nullopt;
}

}  // namespace

std::string generate_member_id(env::Clock& clock, const std::string& prefix) {
  return (prefix.size() <= max_member_id_prefix_length ? prefix : "member") + '-' + clock.generate_uuid().to_string();
}

void ClassicGroup::replay_record(ClassicGroupValue value) {
  members_.clear();
  instances_.clear();
  supported_protocol_counts_.clear();
  is_stored_ = true;
  state_ = value.members.empty() ? State::empty : State::stable;
  state_timestamp_ = value.state_time;
  generation_ = value.generation;
  protocol_type_ = std::move(value.protocol_type);
  protocol_ = std::move(value.protocol);
  leader_id_ = value.leader.value_or("");
  for (ClassicGroupValue::Member& stored_member : value.members) {
    Member& member = add_member(stored_member.member, stored_member.instance);
    set_protocols(member, {{protocol_.value_or(""), std::exchange(stored_member.subscription, {})}});
    member.stored_member = std::move(stored_member);
  }
}

void ClassicGroup::finish_loading() {
  for (auto& [id, member] : members_) renew_session(member);
}

void ClassicGroup::erase_records() {
  if (is_stored_) context_.changes.erase(ClassicGroupKey{id_});
}

ClassicGroupSnapshot ClassicGroup::make_snapshot() const {
  ClassicGroupSnapshot snapshot{generation_};
  for (const auto& [id, member] : members_) {
    snapshot.members.push_back(
        {member.stored_member, member.protocols, member.converted_generation.value_or(generation_)});
    std::ranges::stable_partition(snapshot.members.back().protocols,
                                  [&](const auto& protocol) { return protocol.name == protocol_; });
  }
  return snapshot;
}

void ClassicGroup::restore_snapshot(ClassicGroupSnapshot snapshot) {
  for (auto& [stored_member, protocols, generation] : snapshot.members) {
    Member& member = add_member(stored_member.member, stored_member.instance);
    member.stored_member = std::move(stored_member);
    member.converted_generation = generation;
    set_protocols(member, std::move(protocols));
    renew_session(member);
  }
  generation_ = snapshot.generation;
  protocol_type_ = "consumer";
  protocol_ = select_protocol();
  leader_id_ = members_.begin()->first;
  transition_to(State::stable);
  store_group();
  prepare_rebalance();
}

void ClassicGroup::remove_all_members() {
  while (!empty()) remove_member(members_.begin()->second, ErrorCode::rebalance_in_progress);
}

void ClassicGroup::store_group() {
  ClassicGroupValue value{protocol_type_, generation_, protocol_, std::nullopt, state_timestamp_};
  if (!empty()) value.leader = leader_id_;
  for (const auto& [id, member] : members_)
    value.members.emplace_back(member.stored_member).subscription = get_member_metadata(member);
  context_.changes.put_record(ClassicGroupKey{id_}, value);
  is_stored_ = true;
}

Result<ClassicGroup::Member*> ClassicGroup::find_member(const std::string& member, const OptionalString& instance) {
  if (instance) {
    const auto instance_entry = instances_.find(*instance);
    if (instance_entry == instances_.end()) return make_error(ErrorCode::unknown_member_id);
    if (instance_entry->second != member) return make_error(ErrorCode::fenced_instance_id);
  }
  const auto member_entry = members_.find(member);
  if (member_entry == members_.end()) return make_error(ErrorCode::unknown_member_id);
  return &member_entry->second;
}

Result<ClassicGroup::Member*> ClassicGroup::find_member_in_generation(const std::string& member,
                                                                      const OptionalString& instance,
                                                                      std::int32_t generation) {
  const auto member_result = find_member(member, instance);
  if (member_result && generation != (*member_result)->converted_generation.value_or(generation_))
    return make_error(ErrorCode::illegal_generation);
  return member_result;
}

ErrorCode ClassicGroup::check_protocols(const JoinGroupRequest& request, const Member* replaced_member) const {
  const std::set<std::string> replaced_protocols =
      replaced_member ? get_protocol_names(replaced_member->protocols) : std::set<std::string>{};
  const auto is_supported_by_all = [&](const JoinGroupRequest::Protocol& protocol) {
    const auto count_entry = supported_protocol_counts_.find(protocol.name);
    const std::size_t supporting_member_count =
        count_entry == supported_protocol_counts_.end() ? 0 : count_entry->second;
    return supporting_member_count - replaced_protocols.count(protocol.name) ==
           members_.size() - (replaced_member ? 1 : 0);
  };
  const bool is_type_compatible = empty() ? !request.protocol_type.empty() : request.protocol_type == protocol_type_;
  return is_type_compatible && std::ranges::any_of(request.protocols, is_supported_by_all)
             ? ErrorCode::none
             : ErrorCode::inconsistent_group_protocol;
}

void ClassicGroup::handle_join(const Caller& caller, JoinGroupRequest request, JoinCallback respond) {
  const auto reject_request = [&](ErrorCode error) { respond({.error = error, .member = request.member}); };
  const bool is_pending_member = !request.instance && pending_members_.contains(request.member);
  Member* existing_member = nullptr;
  if (!request.member.empty() && !is_pending_member) {
    const auto member_result = find_member(request.member, request.instance);
    if (!member_result) return reject_request(get_error_code(member_result));
    existing_member = *member_result;
  } else if (request.instance && instances_.contains(*request.instance)) {
    existing_member = &members_.at(instances_.at(*request.instance));
  }
  if (const ErrorCode error = check_protocols(request, existing_member); error != ErrorCode::none)
    return reject_request(error);
  if (existing_member && request.member.empty())
    return replace_static_member(*existing_member, caller, std::move(request), std::move(respond));
  if (existing_member) return rejoin_member(*existing_member, caller, std::move(request), std::move(respond));

  pending_members_.erase(request.member);
  if (members_.size() + pending_members_.size() >= context_.config.max_size)
    return reject_request(ErrorCode::group_max_size_reached);
  if (!is_pending_member)
    request.member = generate_member_id(context_.clock, request.instance.value_or(caller.client_id));
  if (!is_pending_member && !request.instance && caller.version >= member_id_required_version) {
    const Instant expiry = pending_members_[request.member] = context_.clock.now() + Millis(request.session_timeout_ms);
    context_.deadlines.schedule_deadline(expiry, id_);
    return reject_request(ErrorCode::member_id_required);
  }
  if (empty()) protocol_type_ = request.protocol_type;
  Member& member = add_member(request.member, request.instance);
  update_member(member, caller, std::move(request));
  await_join(member, std::move(respond));
}

void ClassicGroup::rejoin_member(Member& member, const Caller& caller, JoinGroupRequest request, JoinCallback respond) {
  // A retried JoinGroup gets the same response. The leader of a stable group rejoins to trigger a rebalance.
  const bool may_be_retry =
      state_ == State::completing_rebalance || (state_ == State::stable && member.stored_member.member != leader_id_);
  if (may_be_retry && are_protocols_equal(member.protocols, request.protocols)) {
    renew_session(member);
    return respond(make_join_response(member));
  }
  update_member(member, caller, std::move(request));
  await_join(member, std::move(respond));
}

// A restarted static member inherits its assignment, and its former member id is fenced (KIP-345).
void ClassicGroup::replace_static_member(Member& old_member, const Caller& caller, JoinGroupRequest request,
                                         JoinCallback respond) {
  const std::string old_leader = leader_id_;
  const bool is_leader = old_member.stored_member.member == leader_id_;
  const auto old_topics = parse_subscribed_topics(get_member_metadata(old_member));
  Blob assignment = std::move(old_member.stored_member.assignment);
  remove_member(old_member, ErrorCode::fenced_instance_id);

  Member& member = add_member(generate_member_id(context_.clock, *request.instance), request.instance);
  member.stored_member.assignment = std::move(assignment);
  update_member(member, caller, std::move(request));
  if (is_leader) leader_id_ = member.stored_member.member;
  const bool has_same_topics =
      protocol_type_ != "consumer" || old_topics == parse_subscribed_topics(get_member_metadata(member));
  if (state_ != State::stable || select_protocol() != protocol_ || !has_same_topics) {
    return await_join(member, std::move(respond));
  }

  store_group();
  renew_session(member);
  JoinGroupResponse response = make_join_response(member);
  // A returning leader must not assign (KIP-814). An older client has no skip_assignment field, so it gets the
  // old leader's id instead.
  response.skip_assignment = is_leader && caller.version >= skip_assignment_version;
  if (!response.skip_assignment) {
    response.leader = old_leader;
    response.members.clear();
  }
  respond(std::move(response));
}

ClassicGroup::Member& ClassicGroup::add_member(std::string id, const OptionalString& instance) {
  if (instance) instances_[*instance] = id;
  Member& member = members_[id];
  member.stored_member = {std::move(id), instance};
  return member;
}

void ClassicGroup::update_member(Member& member, const Caller& caller, JoinGroupRequest request) {
  member.stored_member.client_id = caller.client_id;
  member.stored_member.client_host = caller.host;
  member.stored_member.session_timeout_ms = request.session_timeout_ms;
  member.stored_member.rebalance_timeout_ms =
      request.rebalance_timeout_ms < 0 ? request.session_timeout_ms : request.rebalance_timeout_ms;
  set_protocols(member, std::move(request.protocols));
}

void ClassicGroup::set_protocols(Member& member, Protocols protocols) {
  for (const std::string& name : get_protocol_names(member.protocols)) {
    if (--supported_protocol_counts_.at(name) == 0) supported_protocol_counts_.erase(name);
  }
  member.protocols = std::move(protocols);
  for (const std::string& name : get_protocol_names(member.protocols)) ++supported_protocol_counts_[name];
}

void ClassicGroup::await_join(Member& member, JoinCallback respond) {
  if (JoinCallback previous_callback = std::exchange(member.join_callback, std::move(respond))) {
    previous_callback({.error = ErrorCode::rebalance_in_progress, .member = member.stored_member.member});
  } else {
    ++joined_member_count_;
  }
  prepare_rebalance();
}

void ClassicGroup::remove_member(Member& member, ErrorCode error) {
  if (member.join_callback) {
    member.join_callback({.error = error, .member = member.stored_member.member});
    --joined_member_count_;
  }
  if (member.sync_callback) member.sync_callback({.error = error});
  set_protocols(member, {});
  if (member.stored_member.instance) instances_.erase(*member.stored_member.instance);
  members_.erase(members_.find(member.stored_member.member));
}

void ClassicGroup::renew_session(Member& member) {
  member.expiry = context_.clock.now() + Millis(member.stored_member.session_timeout_ms);
  context_.deadlines.schedule_deadline(member.expiry, id_);
}

void ClassicGroup::transition_to(State state) {
  state_ = state;
  state_timestamp_ = context_.clock.get_wall_time();
}

void ClassicGroup::set_phase_deadline() {
  std::int32_t max_timeout_ms = 1;
  for (const auto& [id, member] : members_)
    max_timeout_ms = std::max(max_timeout_ms, member.stored_member.rebalance_timeout_ms);
  phase_deadline_ = context_.clock.now() + Millis(max_timeout_ms);
  context_.deadlines.schedule_deadline(phase_deadline_, id_);
}

void ClassicGroup::prepare_rebalance() {
  if (state_ != State::preparing_rebalance) {
    for (auto& [id, member] : members_) complete_sync(member, ErrorCode::rebalance_in_progress);
    join_not_before_ = context_.clock.now();
    if (state_ == State::empty && !empty()) {
      join_not_before_ += std::max(context_.config.initial_rebalance_delay,
                                   get_min_initial_delay(members_.begin()->second.stored_member.client_id));
    }
    transition_to(State::preparing_rebalance);
    set_phase_deadline();
  }
  complete_join_if_ready();
}

void ClassicGroup::complete_join_if_ready() {
  if (state_ != State::preparing_rebalance || joined_member_count_ < members_.size()) return;
  if (empty()) return complete_join();
  if (context_.clock.now() < join_not_before_) return context_.deadlines.schedule_deadline(join_not_before_, id_);
  // The first generation does not wait for pending members, since a member that crashed before joining would delay the
  // join.
  if (pending_members_.empty() || !protocol_) complete_join();
}

void ClassicGroup::complete_join() {
  // Only static members remain, and none has joined: wait for their sessions to expire.
  if (!empty() && joined_member_count_ == 0) return set_phase_deadline();
  ++generation_;
  if (empty()) {
    transition_to(State::empty);
    phase_deadline_ = no_deadline;
    protocol_.reset();
    return store_group();
  }
  if (const auto leader = members_.find(leader_id_); leader == members_.end() || !leader->second.join_callback) {
    leader_id_ =
        std::ranges::find_if(members_, [](const auto& member) { return bool(member.second.join_callback); })->first;
  }
  protocol_ = select_protocol();
  transition_to(State::completing_rebalance);
  set_phase_deadline();
  joined_member_count_ = 0;
  log::debug("group {} has {} members in generation {}", quote(id_), members_.size(), generation_);
  for (auto& [id, member] : members_) {
    member.has_synced = false;
    member.converted_generation.reset();
    if (!member.join_callback) continue;
    renew_session(member);
    std::exchange(member.join_callback, nullptr)(make_join_response(member));
  }
}

// Each member votes for its first protocol that all members support.
std::string ClassicGroup::select_protocol() const {
  std::map<std::string, int> votes;
  for (const auto& [id, member] : members_) {
    const auto preferred_protocol = std::ranges::find_if(member.protocols, [&](const auto& protocol) {
      return supported_protocol_counts_.at(protocol.name) == members_.size();
    });
    if (preferred_protocol != member.protocols.end()) ++votes[preferred_protocol->name];
  }
  return votes.empty() ? "" : std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

Blob ClassicGroup::get_member_metadata(const Member& member) const {
  const auto matching_protocol =
      std::ranges::find(member.protocols, protocol_.value_or(""), &JoinGroupRequest::Protocol::name);
  return matching_protocol == member.protocols.end() ? Blob{} : matching_protocol->metadata;
}

JoinGroupResponse ClassicGroup::make_join_response(const Member& member) const {
  JoinGroupResponse response{.generation = generation_,
                             .protocol_type = protocol_type_,
                             .protocol = protocol_,
                             .leader = leader_id_,
                             .member = member.stored_member.member};
  if (member.stored_member.member != leader_id_) return response;
  for (const auto& [id, other_member] : members_)
    response.members.push_back({id, other_member.stored_member.instance, get_member_metadata(other_member)});
  return response;
}

void ClassicGroup::complete_sync(Member& member, ErrorCode error) {
  if (!member.sync_callback) return;
  renew_session(member);
  const Blob assignment = error == ErrorCode::none ? member.stored_member.assignment : Blob{};
  std::exchange(member.sync_callback, nullptr)({0, error, protocol_type_, protocol_, assignment});
}

void ClassicGroup::handle_sync(protocol::SyncGroupRequest request, SyncCallback respond) {
  const auto member_result = find_member_in_generation(request.member, request.instance, request.generation);
  if (!member_result) return respond({.error = get_error_code(member_result)});
  // The former consumer group may have given this member another protocol than `protocol_`.
  if ((*member_result)->converted_generation) return respond({.error = ErrorCode::rebalance_in_progress});
  if (request.protocol_type.value_or(protocol_type_) != protocol_type_ ||
      (request.protocol && request.protocol != protocol_)) {
    return respond({.error = ErrorCode::inconsistent_group_protocol});
  }
  if (state_ == State::preparing_rebalance) return respond({.error = ErrorCode::rebalance_in_progress});

  Member& member = **member_result;
  complete_sync(member, ErrorCode::rebalance_in_progress);
  member.sync_callback = std::move(respond);
  member.has_synced = true;
  if (state_ == State::stable) return complete_sync(member, ErrorCode::none);
  if (request.member != leader_id_) return;

  for (auto& [id, group_member] : members_) group_member.stored_member.assignment = {};
  for (auto& [id, assignment] : request.assignments) {
    if (const auto assignee = members_.find(id); assignee != members_.end()) {
      assignee->second.stored_member.assignment = std::move(assignment);
    }
  }
  transition_to(State::stable);
  store_group();
  for (auto& [id, group_member] : members_) complete_sync(group_member, ErrorCode::none);
}

ErrorCode ClassicGroup::handle_heartbeat(const protocol::HeartbeatRequest& request) {
  // librdkafka sends this after a static member's session has expired, and treats FENCED_INSTANCE_ID as fatal.
  if (request.member.empty()) return ErrorCode::unknown_member_id;
  const auto member_result = find_member_in_generation(request.member, request.instance, request.generation);
  if (!member_result) return get_error_code(member_result);
  renew_session(**member_result);
  return state_ == State::preparing_rebalance ? ErrorCode::rebalance_in_progress : ErrorCode::none;
}

ErrorCode ClassicGroup::handle_leave(const std::string& member, const OptionalString& instance) {
  if (pending_members_.erase(member) > 0) {
    complete_join_if_ready();
    return ErrorCode::none;
  }
  // An administrator names a static member by its instance alone.
  const bool is_instance_lookup = member.empty() && instance && instances_.contains(*instance);
  const auto member_result = find_member(is_instance_lookup ? instances_.at(*instance) : member, instance);
  if (!member_result) return get_error_code(member_result);
  remove_member(**member_result, ErrorCode::unknown_member_id);
  prepare_rebalance();
  return ErrorCode::none;
}

ErrorCode ClassicGroup::check_commit(const Committer& committer) {
  if (committer.generation < 0 && empty()) return ErrorCode::none;
  if (committer.is_anonymous()) return committer.is_transactional ? ErrorCode::none : ErrorCode::unknown_member_id;
  const auto member_result = find_member_in_generation(committer.member, committer.instance, committer.generation);
  if (!member_result || committer.is_transactional) return get_error_code(member_result);
  if (state_ == State::completing_rebalance) return ErrorCode::rebalance_in_progress;
  renew_session(**member_result);
  return ErrorCode::none;
}

void ClassicGroup::handle_tick() {
  const Instant now = context_.clock.now();
  const bool has_phase_expired = now >= phase_deadline_;
  const bool has_join_expired = has_phase_expired && state_ == State::preparing_rebalance;
  if (has_phase_expired) phase_deadline_ = no_deadline;
  std::erase_if(pending_members_, [&](const auto& pending_member) { return pending_member.second <= now; });

  const std::size_t previous_member_count = members_.size();
  for (auto next_member = members_.begin(); next_member != members_.end();) {
    Member& member = next_member++->second;
    if (member.join_callback || member.sync_callback) continue;
    const bool has_missed_rebalance =
        has_join_expired ? !member.stored_member.instance : has_phase_expired && !member.has_synced;
    if (has_missed_rebalance || member.expiry <= now) {
      log::info(
          "removing {} from group {}: {}", quote(member.stored_member.member), quote(id_),
          has_missed_rebalance ? "it did not join or sync within the rebalance timeout" : "its session timed out");
      remove_member(member, ErrorCode::unknown_member_id);
    } else {
      context_.deadlines.schedule_deadline(member.expiry, id_);
    }
  }
  if (has_join_expired) {
    complete_join();
  } else {
    members_.size() < previous_member_count ? prepare_rebalance() : complete_join_if_ready();
  }
  for (const auto& [id, expiry] : pending_members_) context_.deadlines.schedule_deadline(expiry, id_);
  context_.deadlines.schedule_deadline(phase_deadline_, id_);
}

std::string_view ClassicGroup::get_state() const {
  return std::array{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"}[static_cast<int>(state_)];
}

std::optional<TopicNames> ClassicGroup::get_subscribed_topics() const {
  TopicNames all_topics;
  for (const auto& [id, member] : members_) {
    auto topics =
        protocol_type_ == "consumer" ? parse_subscribed_topics(member.protocols.front().metadata) : std::nullopt;
    if (!topics) return std::nullopt;
    all_topics.merge(*topics);
  }
  return all_topics;
}

protocol::DescribeGroupsResponse::Group ClassicGroup::describe_group() const {
  const bool is_stable = state_ == State::stable;
  protocol::DescribeGroupsResponse::Group group{.group = id_,
                                                .state = std::string(get_state()),
                                                .protocol_type = protocol_type_,
                                                .protocol = is_stable ? protocol_.value_or("") : ""};
  for (const auto& [id, member] : members_) {
    const ClassicGroupValue::Member& stored_member = member.stored_member;
    group.members.push_back({id, stored_member.instance, stored_member.client_id, stored_member.client_host,
                             is_stable ? get_member_metadata(member) : Blob{}, stored_member.assignment});
  }
  return group;
}

}  // namespace mq::coordinator
