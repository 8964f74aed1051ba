#pragma once
#include <vector>

#include "base/json.h"
#include "base/result.h"

namespace mq::tools {

enum class OutputFormat { table, json };

// Returns whether `output_format` is a table on a terminal, which has headings, color and units.
[[nodiscard]] bool is_for_terminal(OutputFormat output_format);
// Returns `state` in green, yellow or red if it is a known state and stdout supports color.
[[nodiscard]] std::string colorize_state(const std::string& state);
// On a terminal, a duration or a size of the config `name` is followed by its value in larger units: "604800000 (7d)".
[[nodiscard]] ReportValue make_config_value(std::string_view name, const std::optional<std::string>& value,
                                            OutputFormat output_format);

// Returns the table that print_rows() prints on a terminal. Columns that do not fit continue in a table below.
[[nodiscard]] std::string format_table(const std::vector<ReportRow>& rows);
// Prints rows that have the same fields: as JSON lines, as a table with headings on a terminal, or else with a tab
// between values.
[[nodiscard]] Result<> print_rows(const std::vector<ReportRow>& rows, OutputFormat output_format);
// Like print_rows(), but without JSON it prints only the first value of each row, and no heading.
[[nodiscard]] Result<> print_names(const std::vector<ReportRow>& rows, OutputFormat output_format);

}  // namespace mq::tools
