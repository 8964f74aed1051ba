#pragma once
#include <map>
#include <vector>

#include "client/offsets.h"

namespace mq::client {

// The offsets of a partition that consumers can read.
struct LogRange {
  Offset start;
  Offset last_stable;  // Below `end` while a transaction is open.
  Offset end;          // The high watermark.
};

struct LogRanges {
  std::map<TopicPartition, LogRange> ranges;
  Result<> status;  // An error if a leader has not responded for some partition.
};

// Returns the ranges of those `partitions` that exist in the loaded metadata and have a leader. It retries until the
// request timeout.
Task<LogRanges> fetch_log_ranges(Cluster& cluster, std::vector<TopicPartition> partitions);

// Returns whether `partition` is in the metadata, and no refresh has reported its topic as deleted.
[[nodiscard]] bool is_existing_partition(const Cluster& cluster, const TopicPartition& partition);

// Sends `request` once, and omits the partitions that fail.
Task<Offsets> probe_offsets(Cluster& cluster, NodeId node, protocol::ListOffsetsRequest request,
                            Connection::RequestOptions request_options);

}  // namespace mq::client
