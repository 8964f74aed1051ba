#pragma once
#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/types.h"
#include "base/uuid.h"
#include "env/address.h"
#include "metadata/quotas.h"
#include "security/acl.h"
#include "security/scram.h"

// The records of the metadata log. Each record holds a complete new value, so a snapshot is a list of records. Records
// are persisted: extend them only with tagged fields, and with variant alternatives at the end.
namespace mq::metadata {

// Uses the topic id, so that a recreated topic inherits nothing from its predecessor.
struct PartitionId {
  Uuid topic;
  std::int32_t index = 0;

  friend auto operator<=>(const PartitionId&, const PartitionId&) = default;
  void visit_fields(auto& f) { f(topic)(index); }
};

using NodeIds = std::vector<NodeId>;
using BrokerEpoch = StrongInteger<struct BrokerEpochTag, std::int64_t>;

template <class T>
[[nodiscard]] bool contains(const std::vector<T>& elements, const T& element) {
  return std::ranges::find(elements, element) != elements.end();
}

// The advertised address of a named listener.
struct Endpoint {
  std::string listener;
  env::Address address;
  void visit_fields(auto& f) { f(listener)(address.host)(address.port); }
};

struct NamedValue {
  std::string name;
  std::string value;
  friend bool operator==(const NamedValue&, const NamedValue&) = default;
  void visit_fields(auto& f) { f(name)(value); }
};

// A condition on one broker that needs an operator.
struct Alert {
  std::string kind;  // A metric label, such as "clock_skew".
  std::string message;
  friend bool operator==(const Alert&, const Alert&) = default;
  void visit_fields(auto& f) { f(kind)(message); }
};

struct Broker {
  enum class State : std::int8_t {
    alive,
    fenced,     // The broker's session has timed out. Its next heartbeat unfences it.
    shut_down,  // The broker has shut down. Only a new registration makes it alive again.
  };

  NodeId id;
  BrokerEpoch epoch;  // Increases with each registration.
  Uuid incarnation;   // Identifies the process.
  Uuid directory;     // Identifies the data directory, to detect its replacement.
  env::Address address;
  std::optional<std::string> rack;
  State state = State::alive;
  std::vector<PartitionId> offline_replicas;  // The replicas that the broker cannot read or write, sorted.
  std::optional<std::vector<Endpoint>> endpoints;
  // A generation that the broker's data directory has reached. A directory with a lower generation is an old copy. Zero
  // if unknown.
  std::int64_t generation = 0;
  std::vector<PartitionId> unwritable_replicas;  // The replicas that the broker can read but not append to, sorted.
  std::vector<Alert> alerts;
  // See retention_configs.h.
  std::optional<std::vector<NamedValue>> retention_configs;
  std::vector<NamedValue> inherited_retention_configs;
  bool serves_schema_registry = false;

  [[nodiscard]] bool is_alive() const { return state == State::alive; }
  // Falls back to `address` if the broker lacks `listener`.
  [[nodiscard]] const env::Address& get_listener_address(std::string_view listener) const {
    if (!endpoints) return address;
    const auto endpoint = std::ranges::find(*endpoints, listener, &Endpoint::listener);
    return endpoint == endpoints->end() ? address : endpoint->address;
  }
  void visit_fields(auto& f) {
    f(id)(epoch)(incarnation)(directory)(address.host)(address.port)(rack)(state)(offline_replicas)
        .tagged(0, endpoints);
    f.tagged(1, generation)
        .tagged(2, unwritable_replicas)
        .tagged(3, alerts)
        .tagged(4, retention_configs)
        .tagged(5, inherited_retention_configs)
        .tagged(6, serves_schema_registry);
  }
};

[[nodiscard]] constexpr std::int32_t get_default_min_isr(std::int32_t replica_count) { return (replica_count + 1) / 2; }

// Offsets are reserved in the metadata in blocks, so that a partition whose log is lost can resume above every reserved
// offset.
inline constexpr std::int64_t offset_block_size = 1'000'000'000;

struct Partition {
  NodeIds replicas;  // The first replica is the preferred leader.
  NodeIds isr;
  // Replicas that left the ISR as it fell below min_isr, and so have every committed record (KIP-966).
  NodeIds eligible_leader_replicas;
  // Former members of `isr` or `eligible_leader_replicas` that may have lost records. They are elected only if no
  // better replica can exist.
  NodeIds last_known_elr;
  // During a reassignment, `replicas` is the union of `original_replicas` and `target_replicas`.
  NodeIds original_replicas;
  NodeIds target_replicas;
  NodeId leader;
  LeaderEpoch leader_epoch{0};
  // The last epoch whose leader was elected although it might lack committed records.
  LeaderEpoch last_unclean_leader_epoch;
  std::int32_t partition_epoch = 0;  // Increases with every change.
  // Stored here, because `eligible_leader_replicas` is valid only if the leader and the controller use the same value.
  std::int32_t min_isr = 1;
  std::int64_t extra_offset_blocks = 0;  // Reserved in addition to the first block.
  // A leader whose log ends below this offset skips to this offset, because a lost log may have used the offsets in
  // between.
  Offset min_append_offset;
  NodeIds former_replicas;  // Replicas that were removed by a reassignment, which permits them to delete their logs.
  // Replicas on brokers that are down, which may hold records that a crashed leader lacks. Until one of them or any
  // second replica is alive, only an unclean election gives the partition a leader from outside the ISR.
  NodeIds awaited_replicas;

