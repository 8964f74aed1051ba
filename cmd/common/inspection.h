#pragma once
#include "cli/command.h"
#include "inspect/partition.h"

// Flags and helpers shared by dump-log and verify-index.
namespace mq::cmd {

inline constexpr Operand paths_operand{"PATH", true, true, CompletionType::file, "--files"};
inline constexpr Flag files_flag{"--files", "PATH,...", "The paths, as Kafka's scripts take them.", true,
                                 CompletionType::file};

struct ParsedTargets {
  std::vector<inspect::Target> targets;
  // True if a write-ahead log holds records that the segments lack, or is unreadable. Either has been reported.
  bool may_lack_records = false;
};
[[nodiscard]] Result<ParsedTargets> parse_targets(const Arguments& arguments);
// Returns whether a running mq or Kafka broker holds the lock on the data directory of `target`.
[[nodiscard]] bool is_locked_by_broker(const inspect::Target& target);
[[nodiscard]] Result<inspect::Partition> open_partition(const inspect::Target& target);

}  // namespace mq::cmd
