#pragma once
#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "env/disk.h"
#include "inspect/directory_checkpoints.h"
#include "storage/checkpoint.h"

// Resolves paths to the partition files of mq or Apache Kafka, and defines the findings reported about them.
namespace mq::inspect {

// Each value is also the exit status of the command.
enum class Severity { note = 0, unsupported = 1, index = 3, corruption = 4 };

struct Finding {
  Severity severity = Severity::note;
  env::Path file;
  std::uint64_t position = 0;
  std::string message;  // States the expected and the actual value.

  friend bool operator==(const Finding&, const Finding&) = default;
  [[nodiscard]] std::string to_string() const;
};

using FindingCallback = std::function<void(const Finding&)>;

inline constexpr std::string_view swap_suffix = ".swap";
// The suffix of KRaft snapshots, which hold batches from offset 0 and have no index.
inline constexpr std::string_view metadata_snapshot_suffix = ".checkpoint";
inline constexpr std::string_view metadata_partition_name = "__cluster_metadata-0";

struct SegmentFiles {
  Offset base;  // Invalid if the file name has no base offset.
  env::Path log;
  env::Path stem;  // The common prefix of the index file paths.
  std::vector<std::string_view>
      swapped_suffixes;  // The suffixes of the files whose names still end in Kafka's `swap_suffix`.

  [[nodiscard]] env::Path get_path_with_suffix(std::string_view suffix) const {
    return fmt::format("{}{}{}", stem, suffix, std::ranges::contains(swapped_suffixes, suffix) ? swap_suffix : "");
  }
};

// A partition directory, or one file in it, to inspect.
struct Target {
  env::Path directory;
  std::string file;            // Empty for the whole directory.
  bool is_discovered = false;  // True if the target was found by listing a data directory.
  PartitionCheckpoint checkpoint;
  Offset first_unreplayed_offset;  // If valid, the segments need not hold the records from this offset on.

  [[nodiscard]] bool is_log() const;
  [[nodiscard]] env::Path get_path() const { return file.empty() ? directory : directory + '/' + file; }
};

// Each of `paths` is a file, a partition directory, or a data directory, which expands to all its partitions.
[[nodiscard]] Result<std::vector<Target>> find_targets(env::Disk& disk, std::span<const env::Path> paths);

// Adds the bootstrap.checkpoint of each data directory in which the metadata log was found.
void add_bootstrap_snapshots(env::Disk& disk, std::vector<Target>& targets);

// A snapshot of the listing and state files of a partition directory.
struct Partition {
  env::Path directory;
  std::vector<std::string> file_names;  // The names of all files in `directory`.
  std::vector<SegmentFiles> segments;
  std::size_t first_segment_index = 0;  // The start of the range of requested segments.
  std::size_t end_segment_index = 0;    // The exclusive end of that range.
  bool is_live_partition = false;       // True if a running broker is writing to the partition.
  Offset log_start{0};  // Records below this offset have been deleted, although a segment may still hold them.
  // The synced end offset from the checkpoint files of the data directory. Invalid if they have no entry.
  Offset durable_end;

  bool is_metadata_snapshot = false;  // True if the only segment is a KRaft snapshot.
  // True if the snapshot is not a .part file, so that it must end in a footer record.
  bool is_complete_snapshot = false;

  // Only mq writes this state.
  bool is_mq = false;
  std::optional<storage::Checkpoint> recovery_point;
  std::optional<storage::SyncMark> sync_mark;
  storage::PersistentLogState log_state;
  std::optional<storage::Swap> swap;
  // mq writes indexes shortly after the log, and updates them after a crash. They are complete for the segments below
  // `indexed_segment`, and in that segment for the offsets below `indexed_end`.
  Offset indexed_segment{std::numeric_limits<std::int64_t>::max()};
  Offset indexed_end = indexed_segment;

  [[nodiscard]] static Result<Partition> open(env::Disk& disk, const Target& target, bool is_live_partition = false);

  [[nodiscard]] std::string_view get_name() const;
  // Parses the topic and partition from the directory name.
  [[nodiscard]] TopicPartition get_topic_partition() const;
  [[nodiscard]] bool has_file(std::string_view name) const;
  [[nodiscard]] env::Path get_file_path(std::string_view name) const { return directory + '/' + std::string(name); }
  // Returns the index of the requested segment that would contain `offset`.
  [[nodiscard]] std::size_t find_segment_index(Offset offset) const;
  [[nodiscard]] std::uint64_t get_size_bytes(env::Disk& disk) const;
  // Reads leader-epoch-checkpoint. Returns no entries if it cannot be read.
  [[nodiscard]] std::vector<storage::EpochStart> read_leader_epochs(env::Disk& disk) const;
};

// Returns the part of `name` that identifies the file type: ".index" for "00000000000000000000.index.deleted".
[[nodiscard]] std::string_view get_file_kind(std::string_view name);

}  // namespace mq::inspect
