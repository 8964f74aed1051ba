#pragma once
#include <optional>
#include <string>

#include "base/types.h"
#include "record/compression.h"

namespace mq::client {

// Keys are hashed with Java's murmur2, or with librdkafka's CRC-32 under crc32. Records without a key are distributed
// round-robin, except under sticky, which uses one partition until its batch is sent.
enum class Partitioner { round_robin, sticky, crc32 };

struct ProducerOptions {
  std::int16_t acks = -1;     // 0, 1, or -1 for all.
  bool is_idempotent = true;  // Applies only with acks = -1.
  record::Compression compression = record::Compression::none;
  Partitioner partitioner = Partitioner::round_robin;
  std::size_t batch_size = 512 << 10;      // The size limit before compression. 0 puts each record in its own batch.
  std::size_t max_request_size = 4 << 20;  // A request takes no further batch once it is this large.
  std::size_t max_record_size = 64 << 20;  // A larger record is rejected.
  std::size_t buffer_memory = 16 << 20;    // See Producer::has_capacity().
  Duration linger{};                       // Maximum wait for a batch to fill.
  std::size_t max_in_flight = 5;           // The maximum number of requests in flight to one broker.
  Duration delivery_timeout = 30s;         // Excludes throttling, and queueing for a leader that is responding.
  Duration metadata_max_age = 5s;          // Older metadata is refreshed when records are sent.
  std::optional<std::string> transactional_id;
  Millis transaction_timeout = 60s;
};

}  // namespace mq::client
