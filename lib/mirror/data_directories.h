#pragma once
#include <memory>
#include <vector>

#include "inspect/partition.h"

namespace mq::mirror {

// A log directory of Apache Kafka, or a data directory of mq.
struct DataDirectory {
  env::Path path;
  std::string cluster_id;  // Empty if it is unknown.
  NodeId node_id;
  bool is_mq = false;
  bool is_live = false;  // True if a broker is running on it.
  std::vector<inspect::Target> partitions;
  std::unique_ptr<env::Disk> replayed_disk;  // Null unless the write-ahead log may have records that segments lack.

  [[nodiscard]] env::Disk& get_disk() const { return replayed_disk ? *replayed_disk : env::get_system_disk(); }
};

// Each of `paths` is a data directory, or a directory of data directories. They must belong to one cluster.
[[nodiscard]] Result<std::vector<DataDirectory>> open_data_directories(const std::vector<env::Path>& paths);

}  // namespace mq::mirror
