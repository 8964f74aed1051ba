#pragma once
#include "inspect/decoded_record.h"
#include "record/records.h"

namespace mq::inspect {

enum class TopicContentType {
  by_name,
  opaque,
  group_state,
  transaction_state,
  share_group_state,
  cluster_metadata,
  remote_log_metadata,
};

// Returns the type of the records in `topic`.
[[nodiscard]] TopicContentType get_topic_content_type(std::string_view topic);

// Decodes a data record of an internal topic. Fails for an unknown type or version, and for malformed bytes.
[[nodiscard]] Result<DecodedRecord> decode_record(TopicContentType content_type, const record::Record& record);

}  // namespace mq::inspect
