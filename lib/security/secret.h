#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace mq::security {

// Returns the text of `path` without its byte order mark. Fails if it is UTF-16 or has more than `max_size` bytes.
[[nodiscard]] Result<std::string> read_text_file(const std::string& path, std::size_t max_size);

// Returns the first line of `path`, without byte order mark or line ending. "-" is standard input.
[[nodiscard]] Result<std::string> read_secret(const std::string& path);

// Reads the secret from `path` or, if `path` is empty, from the environment `variable`. Secrets are not passed as
// flags, because other users can see a command line.
[[nodiscard]] Result<std::optional<std::string>> find_secret(const char* variable, std::string_view path);

}  // namespace mq::security
