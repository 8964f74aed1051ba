#pragma once
#include "inspect/decoded_record.h"
#include "record/records.h"

// Decoders for the records of Kafka's metadata logs. Each function fails for an unknown type or version, and for
// malformed bytes.
namespace mq::inspect {

struct MetadataFrame {
  std::int64_t type = 0;
  std::int64_t version = 0;
  std::string_view message;
};
[[nodiscard]] Result<MetadataFrame> parse_metadata_frame(const record::Record& record);

// Decodes a data record of __cluster_metadata or of a metadata snapshot.
[[nodiscard]] Result<DecodedRecord> decode_cluster_metadata_record(const record::Record& record);
// Decodes a record of __remote_log_metadata, in which Kafka tracks the segments in tiered storage.
[[nodiscard]] Result<DecodedRecord> decode_remote_log_metadata_record(const record::Record& record);
// Decodes a record of a control batch that is not a transaction marker.
[[nodiscard]] Result<DecodedRecord> decode_kraft_control_record(const record::Record& record);

[[nodiscard]] bool is_snapshot_footer(record::Batch batch);

}  // namespace mq::inspect
