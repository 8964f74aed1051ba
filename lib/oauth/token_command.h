#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "oauth/token_cache.h"

// A command that prints a token. Errors contain neither its arguments nor its output.
namespace mq::oauth {

// Splits `text` at whitespace. An argument may be in double quotes, within which a backslash escapes the next
// character. Nothing is expanded.
[[nodiscard]] Result<std::vector<std::string>> parse_command_line(std::string_view text);

// Runs the command without a shell and without standard input, and kills it after `timeout`.
[[nodiscard]] Result<IssuedToken> run_token_command(const std::vector<std::string>& arguments, Millis timeout = 60s);

}  // namespace mq::oauth
