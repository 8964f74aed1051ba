#include "unit/coordinator/group_coordinator_fixture.h"

namespace mq::coordinator {
namespace {

using protocol::StreamsStatus;
using protocol::TaskIds;

struct StreamsGroupFixture : GroupCoordinatorFixture {
  StreamsGroupFixture() { create_topic("changelog", 4); }

  // Reports the member's last epoch and tasks. The first character of `member` is its process id.
  StreamsGroup::Response send_streams_heartbeat(const std::string& member) {
    clock.advance_time(10ms);
    StreamsGroup::Request& request = requests[member];
    if (request.member_epoch == 0) {
      request = {.group = "g", .member = member, .rebalance_timeout_ms = 5000, .topology = topology};
      request.process = member.substr(0, 1);
      request.endpoint = {member, 80};
      request.active_tasks = request.standby_tasks = request.warmup_tasks = std::vector<TaskIds>();
    }
    auto response = groups->handle_heartbeat({}, request);
    if (response.error != ErrorCode::none) return response;
    request.topology.reset();
    request.member_epoch = response.member_epoch;
    request.endpoint_epoch = response.endpoint_epoch;
    request.active_tasks = response.active_tasks;
    request.standby_tasks = response.standby_tasks;
    return response;
  }
  void reconcile_members(const std::vector<std::string>& members) {
    for (int round = 0; round < 4; ++round) {
      for (const std::string& member : members) REQUIRE(send_streams_heartbeat(member).error == ErrorCode::none);
    }
    REQUIRE(get_state() == "Stable");
  }
  std::vector<std::int32_t> get_tasks(const std::string& member, bool is_standby = false) {
    const auto& tasks = is_standby ? requests[member].standby_tasks : requests[member].active_tasks;
    return tasks->empty() ? std::vector<std::int32_t>() : tasks->front().partitions;
  }
  void set_broker_config(const std::string& name, const std::string& value) {
    config.broker_configs.insert(validate_config(ConfigScope::broker, name, value).value());
    fail_over();
  }

