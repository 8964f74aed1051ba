#pragma once
#include <string_view>

#include "base/json.h"
#include "base/result.h"

namespace mq::schema {

// Returns an error such as "field items[2].price: expected double, got null". `path` is a sequence of .NAME and
// [INDEX], and is empty for the whole value.
[[nodiscard]] inline std::unexpected<Error> make_field_error(std::string_view path, std::string_view message) {
  if (path.empty()) return make_error(ErrorCode::bad_input, "{}", message);
  return make_error(ErrorCode::bad_input, "field {}: {}", escape_unprintable(path.substr(path.starts_with('.'))),
                    message);
}

}  // namespace mq::schema
