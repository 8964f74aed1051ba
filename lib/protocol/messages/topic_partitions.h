#pragma once
#include "protocol/messages/common.h"

// Messages for the paginated DescribeTopicPartitions API.
namespace mq::protocol {

struct PartitionCursor {
  std::string topic;
  std::int32_t index = 0;
  void visit_fields(auto& f) { f(topic)(index); }
};

struct DescribeTopicPartitionsResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    NodeId leader;
    LeaderEpoch epoch;
    std::vector<NodeId> replicas;
    std::vector<NodeId> isr;
    std::optional<std::vector<NodeId>> eligible_leader_replicas;
    std::optional<std::vector<NodeId>> last_known_elr;
    std::vector<NodeId> offline_replicas;
    void visit_fields(auto& f) {
      f(error)(index)(leader)(epoch)(replicas)(isr)(eligible_leader_replicas)(last_known_elr)(offline_replicas);
    }
  };
  struct Topic {
    OptionalString name;
    Uuid id;
    ErrorCode error = ErrorCode::none;
    bool is_internal = false;
    std::vector<Partition> partitions;
    std::int32_t operations = operations_omitted;
    void visit_fields(auto& f) { f(error)(name)(id)(is_internal)(partitions)(operations); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  std::optional<PartitionCursor> next_cursor;
  void visit_fields(auto& f) { f(throttle_ms)(topics)(next_cursor); }
};

struct DescribeTopicPartitionsRequest {
  static constexpr Api api{
      .key = 75, .name = "DescribeTopicPartitions", .versions = until(0), .first_flexible_version = 0};
  using Response = DescribeTopicPartitionsResponse;
  struct Topic {
    std::string name;
    void visit_fields(auto& f) { f(name); }
  };

  std::vector<Topic> topics;  // Empty selects all topics.
  std::int32_t limit = 2000;
  std::optional<PartitionCursor> cursor;
  void visit_fields(auto& f) { f(topics)(limit)(cursor); }
};

}  // namespace mq::protocol
