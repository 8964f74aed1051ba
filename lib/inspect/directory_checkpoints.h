#pragma once
#include <map>

#include "base/uuid.h"
#include "env/disk.h"

namespace mq::inspect {

// The offsets that the checkpoint files of a data directory record for one partition.
struct PartitionCheckpoint {
  Offset log_start;       // Kafka's log start offset. Records below it have been deleted.
  Offset durable_end;     // The log has been synced up to this offset.
  Uuid topic_id;          // If valid, `durable_end` applies only to that topic.
  Offset high_watermark;  // Kafka's checkpointed high watermark, which lags by seconds after a crash.
};

// Keyed by the name of the partition directory, from Kafka's `*-offset-checkpoint` files and mq's `high-watermarks`.
// Missing files and malformed lines are skipped.
using DirectoryCheckpoints = std::map<std::string, PartitionCheckpoint, std::less<>>;
[[nodiscard]] DirectoryCheckpoints read_directory_checkpoints(env::Disk& disk, const env::Path& data_directory);

}  // namespace mq::inspect
