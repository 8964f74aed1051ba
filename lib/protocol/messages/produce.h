#pragma once
#include "protocol/messages/common.h"

// The Produce API.
namespace mq::protocol {

struct ProduceResponse {
  struct RecordError {
    std::int32_t index = 0;
    OptionalString message;
    void visit_fields(auto& f) { f(index)(message); }
  };
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    Offset base_offset;
    Timestamp log_append_time = -1;
    Offset log_start_offset;
    std::vector<RecordError> record_errors;
    OptionalString message;
    std::optional<CurrentLeader> current_leader;
    void visit_fields(auto& f) {
      f(index)(error)(base_offset)(log_append_time, since(2))(log_start_offset, since(5));
      f(record_errors, since(8))(message, since(8)).tagged(0, current_leader, since(10));
    }
  };
  using Topic = IdentifiedTopicOf<Partition, 13>;

  std::vector<Topic> topics;
  std::int32_t throttle_ms = 0;
  std::optional<std::vector<BrokerEndpoint>> brokers;
  void visit_fields(auto& f) { f(topics)(throttle_ms, since(1)).tagged(0, brokers, since(10)); }
};

struct ProduceRequest {
  static constexpr Api api{.key = 0,
                           .name = "Produce",
                           .versions = until(13),
                           .first_flexible_version = 9,
                           .last_version_with_topic_names = 12};
  using Response = ProduceResponse;
  struct Partition {
    std::int32_t index = 0;
    Records records;
    void visit_fields(auto& f) { f(index)(records); }
  };
  using Topic = IdentifiedTopicOf<Partition, 13>;

  OptionalString transactional_id;
  std::int16_t acks = -1;
  std::int32_t timeout_ms = 30'000;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(transactional_id, since(3))(acks)(timeout_ms)(topics); }
};

}  // namespace mq::protocol
