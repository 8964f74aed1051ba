#pragma once
#include <algorithm>
#include <string>
#include <string_view>

namespace mq {

struct YamlError {
  int line_number = 0;  // The first line is 1.
  std::string message;
};

// YAML accepts a bare CR as a line ending, but yaml-cpp does not.
[[nodiscard]] inline std::string normalize_yaml_line_ends(std::string source) {
  if (!source.contains('\n')) std::ranges::replace(source, '\r', '\n');
  return source;
}

// yaml-cpp reports tab indentation, a no-break space or a Markdown fence as an unrelated error, on the same or a later
// line. Returns a specific error for the first such line of `source` up to `error.line_number`, or otherwise `error`.
[[nodiscard]] inline YamlError diagnose_yaml_error(std::string_view source, YamlError error) {
  for (int line_number = 1; line_number <= error.line_number; ++line_number) {
    const std::string_view line = source.substr(0, source.find('\n'));
    const std::size_t indentation = line.find_first_not_of(" \t\r");
    if (indentation != std::string_view::npos && line[indentation] != '#' && line.find('\t') < indentation) {
      return {line_number, "the line is indented with a tab; use spaces"};
    }
    if (line.starts_with("```")) return {line_number, "remove the Markdown code fence"};
    if (line.substr(0, line.find('#')).contains("\u00a0")) {
      return {line_number, "the line has a no-break space (U+00A0); use a plain space"};
    }
    if (line.size() == source.size()) break;
    source.remove_prefix(line.size() + 1);
  }
  return error;
}

}  // namespace mq
