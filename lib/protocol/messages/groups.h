#pragma once
#include "protocol/messages/common.h"

// Messages for consumer group offsets, the classic group protocol, and the KIP-848 consumer protocol.
namespace mq::protocol {

struct OffsetCommitResponse {
  using Topic = IdentifiedTopicOf<PartitionError, 10>;

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms, since(3))(topics); }
};

struct OffsetCommitRequest {
  static constexpr Api api{.key = 8,
                           .name = "OffsetCommit",
                           .versions = until(10),
                           .first_flexible_version = 8,
                           .last_version_with_topic_names = 9};
  using Response = OffsetCommitResponse;
  struct Partition {
    std::int32_t index = 0;
    Offset offset;
    LeaderEpoch epoch;
    Timestamp commit_time = -1;
    OptionalString metadata;
    void visit_fields(auto& f) { f(index)(offset)(epoch, since(6))(commit_time, between(1, 1))(metadata); }
  };
  using Topic = IdentifiedTopicOf<Partition, 10>;

  std::string group;
  std::int32_t generation = -1;  // The generation id, or the member epoch.
  std::string member;
  OptionalString instance;
  std::int64_t retention_ms = -1;
  std::vector<Topic> topics;
  void visit_fields(auto& f) {
    f(group)(generation, since(1))(member, since(1))(instance, since(7))(retention_ms, between(2, 4))(topics);
  }
};

// The version of OffsetCommit in which mq's client sends topic ids.
struct OffsetCommitByIdRequest : OffsetCommitRequest {
  static constexpr Api api{.key = 8, .name = "OffsetCommit", .versions = between(10, 10), .first_flexible_version = 8};
};

struct OffsetFetchResponse {
  struct Partition {
    std::int32_t index = 0;
    Offset offset;
    LeaderEpoch epoch;
    OptionalString metadata = "";
    ErrorCode error = ErrorCode::none;
    void visit_fields(auto& f) { f(index)(offset)(epoch, since(5))(metadata)(error); }
  };
  using Topic = IdentifiedTopicOf<Partition, 10>;
  struct Group {
    std::string group;
    std::vector<Topic> topics;
    ErrorCode error = ErrorCode::none;
    void visit_fields(auto& f) { f(group)(topics)(error); }
  };

  std::int32_t throttle_ms = 0;
  Group single_group;  // Used up to version 7.
  std::vector<Group> groups;
  void visit_fields(auto& f) {
    f(throttle_ms, since(3))(single_group.topics, until(7))(single_group.error, between(2, 7))(groups, since(8));
  }
};

struct OffsetFetchRequest {
  static constexpr Api api{.key = 9,
                           .name = "OffsetFetch",
                           .versions = until(10),
                           .first_flexible_version = 6,
                           .last_version_with_topic_names = 9};
  using Response = OffsetFetchResponse;
  static constexpr Version first_version_with_group_error = 2;
  static constexpr Version first_version_with_group_list = 8;
  using Topic = IdentifiedTopicOf<std::int32_t, 10>;
  struct Group {
    std::string group;
    OptionalString member;
    std::int32_t member_epoch = -1;
    std::optional<std::vector<Topic>> topics;  // Null selects all topics.
    void visit_fields(auto& f) { f(group)(member, since(9))(member_epoch, since(9))(topics); }
  };

  Group single_group;  // Used up to version 7.
  std::vector<Group> groups;
  bool require_stable = false;
  void visit_fields(auto& f) {
    f(single_group.group, until(7))
        .nullable(since(2), single_group.topics, until(7))(groups, since(8))(require_stable, since(7));
  }
};

struct JoinGroupResponse {
  struct Member {
    std::string member;
    OptionalString instance;
    Blob metadata;
    void visit_fields(auto& f) { f(member)(instance, since(5))(metadata); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::int32_t generation = -1;
  OptionalString protocol_type;
  OptionalString protocol;
  std::string leader;
  bool skip_assignment = false;
  std::string member;
  std::vector<Member> members;
  void visit_fields(auto& f) {
    f(throttle_ms, since(2))(error)(generation)(protocol_type, since(7)).nullable(since(7), protocol);
    f(leader)(skip_assignment, since(9))(member)(members);
  }
};

struct JoinGroupRequest {
  static constexpr Api api{.key = 11, .name = "JoinGroup", .versions = until(9), .first_flexible_version = 6};
  using Response = JoinGroupResponse;
  struct Protocol {
    std::string name;
    Blob metadata;
    void visit_fields(auto& f) { f(name)(metadata); }
  };

