#include "common/inspection.h"

#include <filesystem>
#include <set>

#include "base/diagnostics.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "inspect/unreplayed_records.h"
#include "launcher/directory_lock.h"

namespace mq::cmd {
namespace {

// Reports the records of `targets` that only the write-ahead log holds, and marks where they start. A data directory in
// `paths` also covers the partitions whose directories the power failure has lost. Returns true if it has
// reported such records, or an unreadable write-ahead log.
bool report_unreplayed_records(const std::vector<env::Path>& paths, std::vector<inspect::Target>& targets) {
  std::map<env::Path, inspect::UnreplayedRecordsByPartition> records_by_directory;
  std::set<env::Path> reported_partitions;
  bool has_read_error = false;
  const auto report_partition = [&](const std::filesystem::path& path, const inspect::UnreplayedRecords& records) {
    if (!reported_partitions.insert(path).second) return;
    print_diagnostic(fmt::format("{}: {} from offset {} on only in the write-ahead log; start the broker to replay it",
                                 escape_unprintable(path.filename().string()),
                                 format_count(records.record_count, "record"), records.first_offset));
  };
  const auto load_records = [&](const env::Path& directory) -> const inspect::UnreplayedRecordsByPartition& {
    const auto [entry, is_new] = records_by_directory.try_emplace(directory);
    if (!is_new || launcher::DirectoryLock::find_holder(directory)) return entry->second;
    auto records = inspect::find_unreplayed_records(env::get_system_disk(), directory);
    has_read_error |= !records;
    records ? void(entry->second = std::move(*records)) : print_diagnostic(records.error().message);
    return entry->second;
  };
  std::error_code ignored_error;
  for (inspect::Target& target : targets) {
    const std::filesystem::path path = std::filesystem::canonical(target.directory, ignored_error);
    const auto& partitions = load_records(path.parent_path());
    if (const auto entry = partitions.find(path.filename().string()); entry != partitions.end()) {
      target.first_unreplayed_offset = entry->second.first_offset;
      report_partition(path, entry->second);
    }
  }
  for (const env::Path& path : paths) {
    if (!std::filesystem::is_directory(path, ignored_error)) continue;
    const std::filesystem::path directory = std::filesystem::canonical(path, ignored_error);
    for (const auto& [name, records] : load_records(directory)) report_partition(directory / name, records);
  }
  return has_read_error || !reported_partitions.empty();
}

}  // namespace

Result<ParsedTargets> parse_targets(const Arguments& arguments) {
  std::vector<env::Path> paths;
  for (const std::string& path_argument : arguments.get_all("PATH")) {
    if (!arguments.has_argument("--files")) {
      paths.push_back(path_argument);
      continue;
    }
    for (const std::string_view path : split_text(path_argument, ',')) paths.emplace_back(path);
  }
  std::vector<inspect::Target> targets = MQ_TRY(inspect::find_targets(env::get_system_disk(), paths));
  const bool may_lack_records = report_unreplayed_records(paths, targets);
  return ParsedTargets{std::move(targets), may_lack_records};
}

bool is_locked_by_broker(const inspect::Target& target) {
  return launcher::DirectoryLock::find_holder(target.directory + "/..").has_value();
}

Result<inspect::Partition> open_partition(const inspect::Target& target) {
  return inspect::Partition::open(env::get_system_disk(), target, is_locked_by_broker(target));
}

}  // namespace mq::cmd
