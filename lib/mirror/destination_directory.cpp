#include "mirror/destination_directory.h"

#include <filesystem>
#include <thread>

#include "base/text.h"
#include "broker/meta_properties.h"
#include "env/system_loop.h"
#include "launcher/directory_lock.h"
#include "launcher/plan.h"
#include "launcher/startup_state.h"
#include "mirror/stored_metadata.h"

namespace mq::mirror {
namespace {

// The broker of a killed run may hold the directory's lock until its last sync returns.
constexpr Duration lock_release_timeout = 2s;

// The entries of a new file system, and those that a broker creates with its lock.
constexpr std::string_view unused_directory_entries[] = {"lost+found", ".lock", "mq.pid"};
// The entries that a broker creates between .lock and meta.properties. A full disk or a kill may stop it there.
constexpr std::string_view first_start_entries[] = {"metadata", "write-ahead-log", "startup.properties",
                                                    "high-watermarks"};

// A run that has failed with less free space than this does not retry.
constexpr std::uintmax_t min_available_bytes = 1 << 20;

// The result ends in a slash.
env::Path canonicalize_directory(const env::Path& path) {
  std::error_code ignored_error;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored_error), ignored_error) / "";
}

Result<> check_is_separate(const env::Path& directory, std::span<const env::Path> source_paths) {
  const env::Path canonical_directory = canonicalize_directory(directory);
  for (const env::Path& source_path : source_paths) {
    const env::Path canonical_source = canonicalize_directory(source_path);
    if (canonical_directory.starts_with(canonical_source))
      return make_error(ErrorCode::bad_input, "the destination {} is part of the source", quote(directory));
    if (canonical_source.starts_with(canonical_directory))
      return make_error(ErrorCode::bad_input, "the destination {} contains the source", quote(directory));
  }
  // The broker of that directory could take the destination for a stray partition, or delete it with a partition.
  for (auto ancestor = std::filesystem::path(canonical_directory).parent_path(); ancestor.has_relative_path();) {
    ancestor = ancestor.parent_path();
    if (!env::get_system_disk().open(ancestor / "meta.properties", env::OpenMode::read)) continue;
    return make_error(ErrorCode::bad_input, "the destination {} is inside the data directory {}", quote(directory),
                      quote(ancestor.string()));
  }
  return {};
}

// A mistyped path, or one on a volume that is not mounted, must not start a second backup.
Result<> check_parent_exists(const env::Path& directory) {
  const std::filesystem::path path(directory);
  const std::filesystem::path parent = (path.has_filename() ? path : path.parent_path()).parent_path();
  if (std::error_code error; parent.empty() || std::filesystem::exists(parent, error) || error) return {};
  return make_error(ErrorCode::bad_input, "the parent directory {} of the destination does not exist",
                    quote(parent.string()));
}

Result<> wait_until_unlocked(const env::Path& directory) {
  const Instant deadline = env::get_system_clock().now() + lock_release_timeout;
  while (const auto holder_pid = launcher::DirectoryLock::find_holder(directory)) {
    if (env::get_system_clock().now() >= deadline) {
      return make_error(ErrorCode::io_error,
                        "{} is in use by process {}, which is a broker or part of another mq mirror; stop that "
                        "process, or give the broker's address as the destination",
                        quote(directory), *holder_pid);
    }
    std::this_thread::sleep_for(20ms);
  }
  return {};
}

Result<> check_is_empty(const env::Path& directory) {
  const auto entries = env::get_system_disk().list_directory(directory);
  if (get_error_code(entries) == ErrorCode::not_found) return {};
  MQ_TRY(entries);
  const bool has_lock_file = std::ranges::contains(*entries, ".lock", &env::DirectoryEntry::name);
  for (const env::DirectoryEntry& entry : *entries) {
    std::string_view name = entry.name;
    if (has_lock_file && name.ends_with(".tmp")) name.remove_suffix(std::string_view(".tmp").size());
    if (std::ranges::contains(unused_directory_entries, name)) continue;
    if (has_lock_file && (name == "meta.properties" || std::ranges::contains(first_start_entries, name))) continue;
    return make_error(ErrorCode::bad_input,
                      "the destination {} contains {} and is not a data directory; give a new or an empty directory",
                      quote(directory), quote(entry.name));
  }
  return {};
}

}  // namespace

Result<DirectoryUse> check_destination_directory(const env::Path& directory, std::span<const env::Path> source_paths) {
  MQ_TRY(check_is_separate(directory, source_paths));
  if (std::error_code ignored_error;
      std::filesystem::exists(directory, ignored_error) && !std::filesystem::is_directory(directory, ignored_error))
    return make_error(ErrorCode::bad_input, "the destination {} is not a directory", quote(directory));
  MQ_TRY(check_parent_exists(directory));
  const DataDirectory data_directory{directory};
  MQ_TRY(wait_until_unlocked(directory));
  const auto metadata = MQ_TRY(read_mq_metadata({&data_directory, 1}));
  if (MQ_TRY(launcher::read_cluster_file(directory)) || (metadata && metadata->broker_ids.size() > 1)) {
    return make_error(ErrorCode::bad_input,
                      "{} belongs to a cluster of several brokers; start it, and give its address as the destination",
                      quote(directory));
  }
  const auto properties = broker::MetaProperties::read(env::get_system_disk(), directory);
  if (!properties)
    return make_error(properties.error().code, "cannot use the destination: {}", properties.error().message);
  if (!*properties) {
    MQ_TRY(check_is_empty(directory));
    return DirectoryUse::unused;
  }
  launcher::StartupState state = MQ_TRY(launcher::read_startup_state(directory));
  return state.overrides[commit_retention_config_name] == backup_commit_retention ? DirectoryUse::backup
                                                                                  : DirectoryUse::broker;
}

Result<> check_available_space(const env::Path& directory) {
  std::error_code error;
  const std::uintmax_t available_bytes = std::filesystem::space(directory, error).available;
  if (error || available_bytes >= min_available_bytes) return {};
  return make_error(ErrorCode::disk_full, "cannot write to {}: No space left on device ({} bytes are available)",
                    quote(directory), available_bytes);
}

}  // namespace mq::mirror
