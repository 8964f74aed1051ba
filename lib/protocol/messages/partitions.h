#pragma once
#include "protocol/messages/common.h"

// The APIs that look up offsets and producers in a partition's log, or delete its records.
namespace mq::protocol {

struct ListOffsetsResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    Timestamp timestamp = -1;
    Offset offset;
    LeaderEpoch epoch;
    void visit_fields(auto& f) { f(index)(error)(timestamp)(offset)(epoch, since(4)); }
  };
  using Topic = TopicOf<Partition>;

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms, since(2))(topics); }
};

struct ListOffsetsRequest {
  static constexpr Api api{.key = 2, .name = "ListOffsets", .versions = between(1, 11), .first_flexible_version = 6};
  using Response = ListOffsetsResponse;
  // Values of `timestamp` that are not times.
  static constexpr Timestamp latest_timestamp = -1;
  static constexpr Timestamp earliest_timestamp = -2;
  static constexpr Timestamp max_timestamp = -3;
  static constexpr Timestamp earliest_local_timestamp = -4;
  static constexpr Timestamp latest_tiered_timestamp = -5;
  static constexpr Timestamp earliest_pending_upload_timestamp = -6;
  // If `replica` has this value, any replica responds, and returns its log end offset instead of the high watermark.
  static constexpr NodeId debugging_replica{-2};

  struct Partition {
    std::int32_t index = 0;
    LeaderEpoch current_epoch;
    Timestamp timestamp = latest_timestamp;
    void visit_fields(auto& f) { f(index)(current_epoch, since(4))(timestamp); }
  };
  using Topic = TopicOf<Partition>;

  NodeId replica;
  Isolation isolation = Isolation::read_uncommitted;
  std::vector<Topic> topics;
  std::int32_t remote_timeout_ms = 30'000;
  void visit_fields(auto& f) { f(replica)(isolation, since(2))(topics)(remote_timeout_ms, since(10)); }
};

struct OffsetForLeaderEpochResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    LeaderEpoch epoch;
    Offset end_offset;
    void visit_fields(auto& f) { f(error)(index)(epoch, since(1))(end_offset); }
  };
  using Topic = TopicOf<Partition>;

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms, since(2))(topics); }
};

struct OffsetForLeaderEpochRequest {
  static constexpr Api api{
      .key = 23, .name = "OffsetForLeaderEpoch", .versions = until(4), .first_flexible_version = 4};
  using Response = OffsetForLeaderEpochResponse;
  struct Partition {
    std::int32_t index = 0;
    LeaderEpoch current_epoch;
    LeaderEpoch epoch;
    void visit_fields(auto& f) { f(index)(current_epoch, since(2))(epoch); }
  };
  using Topic = TopicOf<Partition>;

  NodeId replica{-2};
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(replica, since(3))(topics); }
};

struct DeleteRecordsResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    Offset low_watermark;
    void visit_fields(auto& f) { f(index)(low_watermark)(error); }
  };
  using Topic = TopicOf<Partition>;

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(topics); }
};

struct DeleteRecordsRequest {
  static constexpr Api api{.key = 21, .name = "DeleteRecords", .versions = until(2), .first_flexible_version = 2};
  using Response = DeleteRecordsResponse;
  struct Partition {
    std::int32_t index = 0;
    Offset offset;  // -1 selects the high watermark.
    void visit_fields(auto& f) { f(index)(offset); }
  };
  using Topic = TopicOf<Partition>;

  std::vector<Topic> topics;
  std::int32_t timeout_ms = 30'000;
  void visit_fields(auto& f) { f(topics)(timeout_ms); }
};

struct DescribeProducersResponse {
  struct Producer {
    ProducerId id;
    std::int32_t epoch = -1;
    std::int32_t last_sequence = -1;
    Timestamp last_timestamp = -1;
    std::int32_t coordinator_epoch = -1;
    Offset transaction_start;
    void visit_fields(auto& f) { f(id)(epoch)(last_sequence)(last_timestamp)(coordinator_epoch)(transaction_start); }
  };
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::vector<Producer> producers;
    void visit_fields(auto& f) { f(index)(error)(message)(producers); }
  };
  using Topic = TopicOf<Partition>;

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(topics); }
};

struct DescribeProducersRequest {
  static constexpr Api api{.key = 61, .name = "DescribeProducers", .versions = until(0), .first_flexible_version = 0};
  using Response = DescribeProducersResponse;

  std::vector<TopicIndexes> topics;
  void visit_fields(auto& f) { f(topics); }
};

}  // namespace mq::protocol
