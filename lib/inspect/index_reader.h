#pragma once
#include <algorithm>
#include <optional>

#include "inspect/partition.h"

namespace mq::inspect {

// Reads an index file in order, in bounded memory. Reading stops where the zero padding begins. A missing file has no
// entries.
template <class Entry>
class IndexReader {
 public:
  [[nodiscard]] static Result<IndexReader> open(env::Disk& disk, env::Path path, Offset base_offset) {
    IndexReader reader;
    reader.path_ = std::move(path);
    reader.base_offset_ = std::max(base_offset, Offset(0));
    const auto file = disk.open(reader.path_, env::OpenMode::read);
    if (get_error_code(file) == ErrorCode::not_found) return reader;
    reader.file_ = MQ_TRY(file);
    reader.size_ = MQ_TRY(reader.file_->size());
    MQ_TRY(reader.find_padding());
    MQ_TRY(reader.load_entry());
    return reader;
  }

  [[nodiscard]] const env::Path& get_path() const { return path_; }
  [[nodiscard]] bool has_file() const { return file_ != nullptr; }
  [[nodiscard]] std::uint64_t get_size() const { return size_; }
  // Returns the position at which the padding or a partial entry starts.
  [[nodiscard]] std::uint64_t get_entries_end() const { return entries_end_; }
  [[nodiscard]] bool is_padded() const { return size_ >= entries_end_ + Entry::size; }
  [[nodiscard]] bool has_partial_entry() const { return has_partial_entry_; }
  [[nodiscard]] Finding make_partial_entry_finding() const {
    return {Severity::index, path_, entries_end_,
            fmt::format("expected an entry of {} bytes, found only {}", Entry::size, size_ - entries_end_)};
  }

  // These accessors return the current entry and its position in the file.
  [[nodiscard]] const std::optional<Entry>& get_entry() const { return entry_; }
  [[nodiscard]] std::uint64_t get_position() const { return position_; }
  [[nodiscard]] Result<> advance_entry() {
    position_ += Entry::size;
    return load_entry();
  }

  // Moves to the last entry for which `is_before_target` is true, by binary search. Returns false if there is no such
  // entry.
  [[nodiscard]] Result<bool> seek_last_entry(auto is_before_target) {
    std::uint64_t low_index = 0;
    for (std::uint64_t high_index = entries_end_ / Entry::size; low_index < high_index;) {
      const std::uint64_t middle_index = low_index + (high_index - low_index) / 2;
      position_ = middle_index * Entry::size;
      MQ_TRY(load_entry());
      entry_&& is_before_target(*entry_) ? low_index = middle_index + 1 : high_index = middle_index;
    }
    position_ = low_index == 0 ? entries_end_ : (low_index - 1) * Entry::size;
    MQ_TRY(load_entry());
    return entry_.has_value();
  }

 private:
  static constexpr std::size_t page_size = 2048 * Entry::size;

  [[nodiscard]] Result<> read_page(std::uint64_t file_position) {
    page_.resize(std::min<std::uint64_t>(page_size, size_ - file_position));
    page_.resize(MQ_TRY(file_->read(page_start_ = file_position, page_)));
    return {};
  }

  [[nodiscard]] Result<> find_padding() {
    static constexpr char zeros[page_size] = {};
    std::uint64_t used_size = 0;
    for (std::uint64_t page_count = (size_ + page_size - 1) / page_size; page_count > 0 && used_size == 0;
         --page_count) {
      MQ_TRY(read_page((page_count - 1) * page_size));
      if (std::memcmp(page_.data(), zeros, page_.size()) != 0)
        used_size = page_start_ + page_.find_last_not_of('\0') + 1;
    }
    entries_end_ = (used_size + Entry::size - 1) / Entry::size * Entry::size;
    has_partial_entry_ = entries_end_ > size_;
    if (has_partial_entry_) entries_end_ -= Entry::size;
    return {};
  }

  [[nodiscard]] Result<> load_entry() {
    entry_.reset();
    if (position_ >= entries_end_) return {};
    if (position_ < page_start_ || position_ >= page_start_ + page_.size())
      MQ_TRY(read_page(position_ / page_size * page_size));
    if (position_ + Entry::size <= page_start_ + page_.size())
      entry_ = Entry::parse(&page_[position_ - page_start_], base_offset_);
    return {};
  }

  env::Path path_;
  std::shared_ptr<env::File> file_;
  Offset base_offset_;
  std::uint64_t size_ = 0;
  std::uint64_t entries_end_ = 0;
  bool has_partial_entry_ = false;
  std::uint64_t position_ = 0;
  std::optional<Entry> entry_;
  std::string page_;
  std::uint64_t page_start_ = 0;
};

}  // namespace mq::inspect
