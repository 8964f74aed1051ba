#pragma once
#include <boost/json/value.hpp>
#include <string>
#include <string_view>

#include "base/result.h"

// JSON as a tree that keeps the order of its keys, for schemas and the registry's messages.
namespace mq::schema {

// Fails with ErrorCode::bad_input, and names the line and column of the error.
[[nodiscard]] Result<boost::json::value> parse_json_tree(std::string_view text, int max_depth);
// Returns one line without whitespace.
[[nodiscard]] std::string serialize_json_tree(const boost::json::value& value);

}  // namespace mq::schema
