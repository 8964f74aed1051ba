#include "format/csv_parser.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "format/csv_layout.h"

namespace mq::format {
namespace {

// The header and the first data row must be among this many lines with text for a title to be recognized.
constexpr std::size_t max_sample_line_count = 16;

std::unexpected<Error> make_encoding_error(std::size_t column_index) {
  return make_error(ErrorCode::bad_input,
                    "cell {} is not UTF-8: export the file as CSV UTF-8, or convert it, for example with "
                    "'iconv -f WINDOWS-1252 -t UTF-8'",
                    column_index + 1);
}

}  // namespace

void CsvParser::add_input(std::string_view& input, bool is_at_end) {
  decoder_.add_input(input, is_at_end);
  is_at_end_ = is_at_end;
}

Result<bool> CsvParser::read_record(ParsedRecord& record) {
  if (!tokenizer_ && !MQ_TRY(detect_layout())) return false;
  while (MQ_TRY(read_row())) {
    const auto cells = tokenizer_->get_cells();
    if (are_cells_blank(cells)) continue;
    if (column_names_.empty()) {
      MQ_TRY(read_header(cells));
    } else if (is_repeated_header(cells)) {
      on_notice_(fmt::format("skipped line {}, which repeats the header", first_line_));
    } else {
      MQ_TRY(check_cell_count(cells));
      MQ_TRY(convert_row(cells, record));
      report_unusual_row(cells);
      return true;
    }
  }
  return false;
}

Result<bool> CsvParser::detect_layout() {
  const auto delimiter = format_.delimiter.transform([](const std::string& text) { return text.front(); });
  std::optional<CsvLayout> layout;
  while (!layout) {
    // read_row() reports a decoding error, after the rows that precede it.
    const auto line = decoder_.read_line();
    const bool has_line = line && line->has_value();
    bool has_text = false;
    if (has_line) {
      sample_size_ += sample_lines_.emplace_back(**line).size() + 1;
      has_text = (*line)->find_first_not_of(",;\t| ") != std::string_view::npos;
      nonblank_sample_count_ += has_text ? 1 : 0;
    }
    const bool is_final = has_line ? nonblank_sample_count_ == max_sample_line_count || sample_size_ > max_record_size_
                                   : !line || is_at_end_ || decoder_.get_unread_size() > max_record_size_;
    if (!has_line && !is_final) return false;
    if (!has_text && !is_final) continue;
    auto detection_result = detect_csv_layout(sample_lines_, delimiter, is_final);
    if (!detection_result) first_line_ = 1;
    layout = MQ_TRY(std::move(detection_result));
  }
  tokenizer_.emplace(layout->delimiter);
  last_line_ = layout->header_index;
  if (layout->has_title) on_notice_(fmt::format("skipped the title above the header on line {}", last_line_ + 1));
  return true;
}

Result<std::optional<std::string_view>> CsvParser::read_line() {
  if (last_line_ < sample_lines_.size()) return sample_lines_[last_line_];
  return decoder_.read_line();
}

Result<bool> CsvParser::read_row() {
  while (true) {
    if (open_row_size_ == 0) first_line_ = last_line_ + 1;
    const auto line = MQ_TRY(read_line());
    if (open_row_size_ + (line ? line->size() : decoder_.get_unread_size()) > max_record_size_) {
      return make_error(ErrorCode::bad_input, "the row is over the limit of {} (-X max.request.size){}",
                        format_size(max_record_size_), open_row_size_ > 0 ? "; is a closing quote missing?" : "");
    }
    if (!line && is_at_end_ && open_row_size_ > 0)
      return make_error(ErrorCode::bad_input, "a quoted cell of this row has no closing quote");
    if (!line) return false;
    ++last_line_;
    const bool is_row_complete = MQ_TRY(tokenizer_->add_line(*line));
    open_row_size_ = is_row_complete ? 0 : open_row_size_ + line->size() + 1;
    if (is_row_complete) return true;
  }
}

Result<> CsvParser::read_header(std::span<const std::string> cells) {
  header_line_ = first_line_;
  header_cell_count_ = cells.size();
  while (are_cells_blank(cells.last(1))) cells = cells.first(cells.size() - 1);
  // A header like "id, name" shows that the spaces are part of the delimiter.
  if (cells.size() > 1 &&
      std::ranges::all_of(cells.subspan(1), [](const std::string& cell) { return cell.starts_with(' '); }))
    tokenizer_->enable_trimming();
  std::map<std::string_view, std::size_t> column_indexes;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::string_view name = trim_whitespace(cells[index]);
    if (name.empty()) return make_error(ErrorCode::bad_input, "column {} of the header has no name", index + 1);
    if (name.contains('\0')) {
      return make_error(ErrorCode::bad_input,
                        "the header has a NUL byte: this is a binary file, or UTF-16 without a byte order mark");
    }
    if (const auto [entry, is_new] = column_indexes.emplace(name, index); !is_new) {
      return make_error(ErrorCode::bad_input, "columns {} and {} of the header are both named {}", entry->second + 1,
                        index + 1, quote(name));
    }
    Buffer json_name;
    if (!append_json_string(json_name, name)) return make_encoding_error(index);
    json_prefixes_.push_back(fmt::format("{}{}:", index == 0 ? '{' : ',', json_name.view()));
    column_names_.emplace_back(name);
  }
  if (!format_.key_field) return {};
  if (const auto entry = column_indexes.find(*format_.key_field); entry != column_indexes.end()) {
    key_column_ = entry->second;
    return {};
  }
  const std::vector<std::string_view> names(column_names_.begin(), column_names_.end());
  return make_error(ErrorCode::bad_input, "the header has no column {} for the key{}", quote(*format_.key_field),
                    format_suggestion(*format_.key_field, names));
}

