#pragma once
#include <array>
#include <variant>

#include "protocol/messages/common.h"
#include "protocol/messages/streams_groups.h"
#include "record/records.h"

// The records of __consumer_offsets, __transaction_state and __share_group_state, in Kafka's layout. A key starts with
// its type and a value starts with its version, each as a 16-bit integer.
namespace mq::coordinator {

using codec::Blob;
using protocol::OptionalString;

struct OffsetValue {
  static constexpr codec::WireFormat wire_format{4, true};
  Offset offset;
  LeaderEpoch epoch;
  std::string metadata;
  Timestamp commit_time = -1;
  Timestamp expire_time = -1;
  std::optional<Uuid> topic_id;
  void visit_fields(auto& f) {
    f(offset)(epoch, codec::since(3))(metadata)(commit_time)(expire_time, codec::between(1, 1));
    f.tagged(0, topic_id);
  }
};

struct OffsetKey {
  static constexpr std::int16_t type = 1;
  using Value = OffsetValue;
  std::string group;
  TopicPartition partition;
  void visit_fields(auto& f) { f(group)(partition.topic)(partition.partition); }
};

struct ClassicGroupValue {
  static constexpr codec::WireFormat wire_format{3, false};
  struct Member {
    std::string member;
    OptionalString instance;
    std::string client_id;
    std::string client_host;
    std::int32_t rebalance_timeout_ms = -1;
    std::int32_t session_timeout_ms = 0;
    Blob subscription;
    Blob assignment;
    void visit_fields(auto& f) {
      f(member)(instance, codec::since(3))(client_id)(client_host)(rebalance_timeout_ms, codec::since(1));
      f(session_timeout_ms)(subscription)(assignment);
    }
  };

  std::string protocol_type;
  std::int32_t generation = 0;
  OptionalString protocol;
  OptionalString leader;
  Timestamp state_time = -1;
  std::vector<Member> members;
  void visit_fields(auto& f) { f(protocol_type)(generation)(protocol)(leader)(state_time, codec::since(2))(members); }
};

// The remaining group records are defined by KIP-848.
struct GroupEpochValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t epoch = 0;
  std::int64_t topics_hash = 0;
  void visit_fields(auto& f) { f(epoch).tagged(0, topics_hash); }
};

// Identifies a member of a consumer group that uses the classic protocol. Any other member has no protocols.
struct ClassicMemberMetadata {
  struct Protocol {
    std::string name;
    Blob metadata;
    bool operator==(const Protocol&) const = default;
    void visit_fields(auto& f) { f(name)(metadata); }
  };

  std::int32_t session_timeout_ms = 0;
  std::vector<Protocol> protocols;  // The first is the protocol of the member's last JoinGroup response.
  bool operator==(const ClassicMemberMetadata&) const = default;
  // Kafka encodes a tagged nullable struct as the byte 1 and the struct, or as the byte 0, which is also the encoding
  // of a struct without fields.
  void visit_fields(auto& f) {
    bool is_present = !protocols.empty();
    if constexpr (requires { f.get_remaining(); }) is_present = f.get_remaining().starts_with('\1');
    if (is_present) f(is_present)(session_timeout_ms)(protocols);
  }
};

struct MemberValue {
  static constexpr codec::WireFormat wire_format{};
  OptionalString instance;
  OptionalString rack;
  std::string client_id;
  std::string client_host;
  std::vector<std::string> topics;
  OptionalString regex;
  std::int32_t rebalance_timeout_ms = -1;
  OptionalString assignor;
  ClassicMemberMetadata classic_metadata;
  bool operator==(const MemberValue&) const = default;
  void visit_fields(auto& f) {
    f(instance)(rack)(client_id)(client_host)(topics)(regex)(rebalance_timeout_ms)(assignor);
    f.tagged(0, classic_metadata);
  }
};

struct TargetEpochValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t epoch = 0;
  std::optional<Timestamp> time;
  void visit_fields(auto& f) { f(epoch).tagged(0, time); }
};

