#include "storage/format.h"

#include "base/text.h"
#include "codec/codec.h"
#include "record/batch.h"

namespace mq::storage {
namespace {

constexpr std::size_t name_digits = 20;
constexpr std::size_t snapshot_header_size = 6;
constexpr codec::WireFormat fixed_width_format{.is_flexible = false};

template <std::integral... T>
void append_numbers(std::string& output, T... numbers) {
  char bytes[(sizeof(T) + ...)];
  char* data = bytes;
  ((store_big_endian(data, numbers), data += sizeof(T)), ...);
  output.append(bytes, sizeof bytes);
}

}  // namespace

std::optional<SegmentFileName> SegmentFileName::parse(std::string_view name) {
  if (name.size() <= name_digits || name[name_digits] != '.') return std::nullopt;
  const auto base = parse_integer<std::uint64_t>(name.substr(0, name_digits));
  if (!base || *base >= std::uint64_t{1} << 62) return std::nullopt;
  return SegmentFileName{Offset(*base), name.substr(name_digits)};
}

std::string SegmentFileName::to_string() const { return fmt::format("{:020}{}", base.value, suffix); }

void OffsetEntry::append_to(std::string& output, Offset base_offset) const {
  append_numbers(output, static_cast<std::int32_t>(offset - base_offset), position);
}

void TimeEntry::append_to(std::string& output, Offset base_offset) const {
  append_numbers(output, timestamp, static_cast<std::int32_t>(offset - base_offset));
}

AbortedTransaction AbortedTransaction::parse(const char* data, Offset /*base*/) {
  const auto read_int64 = [data](int index) { return load_big_endian<std::int64_t>(data + 2 + 8 * index); };
  return {ProducerId(read_int64(0)), Offset(read_int64(1)), Offset(read_int64(2)), Offset(read_int64(3)),
          load_big_endian<std::int16_t>(data)};
}

void AbortedTransaction::append_to(std::string& output, Offset /*base*/) const {
  append_numbers(output, version, producer.value, first_offset.value, marker_offset.value, last_stable_offset.value);
}

std::string encode_snapshot(const std::vector<ProducerEntry>& entries) {
  const std::string body = codec::encode_message(entries, fixed_width_format);
  std::string output;
  append_numbers(output, std::int16_t{1}, record::crc32c(body));
  return output + body;
}

Result<std::vector<ProducerEntry>> parse_snapshot(std::string_view bytes) {
  if (bytes.size() < snapshot_header_size) {
    return make_error(ErrorCode::corrupt_data, "expected a producer snapshot, found only {} bytes", bytes.size());
  }
  if (const auto version = load_big_endian<std::int16_t>(bytes.data()); version != 1) {
    return make_error(ErrorCode::corrupt_data, "expected snapshot version 1, found {}", version);
  }
  const std::string_view body = bytes.substr(snapshot_header_size);
  if (const auto stored_crc = load_big_endian<std::uint32_t>(bytes.data() + 2); stored_crc != record::crc32c(body)) {
    return make_error(ErrorCode::corrupt_data, "expected CRC {}, found contents whose CRC is {}", stored_crc,
                      record::crc32c(body));
  }
  auto entries = codec::decode_message<std::vector<ProducerEntry>>(body, fixed_width_format, body.size());
  if (!entries)
    return make_error(ErrorCode::corrupt_data,
                      "the snapshot body of {} bytes has fewer producer entries than its count field", body.size());
  return entries;
}

std::string encode_epochs(std::span<const EpochStart> epochs) {
  std::string text = fmt::format("0\n{}\n", epochs.size());
  for (const auto& [epoch, start] : epochs) text += fmt::format("{} {}\n", epoch, start);
  return text;
}

Result<std::vector<EpochStart>> parse_epochs(std::string_view text) {
  std::vector<EpochStart> epochs;
  const auto lines = split_text(text, '\n');
  if (lines.empty()) return epochs;  // Kafka creates the file empty.
  if (lines[0] != "0")
    return make_error(ErrorCode::corrupt_data, "expected version 0 on line 1, found {}", quote(lines[0]));
  if (lines.size() < 2 || parse_integer<std::size_t>(lines[1]) != lines.size() - 2) {
    return make_error(ErrorCode::corrupt_data, "expected the number of epochs on line 2, found {}",
                      quote(lines.size() < 2 ? "" : lines[1]));
  }
  for (const std::string_view line : std::span(lines).subspan(2)) {
    const auto tokens = split_text(line, ' ');
    const EpochStart entry = tokens.size() != 2
                                 ? EpochStart{}
                                 : EpochStart{LeaderEpoch(parse_integer<std::int32_t>(tokens[0]).value_or(-1)),
                                              Offset(parse_integer<std::int64_t>(tokens[1]).value_or(-1))};
    if (!entry.epoch.is_valid() || !entry.start.is_valid() ||
        (!epochs.empty() && (entry.epoch <= epochs.back().epoch || entry.start < epochs.back().start))) {
      return make_error(ErrorCode::corrupt_data, "expected a later epoch and its start offset on line {}, found {}",
                        epochs.size() + 3, quote(line));
    }
    epochs.push_back(entry);
  }
  return epochs;
}

std::string encode_partition_metadata(Uuid topic_id) { return "version: 0\ntopic_id: " + topic_id.to_string(); }

Result<Uuid> parse_partition_metadata(std::string_view text) {
  constexpr std::string_view prefix = "version: 0\ntopic_id: ";
  const auto id = text.starts_with(prefix) ? Uuid::parse(trim_whitespace(text.substr(prefix.size()))) : std::nullopt;
  if (!id) return make_error(ErrorCode::corrupt_data, "expected version 0 and a topic id, found {}", quote(text));
  return *id;
}

}  // namespace mq::storage
