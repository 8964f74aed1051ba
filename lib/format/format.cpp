#include "format/format.h"

#include <algorithm>
#include <array>

#include "base/escapes.h"
#include "base/text.h"

namespace mq::format {

Result<Format> Format::parse_format(std::string_view text, std::optional<std::string> delimiter,
                                    std::optional<std::string> key_separator) {
  static constexpr auto names = std::to_array<std::string_view>({"lines", "json", "raw", "length", "csv"});
  const auto kind = static_cast<Kind>(std::ranges::find(names, text) - names.begin());
  if (kind == Kind::pattern && !text.contains('%')) {
    return make_error(
        ErrorCode::bad_input,
        "{} is not a format: use lines, json, raw, length, csv for input, or for output a template like '%k=%s\\n'{}",
        quote(text), format_suggestion(text, names));
  }
  const bool has_unused_delimiter = delimiter && kind != Kind::csv;
  if (kind != Kind::lines && (has_unused_delimiter || key_separator)) {
    return make_error(ErrorCode::bad_input, "{} requires the format lines",
                      has_unused_delimiter ? "--delimiter" : "--key-separator");
  }
  if (kind == Kind::csv && delimiter && (delimiter->size() != 1 || delimiter->find_first_of("\"\r\n") == 0)) {
    return make_error(ErrorCode::bad_input,
                      "with the format csv, --delimiter is one byte other than a quote or a line end, not {}",
                      quote(*delimiter));
  }
  std::string pattern;
  if (kind == Kind::pattern) pattern = MQ_TRY(parse_escapes(text));
  return Format{kind, std::move(pattern), std::move(delimiter), std::move(key_separator)};
}

Result<> Format::check_input() const {
  if (kind == Kind::pattern)
    return make_error(ErrorCode::bad_input, "a template is only for output: use lines, json, csv, raw or length");
  if (key_field == "") return make_error(ErrorCode::bad_input, "--key-field cannot be empty");
  if (key_field && key_separator)
    return make_error(ErrorCode::bad_input, "--key-field and --key-separator cannot be used together");
  return {};
}

}  // namespace mq::format
