#pragma once
#include "base/error_code.h"
#include "codec/codec.h"
#include "metadata/records.h"

// Messages from brokers to the controller. Any of them may be delayed, duplicated or lost.
namespace mq::controller {

using metadata::BrokerEpoch;
using metadata::NodeIds;
using metadata::PartitionId;

// Registers a process as the broker of its node id.
struct Registration {
  metadata::Broker broker;  // Has the previous broker epoch, so that a delayed copy cannot replace a newer process.
  bool has_lost_unsynced_data = false;     // The previous process acknowledged without syncing, and crashed.
  std::vector<PartitionId> lost_replicas;  // Replicas that have lost records.
  void visit_fields(auto& f) { f(broker)(has_lost_unsynced_data)(lost_replicas); }
};

struct Heartbeat {
  NodeId node;
  BrokerEpoch epoch;
  std::uint64_t applied_index = 0;  // The Raft index of the image that the broker serves from.
  std::vector<PartitionId> offline_replicas;
  // `generation`, `unwritable_replicas` and `alerts` are copied to metadata::Broker.
  std::int64_t generation = 0;
  std::vector<PartitionId> unwritable_replicas;
  std::vector<metadata::Alert> alerts;
  std::vector<PartitionId> lost_replicas;  // The replicas in `offline_replicas` whose files were removed.
  void visit_fields(auto& f) {
    f(node)(epoch)(applied_index)(offline_replicas)
        .tagged(0, generation)
        .tagged(1, unwritable_replicas)
        .tagged(2, alerts)
        .tagged(3, lost_replicas);
  }
};

// A leader's ISR proposal. It has no response: whether it is accepted or rejected, the partition epoch increases, and
// the leader reads the result from the metadata. A delayed copy therefore has no effect.
struct IsrChange {
  struct AddedReplica {
    NodeId node;
    // The epoch of the broker process that caught up, so that a later process with an empty log cannot join (KIP-903).
    BrokerEpoch epoch;
    void visit_fields(auto& f) { f(node)(epoch); }
  };

  PartitionId id;
  std::int32_t partition_epoch = 0;
  NodeIds isr;
  std::vector<AddedReplica> added_replicas;
  // If valid, the leader resigns in favour of this replica, whose log has records that the leader's log lacks.
  NodeId successor;
  // The successor's high watermark covers some of the records that the leader lacks.
  bool lacks_committed_records = false;
  Offset log_end;            // Set when the leader needs another block of offsets.
  NodeIds awaited_replicas;  // If not empty, the leader resigns. See metadata::Partition::awaited_replicas.
  void visit_fields(auto& f) {
    f(id)(partition_epoch)(isr)(added_replicas)
        .tagged(0, successor)
        .tagged(1, lacks_committed_records)
        .tagged(2, log_end)
        .tagged(3, awaited_replicas);
  }
};

struct IsrChanges {
  NodeId leader;
  BrokerEpoch epoch;
  std::vector<IsrChange> changes;
  void visit_fields(auto& f) { f(leader)(epoch)(changes); }
};

struct CreateTopic {
  Uuid id;  // Chosen by the sender, so that a retry is not a name conflict.
  std::string name;
  std::int32_t partitions = -1;  // For `partitions` and `replication_factor`, -1 selects the default.
  std::int32_t replication_factor = -1;
  std::vector<NodeIds> assignment;
  std::vector<metadata::NamedValue> configs;
  void visit_fields(auto& f) { f(id)(name)(partitions)(replication_factor)(assignment)(configs); }
};

struct DeleteTopic {
  Uuid id;
  void visit_fields(auto& f) { f(id); }
};

struct CreatePartitions {
  Uuid id;
  std::int32_t partitions = 0;
  std::vector<NodeIds> assignment;  // Optional manual assignment of the new partitions.
  void visit_fields(auto& f) { f(id)(partitions)(assignment); }
};

struct AlterConfigs {
  // The numeric values match the operations of Kafka's IncrementalAlterConfigs.
  enum class Operation : std::int8_t { set, unset, append, subtract };
  struct Edit {
    Operation operation = Operation::set;
    std::string name;
    std::string value;
    void visit_fields(auto& f) { f(operation)(name)(value); }
  };

  Uuid topic;   // Invalid for broker configs.
  NodeId node;  // Invalid for the cluster-wide defaults.
  bool replace_all = false;
  std::vector<Edit> edits;
  void visit_fields(auto& f) { f(topic)(node)(replace_all)(edits); }
};

struct ElectLeader {
  PartitionId id;
  bool allows_unclean_election = false;
  void visit_fields(auto& f) { f(id)(allows_unclean_election); }
};

struct ReassignPartition {
  PartitionId id;
  NodeIds replicas;  // Empty to cancel a reassignment.
  void visit_fields(auto& f) { f(id)(replicas); }
};

struct ReserveProducerIds {
  static constexpr std::int64_t block_size = 1000;
  // The number of ids to skip before the block, chosen at random by the controller's node. Metadata that is restored
  // from an old copy then does not issue the same ids again.
  std::uint32_t skipped_id_count = 0;
  void visit_fields(auto& /*f*/) {}
};

struct ControlledShutdown {
  NodeId node;
  BrokerEpoch epoch;
  std::int64_t generation = 0;  // The generation of the broker's data directory.
  void visit_fields(auto& f) { f(node)(epoch).tagged(0, generation); }
};

struct RemoveBroker {
  NodeId node;
  void visit_fields(auto& f) { f(node); }
};

struct AlterUser {
  std::string name;
  security::Hash hash{};
  std::optional<security::Credential> credential;  // If empty, the credential for `hash` is deleted.
  void visit_fields(auto& f) { f(name)(hash)(credential); }
};

struct AlterAcls {
  std::vector<security::Acl> added_acls;
  std::vector<security::Acl> removed_acls;
  void visit_fields(auto& f) { f(added_acls)(removed_acls); }
};

struct AlterGroupConfigs {
  std::string group;
  bool replace_all = false;
  std::vector<AlterConfigs::Edit> edits;
  void visit_fields(auto& f) { f(group)(replace_all)(edits); }
};

// All changes are for one entity.
struct AlterQuotas {
  std::vector<metadata::QuotaRecord> changes;
  void visit_fields(auto& f) { f(changes); }
};

using Command = std::variant<CreateTopic, DeleteTopic, CreatePartitions, AlterConfigs, ElectLeader, ReassignPartition,
                             ReserveProducerIds, ControlledShutdown, RemoveBroker, AlterUser, AlterAcls,
                             AlterGroupConfigs, AlterQuotas>;

struct CommandResult {
  ErrorCode error = ErrorCode::none;
  std::string message;
  std::int32_t partitions = -1;  // `partitions` and `replication_factor` describe a created topic.
  std::int32_t replication_factor = -1;
  ProducerId first_producer_id;
  void visit_fields(auto& f) { f(error)(message)(partitions)(replication_factor)(first_producer_id); }
};

// The response has one result per command, and is sent once every live broker has applied the changes.
struct Commands {
  struct Response {
    ErrorCode error = ErrorCode::none;
    std::vector<CommandResult> results;
    codec::Blob context;  // The `context` of the request attempt that was executed.
    void visit_fields(auto& f) { f(error)(results).tagged(0, context); }
  };

  std::vector<Command> commands;
  bool validate_only = false;
  // If not empty, the response is stored, and a later request with this id gets the stored response instead of being
  // executed.
  std::string id;
  codec::Blob context;  // Opaque to the controller, which stores it with the response.
  void visit_fields(auto& f) { f(commands)(validate_only).tagged(0, id).tagged(1, context); }
};

}  // namespace mq::controller
