#pragma once
#include <map>

#include "env/disk.h"

namespace mq::inspect {

// The records of a partition that a power failure has left only in the write-ahead log.
struct UnreplayedRecords {
  Offset first_offset;
  std::int64_t record_count = 0;
};

// Keyed by the name of the partition directory. No broker may be running on `data_directory`.
using UnreplayedRecordsByPartition = std::map<std::string, UnreplayedRecords, std::less<>>;
[[nodiscard]] Result<UnreplayedRecordsByPartition> find_unreplayed_records(env::Disk& disk,
                                                                           const env::Path& data_directory);

}  // namespace mq::inspect
