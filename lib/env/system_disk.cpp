#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/text.h"
#include "env/descriptor.h"
#include "env/nonblocking_read_scope.h"

namespace mq::env {
namespace {

enum class SyncMode { enabled, disabled };

bool is_descriptor_exhaustion(int cause) { return cause == EMFILE || cause == ENFILE; }

// Descriptor exhaustion is reported as disk_full: no data is lost, and a retry may succeed.
std::unexpected<Error> make_disk_error(int cause, std::string_view action, const Path& path) {
  auto error = make_system_error(cause, action, quote(path));
  if (is_descriptor_exhaustion(cause)) error.error().code = ErrorCode::disk_full;
  return error;
}

Result<> check_status(int status, std::string_view action, const Path& path) {
  if (status == 0) return {};
  return make_disk_error(errno, action, path);
}

constexpr std::uint64_t page_size = 4096;

// Returns whether every page of the range is in the page cache or is being read into it. Returns null before Linux 6.5.
std::optional<bool> are_pages_cached(int descriptor, std::uint64_t position, std::uint64_t size) {
  // The syscall number is the same on every architecture. Older headers lack it.
  constexpr long cachestat_number = 451;
  static std::atomic<bool> is_supported = true;
  if (!is_supported.load(std::memory_order_relaxed)) return std::nullopt;
  const std::uint64_t range[] = {position, size};
  std::uint64_t page_counts[5] = {};  // Element 0 is the number of cached pages.
  if (syscall(cachestat_number, descriptor, range, page_counts, 0) != 0) {
    is_supported = false;
    return std::nullopt;
  }
  const auto system_page_size = static_cast<std::uint64_t>(getpagesize());
  return page_counts[0] > (position + size - 1) / system_page_size - position / system_page_size;
}

bool sync_file_system(int descriptor) {
  // FUSE and some network file systems accept syncfs without making anything durable.
  constexpr std::array<std::uint64_t, 3> supported_types{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC};
  struct statfs status{};
  // Without a journal, ext4 writes some metadata after its flush of the disk's cache. The fsync flushes it again.
  return fstatfs(descriptor, &status) == 0 && std::ranges::contains(supported_types, status.f_type) &&
         syncfs(descriptor) == 0 && fsync(descriptor) == 0;
}

int get_open_flags(OpenMode mode) {
  if (mode == OpenMode::read || mode == OpenMode::scan) return O_RDONLY;
  if (mode == OpenMode::update) return O_RDWR;
  return O_RDWR | O_CREAT | (mode == OpenMode::replace ? O_TRUNC : 0);
}

// Opens an existing file. Fails with EAGAIN if the lookup of `path` would read from the disk.
Descriptor open_cached_path(const Path& path, OpenMode mode) {
  open_how options{.flags = static_cast<std::uint64_t>((get_open_flags(mode) & O_ACCMODE) | O_CLOEXEC),
                   .resolve = RESOLVE_CACHED};
  return Descriptor(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &options, sizeof options)));
}

class SystemFile final : public File, public std::enable_shared_from_this<SystemFile> {
 public:
  SystemFile(Descriptor descriptor, Path path, SyncMode sync_mode, OpenMode mode)
      : descriptor_(std::move(descriptor)),
        path_(std::move(path)),
        sync_mode_(sync_mode),
        is_scan_(mode == OpenMode::scan),
        requires_original_path_(mode == OpenMode::direct),
        // If the file system rejects O_DIRECT, writes go through the page cache.
        is_direct_(mode == OpenMode::direct && fcntl(descriptor_.get(), F_SETFL, O_DIRECT) == 0) {
    if (is_scan_) posix_fadvise(descriptor_.get(), 0, 0, POSIX_FADV_RANDOM);  // Disables readahead.
  }

  Result<std::size_t> read(std::uint64_t position, std::span<char> destination) override {
    const bool should_evict = is_scan_ && !is_cached(position, destination.size());
    std::size_t bytes_read = 0;
    while (bytes_read < destination.size()) {
      const std::span<char> remaining_buffer = destination.subspan(bytes_read);
      ssize_t count = NonblockingReadScope::is_active() ? read_cached(position + bytes_read, remaining_buffer) : 0;
      if (count < 0 && errno == EAGAIN)
        return NonblockingReadScope::defer_read({shared_from_this(), position, destination.size()});
      // Some file systems do not support RWF_NOWAIT.
      if (count <= 0)
        count = pread(get_descriptor(), remaining_buffer.data(), remaining_buffer.size(), position + bytes_read);
      if (count == 0) break;
      if (count < 0) MQ_TRY(check_status(-1, "read", path_));
      bytes_read += count;
    }
    if (should_evict) {
      // The kernel keeps pages that the range covers only in part.
      const std::uint64_t start = position / page_size * page_size;
      posix_fadvise(get_descriptor(), start, position + destination.size() + page_size - 1 - start,
                    POSIX_FADV_DONTNEED);
    }
    return bytes_read;
  }

