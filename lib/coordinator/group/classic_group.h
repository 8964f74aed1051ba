#pragma once
#include <map>

#include "coordinator/group/group_context.h"

namespace mq::coordinator {

// The first JoinGroup version in which a new dynamic member gets its id in a separate request (KIP-394).
inline constexpr codec::Version member_id_required_version = 4;

[[nodiscard]] std::string generate_member_id(env::Clock& clock, const std::string& prefix);

// The state that a classic group and a consumer group exchange in a conversion.
struct ClassicGroupSnapshot {
  struct Member {
    ClassicGroupValue::Member stored_member;
    std::vector<protocol::JoinGroupRequest::Protocol> protocols;  // The first is the member's current protocol.
    std::int32_t generation = 0;
  };

  std::int32_t generation = 0;
  std::vector<Member> members;
};

// A group that uses the classic protocol: all members rejoin at each rebalance, and the leader assigns. A group that
// only stores offsets is an empty classic group.
class ClassicGroup {
 public:
  static constexpr std::string_view type = "classic";
  using GroupKey = ClassicGroupKey;
  using JoinCallback = Callback<protocol::JoinGroupResponse>;
  using SyncCallback = Callback<protocol::SyncGroupResponse>;

  ClassicGroup(GroupContext& context, std::string id) : context_(context), id_(std::move(id)) {}

  void replay_record(ClassicGroupValue value);
  void replay_record(StoredRecord<GroupKey> record) { replay_record(std::move(*record.value)); }
  void finish_loading();
  // Writes the tombstones of an empty group.
  void erase_records();

  [[nodiscard]] ClassicGroupSnapshot make_snapshot() const;
  // Fills a new group with the members of a consumer group, stores it, and starts a rebalance.
  void restore_snapshot(ClassicGroupSnapshot snapshot);
  // Pending JoinGroup and SyncGroup requests fail with REBALANCE_IN_PROGRESS. Writes no record.
  void remove_all_members();

  void handle_join(const Caller& caller, protocol::JoinGroupRequest request, JoinCallback respond);
  void handle_sync(protocol::SyncGroupRequest request, SyncCallback respond);
  [[nodiscard]] ErrorCode handle_heartbeat(const protocol::HeartbeatRequest& request);
  [[nodiscard]] ErrorCode handle_leave(const std::string& member, const OptionalString& instance);
  [[nodiscard]] ErrorCode check_commit(const Committer& committer);
  void handle_tick();

  [[nodiscard]] bool empty() const { return members_.empty(); }
  // Returns true if the group has no state that would have to be kept.
  [[nodiscard]] bool is_unused() const { return empty() && pending_members_.empty() && !is_stored_; }
  [[nodiscard]] Timestamp get_empty_since_timestamp() const { return state_timestamp_; }
  [[nodiscard]] std::string_view get_state() const;
  [[nodiscard]] const std::string& get_protocol_type() const { return protocol_type_; }
  // Returns nullopt if the members' metadata is not in the consumer protocol's format.
  [[nodiscard]] std::optional<TopicNames> get_subscribed_topics() const;
  [[nodiscard]] protocol::DescribeGroupsResponse::Group describe_group() const;

 private:
  enum class State { empty, preparing_rebalance, completing_rebalance, stable };
  using Protocols = std::vector<protocol::JoinGroupRequest::Protocol>;

  struct Member {
    ClassicGroupValue::Member stored_member;  // `stored_member.subscription` is set only when the group is written.
    Protocols protocols;
    JoinCallback join_callback;
    SyncCallback sync_callback;
    bool has_synced = true;
    // The member's epoch in the former consumer group, which is its generation until the join phase completes.
    std::optional<std::int32_t> converted_generation;
    Instant expiry;  // Not enforced while a JoinGroup or SyncGroup is pending.
  };

  [[nodiscard]] Result<Member*> find_member(const std::string& member, const OptionalString& instance);
  [[nodiscard]] Result<Member*> find_member_in_generation(const std::string& member, const OptionalString& instance,
                                                          std::int32_t generation);
  [[nodiscard]] ErrorCode check_protocols(const protocol::JoinGroupRequest& request,
                                          const Member* replaced_member) const;
  void rejoin_member(Member& member, const Caller& caller, protocol::JoinGroupRequest request, JoinCallback respond);
  void replace_static_member(Member& old_member, const Caller& caller, protocol::JoinGroupRequest request,
                             JoinCallback respond);
  Member& add_member(std::string id, const OptionalString& instance);
  void update_member(Member& member, const Caller& caller, protocol::JoinGroupRequest request);
  void set_protocols(Member& member, Protocols protocols);
  void await_join(Member& member, JoinCallback respond);
  void remove_member(Member& member, ErrorCode error);
  void renew_session(Member& member);
  void complete_sync(Member& member, ErrorCode error);

  void prepare_rebalance();
  void complete_join_if_ready();
  void complete_join();
  void transition_to(State state);
  void set_phase_deadline();
  void store_group();
  [[nodiscard]] std::string select_protocol() const;
  [[nodiscard]] Blob get_member_metadata(const Member& member) const;
  [[nodiscard]] protocol::JoinGroupResponse make_join_response(const Member& member) const;

  GroupContext& context_;
  std::string id_;
  State state_ = State::empty;
  Timestamp state_timestamp_ = -1;
  std::int32_t generation_ = 0;
  std::string protocol_type_;
  OptionalString protocol_;
  std::string leader_id_;
  bool is_stored_ = false;

  std::map<std::string, Member> members_;
  std::map<std::string, std::string> instances_;    // The member ids of static members.
  std::map<std::string, Instant> pending_members_;  // Issued member ids (KIP-394), with their expiry times.
  std::map<std::string, std::size_t> supported_protocol_counts_;  // Keyed by protocol name.
  std::size_t joined_member_count_ = 0;
  Instant join_not_before_;
  Instant phase_deadline_ = no_deadline;  // Deadline of the join phase, and then of the sync phase.
};

}  // namespace mq::coordinator
