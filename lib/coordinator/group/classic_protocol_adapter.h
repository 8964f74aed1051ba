#pragma once
#include <string>
#include <vector>

#include "coordinator/group/classic_group.h"
#include "coordinator/group/consumer_group.h"

namespace mq::coordinator {

// Serves the members of a consumer group that use the classic protocol (KIP-848). The generation is the member epoch,
// and no member is the leader. A JoinGroup is a reconciliation step, a SyncGroup returns its result, and a Heartbeat
// fails with REBALANCE_IN_PROGRESS when another step is possible.
class ClassicProtocolAdapter {
 public:
  explicit ClassicProtocolAdapter(ConsumerGroup& group) : group_(group) {}

  [[nodiscard]] protocol::JoinGroupResponse handle_join(const Caller& caller, protocol::JoinGroupRequest request);
  [[nodiscard]] protocol::SyncGroupResponse handle_sync(const protocol::SyncGroupRequest& request);
  [[nodiscard]] ErrorCode handle_heartbeat(const protocol::HeartbeatRequest& request);

  // Returns the members of `snapshot` as members of a consumer group. An error message is a clause that gives the
  // cause.
  [[nodiscard]] static Result<std::vector<ConsumerMember>> convert_members(const ClassicGroupSnapshot& snapshot,
                                                                           const metadata::Image& image);
  // Fills a new group with the result of convert_members(), and stores it.
  void restore_members(std::vector<ConsumerMember> members, std::int32_t generation);

  [[nodiscard]] bool has_only_classic_members() const;
  // Requires has_only_classic_members().
  [[nodiscard]] ClassicGroupSnapshot make_snapshot() const;
  // Writes the tombstones of the group and its members.
  void erase_records();

 private:
  [[nodiscard]] Result<ConsumerMember*> join_member(const Caller& caller, protocol::JoinGroupRequest& request);
  [[nodiscard]] Result<ConsumerMember*> find_member(const std::string& id, const OptionalString& instance);
  // Validates the sender of a SyncGroup or Heartbeat, renews its session, and updates the group's target assignment.
  [[nodiscard]] Result<ConsumerMember*> refresh_member(const auto& request);
  [[nodiscard]] bool has_common_protocol(const protocol::JoinGroupRequest& request) const;
  [[nodiscard]] bool must_rejoin(const ConsumerMember& member) const;
  [[nodiscard]] Blob encode_assignment(const ConsumerMember& member) const;

  ConsumerGroup& group_;
};

}  // namespace mq::coordinator
