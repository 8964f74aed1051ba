#pragma once
#include <variant>

#include "client/cluster.h"
#include "env/disk.h"
#include "mirror/planner.h"

// `mq mirror`: copies topics from a cluster or data directories to a cluster or a data directory.
namespace mq::mirror {

struct MirrorJob {
  std::variant<client::ClusterOptions, std::vector<env::Path>> source;
  std::variant<client::ClusterOptions, env::Path> destination;
  TopicFilter filter;
  std::optional<std::int16_t> replication_factor;
  bool is_following = false;
  bool copies_acls = false;
  bool is_dry_run = false;

  [[nodiscard]] bool has_directory_destination() const { return std::holds_alternative<env::Path>(destination); }
};

struct TopicReport {
  std::string name;
  std::int32_t partition_count = 0;
  // In a dry run, this is the number of offsets, which includes gaps, and `byte_count` is 0.
  std::int64_t record_count = 0;
  std::uint64_t byte_count = 0;
};

// What was copied, or what a dry run would copy.
struct MirrorReport {
  std::vector<TopicReport> topics;
  std::size_t group_count = 0;
  std::size_t acl_count = 0;
  int interrupt_exit_status = 0;  // Set if a signal has ended the job before the copy was complete.
};

// The calling process must be single-threaded. Corruption in a source directory fails with ErrorCode::corrupt_data.
[[nodiscard]] Result<MirrorReport> run_mirror_job(const MirrorJob& job);

}  // namespace mq::mirror
