#pragma once
#include <charconv>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mq {

// Parses all of `text` as a decimal integer in the range of T.
template <std::integral T>
[[nodiscard]] std::optional<T> parse_integer(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

[[nodiscard]] std::string_view trim_whitespace(std::string_view text);
[[nodiscard]] std::string to_lower_case(std::string_view text);
[[nodiscard]] std::string to_upper_case(std::string_view text);
// Returns the trimmed, non-empty parts of `text`.
[[nodiscard]] std::vector<std::string_view> split_text(std::string_view text, char separator);

// Quotes untrusted `text` for a log or a terminal, escaping control bytes and truncating long text.
[[nodiscard]] std::string quote(std::string_view text);

// Returns "; did you mean 'x'?" for the closest entry of `known_names`, or an empty string if none is similar.
[[nodiscard]] std::string format_suggestion(std::string_view unknown_name,
                                            std::span<const std::string_view> known_names);

}  // namespace mq
