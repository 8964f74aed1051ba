#include "replication/retained_copies.h"

#include "base/text.h"
#include "replication/watermark_file.h"
#include "storage/format.h"

namespace mq::replication {

Uuid read_topic_id(env::Disk& disk, const env::Path& partition_directory) {
  const auto text = disk.read_file(fmt::format("{}/{}", partition_directory, storage::metadata_file));
  return text ? storage::parse_partition_metadata(*text).value_or(Uuid{}) : Uuid{};
}

// The name is PARTITION.UNIQUE.SUFFIX, where UNIQUE is a UUID or a timestamp, and PARTITION may have been shortened.
void RetainedCopies::add_copy(std::string_view directory_name, Uuid topic_id) {
  if (!directory_name.ends_with(corrupt_suffix) && !directory_name.ends_with(stray_suffix)) return;
  const std::string_view stem = directory_name.substr(0, directory_name.rfind('.'));
  const std::size_t dot_position = stem.rfind('.');
  if (dot_position == std::string_view::npos) return;
  const std::string_view unique_suffix = stem.substr(dot_position + 1);
  constexpr std::size_t timestamp_length = 13;
  const bool is_timestamp = unique_suffix.size() == timestamp_length && parse_integer<Timestamp>(unique_suffix);
  if (!is_timestamp && !Uuid::parse(unique_suffix)) return;

  env::Path path = fmt::format("{}/{}", data_directory_, directory_name);
  if (!topic_id.is_valid()) topic_id = read_topic_id(disk_, path);
  copies_.emplace_back(std::move(path),
                       parse_directory_name(stem.substr(0, dot_position)).value_or(TopicPartition{}).topic, topic_id);
}

std::vector<env::Path> RetainedCopies::take_if(const std::function<bool(const RetainedCopy&)>& predicate) {
  std::vector<env::Path> paths;
  for (const RetainedCopy& copy : copies_) {
    if (predicate(copy)) paths.push_back(copy.path);
  }
  std::erase_if(copies_, predicate);
  return paths;
}

std::vector<env::Path> RetainedCopies::take_topic_copies(const std::set<Uuid>& topic_ids) {
  return take_if([&](const RetainedCopy& copy) { return topic_ids.contains(copy.topic_id); });
}

std::vector<env::Path> RetainedCopies::take_topic_copies(Uuid topic_id, std::string_view topic_name) {
  return take_if([&](const RetainedCopy& copy) {
    return copy.topic_id.is_valid() ? copy.topic_id == topic_id
                                    : copy.topic_name == topic_name && copy.path.ends_with(corrupt_suffix);
  });
}

std::vector<env::Path> RetainedCopies::find_stray_replicas() {
  std::vector<env::Path> paths;
  std::erase_if(copies_, [&](const RetainedCopy& copy) {
    if (!copy.path.ends_with(stray_suffix)) return false;
    const bool is_removed = get_error_code(disk_.list_directory(copy.path)) == ErrorCode::not_found;
    if (!is_removed) paths.push_back(copy.path);
    return is_removed;
  });
  return paths;
}

}  // namespace mq::replication
