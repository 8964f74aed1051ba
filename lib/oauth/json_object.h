#pragma once
#include <boost/json/object.hpp>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace mq::oauth {

// Fails unless `text` is a JSON object. The error does not quote `text`.
[[nodiscard]] Result<boost::json::object> parse_json_object(std::string_view text);
// These return nothing if the member `name` is missing or has another type.
[[nodiscard]] std::optional<std::string_view> find_string(const boost::json::object& object, std::string_view name);
[[nodiscard]] std::optional<double> find_number(const boost::json::object& object, std::string_view name);
// Returns whether the member `name` is the string `text`, or an array that contains it.
[[nodiscard]] bool contains_string(const boost::json::object& object, std::string_view name, std::string_view text);

}  // namespace mq::oauth
