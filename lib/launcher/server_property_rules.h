#pragma once
#include "tools/properties.h"

namespace mq::launcher {

// Returns the entry for `property`, for which mq has no config, in the list of ignored names. Fails if it is about
// security, retention or durability, unless mq behaves as its value specifies. `name` has no listener prefix.
[[nodiscard]] Result<std::string> classify_as_ignored(const tools::Property& property, std::string_view name);

}  // namespace mq::launcher
