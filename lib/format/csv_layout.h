#pragma once
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace mq::format {

struct CsvLayout {
  char delimiter = ',';
  std::size_t header_index = 0;  // The number of lines above the header.
  bool has_title = false;        // True if any of these lines is neither blank nor a "sep=" line.
};

// Returns the delimiter that Excel's line "sep=;" declares.
[[nodiscard]] std::optional<char> parse_delimiter_line(std::string_view line);

// Finds the delimiter and the header in `lines`, the first lines of a file. The header is the first row with text
// outside its first cell, under the delimiter for which the next row has as many cells. Returns nullopt if more lines
// are needed, unless `is_final`. Fails if the lines have two plausible layouts.
[[nodiscard]] Result<std::optional<CsvLayout>> detect_csv_layout(std::span<const std::string> lines,
                                                                 std::optional<char> delimiter, bool is_final);

}  // namespace mq::format
