#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/types.h"

namespace mq::env {

using Path = std::string;

// An open file. It is thread-safe, and remains readable after it has been renamed or removed.
class File {
 public:
  virtual ~File() = default;

  // Reads fewer bytes than requested only at the end of the file.
  [[nodiscard]] virtual Result<std::size_t> read(std::uint64_t position, std::span<char> destination) = 0;
  // After a failure, any part of the bytes may have been written.
  [[nodiscard]] virtual Result<> write(std::uint64_t position, std::string_view bytes) = 0;
  [[nodiscard]] virtual Result<std::uint64_t> size() = 0;
  [[nodiscard]] virtual Result<> truncate(std::uint64_t size) = 0;
  // Preallocates zeros up to at least `size`, so that writes in that range cannot fail for lack of space.
  [[nodiscard]] virtual Result<> allocate(std::uint64_t size) = 0;
  // Makes the contents and size durable, but not the directory entry. After a failure, the state of the contents and
  // size is permanently unknown.
  [[nodiscard]] virtual Result<> sync() = 0;
  [[nodiscard]] virtual Result<Timestamp> get_modified_time() = 0;
  [[nodiscard]] virtual Result<> set_modified_time(Timestamp time) = 0;

  // Returns whether the file has no directory entry left, so that its data is lost when it is closed.
  [[nodiscard]] virtual bool is_unlinked() { return false; }

  // If the file is unlinked and has no other user, frees its blocks in steps. Freeing those of a large file at once, as
  // closing it does, can stall the syncs of all other files.
  virtual void release_blocks() {}

  // Starts asynchronous writeback, so that the syncs of several files overlap.
  virtual void start_writeback() {}
  // Returns whether the range is in memory, so that reading or sending it does not block on the disk.
  [[nodiscard]] virtual bool is_cached(std::uint64_t /*position*/, std::uint64_t /*size*/) { return true; }
  // Blocks until the range is in memory.
  virtual void prefetch_range(std::uint64_t /*position*/, std::uint64_t /*size*/) {}
  // Returns the descriptor for sendfile, or -1 for a simulated file.
  [[nodiscard]] virtual int get_descriptor() const { return -1; }
};

struct FileSlice {
  std::shared_ptr<File> file;
  std::uint64_t position = 0;
  std::size_t size = 0;
};

enum class OpenMode {
  read,
  write,    // Opens for reading and writing, and creates a missing file.
  replace,  // Like `write`, but truncates the file first.
  update,   // Opens for reading and writing, and never creates the file.
  direct,   // Like `write`, but writes bypass the page cache. Their positions and sizes must be multiples of 4 KiB.
  scan,     // Opens for reading, without adding pages to the page cache.
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;
};

struct DiskSpace {
  std::uint64_t total = 0;
  std::uint64_t available_bytes = 0;
};

// A thread-safe file system. A created, renamed or removed entry is durable once its directory is synced.
class Disk {
 public:
  virtual ~Disk() = default;

  [[nodiscard]] virtual Result<std::shared_ptr<File>> open(const Path& path, OpenMode mode) = 0;
  // Creates `path` and its parents with mode 0700. Succeeds if it exists.
  [[nodiscard]] virtual Result<> make_directory(const Path& path) = 0;
  // Returns the entries of `directory`, sorted by name.
  [[nodiscard]] virtual Result<std::vector<DirectoryEntry>> list_directory(const Path& directory) = 0;
  [[nodiscard]] virtual Result<> rename(const Path& old_path, const Path& new_path) = 0;
  // Removes a file, or a directory recursively. Succeeds if `path` is missing.
  [[nodiscard]] virtual Result<> remove(const Path& path) = 0;
  [[nodiscard]] virtual Result<> sync_directory(const Path& directory) = 0;
  // Makes all files and directory entries on the file systems of `paths` durable, including those of other programs.
  // Returns false after an error, or if a file system does not support this.
  [[nodiscard]] virtual bool sync_file_systems(const std::vector<Path>& paths) = 0;
  // Returns false if syncs have no effect.
  [[nodiscard]] virtual bool is_durable() const { return true; }
  [[nodiscard]] virtual Result<DiskSpace> get_disk_space(const Path& directory) = 0;
  // Returns an id that changes with each reboot, or 0 if unknown. An unchanged id means that no unsynced data was lost.
  [[nodiscard]] virtual std::uint64_t get_boot_id() { return 0; }
  // Copies the owner and the mode of `source_path` to `destination_path`.
  [[nodiscard]] virtual Result<> copy_permissions(const Path& /*source_path*/, const Path& /*destination_path*/) {
    return {};
  }

  [[nodiscard]] virtual Result<std::uint64_t> get_file_size(const Path& path);

  [[nodiscard]] Result<std::string> read_file(const Path& path);
  // Replaces the file atomically and durably.
  [[nodiscard]] Result<> replace_file(const Path& path, std::string_view contents);
};

[[nodiscard]] Path get_parent_path(const Path& path);

[[nodiscard]] Disk& get_system_disk();
// Returns a disk for temporary data, which is like get_system_disk() but skips every sync.
[[nodiscard]] Disk& get_scratch_disk();

}  // namespace mq::env
