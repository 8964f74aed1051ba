#pragma once
#include <memory>

#include "env/disk.h"

namespace mq::mirror {

// Returns a read-only view of `disk` in which the segments of `data_directory` have the batches that a power failure
// left only in the write-ahead log. No broker may be running on `data_directory`.
[[nodiscard]] Result<std::unique_ptr<env::Disk>> make_replayed_disk(env::Disk& disk, const env::Path& data_directory);

}  // namespace mq::mirror
