#include "coordinator/share/share_coordinator.h"
#include "unit/coordinator/group_coordinator_fixture.h"

namespace mq::coordinator {
namespace {

struct ShareGroupFixture : GroupCoordinatorFixture {
  // Sends a heartbeat with the member's last epoch.
  ShareGroup::Response send_share_heartbeat(const std::string& member) {
    clock.advance_time(10ms);
    auto response = groups->handle_heartbeat({}, ShareGroup::Request{"g", member, epochs[member], {}, {{"t"}}});
    epochs[member] = response.member_epoch;
    return response;
  }
  std::vector<std::int32_t> get_share_assignment(const std::string& member) {
    return send_share_heartbeat(member).assignment.value().topics.at(0).partitions;
  }

  std::map<std::string, std::int32_t> epochs;
};

TEST_CASE_FIXTURE(ShareGroupFixture, "members beyond the partition count share partitions evenly") {
  CHECK(get_share_assignment("0") == std::vector{0, 1, 2, 3});
  for (int index = 1; index < 8; ++index) send_share_heartbeat(std::to_string(index));
  fail_over();
  std::vector<int> member_counts(4);
  for (int index = 0; index < 8; ++index) {
    for (const std::int32_t partition : get_share_assignment(std::to_string(index))) ++member_counts[partition];
  }
  CHECK(member_counts == std::vector{2, 2, 2, 2});
}

TEST_CASE_FIXTURE(ShareGroupFixture, "a share member may repeat its previous epoch, but no other") {
  const std::int32_t first_epoch = send_share_heartbeat("a").member_epoch;
  send_share_heartbeat("b");
  const auto assignment = get_share_assignment("a");
  epochs["a"] = first_epoch;
  CHECK(get_share_assignment("a") == assignment);
  ++epochs["a"];
  CHECK(send_share_heartbeat("a").error == ErrorCode::fenced_member_epoch);
}

TEST_CASE_FIXTURE(ShareGroupFixture, "an empty share group keeps its type and does not expire") {
  send_share_heartbeat("a");
  CHECK(groups->delete_group("g") == ErrorCode::non_empty_group);
  advance_time(8 * 24h);
  fail_over();
  CHECK(get_state() == "Empty");
  CHECK(groups->list_groups({.types = {"share"}}).size() == 1);
  CHECK(commit_offset(1) == ErrorCode::group_id_not_found);
  const ConsumerGroup::Request join_request{.group = "g", .member = "m", .rebalance_timeout_ms = 1, .topics = {{"t"}}};
  CHECK(groups->handle_heartbeat({}, join_request).error == ErrorCode::group_id_not_found);
  CHECK(groups->delete_group("g") == ErrorCode::none);
  fail_over();
  CHECK(get_state() == "Dead");
}

TEST_CASE_FIXTURE(ShareGroupFixture, "a group with committed offsets does not become a share group") {
  CHECK(commit_offset(1) == ErrorCode::none);
  CHECK(send_share_heartbeat("a").error == ErrorCode::group_id_not_found);
  CHECK(fetch_offset().offset == Offset(1));
}

struct ShareCoordinatorFixture : GroupCoordinatorFixture {
  using enum ShareStateRequest::Operation;

  ShareCoordinatorFixture() { reload_states(); }

  void reload_states() {
    if (states) std::ranges::move(states->take_changes(), std::back_inserter(state_log));
    states.emplace(clock, std::make_shared<metadata::Image>(image));
    for (const Buffer& batch : state_log) REQUIRE(states->replay_batch(record::Batch::wrap_unchecked(batch.view())));
    states->finish_loading();
  }
  SharePartitionState execute_operation(ShareStateRequest::Operation operation, ShareSnapshotValue snapshot = {}) {
    return states->execute_request({operation, "g", {{partition, std::move(snapshot)}}}).partitions.at(0);
  }
  ShareSnapshotValue load_state(int leader_epoch) {
    return execute_operation(load, {.leader_epoch = LeaderEpoch(leader_epoch), .start_offset = Offset(5)}).snapshot;
  }
  ErrorCode write_state(ShareSnapshotValue snapshot, std::int32_t snapshot_epoch, std::int64_t start_offset) {
    snapshot.snapshot_epoch = snapshot_epoch;
    snapshot.start_offset = Offset(start_offset);
    return execute_operation(write, std::move(snapshot)).error;
  }
  std::int64_t read_start_offset() { return execute_operation(read).snapshot.start_offset.value; }

  metadata::PartitionId partition{image.find_topic("t")->id, 1};
  std::vector<Buffer> state_log;
  std::optional<ShareCoordinator> states;
};

TEST_CASE_FIXTURE(ShareCoordinatorFixture, "only the first load sets the start offset of an initialized state") {
  CHECK(execute_operation(load).error == ErrorCode::unknown_topic_or_partition);
  execute_operation(initialize);
  CHECK(read_start_offset() == -1);
  CHECK(write_state(load_state(0), 1, 9) == ErrorCode::none);
  execute_operation(initialize);
  reload_states();
  CHECK(load_state(1).start_offset == Offset(9));
}

TEST_CASE_FIXTURE(ShareCoordinatorFixture, "a load, a reset and a deletion each fence earlier writers") {
  execute_operation(initialize);
  const ShareSnapshotValue old_leader = load_state(1);
  const ShareSnapshotValue first_load = load_state(2);
  const ShareSnapshotValue second_load = load_state(2);
  reload_states();
  CHECK(write_state(old_leader, 1, 9) == ErrorCode::fenced_leader_epoch);
  CHECK(execute_operation(load, old_leader).error == ErrorCode::fenced_leader_epoch);
  CHECK(write_state(first_load, 1, 9) == ErrorCode::fenced_state_epoch);
  execute_operation(reset, {.start_offset = Offset(2)});
  CHECK(write_state(second_load, 1, 9) == ErrorCode::fenced_state_epoch);
  CHECK(read_start_offset() == 2);
  execute_operation(erase_topic);
  execute_operation(initialize);
  load_state(2);
  CHECK(write_state(second_load, 1, 9) == ErrorCode::fenced_state_epoch);
}

TEST_CASE_FIXTURE(ShareCoordinatorFixture, "a late snapshot is ignored, also when the snapshot epoch wraps around") {
  execute_operation(initialize);
  const ShareSnapshotValue state = load_state(0);
  CHECK(write_state(state, std::numeric_limits<std::int32_t>::max(), 7) == ErrorCode::none);
  CHECK(write_state(state, std::numeric_limits<std::int32_t>::min(), 8) == ErrorCode::none);
  CHECK(write_state(state, std::numeric_limits<std::int32_t>::max(), 7) == ErrorCode::none);
  CHECK(read_start_offset() == 8);
}

TEST_CASE_FIXTURE(ShareCoordinatorFixture, "the share state of a deleted topic is erased") {
  execute_operation(initialize);
  states->set_image(std::make_shared<metadata::Image>());
  reload_states();
  CHECK(execute_operation(read).error == ErrorCode::unknown_topic_or_partition);
}

}  // namespace
}  // namespace mq::coordinator
