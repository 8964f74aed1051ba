#include "format/json_document.h"

#include <algorithm>

namespace mq::format {
namespace {

constexpr int max_nesting_depth = 500;

bool is_json_number(std::string_view text) {
  const auto skip_either_character = [&](char character, char alternative) {
    const bool has_character = !text.empty() && (text.front() == character || text.front() == alternative);
    text.remove_prefix(has_character);
    return has_character;
  };
  const auto skip_digits = [&] {
    const auto count =
        std::ranges::find_if(text, [](char character) { return character < '0' || character > '9'; }) - text.begin();
    text.remove_prefix(count);
    return count > 0;
  };
  skip_either_character('-', '-');
  if (!skip_either_character('0', '0') && !skip_digits()) return false;
  if (skip_either_character('.', '.') && !skip_digits()) return false;
  if (!skip_either_character('e', 'E')) return text.empty();
  skip_either_character('+', '-');
  return skip_digits() && text.empty();
}

}  // namespace

std::unexpected<Error> make_json_error(simdjson::error_code error) {
  const std::string_view cause = error == simdjson::UTF8_ERROR ? "it is not UTF-8; put such bytes under value_base64"
                                 : error == simdjson::STRING_ERROR    ? "a string has an invalid escape sequence"
                                 : error == simdjson::UNCLOSED_STRING ? "a string is not closed"
                                 : error == simdjson::UNESCAPED_CHARS
                                     ? "a string has a bare control character"
                                     : "write one complete object per line, without a trailing comma, NaN or Infinity";
  return make_error(ErrorCode::bad_input, "this is not valid JSON: {}", cause);
}

Result<> check_json_depth(int depth) {
  if (depth <= max_nesting_depth) return {};
  return make_error(ErrorCode::bad_input, "the JSON is nested over {} deep", max_nesting_depth);
}

Result<std::string_view> read_json_token(ondemand::value& value) {
  const std::string_view token = trim_whitespace(value.raw_json_token());
  if (is_json_number(token) || token == "null" || token == "true" || token == "false") return token;
  return make_error(ErrorCode::bad_input, "this is not valid JSON: {} is not a JSON value", quote(token));
}

Result<> visit_json(ondemand::value& value, int depth) {
  MQ_TRY(check_json_depth(depth));
  switch (MQ_TRY(unwrap_json_result(value.type()))) {
    case json_type::object:
      return for_each_json_field(
          value, [&](std::string_view, ondemand::value& field) { return visit_json(field, depth + 1); });
    case json_type::array:
      return for_each_json_element(value, [&](ondemand::value& element) { return visit_json(element, depth + 1); });
    case json_type::string:
      MQ_TRY(unwrap_json_result(value.get_string()));
      return {};
    default:
      MQ_TRY(read_json_token(value));
      return {};
  }
}

}  // namespace mq::format