  std::string group;
  std::int32_t session_timeout_ms = 0;
  std::int32_t rebalance_timeout_ms = -1;
  std::string member;
  OptionalString instance;
  std::string protocol_type;
  std::vector<Protocol> protocols;
  OptionalString reason;
  void visit_fields(auto& f) {
    f(group)(session_timeout_ms)(rebalance_timeout_ms, since(1))(member)(instance, since(5));
    f(protocol_type)(protocols)(reason, since(8));
  }
};

struct HeartbeatResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  void visit_fields(auto& f) { f(throttle_ms, since(1))(error); }
};

struct HeartbeatRequest {
  static constexpr Api api{.key = 12, .name = "Heartbeat", .versions = until(4), .first_flexible_version = 4};
  using Response = HeartbeatResponse;

  std::string group;
  std::int32_t generation = -1;
  std::string member;
  OptionalString instance;
  void visit_fields(auto& f) { f(group)(generation)(member)(instance, since(3)); }
};

struct LeaveGroupResponse {
  struct Member {
    std::string member;
    OptionalString instance;
    ErrorCode error = ErrorCode::none;
    void visit_fields(auto& f) { f(member)(instance)(error); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::vector<Member> members;
  void visit_fields(auto& f) { f(throttle_ms, since(1))(error)(members, since(3)); }
};

struct LeaveGroupRequest {
  static constexpr Api api{.key = 13, .name = "LeaveGroup", .versions = until(5), .first_flexible_version = 4};
  using Response = LeaveGroupResponse;
  struct Member {
    std::string member;
    OptionalString instance;
    OptionalString reason;
    void visit_fields(auto& f) { f(member)(instance)(reason, since(5)); }
  };

  std::string group;
  std::string member;
  std::vector<Member> members;
  void visit_fields(auto& f) { f(group)(member, until(2))(members, since(3)); }
};

struct SyncGroupResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString protocol_type;
  OptionalString protocol;
  Blob assignment;
  void visit_fields(auto& f) {
    f(throttle_ms, since(1))(error)(protocol_type, since(5))(protocol, since(5))(assignment);
  }
};

struct SyncGroupRequest {
  static constexpr Api api{.key = 14, .name = "SyncGroup", .versions = until(5), .first_flexible_version = 4};
  using Response = SyncGroupResponse;
  struct Assignment {
    std::string member;
    Blob assignment;
    void visit_fields(auto& f) { f(member)(assignment); }
  };

  std::string group;
  std::int32_t generation = -1;
  std::string member;
  OptionalString instance;
  OptionalString protocol_type;
  OptionalString protocol;
  std::vector<Assignment> assignments;
  void visit_fields(auto& f) {
    f(group)(generation)(member)(instance, since(3))(protocol_type, since(5))(protocol, since(5))(assignments);
  }
};

struct DescribeGroupsResponse {
  struct Member {
    std::string member;
    OptionalString instance;
    std::string client_id;
    std::string client_host;
    Blob metadata;
    Blob assignment;
    void visit_fields(auto& f) { f(member)(instance, since(4))(client_id)(client_host)(metadata)(assignment); }
  };
  struct Group {
    std::string group;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::string state;
    std::string protocol_type;
    std::string protocol;
    std::vector<Member> members;
    std::int32_t operations = operations_omitted;
    void visit_fields(auto& f) {
      f(error)(message, since(6))(group)(state)(protocol_type)(protocol)(members)(operations, since(3));
    }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms, since(1))(groups); }
};

struct DescribeGroupsRequest {
  static constexpr Api api{.key = 15, .name = "DescribeGroups", .versions = until(6), .first_flexible_version = 5};
  using Response = DescribeGroupsResponse;

  std::vector<std::string> groups;
  bool include_operations = false;
  void visit_fields(auto& f) { f(groups)(include_operations, since(3)); }
};

struct ListGroupsResponse {
  struct Group {
    std::string group;
    std::string protocol_type;
    std::string state;
    std::string type;
    void visit_fields(auto& f) { f(group)(protocol_type)(state, since(4))(type, since(5)); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms, since(1))(error)(groups); }
};

struct ListGroupsRequest {
  static constexpr Api api{.key = 16, .name = "ListGroups", .versions = until(5), .first_flexible_version = 3};
  using Response = ListGroupsResponse;

  std::vector<std::string> states;
  std::vector<std::string> types;
  void visit_fields(auto& f) { f(states, since(4))(types, since(5)); }
};

struct DeleteGroupsResponse {
  struct Group {
    std::string group;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(group)(error)(message, since(3)); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms)(groups); }
};

struct DeleteGroupsRequest {
  static constexpr Api api{.key = 42, .name = "DeleteGroups", .versions = until(3), .first_flexible_version = 2};
  using Response = DeleteGroupsResponse;

  std::vector<std::string> groups;
  Uuid request_id;
  void visit_fields(auto& f) { f(groups).tagged(request_id_tag, request_id); }
};

struct OffsetDeleteResponse {
  using Topic = TopicOf<PartitionError>;

  ErrorCode error = ErrorCode::none;
  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(error)(throttle_ms)(topics); }
};

struct OffsetDeleteRequest {
  static constexpr Api api{.key = 47, .name = "OffsetDelete", .versions = until(0)};
  using Response = OffsetDeleteResponse;

