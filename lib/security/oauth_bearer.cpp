#include "security/oauth_bearer.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "security/sasl_name.h"

namespace mq::security {
namespace {

constexpr char pair_separator = '\x01';

bool is_ascii_letter(char character) { return (character | 0x20) >= 'a' && (character | 0x20) <= 'z'; }

std::unexpected<Error> make_bearer_message_error(std::string_view cause) {
  return make_error(ErrorCode::sasl_authentication_failed, "invalid OAUTHBEARER message: {}", cause);
}

Result<std::string> parse_authorization_id(std::string_view gs2_header) {
  if (gs2_header == "n,," || gs2_header == "y,,") return "";
  if ((gs2_header.starts_with("n,a=") || gs2_header.starts_with("y,a=")) && gs2_header.ends_with(','))
    return unescape_name(gs2_header.substr(4, gs2_header.size() - 5));
  return make_bearer_message_error("expected the GS2 header 'n,,' or 'n,a=NAME,'");
}

}  // namespace

bool is_valid_bearer_token(std::string_view token) {
  while (token.ends_with('=')) token.remove_suffix(1);
  return !token.empty() && std::ranges::all_of(token, [](char character) {
    return is_ascii_letter(character) || std::string_view("0123456789-._~+/").contains(character);
  });
}

bool is_valid_sasl_extension(std::string_view name, std::string_view value) {
  return !name.empty() && name != "auth" && std::ranges::all_of(name, is_ascii_letter) &&
         std::ranges::all_of(value, [](char character) {
           return (character >= ' ' && character <= '~') || std::string_view("\t\r\n").contains(character);
         });
}

Result<BearerMessage> BearerMessage::parse(std::string_view message) {
  const std::size_t header_size = message.find(pair_separator);
  if (!message.ends_with("\x01\x01")) return make_bearer_message_error("expected two bytes 0x01 at its end");
  BearerMessage result{.authorization_id = MQ_TRY(parse_authorization_id(message.substr(0, header_size)))};
  message.remove_suffix(2);
  message.remove_prefix(std::min(header_size + 1, message.size()));
  for (const auto part : std::views::split(message, pair_separator)) {
    const std::string_view pair(part);
    const std::string_view name = pair.substr(0, pair.find('='));
    if (name.size() == pair.size()) return make_bearer_message_error("expected NAME=VALUE pairs");
    const std::string_view value = pair.substr(name.size() + 1);
    if (name == "auth" && result.token.empty()) {
      constexpr std::string_view scheme = "bearer ";
      if (to_lower_case(value.substr(0, scheme.size())) == scheme)
        result.token = trim_whitespace(value.substr(scheme.size()));
      if (!is_valid_bearer_token(result.token)) return make_bearer_message_error("expected auth=Bearer TOKEN");
    } else if (!is_valid_sasl_extension(name, value) || !result.extensions.emplace(name, value).second) {
      return make_bearer_message_error("an extension is malformed or repeated");
    }
  }
  if (result.token.empty()) return make_bearer_message_error("expected auth=Bearer TOKEN");
  return result;
}

std::string BearerMessage::serialize() const {
  std::string message =
      fmt::format("n,{}{},{}auth=Bearer {}{}", authorization_id.empty() ? "" : "a=", escape_name(authorization_id),
                  pair_separator, token, pair_separator);
  for (const auto& [name, value] : extensions) message += fmt::format("{}={}{}", name, value, pair_separator);
  return message + pair_separator;
}

}  // namespace mq::security
