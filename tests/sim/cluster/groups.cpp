#include "sim/cluster/coordinator_client.h"

namespace mq::sim {
namespace {

using protocol::CoordinatorKind;

constexpr std::int32_t shared_partition_count = 4;
constexpr std::int32_t member_timeout_ms = 1000;

// The highest acknowledged offset commit of a group, per partition.
using AcknowledgedOffsets = std::array<std::int64_t, shared_partition_count>;

// Commits increasing offsets for its assigned partitions, starting from the group's committed offset. A lost commit, or
// two concurrent owners, is detected as a commit that does not increase the offset.
class Member {
 public:
  Member(Client& client, InvariantChecker& checker, std::string group, AcknowledgedOffsets& acknowledged_offsets)
      : client_(client),
        group_(std::move(group)),
        coordinator_(client, CoordinatorKind::group, group_),
        checker_(checker),
        acknowledged_offsets_(acknowledged_offsets) {}
  virtual ~Member() = default;

  Task<> run_workload(const bool& is_stopping) {
    while (!is_finished) {
      const bool is_last_round = is_stopping;
      co_await heartbeat_or_join();
      bool remains_member = true;
      for (auto position_entry = positions_.begin(); remains_member && position_entry != positions_.end();
           ++position_entry) {
        const ErrorCode error = co_await commit_next_offset(position_entry->first, position_entry->second);
        // A timed-out commit may still arrive, so the member leaves the group to fence that commit.
        remains_member = error != ErrorCode::request_timed_out;
        is_finished = is_finished || (is_last_round && error == ErrorCode::none);
      }
      if (is_finished || !remains_member || client_.scheduler.random.next_bool(0.03)) {
        co_await leave_group();
        positions_.clear();
        id_.clear();
        generation_ = 0;
      }
      co_await client_.sleep_random_duration(client_.scheduler.random.next_bool(0.01) ? 2s : 150ms);
    }
  }

  bool is_finished = false;

 protected:
  // Sends one heartbeat or makes one attempt to join.
  virtual Task<> heartbeat_or_join() = 0;
  virtual Task<> leave_group() = 0;

  void set_owned_partitions(const std::vector<std::int32_t>& partitions) {
    std::erase_if(positions_, [&](const auto& position) { return !metadata::contains(partitions, position.first); });
    for (const std::int32_t partition : partitions) positions_[partition];
  }

  Client& client_;
  std::string group_;
  CoordinatorClient coordinator_;
  std::string id_;
  std::int32_t generation_ = 0;
  std::map<std::int32_t, std::optional<std::int64_t>> positions_;

 private:
  Task<ErrorCode> commit_next_offset(std::int32_t index, std::optional<std::int64_t>& position) {
    const TopicPartition partition{"shared", index};
    if (!position) {
      // Fetches from the coordinator that has just confirmed the assignment, because any other coordinator may be
      // stale.
      const auto request = make_offset_fetch_request(group_, partition);
      const auto response = co_await coordinator_.try_call(request, single_group_fetch_version);
      if (!response) co_return ErrorCode::request_timed_out;
      position = std::max<std::int64_t>(response->single_group.topics.at(0).partitions.at(0).offset.value, 0);
    }
    auto request = make_offset_commit_request(group_, partition, *position + 1);
    request.member = id_;
    request.generation = generation_;
    const std::int64_t previous_offset = acknowledged_offsets_[index];
    const auto response = co_await coordinator_.try_call(request);
    if (!response || find_first_error(*response) != ErrorCode::none) {
      co_return response ? find_first_error(*response) : ErrorCode::request_timed_out;
    }
    if (++*position <= previous_offset) {
      checker_.report_violation(
          fmt::format("{} committed {} for partition {} after {}", group_, *position, index, previous_offset));
    }
    acknowledged_offsets_[index] = std::max(acknowledged_offsets_[index], *position);
    co_return ErrorCode::none;
  }

  InvariantChecker& checker_;
  AcknowledgedOffsets& acknowledged_offsets_;
};

class ClassicMember final : public Member {
 public:
  using Member::Member;

 private:
  Task<> heartbeat_or_join() override {
    if (generation_ > 0) {
      const protocol::HeartbeatRequest heartbeat_request{group_, generation_, id_};
      const auto response = co_await coordinator_.call_with_retries(heartbeat_request);
      if (response.error == ErrorCode::none) co_return;
    }
    set_owned_partitions({});
    generation_ = 0;
    protocol::JoinGroupRequest join_request{group_, member_timeout_ms, member_timeout_ms, id_, {}, "counter"};
    join_request.protocols.push_back({"round-robin"});
    const auto join_response = co_await coordinator_.call_with_retries(join_request);
    id_ = join_response.error == ErrorCode::unknown_member_id ? "" : join_response.member;
    if (join_response.error != ErrorCode::none) co_return;

    protocol::SyncGroupRequest sync_request{group_, join_response.generation,    id_,
                                            {},     join_response.protocol_type, join_response.protocol};
    for (const auto& member : join_response.members) sync_request.assignments.push_back({member.member});
    for (std::size_t index = 0; index < shared_partition_count && !sync_request.assignments.empty(); ++index) {
      sync_request.assignments[(index + join_response.generation) % sync_request.assignments.size()].assignment.bytes +=
          static_cast<char>(index);
    }
    const auto sync_response = co_await coordinator_.call_with_retries(sync_request);
    if (sync_response.error != ErrorCode::none) co_return;
    generation_ = join_response.generation;
    set_owned_partitions({sync_response.assignment.bytes.begin(), sync_response.assignment.bytes.end()});
  }

