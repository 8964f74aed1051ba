#pragma once
#include "protocol/messages/common.h"

// Messages for cluster metadata, leader election and reassignment.
namespace mq::protocol {

struct ApiVersionsResponse {
  struct Range {
    std::int16_t key = 0;
    Version min_version = 0;
    Version max_version = 0;
    void visit_fields(auto& f) { f(key)(min_version)(max_version); }
  };
  struct SupportedFeature {
    std::string name;
    std::int16_t min_version = 0;
    std::int16_t max_version = 0;
    void visit_fields(auto& f) { f(name)(min_version)(max_version); }
  };
  struct FinalizedFeature {
    std::string name;
    std::int16_t min_version = 0;
    std::int16_t max_version = 0;
    void visit_fields(auto& f) { f(name)(max_version)(min_version); }
  };

  ErrorCode error = ErrorCode::none;
  std::vector<Range> apis;
  std::int32_t throttle_ms = 0;
  std::optional<std::vector<SupportedFeature>> supported_features;
  std::optional<std::int64_t> finalized_features_epoch;
  std::optional<std::vector<FinalizedFeature>> finalized_features;
  void visit_fields(auto& f) {
    f(error)(apis)(throttle_ms, since(1));
    f.tagged(0, supported_features).tagged(1, finalized_features_epoch).tagged(2, finalized_features);
  }
};

struct ApiVersionsRequest {
  static constexpr Api api{.key = 18, .name = "ApiVersions", .versions = until(5), .first_flexible_version = 3};
  using Response = ApiVersionsResponse;

  std::string software_name;
  std::string software_version;
  // The broker that the client expects at this address, if it knows (KIP-1242).
  OptionalString cluster_id;
  NodeId node;
  void visit_fields(auto& f) {
    f(software_name, since(3))(software_version, since(3))(cluster_id, since(5))(node, since(5));
  }
};

struct MetadataResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    NodeId leader;
    LeaderEpoch epoch;
    std::vector<NodeId> replicas;
    std::vector<NodeId> isr;
    std::vector<NodeId> offline_replicas;
    void visit_fields(auto& f) { f(error)(index)(leader)(epoch, since(7))(replicas)(isr)(offline_replicas, since(5)); }
  };
  struct Topic {
    OptionalString name;
    Uuid id;
    ErrorCode error = ErrorCode::none;
    bool is_internal = false;
    std::vector<Partition> partitions;
    std::int32_t operations = operations_omitted;
    void visit_fields(auto& f) {
      f(error).nullable(since(12), name)(id, since(10))(is_internal, since(1))(partitions)(operations, since(8));
    }
  };

  std::int32_t throttle_ms = 0;
  std::vector<BrokerEndpoint> brokers;
  OptionalString cluster_id;
  NodeId controller;
  std::vector<Topic> topics;
  std::int32_t operations = operations_omitted;
  ErrorCode error = ErrorCode::none;
  void visit_fields(auto& f) {
    f(throttle_ms, since(3))(brokers)(cluster_id, since(2))(controller, since(1))(topics);
    f(operations, between(8, 10))(error, since(13));
  }
};

struct MetadataRequest {
  static constexpr Api api{.key = 3, .name = "Metadata", .versions = until(13), .first_flexible_version = 9};
  using Response = MetadataResponse;
  struct Topic {
    OptionalString name;
    Uuid id;
    void visit_fields(auto& f) { f(id, since(10)).nullable(since(10), name); }
  };

  std::optional<std::vector<Topic>> topics;  // Null selects all topics. In version 0, an empty list does so instead.
  bool allow_auto_create = true;
  bool include_cluster_operations = false;
  bool include_topic_operations = false;
  void visit_fields(auto& f) {
    f.nullable(since(1), topics)(allow_auto_create, since(4));
    f(include_cluster_operations, between(8, 10))(include_topic_operations, since(8));
  }
};

enum class CoordinatorKind : std::int8_t { group, transaction, share };

struct FindCoordinatorResponse {
  struct Coordinator {
    std::string key;
    NodeId id;
    std::string host;
    std::int32_t port = -1;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(key)(id)(host)(port)(error)(message); }
  };

  std::int32_t throttle_ms = 0;
  Coordinator single_coordinator;  // Used up to version 3.
  std::vector<Coordinator> coordinators;
  void visit_fields(auto& f) {
    f(throttle_ms, since(1))(single_coordinator.error, until(3))(single_coordinator.message, between(1, 3));
    f(single_coordinator.id, until(3))(single_coordinator.host, until(3))(single_coordinator.port, until(3))(
        coordinators, since(4));
  }
};

struct FindCoordinatorRequest {
  static constexpr Api api{.key = 10, .name = "FindCoordinator", .versions = until(6), .first_flexible_version = 3};
  using Response = FindCoordinatorResponse;
  static constexpr Version first_version_with_key_list = 4;

  std::string key;
  CoordinatorKind kind = CoordinatorKind::group;
  std::vector<std::string> keys;
  void visit_fields(auto& f) { f(key, until(3))(kind, since(1))(keys, since(4)); }
};

enum class EndpointType : std::int8_t { unknown, brokers, controllers };

