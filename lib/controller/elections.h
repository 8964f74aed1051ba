#pragma once
#include "metadata/image.h"

// Leader election and ISR rules for one partition. The caller increments the leader epoch and the partition epoch.
namespace mq::controller {

// Whether a replica has lost records.
enum class DataLoss { none, possible, certain };

void set_isr(metadata::Partition& partition, metadata::NodeIds isr);

// Removes `node` from the ISR and the leadership. `data_loss` determines whether it remains a candidate for leader.
void remove_from_isr(metadata::Partition& partition, NodeId node, DataLoss data_loss);

// Replaces a leader that has found that the log of `successor` is more complete than its own log. `successor` is
// invalid if that broker has stopped in the meantime.
void replace_leader(metadata::Partition& partition, NodeId successor, DataLoss data_loss);

// Makes the next leader continue above every offset that an earlier leader can have used.
void skip_reserved_offsets(metadata::Partition& partition);

enum class Election { clean, unclean };

// Completes a reassignment whose target replicas are in sync, and elects a leader if there is none.
void complete_reassignment_and_elect_leader(metadata::Partition& partition, metadata::PartitionId id,
                                            const metadata::Image& image, Election election);

}  // namespace mq::controller
