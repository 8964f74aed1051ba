#include "client/errors.h"

#include <algorithm>
#include <cctype>

#include "base/json.h"
#include "base/text.h"

namespace mq::client {

bool is_transient(ErrorCode code) {
  return is_retriable(code) || code == ErrorCode::connection_refused || code == ErrorCode::broker_not_available;
}

Error make_broker_error(ErrorCode code, const std::optional<std::string>& message) {
  if (!message || message->empty()) return {code, get_error_name(code)};
  return {code, fmt::format("{} ({})", escape_unprintable(trim_whitespace(*message)), get_error_name(code))};
}

std::unexpected<Error> make_action_error(std::string_view action, const Error& cause) {
  const bool is_usage_error =
      cause.code == ErrorCode::invalid_config || cause.code == ErrorCode::invalid_topic_exception;
  return make_error(is_usage_error ? ErrorCode::bad_input : cause.code, "cannot {}: {}", action, cause.message);
}

std::unexpected<Error> make_unknown_topic_error(std::string_view name) {
  return make_error(ErrorCode::unknown_topic_or_partition,
                    "there is no topic {}; 'mq topic list' shows those that exist", quote(name));
}

Result<> check_topic_name(std::string_view name) {
  const auto is_legal_character = [](unsigned char character) {
    return std::isalnum(character) || std::string_view("._-").contains(character);
  };
  if (!name.empty() && name.size() <= 249 && name != "." && name != ".." &&
      std::ranges::all_of(name, is_legal_character))
    return {};
  return make_error(ErrorCode::bad_input, "{} is not a topic name: use 1 to 249 letters, digits, '.', '_' and '-'",
                    quote(name));
}

}  // namespace mq::client
