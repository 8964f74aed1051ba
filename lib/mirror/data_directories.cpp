#include "mirror/data_directories.h"

#include <utility>

#include "base/diagnostics.h"
#include "base/json.h"
#include "base/text.h"
#include "launcher/directory_lock.h"
#include "mirror/replayed_disk.h"
#include "replication/watermark_file.h"
#include "storage/write_ahead_format.h"
#include "tools/properties.h"

namespace mq::mirror {
namespace {

// Returns an empty string if the file is missing.
Result<std::string> read_optional_file(const env::Path& path) {
  auto text = env::get_system_disk().read_file(path);
  if (get_error_code(text) == ErrorCode::not_found) return std::string();
  return text;
}

// Returns no properties if `directory` has no meta.properties.
Result<tools::Properties> read_meta_properties(const env::Path& directory) {
  const env::Path path = directory + "/meta.properties";
  const std::string text = MQ_TRY(read_optional_file(path));
  return tools::Properties::parse_text(text, path);
}

// As in Kafka, the file is empty or has a version, an entry count and that many lines of TOPIC PARTITION OFFSET.
Result<> check_offset_checkpoint(const env::Path& path) {
  const std::string text = MQ_TRY(read_optional_file(path));
  const std::vector<std::string_view> lines = split_text(text, '\n');
  if (lines.empty()) return {};
  const auto make_format_error = [&](std::size_t line_index, std::string_view expected_text) {
    const std::size_t position = line_index < lines.size() ? lines[line_index].data() - text.data() : text.size();
    return make_error(ErrorCode::corrupt_data, "{}: byte {}: expected {}; move the file away to copy without it",
                      escape_unprintable(path), position, expected_text);
  };
  constexpr std::size_t header_line_count = 2;
  const auto entry_count = lines.size() < header_line_count ? std::nullopt : parse_integer<std::int64_t>(lines[1]);
  if (!entry_count) return make_format_error(0, "a line with the version, and one with the entry count");
  for (std::size_t index = header_line_count; index < lines.size(); ++index) {
    const auto tokens = split_text(lines[index], ' ');
    if (tokens.size() != 3 || !parse_integer<std::int32_t>(tokens[1]) || !parse_integer<std::int64_t>(tokens[2]))
      return make_format_error(index, "TOPIC PARTITION OFFSET");
  }
  if (std::cmp_equal(lines.size() - header_line_count, *entry_count)) return {};
  return make_format_error(1,
                           fmt::format("the entry count {}, found {}", lines.size() - header_line_count, *entry_count));
}

// inspect::find_targets() skips what it cannot read of a checkpoint file. Deleted records would then be copied, and
// lost ones not reported.
Result<> check_checkpoint_files(const env::Path& directory) {
  MQ_TRY(check_offset_checkpoint(directory + "/log-start-offset-checkpoint"));
  MQ_TRY(check_offset_checkpoint(directory + "/replication-offset-checkpoint"));
  MQ_TRY(read_optional_file(directory + "/high-watermarks"));
  return {};
}

void report_missing_write_ahead_log(const env::Path& directory) {
  env::Disk& disk = env::get_system_disk();
  const auto watermark_file = replication::WatermarkFile::read(disk, directory);
  if (!watermark_file || !watermark_file->has_lost_write_ahead_log(disk, directory)) return;
  print_diagnostic(fmt::format("{} is missing after a crash, so the latest records may be lost",
                               quote(storage::get_write_ahead_marker_path(directory))));
}

Result<std::vector<env::Path>> expand_directory(env::Path path) {
  env::Disk& disk = env::get_system_disk();
  const auto has_meta_properties = [&](const env::Path& directory) {
    return disk.open(directory + "/meta.properties", env::OpenMode::read).has_value();
  };
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const auto entries = disk.list_directory(path);
  if (get_error_code(entries) == ErrorCode::not_found)
    return make_error(ErrorCode::bad_input, "{} is neither a directory, HOST:PORT nor profile:NAME", quote(path));
  std::vector<env::Path> subdirectories;
  for (const env::DirectoryEntry& entry : MQ_TRY(entries)) {
    if (entry.name == "meta.properties") return std::vector{path};
    if (has_meta_properties(path + '/' + entry.name)) subdirectories.push_back(path + '/' + entry.name);
  }
  return subdirectories.empty() ? std::vector{path} : subdirectories;
}

}  // namespace

Result<std::vector<DataDirectory>> open_data_directories(const std::vector<env::Path>& paths) {
  std::vector<DataDirectory> directories;
  std::map<std::string, env::Path> paths_by_cluster_id;
  for (const env::Path& given_path : paths) {
    for (const env::Path& path : MQ_TRY(expand_directory(given_path))) {
      const tools::Properties properties = MQ_TRY(read_meta_properties(path));
      MQ_TRY(check_checkpoint_files(path));
      DataDirectory directory{
          .path = path,
          .cluster_id = properties.find_value("cluster.id").value_or(""),
          .node_id = NodeId(parse_integer<std::int32_t>(properties.find_value("node.id").value_or("")).value_or(-1)),
          .is_mq = properties.find_property("mq.format") != nullptr,
          .is_live = launcher::DirectoryLock::find_holder(path).has_value()};
      if (directory.is_mq && !directory.is_live) {
        if (properties.find_value("mq.format") != "1") report_missing_write_ahead_log(path);
        directory.replayed_disk = MQ_TRY(make_replayed_disk(env::get_system_disk(), path));
      }
      directory.partitions = MQ_TRY(inspect::find_targets(directory.get_disk(), {&path, 1}));
      if (!std::ranges::all_of(directory.partitions, &inspect::Target::is_discovered))
        return make_error(ErrorCode::bad_input, "{} is a partition directory, not a data directory", quote(path));
      if (!directory.cluster_id.empty() && directory.cluster_id != Uuid().to_string())
        paths_by_cluster_id.try_emplace(directory.cluster_id, path);
      directories.push_back(std::move(directory));
    }
  }
  if (paths_by_cluster_id.size() > 1) {
    return make_error(ErrorCode::bad_input, "{} and {} belong to different clusters",
                      quote(paths_by_cluster_id.begin()->second), quote(paths_by_cluster_id.rbegin()->second));
  }
  return directories;
}

}  // namespace mq::mirror
