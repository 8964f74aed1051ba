#include "broker/meta_properties.h"

#include <map>

#include "base/text.h"
#include "replication/watermark_file.h"

namespace mq::broker {
namespace {

env::Path get_properties_path(const env::Path& directory) { return directory + "/meta.properties"; }

// A broker with empty metadata would rename the partition directories in `directory` to *.stray.
Result<> check_has_no_partition_directories(env::Disk& disk, const env::Path& directory) {
  const auto entries = disk.list_directory(directory);
  if (get_error_code(entries) == ErrorCode::not_found) return {};
  for (const env::DirectoryEntry& entry : MQ_TRY(entries)) {
    if (entry.is_directory && replication::parse_directory_name(entry.name)) {
      return make_error(ErrorCode::bad_input,
                        "{} contains {} but no meta.properties, so it is not a data directory of mq", quote(directory),
                        quote(entry.name));
    }
  }
  return {};
}

}  // namespace

Result<std::optional<MetaProperties>> MetaProperties::read(env::Disk& disk, const env::Path& directory) {
  const env::Path path = get_properties_path(directory);
  auto contents = disk.read_file(path);
  if (get_error_code(contents) == ErrorCode::not_found) {
    MQ_TRY(check_has_no_partition_directories(disk, directory));
    return std::nullopt;
  }
  const std::string text = MQ_TRY(std::move(contents));
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : split_text(text, '\n')) {
    if (const auto tokens = split_text(line, '='); tokens.size() == 2) values[tokens[0]] = tokens[1];
  }

  const auto format = parse_integer<int>(values["mq.format"]);
  if (!format) {
    return make_error(ErrorCode::bad_input,
                      "{} has no valid mq.format; if it is Apache Kafka's, import it with mq mirror", quote(path));
  }
  if (*format > current_format) {
    return make_error(ErrorCode::bad_input, "{} is of format {}, and this mq reads up to {}: use a newer mq",
                      quote(directory), *format, current_format);
  }
  const auto node = parse_integer<std::int32_t>(values["node.id"]);
  const auto id = Uuid::parse(values["directory.id"]);
  const auto cluster = Uuid::parse(values["cluster.id"]);
  if (!node || !id || !cluster) return make_error(ErrorCode::corrupt_data, "{} is corrupt", quote(path));
  return MetaProperties{NodeId(*node), *id, *cluster, values["unsynced"] != "false", *format};
}

Result<> MetaProperties::write(env::Disk& disk, const env::Path& path) const {
  return disk.replace_file(get_properties_path(path),
                           fmt::format("mq.format={}\nnode.id={}\ndirectory.id={}\ncluster.id={}\nunsynced={}\n",
                                       format, node, directory.to_string(), cluster.to_string(), has_unsynced_data));
}

}  // namespace mq::broker
