#pragma once
#include <optional>
#include <string>

#include "base/result.h"

namespace mq::client {

// Returns whether a request that failed with `code` may succeed later or at another broker.
[[nodiscard]] bool is_transient(ErrorCode code);

// Makes an Error from a broker's error `code` and optional `message`.
[[nodiscard]] Error make_broker_error(ErrorCode code, const std::optional<std::string>& message = {});

// Formats "cannot <action>: <cause>". Usage errors, such as an invalid config, become ErrorCode::bad_input.
[[nodiscard]] std::unexpected<Error> make_action_error(std::string_view action, const Error& cause);

[[nodiscard]] std::unexpected<Error> make_unknown_topic_error(std::string_view name);
[[nodiscard]] Result<> check_topic_name(std::string_view name);

}  // namespace mq::client
