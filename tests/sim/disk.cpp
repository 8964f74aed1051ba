#include "sim/disk.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"

namespace mq::sim {
namespace {

constexpr std::uint64_t sector_size = 512;

// Zeros after the last write are implied, so that reserved space costs no memory.
struct Contents {
  std::string written_bytes;
  std::uint64_t size = 0;

  void write(std::uint64_t position, std::string_view bytes) {
    if (bytes.empty()) return;
    if (written_bytes.size() < position) written_bytes.resize(position);
    written_bytes.replace(position, bytes.size(), bytes);
    size = std::max(size, position + bytes.size());
  }
  void resize(std::uint64_t new_size) {
    size = new_size;
    if (written_bytes.size() > new_size) written_bytes.resize(new_size);
  }
};

// A write of `bytes` at `position` or, if `bytes` is empty, a resize to `position`.
struct FileChange {
  std::uint64_t position = 0;
  std::string bytes;

  void apply_to(Contents& contents) const {
    bytes.empty() ? contents.resize(position) : contents.write(position, bytes);
  }

  void apply_scattered(Contents& contents, Random& random) const {
    if (bytes.empty() && random.next_bool(0.5)) contents.resize(position);
    for (std::size_t byte_index = 0; byte_index < bytes.size();) {
      const auto sector_bytes =
          std::string_view(bytes).substr(byte_index, sector_size - (position + byte_index) % sector_size);
      if (random.next_bool(0.5)) contents.write(position + byte_index, sector_bytes);
      byte_index += sector_bytes.size();
    }
    if (!bytes.empty() && random.next_bool(0.5)) contents.size = std::max(contents.size, position + bytes.size());
  }
};

DataLoss choose_data_loss(DataLoss data_loss, Random& random) {
  return data_loss == DataLoss::any ? static_cast<DataLoss>(1 + random.next_below(4)) : data_loss;
}

std::unexpected<Error> make_not_found_error(const env::Path& path) {
  return make_error(ErrorCode::not_found, "cannot open {}: No such file or directory", quote(path));
}

std::unexpected<Error> make_disk_full_error(const env::Path& path) {
  return make_error(ErrorCode::disk_full, "cannot write {}: No space left on device", quote(path));
}

std::unexpected<Error> make_io_error(const env::Path& path, std::string_view cause = "Input/output error") {
  return make_error(ErrorCode::io_error, "cannot use {}: {}", quote(path), cause);
}

}  // namespace

struct Disk::Node {
  using Entries = std::map<std::string, std::shared_ptr<Node>, std::less<>>;

  bool is_directory = false;
  Timestamp modified_time = 0;
  Entries entries, durable_entries;
  Contents contents, durable_contents;
  std::vector<FileChange> unsynced_changes;
  bool is_unlinked = false;
  std::vector<std::uint64_t> evicted_positions;

  [[nodiscard]] std::shared_ptr<Node> create_durable_copy() const {
    auto node_copy = std::make_shared<Node>();
    node_copy->is_directory = is_directory;
    node_copy->modified_time = modified_time;
    node_copy->contents = node_copy->durable_contents = contents;
    for (const auto& [name, child] : entries) node_copy->entries[name] = child->create_durable_copy();
    node_copy->durable_entries = node_copy->entries;
    return node_copy;
  }

  [[nodiscard]] std::uint64_t get_used() const {
    std::uint64_t total_bytes = contents.size;
    for (const auto& [name, node] : entries) total_bytes += node->get_used();
    return total_bytes;
  }
};

struct Disk::EntryName {
  std::shared_ptr<Node> directory;  // Null if the name is unset.
  std::string text;

  bool operator==(const EntryName&) const = default;
  [[nodiscard]] std::shared_ptr<Node> find_node() const {
    if (text.empty()) return directory;
    const auto entry = directory->entries.find(text);
    return entry == directory->entries.end() ? nullptr : entry->second;
  }
};

// An atomic creation, removal or rename of a directory entry.
struct Disk::DirectoryChange {
  EntryName old_name;
  EntryName new_name;
  std::shared_ptr<Node> node;