  std::string group;
  std::vector<TopicIndexes> topics;
  void visit_fields(auto& f) { f(group)(topics); }
};

struct TopicIdIndexes {
  Uuid id;
  std::vector<std::int32_t> partitions;
  void visit_fields(auto& f) { f(id)(partitions); }
};

struct ConsumerGroupHeartbeatResponse {
  struct Assignment {
    std::vector<TopicIdIndexes> topics;
    void visit_fields(auto& f) { f(topics); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  OptionalString member;
  std::int32_t member_epoch = 0;
  std::int32_t heartbeat_interval_ms = 0;
  std::optional<Assignment> assignment;
  void visit_fields(auto& f) {
    f(throttle_ms)(error)(message)(member)(member_epoch)(heartbeat_interval_ms)(assignment);
  }
};

// A null field has not changed since the last heartbeat.
struct ConsumerGroupHeartbeatRequest {
  static constexpr Api api{
      .key = 68, .name = "ConsumerGroupHeartbeat", .versions = until(1), .first_flexible_version = 0};
  using Response = ConsumerGroupHeartbeatResponse;

  std::string group;
  std::string member;
  std::int32_t member_epoch = 0;
  OptionalString instance;
  OptionalString rack;
  std::int32_t rebalance_timeout_ms = -1;
  std::optional<std::vector<std::string>> topics;
  OptionalString regex;
  OptionalString assignor;
  std::optional<std::vector<TopicIdIndexes>> owned_partitions;
  void visit_fields(auto& f) {
    f(group)(member)(member_epoch)(instance)(rack)(rebalance_timeout_ms)(topics)(regex,
                                                                                 since(1))(assignor)(owned_partitions);
  }
};

// A group in a ConsumerGroupDescribe or ShareGroupDescribe response.
template <class Member>
struct GroupDescriptionOf {
  std::string group;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::string state;
  std::int32_t epoch = 0;
  std::int32_t assignment_epoch = 0;
  std::string assignor;
  std::vector<Member> members;
  std::int32_t operations = operations_omitted;
  void visit_fields(auto& f) {
    f(error)(message)(group)(state)(epoch)(assignment_epoch)(assignor)(members)(operations);
  }
};

struct ConsumerGroupDescribeResponse {
  struct Topic {
    Uuid id;
    std::string name;
    std::vector<std::int32_t> partitions;
    void visit_fields(auto& f) { f(id)(name)(partitions); }
  };
  struct Assignment {
    std::vector<Topic> topics;
    void visit_fields(auto& f) { f(topics); }
  };
  struct Member {
    std::string member;
    OptionalString instance;
    OptionalString rack;
    std::int32_t member_epoch = 0;
    std::string client_id;
    std::string client_host;
    std::vector<std::string> topics;
    OptionalString regex;
    Assignment assignment;
    Assignment target;
    std::int8_t type = -1;  // 0 is a classic member, and 1 is a consumer protocol member.
    void visit_fields(auto& f) {
      f(member)(instance)(rack)(member_epoch)(client_id)(client_host)(topics)(regex);
      f(assignment)(target)(type, since(1));
    }
  };
  using Group = GroupDescriptionOf<Member>;

  std::int32_t throttle_ms = 0;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms)(groups); }
};

struct ConsumerGroupDescribeRequest {
  static constexpr Api api{
      .key = 69, .name = "ConsumerGroupDescribe", .versions = until(1), .first_flexible_version = 0};
  using Response = ConsumerGroupDescribeResponse;

  std::vector<std::string> groups;
  bool include_operations = false;
  void visit_fields(auto& f) { f(groups)(include_operations); }
};

// The payloads that members with protocol type "consumer" put in the blobs of JoinGroup and SyncGroup.
struct ConsumerSubscription {
  std::vector<std::string> topics;
  std::optional<Blob> user_data;
  std::vector<TopicIndexes> owned_partitions;
  std::int32_t generation = -1;
  OptionalString rack;
  void visit_fields(auto& f) { f(topics)(user_data)(owned_partitions, since(1))(generation, since(2))(rack, since(3)); }
};

struct ConsumerAssignment {
  std::vector<TopicIndexes> topics;
  std::optional<Blob> user_data;
  void visit_fields(auto& f) { f(topics)(user_data); }
};

// A subscription or assignment blob starts with its version. Later versions only add fields, so every version can be
// decoded.
template <class Message>
[[nodiscard]] Blob encode_blob(const Message& message, Version version = 0) {
  return {codec::encode_message(version) + codec::encode_message(message, {.version = version, .is_flexible = false})};
}

template <class Message>
[[nodiscard]] Result<Message> decode_blob(const Blob& blob) {
  codec::Reader reader(std::string_view(blob.bytes), {});
  Version version = 0;
  reader(version);
  reader.set_wire_format({.version = std::max<Version>(version, 0), .is_flexible = false});
  return reader.read<Message>();
}

}  // namespace mq::protocol
