#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "format/console_formatter.h"

namespace mq::format {

// Receives a message for the user that is not an error.
using NoticeCallback = std::function<void(const std::string&)>;

// The headers at the start of a line, as Kafka's console producer reads them: "a:1,b:2<TAB>value".
struct HeaderSyntax {
  std::string delimiter;       // Ends the headers.
  std::string separator;       // Separates two headers.
  std::string name_separator;  // Separates a header's name from its value.
};

// The serialization of records in a file or a pipe.
struct Format {
  enum class Kind { lines, json, raw, length, csv, pattern };

  Kind kind = Kind::lines;
  std::string pattern;                        // A template, with its escapes replaced.
  std::optional<std::string> delimiter;       // The exact bytes that end a record of lines, or a cell of csv.
  std::optional<std::string> key_separator;   // With the format lines, this separates the key from the value.
  std::optional<std::string> key_field;       // For input, the JSON path or CSV column that is the key.
  std::optional<std::string> null_marker;     // The text of a null key or value, or of a null CSV cell.
  std::optional<HeaderSyntax> header_syntax;  // For input in the format lines.
  bool allows_missing_separator = false;      // A line without a separator then has no key, headers or header value.
  bool skips_blank_lines = false;             // For input in the format lines.
  std::optional<ConsoleFormatter> formatter;  // For output. It replaces all other fields.

  // `text` is a format name or a template. `key_separator` is valid only with the format lines, and `delimiter` also
  // with csv.
  [[nodiscard]] static Result<Format> parse_format(std::string_view text, std::optional<std::string> delimiter = {},
                                                   std::optional<std::string> key_separator = {});
  // Fails if a Parser cannot read this format.
  [[nodiscard]] Result<> check_input() const;
};

}  // namespace mq::format
