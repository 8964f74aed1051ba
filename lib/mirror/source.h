#pragma once
#include <map>
#include <string>
#include <vector>

#include "client/admin/configs.h"
#include "client/transaction_manager.h"
#include "security/acl.h"

namespace mq::mirror {

using client::Configs;
using client::EpochOffsets;
using client::Offsets;

struct Topic {
  std::string name;
  Uuid id;  // Invalid before Kafka 2.8.
  std::int32_t partition_count = 0;

  [[nodiscard]] std::vector<TopicPartition> list_partitions() const {
    std::vector<TopicPartition> partitions;
    partitions.reserve(partition_count);
    for (std::int32_t index = 0; index < partition_count; ++index) partitions.push_back({name, index});
    return partitions;
  }
};

struct LogRange {
  Offset start{0};
  Offset stable_end{0};  // Every transaction below this offset is decided.
  Offset end{0};
  LeaderEpoch epoch;  // The latest leader epoch that the source is known to have reached.
};
using LogRanges = std::map<TopicPartition, LogRange>;

// All committed records of a partition from `start` up to the exclusive `end`.
struct Chunk {
  TopicPartition partition;
  Offset start;
  Offset end;
  Offset log_start;   // At most `end`.
  LeaderEpoch epoch;  // A leader epoch in which the source reached `end`. Invalid if it is unknown.
  // Non-empty data batches without producer state. Aborted batches and transaction markers have become gaps.
  SharedBytes batches;
  std::int64_t record_count = 0;
  // The first batch that became a gap because its transaction was open, and its distance to the log end offset, or 0.
  Offset undecided_offset;
  std::int64_t undecided_distance = 0;
};
using Chunks = std::vector<Chunk>;

// A single batch may exceed these limits.
struct ReadLimits {
  std::size_t total_bytes = 0;
  std::size_t partition_bytes = 0;
};

struct Commit {
  Offset offset;
  std::string metadata;
  // True if a cluster reports a leader epoch for it, or that its group has had members. A mirror causes neither.
  bool may_be_from_consumer = false;

  friend bool operator==(const Commit& left, const Commit& right) {
    return left.offset == right.offset && left.metadata == right.metadata;
  }
};
using Commits = std::map<TopicPartition, Commit>;
using GroupCommits = std::map<std::string, Commits>;

// Reads a cluster or a data directory, and never changes it. It is confined to one loop.
class Source {
 public:
  virtual ~Source() = default;

  // Returns the topics sorted by name, without those of the coordinators. The other functions take only these topics.
  virtual Task<Result<std::vector<Topic>>> list_topics() = 0;
  // Returns the configs that are set on `topic`, and those of inherited_config_names that lack mq's default value.
  virtual Task<Result<Configs>> read_configs(std::string topic) = 0;
  virtual Task<Result<LogRanges>> list_ranges(std::vector<TopicPartition> partitions) = 0;
  // Returns the divergence offset of each partition whose leader epochs show a truncation below its position.
  virtual Task<Result<Offsets>> find_truncations(EpochOffsets positions) = 0;
  // Returns a chunk that starts at its position for some of the partitions, and no chunk only if none can be read.
  virtual Task<Result<Chunks>> read_chunks(EpochOffsets positions, ReadLimits limits) = 0;
  virtual Task<Result<GroupCommits>> read_commits() = 0;
  virtual Task<Result<std::vector<security::Acl>>> read_acls() = 0;
};

// The topic configs that pass from the brokers' configs to a copy, whose own defaults could lose or reject records.
inline constexpr std::string_view inherited_config_names[] = {
    "cleanup.policy",        "retention.ms",      "retention.bytes",       "delete.retention.ms",
    "min.compaction.lag.ms", "max.message.bytes", "message.timestamp.type"};

// The destination may have the only copy of what the source has lost.
inline constexpr std::string_view new_copy_advice =
    "copy into another destination, or delete the topic in this one if its records are not needed";

[[nodiscard]] inline std::unexpected<Error> make_truncation_error(const TopicPartition& partition, Offset position,
                                                                  std::string_view evidence) {
  return make_error(ErrorCode::diverged,
                    "{} was truncated in the source after it had been copied up to offset {}: {}; {}",
                    partition.to_string(), position, evidence, new_copy_advice);
}

[[nodiscard]] inline Result<> check_no_truncations(const Offsets& truncations, const EpochOffsets& positions) {
  if (truncations.empty()) return {};
  const auto& [partition, offset] = *truncations.begin();
  return make_truncation_error(partition, positions.at(partition).offset,
                               fmt::format("its log diverges at offset {}", offset));
}

}  // namespace mq::mirror
