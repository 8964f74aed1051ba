#include "oauth/json_object.h"

#include <algorithm>

#include "schema/json_tree.h"

namespace mq::oauth {

Result<boost::json::object> parse_json_object(std::string_view text) {
  constexpr int max_depth = 32;
  boost::json::value value = MQ_TRY(schema::parse_json_tree(text, max_depth));
  if (!value.is_object()) return make_error(ErrorCode::bad_input, "the JSON value is not an object");
  return std::move(value.get_object());
}

std::optional<std::string_view> find_string(const boost::json::object& object, std::string_view name) {
  const boost::json::value* value = object.if_contains(name);
  return value && value->is_string() ? std::optional<std::string_view>(value->get_string()) : std::nullopt;
}

std::optional<double> find_number(const boost::json::object& object, std::string_view name) {
  const boost::json::value* value = object.if_contains(name);
  return value && value->is_number() ? std::optional(value->to_number<double>()) : std::nullopt;
}

bool contains_string(const boost::json::object& object, std::string_view name, std::string_view text) {
  const auto is_match = [&](const boost::json::value& value) {
    return value.is_string() && std::string_view(value.get_string()) == text;
  };
  const boost::json::value* value = object.if_contains(name);
  return value && (value->is_array() ? std::ranges::any_of(value->get_array(), is_match) : is_match(*value));
}

}  // namespace mq::oauth