  Task<> leave_group() override {
    protocol::LeaveGroupRequest request{group_};
    request.members.push_back({id_});
    co_await coordinator_.call_with_retries(request);
  }
};

class ConsumerMember final : public Member {
 public:
  using Member::Member;

 private:
  Task<> heartbeat_or_join() override {
    if (id_.empty()) id_ = client_.scheduler.clock.generate_uuid().to_string();
    if (generation_ == 0) owned_partitions_.clear();
    protocol::ConsumerGroupHeartbeatRequest request{group_, id_, generation_};
    request.rebalance_timeout_ms = member_timeout_ms;
    request.topics.emplace().emplace_back("shared");
    request.owned_partitions = owned_partitions_;
    const auto response = co_await coordinator_.call_with_retries(request);
    generation_ = response.member_epoch;
    owned_partitions_.clear();
    if (response.assignment) owned_partitions_ = response.assignment->topics;
    set_owned_partitions(owned_partitions_.empty() ? std::vector<std::int32_t>()
                                                   : owned_partitions_.front().partitions);
  }

  Task<> leave_group() override {
    const protocol::ConsumerGroupHeartbeatRequest request{group_, id_, -1};
    co_await coordinator_.call_with_retries(request);
  }

  std::vector<protocol::TopicIdIndexes> owned_partitions_;
};

class GroupWorkload final : public Workload {
 public:
  GroupWorkload(Cluster& cluster, InvariantChecker& checker) : cluster_(cluster) {
    create_topic(cluster, checker, "shared", shared_partition_count);
    watch_coordinators(cluster, checker, CoordinatorKind::group);
    for (int member_index = 0; member_index < 2; ++member_index) {
      add_member<ClassicMember>(checker, "classic");
      add_member<ConsumerMember>(checker, "consumer");
    }
  }

  void request_stop() override { is_stopping_ = true; }
  [[nodiscard]] bool is_done() const override { return std::ranges::all_of(members_, &Member::is_finished); }

  void check_invariants() const override {
    for (const auto& [group, offsets] : acknowledged_offsets_) {
      CoordinatorClient coordinator(cluster_.add_client(), CoordinatorKind::group, group);
      for (std::int32_t index = 0; index < shared_partition_count; ++index) {
        // Read before the fetch, since a member may still be finishing its last round.
        const std::int64_t acknowledged_offset = offsets[index];
        const auto request = make_offset_fetch_request(group, {"shared", index});
        const auto response =
            cluster_.await_operation(coordinator.call_with_retries(request, single_group_fetch_version));
        const Offset stored_offset = response.single_group.topics.at(0).partitions.at(0).offset;
        require_invariant(acknowledged_offset == 0 || stored_offset.value >= acknowledged_offset,
                          "{} committed {} for partition {}, and has {}", group, acknowledged_offset, index,
                          stored_offset);
      }
    }
  }

 private:
  template <class MemberType>
  void add_member(InvariantChecker& checker, const std::string& group) {
    members_.push_back(
        std::make_unique<MemberType>(cluster_.add_client(), checker, group, acknowledged_offsets_[group]));
    spawn(members_.back()->run_workload(is_stopping_));
  }

  Cluster& cluster_;
  bool is_stopping_ = false;
  std::map<std::string, AcknowledgedOffsets> acknowledged_offsets_;
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace

protocol::OffsetFetchRequest make_offset_fetch_request(const std::string& group, const TopicPartition& partition) {
  return {.single_group = {.group = group, .topics = {{{partition.topic, {partition.partition}}}}},
          .require_stable = true};
}

protocol::OffsetCommitRequest make_offset_commit_request(const std::string& group, const TopicPartition& partition,
                                                         std::int64_t offset) {
  return {.group = group, .topics = {{partition.topic, {{partition.partition, Offset(offset)}}}}};
}

void watch_coordinators(Cluster& cluster, InvariantChecker& checker, CoordinatorKind kind) {
  Client& client = cluster.add_client();
  // Only a share key needs the topic id and the partition.
  const protocol::FindCoordinatorRequest request{.kind = kind, .keys = {"any:" + Uuid{1, 1}.to_string() + ":0"}};
  const std::string topic(kind == CoordinatorKind::group   ? metadata::offsets_topic
                          : kind == CoordinatorKind::share ? metadata::share_state_topic
                                                           : metadata::transactions_topic);
  const auto response = cluster.await_operation(client.exchange_request(client.choose_broker(), request));
  require_invariant(response && response->coordinators.at(0).id.is_valid(), "cannot create {}", topic);
  for (std::int32_t index = 0; cluster.find_partition({topic, index}); ++index) {
    checker.watch_partition({topic, index}, InvariantChecker::RetentionPolicy::latest_of_each_key);
  }
}

std::unique_ptr<Workload> start_group_workload(Cluster& cluster, InvariantChecker& checker) {
  return std::make_unique<GroupWorkload>(cluster, checker);
}

}  // namespace mq::sim
