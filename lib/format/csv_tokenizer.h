#pragma once
#include <csv.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace mq::format {

// Splits lines into rows of cells with libcsv. By default, cells keep their whitespace.
class CsvTokenizer {
 public:
  explicit CsvTokenizer(char delimiter);
  CsvTokenizer(const CsvTokenizer&) = delete;
  CsvTokenizer& operator=(const CsvTokenizer&) = delete;
  ~CsvTokenizer();

  // From now on, removes the spaces around cells, except those inside quotes.
  void enable_trimming();
  // `line` has no line end. Returns true if it completes a row, and false if it ends inside a quoted cell.
  [[nodiscard]] Result<bool> add_line(std::string_view line);
  // Returns the cells of the row that add_line() has just completed.
  [[nodiscard]] std::span<const std::string> get_cells() const { return std::span(cells_).first(cell_count_); }

 private:
  [[nodiscard]] std::size_t parse_bytes(std::string_view bytes);

  csv_parser parser_{};
  std::vector<std::string> cells_;  // The entries beyond `cell_count_` are kept for their capacity.
  std::size_t cell_count_ = 0;
  bool is_row_complete_ = false;
};

// Returns true if no cell has anything but whitespace.
[[nodiscard]] bool are_cells_blank(std::span<const std::string> cells);

}  // namespace mq::format
