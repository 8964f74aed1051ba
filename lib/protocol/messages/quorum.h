#pragma once
#include "protocol/messages/common.h"

// Messages for the metadata quorum and the cluster's features.
namespace mq::protocol {

struct DescribeQuorumResponse {
  struct Replica {
    NodeId id;
    Uuid directory;
    std::int64_t log_end_offset = -1;
    Timestamp last_fetch_time = -1;
    Timestamp last_caught_up_time = -1;
    void visit_fields(auto& f) {
      f(id)(directory, since(2))(log_end_offset)(last_fetch_time, since(1))(last_caught_up_time, since(1));
    }
  };
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    OptionalString message = "";
    NodeId leader{0};
    std::int32_t leader_epoch = 0;
    std::int64_t high_watermark = 0;
    std::vector<Replica> voters;
    std::vector<Replica> observers;
    void visit_fields(auto& f) {
      f(index)(error)(message, since(2))(leader)(leader_epoch)(high_watermark)(voters)(observers);
    }
  };
  struct Listener {
    std::string name;
    std::string host;
    std::uint16_t port = 0;
    void visit_fields(auto& f) { f(name)(host)(port); }
  };
  struct Node {
    NodeId id;
    std::vector<Listener> listeners;
    void visit_fields(auto& f) { f(id)(listeners); }
  };

  ErrorCode error = ErrorCode::none;
  OptionalString message = "";
  std::vector<TopicOf<Partition>> topics;
  std::vector<Node> nodes;
  void visit_fields(auto& f) { f(error)(message, since(2))(topics)(nodes, since(2)); }
};

struct DescribeQuorumRequest {
  static constexpr Api api{.key = 55, .name = "DescribeQuorum", .versions = until(2), .first_flexible_version = 0};
  using Response = DescribeQuorumResponse;
  struct Partition {
    std::int32_t index = 0;
    void visit_fields(auto& f) { f(index); }
  };

  std::vector<TopicOf<Partition>> topics;
  void visit_fields(auto& f) { f(topics); }
};

struct UpdateFeaturesResponse {
  struct Feature {
    std::string name;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(name)(error)(message); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<Feature> results;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(results, until(1)); }
};

struct UpdateFeaturesRequest {
  static constexpr Api api{.key = 57, .name = "UpdateFeatures", .versions = until(2), .first_flexible_version = 0};
  using Response = UpdateFeaturesResponse;
  struct Feature {
    std::string name;
    std::int16_t level = 0;
    bool allows_downgrade = false;
    std::int8_t upgrade_type = 1;
    void visit_fields(auto& f) { f(name)(level)(allows_downgrade, until(0))(upgrade_type, since(1)); }
  };

  std::int32_t timeout_ms = 60'000;
  std::vector<Feature> features;
  bool validate_only = false;
  void visit_fields(auto& f) { f(timeout_ms)(features)(validate_only, since(1)); }
};

}  // namespace mq::protocol
