#include "tools/top_layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <span>

namespace mq::tools {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t min_sparkline_width = 8;
constexpr std::size_t max_reserved_name_width = 20;

// The scale is from 0 to the greatest visible value, and only 0 gets the lowest bar.
std::string format_sparkline(const History& history, std::size_t width) {
  using Bars = std::array<std::string_view, 8>;
  const Bars bars =
      is_utf8_locale() ? Bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"} : Bars{"_", ".", ",", "-", "=", "+", "*", "#"};
  const auto values = history | std::views::drop(history.size() - std::min(history.size(), width));
  double max_value = 0;
  for (const std::optional<double>& value : values) max_value = std::max(max_value, value.value_or(0));
  std::string sparkline;
  for (const std::optional<double>& value : values) {
    const double level = value > 0.0 ? std::ceil(*value / max_value * (bars.size() - 1)) : 0;
    sparkline += value ? bars.at(static_cast<std::size_t>(level)) : " ";
  }
  return apply_style(sparkline, TextStyle::cyan);
}

std::size_t sum_widths(const std::vector<std::size_t>& widths) {
  std::size_t total_width = 0;
  for (const std::size_t width : widths) total_width += width > 0 ? width + column_gap : 0;
  return total_width;
}

// Returns the width of each column, which is 0 if it is dropped.
std::vector<std::size_t> fit_columns(const TopTable& table, std::span<const TopRow> rows, std::size_t name_width,
                                     std::size_t line_width) {
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    std::size_t width = std::max(table.columns[i].min_width, table.columns[i].heading.size());
    for (const TopRow& row : rows) width = std::max(width, get_display_width(row.cells[i]));
    widths.push_back(width);
  }
  name_width = std::max(name_width, widths.front());
  widths.front() = std::min(name_width, max_reserved_name_width);
  const auto get_spare_width = [&] {
    return static_cast<std::int64_t>(line_width) - static_cast<std::int64_t>(sum_widths(widths) + min_sparkline_width);
  };
  for (int rank = std::ranges::max(table.columns, {}, &TopColumn::drop_rank).drop_rank; rank > 0; --rank) {
    for (std::size_t i = 0; i < widths.size() && get_spare_width() < 0; ++i) {
      if (table.columns[i].drop_rank == rank) widths[i] = 0;
    }
  }
  widths.front() = std::min<std::size_t>(name_width, widths.front() + std::max<std::int64_t>(get_spare_width(), 0));
  return widths;
}

void append_top_table(std::vector<std::string>& lines, const TopTable& table, std::size_t line_count,
                      std::size_t name_width, std::size_t line_width) {
  const bool is_complete = table.rows.size() < line_count;
  // A line for the number of hidden rows does not displace the only row.
  const std::size_t row_count = is_complete ? table.rows.size() : std::max<std::size_t>(line_count, 3) - 2;
  const auto rows = std::span(table.rows).first(row_count);
  const std::vector<std::size_t> widths = fit_columns(table, rows, name_width, line_width);
  const std::size_t sparkline_width = line_width - std::min(line_width, sum_widths(widths));
  const auto format_cells = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string text = truncate_text(cells[i], widths[i]);
      const std::string padding(widths[i] - std::min(widths[i], get_display_width(text)), ' ');
      line.append(table.columns[i].is_numeric ? padding + text : text + padding).append(column_gap, ' ');
    }
    return line;
  };
  const auto headings = std::ranges::to<std::vector>(table.columns | std::views::transform(&TopColumn::heading));
  const bool has_history_heading = table.history_heading.size() <= sparkline_width;
  lines.push_back(
      apply_style(format_cells(headings) + (has_history_heading ? table.history_heading : ""), TextStyle::bold));
  for (const TopRow& row : rows)
    lines.push_back(format_cells(row.cells) + format_sparkline(*row.history, sparkline_width));
  if (!is_complete && line_count > 2)
    lines.push_back(apply_style(fmt::format("and {} more", table.rows.size() - row_count), TextStyle::dim));
}

}  // namespace

std::vector<std::string> render_top_tables(const std::vector<TopTable>& tables, TerminalSize size) {
  // A table needs a blank line, its headings and a row. The remaining lines are dealt out one at a time.
  std::vector<std::size_t> line_counts(tables.size());
  std::size_t spare_count = size.row_count;
  std::size_t name_width = 0;
  for (std::size_t i = tables.size(); i-- > 0;) {
    if (tables[i].rows.empty() || spare_count < 3) continue;
    line_counts[i] = 2;
    spare_count -= 3;
    for (const TopRow& row : tables[i].rows) name_width = std::max(name_width, get_display_width(row.cells.front()));
  }
  for (std::size_t round = 0; round < size.row_count; ++round) {
    for (std::size_t i = tables.size(); i-- > 0 && spare_count > 0;) {
      if (line_counts[i] == 0 || line_counts[i] > tables[i].rows.size()) continue;
      ++line_counts[i];
      --spare_count;
    }
  }
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (line_counts[i] == 0) continue;
    lines.emplace_back();
    append_top_table(lines, tables[i], line_counts[i], std::min(name_width, max_reserved_name_width),
                     size.column_count - 1);
  }
  return lines;
}

}  // namespace mq::tools