  Result<> write(std::uint64_t position, std::string_view bytes) override {
    std::unique_ptr<char[]> storage;
    if (is_direct_) {
      // O_DIRECT requires aligned memory.
      storage = std::make_unique_for_overwrite<char[]>(bytes.size() + page_size);
      char* const aligned_bytes = storage.get() + -reinterpret_cast<std::uintptr_t>(storage.get()) % page_size;
      bytes = {aligned_bytes, bytes.copy(aligned_bytes, bytes.size())};
    }
    for (std::size_t bytes_written = 0; bytes_written < bytes.size();) {
      const ssize_t count = pwrite(get_descriptor(), bytes.data() + bytes_written, bytes.size() - bytes_written,
                                   position + bytes_written);
      if (count < 0) return check_status(-1, "write", path_);
      bytes_written += count;
    }
    return {};
  }

  Result<std::uint64_t> size() override { return MQ_TRY(get_status()).st_size; }
  Result<> truncate(std::uint64_t size) override {
    return check_status(ftruncate(get_descriptor(), size), "truncate", path_);
  }

  Result<> allocate(std::uint64_t size) override {
    errno = posix_fallocate(get_descriptor(), 0, size);
    return check_status(errno, "reserve space for", path_);
  }

  Result<> sync() override {
    return check_status(sync_mode_ == SyncMode::enabled ? fdatasync(get_descriptor()) : 0, "sync", path_);
  }

  Result<Timestamp> get_modified_time() override {
    const timespec time = MQ_TRY(get_status()).st_mtim;
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  }

  Result<> set_modified_time(Timestamp time) override {
    const timespec times[] = {{0, UTIME_OMIT}, {time / 1000, time % 1000 * 1'000'000}};
    return check_status(futimens(get_descriptor(), times), "set the modification time of", path_);
  }

  // Unlike fstat, this requests no timestamps, which would make the next write update the inode.
  bool is_unlinked() override {
    struct statx status{};
    if (statx(get_descriptor(), "", AT_EMPTY_PATH, STATX_NLINK | STATX_INO, &status) != 0) return false;
    if (status.stx_nlink == 0 || !requires_original_path_) return status.stx_nlink == 0;
    struct statx path_status{};
    if (statx(AT_FDCWD, path_.c_str(), 0, STATX_INO, &path_status) != 0) return errno == ENOENT || errno == ENOTDIR;
    return path_status.stx_ino != status.stx_ino;
  }

  void release_blocks() override {
    constexpr std::uint64_t step_bytes = 16 << 20;
    const std::uint64_t step_count = size().value_or(0) / step_bytes;
    if (step_count == 0 || !is_unlinked()) return;
    // A write lease is granted only to the sole user of a file. SIGURG, unlike the default signal, is ignored.
    if (fcntl(get_descriptor(), F_SETSIG, SIGURG) != 0 || fcntl(get_descriptor(), F_SETLEASE, F_WRLCK) != 0) return;
    fcntl(get_descriptor(), F_SETLEASE, F_UNLCK);
    for (std::uint64_t step = step_count; step > 0 && truncate(step * step_bytes);) --step;
  }

