#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/json.h"

namespace mq {
namespace {

constexpr std::size_t max_quote_length = 300;

constexpr std::size_t max_typo_count = 2;

// Returns the optimal string alignment distance, which counts a swap of two adjacent characters as one edit.
std::size_t get_edit_distance(std::string_view source, std::string_view target, std::size_t substitution_cost) {
  std::vector distances(source.size() + 1, std::vector<std::size_t>(target.size() + 1));
  for (std::size_t i = 0; i <= source.size(); ++i) {
    for (std::size_t j = 0; j <= target.size(); ++j) {
      std::size_t& distance = distances[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      distance = std::min({distances[i - 1][j] + 1, distances[i][j - 1] + 1,
                           distances[i - 1][j - 1] + (source[i - 1] == target[j - 1] ? 0 : substitution_cost)});
      if (i > 1 && j > 1 && source[i - 1] == target[j - 2] && source[i - 2] == target[j - 1])
        distance = std::min(distance, distances[i - 2][j - 2] + 1);
    }
  }
  return distances.back().back();
}

// Returns `name` in lower case, with each word separator ('-', '_' and ' ') replaced by '.'.
std::string normalize_name(std::string_view name) {
  std::string normalized_name(name);
  for (char& character : normalized_name) {
    const bool is_separator = std::string_view("-_ ").contains(character);
    character = is_separator ? '.' : static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  }
  return normalized_name;
}

// Returns the number of typos that turn `name` into `input`. The result exceeds `max_typo_count` if a whole word
// differs, as in min and max, or set and get.
std::size_t compute_typo_count(std::string_view input, std::string_view name) {
  std::string input_text = normalize_name(input);
  std::string name_text = normalize_name(name);
  std::vector<std::string_view> input_words = split_text(input_text, '.');
  std::vector<std::string_view> name_words = split_text(name_text, '.');
  if (input_words.size() != name_words.size()) {
    std::erase(input_text, '.');
    std::erase(name_text, '.');
    return input_text == name_text ? 1 : max_typo_count + 1;
  }
  std::size_t typo_count = 0;
  for (std::size_t i = 0; i < name_words.size(); ++i) {
    const std::size_t length = std::min(input_words[i].size(), name_words[i].size());
    const std::size_t distance = get_edit_distance(input_words[i], name_words[i], length <= 3 ? 2 : 1);
    typo_count += distance <= (length >= 8 ? 2 : 1) ? distance : max_typo_count + 1;
  }
  return typo_count;
}

}  // namespace

std::string to_lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char character) { return std::tolower(character); });
  return result;
}

std::string to_upper_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char character) { return std::toupper(character); });
  return result;
}

std::string_view trim_whitespace(std::string_view text) {
  const auto is_blank = [](char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
  };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split_text(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t position = 0; position < text.size();) {
    const std::size_t end = std::min(text.find(separator, position), text.size());
    if (const auto part = trim_whitespace(text.substr(position, end - position)); !part.empty()) parts.push_back(part);
    position = end + 1;
  }
  return parts;
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", escape_unprintable(text.substr(0, max_quote_length)),
                     text.size() > max_quote_length ? "..." : "");
}

std::string format_suggestion(std::string_view unknown_name, std::span<const std::string_view> known_names) {
  unknown_name = unknown_name.substr(0, max_quote_length);
  const auto get_distance = [&](std::string_view name) { return compute_typo_count(unknown_name, name); };
  const auto nearest_name = std::ranges::min_element(known_names, {}, get_distance);
  if (nearest_name == known_names.end() || get_distance(*nearest_name) > max_typo_count) return {};
  return fmt::format("; did you mean '{}'?", *nearest_name);
}

}  // namespace mq
