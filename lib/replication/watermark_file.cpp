#include "replication/watermark_file.h"

#include <fmt/format.h>

#include "base/text.h"
#include "metadata/image.h"
#include "record/batch.h"
#include "storage/write_ahead_format.h"

namespace mq::replication {
namespace {

env::Path get_watermarks_path(const env::Path& directory) { return directory + "/high-watermarks"; }

// The header is "crc=C generation=G metadata.index=I time=T boot.id=B [down.peers=ID:EPOCH,...]", where C covers the
// rest of the file. Older files have no header, or only the first three header fields.
constexpr std::string_view crc_key = "crc=";
constexpr std::string_view down_peers_key = "down.peers=";

template <class Integer>
bool parse_field(std::string_view token, std::string_view key, Integer& value) {
  const auto parsed_value = token.starts_with(key) ? parse_integer<Integer>(token.substr(key.size())) : std::nullopt;
  value = parsed_value.value_or(0);
  return parsed_value.has_value();
}

std::optional<BrokerEpochs> parse_down_peers(std::string_view token) {
  if (!token.starts_with(down_peers_key)) return std::nullopt;
  BrokerEpochs epochs;
  for (const std::string_view peer : split_text(token.substr(down_peers_key.size()), ',')) {
    const std::size_t colon_position = peer.find(':');
    const auto id = parse_integer<std::int32_t>(peer.substr(0, colon_position));
    const auto epoch = parse_integer<std::int64_t>(peer.substr(colon_position + 1));
    if (id && epoch) epochs.emplace(NodeId(*id), metadata::BrokerEpoch(*epoch));
  }
  return epochs;
}

}  // namespace

Result<WatermarkFile> WatermarkFile::read(env::Disk& disk, const env::Path& directory) {
  const auto text = disk.read_file(get_watermarks_path(directory));
  if (get_error_code(text) == ErrorCode::not_found) return {};
  if (!text) return make_error(text.error());
  const auto make_corruption_error = [&](std::string_view line) {
    return make_error(
        ErrorCode::corrupt_data,
        "{} is corrupt at the line {}; remove the file to start without it, and this broker's replicas are then "
        "checked against the others",
        quote(get_watermarks_path(directory)), quote(line));
  };

  WatermarkFile file;
  for (const std::string_view line : split_text(*text, '\n')) {
    auto tokens = split_text(line, ' ');
    tokens.resize(6);
    if (line.data() == text->data() && line.starts_with(crc_key)) {
      std::uint32_t crc = 0;
      if (parse_field(tokens[0], crc_key, crc) && parse_field(tokens[1], "generation=", file.generation) &&
          parse_field(tokens[2], "metadata.index=", file.metadata_index) &&
          crc == record::crc32c(std::string_view(*text).substr(tokens[0].size()))) {
        parse_field(tokens[3], "time=", file.write_time);
        file.down_peers = parse_down_peers(tokens[parse_field(tokens[4], "boot.id=", file.boot_id) ? 5 : 4]);
        continue;
      }
      return make_corruption_error(line);
    }
    auto name = parse_directory_name(tokens[0]);
    const auto topic = Uuid::parse(tokens[1]);
    const auto offset = parse_integer<std::int64_t>(tokens[2]);
    if (!name || !topic || !offset) return make_corruption_error(line);
    file.watermarks[std::move(*name)] = {*topic, Offset(*offset)};
  }
  return file;
}

Result<> WatermarkFile::write(env::Disk& disk, const env::Path& directory) const {
  std::string text = fmt::format(" generation={} metadata.index={} time={} boot.id={}", generation, metadata_index,
                                 write_time, boot_id);
  if (down_peers) {
    std::vector<std::string> peers;
    for (const auto& [id, epoch] : *down_peers) peers.push_back(fmt::format("{}:{}", id, epoch));
    text += fmt::format(" {}{}", down_peers_key, fmt::join(peers, ","));
  }
  text += '\n';
  for (const auto& [name, watermark] : watermarks) {
    fmt::format_to(std::back_inserter(text), "{} {} {}\n", name.to_string(), watermark.topic.to_string(),
                   watermark.offset);
  }
  return disk.replace_file(get_watermarks_path(directory), fmt::format("{}{}{}", crc_key, record::crc32c(text), text));
}

// A clean stop omits `down_peers`, and leaves nothing in the write-ahead log.
bool WatermarkFile::has_lost_write_ahead_log(env::Disk& disk, const env::Path& directory) const {
  return down_peers &&
         get_error_code(disk.get_file_size(storage::get_write_ahead_marker_path(directory))) == ErrorCode::not_found;
}

std::optional<TopicPartition> parse_directory_name(std::string_view name) {
  const std::size_t separator_position = name.rfind('-');
  if (separator_position == std::string_view::npos) return std::nullopt;
  const auto partition_index = parse_integer<std::int32_t>(name.substr(separator_position + 1));
  if (!partition_index || !metadata::check_topic_name(name.substr(0, separator_position))) return std::nullopt;
  TopicPartition partition{std::string(name.substr(0, separator_position)), *partition_index};
  return partition.to_string() == name ? std::optional(std::move(partition)) : std::nullopt;
}

}  // namespace mq::replication
