#pragma once
#include <memory>
#include <optional>
#include <vector>

#include "env/disk.h"
#include "sim/clock.h"

namespace mq::sim {

// The effect of a power failure on unsynced bytes and directory entries.
enum class DataLoss {
  any,        // One of the other modes, chosen at random for each file.
  all,        // All unsynced changes are lost.
  none,       // All unsynced changes survive.
  tail,       // A random prefix of the unsynced changes survives.
  scattered,  // Sectors and directory entries are lost independently. A lost sector has its old bytes or zeros.
};

// A single-threaded in-memory file system that provides exactly the guarantees of env::Disk. "/" always exists, and
// relative paths start there. It must outlive the files that it opens.
class Disk final : public env::Disk {
  struct Node;

 public:
  // A deep copy of a directory tree.
  struct Backup {
    env::Path path;
    std::shared_ptr<const Node> root_node;  // Null if `path` did not exist.
  };

  explicit Disk(const env::Clock& clock, std::uint64_t seed = 1);
  ~Disk() override;

  // Simulates a process kill: open files fail from now on. Unsynced data remains, and a later simulate_power_failure()
  // can lose it.
  void kill_process();
  // Simulates a power failure: calls kill_process(), and applies `data_loss` to unsynced data.
  void simulate_power_failure(DataLoss data_loss = DataLoss::any);
  // Calls kill_process(), and erases the disk.
  void erase_all_files();

  // Lets `mutation_count` more writes, syncs, renames or resizes succeed. Later mutations fail until
  // simulate_power_failure().
  void fail_power_after(std::uint64_t mutation_count) { power_failure_mutation_ = mutation_count_ + mutation_count; }
  [[nodiscard]] bool has_power_failed() const {
    return power_failure_mutation_ && mutation_count_ > *power_failure_mutation_;
  }
  // Fails one mutation after `mutation_count` more have succeeded. A failed write stores a prefix of its bytes. The
  // bytes of a failed sync are not written by a later sync.
  void fail_once_after(std::uint64_t mutation_count) { failing_mutation_ = mutation_count_ + mutation_count; }
  // Sets the probability that any read or mutation fails with ErrorCode::io_error.
  void set_error_rate(double rate) { error_rate_ = rate; }
  // Files cannot grow once their total size reaches `bytes`, which may be less than get_used().
  void set_capacity(std::uint64_t bytes) { capacity_ = bytes; }
  static constexpr std::uint64_t unlimited = std::uint64_t{1} << 40;

  // Copies the current contents of `path`, including unsynced changes.
  [[nodiscard]] Backup create_backup(const env::Path& path) const;
  // Calls kill_process(), and durably replaces the tree at `backup.path`. The parent directory must exist.
  void restore_backup(const Backup& backup);
  // Durably inverts one byte, keeps the modification time, and evicts the byte from the page cache. Returns false if
  // the file does not exist or `position` is beyond its end.
  bool flip_byte(const env::Path& path, std::uint64_t position);
  // Writes to files whose path contains `path_substring` fail with ErrorCode::io_error. An empty string clears the
  // failure.
  void set_write_failure(std::string path_substring) { failing_path_substring_ = std::move(path_substring); }

  [[nodiscard]] std::uint64_t get_used() const;
  [[nodiscard]] std::uint64_t get_mutations() const { return mutation_count_; }
  [[nodiscard]] std::uint64_t get_syncs() const { return sync_count_; }

  Result<std::shared_ptr<env::File>> open(const env::Path& path, env::OpenMode mode) override;
  Result<> make_directory(const env::Path& path) override;
  Result<std::vector<env::DirectoryEntry>> list_directory(const env::Path& directory) override;
  Result<> rename(const env::Path& old_path, const env::Path& new_path) override;
  Result<> remove(const env::Path& path) override;
  Result<> sync_directory(const env::Path& directory) override;
  bool sync_file_systems(const std::vector<env::Path>& paths) override;
  Result<env::DiskSpace> get_disk_space(const env::Path& directory) override;
  std::uint64_t get_boot_id() override { return boot_count_; }

 private:
  struct EntryName;
  struct DirectoryChange;
  class File;

  Result<EntryName> resolve_path(const env::Path& path) const;
  Result<std::shared_ptr<Node>> find_directory(const env::Path& path) const;
  Result<std::shared_ptr<Node>> create_node(const EntryName& name, const env::Path& path);
  void apply_directory_change(DirectoryChange change);
  void sync_names(const std::shared_ptr<Node>& node);
  Result<> inject_random_error(const env::Path& path);
  Result<> record_mutation(const env::Path& path);
  [[nodiscard]] std::uint64_t get_available() const;
  void recover_node(Node& node, DataLoss data_loss);

  const env::Clock& clock_;
  Random random_;
  std::shared_ptr<Node> root_;
  std::vector<DirectoryChange> unsynced_names_;
  std::uint64_t boot_count_ = 1;
  std::uint64_t process_generation_ = 0;
  std::uint64_t mutation_count_ = 0;
  std::uint64_t sync_count_ = 0;
  std::optional<std::uint64_t> power_failure_mutation_;
  std::optional<std::uint64_t> failing_mutation_;
  double error_rate_ = 0;
  std::string failing_path_substring_;
  std::uint64_t capacity_ = unlimited;
};

}  // namespace mq::sim
