#pragma once
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "env/disk.h"

namespace mq::storage {

// Keeps a bounded number of files open, and evicts the file that was opened first. Thread-safe.
class FileCache {
 public:
  FileCache(env::Disk& disk, std::size_t max_open_files) : disk_(disk), max_open_files_(max_open_files) {}

  [[nodiscard]] env::Disk& get_disk() const { return disk_; }
  [[nodiscard]] Result<std::shared_ptr<env::File>> open(const env::Path& path, env::OpenMode mode);
  // The file is closed when its last other reference is dropped.
  void release_file(const env::File& file);
  [[nodiscard]] std::size_t size() const;

 private:
  using Files = std::list<std::shared_ptr<env::File>>;

  env::Disk& disk_;
  std::size_t max_open_files_;
  mutable std::mutex mutex_;
  Files files_;
  std::unordered_map<const env::File*, Files::iterator> entries_;
};

// A file that is opened on demand. Access to an open file takes no lock.
class CachedFile {
 public:
  CachedFile(FileCache& cache, env::Path path) : cache_(cache), path_(std::move(path)) {}
  CachedFile(const CachedFile&) = delete;
  ~CachedFile() { release_file(); }

  [[nodiscard]] const env::Path& get_path() const { return path_; }
  [[nodiscard]] env::Disk& get_disk() const { return cache_.get_disk(); }
  [[nodiscard]] const std::weak_ptr<env::File>& get_open_file() const { return file_; }

  [[nodiscard]] Result<std::shared_ptr<env::File>> open_file(env::OpenMode mode = env::OpenMode::write) {
    if (auto file = file_.lock()) return file;
    auto file = cache_.open(path_, mode);
    if (file) file_ = *file;
    return file;
  }
  void release_file() {
    if (const auto file = file_.lock()) cache_.release_file(*file);
  }

 private:
  FileCache& cache_;
  env::Path path_;
  std::weak_ptr<env::File> file_;
};

}  // namespace mq::storage
