#pragma once
#include <string>
#include <vector>

#include "tools/cluster_sampler.h"
#include "tools/terminal.h"

// Fits the tables of `mq top` to a terminal.
namespace mq::tools {

struct TopColumn {
  std::string heading;
  bool is_numeric = true;  // Such a column is right-aligned.
  // Columns with a higher rank are dropped first if the terminal is narrow. Rank 0 is never dropped.
  int drop_rank = 0;
  // A column never shrinks below this width, so that changing values do not move the columns after it.
  std::size_t min_width = 0;
};

struct TopRow {
  std::vector<std::string> cells;  // One for each column. They must be printable, and may have colors.
  const History* history = nullptr;
};

// The first column has the names, which are truncated if necessary. A sparkline takes the remaining width.
struct TopTable {
  std::vector<TopColumn> columns;
  std::string history_heading;
  std::vector<TopRow> rows;
};

// Returns at most `size.row_count` lines, shared fairly among the `tables` that have rows.
[[nodiscard]] std::vector<std::string> render_top_tables(const std::vector<TopTable>& tables, TerminalSize size);

}  // namespace mq::tools
