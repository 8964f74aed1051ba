#pragma once
#include <memory>

#include "coordinator/group/reconciling_group.h"
#include "coordinator/group/task_assignor.h"

namespace mq::coordinator {

struct StreamsMember : ReconcilingMember<StreamsTask> {
  StreamsMemberValue member_metadata;
  // The last reported changelog offsets, which are not stored.
  std::vector<protocol::TaskOffset> task_offsets;
  std::vector<protocol::TaskOffset> task_end_offsets;
};

// A group of Kafka Streams threads (KIP-1071). The first member sets the topology, from which the coordinator derives
// the tasks and the internal topics. An active task has one owner, and a process owns a task in at most one role.
class StreamsGroup final : public ReconcilingGroup<ModernGroup<StreamsMember, StreamsGroupKeys>, StreamsMember> {
 public:
  static constexpr std::string_view type = "streams";
  using Request = protocol::StreamsGroupHeartbeatRequest;
  using Response = Request::Response;
  using ModernGroup::replay_record;
  using ReconcilingGroup::ReconcilingGroup;

  void replay_record(StoredRecord<StreamsGroupKeys::Topology> record);
  void replay_record(StoredRecord<StreamsGroupKeys::Target> record);
  void replay_record(StoredRecord<StreamsGroupKeys::Assignment> record);
  void erase_records() override;

  // Validates the parts of `request` that do not depend on a group.
  [[nodiscard]] static Result<> validate_request(const Caller& caller, const Request& request);
  // The caller must create the response's `missing_topics`.
  [[nodiscard]] Result<Response> handle_heartbeat(const Caller& caller, Request request);
  [[nodiscard]] ErrorCode check_commit(const Committer& committer, const metadata::Topic& topic,
                                       std::int32_t partition) const;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): groups are used only through their own types.
  [[nodiscard]] std::string_view get_state() const;
  [[nodiscard]] static std::string get_protocol_type() { return "streams"; }
  [[nodiscard]] std::optional<TopicNames> get_subscribed_topics() const;
  [[nodiscard]] protocol::StreamsGroupDescribeResponse::Group describe_group() const;

 private:
  using Member = StreamsMember;

  // The inputs of an assignment other than the members and the topics.
  struct AssignmentConfig {
    std::int64_t standby_count = 0;
    bool is_delayed = false;
    bool operator==(const AssignmentConfig&) const = default;
  };

  [[nodiscard]] Millis get_session_timeout() const override;
  [[nodiscard]] bool can_acquire_item(const Member& member, const StreamsTask& task) const override;
  void acquire_item(const Member& member, const StreamsTask& task) override;
  void release_item(const Member& member, const StreamsTask& task) override;
  void store_assignment(const Member& member) override;
  void on_member_replaced(const Member& member) override;
  void on_member_removed(Member& member) override;
  void update_targets() override;

  [[nodiscard]] const ConfiguredTopology& get_configured_topology() const;
  [[nodiscard]] AssignmentConfig get_assignment_config() const;
  void set_topology(protocol::Topology topology);
  [[nodiscard]] Result<Member*> join_group(Request& request);
  [[nodiscard]] Result<OwnedItems> parse_owned_tasks(const Request& request) const;
  void update_member_metadata(Member& member, const Caller& caller, Request& request);
  void update_task_offsets(Member& member, Request& request) const;
  void store_target(const Member& member);
  [[nodiscard]] std::vector<protocol::StreamsStatus> list_statuses(const Member& member) const;
  [[nodiscard]] std::vector<Response::EndpointPartitions> list_endpoints() const;

  // A group is as large as its largest type, so the rarely used fields are behind a pointer.
  struct State {
    protocol::Topology topology;
    std::map<std::string, std::string> subtopology_ids;  // By input topic.
    ConfiguredTopology configured_topology;
    std::uint64_t configured_topics_version = 0;
    std::multimap<StreamsTask, const Member*> owners;  // Includes the tasks that are not yet revoked.
    std::optional<AssignmentConfig> assignment_config;
    Instant delay_deadline;
    OptionalString shutdown_requester;
  };
  std::unique_ptr<State> state_ = std::make_unique<State>();
  // It is not stored. With a random start, each member gets the endpoints again from a new coordinator.
  std::uint32_t endpoint_epoch_ = static_cast<std::uint32_t>(context_.clock.generate_uuid().low_bits) >> 2;
};

}  // namespace mq::coordinator
