#pragma once
#include <optional>
#include <span>
#include <vector>

#include "async/task.h"
#include "env/clock_skew.h"
#include "env/loop.h"
#include "env/nonblocking_read_scope.h"
#include "metadata/image.h"
#include "record/rejected_records.h"
#include "replication/replica.h"

// The arguments, results and steps of ReplicaManager::append_records() and fetch_records().
namespace mq::replication {

// The checks of a valid batch that depend on its producer, such as transaction verification.
class BatchVerifier {
 public:
  virtual ~BatchVerifier() = default;
  // Returns the options for appending `batch`, or the error that rejects it. Called without the lock of `replica`.
  [[nodiscard]] virtual Result<Replica::AppendOptions> verify_batch(Replica& replica, record::Batch batch) const = 0;
};

struct AppendRecordsRequest {
  const metadata::Topic* topic = nullptr;  // Null if the topic does not exist.
  std::int32_t partition = 0;
  std::span<char> batch;  // One batch, which is validated and gets its offset and leader epoch in place.
  Durability durability = Durability::committed;
  bool allows_internal_topics = false;
  bool allows_zstd = true;
  Blocking blocking = Blocking::allowed;
  const BatchVerifier* verifier = nullptr;  // If null, a transactional batch is rejected.
};

struct AppendedRecords {
  ReplicaPtr replica;
  AppendResult append_result;
  Timestamp log_append_time = -1;  // -1 unless message.timestamp.type=LogAppendTime.
  std::int32_t record_count = 0;
  std::size_t byte_count = 0;  // The size as stored, after any recompression.
};

// Validates `request.batch` by the topic's configs, and appends it to `replica`.
[[nodiscard]] Result<AppendedRecords> validate_and_append(ReplicaPtr replica, const AppendRecordsRequest& request,
                                                          env::Clock& clock, const env::ClockSkew& clock_skew,
                                                          const record::OnRejectedRecord& on_rejected);

// Resumes on `loop` once each of `appends` has reached `durability` or has failed. Returns the error for the producer
// of each, or ErrorCode::none. `appends` must not be empty.
Task<std::vector<ErrorCode>> wait_for_durability(env::Loop& loop, std::vector<AppendedRecords> appends,
                                                 Durability durability, Instant deadline);

struct FetchRecordsRequest {
  const metadata::Topic* topic = nullptr;  // Null if the topic does not exist.
  std::int32_t partition = 0;
  ReadRequest read;
  LeaderEpoch last_fetched_epoch;  // If valid, the epoch of the consumer's last batch, to detect divergence (KIP-595).
  int cache_miss_count = 0;        // The number of earlier attempts that failed with would_block.
};

struct FetchedRecords {
  LogReadInfo read_info;
  std::optional<storage::EpochEnd> diverging_epoch;  // If set, `read_info` has only its offsets.
};

// Returns the response for a consumer whose log diverges from the leader's, and nothing for any other consumer.
[[nodiscard]] Result<std::optional<FetchedRecords>> find_divergence(Replica& replica,
                                                                    const FetchRecordsRequest& request);

}  // namespace mq::replication
