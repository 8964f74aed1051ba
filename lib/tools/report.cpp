#include "tools/report.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <ranges>

#include "base/text.h"
#include "base/units.h"
#include "tools/terminal.h"

namespace mq::tools {
namespace {

constexpr std::size_t table_gap = 2;

std::string format_heading(std::string name) {
  for (char& character : name) character = character == '_' ? ' ' : std::toupper(character);
  return name;
}

// Returns the width of each column, including its gap. If the table is wider than `max_width`, a few very long values
// do not widen their column, so that only their own rows wrap.
std::vector<std::size_t> compute_column_widths(const std::vector<ReportRow>& rows, std::size_t max_width) {
  constexpr std::size_t outlier_ratio = 10;
  std::vector<std::vector<std::size_t>> cell_widths;
  for (const ReportRow& row : rows) {
    cell_widths.resize(std::max(cell_widths.size(), row.get_fields().size()));
    for (std::size_t i = 0; const auto& [name, value] : row.get_fields())
      cell_widths[i++].push_back(std::max(name.size(), get_display_width(value.plain_text)) + table_gap);
  }
  std::size_t table_width = 0;
  for (std::vector<std::size_t>& column : cell_widths) {
    std::ranges::sort(column, std::greater());
    table_width += column.front();
  }
  std::vector<std::size_t> widths;
  widths.reserve(cell_widths.size());
  for (const std::vector<std::size_t>& column : cell_widths)
    widths.push_back(column[table_width > max_width ? column.size() / outlier_ratio : 0]);
  return widths;
}

// Returns the column indexes of each part of a table that is wider than `max_width`. Every part starts with the columns
// that identify a row.
std::vector<std::vector<std::size_t>> split_columns(const ReportRow& row, const std::vector<std::size_t>& widths,
                                                    std::size_t max_width) {
  constexpr std::size_t max_unsplit_column_count = 4;
  const auto& fields = row.get_fields();
  std::size_t key_count = 1;
  for (std::size_t i = 1; i < std::min<std::size_t>(fields.size(), 3); ++i) {
    if (fields[i].name == "partition" || fields[i].name == "id") key_count = i + 1;
  }
  std::vector<std::vector<std::size_t>> parts(1);
  for (std::size_t i = 0; i < widths.size(); ++i) {
    std::size_t part_width = widths[i];
    for (const std::size_t column : parts.back()) part_width += widths[column];
    if (part_width > max_width && parts.back().size() > key_count && widths.size() > max_unsplit_column_count)
      parts.push_back(std::ranges::to<std::vector>(std::views::iota(0UZ, key_count)));
    parts.back().push_back(i);
  }
  return parts;
}

std::string format_table_line(const ReportRow& row, const std::vector<std::size_t>& columns,
                              const std::vector<std::size_t>& widths) {
  std::string line;
  std::size_t line_width = 0;
  std::size_t column_start = 0;
  for (const std::size_t column : columns) {
    if (column >= row.get_fields().size()) break;
    const auto& [name, value] = row.get_fields()[column];
    // After a value that exceeds its column, the next values return to their columns as soon as they can.
    const std::size_t padding = column == 0 ? 0 : std::max(column_start, line_width + table_gap) - line_width;
    line.append(padding, ' ');
    line += name == "state" || name == "permission" ? colorize_state(value.plain_text) : value.plain_text;
    line_width += padding + get_display_width(value.plain_text);
    column_start += widths[column];
  }
  return line;
}

}  // namespace

std::string format_table(const std::vector<ReportRow>& rows) {
  if (rows.empty()) return "";
  const std::size_t max_width = get_terminal_size().column_count + table_gap - 1;
  const std::vector<std::size_t> widths = compute_column_widths(rows, max_width);
  ReportRow headings;
  for (const auto& field : rows.front().get_fields()) headings.add_field("", format_heading(field.name));
  std::string table;
  for (const std::vector<std::size_t>& columns : split_columns(rows.front(), widths, max_width)) {
    table +=
        (table.empty() ? "" : "\n") + apply_style(format_table_line(headings, columns, widths), TextStyle::bold) + '\n';
    for (const ReportRow& row : rows) table += format_table_line(row, columns, widths) + '\n';
  }
  return table;
}

ReportValue make_config_value(std::string_view name, const std::optional<std::string>& value,
                              OutputFormat output_format) {
  const std::int64_t number = parse_integer<std::int64_t>(value.value_or("")).value_or(0);
  if (!is_for_terminal(output_format) || number < 1000) return value;
  std::string text_with_unit;
  if (name.ends_with(".ms")) text_with_unit = format_duration(Millis(number));
  if (name.ends_with(".bytes")) text_with_unit = format_size(number);
  if (name.ends_with(".throttled.rate")) text_with_unit = format_size(number) + "/s";
  if (text_with_unit.empty()) return value;
  if (number == std::numeric_limits<std::int64_t>::max()) return ReportValue(value).with_plain_text("unlimited");
  return ReportValue(value).with_plain_text(fmt::format("{} ({})", number, text_with_unit));
}

bool is_for_terminal(OutputFormat output_format) {
  return output_format == OutputFormat::table && is_stdout_terminal();
}

std::string colorize_state(const std::string& state) {
  using enum TextStyle;
  static constexpr auto colors = std::to_array<std::pair<std::string_view, TextStyle>>({{"up", green},
                                                                                        {"allow", green},
                                                                                        {"Stable", green},
                                                                                        {"CompleteCommit", green},
                                                                                        {"under-replicated", yellow},
                                                                                        {"Empty", yellow},
                                                                                        {"PreparingRebalance", yellow},
                                                                                        {"CompletingRebalance", yellow},
                                                                                        {"Rebalancing", yellow},
                                                                                        {"Assigning", yellow},
                                                                                        {"Reconciling", yellow},
                                                                                        {"Ongoing", yellow},
                                                                                        {"PrepareCommit", yellow},
                                                                                        {"PrepareAbort", yellow},
                                                                                        {"PrepareEpochFence", yellow},
                                                                                        {"down", red},
                                                                                        {"unreachable", red},
                                                                                        {"Unknown", red},
                                                                                        {"offline", red},
                                                                                        {"unwritable", red},
                                                                                        {"deny", red},
                                                                                        {"Dead", red},
                                                                                        {"CompleteAbort", red}});
  for (const auto& [name, color] : colors) {
    if (name == state) return apply_style(state, color);
  }
  return state;
}

Result<> print_rows(const std::vector<ReportRow>& rows, OutputFormat output_format) {
  if (rows.empty()) return {};
  if (is_for_terminal(output_format)) return write_stdout(format_table(rows));
  std::string text;
  for (const ReportRow& row : rows) {
    if (output_format == OutputFormat::json) {
      text += ReportValue(row).json + '\n';
    } else {
      for (const auto& field : row.get_fields())
        text += field.value.plain_text + (&field == &row.get_fields().back() ? '\n' : '\t');
    }
  }
  return write_stdout(text);
}

Result<> print_names(const std::vector<ReportRow>& rows, OutputFormat output_format) {
  if (output_format == OutputFormat::json) return print_rows(rows, output_format);
  std::string text;
  for (const ReportRow& row : rows) text += row.get_fields().front().value.plain_text + '\n';
  return write_stdout(text);
}

}  // namespace mq::tools
