#pragma once
#include <optional>

#include "base/uuid.h"
#include "env/clock.h"
#include "env/disk.h"

namespace mq::broker {

// The file `meta.properties`, which identifies a data directory and records how its last process ended.
struct MetaProperties {
  // Format 2 adds the write-ahead log, which an older mq would not replay.
  static constexpr int current_format = 2;

  NodeId node;
  Uuid directory;
  Uuid cluster;  // Invalid until the node has joined a cluster.
  // Set while acknowledged records may be unsynced. If it is set at startup, the last process crashed.
  bool has_unsynced_data = false;
  int format = current_format;

  // Returns nothing for an unused directory. Fails, changing nothing, for a directory of a newer format or of Apache
  // Kafka.
  [[nodiscard]] static Result<std::optional<MetaProperties>> read(env::Disk& disk, const env::Path& directory);
  [[nodiscard]] Result<> write(env::Disk& disk, const env::Path& path) const;
};

// While this file exists the node refuses to start. The file holds the reason.
[[nodiscard]] inline env::Path get_fence_path(const env::Path& directory) { return directory + "/fenced"; }

}  // namespace mq::broker
