#pragma once
#include "protocol/messages/common.h"

// The Fetch API.
namespace mq::protocol {

// Fetch identifies a topic by `name` up to version 12, and by `id` from version 13.
template <class Partition>
struct FetchTopicOf {
  std::string name;
  Uuid id;
  std::vector<Partition> partitions;
  void visit_fields(auto& f) { f(name, until(12))(id, since(13))(partitions); }
};

struct FetchResponse {
  struct DivergingEpoch {
    LeaderEpoch epoch;
    Offset end_offset;
    void visit_fields(auto& f) { f(epoch)(end_offset); }
  };
  struct AbortedTransaction {
    ProducerId producer;
    Offset first_offset;
    void visit_fields(auto& f) { f(producer)(first_offset); }
  };
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    Offset high_watermark;
    Offset last_stable_offset;
    Offset log_start_offset;
    std::optional<std::vector<AbortedTransaction>> aborted_transactions;
    NodeId preferred_read_replica;
    Records records;
    std::optional<DivergingEpoch> diverging_epoch;
    std::optional<CurrentLeader> current_leader;
    void visit_fields(auto& f) {
      f(index)(error)(high_watermark)(last_stable_offset)(log_start_offset, since(5))(aborted_transactions);
      f(preferred_read_replica, since(11))(records).tagged(0, diverging_epoch).tagged(1, current_leader);
    }
  };
  using Topic = FetchTopicOf<Partition>;

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::int32_t session_id = 0;
  std::vector<Topic> topics;
  std::optional<std::vector<BrokerEndpoint>> brokers;
  void visit_fields(auto& f) {
    f(throttle_ms)(error, since(7))(session_id, since(7))(topics).tagged(0, brokers, since(16));
  }
};

struct FetchRequest {
  static constexpr Api api{.key = 1, .name = "Fetch", .versions = between(4, 18), .first_flexible_version = 12};
  using Response = FetchResponse;
  static constexpr Version first_version_with_topic_ids = 13;
  struct ReplicaState {
    NodeId id;
    std::int64_t epoch = -1;
    void visit_fields(auto& f) { f(id)(epoch); }
  };
  struct Partition {
    std::int32_t index = 0;
    LeaderEpoch current_epoch;
    Offset offset;
    LeaderEpoch last_fetched_epoch;
    Offset log_start_offset;
    std::int32_t max_bytes = 1 << 20;
    void visit_fields(auto& f) {
      f(index)(current_epoch, since(9))(offset)(last_fetched_epoch, since(12))(log_start_offset, since(5))(max_bytes);
    }
  };
  using Topic = FetchTopicOf<Partition>;
  using ForgottenTopic = FetchTopicOf<std::int32_t>;

  NodeId replica;
  std::int32_t max_wait_ms = 500;
  std::int32_t min_bytes = 1;
  std::int32_t max_bytes = std::numeric_limits<std::int32_t>::max();
  Isolation isolation = Isolation::read_uncommitted;
  std::int32_t session_id = 0;
  std::int32_t session_epoch = -1;
  std::vector<Topic> topics;
  std::vector<ForgottenTopic> forgotten_topics;
  std::string rack;
  std::optional<ReplicaState> replica_state;
  void visit_fields(auto& f) {
    f(replica, until(14))(max_wait_ms)(min_bytes)(max_bytes)(isolation)(session_id, since(7))(session_epoch, since(7));
    f(topics)(forgotten_topics, since(7))(rack, since(11)).tagged(1, replica_state, since(15));
  }
};

}  // namespace mq::protocol
