#pragma once
#include "protocol/messages/common.h"

// The Streams group protocol (KIP-1071). A task is one partition index of a subtopology's source topics.
namespace mq::protocol {

struct KeyValue {
  std::string key;
  std::string value;
  auto operator<=>(const KeyValue&) const = default;
  void visit_fields(auto& f) { f(key)(value); }
};

struct UserEndpoint {
  std::string host;
  std::uint16_t port = 0;
  bool operator==(const UserEndpoint&) const = default;
  void visit_fields(auto& f) { f(host)(port); }
};

struct TaskIds {
  std::string subtopology;
  std::vector<std::int32_t> partitions;
  void visit_fields(auto& f) { f(subtopology)(partitions); }
};

struct TaskOffset {
  std::string subtopology;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  void visit_fields(auto& f) { f(subtopology)(partition)(offset); }
};

struct TaskAssignment {
  std::vector<TaskIds> active_tasks;
  std::vector<TaskIds> standby_tasks;
  std::vector<TaskIds> warmup_tasks;
  void visit_fields(auto& f) { f(active_tasks)(standby_tasks)(warmup_tasks); }
};

struct StreamsInternalTopic {
  std::string name;
  std::int32_t partition_count = 0;     // With 0, the coordinator derives it.
  std::int16_t replication_factor = 0;  // 0 selects the default.
  std::vector<KeyValue> configs;
  bool operator==(const StreamsInternalTopic&) const = default;
  void visit_fields(auto& f) { f(name)(partition_count)(replication_factor)(configs); }
};

struct Subtopology {
  // The topics that need equal partition counts, as indexes into the subtopology's lists.
  struct CopartitionGroup {
    std::vector<std::int16_t> source_indexes;
    std::vector<std::int16_t> pattern_indexes;
    std::vector<std::int16_t> repartition_source_indexes;
    bool operator==(const CopartitionGroup&) const = default;
    void visit_fields(auto& f) { f(source_indexes)(pattern_indexes)(repartition_source_indexes); }
  };

  std::string id;
  std::vector<std::string> source_topics;
  std::vector<std::string> source_patterns;
  std::vector<StreamsInternalTopic> changelog_topics;
  std::vector<std::string> repartition_sink_topics;
  std::vector<StreamsInternalTopic> repartition_source_topics;
  std::vector<CopartitionGroup> copartition_groups;
  bool operator==(const Subtopology&) const = default;
  void visit_fields(auto& f) {
    f(id)(source_topics)(source_patterns)(changelog_topics)(repartition_sink_topics)(repartition_source_topics);
    f(copartition_groups);
  }
};

struct Topology {
  static constexpr codec::WireFormat wire_format{};  // Of the record in __consumer_offsets.
  std::int32_t epoch = 0;
  std::vector<Subtopology> subtopologies;
  bool operator==(const Topology&) const = default;
  void visit_fields(auto& f) { f(epoch)(subtopologies); }
};

// Returns the source topics and repartition source topics of a subtopology in a heartbeat or a description.
[[nodiscard]] std::vector<std::string> list_input_topics(const auto& subtopology) {
  std::vector<std::string> names = subtopology.source_topics;
  names.reserve(names.size() + subtopology.repartition_source_topics.size());
  for (const StreamsInternalTopic& topic : subtopology.repartition_source_topics) names.push_back(topic.name);
  return names;
}

[[nodiscard]] std::vector<std::string> list_topology_topics(const auto& subtopologies) {
  std::vector<std::string> names;
  for (const auto& subtopology : subtopologies) {
    for (std::string& name : list_input_topics(subtopology)) names.push_back(std::move(name));
    for (const std::string& name : subtopology.repartition_sink_topics) names.push_back(name);
    for (const StreamsInternalTopic& topic : subtopology.changelog_topics) names.push_back(topic.name);
  }
  return names;
}

struct StreamsStatus {
  enum class Code : std::int8_t {
    stale_topology,
    missing_source_topics,
    incorrectly_partitioned_topics,
    missing_internal_topics,
    shutdown_application,
    assignment_delayed,
  };
  Code code = Code::stale_topology;
  std::string detail;
  void visit_fields(auto& f) { f(code)(detail); }
};

struct StreamsGroupHeartbeatResponse {
  struct EndpointPartitions {
    UserEndpoint endpoint;
    std::vector<TopicIndexes> active_topics;
    std::vector<TopicIndexes> standby_topics;
    void visit_fields(auto& f) { f(endpoint)(active_topics)(standby_topics); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::string member;
  std::int32_t member_epoch = 0;
  std::int32_t heartbeat_interval_ms = 0;
  std::int32_t legacy_recovery_lag = 0;
  std::int32_t task_offset_interval_ms = 0;
  std::int64_t acceptable_recovery_lag = -1;
  std::optional<std::vector<StreamsStatus>> statuses{std::in_place};
  std::optional<std::vector<TaskIds>> active_tasks;
  std::optional<std::vector<TaskIds>> standby_tasks;
  std::optional<std::vector<TaskIds>> warmup_tasks;
  bool requires_topology_description = false;
  std::int32_t endpoint_epoch = 0;
  std::optional<std::vector<EndpointPartitions>> endpoints;
  std::vector<StreamsInternalTopic> missing_topics;  // Not encoded: the broker creates them.
  void visit_fields(auto& f) {
    f(throttle_ms)(error)(message)(member)(member_epoch)(heartbeat_interval_ms)(legacy_recovery_lag, until(0));
    f(task_offset_interval_ms)(acceptable_recovery_lag, since(1))(statuses)(active_tasks)(standby_tasks)(warmup_tasks);
    f(requires_topology_description, since(1))(endpoint_epoch)(endpoints);
  }
};

// A null field has not changed since the last heartbeat.
struct StreamsGroupHeartbeatRequest {
  static constexpr Api api{
      .key = 88, .name = "StreamsGroupHeartbeat", .versions = until(1), .first_flexible_version = 0};
  using Response = StreamsGroupHeartbeatResponse;

