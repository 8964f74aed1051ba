#include <deque>

#include "unit/coordinator/group_coordinator_fixture.h"

namespace mq::coordinator {
namespace {

struct ClassicMember {
  OptionalString instance;
  std::vector<std::string> protocols{"range"};
  std::string client_id = "client";
  std::string id;
  std::int32_t generation = -1;
  std::optional<protocol::JoinGroupResponse> join_response;
  std::optional<protocol::SyncGroupResponse> sync_response;
};

struct ClassicGroupFixture : GroupCoordinatorFixture {
  static constexpr Millis session_timeout = 10s;
  static constexpr Millis rebalance_timeout = 30s;

  void send_join_group(ClassicMember& member, codec::Version version = 3) {
    protocol::JoinGroupRequest request{"g",       session_timeout.count(), rebalance_timeout.count(),
                                       member.id, member.instance,         "consumer"};
    for (const std::string& name : member.protocols) {
      request.protocols.push_back({name, protocol::encode_blob(protocol::ConsumerSubscription{{"t"}})});
    }
    member.join_response.reset();
    groups->join_group({version, member.client_id, "/host"}, request, [&member](protocol::JoinGroupResponse response) {
      member.id = response.member;
      member.generation = response.generation;
      member.join_response = std::move(response);
    });
  }

  // If `member` is the group leader, it sends each member's id as that member's assignment.
  void send_sync_group(ClassicMember& member) {
    protocol::SyncGroupRequest request{"g", member.generation, member.id, member.instance};
    for (const auto& group_member : member.join_response->members)
      request.assignments.push_back({group_member.member, {group_member.member}});
    member.sync_response.reset();
    groups->sync_group(request,
                       [&member](protocol::SyncGroupResponse response) { member.sync_response = std::move(response); });
  }

  ErrorCode send_heartbeat(const ClassicMember& member) {
    return groups->handle_heartbeat({"g", member.generation, member.id, member.instance}).error;
  }

  void form_group() {
    send_join_group(first_member);
    send_sync_group(first_member);
    send_join_group(second_member);
    send_join_group(first_member);
    send_sync_group(second_member);
    send_sync_group(first_member);
    REQUIRE(get_state() == "Stable");
  }

