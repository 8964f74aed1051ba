#pragma once
#include <string>
#include <string_view>

#include "protocol/messages/faults.h"

// Parsing and validation of fault rules. Errors are ErrorCode::bad_input.
namespace mq::broker {

inline constexpr Millis max_fault_latency = 1h;

// Both functions ignore case, dashes and underscores. parse_error_code() also accepts the number of a Kafka error.
[[nodiscard]] Result<std::string> parse_api_name(std::string_view text);
[[nodiscard]] Result<ErrorCode> parse_error_code(std::string_view text);

// Returns the name of the flag that selects `action`, without its dashes.
[[nodiscard]] std::string_view get_action_name(protocol::FaultRule::Action action);

// Fails if a value is out of range, or if no request can match `rule`.
[[nodiscard]] Result<> validate_fault_rule(const protocol::FaultRule& rule);

}  // namespace mq::broker
