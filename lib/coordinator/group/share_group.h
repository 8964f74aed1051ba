#pragma once
#include "coordinator/group/subscription_group.h"
#include "protocol/messages/share_groups.h"

namespace mq::coordinator {

struct ShareMember : ModernMember {
  ShareMemberValue member_metadata;
  PartitionIds target;
  PartitionIds assigned_partitions;
  Instant resend_time;  // When a heartbeat next returns the assignment although it has not changed.
};

// The membership of a share group (KIP-932). Members may share a partition, so each gets its target without revocation.
// The group's progress is in ShareCoordinator.
class ShareGroup final : public SubscriptionGroup<ShareMember, ShareGroupKeys> {
 public:
  static constexpr std::string_view type = "share";
  using Request = protocol::ShareGroupHeartbeatRequest;
  using Response = Request::Response;
  using SubscriptionGroup::replay_record;
  using SubscriptionGroup::SubscriptionGroup;

  void replay_record(StoredRecord<ShareGroupKeys::Assignment> record);

  // Validates the parts of `request` that do not depend on a group.
  [[nodiscard]] static Result<> validate_request(const Caller& caller, const Request& request);
  // Before the caller sends an assignment, it must initialize the share state of its partitions.
  [[nodiscard]] Result<Response> handle_heartbeat(const Caller& caller, Request request);
  [[nodiscard]] static ErrorCode handle_leave(const std::string& /*member*/, const OptionalString& /*instance*/) {
    return ErrorCode::unknown_member_id;
  }
  // Stores a new group although no member has joined it.
  void store_if_unused();

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): groups are used only through their own types.
  [[nodiscard]] std::string_view get_state() const { return empty() ? "Empty" : "Stable"; }
  [[nodiscard]] static std::string get_protocol_type() { return "share"; }
  [[nodiscard]] static std::optional<TopicNames> get_subscribed_topics() { return std::nullopt; }
  [[nodiscard]] protocol::ShareGroupDescribeResponse::Group describe_group() const;

 private:
  [[nodiscard]] Millis get_session_timeout() const override;
  void update_targets() override { assign_partitions(list_members(), assign_with_sharing); }
  void update_member_metadata(ShareMember& member, const Caller& caller, Request& request);
};

}  // namespace mq::coordinator