  ClassicMember first_member, second_member;
};

TEST_CASE_FIXTURE(ClassicGroupFixture, "the first member joins immediately, after MEMBER_ID_REQUIRED from version 4") {
  send_join_group(first_member, 4);
  CHECK(first_member.join_response->error == ErrorCode::member_id_required);
  CHECK(first_member.id.starts_with("client-"));
  send_join_group(first_member, 4);
  CHECK(first_member.generation == 1);
  CHECK(first_member.join_response->leader == first_member.id);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "members that join within the initial rebalance delay share one generation") {
  config.initial_rebalance_delay = 3s;
  fail_over();
  send_join_group(first_member);
  advance_time(1s);
  send_join_group(second_member);
  CHECK_FALSE(first_member.join_response);
  advance_time(2s);
  CHECK(first_member.generation == 1);
  CHECK(second_member.generation == 1);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "the first generation waits for kafka-python to fetch its metadata") {
  first_member.client_id = "kafka-python-3.0.13";
  send_join_group(first_member);
  advance_time(400ms);
  CHECK_FALSE(first_member.join_response);
  advance_time(100ms);
  CHECK(first_member.generation == 1);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "a rebalance rejects the requests that are invalid in each phase") {
  send_join_group(first_member);
  send_sync_group(first_member);
  send_join_group(second_member);
  CHECK(send_heartbeat(first_member) == ErrorCode::rebalance_in_progress);
  CHECK(commit_offset(1, first_member.id, 1) == ErrorCode::none);
  send_join_group(first_member);
  CHECK(send_heartbeat(first_member) == ErrorCode::none);
  CHECK(commit_offset(2, first_member.id, 2) == ErrorCode::rebalance_in_progress);
  CHECK(second_member.join_response->members.empty());
  send_sync_group(second_member);
  CHECK_FALSE(second_member.sync_response);
  send_sync_group(first_member);
  CHECK(second_member.sync_response->assignment.bytes == second_member.id);
  CHECK(commit_offset(3, first_member.id, 1) == ErrorCode::illegal_generation);
  CHECK(commit_offset(3, "stranger", 1) == ErrorCode::unknown_member_id);
  CHECK(commit_offset(3) == ErrorCode::unknown_member_id);
  CHECK(fetch_offset().offset == Offset(1));
}

TEST_CASE_FIXTURE(ClassicGroupFixture,
                  "a follower's repeated join gets the same generation, and the leader's repeated join rebalances") {
  form_group();
  send_join_group(second_member);
  CHECK(second_member.generation == 2);
  CHECK(get_state() == "Stable");
  send_join_group(first_member);
  CHECK(get_state() == "PreparingRebalance");
}

TEST_CASE_FIXTURE(ClassicGroupFixture,
                  "a member with a pending join does not expire, and a member without heartbeats expires") {
  form_group();
  send_join_group(first_member);
  advance_time(session_timeout);
  CHECK(first_member.generation == 3);
  CHECK(first_member.join_response->members.size() == 1);
  CHECK(send_heartbeat(second_member) == ErrorCode::unknown_member_id);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "a member that only sends heartbeats is removed by the rebalance timeout") {
  form_group();
  send_join_group(first_member);
  SUBCASE("while JoinGroup is expected") {}
  SUBCASE("while SyncGroup is expected") {
    send_join_group(second_member);
    send_sync_group(first_member);
  }
  for (int elapsed_seconds = 0; elapsed_seconds < 30; ++elapsed_seconds) {
    CHECK(send_heartbeat(second_member) != ErrorCode::unknown_member_id);
    send_heartbeat(first_member);
    advance_time(1s);
  }
  CHECK(send_heartbeat(second_member) == ErrorCode::unknown_member_id);
  CHECK(send_heartbeat(first_member) != ErrorCode::unknown_member_id);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "a pending sync completes when the leader leaves") {
  form_group();
  send_join_group(first_member);
  send_join_group(second_member);
  send_sync_group(second_member);
  CHECK(groups->leave_group({"g", first_member.id}).error == ErrorCode::none);
  CHECK(second_member.sync_response->error == ErrorCode::rebalance_in_progress);
  send_join_group(second_member);
  CHECK(second_member.join_response->leader == second_member.id);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "members need a protocol in common") {
  first_member.protocols = {"sticky", "range", "range"};
  form_group();
  CHECK(first_member.join_response->protocol == "range");
  ClassicMember third_member{.protocols = {"sticky"}};
  send_join_group(third_member);
  CHECK(third_member.join_response->error == ErrorCode::inconsistent_group_protocol);
}

TEST_CASE_FIXTURE(ClassicGroupFixture,
                  "a static member returns without a rebalance and fences its previous member id") {
  first_member.instance = "a";
  form_group();
  ClassicMember restarted_member{.instance = "a"};
  SUBCASE("JoinGroup version 9 returns skip_assignment") {
    send_join_group(restarted_member, 9);
    CHECK(restarted_member.join_response->skip_assignment);
    CHECK(restarted_member.join_response->leader == restarted_member.id);
  }
  SUBCASE("JoinGroup version 5 does not report the member as leader") {
    send_join_group(restarted_member, 5);
    CHECK(restarted_member.join_response->leader != restarted_member.id);
  }
  fail_over();
  send_sync_group(restarted_member);
  CHECK(restarted_member.sync_response->assignment.bytes == first_member.id);
  CHECK(send_heartbeat(second_member) == ErrorCode::none);
  CHECK(send_heartbeat(first_member) == ErrorCode::fenced_instance_id);
  CHECK(send_heartbeat({.instance = "a"}) == ErrorCode::unknown_member_id);
  CHECK(groups->leave_group({.group = "g", .members = {{"", "a"}}}).members.at(0).error == ErrorCode::none);
  CHECK(send_heartbeat(second_member) == ErrorCode::rebalance_in_progress);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "a stable group survives a failover, and its session timeouts restart") {
  form_group();
  fail_over();
  CHECK(send_heartbeat(first_member) == ErrorCode::none);
  CHECK(groups->describe_classic_group({}, "g").members.size() == 2);
  CHECK(groups->delete_group("g") == ErrorCode::non_empty_group);
  advance_time(session_timeout);
  fail_over();
  CHECK(get_state() == "Empty");
  CHECK(groups->delete_group("g") == ErrorCode::none);
  fail_over();
  CHECK(groups->describe_classic_group({5}, "g").state == "Dead");
  CHECK(groups->describe_classic_group({6}, "g").error == ErrorCode::group_id_not_found);
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "offset retention starts when the group becomes empty") {
  config.offsets_retention = 60s;
  config.retention_check_interval = 1s;
  fail_over();
  send_join_group(first_member);
  send_sync_group(first_member);
  commit_offset(7, first_member.id, 1);
  CHECK(groups->get_offset_manager().delete_offsets({"g", {{"t", {0}}}}).topics.at(0).partitions.at(0).error ==
        ErrorCode::group_subscribed_to_topic);
  for (int elapsed_seconds = 0; elapsed_seconds < 100; elapsed_seconds += 5) {
    advance_time(5s);
    send_heartbeat(first_member);
  }
  CHECK(groups->leave_group({"g", first_member.id}).error == ErrorCode::none);
  advance_time(59s);
  CHECK(fetch_offset().offset == Offset(7));
  advance_time(2s);
  fail_over();
  CHECK(get_state() == "Dead");
}

TEST_CASE_FIXTURE(ClassicGroupFixture, "500 members form a group in two generations") {
  std::deque<ClassicMember> members(500);
  for (ClassicMember& member : members) send_join_group(member);
  send_join_group(members.front());
  for (ClassicMember& member : members) send_sync_group(member);
  for (const ClassicMember& member : members) {
    CHECK(member.generation == 2);
    CHECK(member.sync_response->assignment.bytes == member.id);
  }
}

}  // namespace
}  // namespace mq::coordinator
