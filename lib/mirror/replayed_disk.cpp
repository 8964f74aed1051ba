#include "mirror/replayed_disk.h"

#include <algorithm>
#include <map>

#include "storage/format.h"
#include "storage/write_ahead_replay.h"

namespace mq::mirror {
namespace {

using Patches = std::map<std::uint64_t, std::string>;  // The missing bytes of a file, by position.

std::unexpected<Error> make_read_only_error() { return make_error(ErrorCode::io_error, "the source is read-only"); }

class PatchedFile final : public env::File {
 public:
  // `file` is null if its directory entry was lost.
  PatchedFile(std::shared_ptr<env::File> file, const Patches& patches) : file_(std::move(file)), patches_(patches) {}

  Result<std::size_t> read(std::uint64_t position, std::span<char> destination) override {
    const std::uint64_t end_position = std::clamp(MQ_TRY(size()), position, position + destination.size());
    destination = destination.first(end_position - position);
    const std::size_t stored_size = file_ ? MQ_TRY(file_->read(position, destination)) : 0;
    std::ranges::fill(destination.subspan(stored_size), '\0');
    for (const auto& [patch_position, bytes] : patches_) {
      const std::uint64_t overlap_start = std::max(position, patch_position);
      const std::uint64_t overlap_end = std::min<std::uint64_t>(end_position, patch_position + bytes.size());
      if (overlap_start >= overlap_end) continue;
      bytes.copy(&destination[overlap_start - position], overlap_end - overlap_start, overlap_start - patch_position);
    }
    return destination.size();
  }
  Result<std::uint64_t> size() override {
    const auto& [position, bytes] = *patches_.rbegin();
    return std::max<std::uint64_t>(file_ ? MQ_TRY(file_->size()) : 0, position + bytes.size());
  }
  Result<Timestamp> get_modified_time() override { return file_ ? file_->get_modified_time() : Timestamp(-1); }
  Result<> write(std::uint64_t /*position*/, std::string_view /*bytes*/) override { return make_read_only_error(); }
  Result<> truncate(std::uint64_t /*size*/) override { return make_read_only_error(); }
  Result<> allocate(std::uint64_t /*size*/) override { return make_read_only_error(); }
  Result<> sync() override { return make_read_only_error(); }
  Result<> set_modified_time(Timestamp /*time*/) override { return make_read_only_error(); }

 private:
  std::shared_ptr<env::File> file_;
  const Patches& patches_;
};

class ReplayedDisk final : public env::Disk {
 public:
  ReplayedDisk(env::Disk& disk, std::map<env::Path, Patches> patches) : disk_(disk), patches_(std::move(patches)) {}

  Result<std::shared_ptr<env::File>> open(const env::Path& path, env::OpenMode mode) override {
    if (mode != env::OpenMode::read && mode != env::OpenMode::scan) return make_read_only_error();
    auto file = disk_.open(path, mode);
    const auto patches = patches_.find(path);
    if (patches == patches_.end() || (!file && file.error().code != ErrorCode::not_found)) return file;
    return std::make_shared<PatchedFile>(file.value_or(nullptr), patches->second);
  }
  Result<std::vector<env::DirectoryEntry>> list_directory(const env::Path& directory) override {
    auto entries = disk_.list_directory(directory);
    const env::Path prefix = directory + '/';
    for (auto patch = patches_.lower_bound(prefix); patch != patches_.end() && patch->first.starts_with(prefix);
         ++patch) {
      if (get_error_code(entries) == ErrorCode::not_found) entries.emplace();
      if (!entries) break;
      const std::string relative_path = patch->first.substr(prefix.size());
      const std::string name = relative_path.substr(0, relative_path.find('/'));
      const auto next_entry = std::ranges::lower_bound(*entries, name, {}, &env::DirectoryEntry::name);
      if (next_entry == entries->end() || next_entry->name != name)
        entries->insert(next_entry, {.name = name, .is_directory = name != relative_path});
    }
    return entries;
  }
  Result<env::DiskSpace> get_disk_space(const env::Path& directory) override { return disk_.get_disk_space(directory); }
  Result<> make_directory(const env::Path& /*path*/) override { return make_read_only_error(); }
  Result<> rename(const env::Path& /*old_path*/, const env::Path& /*new_path*/) override {
    return make_read_only_error();
  }
  Result<> remove(const env::Path& /*path*/) override { return make_read_only_error(); }
  Result<> sync_directory(const env::Path& /*directory*/) override { return make_read_only_error(); }
  bool sync_file_systems(const std::vector<env::Path>& /*paths*/) override { return false; }

 private:
  env::Disk& disk_;
  std::map<env::Path, Patches> patches_;
};

}  // namespace

Result<std::unique_ptr<env::Disk>> make_replayed_disk(env::Disk& disk, const env::Path& data_directory) {
  std::map<env::Path, Patches> patches;
  // Unless the machine has crashed, the segments have all appends. An error recurs below, and is returned there.
  const auto is_missing = [&](const storage::AppendEntry& append) {
    const auto batches =
        storage::find_missing_batches(disk, fmt::format("{}/{}", data_directory, append.partition), append);
    return !batches || !batches->empty();
  };
  const storage::WriteAheadContents contents = MQ_TRY(storage::read_pending_appends(disk, data_directory, is_missing));
  for (const auto& [name, appends] : contents.appends) {
    if (appends.empty()) continue;
    const env::Path log_directory = fmt::format("{}/{}", data_directory, name);
    const env::Path metadata_path = fmt::format("{}/{}", log_directory, storage::metadata_file);
    auto topic_id = disk.read_file(metadata_path).and_then(storage::parse_partition_metadata);
    // A new partition's directory and its partition.metadata are not synced before the first checkpoint.
    const bool has_first_batch = !appends.front().previous_batch.segment.is_valid();
    if (!topic_id && (has_first_batch || disk.list_directory(log_directory))) {
      topic_id = appends.front().topic_id;
      patches[metadata_path][0] = storage::encode_partition_metadata(*topic_id);
    }
    for (const storage::AppendEntry& append : appends) {
      if (topic_id != append.topic_id) continue;
      const std::string_view batches = MQ_TRY(storage::find_missing_batches(disk, log_directory, append));
      if (batches.empty()) continue;
      const storage::SegmentFileName segment_name{append.location.segment, storage::suffix::log};
      const std::uint64_t position = append.location.position + append.batches.bytes.size() - batches.size();
      patches[log_directory + '/' + segment_name.to_string()][position] = batches;
    }
  }
  return std::make_unique<ReplayedDisk>(disk, std::move(patches));
}

}  // namespace mq::mirror
