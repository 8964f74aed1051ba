#pragma once
#include <set>

#include "coordinator/group/reconciling_group.h"
#include "coordinator/group/subscription_group.h"

namespace mq::coordinator {

struct ConsumerMember : ReconcilingMember<PartitionId> {
  MemberValue member_metadata;

  [[nodiscard]] bool is_classic() const { return !member_metadata.classic_metadata.protocols.empty(); }
};

// A group of consumers that uses KIP-848. ClassicProtocolAdapter serves its members that use the classic protocol.
class ConsumerGroup final
    : public ReconcilingGroup<SubscriptionGroup<ConsumerMember, ConsumerGroupKeys>, ConsumerMember> {
 public:
  static constexpr std::string_view type = "consumer";
  using Request = protocol::ConsumerGroupHeartbeatRequest;
  using Response = protocol::ConsumerGroupHeartbeatResponse;
  using ReconcilingGroup::ReconcilingGroup;
  using SubscriptionGroup::replay_record;

  void replay_record(StoredRecord<AssignmentKey> record);

  // Validates the parts of `request` that do not depend on a group.
  [[nodiscard]] static Result<> validate_request(const Caller& caller, const Request& request);
  [[nodiscard]] Result<Response> handle_heartbeat(const Caller& caller, Request request);
  [[nodiscard]] ErrorCode check_commit(const Committer& committer, const metadata::Topic& topic,
                                       std::int32_t partition) const;

  [[nodiscard]] std::string get_protocol_type() const { return "consumer"; }
  [[nodiscard]] std::optional<TopicNames> get_subscribed_topics() const;
  [[nodiscard]] protocol::ConsumerGroupDescribeResponse::Group describe_group() const;

 private:
  friend class ClassicProtocolAdapter;
  using Member = ConsumerMember;

  [[nodiscard]] Millis get_session_timeout() const override;
  [[nodiscard]] Millis get_member_session_timeout(const Member& member) const override;
  [[nodiscard]] bool can_acquire_item(const Member& /*member*/, const PartitionId& partition) const override {
    return !owned_partitions_.contains(partition);
  }
  void acquire_item(const Member& /*member*/, const PartitionId& partition) override {
    owned_partitions_.insert(partition);
  }
  void release_item(const Member& /*member*/, const PartitionId& partition) override {
    owned_partitions_.erase(partition);
  }
  void store_assignment(const Member& member) override;
  void on_member_replaced(const Member& member) override;
  void update_targets() override;

  // A static member replaces the holder of `instance` even if that has not left, unless both use KIP-848.
  [[nodiscard]] Result<Member*> join_member(const std::string& id, const OptionalString& instance, bool is_classic);
  void update_member_metadata(Member& member, const Caller& caller, Request& request);
  void set_member_metadata(Member& member, MemberValue member_metadata);
  [[nodiscard]] std::string select_assignor() const;

  std::set<PartitionId> owned_partitions_;  // The partitions that are assigned to a member or not yet revoked.
};

}  // namespace mq::coordinator
