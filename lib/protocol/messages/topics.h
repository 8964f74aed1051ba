#pragma once
#include "protocol/messages/configs.h"

// Messages that create topics, add partitions and delete topics.
namespace mq::protocol {

struct CreateTopicsResponse {
  struct Config {
    std::string name;
    OptionalString value;
    bool read_only = false;
    ConfigSource source = ConfigSource::unset;
    bool is_sensitive = false;
    void visit_fields(auto& f) { f(name)(value)(read_only)(source)(is_sensitive); }
  };
  struct Topic {
    std::string name;
    Uuid id;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::int32_t partitions = -1;
    std::int16_t replicas = -1;
    std::optional<std::vector<Config>> configs;
    void visit_fields(auto& f) {
      f(name)(id, since(7))(error)(message, since(1))(partitions, since(5))(replicas, since(5))(configs, since(5));
    }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms, since(2))(topics); }
};

struct CreateTopicsRequest {
  static constexpr Api api{.key = 19, .name = "CreateTopics", .versions = until(7), .first_flexible_version = 5};
  using Response = CreateTopicsResponse;
  struct Assignment {
    std::int32_t index = 0;
    std::vector<NodeId> replicas;
    void visit_fields(auto& f) { f(index)(replicas); }
  };
  struct Topic {
    std::string name;
    std::int32_t partitions = -1;  // For `partitions` and `replicas`, -1 selects the broker's default.
    std::int16_t replicas = -1;
    std::vector<Assignment> assignments;
    std::vector<ConfigValue> configs;
    void visit_fields(auto& f) { f(name)(partitions)(replicas)(assignments)(configs); }
  };

  std::vector<Topic> topics;
  std::int32_t timeout_ms = 60'000;
  bool validate_only = false;
  Uuid request_id;
  void visit_fields(auto& f) { f(topics)(timeout_ms)(validate_only, since(1)).tagged(request_id_tag, request_id); }
};

struct DeleteTopicsResponse {
  struct Topic {
    OptionalString name;
    Uuid id;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f.nullable(since(6), name)(id, since(6))(error)(message, since(5)); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms, since(1))(topics); }
};

struct DeleteTopicsRequest {
  static constexpr Api api{.key = 20, .name = "DeleteTopics", .versions = until(6), .first_flexible_version = 4};
  using Response = DeleteTopicsResponse;
  struct Topic {
    OptionalString name;
    Uuid id;
    void visit_fields(auto& f) { f(name)(id); }
  };

  std::vector<Topic> topics;
  std::vector<std::string> names;
  std::int32_t timeout_ms = 60'000;
  Uuid request_id;
  void visit_fields(auto& f) { f(topics, since(6))(names, until(5))(timeout_ms).tagged(request_id_tag, request_id); }
};

struct CreatePartitionsResponse {
  struct Topic {
    std::string name;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(name)(error)(message); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(topics); }
};

struct CreatePartitionsRequest {
  static constexpr Api api{.key = 37, .name = "CreatePartitions", .versions = until(3), .first_flexible_version = 2};
  using Response = CreatePartitionsResponse;
  struct Assignment {
    std::vector<NodeId> replicas;
    void visit_fields(auto& f) { f(replicas); }
  };
  struct Topic {
    std::string name;
    std::int32_t count = 0;                              // The new total partition count.
    std::optional<std::vector<Assignment>> assignments;  // The replicas of the added partitions.
    void visit_fields(auto& f) { f(name)(count)(assignments); }
  };

  std::vector<Topic> topics;
  std::int32_t timeout_ms = 60'000;
  bool validate_only = false;
  Uuid request_id;
  void visit_fields(auto& f) { f(topics)(timeout_ms)(validate_only).tagged(request_id_tag, request_id); }
};

}  // namespace mq::protocol
