#include "storage/log_sync.h"

#include <ranges>

namespace mq::storage {
namespace {

// The write-back of this many logs overlaps. More would delay the syncs of the write-ahead log.
constexpr std::size_t writeback_group_size = 8;

}  // namespace

Result<> LogSync::sync_files() const {
  const auto execute_work = [&](const DiskWork& work) -> Result<> {
    auto result = directory->execute_work(work, {});
    if (get_error_code(result) == ErrorCode::not_found || directory->get_fault() == LogFault::missing) return {};
    return result;
  };
  for (const FileSync& file : files) MQ_TRY(execute_work({.file_syncs = {file}}));
  MQ_TRY(execute_work({.sync_directory = syncs_directory}));
  if (!mark) return {};
  const env::Path mark_path = directory->get_file_path(SyncMark::file);
  const bool is_new_file = !directory->disk.get_file_size(mark_path);
  store_mark();
  return execute_work({.file_syncs = {{mark_path}}, .sync_directory = is_new_file});
}

void LogSync::store_mark() const {
  if (!mark || directory->get_fault() == LogFault::missing) return;
  std::ignore = directory->run_guarded(generation, [&] {
    directory->store_sync_mark(*mark);
    return Result<>{};
  });
}

Result<> sync_logs_gradually(const std::vector<LogSync>& logs, const std::atomic<bool>& stop_flag) {
  for (const auto group : logs | std::views::chunk(writeback_group_size)) {
    if (stop_flag) return make_error(ErrorCode::cancelled);
    for (const LogSync& log : group) std::ranges::for_each(log.files, &FileSync::start_writeback);
    for (const LogSync& log : group) MQ_TRY(log.sync_files());
  }
  return {};
}

Result<> sync_logs(env::Disk& disk, const std::vector<LogSync>& logs) {
  // A sync of the file system does not report an error that a sync of one file has already reported.
  const auto has_sync_failed = [](const LogSync& log) { return log.directory->has_sync_failed(); };
  if (logs.size() >= min_logs_for_file_system_sync && std::ranges::none_of(logs, has_sync_failed)) {
    const auto paths = logs | std::views::transform([](const LogSync& log) { return log.directory->path; });
    if (disk.sync_file_systems({std::from_range, paths}) && std::ranges::none_of(logs, has_sync_failed)) {
      std::ranges::for_each(logs, &LogSync::store_mark);
      if (disk.sync_file_systems({std::from_range, paths})) return {};
    }
  }
  return sync_logs_gradually(logs, false);
}

}  // namespace mq::storage
