#pragma once
#include <memory>
#include <optional>

#include "coordinator/schema/schema_store.h"
#include "inspect/partition.h"

namespace mq::inspect {

// Returns the directory of the registry's topic: `path` itself, or a directory in `path`.
[[nodiscard]] std::optional<env::Path> find_schemas_partition(env::Disk& disk, const env::Path& path);

// Replays the registry's topic. Corruption is passed to `report`, and the schemas around it are still loaded.
[[nodiscard]] Result<std::shared_ptr<coordinator::SchemaStore>> load_stored_schemas(env::Disk& disk,
                                                                                    const Partition& partition,
                                                                                    const FindingCallback& report);

}  // namespace mq::inspect
