#include "inspect/coordinator_records.h"

#include "coordinator/records.h"
#include "inspect/schema.h"

namespace mq::inspect {
namespace {

using namespace schema;

template <class Key, class... ValueFields>
constexpr RecordType declare_type(std::int32_t id, std::string_view kind, Version max_version = 0,
                                  Version first_flexible_version = 0) {
  return {id, kind, decode_fields<Key>, decode_fields<Struct<ValueFields...>>, max_version, first_flexible_version};
}

using GroupId = Field<"group_id", String>;
using MemberId = Field<"member_id", String>;
using GroupKey = Struct<GroupId>;
using MemberKey = Struct<GroupId, MemberId>;
using Strings = Array<String>;
using TopicId = Field<"topic_id", Uuid>;
using TopicName = Field<"topic_name", String>;
using Partitions = Field<"partitions", Array<Int32>>;
using ClientId = Field<"client_id", String>;
using ClientHost = Field<"client_host", String>;
using InstanceId = Field<"instance_id", Nullable<String>>;
using RackId = Field<"rack_id", Nullable<String>>;
using RebalanceTimeout = Field<"rebalance_timeout_ms", Int32>;
using SubscribedTopics = Field<"subscribed_topic_names", Strings>;
using GroupEpoch = Field<"epoch", Int32>;
using MetadataHash = Field<"metadata_hash", Int64>;
using AssignmentEpoch = Field<"assignment_epoch", Int32>;
using AssignmentTimestamp = Tagged<0, "assignment_timestamp", Int64>;
using AssignmentEpochs = Tagged<0, "assignment_epochs", Nullable<Array<Int32>>>;
using MemberEpoch = Field<"member_epoch", Int32>;
using PreviousMemberEpoch = Field<"previous_member_epoch", Int32>;
using MemberState = Field<"state", Int8>;
using TopicPartitions = Array<Struct<TopicId, Partitions>>;
using OwnedPartitions = Array<Struct<TopicId, Partitions, AssignmentEpochs>>;
using KeyValues = Array<Struct<Field<"key", String>, Field<"value", String>>>;

constexpr RecordType declare_offset_commit_type(std::int32_t id) {
  using Key = Struct<Field<"group", String>, Field<"topic", String>, Field<"partition", Int32>>;
  return declare_type<Key, Field<"offset", Int64>, Field<"leader_epoch", Int32, since(3)>, Field<"metadata", String>,
                      Field<"commit_timestamp", Int64>, Field<"expire_timestamp", Int64, between(1, 1)>,
                      Tagged<0, "topic_id", Uuid>>(id, "offset_commit", 4, 4);
}

using PartitionsByName = Array<Struct<Field<"topic", String>, Partitions>>;
using UserData = Field<"user_data", Nullable<Bytes>>;
using ConsumerSubscription =
    Struct<Field<"topics", Strings>, UserData, Field<"owned_partitions", PartitionsByName, since(1)>,
           Field<"generation_id", Int32, since(2)>, Field<"rack_id", Nullable<String>, since(3)>>;
using ConsumerAssignment = Struct<Field<"assigned_partitions", PartitionsByName>, UserData>;

// A bytes field that holds a version and a `Message` if the group's protocol type is "consumer", and is opaque
// otherwise.
template <FieldName name, class Message>
struct EmbeddedField {
  Bytes value;
  bool is_consumer_protocol = false;