  void apply_to(Node::Entries Node::* entries) const {
    if (old_name.directory) (*old_name.directory.*entries).erase(old_name.text);
    if (new_name.directory) (*new_name.directory.*entries)[new_name.text] = node;
  }
  // Returns true if both changes affect the same directory entry, in which case they reach the disk in order.
  [[nodiscard]] bool overlaps(const DirectoryChange& other) const {
    const auto is_shared = [&](const EntryName& name) {
      return name.directory && (name == other.old_name || name == other.new_name);
    };
    return is_shared(old_name) || is_shared(new_name);
  }
};

class Disk::File final : public env::File {
 public:
  File(Disk& disk, std::shared_ptr<Node> node, env::Path path, env::OpenMode mode)
      : disk_(disk),
        process_generation_(disk.process_generation_),
        node_(std::move(node)),
        path_(std::move(path)),
        mode_(mode) {}

  Result<std::size_t> read(std::uint64_t position, std::span<char> buffer) override {
    MQ_TRY(check_process_alive());
    MQ_TRY(disk_.inject_random_error(path_));
    const auto& [written_bytes, size] = node_->contents;
    const std::size_t read_size = position < size ? std::min(buffer.size(), size - position) : 0;
    const std::size_t copied_size =
        position < written_bytes.size() ? written_bytes.copy(buffer.data(), read_size, position) : 0;
    std::fill_n(buffer.data() + copied_size, read_size - copied_size, '\0');
    return read_size;
  }

  Result<> write(std::uint64_t position, std::string_view bytes) override {
    MQ_TRY(check_writable());
    if (!disk_.failing_path_substring_.empty() && path_.contains(disk_.failing_path_substring_))
      return make_io_error(path_);
    Result<> result = disk_.record_mutation(path_);
    if (!result) bytes = bytes.substr(0, disk_.has_power_failed() ? 0 : disk_.random_.next_below(bytes.size() + 1));
    if (const std::uint64_t max_size = get_max_size(); position + bytes.size() > max_size) {
      bytes = bytes.substr(0, max_size - std::min(max_size, position));
      result = make_disk_full_error(path_);
    }
    if (!bytes.empty()) apply_change({position, std::string(bytes)});
    return result;
  }

  Result<std::uint64_t> size() override {
    MQ_TRY(check_process_alive());
    return node_->contents.size;
  }

  Result<> truncate(std::uint64_t size) override {
    MQ_TRY(check_writable());
    MQ_TRY(disk_.record_mutation(path_));
    apply_change({size, {}});
    return {};
  }

  Result<> allocate(std::uint64_t size) override {
    if (size > get_max_size()) return make_disk_full_error(path_);
    return size > node_->contents.size ? truncate(size) : check_writable();
  }

  Result<> sync() override {
    MQ_TRY(check_process_alive());
    ++disk_.sync_count_;
    Result<> result = disk_.record_mutation(path_);
    if (disk_.has_power_failed()) return result;
    // As on Linux, a failed sync marks the bytes clean: they can still be read, and the next sync succeeds.
    for (const FileChange& file_change : node_->unsynced_changes) {
      result ? file_change.apply_to(node_->durable_contents)
             : file_change.apply_scattered(node_->durable_contents, disk_.random_);
    }
    node_->unsynced_changes.clear();
    return result;
  }

  Result<Timestamp> get_modified_time() override {
    MQ_TRY(check_process_alive());
    return node_->modified_time;
  }

  Result<> set_modified_time(Timestamp time) override {
    MQ_TRY(check_process_alive());
    node_->modified_time = time;
    return {};
  }

  bool is_unlinked() override { return node_->is_unlinked; }

  bool is_cached(std::uint64_t position, std::uint64_t size) override {
    return std::ranges::none_of(node_->evicted_positions, [&](std::uint64_t evicted_position) {
      return evicted_position >= position && evicted_position < position + size;
    });
  }

