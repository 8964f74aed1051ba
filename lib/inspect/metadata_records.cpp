#include "inspect/metadata_records.h"

#include "inspect/schema.h"

namespace mq::inspect {
namespace {

using namespace schema;

template <class... Fields>
constexpr RecordType declare_type(std::int32_t id, std::string_view kind, Version max_version = 0) {
  return {id, kind, nullptr, decode_fields<Struct<Fields...>>, max_version};
}

using Name = Field<"name", String>;
using BrokerId = Field<"broker_id", Int32>;
using BrokerEpoch = Field<"broker_epoch", Int64>;
using TopicId = Field<"topic_id", Uuid>;
using PartitionId = Field<"partition_id", Int32>;
using IncarnationId = Field<"incarnation_id", Uuid>;
using Host = Field<"host", String>;
using MinVersion = Field<"min_supported_version", Int16>;
using MaxVersion = Field<"max_supported_version", Int16>;
using Endpoints =
    Field<"end_points", Array<Struct<Name, Host, Field<"port", Port>, Field<"security_protocol", Int16>>>>;
using Features = Field<"features", Array<Struct<Name, MinVersion, MaxVersion>>>;
using NodeIds = Array<Int32>;
using DirectoryIds = Array<Uuid>;

constexpr RecordType cluster_metadata_types[] = {
    declare_type<BrokerId, Field<"is_migrating_zk_broker", bool, since(2)>, IncarnationId, BrokerEpoch, Endpoints,
                 Features, Field<"rack", Nullable<String>>, Field<"fenced", bool>,
                 Field<"in_controlled_shutdown", bool, since(1)>, Tagged<0, "log_dirs", DirectoryIds, since(3)>,
                 Tagged<1, "cordoned_log_dirs", DirectoryIds, since(4)>>(0, "register_broker", 4),
    declare_type<BrokerId, BrokerEpoch>(1, "unregister_broker"),
    declare_type<Name, TopicId>(2, "topic"),
    declare_type<
        PartitionId, TopicId, Field<"replicas", NodeIds>, Field<"isr", NodeIds>, Field<"removing_replicas", NodeIds>,
        Field<"adding_replicas", NodeIds>, Field<"leader", Int32>, Tagged<0, "leader_recovery_state", Int8>,
        Field<"leader_epoch", Int32>, Field<"partition_epoch", Int32>, Field<"directories", DirectoryIds, since(1)>,
        Tagged<1, "eligible_leader_replicas", NodeIds, since(2)>, Tagged<2, "last_known_elr", NodeIds, since(2)>>(
        3, "partition", 2),
    declare_type<Field<"resource_type", Int8>, Field<"resource_name", String>, Name, Field<"value", Nullable<String>>>(
        4, "config"),
    declare_type<
        PartitionId, TopicId, Tagged<0, "isr", NodeIds>, Tagged<1, "leader", Int32>, Tagged<2, "replicas", NodeIds>,
        Tagged<3, "removing_replicas", NodeIds>, Tagged<4, "adding_replicas", NodeIds>,
        Tagged<5, "leader_recovery_state", Int8>, Tagged<8, "directories", DirectoryIds, since(1)>,
        Tagged<6, "eligible_leader_replicas", NodeIds, since(2)>, Tagged<7, "last_known_elr", NodeIds, since(2)>>(
        5, "partition_change", 2),
    declare_type<Field<"id", Int32>, Field<"epoch", Int64>>(7, "fence_broker"),
    declare_type<Field<"id", Int32>, Field<"epoch", Int64>>(8, "unfence_broker"),
    declare_type<TopicId>(9, "remove_topic"),
    declare_type<Field<"owner", String>, Field<"requester", String>, Field<"renewers", Array<String>>,
                 Field<"issue_timestamp", Int64>, Field<"max_timestamp", Int64>, Field<"expiration_timestamp", Int64>,
                 Field<"token_id", String>>(10, "delegation_token"),
    declare_type<Name, Field<"mechanism", Int8>, Field<"salt", Bytes>, Field<"stored_key", Bytes>,
                 Field<"server_key", Bytes>, Field<"iterations", Int32>>(11, "user_scram_credential"),
    declare_type<Name, Field<"feature_level", Int16>>(12, "feature_level"),
    declare_type<Field<"entity", Array<Struct<Field<"entity_type", String>, Field<"entity_name", Nullable<String>>>>>,
                 Field<"key", String>, Field<"value", Float64>, Field<"remove", bool>>(14, "client_quota"),
    declare_type<BrokerId, BrokerEpoch, Field<"next_producer_id", Int64>>(15, "producer_ids"),
    declare_type<BrokerId, BrokerEpoch, Tagged<0, "fenced", Int8>, Tagged<1, "in_controlled_shutdown", Int8, since(1)>,
                 Tagged<2, "log_dirs", DirectoryIds, since(2)>, Tagged<3, "cordoned_log_dirs", DirectoryIds, since(3)>>(
        17, "broker_registration_change", 3),
    declare_type<Field<"id", Uuid>, Field<"resource_type", Int8>, Field<"resource_name", String>,
                 Field<"pattern_type", Int8>, Field<"principal", String>, Host, Field<"operation", Int8>,
                 Field<"permission_type", Int8>>(18, "access_control_entry"),
    declare_type<Field<"id", Uuid>>(19, "remove_access_control_entry"),
    declare_type<>(20, "no_op"),
    declare_type<Field<"zk_migration_state", Int8>>(21, "zk_migration_state"),
    declare_type<Name, Field<"mechanism", Int8>>(22, "remove_user_scram_credential"),
    declare_type<Tagged<0, "name", String>>(23, "begin_transaction"),
    declare_type<>(24, "end_transaction"),
    declare_type<Tagged<0, "reason", String>>(25, "abort_transaction"),
    declare_type<Field<"token_id", String>>(26, "remove_delegation_token"),
    declare_type<Field<"controller_id", Int32>, IncarnationId, Field<"zk_migration_ready", bool>, Endpoints, Features>(
        27, "register_controller"),
    declare_type<Field<"topic_name", String>>(28, "clear_elr"),
    declare_type<Field<"controller_id", Int32>>(29, "unregister_controller"),
};

using RemotePartition = Field<"topic_id_partition", Struct<Name, Field<"id", Uuid>, Field<"partition", Int32>>>;
using RemoteSegmentId = Field<"remote_log_segment_id", Struct<RemotePartition, Field<"id", Uuid>>>;
using EventTimestamp = Field<"event_timestamp_ms", Int64>;
using CustomMetadata = Field<"custom_metadata", Nullable<Bytes>>;
using RemoteSegmentState = Field<"remote_log_segment_state", Int8>;

template <class Id>
constexpr RecordType declare_remote_segment_type(std::int32_t id, std::string_view kind) {
  using EpochStart = Struct<Field<"leader_epoch", Int32>, Field<"offset", Int64>>;
  return declare_type<Id, Field<"start_offset", Int64>, Field<"end_offset", Int64>, BrokerId,
                      Field<"max_timestamp_ms", Int64>, EventTimestamp,
                      Field<"segment_leader_epochs", Array<EpochStart>>, Field<"segment_size_in_bytes", Int32>,
                      CustomMetadata, RemoteSegmentState, Tagged<0, "txn_index_empty", bool>>(id, kind);
}

constexpr RecordType remote_log_metadata_types[] = {
    declare_remote_segment_type<RemoteSegmentId>(0, "remote_log_segment_metadata"),
    declare_type<RemoteSegmentId, BrokerId, EventTimestamp, CustomMetadata, RemoteSegmentState>(
        1, "remote_log_segment_metadata_update"),
    declare_type<RemotePartition, BrokerId, EventTimestamp, Field<"remote_partition_delete_state", Int8>>(
        2, "remote_partition_delete_metadata"),
    declare_remote_segment_type<Field<"segment_id", Uuid>>(3, "remote_log_segment_metadata_snapshot"),
};

using ControlVersion = Field<"version", Int16>;
using VoterId = Field<"voter_id", Int32>;
using VoterKeys = Array<Struct<VoterId, Field<"voter_directory_id", Uuid, since(1)>>>;
using Voter = Struct<VoterId, Field<"voter_directory_id", Uuid>,
                     Field<"endpoints", Array<Struct<Name, Host, Field<"port", Port>>>>,
                     Field<"kraft_version_feature", Struct<MinVersion, MaxVersion>>>;

constexpr std::int16_t snapshot_footer_type = 4;

constexpr RecordType control_types[] = {
    declare_type<ControlVersion, Field<"leader_id", Int32>, Field<"voters", VoterKeys>,
                 Field<"granting_voters", VoterKeys>>(2, "leader_change", 1),
    declare_type<ControlVersion, Field<"last_contained_log_timestamp", Int64>>(3, "snapshot_header"),
    declare_type<ControlVersion>(snapshot_footer_type, "snapshot_footer"),
    declare_type<ControlVersion, Field<"kraft_version", Int16>>(5, "kraft_version"),
    declare_type<ControlVersion, Field<"voters", Array<Voter>>>(6, "kraft_voters"),
};

Result<std::int64_t> read_unsigned_varint(std::string_view& bytes) {
  std::int64_t value = 0;
  for (int shift = 0; shift < 35 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::int64_t{byte & 0x7f} << shift;
    if (byte < 0x80) return value;
  }
  return make_error(ErrorCode::corrupt_message, "the value does not start with a frame version, a type and a version");
}

Result<DecodedRecord> decode_framed_record(std::span<const RecordType> types, const record::Record& record) {
  const auto [type_id, version, bytes] = MQ_TRY(parse_metadata_frame(record));
  const RecordType* type = MQ_TRY(find_record_type(types, type_id));
  DecodedRecord decoded_record{type->kind, static_cast<Version>(version)};
  MQ_TRY(decode_value(*type, version, bytes, decoded_record.data));
  return decoded_record;
}

// A control record's key consists of a version and the record type.
Result<std::int16_t> parse_control_type(const record::Record& record) {
  const std::string_view key = record.key.value_or("");
  if (key.size() < 4)
    return make_error(ErrorCode::corrupt_message, "the key of the control record has {} bytes", key.size());
  return load_big_endian<std::int16_t>(key.data() + 2);
}

}  // namespace

// The record value consists of three unsigned varints and the message. The key is not used.
Result<MetadataFrame> parse_metadata_frame(const record::Record& record) {
  constexpr std::int64_t supported_frame_version = 1;
  std::string_view bytes = record.value.value_or("");
  if (const std::int64_t frame_version = MQ_TRY(read_unsigned_varint(bytes));
      frame_version != supported_frame_version) {
    return make_error(ErrorCode::unsupported_version, "frame version {} is unknown", frame_version);
  }
  const std::int64_t type = MQ_TRY(read_unsigned_varint(bytes));
  const std::int64_t version = MQ_TRY(read_unsigned_varint(bytes));
  return MetadataFrame{type, version, bytes};
}

Result<DecodedRecord> decode_cluster_metadata_record(const record::Record& record) {
  return decode_framed_record(cluster_metadata_types, record);
}

Result<DecodedRecord> decode_remote_log_metadata_record(const record::Record& record) {
  return decode_framed_record(remote_log_metadata_types, record);
}

Result<DecodedRecord> decode_kraft_control_record(const record::Record& record) {
  const RecordType* type = MQ_TRY(find_record_type(control_types, MQ_TRY(parse_control_type(record))));
  const std::string_view value = record.value.value_or("");
  DecodedRecord decoded_record{type->kind, MQ_TRY(codec::decode_message<Version>(value))};
  MQ_TRY(decode_value(*type, *decoded_record.version, value, decoded_record.data));
  return decoded_record;
}

bool is_snapshot_footer(record::Batch batch) {
  if (!batch.is_control()) return false;
  Buffer scratch;
  auto reader = record::RecordReader::open(batch, scratch);
  record::Record record;
  return reader && reader->read_next_record(record) && parse_control_type(record) == snapshot_footer_type;
}

}  // namespace mq::inspect
