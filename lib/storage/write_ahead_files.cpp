#include "storage/write_ahead_files.h"

#include "base/text.h"

namespace mq::storage {
namespace {

// A sync waits for the writes that are queued in the disk, so a spare file is filled in steps.
constexpr std::uint64_t fill_step_bytes = 256 << 10;
// A broker gets a spare file once it has written more than this fraction of a file.
constexpr std::uint64_t spare_file_threshold_divisor = 16;

}  // namespace

bool WriteAheadFiles::needs_next_file(std::size_t block_size) const {
  if (!active_file_) return true;
  if (is_active_file_growing_ && spare_file_count_ > 0) return true;
  // Only discard entries are accepted while all files are live. They extend the last file.
  return active_size_ + block_size > file_size_ && live_file_count_ < max_file_count;
}

Result<> WriteAheadFiles::write_block(Buffer& block, std::uint64_t sequence) {
  if (needs_next_file(block.size())) MQ_TRY(activate_next_file());
  finish_block(block, {active_.id, std::exchange(previous_file_id_, active_.id), active_.last_sequence = sequence});
  MQ_TRY(active_file_->write(active_size_, block.view()));
  active_size_ += block.size();
  written_bytes_ += block.size();
  MQ_TRY(active_file_->sync());
  if (!active_file_->is_unlinked()) return {};
  return make_error(ErrorCode::not_found, "{} was removed, moved or replaced", quote(get_path(active_.id)));
}

Result<> WriteAheadFiles::activate_next_file() {
  seal_active_file();
  const std::optional<WriteAheadFileId> spare_id = take_spare_file();
  active_ = {spare_id ? *spare_id : clock_.generate_random(), active_.last_sequence};
  // If the directory was removed, the marker returns once a checkpoint has made all earlier blocks obsolete.
  const bool restores_marker = !spare_id && previous_file_id_ != 0 && live_file_count_ == 0 &&
                               get_error_code(disk_.list_directory(directory_)) == ErrorCode::not_found;
  if (!spare_id) MQ_TRY(disk_.make_directory(directory_));
  if (restores_marker)
    MQ_TRY(disk_.open(get_write_ahead_marker_path(env::get_parent_path(directory_)), env::OpenMode::write));
  active_file_ = MQ_TRY(disk_.open(get_path(active_.id), env::OpenMode::direct));
  ++live_file_count_;
  active_size_ = 0;
  is_active_file_growing_ = MQ_TRY(active_file_->size()) == 0;
  if (!is_active_file_growing_) return {};
  MQ_TRY(disk_.sync_directory(directory_));
  return disk_.sync_directory(env::get_parent_path(directory_));
}

void WriteAheadFiles::seal_active_file() {
  if (!std::exchange(active_file_, nullptr)) return;
  const std::lock_guard lock(mutex_);
  sealed_files_.push_back(active_);
}

std::uint64_t WriteAheadFiles::get_sealed_sequence() const {
  const std::lock_guard lock(mutex_);
  return sealed_files_.empty() ? 0 : sealed_files_.back().last_sequence;
}

std::optional<WriteAheadFileId> WriteAheadFiles::take_spare_file() {
  const std::lock_guard lock(mutex_);
  if (spare_files_.empty()) return std::nullopt;
  const WriteAheadFileId id = spare_files_.back();
  spare_files_.pop_back();
  --spare_file_count_;
  return id;
}

void WriteAheadFiles::add_spare_file(WriteAheadFileId id) {
  const std::lock_guard lock(mutex_);
  spare_files_.push_back(id);
  ++spare_file_count_;
}

// An append that outlived its discard entry would be replayed, so each file is durably invalid before the next.
Result<> WriteAheadFiles::recycle_files(std::uint64_t sequence) {
  const std::lock_guard recycle_lock(recycle_mutex_);
  for (std::unique_lock lock(mutex_); !sealed_files_.empty() && sealed_files_.front().last_sequence <= sequence;
       lock.lock()) {
    const env::Path path = get_path(sealed_files_.front().id);
    lock.unlock();
    const WriteAheadFileId new_id = clock_.generate_random();
    // A rename can fail for lack of space, but a removal cannot.
    const bool is_reusable = disk_.get_file_size(path).value_or(0) >= file_size_ / 2 &&
                             live_file_count_ + spare_file_count_ <= max_file_count &&
                             disk_.rename(path, get_path(new_id)).has_value();
    if (!is_reusable) MQ_TRY(disk_.remove(path));
    if (const auto result = disk_.sync_directory(directory_); get_error_code(result) != ErrorCode::not_found)
      MQ_TRY(result);
    if (is_reusable) add_spare_file(new_id);
    --live_file_count_;
    const std::lock_guard pop_lock(mutex_);
    sealed_files_.pop_front();
  }
  return {};
}

bool WriteAheadFiles::needs_spare_file() const {
  // While the spare file is being filled, the active file may be replaced by a growing file.
  return spare_file_count_ == 0 && live_file_count_ + 2 <= max_file_count &&
         written_bytes_ > file_size_ / spare_file_threshold_divisor;
}

Result<> WriteAheadFiles::create_spare_file() {
  const WriteAheadFileId id = clock_.generate_random();
  const auto fill_result = [&]() -> Result<> {
    if (const std::uint64_t available_bytes = MQ_TRY(disk_.get_disk_space(directory_)).available_bytes;
        available_bytes < file_size_ * max_file_count) {
      return make_error(ErrorCode::disk_full, "the disk of {} has only {} bytes available", quote(directory_),
                        available_bytes);
    }
    const auto file = MQ_TRY(disk_.open(get_path(id), env::OpenMode::direct));
    MQ_TRY(file->allocate(file_size_));
    const std::string zeros(std::min(fill_step_bytes, file_size_), '\0');
    for (std::uint64_t position = 0; position < file_size_; position += zeros.size())
      MQ_TRY(file->write(position, std::string_view(zeros).substr(0, file_size_ - position)));
    MQ_TRY(file->sync());
    return disk_.sync_directory(directory_);
  }();
  if (fill_result) {
    add_spare_file(id);
  } else {
    written_bytes_ = 0;  // Delays the next attempt.
    std::ignore = disk_.remove(get_path(id));
  }
  return fill_result;
}

Result<> WriteAheadFiles::remove_spare_files() {
  written_bytes_ = 0;
  while (const auto id = take_spare_file()) MQ_TRY(disk_.remove(get_path(*id)));
  return {};
}

}  // namespace mq::storage
