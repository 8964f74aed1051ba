#pragma once
#include <string_view>

#include "base/result.h"
#include "base/types.h"

namespace mq {

// Parses an unsigned ISO 8601 duration of the form PnDTnHnMnS, such as "PT1H30M". Fails with ErrorCode::bad_input.
[[nodiscard]] Result<Millis> parse_iso_duration(std::string_view text);

}  // namespace mq
