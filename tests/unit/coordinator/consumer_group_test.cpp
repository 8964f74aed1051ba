#include <algorithm>

#include "unit/coordinator/group_coordinator_fixture.h"

namespace mq::coordinator {
namespace {

struct Consumer {
  std::string id;
  OptionalString instance;
  std::vector<std::string> topics{"t"};
  OptionalString regex;
  OptionalString assignor;
  std::int32_t epoch = 0;
  std::vector<protocol::TopicIdIndexes> owned_partitions;
  Instant next_heartbeat;

  [[nodiscard]] std::size_t count_partitions() const {
    std::size_t partition_count = 0;
    for (const auto& topic : owned_partitions) partition_count += topic.partitions.size();
    return partition_count;
  }
};

struct ConsumerGroupFixture : GroupCoordinatorFixture {
  // The member applies a new assignment immediately, and reports it with its next heartbeat.
  ErrorCode send_heartbeat(Consumer& member, std::optional<std::int32_t> epoch = {}) {
    ConsumerGroup::Request request{"g", member.id, epoch.value_or(member.epoch), member.instance};
    if (request.member_epoch == 0) {
      request.rebalance_timeout_ms = 20'000;
      request.topics = member.topics;
      request.regex = member.regex;
      request.assignor = member.assignor;
      member.owned_partitions.clear();
    }
    request.owned_partitions = member.owned_partitions;
    const ConsumerGroup::Response response = groups->handle_heartbeat({1}, request);
    member.epoch = response.member_epoch;
    if (response.assignment) member.owned_partitions = response.assignment->topics;
    if (member.epoch <= 0) member.owned_partitions.clear();
    member.next_heartbeat = clock.now() + Millis(response.assignment ? 0 : response.heartbeat_interval_ms);
    return response.error;
  }

  void heartbeat_until_stable(std::initializer_list<Consumer*> members) {
    for (int round = 0; round < 5; ++round) {
      advance_time(100ms);
      for (Consumer* member : members) REQUIRE(send_heartbeat(*member) == ErrorCode::none);
    }
    REQUIRE(get_state() == "Stable");
  }

