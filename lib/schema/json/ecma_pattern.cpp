#include "schema/json/ecma_pattern.h"

#include <re2/re2.h>

#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.h"

namespace mq::schema::json_schema {
namespace {

constexpr std::size_t max_lookahead_count = 16;
constexpr std::string_view whitespace_ranges =
    R"(\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff})";
constexpr std::string_view non_whitespace_ranges =
    R"(\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e})"
    R"(\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff})";

bool consume_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_prefix = text.starts_with(prefix);
  if (has_prefix) text.remove_prefix(prefix.size());
  return has_prefix;
}

// Consumes \uXXXX if its value is in the given range.
std::optional<unsigned> consume_code_unit(std::string_view& text, unsigned min_value, unsigned max_value) {
  unsigned value = 0;
  if (!text.starts_with("\\u") || text.size() < 6 ||
      std::from_chars(text.data() + 2, text.data() + 6, value, 16).ptr != text.data() + 6 || value < min_value ||
      value > max_value)
    return std::nullopt;
  text.remove_prefix(6);
  return value;
}

// Consumes an escape sequence, and returns RE2's spelling of it.
std::string translate_escape(std::string_view& text, bool is_in_class) {
  if (auto code_point = consume_code_unit(text, 0, 0xffff)) {
    if (*code_point >= 0xd800 && *code_point <= 0xdbff)
      if (const auto low_surrogate = consume_code_unit(text, 0xdc00, 0xdfff))
        code_point = 0x10000 + ((*code_point - 0xd800) << 10) + (*low_surrogate - 0xdc00);
    return fmt::format("\\x{{{:x}}}", *code_point);
  }
  for (const auto& [escape, ranges] : {std::pair("\\s", whitespace_ranges), std::pair("\\S", non_whitespace_ranges)})
    if (consume_prefix(text, escape)) return is_in_class ? std::string(ranges) : fmt::format("[{}]", ranges);
  constexpr std::array<std::array<std::string_view, 2>, 5> replacements{{{"\\u{", "\\x{"},
                                                                         {"\\p{Letter}", "\\pL"},
                                                                         {"\\p{Number}", "\\pN"},
                                                                         {"\\p{digit}", "\\p{Nd}"},
                                                                         {"\\p{Script=", "\\p{"}}};
  for (const auto& [escape, replacement] : replacements)
    if (consume_prefix(text, escape)) return std::string(replacement);
  if (is_in_class && consume_prefix(text, "\\b")) return "\\x08";
  const bool is_control = text.size() > 2 && text[1] == 'c';
  const std::string_view escape = text.substr(0, is_control ? 3 : 2);
  text.remove_prefix(escape.size());
  return is_control ? fmt::format("\\x{:02x}", escape[2] & 31) : std::string(escape);
}

std::string translate_pattern(std::string_view text) {
  std::string output;
  for (bool is_in_class = false; !text.empty();) {
    if (text.starts_with('\\')) {
      output += translate_escape(text, is_in_class);
    } else if (is_in_class) {
      is_in_class = text[0] != ']';
      output += text[0] == '[' ? "\\[" : text.substr(0, 1);
      text.remove_prefix(1);
    } else if (consume_prefix(text, "[^]")) {
      output += "(?s:.)";
    } else if (consume_prefix(text, "[]")) {
      output += R"([^\x00-\x{10ffff}])";
    } else if (consume_prefix(text, ".")) {
      output += R"([^\n\r\x{2028}\x{2029}])";
    } else if (consume_prefix(text, "(?<")) {
      output += "(?P<";
    } else {
      is_in_class = text[0] == '[';
      output += text[0];
      text.remove_prefix(1);
    }
  }
  return output;
}

// Finds `delimiter` outside groups, classes and escapes.
std::size_t find_delimiter(std::string_view text, char delimiter) {
  int depth = 0;
  bool is_in_class = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char character = text[index];
    if (character == '\\') {
      ++index;
    } else if (is_in_class || character == '[') {
      is_in_class = character != ']';
    } else {
      if (depth == 0 && character == delimiter) return index;
      depth += (character == '(') - (character == ')');
    }
  }
  return std::string_view::npos;
}

}  // namespace

Result<EcmaPattern> EcmaPattern::compile_pattern(std::string_view text) {
  EcmaPattern pattern;
  pattern.text_ = text;
  const bool is_anchored = find_delimiter(text, '|') == std::string_view::npos && consume_prefix(text, "^");
  while (is_anchored && (text.starts_with("(?=") || text.starts_with("(?!")) &&
         pattern.conditions_.size() < max_lookahead_count) {
    const std::size_t size = find_delimiter(text.substr(3), ')');
    if (size == std::string_view::npos) break;
    MQ_TRY(pattern.add_condition(fmt::format("^(?:{})", text.substr(3, size)), text[2] == '='));
    text.remove_prefix(size + 4);
  }
  MQ_TRY(pattern.add_condition(is_anchored ? fmt::format("^(?:{})", text) : text, true));
  return pattern;
}

Result<> EcmaPattern::add_condition(std::string_view text, bool must_match) {
  Result<Pattern> pattern = Pattern::compile_pattern(translate_pattern(text));
  if (!pattern)
    return make_error(ErrorCode::bad_input, "unsupported pattern {}: {}", quote(text_), pattern.error().message);
  program_size_ += pattern->get_regex().ProgramSize();
  conditions_.emplace_back(std::move(*pattern), must_match);
  return {};
}

bool EcmaPattern::needs_backtracking(std::string_view text) {
  for (const std::string_view marker : {"(?=", "(?!", "(?<=", "(?<!", "\\1", "\\2", "\\k<"})
    if (text.contains(marker)) return true;
  return false;
}

bool EcmaPattern::has_partial_match(std::string_view text) const {
  for (const auto& [pattern, must_match] : conditions_)
    if (RE2::PartialMatch(text, pattern.get_regex()) != must_match) return false;
  return true;
}

}  // namespace mq::schema::json_schema