struct AssignedTopic {
  Uuid id;
  std::vector<std::int32_t> partitions;
  std::optional<std::vector<std::int32_t>> epochs;  // The member's epoch when each partition was assigned.
  void visit_fields(auto& f) { f(id)(partitions).tagged(0, epochs); }
};

struct TargetValue {
  static constexpr codec::WireFormat wire_format{};
  std::vector<AssignedTopic> topics;
  void visit_fields(auto& f) { f(topics); }
};

enum class MemberState : std::int8_t {
  stable,
  unrevoked_partitions,   // The member has not yet acknowledged the revocation of some partitions.
  unreleased_partitions,  // Other members still own some of the member's target partitions.
};

struct AssignmentValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t epoch = 0;
  std::int32_t previous_epoch = 0;
  MemberState state = MemberState::stable;
  std::vector<AssignedTopic> assigned_partitions;
  std::vector<AssignedTopic> revoking_partitions;
  void visit_fields(auto& f) { f(epoch)(previous_epoch)(state)(assigned_partitions)(revoking_partitions); }
};

struct ShareMemberValue {
  static constexpr codec::WireFormat wire_format{};
  OptionalString rack;
  std::string client_id;
  std::string client_host;
  std::vector<std::string> topics;
  bool operator==(const ShareMemberValue&) const = default;
  void visit_fields(auto& f) { f(rack)(client_id)(client_host)(topics); }
};

struct ShareGroupEpochValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t epoch = 0;
  std::int64_t topics_hash = 0;
  void visit_fields(auto& f) { f(epoch)(topics_hash); }
};

struct ShareAssignmentValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t epoch = 0;
  std::int32_t previous_epoch = 0;
  MemberState state = MemberState::stable;
  std::vector<AssignedTopic> assigned_partitions;
  void visit_fields(auto& f) { f(epoch)(previous_epoch)(state)(assigned_partitions); }
};

struct StreamsMemberValue {
  static constexpr codec::WireFormat wire_format{};
  OptionalString instance;
  OptionalString rack;
  std::string client_id;
  std::string client_host;
  std::int32_t rebalance_timeout_ms = -1;
  std::int32_t topology_epoch = 0;
  std::string process;
  std::optional<protocol::UserEndpoint> endpoint;
  std::vector<protocol::KeyValue> client_tags;
  bool operator==(const StreamsMemberValue&) const = default;
  void visit_fields(auto& f) {
    f(instance)(rack)(client_id)(client_host)(rebalance_timeout_ms)(topology_epoch)(process)(endpoint)(client_tags);
  }
};

struct StoredTasks {
  std::string subtopology;
  std::vector<std::int32_t> partitions;
  std::optional<std::vector<std::int32_t>> epochs;  // The member's epoch when each task was assigned.
  void visit_fields(auto& f) { f(subtopology)(partitions).tagged(0, epochs); }
};

// Its fields are encoded as fields of the enclosing value.
struct StoredTaskRoles {
  std::vector<StoredTasks> active_tasks;
  std::vector<StoredTasks> standby_tasks;
  std::vector<StoredTasks> warmup_tasks;
  void visit_fields(auto& f) { f(active_tasks)(standby_tasks)(warmup_tasks); }
};

struct StreamsTargetValue {
  static constexpr codec::WireFormat wire_format{};
  StoredTaskRoles tasks;
  void visit_fields(auto& f) { tasks.visit_fields(f); }
};

struct StreamsAssignmentValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t epoch = 0;
  std::int32_t previous_epoch = 0;
  std::int8_t state = 0;
  StoredTaskRoles assigned_tasks;
  StoredTaskRoles revoking_tasks;
  void visit_fields(auto& f) {
    f(epoch)(previous_epoch)(state);
    assigned_tasks.visit_fields(f);
    revoking_tasks.visit_fields(f);
  }
};

template <std::int16_t record_type, class ValueType>
struct GroupScopedKey {
  static constexpr std::int16_t type = record_type;
  using Value = ValueType;
  std::string group;
  void visit_fields(auto& f) { f(group); }
};

