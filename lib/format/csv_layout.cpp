#include "format/csv_layout.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "format/csv_tokenizer.h"

namespace mq::format {
namespace {

constexpr std::string_view common_delimiters = ",;\t|";

struct SampleRow {
  std::size_t line_index = 0;
  std::size_t cell_count = 0;
  bool may_be_title = false;  // Only the first cell has text.
  bool has_number = false;
  bool follows_blank_row = false;
};

// The rows that one delimiter gives.
struct LayoutCandidate {
  char delimiter = ',';
  std::vector<SampleRow> rows;  // The rows that are not blank, up to the first syntax error.
  std::size_t title_count = 0;

  // A spreadsheet pads a title with delimiters.
  [[nodiscard]] bool has_padded_title() const { return title_count > 0 && rows[0].cell_count > 1; }
  [[nodiscard]] bool is_confirmed() const {
    return title_count + 1 < rows.size() && rows[title_count].cell_count > 1 &&
           rows[title_count].cell_count == rows[title_count + 1].cell_count;
  }
  [[nodiscard]] CsvLayout make_layout() const { return {delimiter, rows[title_count].line_index, title_count > 0}; }
};

bool is_number_cell(std::string_view cell) {
  return cell.find_first_of("0123456789") != std::string_view::npos &&
         cell.find_first_not_of("0123456789+-., ") == std::string_view::npos;
}

LayoutCandidate make_candidate(std::span<const std::string> lines, std::size_t first_index, char delimiter) {
  LayoutCandidate candidate{delimiter};
  CsvTokenizer tokenizer(delimiter);
  bool follows_blank_row = false;
  for (std::size_t index = first_index, row_start = index; index < lines.size(); ++index) {
    const Result<bool> is_row_complete = tokenizer.add_line(lines[index]);
    if (!is_row_complete) break;
    if (!*is_row_complete) continue;
    const auto cells = tokenizer.get_cells();
    const bool is_blank = are_cells_blank(cells);
    if (!is_blank) {
      candidate.rows.push_back({row_start, cells.size(), are_cells_blank(cells.subspan(1)),
                                std::ranges::any_of(cells, is_number_cell), follows_blank_row});
    }
    follows_blank_row = is_blank;
    row_start = index + 1;
  }
  const auto header = std::ranges::find(candidate.rows, false, &SampleRow::may_be_title);
  // A row with a number is data, so the rows above it include the header.
  if (header != candidate.rows.end() && !header->has_number) candidate.title_count = header - candidate.rows.begin();
  return candidate;
}

std::string quote_delimiter(char delimiter) { return delimiter == '\t' ? R"('\t')" : quote({&delimiter, 1}); }

}  // namespace

std::optional<char> parse_delimiter_line(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || !(line.starts_with("sep=") || line.starts_with("SEP=")) || line[4] == '"') return std::nullopt;
  const std::string padding{line[4], '"', ' '};
  return line.find_first_not_of(padding, 5) == std::string_view::npos ? std::optional(line[4]) : std::nullopt;
}

Result<std::optional<CsvLayout>> detect_csv_layout(std::span<const std::string> lines, std::optional<char> delimiter,
                                                   bool is_final) {
  const std::optional<char> declared_delimiter = lines.empty() ? std::nullopt : parse_delimiter_line(lines[0]);
  const std::size_t first_index = declared_delimiter ? 1 : 0;
  if (!delimiter) delimiter = declared_delimiter;
  std::vector<LayoutCandidate> candidates;
  for (const char candidate_delimiter : delimiter ? std::string_view(&*delimiter, 1) : common_delimiters)
    candidates.push_back(make_candidate(lines, first_index, candidate_delimiter));

  const auto confirmed = std::ranges::find_if(candidates, &LayoutCandidate::is_confirmed);
  if (confirmed != candidates.end()) {
    const SampleRow& header = confirmed->rows[confirmed->title_count];
    if (const auto other = std::ranges::find_if(confirmed + 1, candidates.end(), &LayoutCandidate::is_confirmed);
        other != candidates.end()) {
      return make_error(
          ErrorCode::bad_input, "the header on line {} can be split at {} or at {}: choose one with --delimiter",
          header.line_index + 1, quote_delimiter(confirmed->delimiter), quote_delimiter(other->delimiter));
    }
    if (!delimiter && confirmed->delimiter != ',' && confirmed->title_count > 0 && !confirmed->has_padded_title() &&
        !header.follows_blank_row) {
      return make_error(
          ErrorCode::bad_input, "the header is either line {}, with --delimiter ',', or line {}, with --delimiter {}",
          confirmed->rows[0].line_index + 1, header.line_index + 1, quote_delimiter(confirmed->delimiter));
    }
    return confirmed->make_layout();
  }
  if (!is_final) return std::nullopt;

  // The file has one column, no data row, or an invalid first data row.
  LayoutCandidate& widest = *std::ranges::max_element(candidates, {}, [](const LayoutCandidate& candidate) {
    return candidate.rows.empty() ? 0 : candidate.rows[0].cell_count;
  });
  if (widest.rows.empty()) return CsvLayout{widest.delimiter, first_index};
  if (!widest.has_padded_title()) widest.title_count = 0;
  return widest.make_layout();
}

}  // namespace mq::format
