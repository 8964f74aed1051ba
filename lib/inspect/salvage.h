#pragma once
#include "inspect/partition.h"

namespace mq::inspect {

struct SalvageResult {
  std::int64_t batches = 0;
  std::int64_t records = 0;
  Offset start;
  Offset end;
};

// Writes every valid batch, at its original offset, into the new partition directory `output_directory`, which a broker
// can open.
[[nodiscard]] Result<SalvageResult> salvage_partition(env::Disk& disk, const Partition& partition,
                                                      const env::Path& output_directory, const FindingCallback& report);

}  // namespace mq::inspect
