#include "coordinator/group/streams_group.h"

#include <algorithm>
#include <ranges>

namespace mq::coordinator {
namespace {

using protocol::StreamsStatus;
using protocol::TaskIds;
using TaskEpochs = StreamsMember::ItemEpochs;

constexpr std::size_t max_client_tags_bytes = 64 << 10;
// Kafka numbers the states of a Streams member from 1.
constexpr int first_stored_state = 1;

// Returns the active or the standby tasks of the sorted range `tasks`.
template <class Entry = TaskIds>
std::vector<Entry> group_by_subtopology(const auto& tasks, bool is_standby) {
  std::vector<Entry> entries;
  for (const StreamsTask& task : tasks) {
    if (task.is_standby != is_standby) continue;
    if (entries.empty() || entries.back().subtopology != task.subtopology) entries.push_back({task.subtopology});
    entries.back().partitions.push_back(task.partition);
  }
  return entries;
}

protocol::TaskAssignment make_task_assignment(const auto& tasks) {
  return {group_by_subtopology(tasks, false), group_by_subtopology(tasks, true)};
}

StoredTaskRoles to_stored_tasks(const TaskEpochs& task_epochs) {
  StoredTaskRoles roles{group_by_subtopology<StoredTasks>(std::views::keys(task_epochs), false),
                        group_by_subtopology<StoredTasks>(std::views::keys(task_epochs), true)};
  for (auto& [subtopology, partitions, epochs] : roles.active_tasks) {
    epochs.emplace().reserve(partitions.size());
    for (const std::int32_t partition : partitions) epochs->push_back(task_epochs.at({subtopology, partition}));
  }
  return roles;
}

TaskEpochs from_stored_tasks(const StoredTaskRoles& roles, std::int32_t member_epoch) {
  TaskEpochs task_epochs;
  for (const bool is_standby : {false, true}) {
    for (const auto& [subtopology, partitions, epochs] : is_standby ? roles.standby_tasks : roles.active_tasks) {
      for (std::size_t index = 0; index < partitions.size(); ++index) {
        task_epochs[{subtopology, partitions[index], is_standby}] =
            epochs && index < epochs->size() ? (*epochs)[index] : member_epoch;
      }
    }
  }
  return task_epochs;
}

}  // namespace

void StreamsGroup::replay_record(StoredRecord<StreamsGroupKeys::Topology> record) {
  if (record.value && validate_topology(*record.value)) set_topology(std::move(*record.value));
}

void StreamsGroup::replay_record(StoredRecord<StreamsGroupKeys::Target> record) {
  if (!record.value) return;
  members_[record.key.member].target =
      from_stored_tasks(record.value->tasks, 0) | std::views::keys | std::ranges::to<StreamsTasks>();
}

void StreamsGroup::replay_record(StoredRecord<StreamsGroupKeys::Assignment> record) {
  if (!record.value) return;
  Member& member = members_[record.key.member];
  member.epoch = record.value->epoch;
  member.previous_epoch = record.value->previous_epoch;
  member.state = static_cast<MemberState>(record.value->state - first_stored_state);
  member.assigned_items = from_stored_tasks(record.value->assigned_tasks, member.epoch);
  member.revoking_items = from_stored_tasks(record.value->revoking_tasks, member.epoch);
}

void StreamsGroup::erase_records() {
  if (!is_unused()) context_.changes.erase(StreamsGroupKeys::Topology{id_});
  ModernGroup::erase_records();
}

void StreamsGroup::store_assignment(const Member& member) {
  store_assignment_value(member, {member.epoch, member.previous_epoch,
                                  static_cast<std::int8_t>(std::to_underlying(member.state) + first_stored_state),
                                  to_stored_tasks(member.assigned_items), to_stored_tasks(member.revoking_items)});
  if (member.member_metadata.endpoint) ++endpoint_epoch_;
}

void StreamsGroup::store_target(const Member& member) {
  const StoredTaskRoles tasks{group_by_subtopology<StoredTasks>(member.target, false),
                              group_by_subtopology<StoredTasks>(member.target, true)};
  context_.changes.put_record(StreamsGroupKeys::Target{id_, member.id}, {tasks});
}

void StreamsGroup::on_member_replaced(const Member& member) {
  context_.changes.put_record(StreamsGroupKeys::Member{id_, member.id}, member.member_metadata);
  store_target(member);
}

void StreamsGroup::on_member_removed(Member& member) {
  ReconcilingGroup::on_member_removed(member);
  if (member.member_metadata.endpoint) ++endpoint_epoch_;
}

// The threads of a process share the state directory of a task.
bool StreamsGroup::can_acquire_item(const Member& member, const StreamsTask& task) const {
  if (!task.is_standby && state_->owners.contains(task)) return false;
  return std::none_of(state_->owners.lower_bound({task.subtopology, task.partition, false}),
                      state_->owners.upper_bound({task.subtopology, task.partition, true}), [&](const auto& entry) {
                        return entry.second->member_metadata.process == member.member_metadata.process;
                      });
}

void StreamsGroup::acquire_item(const Member& member, const StreamsTask& task) {
  state_->owners.emplace(task, &member);
}

void StreamsGroup::release_item(const Member& member, const StreamsTask& task) {
  const auto [begin, end] = state_->owners.equal_range(task);
  const auto entry = std::find_if(begin, end, [&](const auto& owner) { return owner.second == &member; });
  if (entry != end) state_->owners.erase(entry);
}

Millis StreamsGroup::get_session_timeout() const {
  return context_.get_group_config(id_).get<"group.streams.session.timeout.ms">();
}

StreamsGroup::AssignmentConfig StreamsGroup::get_assignment_config() const {
  return {context_.get_group_config(id_).get<"group.streams.num.standby.replicas">(),
          context_.clock.now() < state_->delay_deadline};
}

void StreamsGroup::set_topology(protocol::Topology topology) {
  normalize_topology(state_->topology = std::move(topology));
  state_->configured_topics_version = 0;
  state_->subtopology_ids.clear();
  for (const protocol::Subtopology& subtopology : state_->topology.subtopologies) {
    for (const std::string& name : protocol::list_input_topics(subtopology))
      state_->subtopology_ids[name] = subtopology.id;
  }
}

const ConfiguredTopology& StreamsGroup::get_configured_topology() const {
  if (std::exchange(state_->configured_topics_version, context_.topics_version) != context_.topics_version)
    state_->configured_topology = configure_topology(state_->topology, *context_.image);
  return state_->configured_topology;
}

void StreamsGroup::update_targets() {
  const AssignmentConfig config = state_->assignment_config.emplace(get_assignment_config());
  const ConfiguredTopology no_tasks;
  const ConfiguredTopology& topology = config.is_delayed ? no_tasks : get_configured_topology();
  constexpr std::uint64_t prime = 0x100000001b3;
  std::uint64_t hash = config.standby_count + 1;
  for (const auto& [id, tasks] : topology.tasks) hash = hash * prime + tasks.count;
  if (!update_topics_hash(static_cast<std::int64_t>(hash))) return;

  std::vector<TaskAssignee> assignees;
  assignees.reserve(members_.size());
  for (const auto& [id, member] : members_)
    assignees.push_back({member.member_metadata.process, member.target, member.task_offsets});
  std::vector<StreamsTasks> targets = assign_tasks(topology, assignees, config.standby_count);
  for (auto next_target = targets.begin(); auto& [id, member] : members_) {
    StreamsTasks& target = *next_target++;
    if (member.target == target) continue;
    member.target = std::move(target);
    store_target(member);
  }
}

Result<> StreamsGroup::validate_request(const Caller& /*caller*/, const Request& request) {
  if (request.topology) MQ_TRY(validate_topology(*request.topology));
  MQ_TRY(validate_identity(request));
  const bool is_joining = request.member_epoch == join_group_epoch;
  if (request.member.empty() || request.rack == "")
    return make_invalid_request_error("the member id or the rack id is empty");
  if (request.topology.has_value() != is_joining)
    return make_invalid_request_error("a heartbeat has a topology if and only if its member is joining");
  for (const auto* tasks : {&request.active_tasks, &request.standby_tasks, &request.warmup_tasks}) {
    if (is_joining && (!*tasks || !(*tasks)->empty()))
      return make_invalid_request_error("the task lists of a joining member must be empty");
    if (tasks->has_value() != request.active_tasks.has_value())
      return make_invalid_request_error("either all task lists or none must be null");
  }
  for (const auto* offsets : {&request.task_offsets, &request.task_end_offsets}) {
    if (*offsets && (*offsets)->size() > max_input_partitions)
      return make_error(ErrorCode::invalid_request, "a member reports at most {} task offsets", max_input_partitions);
  }
  if (codec::encode_message(request.client_tags).size() > max_client_tags_bytes)
    return make_error(ErrorCode::invalid_request, "the client tags exceed {} bytes", max_client_tags_bytes);
  return {};
}

Result<StreamsGroup::Member*> StreamsGroup::join_group(Request& request) {
  protocol::Topology& topology = *request.topology;
  normalize_topology(topology);
  if (!is_unused() && topology.epoch >= state_->topology.epoch && topology != state_->topology) {
    return make_error(ErrorCode::invalid_request,
                      "group {} has another topology; to change it, use a new application.id or delete the group",
                      quote(id_));
  }
  const LayeredConfig config = context_.get_group_config(id_);
  const bool was_empty = empty();
  Member* member = MQ_TRY(
      add_member(request.member, request.instance, config.get<"group.streams.max.size">(), "group.streams.max.size"));
  if (was_empty) {
    state_->shutdown_requester.reset();
    state_->delay_deadline = context_.clock.now() + config.get<"group.streams.initial.rebalance.delay.ms">();
  }
  if (is_unused()) {
    context_.changes.put_record(StreamsGroupKeys::Topology{id_}, topology);
    set_topology(topology);
    bump_group_epoch();
  }
  return member;
}

// No task is assigned as a warm-up task, so one that is reported counts as a standby task.
Result<StreamsGroup::OwnedItems> StreamsGroup::parse_owned_tasks(const Request& request) const {
  if (!request.active_tasks) return OwnedItems();
  const ConfiguredTopology& topology = get_configured_topology();
  StreamsTasks tasks;
  for (const auto* entries : {&request.active_tasks, &request.standby_tasks, &request.warmup_tasks}) {
    for (const auto& [subtopology, partitions] : **entries) {
      const bool is_known =
          std::ranges::binary_search(state_->topology.subtopologies, subtopology, {}, &protocol::Subtopology::id);
      for (const std::int32_t partition : partitions) {
        if (!is_known || (!topology.error_status && !topology.has_task(subtopology, partition)))
          return make_error(ErrorCode::invalid_request, "subtopology {} has no task {}", quote(subtopology), partition);
        tasks.push_back({subtopology, partition, entries != &request.active_tasks});
      }
    }
  }
  return OwnedItems(std::move(tasks));
}

void StreamsGroup::update_member_metadata(Member& member, const Caller& caller, Request& request) {
  const bool is_joining = request.member_epoch == join_group_epoch;
  StreamsMemberValue value = member.member_metadata;
  value.client_id = caller.client_id;
  value.client_host = caller.host;
  if (request.instance) value.instance = request.instance;
  if (is_joining || request.rack) value.rack = request.rack;
  if (is_joining || request.endpoint) value.endpoint = request.endpoint;
  if (request.rebalance_timeout_ms >= 0) value.rebalance_timeout_ms = request.rebalance_timeout_ms;
  if (request.topology) value.topology_epoch = request.topology->epoch;
  if (request.process) value.process = *request.process;
  if (request.client_tags) value.client_tags = std::move(*request.client_tags);
  if (value == member.member_metadata) return;

  const bool affects_assignment = member.epoch == join_group_epoch || value.process != member.member_metadata.process;
  if (affects_assignment && epoch_ == target_epoch_) bump_group_epoch();
  if (value.endpoint != member.member_metadata.endpoint) ++endpoint_epoch_;
  member.member_metadata = std::move(value);
  context_.changes.put_record(StreamsGroupKeys::Member{id_, member.id}, member.member_metadata);
}

void StreamsGroup::update_task_offsets(Member& member, Request& request) const {
  const auto is_of_known_task = [&](const protocol::TaskOffset& entry) {
    return get_configured_topology().has_task(entry.subtopology, entry.partition);
  };
  const auto select_known_tasks = std::views::filter(is_of_known_task) | std::ranges::to<std::vector>();
  if (request.task_offsets) member.task_offsets = *request.task_offsets | select_known_tasks;
  if (request.task_end_offsets) member.task_end_offsets = *request.task_end_offsets | select_known_tasks;
}

Result<StreamsGroup::Response> StreamsGroup::handle_heartbeat(const Caller& caller, Request request) {
  const std::int32_t epoch = request.member_epoch;
  Member& member =
      *MQ_TRY(epoch == join_group_epoch ? join_group(request) : find_member(request.member, request.instance));
  Response response{.member = member.id, .member_epoch = epoch};
  const OwnedItems owned_tasks = MQ_TRY(epoch < 0 ? Result<OwnedItems>() : parse_owned_tasks(request));
  if (epoch >= 0) MQ_TRY(check_epoch(member, epoch, owned_tasks));
  if (request.requests_shutdown && !state_->shutdown_requester) state_->shutdown_requester = member.id;
  if (epoch < 0) {
    leave_group(member, epoch);
    return response;
  }

  update_member_metadata(member, caller, request);
  update_task_offsets(member, request);
  renew_session(member);
  if (epoch_ == target_epoch_ && state_->assignment_config && state_->assignment_config != get_assignment_config())
    bump_group_epoch();
  update_assignment_if_due();
  if (reconcile_member(member, owned_tasks) || owned_tasks) {
    response.active_tasks = group_by_subtopology(std::views::keys(member.assigned_items), false);
    response.standby_tasks = group_by_subtopology(std::views::keys(member.assigned_items), true);
    response.warmup_tasks.emplace();
  }

  const LayeredConfig config = context_.get_group_config(id_);
  response.member_epoch = member.epoch;
  response.heartbeat_interval_ms =
      get_heartbeat_interval_ms(member, config.get<"group.streams.heartbeat.interval.ms">());
  response.task_offset_interval_ms = config.get<"group.streams.task.offset.interval.ms">() / 1ms;
  response.acceptable_recovery_lag = config.get<"group.streams.acceptable.recovery.lag">();
  response.statuses = list_statuses(member);
  response.missing_topics = get_configured_topology().missing_topics;
  response.endpoint_epoch = static_cast<std::int32_t>(endpoint_epoch_);
  if (epoch == join_group_epoch || request.endpoint_epoch != response.endpoint_epoch)
    response.endpoints = list_endpoints();
  return response;
}

std::vector<StreamsStatus> StreamsGroup::list_statuses(const Member& member) const {
  using enum StreamsStatus::Code;
  std::vector<StreamsStatus> statuses;
  if (const auto& status = get_configured_topology().error_status) statuses.push_back(*status);
  if (member.member_metadata.topology_epoch < state_->topology.epoch)
    statuses.push_back({stale_topology, fmt::format("the group has topology epoch {}", state_->topology.epoch)});
  if (state_->assignment_config && state_->assignment_config->is_delayed)
    statuses.push_back({assignment_delayed, "streams.initial.rebalance.delay.ms has not elapsed"});
  if (const OptionalString& requester = state_->shutdown_requester)
    statuses.push_back({shutdown_application, fmt::format("member {} has requested a shutdown", quote(*requester))});
  return statuses;
}

std::vector<StreamsGroup::Response::EndpointPartitions> StreamsGroup::list_endpoints() const {
  const ConfiguredTopology& topology = get_configured_topology();
  const auto list_partitions = [&](const Member& member, bool is_standby) {
    std::vector<protocol::TopicIndexes> topics;
    for (const auto& [id, partitions] : group_by_subtopology(std::views::keys(member.assigned_items), is_standby)) {
      if (!topology.tasks.contains(id)) continue;
      for (const std::string& name : topology.tasks.at(id).input_topics) {
        const metadata::Topic* topic = context_.image->find_topic(name);
        for (const std::int32_t index : partitions) {
          if (topic && topic->find_partition(index)) protocol::get_or_add_partitions(topics, name).push_back(index);
        }
      }
    }
    return topics;
  };
  std::vector<Response::EndpointPartitions> endpoints;
  for (const auto& [id, member] : members_) {
    if (const auto& endpoint = member.member_metadata.endpoint)
      endpoints.push_back({*endpoint, list_partitions(member, false), list_partitions(member, true)});
  }
  return endpoints;
}

ErrorCode StreamsGroup::check_commit(const Committer& committer, const metadata::Topic& topic,
                                     std::int32_t partition) const {
  const auto entry = state_->subtopology_ids.find(topic.name);
  const bool is_input = entry != state_->subtopology_ids.end();
  return check_item_commit(committer, is_input ? StreamsTask{entry->second, partition} : StreamsTask{.partition = -1});
}

std::string_view StreamsGroup::get_state() const {
  return !empty() && get_configured_topology().error_status ? "NotReady" : ModernGroup::get_state();
}

std::optional<TopicNames> StreamsGroup::get_subscribed_topics() const {
  return empty() ? TopicNames() : std::views::keys(state_->subtopology_ids) | std::ranges::to<TopicNames>();
}

protocol::StreamsGroupDescribeResponse::Group StreamsGroup::describe_group() const {
  const auto& partition_counts = get_configured_topology().internal_partition_counts;
  const auto add_partition_counts = [&](std::vector<protocol::StreamsInternalTopic> topics) {
    for (auto& topic : topics) {
      if (partition_counts.contains(topic.name)) topic.partition_count = partition_counts.at(topic.name);
    }
    return topics;
  };
  std::vector<protocol::DescribedTopology::Entry> subtopologies;
  subtopologies.reserve(state_->topology.subtopologies.size());
  for (const protocol::Subtopology& entry : state_->topology.subtopologies) {
    subtopologies.push_back({entry.id, entry.source_topics, entry.repartition_sink_topics,
                             add_partition_counts(entry.changelog_topics),
                             add_partition_counts(entry.repartition_source_topics)});
  }
  protocol::StreamsGroupDescribeResponse::Group group{
      .group = id_,
      .state = std::string(get_state()),
      .epoch = epoch_,
      .assignment_epoch = target_epoch_,
      .topology = protocol::DescribedTopology{state_->topology.epoch, std::move(subtopologies)},
      .assignor = "sticky"};
  group.members.reserve(members_.size());
  for (const auto& [id, member] : members_) {
    const StreamsMemberValue& value = member.member_metadata;
    group.members.push_back(
        {id, member.epoch, value.instance, value.rack, value.client_id, value.client_host, value.topology_epoch,
         value.process, value.endpoint, value.client_tags, member.task_offsets, member.task_end_offsets,
         make_task_assignment(std::views::keys(member.assigned_items)), make_task_assignment(member.target)});
  }
  return group;
}

}  // namespace mq::coordinator