  std::string group;
  std::string member;
  std::int32_t member_epoch = 0;
  std::int32_t endpoint_epoch = 0;
  OptionalString instance;
  OptionalString rack;
  std::int32_t rebalance_timeout_ms = -1;
  std::optional<Topology> topology;
  std::optional<std::vector<TaskIds>> active_tasks;
  std::optional<std::vector<TaskIds>> standby_tasks;
  std::optional<std::vector<TaskIds>> warmup_tasks;
  OptionalString process;
  std::optional<UserEndpoint> endpoint;
  std::optional<std::vector<KeyValue>> client_tags;
  std::optional<std::vector<TaskOffset>> task_offsets;
  std::optional<std::vector<TaskOffset>> task_end_offsets;
  bool requests_shutdown = false;
  void visit_fields(auto& f) {
    f(group)(member)(member_epoch)(endpoint_epoch)(instance)(rack)(rebalance_timeout_ms)(topology)(active_tasks);
    f(standby_tasks)(warmup_tasks)(process)(endpoint)(client_tags)(task_offsets)(task_end_offsets)(requests_shutdown);
  }
};

// The processor graph of a topology (KIP-1331). Kafka stores it only with a plugin, and mq never does.
struct TopologyDescription {
  struct Node {
    std::string name;
    std::int8_t type = 0;
    std::vector<std::string> source_topics;
    OptionalString sink_topic;
    std::vector<std::string> stores;
    std::vector<std::string> successors;
    void visit_fields(auto& f) { f(name)(type)(source_topics)(sink_topic)(stores)(successors); }
  };
  struct SubtopologyNodes {
    std::string id;
    std::vector<Node> nodes;
    void visit_fields(auto& f) { f(id)(nodes); }
  };
  struct GlobalStore {
    Node source;
    Node processor;
    void visit_fields(auto& f) { f(source)(processor); }
  };

  std::vector<SubtopologyNodes> subtopologies;
  std::vector<GlobalStore> global_stores;
  void visit_fields(auto& f) { f(subtopologies)(global_stores); }
};

struct StreamsGroupTopologyDescriptionUpdateRequest {
  static constexpr Api api{
      .key = 93, .name = "StreamsGroupTopologyDescriptionUpdate", .versions = until(0), .first_flexible_version = 0};
  struct Response {
    std::int32_t throttle_ms = 0;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(throttle_ms)(error)(message); }
  };

  std::string group;
  std::string member;
  std::int32_t topology_epoch = 0;
  TopologyDescription description;
  void visit_fields(auto& f) { f(group)(member)(topology_epoch)(description); }
};

struct DescribedTopology {
  struct Entry {
    std::string id;
    std::vector<std::string> source_topics;
    std::vector<std::string> repartition_sink_topics;
    std::vector<StreamsInternalTopic> changelog_topics;
    std::vector<StreamsInternalTopic> repartition_source_topics;
    void visit_fields(auto& f) {
      f(id)(source_topics)(repartition_sink_topics)(changelog_topics)(repartition_source_topics);
    }
  };

  std::int32_t epoch = 0;
  std::optional<std::vector<Entry>> subtopologies;
  void visit_fields(auto& f) { f(epoch)(subtopologies); }
};

struct StreamsGroupDescribeResponse {
  enum class DescriptionStatus : std::int8_t { not_requested, not_stored };
  struct Member {
    std::string member;
    std::int32_t member_epoch = 0;
    OptionalString instance;
    OptionalString rack;
    std::string client_id;
    std::string client_host;
    std::int32_t topology_epoch = 0;
    std::string process;
    std::optional<UserEndpoint> endpoint;
    std::vector<KeyValue> client_tags;
    std::vector<TaskOffset> task_offsets;
    std::vector<TaskOffset> task_end_offsets;
    TaskAssignment assignment;
    TaskAssignment target;
    bool is_classic = false;
    void visit_fields(auto& f) {
      f(member)(member_epoch)(instance)(rack)(client_id)(client_host)(topology_epoch)(process)(endpoint)(client_tags);
      f(task_offsets)(task_end_offsets)(assignment)(target)(is_classic);
    }
  };
  struct Group {
    std::string group;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::string state;
    std::int32_t epoch = 0;
    std::int32_t assignment_epoch = 0;
    std::optional<DescribedTopology> topology;
    std::vector<Member> members;
    std::int32_t operations = operations_omitted;
    std::optional<TopologyDescription> description;
    DescriptionStatus description_status = DescriptionStatus::not_requested;
    OptionalString assignor;
    void visit_fields(auto& f) {
      f(error)(message)(group)(state)(epoch)(assignment_epoch)(topology)(members)(operations);
      f(description, since(1))(description_status, since(1))(assignor, since(1));
    }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Group> groups;
  void visit_fields(auto& f) { f(throttle_ms)(groups); }
};

struct StreamsGroupDescribeRequest {
  static constexpr Api api{
      .key = 89, .name = "StreamsGroupDescribe", .versions = until(1), .first_flexible_version = 0};
  using Response = StreamsGroupDescribeResponse;

  std::vector<std::string> groups;
  bool include_operations = false;
  bool include_description = false;
  void visit_fields(auto& f) { f(groups)(include_operations)(include_description, since(1)); }
};

}  // namespace mq::protocol
