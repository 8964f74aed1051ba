#pragma once
#include "inspect/partition.h"

namespace mq::inspect {

// Kafka's cleaner renames its output from `.cleaned` to `.swap`, deletes the old segments, and drops the suffix. This
// function changes `partition.segments` to the segments that Kafka's recovery would produce after a crash between these
// steps.
[[nodiscard]] Result<> apply_kafka_swaps(env::Disk& disk, Partition& partition);

}  // namespace mq::inspect
