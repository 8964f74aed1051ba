#pragma once
#include "env/clock.h"
#include "env/disk.h"

namespace mq::broker {

// Makes the stopped node in `directory` the only voter of its cluster, after a majority of the voters or the current
// metadata has been lost permanently. Partition directories that the metadata lacks become topics again, and no
// producer id, leader epoch or offset of the lost history is reused. Returns a summary for the operator.
[[nodiscard]] Result<std::string> recover_quorum(env::Disk& disk, env::Clock& clock, const env::Path& directory);

}  // namespace mq::broker
