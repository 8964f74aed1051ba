#pragma once
#include "protocol/messages/common.h"

// Messages for producer ids and transactions.
namespace mq::protocol {

struct InitProducerIdResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  ProducerId producer;
  ProducerEpoch epoch = -1;
  void visit_fields(auto& f) { f(throttle_ms)(error)(producer)(epoch); }
};

struct InitProducerIdRequest {
  static constexpr Api api{.key = 22, .name = "InitProducerId", .versions = until(5), .first_flexible_version = 2};
  using Response = InitProducerIdResponse;

  OptionalString transactional_id;
  std::int32_t timeout_ms = 60'000;
  ProducerId producer;
  ProducerEpoch epoch = -1;
  void visit_fields(auto& f) { f(transactional_id)(timeout_ms)(producer, since(3))(epoch, since(3)); }
};

struct PartitionErrorsResponse {
  using Topic = TopicOf<PartitionError>;

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(topics); }
};
using AddPartitionsToTxnResponse = PartitionErrorsResponse;

struct AddPartitionsToTxnRequest {
  static constexpr Api api{.key = 24, .name = "AddPartitionsToTxn", .versions = until(3), .first_flexible_version = 3};
  using Response = AddPartitionsToTxnResponse;

  std::string transactional_id;
  ProducerId producer;
  ProducerEpoch epoch = -1;
  std::vector<TopicIndexes> topics;
  void visit_fields(auto& f) { f(transactional_id)(producer)(epoch)(topics); }
};

struct AddOffsetsToTxnResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  void visit_fields(auto& f) { f(throttle_ms)(error); }
};

struct AddOffsetsToTxnRequest {
  static constexpr Api api{.key = 25, .name = "AddOffsetsToTxn", .versions = until(4), .first_flexible_version = 3};
  using Response = AddOffsetsToTxnResponse;

  std::string transactional_id;
  ProducerId producer;
  ProducerEpoch epoch = -1;
  std::string group;
  void visit_fields(auto& f) { f(transactional_id)(producer)(epoch)(group); }
};

struct EndTxnResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  ProducerId producer;  // The producer id for the next transaction (KIP-890).
  ProducerEpoch epoch = -1;
  void visit_fields(auto& f) { f(throttle_ms)(error)(producer, since(5))(epoch, since(5)); }
};

struct EndTxnRequest {
  static constexpr Api api{.key = 26, .name = "EndTxn", .versions = until(5), .first_flexible_version = 3};
  using Response = EndTxnResponse;

  std::string transactional_id;
  ProducerId producer;
  ProducerEpoch epoch = -1;
  bool commit = false;
  void visit_fields(auto& f) { f(transactional_id)(producer)(epoch)(commit); }
};

struct WriteTxnMarkersResponse {
  using Topic = TopicOf<PartitionError>;
  struct Marker {
    ProducerId producer;
    std::vector<Topic> topics;
    void visit_fields(auto& f) { f(producer)(topics); }
  };

  std::vector<Marker> markers;
  void visit_fields(auto& f) { f(markers); }
};

struct WriteTxnMarkersRequest {
  static constexpr Api api{.key = 27, .name = "WriteTxnMarkers", .versions = until(2), .first_flexible_version = 1};
  using Response = WriteTxnMarkersResponse;
  struct Marker {
    ProducerId producer;
    ProducerEpoch epoch = -1;
    bool commit = false;
    std::vector<TopicIndexes> topics;
    std::int32_t coordinator_epoch = -1;
    std::int8_t transaction_version = 0;
    void visit_fields(auto& f) { f(producer)(epoch)(commit)(topics)(coordinator_epoch)(transaction_version, since(2)); }
  };

  std::vector<Marker> markers;
  void visit_fields(auto& f) { f(markers); }
};

struct TxnOffsetCommitResponse {
  std::int32_t throttle_ms = 0;
  std::vector<IdentifiedTopicOf<PartitionError, 6>> topics;
  void visit_fields(auto& f) { f(throttle_ms)(topics); }
};

struct TxnOffsetCommitRequest {
  static constexpr Api api{.key = 28,
                           .name = "TxnOffsetCommit",
                           .versions = until(6),
                           .first_flexible_version = 3,
                           .last_version_with_topic_names = 5};
  using Response = TxnOffsetCommitResponse;
  struct Partition {
    std::int32_t index = 0;
    Offset offset;
    LeaderEpoch epoch;
    OptionalString metadata;
    void visit_fields(auto& f) { f(index)(offset)(epoch, since(2))(metadata); }
  };
  using Topic = IdentifiedTopicOf<Partition, 6>;

  std::string transactional_id;
  std::string group;
  ProducerId producer;
  ProducerEpoch epoch = -1;
  std::int32_t generation = -1;
  std::string member;
  OptionalString instance;
  std::vector<Topic> topics;
  void visit_fields(auto& f) {
    f(transactional_id)(group)(producer)(epoch)(generation, since(3))(member, since(3))(instance, since(3))(topics);
  }
};

struct DescribeTransactionsResponse {
  struct Transaction {
    std::string transactional_id;
    ErrorCode error = ErrorCode::none;
    std::string state;
    std::int32_t timeout_ms = 0;
    Timestamp start_time = -1;
    ProducerId producer;
    ProducerEpoch epoch = -1;
    std::vector<TopicIndexes> topics;
    void visit_fields(auto& f) { f(error)(transactional_id)(state)(timeout_ms)(start_time)(producer)(epoch)(topics); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Transaction> transactions;
  void visit_fields(auto& f) { f(throttle_ms)(transactions); }
};

struct DescribeTransactionsRequest {
  static constexpr Api api{
      .key = 65, .name = "DescribeTransactions", .versions = until(0), .first_flexible_version = 0};
  using Response = DescribeTransactionsResponse;

  std::vector<std::string> transactional_ids;
  void visit_fields(auto& f) { f(transactional_ids); }
};

struct ListTransactionsResponse {
  struct Transaction {
    std::string transactional_id;
    ProducerId producer;
    std::string state;
    void visit_fields(auto& f) { f(transactional_id)(producer)(state); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::vector<std::string> unknown_states;
  std::vector<Transaction> transactions;
  void visit_fields(auto& f) { f(throttle_ms)(error)(unknown_states)(transactions); }
};

struct ListTransactionsRequest {
  static constexpr Api api{.key = 66, .name = "ListTransactions", .versions = until(2), .first_flexible_version = 0};
  using Response = ListTransactionsResponse;

  std::vector<std::string> states;
  std::vector<ProducerId> producers;
  std::int64_t min_duration_ms = -1;
  OptionalString pattern;
  void visit_fields(auto& f) { f(states)(producers)(min_duration_ms, since(1))(pattern, since(2)); }
};

}  // namespace mq::protocol
