#pragma once
#include "inspect/partition.h"

namespace mq::inspect {

// Compares the replicas `left` and `right` at their common offsets, and stops at the first difference.
[[nodiscard]] Result<> compare_replicas(env::Disk& disk, const Partition& left, const Partition& right,
                                        const FindingCallback& report);

}  // namespace mq::inspect
