#include "format/jq_program.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <utility>

#include "base/text.h"

namespace mq::format {
namespace {

struct JqToken {
  enum class Kind { field, identifier, number, string, symbol };
  Kind kind;
  std::string_view text;
};

// Splits an expression into tokens. An interpolation in a string becomes tokens in parentheses.
class JqLexer {
 public:
  explicit JqLexer(std::string_view expression) : rest_(expression) {}

  std::vector<JqToken> read_tokens() && {
    while (!(rest_ = trim_whitespace(rest_)).empty()) read_token();
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] char peek_character(std::size_t index) const { return index < rest_.size() ? rest_[index] : '\0'; }
  [[nodiscard]] bool is_digit_at(std::size_t index) const {
    return std::isdigit(static_cast<unsigned char>(peek_character(index))) != 0;
  }
  [[nodiscard]] bool is_letter_at(std::size_t index) const {
    return std::isalpha(static_cast<unsigned char>(peek_character(index))) != 0 || peek_character(index) == '_';
  }

  void add_token(JqToken::Kind kind, std::size_t size) {
    tokens_.push_back({kind, rest_.substr(0, size)});
    rest_.remove_prefix(tokens_.back().text.size());
  }

  void read_token() {
    const char first = rest_.front();
    std::size_t size = 1;
    if (first == '#') return rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    if (first == '"') return read_string(1);
    if (is_letter_at(0) || (first == '.' && is_letter_at(1))) {
      while (is_letter_at(size) || is_digit_at(size)) ++size;
      return add_token(first == '.' ? JqToken::Kind::field : JqToken::Kind::identifier, size);
    }
    if (is_digit_at(0) || (first == '.' && is_digit_at(1))) {
      while (is_digit_at(size) || peek_character(size) == '.') ++size;
      const std::size_t exponent_index = size + (std::string_view("+-").contains(peek_character(size + 1)) ? 2 : 1);
      if (std::string_view("eE").contains(peek_character(size)) && is_digit_at(exponent_index)) size = exponent_index;
      while (is_digit_at(size)) ++size;
      return add_token(JqToken::Kind::number, size);
    }
    add_token(JqToken::Kind::symbol,
              std::string_view("=!<>|+-*/%").contains(first) && peek_character(1) == '=' ? 2 : 1);
    if (first == '(') is_interpolation_.push_back(false);
    if (first != ')' || is_interpolation_.empty()) return;
    const bool resumes_string = is_interpolation_.back();
    is_interpolation_.pop_back();
    if (resumes_string) read_string(0);
  }

  // Reads from index `size` to the closing quote or the next interpolation.
  void read_string(std::size_t size) {
    while (size < rest_.size() && rest_[size] != '"' && !rest_.substr(size).starts_with("\\("))
      size += rest_[size] == '\\' ? 2 : 1;
    const bool has_interpolation = peek_character(size) == '\\';
    add_token(JqToken::Kind::string, size + 1);
    if (!has_interpolation) return;
    add_token(JqToken::Kind::symbol, 1);
    is_interpolation_.push_back(true);
  }

  std::string_view rest_;
  std::vector<JqToken> tokens_;
  std::vector<bool> is_interpolation_;  // One entry for each open parenthesis.
};

Result<> check_isolation(std::span<const JqToken> tokens) {
  static constexpr auto system_names =
      std::to_array<std::string_view>({"env", "input", "inputs", "input_filename", "input_line_number", "import",
                                       "include", "modulemeta", "get_search_list", "debug", "stderr", "halt_error"});
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const std::string_view name = tokens[index].text;
    const std::string_view previous = index > 0 ? tokens[index - 1].text : "";
    const std::string_view next = index + 1 < tokens.size() ? tokens[index + 1].text : "";
    const bool is_object_key = (previous == "{" || previous == ",") && next == ":";
    if (previous == "$" ? name != "ENV" : is_object_key || !std::ranges::contains(system_names, name)) continue;
    return make_error(ErrorCode::bad_input,
                      "'{}{}' is not available: a filter cannot use files, the environment or standard streams",
                      previous == "$" ? "$" : "", name);
  }
  return {};
}

// Returns the argument if the whole expression is a call of select, which has a true output in the same cases.
std::span<const JqToken> remove_select_call(std::span<const JqToken> tokens) {
  if (tokens.size() < 3 || tokens[0].text != "select" || tokens[1].text != "(") return tokens;
  int depth = 0;
  for (std::size_t index = 1; index + 1 < tokens.size(); ++index) {
    depth += tokens[index].text == "(" ? 1 : tokens[index].text == ")" ? -1 : 0;
    if (depth == 0) return tokens;
  }
  return tokens.subspan(2, tokens.size() - 3);
}

// Returns true if `token` is a literal or an operator that does not itself read the input of its expression.
bool is_independent_of_input(const JqToken& token) {
  static constexpr auto names =
      std::to_array<std::string_view>({"==", "!=", "<", "<=", ">", ">=", "+", "-",   "*",  "/",    "%",     ",",
                                       "?",  ":",  "(", ")",  "[", "]",  "|", "and", "or", "true", "false", "null"});
  return token.kind == JqToken::Kind::number || token.kind == JqToken::Kind::string ||
         std::ranges::contains(names, token.text);
}

// Where the input of an expression is the record, paths such as .value.id select what they lead to, and any other use
// of the input selects everything. After a pipe, the input derives from those paths, so it needs no analysis.
Result<FieldSelection> select_fields(std::span<const JqToken> tokens) {
  constexpr std::size_t max_path_length = 100;
  FieldSelection root;
  std::vector<bool> is_record_input{true};  // One entry for each level of brackets.
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const JqToken& token = tokens[index];
    if (token.kind == JqToken::Kind::field && is_record_input.back()) {
      FieldSelection* selection = &root;
      for (const JqToken& field : tokens.subspan(index, std::min(max_path_length, tokens.size() - index))) {
        if (field.kind != JqToken::Kind::field) break;
        const std::string_view name = field.text.substr(1);
        const auto member = std::ranges::find(selection->members, name, &FieldSelection::name);
        selection = member != selection->members.end() ? &*member : &selection->members.emplace_back(std::string(name));
      }
      selection->is_whole = true;
      while (index + 1 < tokens.size() && tokens[index + 1].kind == JqToken::Kind::field) ++index;
    } else if (is_record_input.back() && token.text == "=") {
      return make_error(ErrorCode::bad_input,
                        "'=' is an assignment, which is true for every record: compare with '=='");
    } else if (is_record_input.back() && !is_independent_of_input(token)) {
      return FieldSelection{.is_whole = true};
    } else if (token.text == "(" || token.text == "[") {
      is_record_input.push_back(is_record_input.back());
    } else if ((token.text == ")" || token.text == "]") && is_record_input.size() > 1) {
      is_record_input.pop_back();
    } else if (token.text == "|") {
      is_record_input.back() = false;
    }
  }
  return root;
}

