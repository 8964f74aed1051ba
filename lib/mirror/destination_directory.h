#pragma once
#include <span>

#include "env/disk.h"

namespace mq::mirror {

enum class DirectoryUse {
  unused,  // Missing or empty.
  backup,  // A mirror has created it.
  broker,  // An ordinary broker has created it, or has taken it into production.
};

// A mirror sets this broker config in a backup, and later brokers on the directory keep it. The value identifies a
// backup, so it is not the maximum, which operators choose too.
inline constexpr const char* commit_retention_config_name = "offsets.retention.minutes";
inline constexpr const char* backup_commit_retention = "2147483600";

// Fails unless a mirror may start a broker on `directory`, and changes nothing. `source_paths` are the source's.
[[nodiscard]] Result<DirectoryUse> check_destination_directory(const env::Path& directory,
                                                               std::span<const env::Path> source_paths);

// Fails if the file system of `directory` is full. A broker reports that only as a partition without a leader if it
// cannot create the partition's log.
[[nodiscard]] Result<> check_available_space(const env::Path& directory);

}  // namespace mq::mirror
