#pragma once
#include <optional>

#include "base/json.h"

namespace mq::inspect {

// A record of an internal topic, or a control record of KRaft.
struct DecodedRecord {
  std::string_view kind;
  std::optional<std::int16_t> version;  // The version of the value. Empty for a tombstone.
  ReportRow data;     // The key fields followed by the value fields, under Kafka's names in snake case.
  ReportRow summary;  // The main fields under shorter names, for the record types that mq itself writes.
  std::size_t key_field_count = 0;
};

}  // namespace mq::inspect
