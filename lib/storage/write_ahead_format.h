#pragma once
#include <functional>
#include <map>
#include <variant>

#include "codec/codec.h"
#include "env/disk.h"

// The files of the write-ahead log. A file is a sequence of blocks, and a block holds the entries of one sync.
namespace mq::storage {

[[nodiscard]] inline env::Path get_write_ahead_directory(const env::Path& data_directory) {
  return data_directory + "/write-ahead-log";
}

// An empty file, whose absence after a crash shows that the files of the write-ahead log were removed.
[[nodiscard]] inline env::Path get_write_ahead_marker_path(const env::Path& data_directory) {
  return get_write_ahead_directory(data_directory) + "/marker.wal";
}

// Blocks are padded to this size, so that a write never touches a sector of an earlier block.
inline constexpr std::size_t write_ahead_alignment = 4096;

// The location of a batch in a log.
struct BatchLocation {
  Offset segment;
  std::uint64_t position = 0;

  friend bool operator==(const BatchLocation&, const BatchLocation&) = default;
  void visit_fields(auto& f) { f(segment)(position); }
};

// A copy of batches that were appended to a segment, after all earlier batches of the log had become durable.
struct AppendEntry {
  std::string partition;  // The name of the log's directory.
  Uuid topic_id;
  BatchLocation location;
  Offset previous_end;           // The end offset of the segment before the append.
  BatchLocation previous_batch;  // `previous_batch.segment` is invalid if the log had no batch.
  LeaderEpoch previous_epoch;    // The leader epoch of that batch. Invalid if it is below the log start offset.
  Timestamp append_time = 0;
  codec::Blob batches;

  void visit_fields(auto& f) {
    f(partition)(topic_id)(location)(previous_end)(previous_batch);
    f(previous_epoch)(append_time)(batches);
  }
};

// Cancels the earlier entries of `partition` for the segments that start below `end_offset`.
struct DiscardEntry {
  std::string partition;
  Offset end_offset;

  void visit_fields(auto& f) { f(partition)(end_offset); }
};

using WriteAheadEntry = std::variant<AppendEntry, DiscardEntry>;

// A file's name holds a random id, which changes when the file is recycled. So neither a block from an earlier use of
// the file nor a record's value can pass for a block.
using WriteAheadFileId = std::uint64_t;
[[nodiscard]] std::string format_write_ahead_file_name(WriteAheadFileId id);
[[nodiscard]] std::optional<WriteAheadFileId> parse_write_ahead_file_name(std::string_view name);

// Precedes the entries of a block, after the CRC-32C of the rest of the block and the size of the entries.
struct BlockHeader {
  static constexpr std::size_t size = 32;

  WriteAheadFileId file_id = 0;
  WriteAheadFileId previous_file_id = 0;  // The file of the previous block.
  std::uint64_t sequence = 0;             // Consecutive blocks have consecutive numbers.
};

// Writes `header` to the first BlockHeader::size bytes of `block`, and pads `block` with zeros.
void finish_block(Buffer& block, const BlockHeader& header);

struct WriteAheadContents {
  // The appends that were not discarded, in order, by partition. Adjacent appends to a segment are merged.
  std::map<std::string, std::vector<AppendEntry>> appends;
  std::vector<env::Path> paths;  // The files that have blocks, oldest first.
  std::vector<env::Path> spare_paths;
};

// Returns false for an append that the caller does not need, so that it is not held in memory. Null selects all.
using AppendFilter = std::function<bool(const AppendEntry&)>;

// Reads the write-ahead log in `directory`. An invalid last block is a torn write, and is ignored. Any other invalid or
// missing block fails with ErrorCode::corrupt_data.
[[nodiscard]] Result<WriteAheadContents> read_write_ahead_log(env::Disk& disk, const env::Path& directory,
                                                              const AppendFilter& filter = {});

}  // namespace mq::storage