  void start_writeback() override {
    if (sync_mode_ == SyncMode::enabled) sync_file_range(get_descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  bool is_cached(std::uint64_t position, std::uint64_t size) override {
    if (size == 0) return true;
    const std::uint64_t last_position = position + size - 1;
    if (last_position / page_size == position / page_size) return is_byte_cached(position);
    // The probes also detect pages whose read has not completed.
    return are_pages_cached(get_descriptor(), position, size).value_or(true) && is_byte_cached(position) &&
           is_byte_cached(last_position);
  }

  void prefetch_range(std::uint64_t position, std::uint64_t size) override {
    if (size == 0) return;
    constexpr std::uint64_t stride = 128 << 10;  // The kernel's minimum readahead size.
    const auto start_readahead = [&](std::uint64_t start_position, std::uint64_t count) {
      for (std::uint64_t offset = 0; offset < count; offset += stride)
        readahead(get_descriptor(), start_position + offset, std::min(stride, count - offset));
    };
    // A large read indicates a lagging consumer, so the following bytes are prefetched while this range is sent.
    constexpr std::uint64_t max_readahead_bytes = 8 << 20;
    start_readahead(position, size < stride ? size : size + std::min(4 * size, max_readahead_bytes));
    char byte = 0;
    for (std::uint64_t offset = 0; offset < size + stride; offset += stride) {
      std::ignore = read(position + std::min(offset, size - 1), {&byte, 1});
    }
  }

  int get_descriptor() const override { return descriptor_.get(); }

 private:
  Result<struct stat> get_status() const {
    struct stat status{};
    MQ_TRY(check_status(fstat(get_descriptor(), &status), "examine", path_));
    return status;
  }

  ssize_t read_cached(std::uint64_t position, std::span<char> destination) const {
    const iovec io_vector{destination.data(), destination.size()};
    return preadv2(get_descriptor(), &io_vector, 1, position, RWF_NOWAIT);
  }

  bool is_byte_cached(std::uint64_t position) const {
    char byte = 0;
    return read_cached(position, {&byte, 1}) >= 0 || errno != EAGAIN;
  }

  Descriptor descriptor_;
  Path path_;
  SyncMode sync_mode_;
  bool is_scan_;
  bool requires_original_path_;  // The file counts as unlinked once `path_` no longer names it.
  bool is_direct_;
};

class SystemDisk final : public Disk {
 public:
  explicit SystemDisk(SyncMode sync_mode) : sync_mode_(sync_mode) {}

  Result<std::shared_ptr<File>> open(const Path& path, OpenMode mode) override {
    Descriptor descriptor;
    if (NonblockingReadScope::is_active() && mode != OpenMode::replace) {
      descriptor = open_cached_path(path, mode);
      if (!descriptor && errno == EAGAIN)
        return NonblockingReadScope::defer_read({}, [this, path] { std::ignore = open(path, OpenMode::read); });
    }
    if (!descriptor) descriptor = Descriptor(::open(path.c_str(), get_open_flags(mode) | O_CLOEXEC, 0600));
    if (!descriptor) MQ_TRY(check_status(-1, "open", path));
    return std::make_shared<SystemFile>(std::move(descriptor), path, sync_mode_, mode);
  }

  Result<std::uint64_t> get_file_size(const Path& path) override {
    struct statx status{};
    MQ_TRY(check_status(statx(AT_FDCWD, path.c_str(), 0, STATX_SIZE, &status), "examine", path));
    return status.stx_size;
  }

  Result<> make_directory(const Path& path) override {
    if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return {};
    if (errno != ENOENT || get_parent_path(path) == path) return check_status(-1, "create the directory", path);
    MQ_TRY(make_directory(get_parent_path(path)));
    return check_status(mkdir(path.c_str(), 0700) == 0 || errno == EEXIST ? 0 : -1, "create the directory", path);
  }

  Result<std::vector<DirectoryEntry>> list_directory(const Path& directory) override {
    std::vector<DirectoryEntry> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator iterator(directory, error), end; !error && iterator != end;
         iterator.increment(error)) {
      std::error_code entry_error;
      entries.push_back({iterator->path().filename(), iterator->is_directory(entry_error)});
    }
    if (error) return make_disk_error(error.value(), "list", directory);
    std::ranges::sort(entries, {}, &DirectoryEntry::name);
    return entries;
  }

  Result<> rename(const Path& old_path, const Path& new_path) override {
    return check_status(::rename(old_path.c_str(), new_path.c_str()), "rename", old_path);
  }

  Result<> remove(const Path& path) override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error) return make_disk_error(error.value(), "remove", path);
    return {};
  }

  Result<> sync_directory(const Path& directory) override {
    if (sync_mode_ == SyncMode::disabled) return {};
    const Descriptor descriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!descriptor && is_descriptor_exhaustion(errno)) {
      ::sync();  // sync() is slow, but it needs no descriptor, and a failed sync would take a log offline.
      return {};
    }
    return check_status(descriptor ? fsync(descriptor.get()) : -1, "sync", directory);
  }

  bool sync_file_systems(const std::vector<Path>& paths) override {
    if (sync_mode_ == SyncMode::disabled) return true;
    const std::lock_guard lock(file_systems_mutex_);
    std::set<dev_t> devices;
    for (const Path& path : paths) {
      struct stat status{};
      if (stat(path.c_str(), &status) != 0) return false;
      if (!devices.insert(status.st_dev).second || file_systems_[status.st_dev]) continue;
      file_systems_[status.st_dev] = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    }
    return std::ranges::all_of(devices, [&](dev_t device) { return sync_file_system(file_systems_[device].get()); });
  }

  bool is_durable() const override { return sync_mode_ == SyncMode::enabled; }

  Result<DiskSpace> get_disk_space(const Path& directory) override {
    struct statvfs status{};
    MQ_TRY(check_status(statvfs(directory.c_str(), &status), "measure", directory));
    return DiskSpace{status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
  }

  Result<> copy_permissions(const Path& source_path, const Path& destination_path) override {
    struct stat source_status{};
    MQ_TRY(check_status(stat(source_path.c_str(), &source_status), "examine", source_path));
    MQ_TRY(check_status(chown(destination_path.c_str(), source_status.st_uid, source_status.st_gid), "set the owner of",
                        destination_path));
    return check_status(chmod(destination_path.c_str(), source_status.st_mode & 07777), "set the mode of",
                        destination_path);
  }

  std::uint64_t get_boot_id() override {
    static const std::uint64_t id = [this]() -> std::uint64_t {
      std::string text(36, '\0');
      const auto file = open("/proc/sys/kernel/random/boot_id", OpenMode::read);
      return file && (*file)->read(0, text) == text.size() ? std::hash<std::string>{}(text) : 0;
    }();
    return id;
  }

 private:
  SyncMode sync_mode_;
  std::mutex file_systems_mutex_;
  // These stay open, because syncfs reports the write errors since its descriptor was opened.
  std::map<dev_t, Descriptor> file_systems_;
};

}  // namespace

Disk& get_system_disk() {
  static SystemDisk disk(SyncMode::enabled);
  return disk;
}

Disk& get_scratch_disk() {
  static SystemDisk disk(SyncMode::disabled);
  return disk;
}

}  // namespace mq::env