  friend bool operator==(const Partition&, const Partition&) = default;
  [[nodiscard]] Offset get_reserved_end_offset() const { return Offset((1 + extra_offset_blocks) * offset_block_size); }
  // Returns true if the replica on `node` holds every committed record, as far as the controller knows.
  [[nodiscard]] bool is_eligible(NodeId node) const {
    return contains(isr, node) || contains(eligible_leader_replicas, node);
  }
  [[nodiscard]] bool is_below_min_isr() const { return std::ssize(isr) < min_isr; }
  void visit_fields(auto& f) {
    f(replicas)(isr)(eligible_leader_replicas)(last_known_elr)(original_replicas)(target_replicas);
    f(leader)(leader_epoch)(last_unclean_leader_epoch);
    f(partition_epoch)(min_isr).tagged(0, extra_offset_blocks).tagged(1, min_append_offset).tagged(2, former_replicas);
    f.tagged(3, awaited_replicas);
  }
};

// Creates the topic, or replaces its configs.
struct TopicRecord {
  Uuid id;
  std::string name;
  std::vector<NamedValue> configs;
  void visit_fields(auto& f) { f(id)(name)(configs); }
};

struct TopicRemoval {
  Uuid id;
  void visit_fields(auto& f) { f(id); }
};

// Replaces a partition, or adds the topic's next partition.
struct PartitionRecord {
  PartitionId id;
  Partition partition;
  void visit_fields(auto& f) { f(id)(partition); }
};

struct BrokerConfigRecord {
  NodeId node;  // Invalid for the cluster-wide defaults.
  std::vector<NamedValue> configs;
  void visit_fields(auto& f) { f(node)(configs); }
};

struct ProducerIdsRecord {
  ProducerId next_producer_id;
  void visit_fields(auto& f) { f(next_producer_id); }
};

// Permanent: the node id cannot be reused.
struct BrokerRemoval {
  NodeId node;
  void visit_fields(auto& f) { f(node); }
};

// If `credentials` is empty, the user is deleted.
struct UserRecord {
  std::string name;
  std::vector<security::Credential> credentials;
  void visit_fields(auto& f) { f(name)(credentials); }
};

struct AclRecord {
  security::Acl acl;
  bool is_present = true;
  void visit_fields(auto& f) { f(acl)(is_present); }
};

// If `configs` is empty, the group has none.
struct GroupConfigRecord {
  std::string group;
  std::vector<NamedValue> configs;
  void visit_fields(auto& f) { f(group)(configs); }
};

// If `rate` is 0, the quota is removed.
struct QuotaRecord {
  QuotaEntity entity;
  QuotaType type{};
  double rate = 0;
  void visit_fields(auto& f) { f(entity)(type)(rate); }
};

using Record = std::variant<Broker, TopicRecord, TopicRemoval, PartitionRecord, BrokerConfigRecord, ProducerIdsRecord,
                            BrokerRemoval, UserRecord, AclRecord, GroupConfigRecord, QuotaRecord>;

}  // namespace mq::metadata