  void visit_field(auto& visitor) { visitor(value); }
  void add_to(ReportRow& row, Version /*version*/) const {
    const auto version = codec::decode_message<Version>(value.bytes);
    ReportRow fields;
    const bool is_decoded =
        is_consumer_protocol && version && *version >= 0 &&
        decode_fields<Message>(std::string_view(value.bytes).substr(sizeof(Version)), {*version, false}, fields);
    row.add_field(name.text, is_decoded ? make_struct_value(fields) : make_scalar_value(value));
  }
};

Result<> decode_classic_group(std::string_view bytes, codec::WireFormat wire_format, ReportRow& row) {
  using Subscription = EmbeddedField<"subscription", ConsumerSubscription>;
  using Assignment = EmbeddedField<"assignment", ConsumerAssignment>;
  using Member =
      Struct<MemberId, Field<"group_instance_id", Nullable<String>, since(3)>, ClientId, ClientHost,
             Field<"rebalance_timeout", Int32, since(1)>, Field<"session_timeout", Int32>, Subscription, Assignment>;
  using ProtocolType = Field<"protocol_type", String>;
  using Members = Field<"members", Array<Member>>;
  using Group = Struct<ProtocolType, Field<"generation", Int32>, Field<"protocol", Nullable<String>>,
                       Field<"leader", Nullable<String>>, Field<"current_state_timestamp", Int64, since(2)>, Members>;

  Group group = MQ_TRY(codec::decode_message<Group>(bytes, wire_format, bytes.size()));
  for (Member& member : group.Members::value) {
    member.Subscription::is_consumer_protocol = member.Assignment::is_consumer_protocol =
        group.ProtocolType::value == "consumer";
  }
  group.add_fields(row, wire_format.version);
  return {};
}

using PartitionRacks = Struct<Field<"partition", Int32>, Field<"racks", Strings>>;
using TopicMetadata =
    Struct<TopicId, TopicName, Field<"num_partitions", Int32>, Field<"partition_metadata", Array<PartitionRacks>>>;
using ClassicMemberMetadata =
    Struct<Field<"session_timeout_ms", Int32>,
           Field<"supported_protocols", Array<Struct<Field<"name", String>, Field<"metadata", Bytes>>>>>;
using ShareTopics = Array<Struct<TopicId, TopicName, Partitions>>;

using SubtopologyId = Field<"subtopology_id", String>;
using Tasks = Array<Struct<SubtopologyId, Partitions>>;
using OwnedTasks = Array<Struct<SubtopologyId, Partitions, AssignmentEpochs>>;
using InternalTopics = Array<Struct<Field<"name", String>, Field<"partitions", Int32>,
                                    Field<"replication_factor", Int16>, Field<"topic_configs", KeyValues>>>;
using CopartitionGroup = Struct<Field<"source_topics", Array<Int16>>, Field<"source_topic_regex", Array<Int16>>,
                                Field<"repartition_source_topics", Array<Int16>>>;
using Subtopology =
    Struct<SubtopologyId, Field<"source_topics", Strings>, Field<"source_topic_regex", Strings>,
           Field<"state_changelog_topics", InternalTopics>, Field<"repartition_sink_topics", Strings>,
           Field<"repartition_source_topics", InternalTopics>, Field<"copartition_groups", Array<CopartitionGroup>>>;

constexpr RecordType group_types[] = {
    declare_offset_commit_type(0),
    declare_offset_commit_type(1),
    {2, "group", decode_fields<Struct<Field<"group", String>>>, decode_classic_group, 4, 4},

    declare_type<GroupKey, GroupEpoch, Tagged<0, "metadata_hash", Int64>>(3, "group_epoch"),
    declare_type<GroupKey, Field<"topics", Array<TopicMetadata>>>(4, "partition_metadata"),
    declare_type<MemberKey, InstanceId, RackId, ClientId, ClientHost, SubscribedTopics,
                 Field<"subscribed_topic_regex", Nullable<String>>, RebalanceTimeout,
                 Field<"server_assignor", Nullable<String>>,
                 Tagged<0, "classic_member_metadata", TaggedNullableStruct<ClassicMemberMetadata>>>(5, "member"),
    declare_type<GroupKey, AssignmentEpoch, AssignmentTimestamp>(6, "target_epoch"),
    declare_type<MemberKey, Field<"topic_partitions", TopicPartitions>>(7, "target_assignment"),
    declare_type<MemberKey, MemberEpoch, PreviousMemberEpoch, MemberState,
                 Field<"assigned_partitions", OwnedPartitions>,
                 Field<"partitions_pending_revocation", OwnedPartitions>>(8, "assignment"),
    declare_type<Struct<GroupId, Field<"regular_expression", String>>, Field<"topics", Strings>,
                 Field<"version", Int64>, Field<"timestamp", Int64>>(16, "regular_expression"),

    declare_type<MemberKey, RackId, ClientId, ClientHost, SubscribedTopics>(10, "share_member"),
    declare_type<GroupKey, GroupEpoch, MetadataHash>(11, "share_group_epoch"),
    declare_type<GroupKey, AssignmentEpoch, AssignmentTimestamp>(12, "share_target_epoch"),
    declare_type<MemberKey, Field<"topic_partitions", TopicPartitions>>(13, "share_target_assignment"),
    declare_type<MemberKey, MemberEpoch, PreviousMemberEpoch, MemberState,
                 Field<"assigned_partitions", TopicPartitions>>(14, "share_assignment"),
    declare_type<GroupKey, Field<"initializing_topics", ShareTopics>, Field<"initialized_topics", ShareTopics>,
                 Field<"deleting_topics", Array<Struct<TopicId, TopicName>>>>(15, "share_state_partition_metadata"),

    declare_type<GroupKey, GroupEpoch, MetadataHash, Tagged<0, "validated_topology_epoch", Int32>,
                 Tagged<1, "last_assignment_configs", Nullable<KeyValues>>,
                 Tagged<2, "stored_description_topology_epoch", Int32>,
                 Tagged<3, "failed_description_topology_epoch", Int32>>(17, "streams_group_epoch"),
    declare_type<MemberKey, InstanceId, RackId, ClientId, ClientHost, RebalanceTimeout, Field<"topology_epoch", Int32>,
                 Field<"process_id", String>,
                 Field<"user_endpoint", Nullable<Struct<Field<"host", String>, Field<"port", Port>>>>,
                 Field<"client_tags", KeyValues>>(19, "streams_member"),
    declare_type<GroupKey, AssignmentEpoch, AssignmentTimestamp>(20, "streams_target_epoch"),
    declare_type<MemberKey, Field<"active_tasks", Tasks>, Field<"standby_tasks", Tasks>, Field<"warmup_tasks", Tasks>>(
        21, "streams_target_assignment"),
    declare_type<MemberKey, MemberEpoch, PreviousMemberEpoch, MemberState, Field<"active_tasks", OwnedTasks>,
                 Field<"standby_tasks", OwnedTasks>, Field<"warmup_tasks", OwnedTasks>,
                 Field<"active_tasks_pending_revocation", OwnedTasks>,
                 Field<"standby_tasks_pending_revocation", OwnedTasks>,
                 Field<"warmup_tasks_pending_revocation", OwnedTasks>>(22, "streams_assignment"),
    declare_type<GroupKey, GroupEpoch, Field<"subtopologies", Array<Subtopology>>>(23, "streams_topology"),

    declare_type<Struct<GroupId, Field<"request_id", Uuid>>>(coordinator::GroupDeletionKey::type, "group_deletion"),
};

constexpr RecordType transaction_types[] = {
    declare_type<Struct<Field<"transactional_id", String>>, Field<"producer_id", Int64>,
                 Tagged<0, "previous_producer_id", Int64>, Tagged<1, "next_producer_id", Int64>,
                 Field<"producer_epoch", Int16>, Tagged<3, "next_producer_epoch", Int16>,
                 Field<"transaction_timeout_ms", Int32>, Field<"transaction_status", Int8>,
                 Field<"transaction_partitions",
                       Nullable<Array<Struct<Field<"topic", String>, Field<"partition_ids", Array<Int32>>>>>>,
                 Field<"transaction_last_update_timestamp_ms", Int64>, Field<"transaction_start_timestamp_ms", Int64>,
                 Tagged<2, "client_transaction_version", Int16>>(0, "transaction", 1, 1),
};

using SharePartitionKey = Struct<GroupId, TopicId, Field<"partition", Int32>>;
using SnapshotEpoch = Field<"snapshot_epoch", Int32>;
using LeaderEpoch = Field<"leader_epoch", Int32>;
using StartOffset = Field<"start_offset", Int64>;
using DeliveryCompleteCount = Tagged<0, "delivery_complete_count", Int32>;
using StateBatches =
    Field<"state_batches", Array<Struct<Field<"first_offset", Int64>, Field<"last_offset", Int64>,
                                        Field<"delivery_state", Int8>, Field<"delivery_count", Int16>>>>;

constexpr RecordType share_types[] = {
    declare_type<SharePartitionKey, SnapshotEpoch, Field<"state_epoch", Int32>, LeaderEpoch, StartOffset,
                 DeliveryCompleteCount, Field<"create_timestamp", Int64>, Field<"write_timestamp", Int64>,
                 StateBatches>(0, "share_snapshot"),
    declare_type<SharePartitionKey, SnapshotEpoch, LeaderEpoch, StartOffset, DeliveryCompleteCount, StateBatches>(
        1, "share_update"),
};

// The record key starts with the record type, and the record value starts with its version.
Result<DecodedRecord> decode_keyed_record(std::span<const RecordType> types, const record::Record& record) {
  const std::string_view key = record.key.value_or("");
  const RecordType* type = MQ_TRY(find_record_type(types, MQ_TRY(codec::decode_message<Int16>(key))));
  DecodedRecord decoded_record{type->kind};
  MQ_TRY(type->decode_key(key.substr(sizeof(Int16)), {.is_flexible = false}, decoded_record.data));
  decoded_record.key_field_count = decoded_record.data.get_fields().size();
  if (!record.value) return decoded_record;
  decoded_record.version = MQ_TRY(codec::decode_message<Version>(*record.value));
  MQ_TRY(decode_value(*type, *decoded_record.version, record.value->substr(sizeof(Version)), decoded_record.data));
  return decoded_record;
}

}  // namespace

Result<DecodedRecord> decode_consumer_offsets_record(const record::Record& record) {
  return decode_keyed_record(group_types, record);
}

Result<DecodedRecord> decode_transaction_state_record(const record::Record& record) {
  return decode_keyed_record(transaction_types, record);
}

Result<DecodedRecord> decode_share_group_state_record(const record::Record& record) {
  return decode_keyed_record(share_types, record);
}

}  // namespace mq::inspect
