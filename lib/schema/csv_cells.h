#pragma once
#include <string_view>

namespace mq::schema {

// Returns JSON's spelling of the booleans of spreadsheets and of Python, and any other `cell` unchanged.
[[nodiscard]] constexpr std::string_view normalize_csv_boolean(std::string_view cell) {
  if (cell == "TRUE" || cell == "True") return "true";
  return cell == "FALSE" || cell == "False" ? "false" : cell;
}

}  // namespace mq::schema
