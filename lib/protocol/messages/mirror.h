#pragma once
#include "protocol/messages/faults.h"

// MirrorAppend, mq's own API for appending batches at given offsets.
namespace mq::protocol {

struct MirrorAppendResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    Offset end_offset;  // The log end offset. All records below it are committed.
    void visit_fields(auto& f) { f(index)(error)(message)(end_offset); }
  };
  using Topic = IdentifiedTopicOf<Partition, 0>;

  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(topics); }
};

// The request is idempotent: the part of a range that is below the log end offset is ignored. So an empty range at
// offset 0 only queries the log end offset.
struct MirrorAppendRequest {
  static constexpr Api api{.key = first_extension_api_key + 2,
                           .name = "MirrorAppend",
                           .versions = until(0),
                           .first_flexible_version = 0,
                           .last_version_with_topic_names = -1};
  using Response = MirrorAppendResponse;
  struct Partition {
    std::int32_t index = 0;
    // `records` has all records from `start_offset` up to the exclusive `end_offset`. The other offsets become gaps.
    // The error is OFFSET_NOT_AVAILABLE while the log ends below `start_offset`.
    Offset start_offset{0};
    Offset end_offset{0};
    Offset log_start_offset{0};  // The log start offset is raised to this offset, which must not exceed `end_offset`.
    Records records;             // Data batches without a producer id.
    void visit_fields(auto& f) { f(index)(start_offset)(end_offset)(log_start_offset)(records); }
  };
  using Topic = IdentifiedTopicOf<Partition, 0>;

  std::int32_t timeout_ms = 30'000;
  std::vector<Topic> topics;
  void visit_fields(auto& f) { f(timeout_ms)(topics); }
};

}  // namespace mq::protocol
