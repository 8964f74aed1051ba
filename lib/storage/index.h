#pragma once
#include <algorithm>
#include <string>
#include <vector>

#include "record/batch.h"
#include "storage/file_cache.h"
#include "storage/format.h"

namespace mq::storage {

// Selects the batches of a segment that get index entries, by Kafka's rules, and encodes those entries.
struct Indexer {
  Offset base;
  std::uint64_t indexed_position = 0;
  Timestamp indexed_timestamp = -1;
  TimeEntry max_time_entry;

  void update_max_timestamp(record::Batch batch) {
    // A batch that compaction has emptied keeps a timestamp that no record has.
    if (batch.get_max_timestamp() > max_time_entry.timestamp && batch.get_record_count() > 0) {
      max_time_entry = {batch.get_max_timestamp(), batch.get_last_offset()};
    }
  }
  void add_batch(record::Batch batch, std::uint64_t position, std::uint64_t interval, std::string& offsets,
                 std::string& time_entries) {
    update_max_timestamp(batch);
    if (position - indexed_position <= interval) return;
    indexed_position = position;
    OffsetEntry{batch.get_last_offset(), static_cast<std::uint32_t>(position)}.append_to(offsets, base);
    append_max_time_entry(time_entries);
  }
  // Must also be called when the segment is closed.
  void append_max_time_entry(std::string& time_entries) {
    if (max_time_entry.timestamp <= indexed_timestamp) return;
    indexed_timestamp = max_time_entry.timestamp;
    max_time_entry.append_to(time_entries, base);
  }
};

// A file write that is executed without the log's lock.
struct FileWrite {
  env::Path path;
  std::uint64_t position = 0;
  std::string bytes;
  bool truncates_file = false;

  [[nodiscard]] Result<> execute_write(env::Disk& disk) const;
};

// An index file: a prefix on disk, followed by pending entries in memory.
class IndexFile {
 public:
  IndexFile(FileCache& cache, env::Path path) : file_(cache, std::move(path)) {}

  [[nodiscard]] CachedFile& get_file() { return file_; }
  [[nodiscard]] std::string& get_pending_entries() { return pending_entries_; }
  [[nodiscard]] std::uint64_t get_size_bytes() const { return stored_bytes_ + pending_entries_.size(); }
  // Returns true if the file exists or has pending entries.
  [[nodiscard]] bool exists() const { return file_exists_ || !pending_entries_.empty(); }
  [[nodiscard]] bool has_pending_changes() const { return needs_truncation_ || !pending_entries_.empty(); }

  [[nodiscard]] Result<> create_file();
  // Uses the first `size` bytes of the file, or the entire file. Returns false if the file is missing or shorter.
  [[nodiscard]] Result<bool> load_file(std::uint64_t size);
  // The file is truncated by the next write.
  void truncate_to_size(std::uint64_t size);
  void replace_entries(std::string entries) {
    file_exists_ = true;
    truncate_to_size(0);
    pending_entries_ = std::move(entries);
  }

  // Adds the write that brings the file up to date. Afterwards, pass the current get_size_bytes() to mark_written().
  void plan_write(std::vector<FileWrite>& file_writes) const;
  void mark_written(std::uint64_t size);
  // Adds only a pending truncation, which needs no free space.
  void plan_truncation(std::vector<FileWrite>& file_writes) const {
    if (needs_truncation_) file_writes.push_back({file_.get_path(), stored_bytes_, {}, true});
  }

 protected:
  [[nodiscard]] Result<> read_bytes(std::uint64_t position, std::span<char> buffer);

 private:
  CachedFile file_;
  std::uint64_t stored_bytes_ = 0;
  std::string pending_entries_;
  bool file_exists_ = false;
  bool needs_truncation_ = false;  // The file may be longer than `stored_bytes_`.
};

template <class Entry>
class Index : public IndexFile {
 public:
  static constexpr std::size_t entries_per_page = 4096 / Entry::size;

  Index(FileCache& cache, const env::Path& directory, Offset base_offset)
      : IndexFile(cache, directory + '/' + SegmentFileName{base_offset, Entry::suffix}.to_string()),
        base_offset_(base_offset) {}

  [[nodiscard]] std::size_t get_entry_count() const { return get_size_bytes() / Entry::size; }
  [[nodiscard]] bool has_partial_entry() const { return get_size_bytes() % Entry::size != 0; }

  [[nodiscard]] Result<Entry> read_entry(std::size_t index) {
    char bytes[Entry::size];
    MQ_TRY(read_bytes(index * Entry::size, bytes));
    return Entry::parse(bytes, base_offset_);
  }

  // Reads at most `entries_per_page` entries, starting at `first_index`.
  [[nodiscard]] Result<std::vector<Entry>> read_page(std::size_t first_index) {
    char bytes[entries_per_page * Entry::size];
    std::vector<Entry> entries(std::min(entries_per_page, get_entry_count() - first_index));
    MQ_TRY(read_bytes(first_index * Entry::size, {bytes, entries.size() * Entry::size}));
    for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = Entry::parse(bytes + i * Entry::size, base_offset_);
    return entries;
  }

  // Returns the number of leading entries that satisfy `predicate`.
  [[nodiscard]] Result<std::size_t> count_while(auto predicate) {
    std::size_t low_index = 0;
    for (std::size_t high_index = get_entry_count(); high_index - low_index > entries_per_page;) {
      const std::size_t middle_index = low_index + (high_index - low_index) / 2;
      (predicate(MQ_TRY(read_entry(middle_index))) ? low_index : high_index) = middle_index;
    }
    const auto entries = MQ_TRY(read_page(low_index));
    return low_index + (std::ranges::partition_point(entries, predicate) - entries.begin());
  }

  [[nodiscard]] Result<> retain_while(auto predicate) {
    truncate_to_size(MQ_TRY(count_while(predicate)) * Entry::size);
    return {};
  }

 private:
  Offset base_offset_;
};

}  // namespace mq::storage
