#pragma once
#include <deque>
#include <map>

#include "client/cluster.h"

// Produces finished batches whose sequence numbers are their expected offsets, so that any process can retry them.
namespace mq::mirror {

struct SequencedBatch {
  SharedBytes bytes;
  Offset base_offset;
  Offset end_offset;
};
using SequencedBatches = std::map<TopicPartition, std::deque<SequencedBatch>>;

// Changes the header in `bytes`, which are one batch with consecutive offsets.
[[nodiscard]] SequencedBatch make_sequenced_batch(SharedBytes bytes, ProducerId producer, Offset base_offset);

// Returns once all `batches` are committed. Fails with ErrorCode::diverged if one gets an unexpected offset.
Task<Result<>> produce_sequenced_batches(client::Cluster& cluster, SequencedBatches batches);

}  // namespace mq::mirror