// Returns true if `token` can end a term, so that a following index applies to that term.
bool is_end_of_term(const JqToken& token) {
  static constexpr auto keywords = std::to_array<std::string_view>(
      {"and", "or", "if", "then", "elif", "else", "as", "def", "reduce", "foreach", "try", "catch", "label"});
  if (token.kind == JqToken::Kind::symbol) return std::string_view(".?)]}").contains(token.text);
  return !std::ranges::contains(keywords, token.text);
}

}  // namespace

const FieldSelection* FieldSelection::find_member(std::string_view member_name) const {
  if (is_whole) return this;
  const auto member = std::ranges::find(members, member_name, &FieldSelection::name);
  return member == members.end() ? nullptr : &*member;
}

Result<JqProgram> JqProgram::analyze_expression(std::string_view expression) {
  std::vector<JqToken> tokens = JqLexer(expression).read_tokens();
  if (tokens.empty()) return make_error(ErrorCode::bad_input, "the expression is empty");
  MQ_TRY(check_isolation(tokens));
  JqProgram program{.fields = MQ_TRY(select_fields(remove_select_call(tokens)))};

  std::erase_if(tokens, [](const JqToken& token) {
    return token.kind != JqToken::Kind::number || !LargeIntegerMap::is_large_integer(token.text);
  });
  std::vector<std::string> literals;
  literals.reserve(tokens.size());
  for (const JqToken& token : tokens) literals.emplace_back(token.text);
  program.large_integers = LargeIntegerMap(std::move(literals));
  const char* copied_end = expression.begin();
  for (const JqToken& token : tokens) {
    program.text.append(std::exchange(copied_end, token.text.end()), token.text.begin());
    program.text += fmt::format("{:.0f}", program.large_integers.map_integer(token.text));
  }
  program.text.append(copied_end, expression.end());
  return program;
}

// Each index TERM.name or TERM[...] becomes (TERM | . // "").name.
std::string JqProgram::make_null_value_text() const {
  const std::vector<JqToken> tokens = JqLexer(text).read_tokens();
  std::vector<std::string> prefixes(tokens.size());
  std::vector<std::size_t> term_starts{0};  // The first token of the current term, for each level of brackets.
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const JqToken& token = tokens[index];
    const bool follows_term = index > 0 && is_end_of_term(tokens[index - 1]);
    const bool follows_sigil = index > 0 && (tokens[index - 1].text == "$" || tokens[index - 1].text == "@");
    const bool is_quoted_field =
        token.text == "." && index + 1 < tokens.size() && tokens[index + 1].kind == JqToken::Kind::string;
    if (!follows_term && !follows_sigil) term_starts.back() = index;
    if (token.kind == JqToken::Kind::field || is_quoted_field || (token.text == "[" && follows_term)) {
      prefixes[term_starts.back()].insert(0, "(");
      prefixes[index] += follows_term ? R"( | . // ""))" : R"(. // ""))";
    }
    if (token.kind != JqToken::Kind::symbol) continue;
    if (std::string_view("([{").contains(token.text)) term_starts.push_back(index);
    if (std::string_view(")]}").contains(token.text) && term_starts.size() > 1) term_starts.pop_back();
  }
  std::string result = R"(def _has(key): has(key); def has(key): . // "" | _has(key); )";
  const char* copied_end = text.data();
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    result.append(copied_end, tokens[index].text.data()).append(prefixes[index]);
    copied_end = tokens[index].text.data();
  }
  return result.append(copied_end, text.data() + text.size());
}

}  // namespace mq::format
