#pragma once
#include <atomic>
#include <deque>
#include <mutex>

#include "env/clock.h"
#include "storage/write_ahead_format.h"

namespace mq::storage {

// The files of the write-ahead log: the live files, whose blocks a replay would read, and spare files. Overwriting a
// spare file changes no metadata, so its syncs are cheaper than those of a growing file.
//
// Calls of write_block() and seal_active_file() must not overlap. All other calls are thread-safe.
class WriteAheadFiles {
 public:
  static constexpr std::size_t max_file_count = 16;

  WriteAheadFiles(env::Disk& disk, env::Clock& clock, env::Path directory, std::uint64_t file_size)
      : disk_(disk), clock_(clock), directory_(std::move(directory)), file_size_(file_size) {}

  // Writes and syncs `block`, which starts with space for its header. After a failure, no block may be written until
  // all live files have been recycled.
  [[nodiscard]] Result<> write_block(Buffer& block, std::uint64_t sequence);
  // The next block starts another file.
  void seal_active_file();
  [[nodiscard]] std::size_t get_live_file_count() const { return live_file_count_; }
  // Returns the sequence number of the last block in a sealed file, or 0 if there is none.
  [[nodiscard]] std::uint64_t get_sealed_sequence() const;

  // Durably invalidates the sealed files whose blocks are numbered up to `sequence`, and makes them spare files.
  [[nodiscard]] Result<> recycle_files(std::uint64_t sequence);
  [[nodiscard]] bool needs_spare_file() const;
  [[nodiscard]] Result<> create_spare_file();
  [[nodiscard]] Result<> remove_spare_files();

 private:
  struct LiveFile {
    WriteAheadFileId id = 0;
    std::uint64_t last_sequence = 0;
  };

  [[nodiscard]] env::Path get_path(WriteAheadFileId id) const {
    return directory_ + '/' + format_write_ahead_file_name(id);
  }
  [[nodiscard]] bool needs_next_file(std::size_t block_size) const;
  [[nodiscard]] Result<> activate_next_file();
  [[nodiscard]] std::optional<WriteAheadFileId> take_spare_file();
  void add_spare_file(WriteAheadFileId id);

  env::Disk& disk_;
  env::Clock& clock_;
  const env::Path directory_;
  const std::uint64_t file_size_;

  std::shared_ptr<env::File> active_file_;
  LiveFile active_;
  std::uint64_t active_size_ = 0;
  bool is_active_file_growing_ = false;
  WriteAheadFileId previous_file_id_ = 0;

  std::mutex recycle_mutex_;  // Files must be invalidated oldest first.
  mutable std::mutex mutex_;
  std::deque<LiveFile> sealed_files_;
  std::vector<WriteAheadFileId> spare_files_;
  std::atomic<std::size_t> live_file_count_ = 0;
  std::atomic<std::size_t> spare_file_count_ = 0;
  std::atomic<std::uint64_t> written_bytes_ = 0;  // Since the spare files were last removed.
};

}  // namespace mq::storage
