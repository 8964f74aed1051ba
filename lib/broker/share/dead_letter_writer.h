#pragma once
#include <string>
#include <vector>

#include "broker/share/share_channel.h"
#include "coordinator/share/share_partition.h"

namespace mq::broker {

// A partition that this broker leads, as one share group consumes it.
struct ShareSource {
  std::string group;
  replication::ReplicaPtr replica;
  LeaderEpoch epoch;
};

// Writes a prefix of `ranges` to the group's dead-letter topic, and returns the end offset of that prefix. After a
// retriable failure it returns the first offset. After any other failure it logs a warning and skips the records, as
// Kafka does, so that a wrong config does not stop the group.
Task<Offset> write_dead_letters(env::Loop& loop, const CoordinatorDependencies& dependencies, ShareChannel& channel,
                                const ShareSource& source, const std::vector<coordinator::DeadLetterRange>& ranges);

}  // namespace mq::broker