  Consumer first_member{"a"}, second_member{"b"};
};

TEST_CASE_FIXTURE(ConsumerGroupFixture, "a partition moves only after its owner acknowledges the revocation") {
  send_heartbeat(first_member);
  CHECK(first_member.count_partitions() == 4);
  advance_time(1s);
  send_heartbeat(second_member);
  CHECK(second_member.count_partitions() == 0);
  Consumer slow_consumer = first_member;
  send_heartbeat(first_member);
  CHECK(first_member.count_partitions() == 2);
  CHECK(first_member.epoch == slow_consumer.epoch);
  send_heartbeat(slow_consumer);
  fail_over();
  send_heartbeat(second_member);
  CHECK(second_member.count_partitions() == 0);

  SUBCASE("the owner acknowledges the revocation") {
    send_heartbeat(first_member);
    send_heartbeat(second_member);
    CHECK(second_member.count_partitions() == 2);
  }
  SUBCASE("the rebalance timeout expires") {
    advance_time(20s);
    send_heartbeat(second_member);
    CHECK(second_member.count_partitions() == 4);
    CHECK(send_heartbeat(first_member) == ErrorCode::unknown_member_id);
  }
}

TEST_CASE_FIXTURE(ConsumerGroupFixture,
                  "a heartbeat at the previous epoch is accepted only if its partitions are still assigned") {
  send_heartbeat(first_member);
  Consumer stale_consumer = first_member;
  heartbeat_until_stable({&first_member, &second_member});
  const std::int32_t current_epoch = first_member.epoch;
  CHECK(send_heartbeat(first_member, stale_consumer.epoch) == ErrorCode::none);
  CHECK(first_member.epoch == current_epoch);
  CHECK(send_heartbeat(stale_consumer) == ErrorCode::fenced_member_epoch);
  CHECK(send_heartbeat(first_member, current_epoch + 1) == ErrorCode::fenced_member_epoch);
}

TEST_CASE_FIXTURE(ConsumerGroupFixture,
                  "a commit with an old member epoch is accepted only for partitions owned since that epoch") {
  send_heartbeat(first_member);
  const std::int32_t first_epoch = first_member.epoch;
  heartbeat_until_stable({&first_member, &second_member});
  const std::int32_t retained_partition = first_member.owned_partitions.at(0).partitions.at(0);
  const std::int32_t moved_partition = second_member.owned_partitions.at(0).partitions.at(0);
  send_heartbeat(second_member, -1);
  heartbeat_until_stable({&first_member});
  fail_over();
  CHECK(commit_offset(1, "a", first_epoch, retained_partition) == ErrorCode::none);
  CHECK(commit_offset(1, "a", first_epoch, moved_partition) == ErrorCode::stale_member_epoch);
  CHECK(commit_offset(1, "a", first_member.epoch, moved_partition) == ErrorCode::none);
  CHECK(commit_offset(1, "b", first_member.epoch) == ErrorCode::unknown_member_id);
}

TEST_CASE_FIXTURE(ConsumerGroupFixture, "a static member keeps its partitions while it restarts") {
  first_member.instance = "host";
  heartbeat_until_stable({&first_member, &second_member});
  const auto partitions = first_member.owned_partitions.at(0).partitions;
  const std::int32_t epoch = second_member.epoch;
  Consumer restarted_member{"again", "host"};
  CHECK(send_heartbeat(restarted_member) == ErrorCode::unreleased_instance_id);
  send_heartbeat(first_member, -2);
  fail_over();
  heartbeat_until_stable({&restarted_member, &second_member});
  fail_over();
  CHECK(restarted_member.owned_partitions.at(0).partitions == partitions);
  CHECK(second_member.epoch == epoch);
  CHECK(send_heartbeat(first_member, epoch) == ErrorCode::fenced_instance_id);
}

TEST_CASE_FIXTURE(ConsumerGroupFixture,
                  "a regex subscription is updated when topics are created, expanded and deleted") {
  first_member = {.id = "a", .topics = {}, .regex = "logs-.*"};
  heartbeat_until_stable({&first_member});
  CHECK(first_member.count_partitions() == 0);
  create_topic("old-logs-1", 1);
  const Uuid id = create_topic("logs-1", 2);
  heartbeat_until_stable({&first_member});
  CHECK(first_member.count_partitions() == 2);
  create_topic("logs-1", 5);
  heartbeat_until_stable({&first_member});
  CHECK(first_member.count_partitions() == 5);
  image.apply_metadata_record(metadata::TopicRemoval{id});
  publish_image();
  heartbeat_until_stable({&first_member});
  CHECK(first_member.count_partitions() == 0);
}

TEST_CASE_FIXTURE(ConsumerGroupFixture, "members revoke their highest partitions, as in Kafka") {
  create_topic("t", 6);
  Consumer third_member{"c"};
  heartbeat_until_stable({&first_member});
  heartbeat_until_stable({&first_member, &second_member});
  CHECK(second_member.owned_partitions.at(0).partitions == std::vector{3, 4, 5});
  heartbeat_until_stable({&first_member, &second_member, &third_member});
  CHECK(third_member.owned_partitions.at(0).partitions == std::vector{2, 5});
}

TEST_CASE_FIXTURE(ConsumerGroupFixture, "an invalid pattern or assignor is rejected") {
  first_member.regex = "(";
  second_member.assignor = "sticky";
  CHECK(send_heartbeat(first_member) == ErrorCode::invalid_regular_expression);
  CHECK(send_heartbeat(second_member) == ErrorCode::unsupported_assignor);
  CHECK(get_state() == "Dead");
}

TEST_CASE_FIXTURE(ConsumerGroupFixture,
                  "the range assignor assigns the same ranges for topics with equal partition counts") {
  create_topic("u", 4);
  for (Consumer* member : {&first_member, &second_member})
    *member = {.id = member->id, .topics = {"t", "u"}, .assignor = "range"};
  heartbeat_until_stable({&second_member, &first_member});
  for (const auto& topic : first_member.owned_partitions) CHECK(topic.partitions == std::vector{0, 1});
  CHECK(groups->describe_consumer_group("g").assignor == "range");
}

TEST_CASE_FIXTURE(ConsumerGroupFixture, "an empty group changes its protocol and keeps its offsets") {
  protocol::JoinGroupResponse join_response;
  const auto join_classic_group = [&] {
    groups->join_group({}, {"g", 10'000, 10'000, "", {}, "consumer", {{"range"}}},
                       [&](auto response) { join_response = response; });
    return join_response.error;
  };
  commit_offset(9);
  send_heartbeat(first_member);
  CHECK(join_classic_group() == ErrorCode::inconsistent_group_protocol);
  advance_time(LayeredConfig().get<"group.consumer.session.timeout.ms">());
  CHECK(join_classic_group() == ErrorCode::none);
  CHECK(send_heartbeat(second_member) == ErrorCode::group_id_not_found);
  CHECK(groups->leave_group({"g", join_response.member}).error == ErrorCode::none);
  fail_over();
  CHECK(groups->list_groups({.types = {"Classic"}}).size() == 1);
  send_heartbeat(second_member);
  fail_over();
  CHECK(groups->describe_consumer_group("g").members.size() == 1);
  CHECK(fetch_offset().offset == Offset(9));
}

TEST_CASE_FIXTURE(ConsumerGroupFixture, "500 members share 5,000 partitions within seconds") {
  create_topic("t", 5000);
  std::vector<Consumer> members;
  const Instant start_time = clock.now();
  while (members.size() < 500 || get_state() != "Stable") {
    for (int join_count = 0; join_count < 5 && members.size() < 500; ++join_count)
      members.push_back({std::to_string(members.size())});
    for (Consumer& member : members) {
      if (member.next_heartbeat <= clock.now()) send_heartbeat(member);
    }
    advance_time(10ms);
    REQUIRE(clock.now() - start_time < 2s);
  }
  for (const Consumer& member : members) CHECK(member.count_partitions() == 10);
}

TEST_CASE("no partition has two owners while members join and leave and coordinators fail") {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    ConsumerGroupFixture fixture;
    sim::Random random(seed);
    fixture.create_topic("u", 7);
    std::vector<Consumer> members{{"a"}, {"b", {}, {"t", "u"}}, {"c", {}, {"u"}}, {"d", {}, {"t", "u"}}};
    for (int step = 0; step < 300; ++step) {
      Consumer& member = members[random.next_below(members.size())];
      if (random.next_bool(0.02)) fixture.fail_over();
      fixture.send_heartbeat(member, member.epoch > 0 && random.next_bool(0.1) ? -1 : std::max(member.epoch, 0));
      fixture.advance_time(1ms * random.next_below(3));
      std::set<PartitionId> owned_partitions;
      for (const Consumer& group_member : members) {
        for (const auto& [id, partitions] : group_member.owned_partitions) {
          for (const std::int32_t index : partitions) REQUIRE(owned_partitions.insert({id, index}).second);
        }
      }
    }
  }
}

TEST_CASE("the uniform assignor is balanced, and moves partitions only to the new member") {
  for (std::int32_t partitions = 0; partitions < 30; ++partitions) {
    const std::vector<SubscribedTopic> topics{{{0, 1}, partitions, {0}}, {{0, 2}, 7, {0}}};
    std::vector<PartitionIds> previous_assignment;
    for (std::size_t member_count = 1; member_count <= 8; ++member_count) {
      std::vector<Subscriber> members(member_count);
      for (std::size_t member_index = 0; member_index < previous_assignment.size(); ++member_index)
        members[member_index].previous_partitions = previous_assignment[member_index];
      std::vector<PartitionIds> new_assignment = assign_uniformly(topics, members);
      const auto [smallest_assignment, largest_assignment] =
          std::ranges::minmax(new_assignment, {}, &PartitionIds::size);
      CHECK(largest_assignment.size() - smallest_assignment.size() <= 1);
      CHECK(new_assignment.back().size() == (partitions + 7) / member_count);
      for (std::size_t member_index = 0; member_index < previous_assignment.size(); ++member_index)
        CHECK(std::ranges::includes(previous_assignment[member_index], new_assignment[member_index]));
      previous_assignment = std::move(new_assignment);
    }
  }
}

TEST_CASE("the uniform assignor balances different subscriptions") {
  const std::vector<SubscribedTopic> topics{{{0, 1}, 4, {0, 1}}, {{0, 2}, 4, {1}}};
  const auto assignment = assign_uniformly(topics, std::vector<Subscriber>{{0}, {1}});
  CHECK(assignment[0].size() == 4);
  CHECK(assignment[1].size() == 4);
}

}  // namespace
}  // namespace mq::coordinator
