#include "format/regex.h"

#include <re2/filtered_re2.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

namespace mq::format {
namespace {

// RE2 reports literals in lower case. ASCII letters differ from their capitals in this bit.
constexpr char case_bit = 0x20;
constexpr int min_literal_size = 2;
constexpr std::size_t max_alternative_count = 4;
// Finding a required literal takes quadratic time in their number.
constexpr std::size_t max_literal_count = 64;

using SearchVector = char __attribute__((vector_size(16)));
// With fewer windows in a value, the end of the loop is mispredicted less often.
constexpr std::size_t window_size = 4 * sizeof(SearchVector);

bool is_literal_at(const char* text, std::string_view literal) {
  return std::ranges::equal(std::string_view(text, literal.size()), literal,
                            [](char byte, char expected_byte) { return (byte | case_bit) == expected_byte; });
}

// Tests a window of positions at a time for the first, middle and last byte of `literal`.
bool contains_literal(std::string_view text, std::string_view literal) {
  if (text.size() < literal.size()) return false;
  const auto is_in_range = [&](std::size_t start, std::size_t end) {
    while (start < end && !is_literal_at(text.data() + start, literal)) ++start;
    return start < end;
  };
  const std::size_t position_count = text.size() - literal.size() + 1;
  if (position_count < sizeof(SearchVector)) return is_in_range(0, position_count);

  const std::size_t last_vector = position_count - sizeof(SearchVector);
  const auto compare_vector = [&](std::size_t position) {
    const auto compare_byte = [&](std::size_t index) {
      SearchVector bytes;
      std::memcpy(&bytes, text.data() + std::min(position, last_vector) + index, sizeof bytes);
      return (bytes | case_bit) == literal[index];
    };
    return compare_byte(0) & compare_byte(literal.size() / 2) & compare_byte(literal.size() - 1);
  };
  for (std::size_t window = 0; window < position_count; window += window_size) {
    auto matches = compare_vector(window);
#pragma GCC unroll 4
    for (std::size_t offset = sizeof(SearchVector); offset < window_size; offset += sizeof(SearchVector))
      matches |= compare_vector(window + offset);
    const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(matches);
    if ((words[0] | words[1]) != 0 && is_in_range(window, std::min(window + window_size, position_count))) return true;
  }
  return false;
}

// Returns true if `pattern` has no literal outside ASCII, which RE2's conversion to lower case could change. With the
// flag i, the letters k and s also match such characters.
bool has_only_ascii_literals(std::string_view pattern) {
  for (std::size_t index = 0; index < pattern.size(); ++index) {
    const std::string_view rest = pattern.substr(index);
    const bool is_code_escape = rest.size() > 1 && rest[0] == '\\' && std::string_view("xpP01234567").contains(rest[1]);
    const bool is_flag_group = rest.starts_with("(?") && !rest.starts_with("(?:");
    if (static_cast<unsigned char>(rest[0]) > 0x7f || is_code_escape || is_flag_group) return false;
  }
  return true;
}

// Returns strings of which every match of `regex` contains at least one, or none if there are no such strings.
std::vector<std::string> find_required_literals(const RE2& compiled_regex) {
  const std::string& pattern = compiled_regex.pattern();
  if (!pattern.empty() && pattern.find_first_of(R"(\.+*?()|[]{}^$)") == std::string::npos) return {pattern};
  if (!has_only_ascii_literals(pattern)) return {};
  re2::FilteredRE2 regex(min_literal_size);
  if (int regex_id = 0; regex.Add(pattern, compiled_regex.options(), &regex_id) != RE2::NoError) return {};
  std::vector<std::string> literals;
  regex.Compile(&literals);
  const auto may_match_with = [&](const std::vector<int>& literal_indexes) {
    std::vector<int> regex_ids;
    regex.AllPotentials(literal_indexes, &regex_ids);
    return !regex_ids.empty();
  };
  if (literals.size() > max_literal_count || may_match_with({})) return {};
  std::string longest_literal;
  for (int index = 0; std::cmp_less(index, literals.size()); ++index) {
    std::vector<int> other_indexes(literals.size());
    std::ranges::iota(other_indexes, 0);
    std::erase(other_indexes, index);
    if (literals[index].size() > longest_literal.size() && !may_match_with(other_indexes))
      longest_literal = literals[index];
  }
  if (!longest_literal.empty()) return {longest_literal};
  if (literals.size() > max_alternative_count) return {};
  return literals;
}

}  // namespace

Result<Regex> Regex::compile_pattern(const std::string& pattern) {
  auto compiled_pattern = Pattern::compile_pattern(pattern, RE2::Options::kDefaultMaxMem);
  if (!compiled_pattern) return make_error(ErrorCode::bad_input, "{}", compiled_pattern.error().message);
  Regex regex(std::move(*compiled_pattern));
  regex.required_literals_ = find_required_literals(regex.pattern_.get_regex());
  for (std::string& literal : regex.required_literals_) {
    for (char& byte : literal) byte |= case_bit;
  }
  return regex;
}

bool Regex::has_partial_match(std::string_view text) const {
  const auto is_in_text = [text](std::string_view literal) { return contains_literal(text, literal); };
  return (required_literals_.empty() || std::ranges::any_of(required_literals_, is_in_text)) &&
         RE2::PartialMatch(text, pattern_.get_regex());
}

}  // namespace mq::format
