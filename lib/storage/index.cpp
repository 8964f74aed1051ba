#include "storage/index.h"

#include "base/text.h"
#include "storage/checkpoint.h"

namespace mq::storage {

Result<> FileWrite::execute_write(env::Disk& disk) const {
  const auto file = MQ_TRY(disk.open(path, env::OpenMode::write));
  if (!bytes.empty()) MQ_TRY(file->write(position, bytes));
  return truncates_file ? file->truncate(position + bytes.size()) : Result<>{};
}

Result<> IndexFile::create_file() {
  MQ_TRY(file_.get_disk().open(file_.get_path(), env::OpenMode::replace));
  file_exists_ = true;
  return {};
}

Result<bool> IndexFile::load_file(std::uint64_t size) {
  const auto file = file_.get_disk().open(file_.get_path(), env::OpenMode::read);
  if (get_error_code(file) == ErrorCode::not_found) return false;
  const std::uint64_t file_size = MQ_TRY(MQ_TRY(file)->size());
  file_exists_ = true;
  stored_bytes_ = std::min(size, file_size);
  needs_truncation_ = file_size > stored_bytes_;
  return size == SegmentSizes::entire_file || size <= file_size;
}

void IndexFile::truncate_to_size(std::uint64_t size) {
  needs_truncation_ = file_exists_ = exists();  // A cancelled task may have written the pending entries.
  pending_entries_.resize(size - std::min(size, stored_bytes_));
  stored_bytes_ = std::min(size, stored_bytes_);
}

void IndexFile::plan_write(std::vector<FileWrite>& file_writes) const {
  if (has_pending_changes())
    file_writes.push_back({file_.get_path(), stored_bytes_, pending_entries_, needs_truncation_});
}

void IndexFile::mark_written(std::uint64_t size) {
  file_exists_ = file_exists_ || size > 0;
  pending_entries_.erase(0, size - stored_bytes_);
  if (pending_entries_.empty()) pending_entries_.shrink_to_fit();
  stored_bytes_ = size;
  needs_truncation_ = false;
}

Result<> IndexFile::read_bytes(std::uint64_t position, std::span<char> buffer) {
  const std::size_t file_byte_count = std::min(buffer.size(), stored_bytes_ - std::min(stored_bytes_, position));
  if (file_byte_count > 0 &&
      MQ_TRY(MQ_TRY(file_.open_file())->read(position, buffer.first(file_byte_count))) < file_byte_count) {
    return make_error(ErrorCode::corrupt_data, "{} was truncated by another process", quote(file_.get_path()));
  }
  if (file_byte_count < buffer.size()) {
    pending_entries_.copy(buffer.data() + file_byte_count, buffer.size() - file_byte_count,
                          position + file_byte_count - stored_bytes_);
  }
  return {};
}

}  // namespace mq::storage
