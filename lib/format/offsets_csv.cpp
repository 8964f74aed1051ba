#include "format/offsets_csv.h"

#include <strings.h>

#include <ranges>
#include <span>
#include <vector>

#include "base/text.h"
#include "format/csv_layout.h"
#include "format/csv_tokenizer.h"
#include "format/line_decoder.h"

namespace mq::format {
namespace {

Result<std::vector<std::string>> decode_lines(std::string_view text) {
  LineDecoder decoder;
  decoder.add_input(text, true);
  std::vector<std::string> lines;
  while (const auto line = MQ_TRY(decoder.read_line())) lines.emplace_back(*line);
  return lines;
}

// A row ends in two integers, so its last separator cannot be part of a name.
char detect_offsets_delimiter(std::span<const std::string> lines) {
  for (const std::string& line : lines | std::views::reverse) {
    const std::size_t index = trim_whitespace(line).find_last_of(",;\t");
    if (index != std::string_view::npos) return trim_whitespace(line)[index];
  }
  return ',';
}

bool is_offsets_header(std::span<const std::string> cells) {
  return cells.size() > 2 && strcasecmp(cells[cells.size() - 2].c_str(), "partition") == 0 &&
         strcasecmp(cells.back().c_str(), "offset") == 0;
}

Result<> add_offset_row(OffsetsByGroup& offsets, std::span<const std::string> cells) {
  // A spreadsheet pads each row to the width of the sheet.
  while (cells.size() > 3 && cells.back().empty()) cells = cells.first(cells.size() - 1);
  if (offsets.empty() && is_offsets_header(cells)) return {};
  if (cells.size() != 3 && cells.size() != 4) {
    return make_error(ErrorCode::bad_input,
                      "expected TOPIC,PARTITION,OFFSET or GROUP,TOPIC,PARTITION,OFFSET, but the cell count is {}",
                      cells.size());
  }
  const std::optional<std::string> group = cells.size() == 4 ? std::optional(cells.front()) : std::nullopt;
  if (!offsets.empty() && offsets.begin()->first.has_value() != group.has_value())
    return make_error(ErrorCode::bad_input, "either every row has a group, or none");
  cells = cells.last(3);
  const auto index = parse_integer<std::int32_t>(trim_whitespace(cells[1]));
  if (index.value_or(-1) < 0) return make_error(ErrorCode::bad_input, "{} is not a partition", quote(cells[1]));
  const Offset offset(parse_integer<std::int64_t>(trim_whitespace(cells[2])).value_or(-1));
  if (!offset.is_valid()) {
    return make_error(ErrorCode::bad_input, "{} is not an offset{}", quote(cells[2]),
                      cells[2].contains("E+") ? "; a spreadsheet has rounded it, so format the column as text" : "");
  }
  const TopicPartition partition{std::string(trim_whitespace(cells[0])), *index};
  if (offsets[group].try_emplace(partition, offset).first->second != offset)
    return make_error(ErrorCode::bad_input, "{} already has another offset", quote(partition.to_string()));
  return {};
}

std::string format_csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n \t") == std::string_view::npos) return std::string(text);
  std::string cell(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(cell.data(), cell.size(), text.data(), text.size());
  return cell;
}

}  // namespace

Result<OffsetsByGroup> parse_offsets_csv(std::string_view text) {
  const std::vector<std::string> lines = MQ_TRY(decode_lines(text));
  const std::optional<char> declared_delimiter = lines.empty() ? std::nullopt : parse_delimiter_line(lines.front());
  OffsetsByGroup offsets;
  CsvTokenizer tokenizer(declared_delimiter.value_or(detect_offsets_delimiter(lines)));
  tokenizer.enable_trimming();
  Result<bool> is_row_complete = true;
  for (std::size_t index = declared_delimiter ? 1 : 0; index < lines.size(); ++index) {
    is_row_complete = tokenizer.add_line(lines[index]);
    Result<> result = is_row_complete.transform([](bool) {});
    if (result && *is_row_complete && !are_cells_blank(tokenizer.get_cells()))
      result = add_offset_row(offsets, tokenizer.get_cells());
    if (!result) return make_error(ErrorCode::bad_input, "line {}: {}", index + 1, result.error().message);
  }
  if (!*is_row_complete) return make_error(ErrorCode::bad_input, "the last cell has no closing quote");
  return offsets;
}

std::string format_offsets_csv(const OffsetsByGroup& offsets) {
  std::string text;
  for (const auto& [group, group_offsets] : offsets) {
    const std::string prefix = group ? format_csv_cell(*group) + ',' : "";
    for (const auto& [partition, offset] : group_offsets)
      text += fmt::format("{}{},{},{}\n", prefix, format_csv_cell(partition.topic), partition.partition, offset);
  }
  return text;
}

}  // namespace mq::format
