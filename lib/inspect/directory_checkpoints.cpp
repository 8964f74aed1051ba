#include "inspect/directory_checkpoints.h"

#include "base/text.h"

namespace mq::inspect {

DirectoryCheckpoints read_directory_checkpoints(env::Disk& disk, const env::Path& data_directory) {
  const auto read_text = [&](std::string_view name) {
    return disk.read_file(fmt::format("{}/{}", data_directory, name)).value_or("");
  };
  // Each entry is a line of two tokens and an offset.
  const auto for_each_entry = [&](std::string_view file_name, auto visit) {
    const std::string text = read_text(file_name);
    for (const std::string_view line : split_text(text, '\n')) {
      const auto tokens = split_text(line, ' ');
      const auto offset = tokens.size() == 3 ? parse_integer<std::int64_t>(tokens[2]) : std::nullopt;
      if (offset) visit(tokens[0], tokens[1], Offset(*offset));
    }
  };

  DirectoryCheckpoints checkpoints;
  for_each_entry("log-start-offset-checkpoint", [&](auto topic, auto index, Offset offset) {
    checkpoints[fmt::format("{}-{}", topic, index)].log_start = offset;
  });
  for_each_entry("recovery-point-offset-checkpoint", [&](auto topic, auto index, Offset offset) {
    checkpoints[fmt::format("{}-{}", topic, index)].durable_end = offset;
  });
  for_each_entry("replication-offset-checkpoint", [&](auto topic, auto index, Offset offset) {
    checkpoints[fmt::format("{}-{}", topic, index)].high_watermark = offset;
  });
  // With log.sync=false a high watermark may be above what was synced.
  if (read_text("meta.properties").contains("unsynced=true")) return checkpoints;
  for_each_entry("high-watermarks", [&](auto name, auto topic_id, Offset offset) {
    checkpoints[std::string(name)] = {.durable_end = offset, .topic_id = Uuid::parse(topic_id).value_or(Uuid{})};
  });
  return checkpoints;
}

}  // namespace mq::inspect