bool CsvParser::is_repeated_header(std::span<const std::string> cells) const {
  return column_names_.size() > 1 && cells.size() == header_cell_count_ &&
         std::ranges::equal(cells.first(column_names_.size()), column_names_, {}, trim_whitespace) &&
         are_cells_blank(cells.subspan(column_names_.size()));
}

// Empty cells after the last column are accepted only up to the width of the header. Beyond it, they may result from an
// unquoted delimiter that has shifted the other cells.
Result<> CsvParser::check_cell_count(std::span<const std::string> cells) const {
  if (cells.size() < column_names_.size() || cells.size() > header_cell_count_) {
    return make_error(ErrorCode::bad_input, "the row has {}, but the header on line {} has {}{}",
                      format_count(cells.size(), "cell"), header_line_, column_names_.size(),
                      cells.size() > header_cell_count_ ? "; quote a cell that contains the delimiter" : "");
  }
  for (std::size_t index = column_names_.size(); index < cells.size(); ++index) {
    if (trim_whitespace(cells[index]).empty()) continue;
    return make_error(ErrorCode::bad_input, "cell {} is {}, but that column of the header on line {} has no name",
                      index + 1, quote(cells[index]), header_line_);
  }
  return {};
}

// A spreadsheet's row of totals or units cannot be told from data with certainty, so it is sent with a notice.
void CsvParser::report_unusual_row(std::span<const std::string> cells) {
  static constexpr auto total_labels = std::to_array<std::string_view>({"Total", "TOTAL", "Totals", "Grand Total"});
  if (std::ranges::contains(total_labels, cells[0]) && !std::exchange(has_reported_total_, true))
    on_notice_(fmt::format("line {} starts with {}, but is sent like any other row", first_line_, quote(cells[0])));
  if (key_column_ && cells[*key_column_].empty() && format_.null_marker != "" &&
      !std::exchange(has_reported_empty_key_, true))
    on_notice_(
        fmt::format("line {} is the first row whose key cell {} is empty", first_line_, quote(*format_.key_field)));
}

Result<> CsvParser::convert_row(std::span<const std::string> cells, ParsedRecord& record) {
  value_.clear();
  for (std::size_t index = 0; index < column_names_.size(); ++index) {
    value_.append(json_prefixes_[index]);
    if (cells[index] == format_.null_marker) {
      value_.append("null");
    } else if (!append_json_string(value_, cells[index])) {
      return make_encoding_error(index);
    }
  }
  value_.append("}");
  record = {.value = value_.view()};
  if (key_column_ && cells[*key_column_] != format_.null_marker) record.key = cells[*key_column_];
  return {};
}

}  // namespace mq::format