  void prefetch_range(std::uint64_t position, std::uint64_t size) override {
    std::erase_if(node_->evicted_positions, [&](std::uint64_t evicted_position) {
      return evicted_position >= position && evicted_position < position + size;
    });
  }

 private:
  Result<> check_process_alive() const {
    if (process_generation_ != disk_.process_generation_) return make_io_error(path_, "its process has died");
    return {};
  }
  Result<> check_writable() const {
    return mode_ == env::OpenMode::read || mode_ == env::OpenMode::scan ? make_io_error(path_, "Bad file descriptor")
                                                                        : check_process_alive();
  }
  [[nodiscard]] std::uint64_t get_max_size() const {
    return disk_.capacity_ == unlimited ? unlimited : node_->contents.size + disk_.get_available();
  }

  void apply_change(FileChange change) {
    change.apply_to(node_->contents);
    node_->unsynced_changes.push_back(std::move(change));
    node_->modified_time = disk_.clock_.get_wall_time();
  }

  Disk& disk_;
  std::uint64_t process_generation_;
  std::shared_ptr<Node> node_;
  env::Path path_;
  env::OpenMode mode_;
};

Disk::Disk(const env::Clock& clock, std::uint64_t seed) : clock_(clock), random_(seed) { erase_all_files(); }
Disk::~Disk() = default;

void Disk::kill_process() {
  ++process_generation_;
  power_failure_mutation_.reset();
}

void Disk::simulate_power_failure(DataLoss data_loss) {
  kill_process();
  ++boot_count_;
  const DataLoss directory_entry_loss = choose_data_loss(data_loss, random_);
  const std::size_t ordered_count =
      directory_entry_loss == DataLoss::tail ? random_.next_below(unsynced_names_.size() + 1) : 0;
  std::vector<DirectoryChange> lost_changes;
  for (std::size_t index = 0; DirectoryChange& change : unsynced_names_) {
    const bool is_durable = index++ < ordered_count || directory_entry_loss == DataLoss::none ||
                            (directory_entry_loss == DataLoss::scattered && random_.next_bool(0.5));
    if (is_durable && std::ranges::none_of(lost_changes, [&](const DirectoryChange& earlier_change) {
          return change.overlaps(earlier_change);
        })) {
      change.apply_to(&Node::durable_entries);
    } else {
      lost_changes.push_back(std::move(change));
    }
  }
  unsynced_names_.clear();
  recover_node(*root_, data_loss);
}

void Disk::recover_node(Node& node, DataLoss data_loss) {
  node.entries = node.durable_entries;
  node.is_unlinked = false;
  for (const auto& [name, child] : node.entries) recover_node(*child, data_loss);
  if (!node.unsynced_changes.empty()) {
    data_loss = choose_data_loss(data_loss, random_);
    if (data_loss == DataLoss::all) node.unsynced_changes.clear();
    if (data_loss == DataLoss::tail) {
      node.unsynced_changes.resize(1 + random_.next_below(node.unsynced_changes.size()));
      std::string& torn_bytes = node.unsynced_changes.back().bytes;
      if (!torn_bytes.empty()) torn_bytes.resize(1 + random_.next_below(torn_bytes.size()));
    }
  }
  for (const FileChange& file_change : std::exchange(node.unsynced_changes, {})) {
    data_loss == DataLoss::scattered ? file_change.apply_scattered(node.durable_contents, random_)
                                     : file_change.apply_to(node.durable_contents);
  }
  node.contents = node.durable_contents;
}

void Disk::erase_all_files() {
  kill_process();
  unsynced_names_.clear();
  root_ = std::make_shared<Node>();
  root_->is_directory = true;
}

Disk::Backup Disk::create_backup(const env::Path& path) const {
  const auto name = resolve_path(path);
  const auto node = name ? name->find_node() : nullptr;
  return {path, node ? node->create_durable_copy() : nullptr};
}

void Disk::restore_backup(const Backup& backup) {
  kill_process();
  const auto name = resolve_path(backup.path);
  MQ_CHECK(name.has_value());
  const auto root_node = backup.root_node ? backup.root_node->create_durable_copy() : nullptr;
  if (name->text.empty()) {
    unsynced_names_.clear();
    root_ = root_node;
    return;
  }
  // The replacement is durable only if every directory entry on `backup.path` is durable.
  for (env::Path path = backup.path; env::get_parent_path(path) != path;) {
    path = env::get_parent_path(path);
    sync_names(resolve_path(path)->find_node());
  }
  const DirectoryChange change =
      root_node ? DirectoryChange{.new_name = *name, .node = root_node} : DirectoryChange{.old_name = *name};
  change.apply_to(&Node::entries);
  change.apply_to(&Node::durable_entries);
}

bool Disk::flip_byte(const env::Path& path, std::uint64_t position) {
  const auto name = resolve_path(path);
  const auto node = name ? name->find_node() : nullptr;
  if (!node || position >= node->contents.size) return false;
  const char original_byte =
      position < node->contents.written_bytes.size() ? node->contents.written_bytes[position] : '\0';
  const char flipped_byte = static_cast<char>(~original_byte);
  node->contents.write(position, {&flipped_byte, 1});
  if (position < node->durable_contents.size) node->durable_contents.write(position, {&flipped_byte, 1});
  for (FileChange& file_change : node->unsynced_changes) {
    if (position >= file_change.position && position < file_change.position + file_change.bytes.size()) {
      file_change.bytes[position - file_change.position] = flipped_byte;
    }
  }
  node->evicted_positions.push_back(position);
  return true;
}

std::uint64_t Disk::get_used() const { return root_->get_used(); }
std::uint64_t Disk::get_available() const { return capacity_ - std::min(capacity_, get_used()); }

Result<> Disk::inject_random_error(const env::Path& path) {
  if (error_rate_ > 0 && random_.next_bool(error_rate_)) return make_io_error(path);
  return {};
}

Result<> Disk::record_mutation(const env::Path& path) {
  if (mutation_count_++ == failing_mutation_ || has_power_failed()) return make_io_error(path);
  return inject_random_error(path);
}

Result<Disk::EntryName> Disk::resolve_path(const env::Path& path) const {
  EntryName name{root_, {}};
  for (const std::string_view path_component : split_text(path, '/')) {
    if (path_component == ".") continue;
    name.directory = name.find_node();
    if (!name.directory || !name.directory->is_directory) return make_not_found_error(path);
    name.text = path_component;
  }
  return name;
}

Result<std::shared_ptr<Disk::Node>> Disk::find_directory(const env::Path& path) const {
  auto node = MQ_TRY(resolve_path(path)).find_node();
  if (!node) return make_not_found_error(path);
  if (!node->is_directory) return make_io_error(path, "Not a directory");
  return node;
}

void Disk::apply_directory_change(DirectoryChange change) {
  const EntryName& removed_name = change.new_name.directory ? change.new_name : change.old_name;
  if (const auto node = removed_name.find_node(); node && node != change.node) node->is_unlinked = true;
  change.apply_to(&Node::entries);
  unsynced_names_.push_back(std::move(change));
}

Result<std::shared_ptr<Disk::Node>> Disk::create_node(const EntryName& name, const env::Path& path) {
  if (capacity_ != unlimited && get_available() == 0) return make_disk_full_error(path);
  MQ_TRY(record_mutation(path));
  auto node = std::make_shared<Node>();
  node->modified_time = clock_.get_wall_time();
  apply_directory_change({.new_name = name, .node = node});
  return node;
}

Result<std::shared_ptr<env::File>> Disk::open(const env::Path& path, env::OpenMode mode) {
  const EntryName name = MQ_TRY(resolve_path(path));
  auto node = name.find_node();
  if (!node && mode != env::OpenMode::write && mode != env::OpenMode::replace && mode != env::OpenMode::direct)
    return make_not_found_error(path);
  if (!node) node = MQ_TRY(create_node(name, path));
  if (node->is_directory) return make_io_error(path, "Is a directory");
  auto file = std::make_shared<File>(*this, node, path, mode);
  if (mode == env::OpenMode::replace && node->contents.size > 0) MQ_TRY(file->truncate(0));
  return file;
}

Result<> Disk::make_directory(const env::Path& path) {
  if (!resolve_path(path)) MQ_TRY(make_directory(env::get_parent_path(path)));
  const EntryName name = MQ_TRY(resolve_path(path));
  if (!name.find_node()) MQ_TRY(create_node(name, path))->is_directory = true;
  return {};
}

Result<std::vector<env::DirectoryEntry>> Disk::list_directory(const env::Path& directory) {
  const auto directory_node = MQ_TRY(find_directory(directory));
  std::vector<env::DirectoryEntry> entries;
  entries.reserve(directory_node->entries.size());
  for (const auto& [name, node] : directory_node->entries) entries.push_back({name, node->is_directory});
  return entries;
}

Result<> Disk::rename(const env::Path& old_path, const env::Path& new_path) {
  DirectoryChange change{MQ_TRY(resolve_path(old_path)), MQ_TRY(resolve_path(new_path)), nullptr};
  change.node = change.old_name.find_node();
  if (!change.node) return make_not_found_error(old_path);
  if (const auto replaced_node = change.new_name.find_node(); replaced_node && !replaced_node->entries.empty()) {
    return make_io_error(new_path, "Directory not empty");
  }
  MQ_TRY(record_mutation(old_path));
  apply_directory_change(std::move(change));
  return {};
}

Result<> Disk::remove(const env::Path& path) {
  const auto name = resolve_path(path);
  if (!name || !name->find_node()) return {};
  // A directory is removed one file at a time, so a crash can leave any subset of its files.
  for (const auto& entry : list_directory(path).value_or(std::vector<env::DirectoryEntry>{})) {
    MQ_TRY(remove(path + '/' + entry.name));
  }
  MQ_TRY(record_mutation(path));
  apply_directory_change({.old_name = *name});
  return {};
}

Result<> Disk::sync_directory(const env::Path& directory) {
  const auto node = MQ_TRY(find_directory(directory));
  ++sync_count_;
  MQ_TRY(record_mutation(directory));
  sync_names(node);
  return {};
}

bool Disk::sync_file_systems(const std::vector<env::Path>& /*paths*/) {
  const auto sync_tree = [this](this const auto& sync_child, const env::Path& directory) -> Result<> {
    for (const env::DirectoryEntry& entry : MQ_TRY(list_directory(directory))) {
      const env::Path path = directory + '/' + entry.name;
      MQ_TRY(entry.is_directory ? sync_child(path) : MQ_TRY(open(path, env::OpenMode::read))->sync());
    }
    return sync_directory(directory);
  };
  return sync_tree("/").has_value();
}

void Disk::sync_names(const std::shared_ptr<Node>& node) {
  std::vector<DirectoryChange> synced_changes;  // Both lists are ordered newest first.
  std::vector<DirectoryChange> remaining_changes;
  for (DirectoryChange& change : unsynced_names_ | std::views::reverse) {
    const bool is_needed = change.old_name.directory == node || change.new_name.directory == node ||
                           std::ranges::any_of(synced_changes, [&](const DirectoryChange& later_change) {
                             return change.overlaps(later_change);
                           });
    (is_needed ? synced_changes : remaining_changes).push_back(std::move(change));
  }
  for (const DirectoryChange& change : synced_changes | std::views::reverse) change.apply_to(&Node::durable_entries);
  unsynced_names_.assign(std::make_move_iterator(remaining_changes.rbegin()),
                         std::make_move_iterator(remaining_changes.rend()));
}

Result<env::DiskSpace> Disk::get_disk_space(const env::Path& directory) {
  MQ_TRY(find_directory(directory));
  return env::DiskSpace{capacity_, get_available()};
}

}  // namespace mq::sim