template <std::int16_t record_type, class ValueType>
struct MemberScopedKey {
  static constexpr std::int16_t type = record_type;
  using Value = ValueType;
  std::string group;
  std::string member;
  void visit_fields(auto& f) { f(group)(member); }
};

using ClassicGroupKey = GroupScopedKey<2, ClassicGroupValue>;
using GroupEpochKey = GroupScopedKey<3, GroupEpochValue>;
using MemberKey = MemberScopedKey<5, MemberValue>;
using TargetEpochKey = GroupScopedKey<6, TargetEpochValue>;
using TargetKey = MemberScopedKey<7, TargetValue>;
using AssignmentKey = MemberScopedKey<8, AssignmentValue>;

struct ConsumerGroupKeys {
  using GroupEpoch = GroupEpochKey;
  using Member = MemberKey;
  using TargetEpoch = TargetEpochKey;
  using Target = TargetKey;
  using Assignment = AssignmentKey;
};

struct ShareGroupKeys {
  using GroupEpoch = GroupScopedKey<11, ShareGroupEpochValue>;
  using Member = MemberScopedKey<10, ShareMemberValue>;
  using TargetEpoch = GroupScopedKey<12, TargetEpochValue>;
  using Target = MemberScopedKey<13, TargetValue>;
  using Assignment = MemberScopedKey<14, ShareAssignmentValue>;
};

struct StreamsGroupKeys {
  using GroupEpoch = GroupScopedKey<17, ShareGroupEpochValue>;
  using Member = MemberScopedKey<19, StreamsMemberValue>;
  using TargetEpoch = GroupScopedKey<20, TargetEpochValue>;
  using Target = MemberScopedKey<21, StreamsTargetValue>;
  using Assignment = MemberScopedKey<22, StreamsAssignmentValue>;
  using Topology = GroupScopedKey<23, protocol::Topology>;
};

// A record type that only mq has. It identifies the DeleteGroups request that deleted a group, and is written only as a
// tombstone, so compaction removes it.
struct GroupDeletionKey {
  static constexpr std::int16_t type = 10'000;
  std::string group;
  Uuid request_id;
  friend bool operator==(const GroupDeletionKey&, const GroupDeletionKey&) = default;
  void visit_fields(auto& f) { f(group)(request_id); }
};

enum class TransactionState : std::int8_t {
  empty,
  ongoing,
  prepare_commit,
  prepare_abort,
  complete_commit,
  complete_abort,
};

// Kafka's state names. "Dead" and "PrepareEpochFence" are never stored.
inline constexpr std::array state_names{"Empty",          "Ongoing",       "PrepareCommit", "PrepareAbort",
                                        "CompleteCommit", "CompleteAbort", "Dead",          "PrepareEpochFence"};
[[nodiscard]] std::string_view get_state_name(TransactionState state);

struct TransactionValue {
  static constexpr codec::WireFormat wire_format{1, true};
  ProducerId producer;
  ProducerEpoch epoch = -1;
  std::int32_t timeout_ms = 0;
  TransactionState state = TransactionState::empty;
  std::optional<std::vector<protocol::TopicIndexes>> topics;
  Timestamp update_time = -1;
  Timestamp start_time = -1;
  // The id and epoch before the last bump, if the producer may retry with them. The tag of `previous_epoch` is specific
  // to mq.
  std::optional<ProducerId> previous_producer;
  std::optional<ProducerEpoch> previous_epoch;
  std::optional<ProducerId> next_producer;  // Takes effect after the markers, if the epochs are exhausted.
  std::optional<std::int16_t> version;      // 2 if the markers carry a bumped epoch (KIP-890).
  void visit_fields(auto& f) {
    f(producer)(epoch)(timeout_ms)(state)(topics)(update_time)(start_time);
    f.tagged(0, previous_producer).tagged(1, next_producer).tagged(2, version).tagged(1000, previous_epoch);
  }
};

struct TransactionKey {
  static constexpr std::int16_t type = 0;
  using Value = TransactionValue;
  std::string transactional_id;
  void visit_fields(auto& f) { f(transactional_id); }
};

