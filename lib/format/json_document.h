#pragma once
#include <simdjson.h>

#include <string_view>
#include <utility>

#include "base/bytes.h"
#include "base/result.h"
#include "base/text.h"

// Reads JSON with simdjson. Only the functions that need no library symbol beyond simdjson_loader.cpp may be used,
// which excludes its number parsing and its exceptions.
namespace mq::format {

namespace ondemand = simdjson::ondemand;
using ondemand::json_type;

[[gnu::cold]] std::unexpected<Error> make_json_error(simdjson::error_code error);

template <class T>
[[gnu::always_inline]] inline Result<T> unwrap_json_result(simdjson::simdjson_result<T> result) {
  if (result.error() != simdjson::SUCCESS) return make_json_error(result.error());
  return std::move(result).value_unsafe();
}

inline bool is_json_null(ondemand::value& value) {
  const std::string_view token = value.raw_json_token();
  return token.starts_with("null") && trim_whitespace(token).size() == 4;
}

// Returns the name of `field`, which is copied only if it contains an escape.
[[gnu::always_inline]] inline Result<std::string_view> read_field_name(ondemand::field& field) {
  const char* const start = field.key().raw();
  const char* end = start;
  while (*end != '"' && *end != '\\') ++end;
  if (*end == '"') [[likely]]
    return std::string_view(start, end);
  return unwrap_json_result(field.unescaped_key());
}

// Calls `visit(name, value)`, which returns a Result<>, for each field of `object`.
template <class Visit>
Result<> for_each_json_field(ondemand::value& object, Visit visit) {
  for (auto&& field_result : MQ_TRY(unwrap_json_result(object.get_object()))) {
    if (field_result.error() != simdjson::SUCCESS) return make_json_error(field_result.error());
    ondemand::field& field = field_result.value_unsafe();
    const std::string_view name = MQ_TRY(read_field_name(field));
    MQ_TRY(visit(name, field.value()));
  }
  return {};
}

// Calls `visit(value)`, which returns a Result<>, for each element of `array`.
template <class Visit>
Result<> for_each_json_element(ondemand::value& array, Visit visit) {
  for (auto element_result : MQ_TRY(unwrap_json_result(array.get_array()))) {
    ondemand::value element = MQ_TRY(unwrap_json_result(element_result));
    MQ_TRY(visit(element));
  }
  return {};
}

[[nodiscard]] Result<> check_json_depth(int depth);
// Returns the text of a number, a boolean or null. Numbers are not converted, so they may have any size.
[[nodiscard]] Result<std::string_view> read_json_token(ondemand::value& value);
// Validates `value` recursively, because simdjson checks only the values that are visited.
[[nodiscard]] Result<> visit_json(ondemand::value& value, int depth = 0);

// Parses one text at a time. Views into a text are valid until the next text is opened.
class JsonDocument {
 public:
  [[nodiscard]] Result<ondemand::object> open_object(std::string_view text) {
    MQ_TRY(open_text("", text, ""));
    return unwrap_json_result(document_.get_object());
  }
  [[nodiscard]] bool has_trailing_data() { return document_.current_location().error() == simdjson::SUCCESS; }

  // Calls `visit(value)`, which must validate the value and return a Result<>. Returns whether `text` is one JSON
  // value.
  template <class Visit>
  [[nodiscard]] bool visit_root(std::string_view text, Visit visit) {
    // A scalar at the root of a document is not an ondemand::value, but an element of an array is.
    if (!open_text("[", text, "]")) return false;
    auto array = unwrap_json_result(document_.get_value());
    int element_count = 0;
    const auto visit_element = [&](ondemand::value& element) -> Result<> {
      if (++element_count > 1) return make_error(ErrorCode::bad_input);
      return visit(element);
    };
    return array && for_each_json_element(*array, visit_element) && element_count == 1 && !has_trailing_data();
  }

  // Returns the contents of a string, or the JSON text of any other `value`.
  [[nodiscard]] Result<std::string_view> read_text(ondemand::value& value) {
    if (MQ_TRY(unwrap_json_result(value.type())) == json_type::string) return unwrap_json_result(value.get_string());
    const std::string_view token = trim_whitespace(value.raw_json_token());
    MQ_TRY(visit_json(value));
    if (token != "{" && token != "[") return token;
    return trim_whitespace({token.data(), MQ_TRY(unwrap_json_result(document_.current_location()))});
  }

 private:
  [[gnu::always_inline]] Result<> open_text(std::string_view prefix, std::string_view text, std::string_view suffix) {
    padded_input_.clear();
    padded_input_.reserve(prefix.size() + text.size() + suffix.size() + simdjson::SIMDJSON_PADDING);
    padded_input_.append(prefix);
    padded_input_.append(text);
    padded_input_.append(suffix);
    document_ = MQ_TRY(
        unwrap_json_result(parser_.iterate(padded_input_.data(), padded_input_.size(), padded_input_.capacity())));
    return {};
  }

  ondemand::parser parser_;
  ondemand::document document_;
  Buffer padded_input_;
};

}  // namespace mq::format
