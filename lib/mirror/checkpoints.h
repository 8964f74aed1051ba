#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"
#include "base/uuid.h"

// The state that a mirror stores in its destination, as text.
namespace mq::mirror {

inline constexpr const char* state_config_name = "mirror.state";
inline constexpr const char* checkpoint_config_name = "mirror.checkpoint";
// The group whose commits hold the PartitionCheckpoints of a Kafka destination.
inline constexpr const char* checkpoint_group_name = "__mq_mirror";

// The value of mirror.checkpoint in mq, where a partition's position is its log end offset.
struct TopicCheckpoint {
  static constexpr std::size_t max_epoch_count = 2500;  // Limits the size of the config.

  Uuid source_id;
  // The sum of the log end offsets when the mirror ended, which any other write changes. -1 while it is copying.
  std::int64_t end_offset_sum = -1;
  // For each partition, a leader epoch in which the source had reached the position. It is stored before the records.
  std::vector<LeaderEpoch> epochs;
  // A transaction that was open in a source directory has become a gap within this many offsets before a partition's
  // position. The source may commit it later, so the next run compares those offsets.
  std::int64_t undecided_distance = 0;

  friend bool operator==(const TopicCheckpoint&, const TopicCheckpoint&) = default;
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] static std::optional<TopicCheckpoint> parse(std::string_view text);
};

// The batches that are about to be produced to a partition of Kafka. A batch is appended atomically, so the partition
// afterwards ends at one of `boundaries`.
struct PartitionCheckpoint {
  static constexpr std::size_t max_batch_count = 100;  // Keeps the text below the default offset.metadata.max.bytes.

  struct Boundary {
    Offset source;
    Offset destination;
    friend bool operator==(const Boundary&, const Boundary&) = default;
  };

  Uuid source_id;
  // Each run uses this id, and the destination offset as the sequence, so that Kafka detects a killed run's late write.
  ProducerId producer;
  LeaderEpoch epoch;
  std::vector<Boundary> boundaries;  // Not empty, and ascending.
  // Where a transaction that was open in a source directory was omitted. The source may commit it later, so the next
  // run counts the records from there on. Both offsets are invalid if there is none.
  Boundary undecided;

  friend bool operator==(const PartitionCheckpoint&, const PartitionCheckpoint&) = default;
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] static std::optional<PartitionCheckpoint> parse(std::string_view text);
};

}  // namespace mq::mirror
