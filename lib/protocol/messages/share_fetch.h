#pragma once
#include "protocol/messages/common.h"

// The requests of a share session, in which a member acquires and acknowledges records (KIP-932).
namespace mq::protocol {

inline constexpr std::int32_t initial_share_session_epoch = 0;
inline constexpr std::int32_t final_share_session_epoch = -1;

[[nodiscard]] constexpr std::int32_t get_next_share_session_epoch(std::int32_t epoch) {
  return epoch == std::numeric_limits<std::int32_t>::max() ? 1 : epoch + 1;
}

enum class AcknowledgeType : std::int8_t { gap, accept, release, reject, renew };

enum class AcquireMode : std::int8_t {
  batch_optimized,  // The last batch is acquired as a whole, even if that exceeds the requested record count.
  record_limit,
};

struct AcknowledgementBatch {
  Offset first_offset;
  Offset last_offset;
  std::vector<AcknowledgeType> types;  // One for all offsets, or one for each offset.
  void visit_fields(auto& f) { f(first_offset)(last_offset)(types); }
};

struct AcquiredRecords {
  Offset first_offset;
  Offset last_offset;
  std::int16_t delivery_count = 0;
  friend bool operator==(const AcquiredRecords&, const AcquiredRecords&) = default;
  void visit_fields(auto& f) { f(first_offset)(last_offset)(delivery_count); }
};

struct AcknowledgedPartition {
  std::int32_t index = 0;
  std::vector<AcknowledgementBatch> acknowledgements;
  void visit_fields(auto& f) { f(index)(acknowledgements); }
};

template <class Partition>
using ShareTopicOf = IdentifiedTopicOf<Partition, 0>;

struct ShareFetchResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    ErrorCode acknowledge_error = ErrorCode::none;
    OptionalString acknowledge_message;
    CurrentLeader current_leader;
    Records records;
    std::vector<AcquiredRecords> acquired_records;
    void visit_fields(auto& f) {
      f(index)(error)(message)(acknowledge_error)(acknowledge_message)(current_leader)(records)(acquired_records);
    }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::int32_t lock_timeout_ms = 0;
  std::vector<ShareTopicOf<Partition>> topics;
  std::vector<BrokerEndpoint> brokers;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(lock_timeout_ms)(topics)(brokers); }
};

struct ShareFetchRequest {
  static constexpr Api api{.key = 78,
                           .name = "ShareFetch",
                           .versions = between(1, 2),
                           .first_flexible_version = 0,
                           .last_version_with_topic_names = 0};
  using Response = ShareFetchResponse;

  OptionalString group;
  OptionalString member;
  std::int32_t session_epoch = initial_share_session_epoch;
  std::int32_t max_wait_ms = 0;
  std::int32_t min_bytes = 0;
  std::int32_t max_bytes = 0;
  std::int32_t max_records = 0;
  std::int32_t batch_size = 0;
  AcquireMode acquire_mode = AcquireMode::batch_optimized;
  bool has_renewals = false;
  std::vector<ShareTopicOf<AcknowledgedPartition>> topics;  // These partitions are added to the session.
  std::vector<ShareTopicOf<std::int32_t>> forgotten_topics;
  void visit_fields(auto& f) {
    f(group)(member)(session_epoch)(max_wait_ms)(min_bytes)(max_bytes)(max_records)(batch_size);
    f(acquire_mode, since(2))(has_renewals, since(2))(topics)(forgotten_topics);
  }
};

struct ShareAcknowledgeResponse {
  struct Partition {
    std::int32_t index = 0;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    CurrentLeader current_leader;
    void visit_fields(auto& f) { f(index)(error)(message)(current_leader); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::int32_t lock_timeout_ms = 0;
  std::vector<ShareTopicOf<Partition>> topics;
  std::vector<BrokerEndpoint> brokers;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(lock_timeout_ms, since(2))(topics)(brokers); }
};

struct ShareAcknowledgeRequest {
  static constexpr Api api{.key = 79,
                           .name = "ShareAcknowledge",
                           .versions = between(1, 2),
                           .first_flexible_version = 0,
                           .last_version_with_topic_names = 0};
  using Response = ShareAcknowledgeResponse;

  OptionalString group;
  OptionalString member;
  std::int32_t session_epoch = initial_share_session_epoch;
  bool has_renewals = false;
  std::vector<ShareTopicOf<AcknowledgedPartition>> topics;
  void visit_fields(auto& f) { f(group)(member)(session_epoch)(has_renewals, since(2))(topics); }
};

}  // namespace mq::protocol