  protocol::Topology topology{0, {{.id = "0", .source_topics = {"t"}, .changelog_topics = {{"changelog"}}}}};
  std::map<std::string, StreamsGroup::Request> requests;
};

TEST_CASE_FIXTURE(StreamsGroupFixture, "a task moves only after its revocation, also across a failover") {
  reconcile_members({"a"});
  const std::int32_t first_epoch = requests["a"].member_epoch;
  send_streams_heartbeat("b");
  send_streams_heartbeat("a");
  CHECK(get_tasks("a") == std::vector{0, 1});
  fail_over();
  send_streams_heartbeat("b");
  CHECK(get_tasks("b").empty());
  reconcile_members({"a", "b"});
  CHECK(get_tasks("b") == std::vector{2, 3});
  fail_over();
  CHECK(commit_offset(1, "a", first_epoch, 0) == ErrorCode::none);
  CHECK(commit_offset(1, "a", first_epoch, 2) == ErrorCode::stale_member_epoch);
  CHECK(commit_offset(1, "x", first_epoch) == ErrorCode::unknown_member_id);

  const auto endpoints = send_streams_heartbeat("a").endpoints.value();
  CHECK(endpoints.at(1).endpoint.host == "b");
  CHECK(endpoints.at(1).active_topics.at(0).partitions == std::vector{2, 3});
  CHECK_FALSE(send_streams_heartbeat("a").endpoints);
}

TEST_CASE_FIXTURE(StreamsGroupFixture, "standby tasks are in other processes, and take over") {
  reconcile_members({"a1", "a2"});
  set_broker_config("group.streams.num.standby.replicas", "1");
  reconcile_members({"a1", "a2"});
  CHECK(get_tasks("a1", true).empty());
  reconcile_members({"a1", "a2", "b", "c"});
  std::map<std::int32_t, std::string> task_processes;
  for (const auto& [member, request] : requests) {
    CHECK(get_tasks(member).size() == 1);
    for (const bool is_standby : {false, true}) {
      for (const std::int32_t task : get_tasks(member, is_standby)) task_processes[task] += member[0];
    }
  }
  for (const auto& [task, processes] : task_processes) CHECK((processes.size() == 2 && processes[0] != processes[1]));

  const std::int32_t task = get_tasks("c").at(0);
  const auto successor = std::ranges::find_if(
      requests, [&](const auto& entry) { return std::ranges::contains(get_tasks(entry.first, true), task); });
  REQUIRE(groups->leave_group({.group = "g", .member = "c"}).error == ErrorCode::none);
  reconcile_members({"a1", "a2", "b"});
  CHECK(std::ranges::contains(get_tasks(successor->first), task));
}

TEST_CASE_FIXTURE(StreamsGroupFixture, "tasks are assigned once the topics exist and are copartitioned") {
  topology.subtopologies = {{.id = "0",
                             .source_topics = {"u"},
                             .changelog_topics = {{"store"}},
                             .repartition_source_topics = {{"r"}},
                             .copartition_groups = {{{0}, {}, {0}}}},
                            {.id = "1", .source_topics = {"t"}, .repartition_sink_topics = {"r"}}};
  CHECK(send_streams_heartbeat("a").statuses->at(0).code == StreamsStatus::Code::missing_source_topics);
  CHECK(get_state() == "NotReady");
  create_topic("u", 2);
  const auto missing_topics = send_streams_heartbeat("a").missing_topics;
  CHECK(missing_topics == std::vector<protocol::StreamsInternalTopic>{{"r", 2}, {"store", 2}});
  for (const auto& topic : missing_topics) create_topic(topic.name, topic.partition_count);
  reconcile_members({"a"});
  CHECK(get_tasks("a") == std::vector{0, 1});
  create_topic("u", 3);
  CHECK(send_streams_heartbeat("a").statuses->at(0).code == StreamsStatus::Code::incorrectly_partitioned_topics);
  CHECK(get_tasks("a").empty());
}

TEST_CASE_FIXTURE(StreamsGroupFixture, "an invalid topology creates no group") {
  const protocol::Subtopology invalid_subtopologies[] = {
      {.id = "1"},
      {.id = "0", .source_topics = {"t"}},
      {.id = "1", .source_topics = std::vector<std::string>(10'001, "t")},
      {.id = "1", .source_topics = {"t"}, .copartition_groups = {{{1}}}},
      {.id = "1", .repartition_sink_topics = {"r"}, .repartition_source_topics = {{"r"}}}};
  topology.subtopologies.resize(2);
  for (const protocol::Subtopology& subtopology : invalid_subtopologies) {
    topology.subtopologies[1] = subtopology;
    CHECK(send_streams_heartbeat("a").error == ErrorCode::streams_invalid_topology);
  }
  CHECK(get_state() == "Dead");
  CHECK(groups->take_changes().empty());
}

TEST_CASE_FIXTURE(StreamsGroupFixture, "a Streams group applies its initial delay and its maximum size") {
  set_broker_config("group.streams.initial.rebalance.delay.ms", "3000");
  set_broker_config("group.streams.max.size", "1");
  CHECK(send_streams_heartbeat("a").statuses->at(0).code == StreamsStatus::Code::assignment_delayed);
  CHECK(get_tasks("a").empty());
  CHECK(send_streams_heartbeat("b").error == ErrorCode::group_max_size_reached);
  advance_time(3s);
  CHECK(send_streams_heartbeat("a").statuses->empty());
  CHECK(get_tasks("a").size() == 4);
}

TEST_CASE_FIXTURE(StreamsGroupFixture, "a shutdown request ends when the group is empty, and a deletion is durable") {
  reconcile_members({"a", "b"});
  requests["a"].requests_shutdown = true;
  send_streams_heartbeat("a");
  CHECK(send_streams_heartbeat("b").statuses->at(0).code == StreamsStatus::Code::shutdown_application);
  advance_time(1min);
  CHECK(send_streams_heartbeat("c").statuses->empty());
  advance_time(1min);
  CHECK(groups->delete_group("g") == ErrorCode::none);
  fail_over();
  CHECK(get_state() == "Dead");
}

}  // namespace
}  // namespace mq::coordinator
