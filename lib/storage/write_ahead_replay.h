#pragma once
#include "env/clock.h"
#include "storage/write_ahead_format.h"

namespace mq::storage {

// Reads the write-ahead log of `data_directory`, without the appends that a recovery point has made obsolete.
[[nodiscard]] Result<WriteAheadContents> read_pending_appends(env::Disk& disk, const env::Path& data_directory,
                                                              const AppendFilter& filter = {});

// Returns the batches of `append` that its segment in `log_directory` lacks: the suffix from the first batch that is
// absent or different.
[[nodiscard]] Result<std::string_view> find_missing_batches(env::Disk& disk, const env::Path& log_directory,
                                                            const AppendEntry& append);

// A log whose directory lacks records that had been synced.
struct IncompleteLog {
  std::string partition;
  Uuid topic_id;
  Offset expected_end_offset;
};

// Writes the appends in the write-ahead log of `data_directory` to their segments, syncs those, and removes the files
// of the write-ahead log. Must be called before any log is opened, and may be repeated after a failure.
//
// An append that does not continue its log, because the operator has removed or replaced the log's directory, is not
// written. Its batches are kept in a *.damaged directory, and its log is returned.
[[nodiscard]] Result<std::vector<IncompleteLog>> replay_write_ahead_log(env::Disk& disk, env::Clock& clock,
                                                                        const env::Path& data_directory);

}  // namespace mq::storage