enum class DeliveryState : std::int8_t {
  available,
  acquired,  // Never stored: a lock ends with the partition's leadership.
  acknowledged,
  archiving,  // The record has yet to be written to the dead-letter topic (KIP-1191).
  archived,
};

struct ShareStateBatch {
  Offset first_offset;
  Offset last_offset;
  DeliveryState state = DeliveryState::available;
  std::int16_t delivery_count = 0;
  friend bool operator==(const ShareStateBatch&, const ShareStateBatch&) = default;
  void visit_fields(auto& f) { f(first_offset)(last_offset)(state)(delivery_count); }
};

// A share group's progress in one partition. An offset from `start_offset` on that is in no batch was never delivered.
struct ShareSnapshotValue {
  static constexpr codec::WireFormat wire_format{};
  std::int32_t snapshot_epoch = 0;  // Orders the snapshots of one state epoch, and wraps around.
  std::int32_t state_epoch = 0;     // Changes when the state is reset, and when a partition leader loads it.
  LeaderEpoch leader_epoch;
  Offset start_offset;  // Invalid until a partition leader has applied share.auto.offset.reset.
  std::optional<std::int32_t> delivery_complete_count;
  Timestamp create_time = -1;
  Timestamp write_time = -1;
  std::vector<ShareStateBatch> batches;
  void visit_fields(auto& f) {
    f(snapshot_epoch)(state_epoch)(leader_epoch)(start_offset)(create_time)(write_time)(batches);
    f.tagged(0, delivery_complete_count);
  }
};

struct ShareSnapshotKey {
  static constexpr std::int16_t type = 0;
  using Value = ShareSnapshotValue;
  std::string group;
  Uuid topic;
  std::int32_t index = 0;
  void visit_fields(auto& f) { f(group)(topic)(index); }
};

template <class Key>
struct StoredRecord {
  Key key;
  std::optional<typename Key::Value> value;  // Empty for a tombstone.
};

// A record type that is skipped, so that newer brokers can add types (KIP-915).
struct UnknownRecord {
  std::int16_t type = 0;
};

using GroupRecord =
    std::variant<UnknownRecord, StoredRecord<OffsetKey>, StoredRecord<ClassicGroupKey>, StoredRecord<GroupEpochKey>,
                 StoredRecord<MemberKey>, StoredRecord<TargetEpochKey>, StoredRecord<TargetKey>,
                 StoredRecord<AssignmentKey>, StoredRecord<ShareGroupKeys::GroupEpoch>,
                 StoredRecord<ShareGroupKeys::Member>, StoredRecord<ShareGroupKeys::TargetEpoch>,
                 StoredRecord<ShareGroupKeys::Target>, StoredRecord<ShareGroupKeys::Assignment>,
                 StoredRecord<StreamsGroupKeys::GroupEpoch>, StoredRecord<StreamsGroupKeys::Member>,
                 StoredRecord<StreamsGroupKeys::TargetEpoch>, StoredRecord<StreamsGroupKeys::Target>,
                 StoredRecord<StreamsGroupKeys::Assignment>, StoredRecord<StreamsGroupKeys::Topology>>;
using TransactionRecord = std::variant<UnknownRecord, StoredRecord<TransactionKey>>;
using ShareRecord = std::variant<UnknownRecord, StoredRecord<ShareSnapshotKey>>;

[[nodiscard]] Result<GroupRecord> decode_group_record(record::NullableBytes key, record::NullableBytes value);
[[nodiscard]] Result<TransactionRecord> decode_transaction_record(record::NullableBytes key,
                                                                  record::NullableBytes value);
[[nodiscard]] Result<ShareRecord> decode_share_record(record::NullableBytes key, record::NullableBytes value);

// Returns the index of the internal topic's partition that holds the group id or transactional id `id`.
[[nodiscard]] std::int32_t get_coordinator_partition(std::string_view id, std::int32_t partition_count);

}  // namespace mq::coordinator
