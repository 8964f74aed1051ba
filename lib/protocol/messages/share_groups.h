#pragma once
#include "protocol/messages/groups.h"

// The membership and the offsets of share groups (KIP-932).
namespace mq::protocol {

// A null field has not changed since the last heartbeat.
struct ShareGroupHeartbeatRequest {
  static constexpr Api api{
      .key = 76, .name = "ShareGroupHeartbeat", .versions = between(1, 1), .first_flexible_version = 0};
  using Response = ConsumerGroupHeartbeatResponse;

  std::string group;
  std::string member;
  std::int32_t member_epoch = 0;
  OptionalString rack;
  std::optional<std::vector<std::string>> topics;
  void visit_fields(auto& f) { f(group)(member)(member_epoch)(rack)(topics); }
};

struct ShareGroupDescribeResponse {
  using Assignment = ConsumerGroupDescribeResponse::Assignment;
  struct Member {
    std::string member;
    OptionalString rack;
    std::int32_t member_epoch = 0;
    std::string client_id;
    std::string client_host;
    std::vector<std::string> topics;
    Assignment assignment;
    void visit_fields(auto& f) { f(member)(rack)(member_epoch)(client_id)(client_host)(topics)(assignment); }
  };
  using Group = GroupDescriptionOf<Member>;

  std::int32_t throttle_ms = 0;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms)(groups); }
};

struct ShareGroupDescribeRequest {
  static constexpr Api api{
      .key = 77, .name = "ShareGroupDescribe", .versions = between(1, 1), .first_flexible_version = 0};
  using Response = ShareGroupDescribeResponse;

  std::vector<std::string> groups;
  bool include_operations = false;
  void visit_fields(auto& f) { f(groups)(include_operations); }
};

template <class Partition>
struct NamedTopicOf {
  std::string name;
  Uuid id;
  std::vector<Partition> partitions;
  void visit_fields(auto& f) { f(name)(id)(partitions); }
};

struct DescribeShareGroupOffsetsResponse {
  struct Partition {
    std::int32_t index = 0;
    Offset start_offset;
    LeaderEpoch epoch;
    std::int64_t lag = -1;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(index)(start_offset)(epoch)(lag, since(1))(error)(message); }
  };
  using Topic = NamedTopicOf<Partition>;
  struct Group {
    std::string group;
    std::vector<Topic> topics;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(group)(topics)(error)(message); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms)(groups); }
};

struct DescribeShareGroupOffsetsRequest {
  static constexpr Api api{
      .key = 90, .name = "DescribeShareGroupOffsets", .versions = until(1), .first_flexible_version = 0};
  using Response = DescribeShareGroupOffsetsResponse;
  struct Group {
    std::string group;
    std::optional<std::vector<TopicIndexes>> topics;  // Null selects all partitions for which the group has state.
    void visit_fields(auto& f) { f(group)(topics); }
  };

  std::vector<Group> groups;
  void visit_fields(auto& f) { f(groups); }
};

struct AlterShareGroupOffsetsResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<NamedTopicOf<PartitionResult>> topics;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(topics); }
};

struct AlterShareGroupOffsetsRequest {
  static constexpr Api api{
      .key = 91, .name = "AlterShareGroupOffsets", .versions = until(0), .first_flexible_version = 0};
  using Response = AlterShareGroupOffsetsResponse;
  struct Partition {
    std::int32_t index = 0;
    Offset start_offset;
    void visit_fields(auto& f) { f(index)(start_offset); }
  };

  std::string group;
  std::vector<TopicOf<Partition>> topics;
  void visit_fields(auto& f) { f(group)(topics); }
};

struct DeleteShareGroupOffsetsResponse {
  struct Topic {
    std::string name;
    Uuid id;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(name)(id)(error)(message); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(topics); }
};

struct DeleteShareGroupOffsetsRequest {
  static constexpr Api api{
      .key = 92, .name = "DeleteShareGroupOffsets", .versions = until(0), .first_flexible_version = 0};
  using Response = DeleteShareGroupOffsetsResponse;
  struct Topic {
    std::string name;
    void visit_fields(auto& f) { f(name); }
  };

  std::string group;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(group)(topics); }
};

}  // namespace mq::protocol
