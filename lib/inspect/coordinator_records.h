#pragma once
#include "inspect/decoded_record.h"
#include "record/records.h"

// Decoders for every record type of Kafka's coordinators. Each function fails for an unknown type or version, and for
// malformed bytes.
namespace mq::inspect {

[[nodiscard]] Result<DecodedRecord> decode_consumer_offsets_record(const record::Record& record);
[[nodiscard]] Result<DecodedRecord> decode_transaction_state_record(const record::Record& record);
[[nodiscard]] Result<DecodedRecord> decode_share_group_state_record(const record::Record& record);

}  // namespace mq::inspect