struct DescribeClusterResponse {
  struct Alert {
    std::string kind;
    std::string message;
    friend bool operator==(const Alert&, const Alert&) = default;
    void visit_fields(auto& f) { f(kind)(message); }
  };
  struct Broker {
    NodeId id;
    std::string host;
    std::int32_t port = -1;
    OptionalString rack;
    bool is_fenced = false;
    std::vector<Alert> alerts;
    void visit_fields(auto& f) { f(id)(host)(port)(rack)(is_fenced, since(2)).tagged(first_extension_tag, alerts); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  EndpointType endpoint_type = EndpointType::brokers;
  std::string cluster_id;
  NodeId controller;
  std::vector<Broker> brokers;
  std::int32_t operations = operations_omitted;
  // True if the responding broker has no contact with the quorum, so that this response may be stale.
  bool lacks_quorum_contact = false;
  void visit_fields(auto& f) {
    f(throttle_ms)(error)(message)(endpoint_type, since(1))(cluster_id)(controller)(brokers)(operations);
    f.tagged(first_extension_tag, lacks_quorum_contact);
  }
};

struct DescribeClusterRequest {
  static constexpr Api api{.key = 60, .name = "DescribeCluster", .versions = until(2), .first_flexible_version = 0};
  using Response = DescribeClusterResponse;

  bool include_operations = false;
  EndpointType endpoint_type = EndpointType::brokers;
  bool include_fenced = false;
  void visit_fields(auto& f) { f(include_operations)(endpoint_type, since(1))(include_fenced, since(2)); }
};

struct UnregisterBrokerResponse {
  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message); }
};

struct UnregisterBrokerRequest {
  static constexpr Api api{.key = 64, .name = "UnregisterBroker", .versions = until(0), .first_flexible_version = 0};
  using Response = UnregisterBrokerResponse;
  NodeId node;
  Uuid request_id;
  void visit_fields(auto& f) { f(node).tagged(request_id_tag, request_id); }
};

struct DescribeLogDirsResponse {
  struct Partition {
    std::int32_t index = 0;
    std::int64_t size = 0;
    std::int64_t offset_lag = 0;
    bool is_future_key = false;
    void visit_fields(auto& f) { f(index)(size)(offset_lag)(is_future_key); }
  };
  using Topic = TopicOf<Partition>;
  struct Directory {
    ErrorCode error = ErrorCode::none;
    std::string path;
    std::vector<Topic> topics;
    std::int64_t total_bytes = -1;
    std::int64_t usable_bytes = -1;
    bool is_cordoned = false;
    void visit_fields(auto& f) {
      f(error)(path)(topics)(total_bytes, since(4))(usable_bytes, since(4))(is_cordoned, since(5));
    }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::vector<Directory> directories;
  void visit_fields(auto& f) { f(throttle_ms)(error, since(3))(directories); }
};

struct DescribeLogDirsRequest {
  static constexpr Api api{.key = 35, .name = "DescribeLogDirs", .versions = until(5), .first_flexible_version = 2};
  using Response = DescribeLogDirsResponse;

  std::optional<std::vector<TopicIndexes>> topics;  // Null selects all topics.
  void visit_fields(auto& f) { f(topics); }
};

enum class Election : std::int8_t { preferred, unclean };

struct ElectLeadersResponse {
  using Topic = TopicOf<PartitionResult>;

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(error, since(1))(topics); }
};

struct ElectLeadersRequest {
  static constexpr Api api{.key = 43, .name = "ElectLeaders", .versions = until(2), .first_flexible_version = 2};
  using Response = ElectLeadersResponse;

  Election election = Election::preferred;
  std::optional<std::vector<TopicIndexes>> topics;  // Null selects all topics.
  std::int32_t timeout_ms = 60'000;
  Uuid request_id;
  void visit_fields(auto& f) { f(election, since(1))(topics)(timeout_ms).tagged(request_id_tag, request_id); }
};

struct AlterPartitionReassignmentsResponse {
  using Topic = TopicOf<PartitionResult>;

  std::int32_t throttle_ms = 0;
  bool allow_replica_count_change = true;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(allow_replica_count_change, since(1))(error)(message)(topics); }
};

struct AlterPartitionReassignmentsRequest {
  static constexpr Api api{
      .key = 45, .name = "AlterPartitionReassignments", .versions = until(1), .first_flexible_version = 0};
  using Response = AlterPartitionReassignmentsResponse;
  struct Partition {
    std::int32_t index = 0;
    std::optional<std::vector<NodeId>> replicas;  // Null cancels the reassignment.
    void visit_fields(auto& f) { f(index)(replicas); }
  };
  using Topic = TopicOf<Partition>;

  std::int32_t timeout_ms = 60'000;
  bool allow_replica_count_change = true;
  std::vector<Topic> topics;
  Uuid request_id;
  void visit_fields(auto& f) {
    f(timeout_ms)(allow_replica_count_change, since(1))(topics).tagged(request_id_tag, request_id);
  }
};

struct ListPartitionReassignmentsResponse {
  struct Partition {
    std::int32_t index = 0;
    std::vector<NodeId> replicas;
    std::vector<NodeId> adding_replicas;
    std::vector<NodeId> removing_replicas;
    void visit_fields(auto& f) { f(index)(replicas)(adding_replicas)(removing_replicas); }
  };
  using Topic = TopicOf<Partition>;

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(topics); }
};

struct ListPartitionReassignmentsRequest {
  static constexpr Api api{
      .key = 46, .name = "ListPartitionReassignments", .versions = until(0), .first_flexible_version = 0};
  using Response = ListPartitionReassignmentsResponse;

  std::int32_t timeout_ms = 60'000;
  std::optional<std::vector<TopicIndexes>> topics;  // Null selects all topics.
  void visit_fields(auto& f) { f(timeout_ms)(topics); }
};

}  // namespace mq::protocol
