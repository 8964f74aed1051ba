#include "storage/file_cache.h"

namespace mq::storage {

Result<std::shared_ptr<env::File>> FileCache::open(const env::Path& path, env::OpenMode mode) {
  auto file = MQ_TRY(disk_.open(path, mode));
  Files evicted_files;  // Closed after the lock is released.
  const std::lock_guard lock(mutex_);
  entries_[file.get()] = files_.insert(files_.end(), file);
  if (files_.size() > max_open_files_) {
    entries_.erase(files_.front().get());
    evicted_files.splice(evicted_files.end(), files_, files_.begin());
  }
  return file;
}

void FileCache::release_file(const env::File& file) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.extract(&file)) files_.erase(entry.mapped());
}

std::size_t FileCache::size() const {
  const std::lock_guard lock(mutex_);
  return files_.size();
}

}  // namespace mq::storage
