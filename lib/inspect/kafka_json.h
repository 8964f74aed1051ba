#pragma once
#include <optional>
#include <string>

#include "inspect/internal_topics.h"

// The JSON that Kafka's DumpLogSegments prints for the records of internal topics.
namespace mq::inspect {

struct KafkaJson {
  std::optional<std::string> key;
  std::string payload;
};

// `content_type` is that of a coordinator's topic, or cluster_metadata.
[[nodiscard]] Result<KafkaJson> format_kafka_json(TopicContentType content_type, const record::Record& record);
// Returns the name and the fields of a KRaft control record, as in `SnapshotFooter {"version":0}`.
[[nodiscard]] Result<std::string> format_kraft_control_record(const record::Record& record);

}  // namespace mq::inspect
